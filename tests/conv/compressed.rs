//! Compressed weights, against decoding them first.

use isolane::codec::{BlockLayout, ChannelAxis, Codec, Rounding, ValueRange};
use isolane::{
    Activation, Algorithm, Backend, CompressedWeights, Context, Conv2d, Depth, Error, Padding,
    Tensor, Volume, WeightLayout, Weights, bf16, f16, reference,
};
use proptest::prelude::*;
use proptest::sample::select;

use crate::backends::tested;
use crate::case::{Case, Data, assert_same_bits, noise, seeded};
use crate::errors::refused;
use crate::kernels::tables;
use crate::properties::cases;
use crate::transposed::transposed_cases;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Bf16,
    Range,
    Int8,
    /// The bits, the block's length, and whether there are zero points.
    Blocks(usize, usize, bool),
}

pub(crate) const FORMS: [Form; 7] = [
    Form::Bf16,
    Form::Range,
    Form::Int8,
    Form::Blocks(4, 32, false),
    Form::Blocks(4, 8, true),
    Form::Blocks(8, 16, false),
    Form::Blocks(8, 24, true),
];

/// Seeded codes, which take every value, with their scales.
pub(crate) struct Coded {
    form: Form,
    case: Case,
    halves: Vec<bf16>,
    codes: Vec<u8>,
    scales: Vec<f32>,
    zero_points: Option<Vec<u8>>,
}

const RANGE: ValueRange = ValueRange::new(-0.731, 1.093);

fn bytes(len: usize, seed: u64) -> Vec<u8> {
    noise(len, seed).iter().map(|value| (value.to_bits() >> 8) as u8).collect()
}

impl Coded {
    pub(crate) fn new(form: Form, case: Case) -> Self {
        let (len, seed) = (case.outputs * depth(&case), case.seed);
        let (codes, scales, zero_points) = match form {
            Form::Blocks(bits, block, has_zero_points) => {
                let layout = BlockLayout::new(bits, [case.outputs, depth(&case)], block).unwrap();
                let zero_points =
                    has_zero_points.then(|| bytes(layout.zero_point_bytes(), seed + 2));
                (layout.code_bytes(), layout.scale_count(), zero_points)
            }
            _ => (len, case.outputs, None),
        };
        let halves = noise(len, seed).into_iter().map(bf16::from_f32).collect();
        let scales = noise(scales, seed + 1).iter().map(|scale| scale / 99.0).collect();
        Self { form, case, halves, codes: bytes(codes, seed + 3), scales, zero_points }
    }

    fn layout(&self, bits: usize, block: usize) -> BlockLayout {
        BlockLayout::new(bits, [self.case.outputs, depth(&self.case)], block).unwrap()
    }

    pub(crate) fn weights(&self) -> CompressedWeights<'_> {
        let order = self.case.layout;
        match self.form {
            Form::Bf16 => CompressedWeights::bf16(Weights::new(&self.halves, order)),
            Form::Range => CompressedWeights::range(Weights::new(&self.codes, order), RANGE),
            Form::Int8 => CompressedWeights::int8(
                Weights::new(bytemuck::cast_slice(&self.codes), order),
                &self.scales,
            ),
            Form::Blocks(bits, block, _) => CompressedWeights::blocks(
                self.layout(bits, block),
                &self.codes,
                &self.scales,
                self.zero_points.as_deref(),
            ),
        }
    }

    /// In the case's order.
    pub(crate) fn decoded(&self) -> Vec<f32> {
        let (codec, mut values) = (Codec::new().unwrap(), vec![0.0; self.halves.len()]);
        match self.form {
            Form::Bf16 => codec.decode_bf16(&self.halves, &mut values).unwrap(),
            Form::Range => codec.decode_u8(&self.codes, RANGE, &mut values).unwrap(),
            Form::Int8 => {
                for (index, (channel, _)) in places(&self.case).into_iter().enumerate() {
                    let (code, scale) = ([self.codes[index].cast_signed()], [self.scales[channel]]);
                    codec
                        .decode_i8(&code, &scale, ChannelAxis::First, &mut values[index..=index])
                        .unwrap();
                }
            }
            Form::Blocks(bits, block, _) => {
                let (layout, zero_points) = (self.layout(bits, block), self.zero_points.as_deref());
                codec
                    .decode_blocks(&self.codes, &self.scales, zero_points, layout, &mut values)
                    .unwrap();
                let pick = |(channel, step)| values[channel * depth(&self.case) + step];
                return places(&self.case).into_iter().map(pick).collect();
            }
        }
        values
    }
}

/// The steps of an output's sum.
fn depth(case: &Case) -> usize {
    case.kernel[0] * case.kernel[1] * case.input[3] / case.groups
}

/// The output channel and the step of each weight, in the case's order.
fn places(case: &Case) -> Vec<(usize, usize)> {
    let (taps, [inputs, outputs]) =
        (case.kernel[0] * case.kernel[1], [case.input[3], case.outputs].map(|it| it / case.groups));
    let lens = match case.transposed {
        Some(_) => [taps, case.input[3], outputs],
        None => [taps, inputs, case.outputs],
    };
    let order = match case.layout {
        WeightLayout::Hwio => [0, 1, 2],
        WeightLayout::Oihw => [2, 1, 0],
        WeightLayout::Ohwi => [2, 0, 1],
        WeightLayout::Iohw => [1, 2, 0],
        _ => [0, 2, 1],
    };
    let place = |mut index: usize| {
        let mut at = [0; 3];
        for axis in order.into_iter().rev() {
            (at[axis], index) = (index % lens[axis], index / lens[axis]);
        }
        (at[1] / inputs * outputs + at[2], at[0] * inputs + at[1] % inputs)
    };
    (0..depth(case) * case.outputs).map(place).collect()
}

#[track_caller]
fn check(form: Form, case: Case) {
    let coded = Coded::new(form, case);
    let data = Data { weights: coded.decoded(), ..case.data() };
    let expected = case.reference(&data);
    for backend in tested() {
        let layer = case.layer().backend(backend);
        let conv = layer.plan_compressed(coded.weights(), data.bias.as_deref()).unwrap();
        case.check_plan(&conv, &data, &expected);
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_layer_has_the_bits_of_decoding_first(
        case in prop_oneof![cases(), transposed_cases()],
        form in select(&FORMS[..]),
        is_across_channels: bool,
    ) {
        check(form, if is_across_channels { case.across_channels() } else { case });
    }
}

/// The fewest for which every back end decodes into the cache.
const MANY_ROWS: usize = 9;

#[test]
fn every_tail_of_columns_and_steps() {
    let mut decoders = tables().flat_map(|(_, kernels)| kernels.decoders);
    assert!(decoders.all(|decoder| decoder.few_rows() < MANY_ROWS));
    let widths = [1, 3, 8, 15, 16, 17, 24, 31, 33, 47, 64, 65, 81, 131];
    for (turn, outputs) in widths.into_iter().enumerate() {
        for (number, form) in FORMS.into_iter().enumerate() {
            for rows in [1, 2 + (turn + number) % (MANY_ROWS - 2), MANY_ROWS] {
                let case = Case::dense([rows, 1, 1, 33 + (turn + number) % 8], [1, 1], outputs);
                check(
                    form,
                    Case { residual: true, activation: Activation::Relu, ..case.across_channels() },
                );
            }
        }
    }
}

#[test]
fn long_sums_resume_within_words_and_blocks() {
    let padded = Case::dense([1, 2, 2, 101], [3, 3], 19).same();
    let transposed = Case {
        stride: [1, 2],
        transposed: Some([0, 0]),
        ..Case::dense([1, 1, 1, 601], [1, 3], 18)
    };
    let one_window = Case { padding: Padding::Valid, input: [1, 3, 3, 67], ..padded };
    let three_windows = Case { input: [1, 3, 5, 67], ..one_window };
    let joined = Case::dense([1, 9, 10, 9], [9, 9], 17);
    let grouped = Case { groups: 2, ..Case::dense([2, 1, 1, 1190], [1, 1], 34) };
    let tall = Case { input: [MANY_ROWS, 1, 1, 1190], ..grouped };
    for form in FORMS {
        for case in [padded, transposed, one_window, three_windows, joined, grouped, tall] {
            check(form, Case { activation: Activation::Silu, ..case });
        }
    }
}

#[test]
fn workers_share_the_columns() {
    let blocks = Form::Blocks(4, 32, true);
    for (form, rows) in [(blocks, 1), (blocks, 3), (Form::Range, MANY_ROWS)] {
        check(form, Case { threads: 3, ..Case::dense([rows, 1, 1, 600], [1, 1], 437) });
    }
}

/// The quotient of the range codec is found without a division.
#[test]
fn every_code_of_a_range_decodes_as_the_codec_does() {
    let codes: Vec<u8> = (0..4).flat_map(|_| 0..=255).collect();
    let identities: Vec<f32> = (0..64).map(|index| f32::from(index % 16 % 5 == 0)).collect();
    for [min, max] in [[0.0, 1.0], [-3e-42, 7e-41], [-1.1e38, 2e38], [0.3, 0.3]] {
        let (range, mut values) = (ValueRange::new(min, max), vec![0.0; codes.len()]);
        Codec::new().unwrap().decode_u8(&codes, range, &mut values).unwrap();
        for backend in tested() {
            let layer = Conv2d::builder([1, 1], 4, 256).backend(backend);
            let conv = layer
                .plan_compressed(CompressedWeights::range(Weights::hwio(&codes), range), None)
                .unwrap();
            for rows in [1, 4, MANY_ROWS] {
                let input = Tensor::nhwc(&identities[..4 * rows], [rows, 1, 1, 4]).unwrap();
                let (output, expected) = (conv.run(input).unwrap(), values.repeat(4));
                assert_same_bits(output.data(), &expected[..256 * rows], &(backend, range));
            }
        }
    }
}

#[test]
fn f16_tensors_are_rounded_once() {
    let dense = Case::dense([1, 3, 4, 21], [3, 3], 19).same();
    let cases =
        [dense, Case::depthwise([1, 5, 6, 21], [3, 3]), Case::dense([1, 1, 1, 70], [1, 1], 35)];
    for (form, case) in FORMS.into_iter().flat_map(|form| cases.map(|case| (form, case))) {
        let coded = Coded::new(form, case);
        let halves: Vec<_> = case.data().input.into_iter().map(f16::from_f32).collect();
        let wide: Vec<_> = halves.iter().map(|half| half.to_f32()).collect();
        let (weights, input) = (coded.decoded(), Tensor::nhwc(&wide, case.input).unwrap());
        let sums =
            reference::conv2d(&case.layer(), Weights::hwio(&weights), None, input, None).unwrap();
        let expected: Vec<_> = sums.data().iter().map(|&sum| f16::from_f32(sum)).collect();
        for backend in tested() {
            let conv = case
                .layer()
                .backend(backend)
                .plan_compressed::<f16>(coded.weights(), None)
                .unwrap();
            let output = conv.run(Tensor::nhwc(&halves, case.input).unwrap()).unwrap();
            assert_eq!(output.data(), expected, "{form:?}, {backend}, {case:?}");
        }
    }
}

#[test]
fn volumes_and_streams_take_them_too() {
    for (form, groups, deep) in
        [(Form::Blocks(4, 8, true), 1, 2), (Form::Int8, 18, 3), (Form::Range, 2, 1)]
    {
        // The rows of this kernel are the slices of a 3-D one.
        let case = Case { groups, ..Case::dense([1, 1, 1, 18], [deep * 2, 3], 18) };
        let (coded, input) = (Coded::new(form, case), noise(4 * 3 * 5 * 18, 5));
        let (decoded, volume) = (coded.decoded(), Volume::ndhwc(&input, [1, 4, 3, 5, 18]).unwrap());
        for backend in tested() {
            let layer = |kernel| {
                Conv2d::builder(kernel, 18, 18)
                    .groups(groups)
                    .algorithm(Algorithm::Direct)
                    .backend(backend)
            };
            let deep_layer = layer([2, 3]).with_depth(Depth::new(deep).same_padding());
            let plans = [
                deep_layer.plan_compressed(coded.weights(), None),
                deep_layer.plan(Weights::hwio(&decoded), None),
            ];
            let [got, needed] = plans.map(|conv| conv.unwrap().run(volume).unwrap());
            assert_same_bits(got.data(), needed.data(), &(form, backend));

            let conv: Conv2d = layer([1, deep * 6]).plan_compressed(coded.weights(), None).unwrap();
            let needed = conv.run(Tensor::nwc(&input, [1, 60, 18]).unwrap()).unwrap();
            let (mut stream, mut got) = (conv.stream(1).unwrap(), Vec::new());
            for chunk in input.chunks(18) {
                let mut output = vec![0.0; 18 * stream.outputs_of_push(1).unwrap()];
                stream.push(chunk, &mut output, &mut Context::new()).unwrap();
                got.extend(output);
            }
            assert_same_bits(&got, needed.data(), &(form, backend));
        }
    }
}

#[test]
fn a_saved_plan_is_little_more_than_its_codes() {
    for case in
        [Case::dense([1, 1, 1, 512], [1, 1], 100), Case::depthwise([1, 1, 1, 200], [16, 24])]
    {
        for form in FORMS {
            let coded = Coded::new(form, case);
            let given = match form {
                Form::Bf16 => 2 * coded.halves.len(),
                Form::Range => coded.codes.len(),
                _ => {
                    coded.codes.len()
                        + 4 * coded.scales.len()
                        + coded.zero_points.as_ref().map_or(0, Vec::len)
                }
            };
            let saved =
                case.layer().plan_compressed::<f32>(coded.weights(), None).unwrap().saved_len();
            assert!(saved * 10 <= given * 11, "{saved} bytes for {given}: {form:?}");
        }
    }
}

/// A spare code of 0 would stand for infinity here, and zero times that for a NaN.
#[test]
fn the_largest_scale_spoils_no_sum() {
    let (codes, scales) = ([127, -127, 1].repeat(20), [(f32::MAX / 127.0).next_down()]);
    for backend in tested() {
        let layer = Conv2d::builder([1, 1], 3, 20).backend(backend);
        let conv = layer
            .plan_compressed(CompressedWeights::int8(Weights::oihw(&codes), &scales), None)
            .unwrap();
        assert_eq!(
            conv.run(Tensor::nhwc(&[0.0, 0.0, 1.0], [1, 1, 1, 3]).unwrap()).unwrap().data(),
            scales.repeat(20)
        );
    }
}

#[test]
fn what_does_not_fit_is_refused() {
    let layer = Conv2d::builder([1, 3], 1, 2).backend(Backend::fastest());
    let plan = |weights| layer.plan_compressed::<f32>(weights, None);
    let (codes, layout) =
        (Weights::oihw(&[0, 0, 0, 0, -128, 0]), BlockLayout::new(4, [2, 3], 8).unwrap());
    refused(
        plan(CompressedWeights::int8(Weights::oihw(&[0; 5]), &[1.0])),
        "the weight array has length 5",
    );
    refused(plan(CompressedWeights::int8(codes, &[1.0; 3])), "the scale array has length 3");
    refused(plan(CompressedWeights::int8(codes, &[1.0, f32::NAN])), "scales[1] is NaN");
    refused(plan(CompressedWeights::int8(codes, &[3e36])), "weights as HWIO[3] is -inf");
    refused(plan(CompressedWeights::bf16(Weights::hwio(&[bf16::INFINITY; 6]))), "[0] is inf");
    refused(
        plan(CompressedWeights::range(Weights::hwio(&[0; 6]), ValueRange::new(1.0, 0.0))),
        "the range is [1.0, 0.0]",
    );
    refused(
        plan(CompressedWeights::blocks(layout, &[0; 7], &[1.0; 2], None)),
        "the code array has length 7",
    );
    refused(
        plan(CompressedWeights::blocks(layout, &[0; 8], &[1.0; 2], Some(&[0]))),
        "the zero point array has length 1",
    );
    let turned = BlockLayout::new(4, [3, 2], 8).unwrap();
    refused(
        plan(CompressedWeights::blocks(turned, &[0; 12], &[1.0; 3], None)),
        "row count of the blocks' layout is 3",
    );

    let weights = CompressedWeights::int8(codes, &[1.0]);
    refused(layer.plan_compressed::<f32>(weights, Some(&[0.0])), "the bias has length 1");
    refused(
        layer.algorithm(Algorithm::Winograd4x4).plan_compressed::<f32>(weights, None),
        "Auto or Direct with compressed",
    );
    refused(BlockLayout::new(3, [1, 1], 8), "is 3, but must be 4 or 8");
    refused(BlockLayout::new(4, [1, 1], 12), "the block's length is 12");
    assert!(matches!(BlockLayout::new(4, [usize::MAX / 8, 1], 8), Err(Error::Overflow { .. })));
}

#[test]
fn auto_is_direct() {
    let (weights, mut codes) = (noise(9 * 64 * 64, 1), vec![0; 9 * 64 * 64]);
    let range = Codec::new().unwrap().compress_u8(&weights, Rounding::Nearest, &mut codes).unwrap();
    let layer = Conv2d::builder([3, 3], 64, 64).size_hint([56, 56]);
    let conv = layer
        .plan_compressed::<f32>(CompressedWeights::range(Weights::hwio(&codes), range), None)
        .unwrap();
    assert_eq!(conv.algorithm(), Algorithm::Direct);
    assert!(conv.kernel_name().starts_with("range8_to_f32_"), "{}", conv.kernel_name());
}
