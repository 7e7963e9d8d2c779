//! The cases of `isolane check` for signals that arrive in chunks.

use anyhow::Result;
use isolane::{
    Backend, Conv1dBuilder, Conv2d, Conv2dBuilder, Element, Quantization, Tensor, TensorBuf,
    Weights, f16, reference,
};

use super::{Dtype, Subject};
use crate::engine::Threads;
use crate::network::digest;
use crate::seeded::Seeded;

const CHANNELS: usize = 42;
const KERNEL: usize = 3;

/// The samples in each chunk.
const CUTS: [usize; 6] = [1, 16, 0, 5, 16, 23];

type Plan<T, W> = fn(&Conv2dBuilder, Weights<'_, W>) -> isolane::Result<Conv2d<T>>;
type Reference<T, W> =
    fn(&Conv2dBuilder, Weights<'_, W>, Tensor<'_, T>) -> isolane::Result<TensorBuf<T>>;

/// A layer with weights of `W`, and its signal of `T`.
struct Streamed<T, W> {
    layer: Conv2dBuilder,
    weights: Vec<W>,
    input: Vec<T>,
    plan: Plan<T, W>,
    reference: Reference<T, W>,
}

pub(super) fn subjects(dtype: Dtype) -> Vec<(String, Box<dyn Subject>)> {
    let layer = Conv2d::builder_1d(KERNEL, CHANNELS, CHANNELS).padding(9, 4);
    let layers = [
        ("dense stream", layer.stride(2), 1),
        ("dilated stream", layer.dilation(7), 1),
        ("depthwise stream", layer.dilation(7), CHANNELS),
        ("transposed stream", layer.stride(2).transposed(1), 1),
    ];
    layers.map(|(name, layer, groups)| (name.into(), subject(dtype, (layer, groups)))).into()
}

fn subject(dtype: Dtype, layer: (Conv1dBuilder, usize)) -> Box<dyn Subject> {
    fn scaled() -> Quantization<'static> {
        Quantization::scaled(&[0.003]).input_zero_point(120).output_zero_point(131)
    }

    match dtype {
        Dtype::F32 => seeded::<f32, f32>(
            layer,
            (|value| value, |value| value),
            |layer, weights| layer.plan(weights, None),
            |layer, weights, input| reference::conv2d(layer, weights, None, input, None),
        ),
        Dtype::F16 => seeded(
            layer,
            (f16::from_f32, f16::from_f32),
            |layer, weights| layer.plan_f16(weights, None),
            |layer, weights, input| reference::conv2d_f16(layer, weights, None, input, None),
        ),
        Dtype::Int8 => seeded::<u8, i8>(
            layer,
            (|value| (value * 128.0 + 128.0) as u8, |value| (value * 128.0) as i8),
            |layer, weights| layer.plan_int8(weights, None, &scaled()),
            |layer, weights, input| {
                reference::conv2d_int8(layer, weights, None, &scaled(), input, None)
            },
        ),
    }
}

/// The two conversions make inputs and weights of values in `[-1, 1)`.
fn seeded<T: Element + Into<f32>, W: Element>(
    (layer, groups): (Conv1dBuilder, usize),
    (input_of, weight_of): (impl Fn(f32) -> T, impl Fn(f32) -> W),
    plan: Plan<T, W>,
    reference: Reference<T, W>,
) -> Box<dyn Subject> {
    let (mut seeded, samples) = (Seeded::new(0), CUTS.iter().sum::<usize>());
    let weights = KERNEL * CHANNELS / groups * CHANNELS;
    Box::new(Streamed {
        layer: layer.groups(groups).into(),
        weights: (0..weights).map(|_| weight_of(seeded.centred(1.0))).collect(),
        input: (0..samples * CHANNELS).map(|_| input_of(seeded.centred(1.0))).collect(),
        plan,
        reference,
    })
}

impl<T: Element + Into<f32>, W: Element> Subject for Streamed<T, W> {
    fn digests(&self, backend: Backend, pools: &[Threads]) -> Result<Vec<String>> {
        let conv = (self.plan)(&self.layer.backend(backend), Weights::hwio(&self.weights))?;
        let shape = conv.output_shape([1, 1, self.input.len() / CHANNELS, CHANNELS])?;
        let on = |threads: &Threads| {
            let (mut stream, mut output) = (conv.stream(1)?, TensorBuf::zeros(shape)?);
            threads.install(|mut context| {
                let (mut rest, mut done) = (&*self.input, 0);
                for cut in CUTS {
                    let chunk;
                    (chunk, rest) = rest.split_at(cut * CHANNELS);
                    done += stream.push(chunk, &mut output.data_mut()[done..], &mut context)?
                        * CHANNELS;
                }
                stream.finish(&mut output.data_mut()[done..], &mut context)
            })?;
            Ok(digest_of(output.data()))
        };
        pools.iter().map(on).collect()
    }

    fn reference_digest(&self) -> Result<String> {
        let input = Tensor::nwc(&self.input, [1, self.input.len() / CHANNELS, CHANNELS])?;
        Ok(digest_of((self.reference)(&self.layer, Weights::hwio(&self.weights), input)?.data()))
    }
}

/// The digest of values that f32 holds exactly.
pub(super) fn digest_of<T: Copy + Into<f32>>(values: &[T]) -> String {
    digest(&values.iter().map(|&value| value.into()).collect::<Vec<_>>())
}
