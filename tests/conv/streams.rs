//! Signals that arrive in chunks, against the reference on the whole signal.

use std::fmt::Debug;

use bytemuck::cast_slice;
use isolane::{
    Activation, Algorithm, Context, Conv1dBuilder, Conv2d, Conv2dBuilder, Element, Error, PadMode,
    Padding, Quantization, Result, Stream, Tensor, TensorBuf, Weights, f16, reference,
};
use proptest::prelude::*;

use crate::backends::tested;
use crate::case::{InTurn, noise, seeded};
use crate::errors::refused;
use crate::guarded::{Edge, Guarded};
use crate::memory::allocations_in;

#[derive(Clone, Copy, Debug)]
enum Arithmetic {
    F32,
    F16,
    Int8,
    Int8Sums,
    Int16,
}

const ARITHMETICS: [Arithmetic; 5] =
    [Arithmetic::F32, Arithmetic::F16, Arithmetic::Int8, Arithmetic::Int8Sums, Arithmetic::Int16];

/// A layer, and how its signals arrive.
#[derive(Clone, Debug)]
struct Case {
    layer: Conv2dBuilder,
    weights: usize,
    channels: [usize; 2],
    batch: usize,
    /// The samples in each chunk.
    cuts: Vec<usize>,
    threads: usize,
}

impl Case {
    fn new(
        [inputs, outputs, groups, kernel]: [usize; 4],
        describe: impl FnOnce(Conv1dBuilder) -> Conv1dBuilder,
        cuts: &[usize],
    ) -> Self {
        Self {
            layer: describe(Conv2d::builder_1d(kernel, inputs, outputs).groups(groups)).into(),
            weights: kernel * inputs / groups * outputs,
            channels: [inputs, outputs],
            batch: 1,
            cuts: cuts.into(),
            threads: 1,
        }
    }

    fn check(&self, arithmetic: Arithmetic) {
        let (weights, bias) = (noise(self.weights, 1), noise(self.channels[1], 2));
        let halves: Vec<_> = weights.iter().copied().map(f16::from_f32).collect();
        let bytes: Vec<_> = weights.iter().map(|weight| weight.to_bits() as i8).collect();
        let narrow: Vec<_> = bias.iter().map(|bias| (bias * 999.0) as i32).collect();
        let wide: Vec<_> = narrow.iter().map(|&bias| i64::from(bias) << 8).collect();
        let (weights, halves, bytes) =
            (Weights::hwio(&weights), Weights::hwio(&halves), Weights::hwio(&bytes));
        let (bias, narrow, wide) = (Some(&*bias), Some(&*narrow), Some(&*wide));
        let scaled = Quantization::scaled(&[0.002]).input_zero_point(100).output_zero_point(120);
        let sums = Quantization::unscaled().input_zero_point(-3);
        let int16 = Quantization::tensorflow_lite(1.0, &[0.001], 1.0);
        match arithmetic {
            Arithmetic::F32 => self.check_as(
                |value| value,
                |layer| layer.plan(weights, bias),
                |input| reference::conv2d(&self.layer, weights, bias, input, None),
            ),
            Arithmetic::F16 => self.check_as(
                f16::from_f32,
                |layer| layer.plan_f16(halves, bias),
                |input| reference::conv2d_f16(&self.layer, halves, bias, input, None),
            ),
            Arithmetic::Int8 => self.check_as::<u8, u8>(
                |value| value.to_bits() as u8,
                |layer| layer.plan_int8(bytes, narrow, &scaled),
                |input| reference::conv2d_int8(&self.layer, bytes, narrow, &scaled, input, None),
            ),
            Arithmetic::Int8Sums => self.check_as::<i8, i32>(
                |value| value.to_bits() as i8,
                |layer| layer.plan_int8(bytes, narrow, &sums),
                |input| reference::conv2d_int8(&self.layer, bytes, narrow, &sums, input, None),
            ),
            Arithmetic::Int16 => self.check_as(
                |value| value.to_bits() as i16,
                |layer| layer.plan_int16(bytes, wide, &int16),
                |input| reference::conv2d_int16(&self.layer, bytes, wide, &int16, input),
            ),
        }
    }

    /// A signal that the reference refuses must be refused at its end, in the same words.
    fn check_as<In: Element, Out: Element>(
        &self,
        convert: fn(f32) -> In,
        plan: impl Fn(Conv2dBuilder) -> Result<Conv2d<In, Out>>,
        reference: impl Fn(Tensor<'_, In>) -> Result<TensorBuf<Out>>,
    ) {
        let shape = [self.batch, self.cuts.iter().sum(), self.channels[0]];
        let input: Vec<_> = noise(shape.iter().product(), 3).into_iter().map(convert).collect();
        let expected = reference(Tensor::nwc(&input, shape).unwrap());
        let expected = expected.as_ref().map(|output| cast_slice::<Out, u8>(output.data()));
        for backend in tested() {
            let mut stream = plan(self.layer.backend(backend)).unwrap().stream(self.batch).unwrap();
            let got = self.feed(&mut stream, &input);
            let got = got.as_ref().map(|output| cast_slice::<Out, u8>(output));
            assert!(got == expected, "{self:?} on {backend}: {:?}", [got.err(), expected.err()]);
        }
    }

    /// The outputs of whole signals. Each chunk and each output ends at an inaccessible page.
    fn feed<In: Element, Out: Element>(
        &self,
        stream: &mut Stream<In, Out>,
        input: &[In],
    ) -> Result<Vec<Out>> {
        let ([inputs, outputs], pool) = (self.channels, InTurn(self.threads));
        let mut workspace = vec![0xff; stream.workspace_size(self.threads)];
        let context = &mut Context::new().threads(&pool).workspace(&mut workspace);
        let mut signals: Vec<_> = input.chunks(input.len() / self.batch).collect();
        let mut results = vec![Vec::new(); self.batch];
        for cut in self.cuts.iter().map(Some).chain([None]) {
            let due = cut.map_or(stream.outputs_of_finish(), |&cut| stream.outputs_of_push(cut))?;
            let room = vec![Out::default(); self.batch * due * outputs];
            let mut output = Guarded::new(&room, Edge::End);
            let given = match cut {
                Some(cut) => {
                    let parts =
                        signals.iter_mut().map(|rest| rest.split_off(..cut * inputs).unwrap());
                    let chunk = Guarded::new(&parts.collect::<Vec<_>>().concat(), Edge::End);
                    stream.push(&chunk, &mut output, context)?
                }
                None => stream.finish(&mut output, context)?,
            };
            assert_eq!(given, due);
            for (signal, result) in results.iter_mut().enumerate() {
                result.extend_from_slice(&output[signal * due * outputs..][..due * outputs]);
            }
        }
        Ok(results.concat())
    }
}

fn any_case() -> impl Strategy<Value = (Case, Arithmetic)> {
    use proptest::sample::select;
    // Dense, first and last layers, grouped, and depthwise with few channels and with a multiplier.
    let channels = [
        [8, 9, 1],
        [1, 8, 1],
        [3, 1, 1],
        [17, 2, 1],
        [6, 4, 2],
        [19, 19, 19],
        [3, 3, 3],
        [3, 9, 3],
    ];
    let window = (1..=5_usize, select(vec![1, 1, 2, 3, 6]), select(vec![1, 1, 2, 3, 4, 9]));
    let modes = select(vec![PadMode::Constant, PadMode::Edge, PadMode::Reflect]);
    let padding = ([-3..12_isize, -3..12], modes, proptest::option::weighted(0.35, 0..3_usize));
    let cuts = proptest::collection::vec(select(vec![0, 1, 1, 2, 3, 5, 16]), 0..10);
    let run = (cuts, 1..=2_usize, select(vec![1, 3]), select(Vec::from(ARITHMETICS)));
    (select(Vec::from(channels)), window, padding, run).prop_map(
        |([inputs, outputs, groups], (kernel, stride, dilation), padding, run)| {
            let (([before, after], mode, transposed), (mut cuts, batch, threads, arithmetic)) =
                (padding, run);
            let describe = |layer: Conv1dBuilder| {
                let layer = layer.stride(stride).dilation(dilation).padding(before, after);
                transposed.map_or(layer.pad_mode(mode), |extra| layer.transposed(extra))
            };
            cuts.push(1);
            let case = Case::new([inputs, outputs, groups, kernel], describe, &cuts);
            (Case { batch, threads, ..case }, arithmetic)
        },
    )
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_cutting_gives_the_bits_of_the_whole((case, arithmetic) in any_case()) {
        case.check(arithmetic);
    }
}

/// The history wraps around several times. Long chunks take several copies, or are read in place.
#[test]
fn long_histories_and_long_chunks() {
    let cuts = [16, 16, 170, 1, 16, 70, 16, 16];
    for (arithmetic, dilation) in ARITHMETICS.into_iter().flat_map(|it| [1, 2, 21].map(|d| (it, d)))
    {
        let causal =
            |layer: Conv1dBuilder| layer.dilation(dilation).padding(2 * dilation as isize, 0);
        Case { batch: 2, ..Case::new([17, 17, 17, 3], causal, &cuts) }.check(arithmetic);
        Case::new([3, 2, 1, 3], causal, &cuts).check(arithmetic);
        let transposed = |layer: Conv1dBuilder| layer.stride(3).dilation(dilation).transposed(1);
        Case { batch: 2, ..Case::new([3, 1, 1, 4], transposed, &cuts[1..4]) }.check(arithmetic);
    }
    let frames = |layer: Conv1dBuilder| layer.stride(16).padding(20, 20).pad_mode(PadMode::Reflect);
    Case::new([1, 2, 1, 40], frames, &[5, 1500, 9, 700]).check(Arithmetic::F32);
}

/// Gathered windows lie further apart than the depthwise driver's scratch was sized for.
#[test]
fn many_gathered_depthwise_windows() {
    let layer = |layer: Conv1dBuilder| layer.dilation(4).padding(120, 0);
    Case::new([3, 6, 3, 31], layer, &[70]).check(Arithmetic::F32);
    let (layer, weights) = (layer(Conv2d::builder_1d(31, 16, 16).groups(16)), [3_i8; 31 * 16]);
    let case = Case::new([16, 16, 16, 31], |_| layer, &[70]);
    let curved = Quantization::scaled(&[0.002]).activation(Activation::Silu, 0.05);
    let weights = Weights::hwio(&weights);
    case.check_as::<i8, i8>(
        |value| value.to_bits() as i8,
        |layer| layer.plan_int8(weights, None, &curved),
        |input| reference::conv2d_int8(&case.layer, weights, None, &curved, input, None),
    );
}

#[test]
fn workers_share_a_chunk() {
    for arithmetic in [Arithmetic::F32, Arithmetic::Int8, Arithmetic::Int16] {
        let case = Case::new([64, 96, 1, 3], |layer| layer.dilation(8).padding(16, 0), &[24, 24]);
        Case { threads: 3, ..case }.check(arithmetic);
        let case = Case::new([200, 200, 200, 3], |layer| layer.padding(1, 1), &[3, 200]);
        Case { threads: 3, batch: 2, ..case }.check(arithmetic);
    }
}

#[test]
fn same_padding_and_activations() {
    let layers: [fn(Conv1dBuilder) -> Conv1dBuilder; 4] = [
        |layer| layer.dilation(5).activation(Activation::Silu),
        |layer| layer.dilation(3).pad_value(0.5).activation(Activation::Relu),
        |layer| layer.stride(3).transposed(0),
        |layer| layer.stride(4).pad_mode(PadMode::Edge),
    ];
    for (describe, channels) in
        layers.into_iter().flat_map(|each| [[16; 3], [4, 9, 1]].map(|it| (each, it)))
    {
        let ([inputs, outputs, groups], same) = (channels, |layer| describe(layer).same_padding());
        for arithmetic in [Arithmetic::F32, Arithmetic::F16] {
            Case::new([inputs, outputs, groups, 2], same, &[3, 0, 16, 2]).check(arithmetic);
        }
    }
}

fn summing(layer: Conv1dBuilder, weights: usize) -> Result<Stream> {
    layer.plan(Weights::hwio(&vec![1.0; weights]), None)?.stream(1)
}

#[test]
fn outputs_come_as_soon_as_they_are_decided() -> Result<()> {
    let layer = Conv2d::builder_1d(4, 1, 1);
    for (layer, counts) in [
        (layer.padding(3, 0), [0, 1, 2, 3, 4, 5]),
        (layer.padding(1, 2), [0, 0, 0, 1, 2, 3]),
        (layer.padding(2, 0).stride(2), [0, 0, 1, 1, 2, 2]),
        (layer.padding(3, 0).pad_mode(PadMode::Reflect), [0, 0, 0, 0, 4, 5]),
        (layer.stride(2).transposed(0).padding(0, 2), [0, 2, 4, 6, 8, 10]),
        (layer.stride(2).transposed(0).padding(1, 3), [0, 0, 2, 4, 6, 8]),
    ] {
        let stream = summing(layer, 4)?;
        assert_eq!([0, 1, 2, 3, 4, 5].map(|len| stream.outputs_of_push(len).unwrap()), counts);
    }
    Ok(())
}

#[test]
fn streams_start_afresh_and_keep_apart() -> Result<()> {
    fn push(stream: &mut Stream, sample: f32) -> f32 {
        let mut output = [f32::NAN];
        assert_eq!(stream.push(&[sample], &mut output, &mut Context::new()), Ok(1));
        output[0]
    }

    let mut stream = summing(Conv2d::builder_1d(3, 1, 1).padding(2, 0), 3)?;
    assert_eq!(stream.finish(&mut [], &mut Context::new()), Ok(0));
    assert_eq!([1.0, 2.0].map(|sample| push(&mut stream, sample)), [1.0, 3.0]);
    let mut clone = stream.clone();
    stream.reset();
    assert_eq!([push(&mut stream, 4.0), push(&mut clone, 4.0)], [4.0, 7.0]);
    assert_eq!(clone.finish(&mut [], &mut Context::new()), Ok(0));
    assert_eq!(push(&mut clone, 8.0), 8.0);
    Ok(())
}

#[test]
fn only_the_first_outputs_allocate() -> Result<()> {
    let layer = Conv2d::builder_1d(3, 4, 4).dilation(30).padding(30, 30);
    let scaled = Quantization::scaled(&[0.01]);
    let mut stream =
        layer.plan_int8::<u8, u8>(Weights::hwio(&[1_i8; 48]), None, &scaled)?.stream(2)?;
    let (chunk, mut output, mut context) = (vec![1; 8 * 3000], vec![0; 8 * 3000], Context::new());
    stream.push(&chunk[..8 * 31], &mut output, &mut context)?;
    let work = || {
        for len in [1, 16, 3000, 16] {
            stream.push(&chunk[..8 * len], &mut output, &mut context).unwrap();
        }
        stream.finish(&mut output, &mut context).unwrap();
    };
    assert_eq!(allocations_in(work), 0);
    Ok(())
}

#[test]
fn layers_that_cannot_stream_are_named() -> Result<()> {
    fn of(layer: impl Into<Conv2dBuilder>, weights: usize) -> Result<impl Debug> {
        layer.into().plan(Weights::hwio(&vec![1.0; weights]), None)?.stream(1)
    }

    let (flat, row) = (Conv2d::builder_1d(3, 1, 1), Conv2d::builder([1, 3], 1, 1));
    refused(of(Conv2d::builder([3, 1], 1, 1), 3), "the kernel height is 3");
    refused(of(row.stride([2, 1]), 3), "the vertical stride is 2");
    refused(of(row.padding(Padding::Explicit([0, 0, 1, 0])), 3), "the vertical padding");
    refused(of(flat.stride(2).same_padding(), 3), "depends on the length");
    refused(of(flat.algorithm(Algorithm::Winograd2x2), 3), "Winograd2x2, but must be Direct");
    refused(of(Conv2d::builder_1d(7, 64, 64).size_hint(8000), 7 * 64 * 64), "must be Direct");
    refused(flat.plan(Weights::hwio(&[1.0; 3]), None)?.stream(0), "batch size is 0");
    refused(flat.plan(Weights::hwio(&[1.0; 3]), None)?.stream(usize::MAX), "overflows");
    for vast in [flat.dilation(1 << 24), flat.stride(1 << 25), flat.padding(0, isize::MIN)] {
        assert!(matches!(of(vast, 3), Err(Error::TooLarge { .. })));
    }
    Ok(())
}

#[test]
fn a_refused_call_changes_nothing() -> Result<()> {
    let mut stream = summing(Conv2d::builder_1d(2, 2, 1), 4)?;
    let (mut output, context) = ([f32::MAX; 2], &mut Context::new());
    stream.push(&[1.0, 2.0], &mut [], context)?;
    refused(stream.finish(&mut output, context), "the kernel's width is 2");
    refused(stream.push(&[9.0; 3], &mut output, context), "the chunk's length is 3");
    refused(stream.push(&[9.0; 6], &mut output, context), "the output's length is 2");
    let mut workspace = vec![0; stream.workspace_size(1) - 1];
    let small = &mut Context::new().workspace(&mut workspace);
    refused(stream.push(&[9.0; 2], &mut output, small), "the workspace's length");
    refused(stream.outputs_of_push(usize::MAX), "overflows");
    assert_eq!(stream.push(&[4.0, 8.0], &mut output, context), Ok(1));
    assert_eq!(output, [15.0, f32::MAX]);
    Ok(())
}
