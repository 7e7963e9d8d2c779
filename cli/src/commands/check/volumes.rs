//! The cases of `isolane check` for layers in three dimensions.

use anyhow::Result;
use isolane::{
    Algorithm, Backend, Context, Conv2d, Conv2dBuilder, Conv3d, Conv3dBuilder, Depth, Element,
    Padding, Pool2d, Quantization, Volume, VolumeBuf, Weights, Window, f16, reference,
};

use super::{Dtype, Subject};
use crate::engine::Threads;
use crate::network::digest;
use crate::seeded::Seeded;

const CHANNELS: usize = 18;
const INPUT: [usize; 5] = [2, 4, 5, 7, CHANNELS];

/// What 3-D layers need to know of a type.
trait Value: Element + Into<f32> + 'static {
    /// The one that stands for `value`, which lies between -1 and 1.
    fn of(value: f32) -> Self;

    fn plan(layer: &Conv3dBuilder, weights: Weights<'_, Self>) -> isolane::Result<Conv3d<Self>>;

    fn reference(
        layer: &Conv3dBuilder,
        weights: Weights<'_, Self>,
        input: Volume<'_, Self>,
    ) -> isolane::Result<VolumeBuf<Self>>;
}

impl Value for f32 {
    fn of(value: f32) -> Self {
        value
    }

    fn plan(layer: &Conv3dBuilder, weights: Weights<'_>) -> isolane::Result<Conv3d> {
        layer.plan(weights, None)
    }

    fn reference(
        layer: &Conv3dBuilder,
        weights: Weights<'_>,
        input: Volume<'_>,
    ) -> isolane::Result<VolumeBuf> {
        reference::conv3d(layer, weights, None, input, None)
    }
}

impl Value for f16 {
    fn of(value: f32) -> Self {
        Self::from_f32(value)
    }

    fn plan(layer: &Conv3dBuilder, weights: Weights<'_, Self>) -> isolane::Result<Conv3d<Self>> {
        layer.plan_f16(weights, None)
    }

    fn reference(
        layer: &Conv3dBuilder,
        weights: Weights<'_, Self>,
        input: Volume<'_, Self>,
    ) -> isolane::Result<VolumeBuf<Self>> {
        reference::conv3d_f16(layer, weights, None, input, None)
    }
}

impl Value for i8 {
    fn of(value: f32) -> Self {
        (value * 129.0) as Self
    }

    fn plan(layer: &Conv3dBuilder, weights: Weights<'_, Self>) -> isolane::Result<Conv3d<Self>> {
        layer.plan_int8(weights, None, &quantization())
    }

    fn reference(
        layer: &Conv3dBuilder,
        weights: Weights<'_, Self>,
        input: Volume<'_, Self>,
    ) -> isolane::Result<VolumeBuf<Self>> {
        reference::conv3d_int8(layer, weights, None, &quantization(), input, None)
    }
}

fn quantization() -> Quantization<'static> {
    Quantization::scaled(&[5e-4]).input_zero_point(-11)
}

enum Operation<T> {
    Conv(Conv2dBuilder, Vec<T>),
    Pool(Pool2d),
}

struct Layer<T> {
    operation: Operation<T>,
    depth: Depth,
    input: Vec<T>,
}

pub(super) fn subjects(dtype: Dtype) -> Vec<(String, Box<dyn Subject>)> {
    match dtype {
        Dtype::F32 => subjects_of::<f32>(),
        Dtype::F16 => subjects_of::<f16>(),
        Dtype::Int8 => subjects_of::<i8>(),
    }
}

fn subjects_of<T: Value>() -> Vec<(String, Box<dyn Subject>)> {
    let seeded = |seed, len| {
        let mut seeded = Seeded::new(seed);
        Vec::from_iter((0..len).map(|_| T::of(seeded.centred(1.0))))
    };
    let layer = |outputs| {
        Conv2d::builder([3, 3], CHANNELS, outputs)
            .padding(Padding::Same)
            .algorithm(Algorithm::Direct)
    };
    let conv = |layer, fan: usize| Operation::Conv(layer, seeded(1, 27 * CHANNELS * fan));
    let (depth, window) =
        (Depth::new(3).same_padding(), Window::new([3, 2]).padding(Padding::Same));
    let layers = [
        ("dense", conv(layer(11), 11), depth.stride(2)),
        ("Winograd", conv(layer(11).algorithm(Algorithm::Winograd4x4), 11), depth),
        ("depthwise", conv(layer(CHANNELS).groups(CHANNELS), 1), depth),
        ("transposed", conv(layer(3).transposed([0, 0]), 3), depth.stride(2)),
        ("max pool", Operation::Pool(Pool2d::max(window)), depth.stride(2)),
        ("average pool", Operation::Pool(Pool2d::average(window)), depth),
    ];
    let subject = |(name, operation, depth)| {
        let layer = Layer { operation, depth, input: seeded(0, INPUT.iter().product()) };
        (format!("3-D {name}"), Box::new(layer) as Box<dyn Subject>)
    };
    layers.map(subject).into()
}

fn digest_of<T: Value>(output: &VolumeBuf<T>) -> String {
    digest(&Vec::from_iter(output.data().iter().map(|&value| value.into())))
}

/// The digest of what `run` writes to volumes of this shape, on each pool.
fn on_each<T: Value>(
    pools: &[Threads],
    shape: [usize; 5],
    run: impl Fn(&mut VolumeBuf<T>, &mut Context<'_>) -> isolane::Result<()> + Sync,
) -> Result<Vec<String>> {
    let on = |threads: &Threads| {
        let mut output = VolumeBuf::zeros(shape)?;
        threads.install(|mut context| run(&mut output, &mut context))?;
        Ok(digest_of(&output))
    };
    pools.iter().map(on).collect()
}

impl<T: Value> Subject for Layer<T> {
    fn digests(&self, backend: Backend, pools: &[Threads]) -> Result<Vec<String>> {
        let input = Volume::ndhwc(&self.input, INPUT)?;
        match &self.operation {
            Operation::Conv(layer, weights) => {
                let layer = layer.backend(backend).with_depth(self.depth);
                let conv = T::plan(&layer, Weights::oihw(weights))?;
                on_each(pools, conv.output_shape(INPUT)?, |output, context| {
                    conv.run_into(input, output, context)
                })
            }
            Operation::Pool(pool) => {
                let pool = pool.backend(backend).with_depth(self.depth);
                on_each(pools, pool.output_shape(INPUT)?, |output, context| {
                    pool.run_into(input, output, context)
                })
            }
        }
    }

    fn reference_digest(&self) -> Result<String> {
        let input = Volume::ndhwc(&self.input, INPUT)?;
        Ok(digest_of(&match &self.operation {
            Operation::Conv(layer, weights) => {
                T::reference(&layer.with_depth(self.depth), Weights::oihw(weights), input)?
            }
            Operation::Pool(pool) => reference::pool3d(&pool.with_depth(self.depth), input)?,
        }))
    }
}
