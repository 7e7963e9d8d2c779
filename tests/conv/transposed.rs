//! Transposed convolution, against its definition as a scatter.

use isolane::{Activation, Conv2d, PadMode, Padding, Tensor, WeightLayout, Weights};
use proptest::prelude::*;

use crate::case::{Case, Data, assert_same_bits, seeded};
use crate::errors::refused;
use crate::properties::any_cases;

pub(crate) fn transposed_cases() -> impl Strategy<Value = Case> {
    let transpose = |(case, output_padding): (Case, [usize; 2])| {
        let input = [case.input[0], case.input[1].min(5), case.input[2], case.input[3]];
        Case {
            input,
            transposed: Some(output_padding),
            pad_mode: PadMode::Constant,
            pad_value: 0.0,
            ..case
        }
    };
    let cases = (any_cases(), [0..3_usize, 0..3_usize]).prop_map(transpose);
    cases.prop_filter("some output must be left", |case| case.output_shape().is_ok())
}

/// `output[i * stride + k * dilation - pad] += input[i] * weight[k]`, on small integers, where the
/// order of the sum cannot matter.
fn scatter(case: &Case, data: &Data, [top, left]: [isize; 2]) -> Vec<f32> {
    let ([batch, height, width, channels], [kh, kw]) = (case.input, case.kernel);
    let [_, out_height, out_width, outputs] = case.output_shape().unwrap();
    let (inputs, per_group) = (channels / case.groups, outputs / case.groups);
    let mut result = vec![0.0; batch * out_height * out_width * outputs];
    for (index, value) in data.input.iter().enumerate() {
        let (i, pixel) = (index % channels, index / channels);
        for (ky, kx, o) in (0..kh * kw * per_group)
            .map(|n| (n / per_group / kw, n / per_group % kw, n % per_group))
        {
            let y = (pixel / width % height * case.stride[0] + ky * case.dilation[0])
                .checked_add_signed(-top);
            let x =
                (pixel % width * case.stride[1] + kx * case.dilation[1]).checked_add_signed(-left);
            let weight = data.weights[match case.layout {
                WeightLayout::Iohw => ((i * per_group + o) * kh + ky) * kw + kx,
                WeightLayout::Oihw => ((o * channels + i) * kh + ky) * kw + kx,
                WeightLayout::Ohwi => ((o * kh + ky) * kw + kx) * channels + i,
                _ => ((ky * kw + kx) * channels + i) * per_group + o,
            }];
            if let Some((y, x)) = y.zip(x).filter(|&(y, x)| y < out_height && x < out_width) {
                let pixel = (pixel / width / height * out_height + y) * out_width + x;
                result[pixel * outputs + i / inputs * per_group + o] += value * weight;
            }
        }
    }
    result
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_back_end_equals_the_reference(case in transposed_cases()) {
        case.check();
    }

    #[test]
    fn the_reference_is_a_scatter(case in transposed_cases()) {
        let case = Case { bias: false, residual: false, activation: Activation::None, ..case };
        let whole = |values: Vec<f32>| values.iter().map(|value| (value * 4.0).round()).collect();
        let Data { input, weights, .. } = case.data();
        let data = Data { input: whole(input), weights: whole(weights), bias: None, residual: None };

        let (extra, shape) = (case.transposed.unwrap(), case.output_shape()?);
        let before = [0, 1].map(|axis| {
            let (len, stride) = (case.input[axis + 1], case.stride[axis]);
            let full = ((len - 1) * stride + (case.kernel[axis] - 1) * case.dilation[axis] + 1 + extra[axis]) as isize;
            let (before, size) = match case.padding {
                Padding::Explicit(pads) => (pads[axis], full - pads[axis] - pads[axis + 2]),
                Padding::Same => ((full - (len * stride) as isize).max(0) / 2, (len * stride) as isize),
                _ => (0, full),
            };
            assert_eq!(shape[axis + 1] as isize, size);
            before
        });
        assert_same_bits(case.reference(&data).data(), &scatter(&case, &data, before), &case);
    }
}

fn signal(input: &[f32], kernel: &[f32], bias: f32, stride: usize) -> Vec<f32> {
    let case = Case::dense([1, 1, input.len(), 1], [1, kernel.len()], 1);
    let data = Data {
        input: input.to_vec(),
        weights: kernel.to_vec(),
        bias: Some(vec![bias]),
        residual: None,
    };
    Case { transposed: Some([0, 0]), stride: [1, stride], ..case }.check_with(&data)
}

#[test]
fn taps_are_summed_in_ascending_order() {
    // The middle output meets the inputs from right to left, so the 1 survives only if it is
    // leftmost.
    assert_eq!(signal(&[1.0, 16777216.0, -16777216.0], &[1.0; 3], 0.0, 1)[2], 1.0);
    assert_eq!(signal(&[-16777216.0, 16777216.0, 1.0], &[1.0; 3], 0.0, 1)[2], 0.0);
}

#[test]
fn outputs_between_the_taps_get_only_the_bias() {
    let got = signal(&[f32::NAN, 2.0], &[1.0, 3.0], -0.0, 4);
    assert_same_bits(&got, &[f32::NAN, f32::NAN, 0.0, 0.0, 2.0, 6.0], &"gaps");
}

#[test]
fn a_huge_stride_plans_only_the_phases_that_have_taps() {
    assert_eq!(signal(&[2.0], &[1.0, 3.0], 1.0, isize::MAX as usize), [3.0, 7.0]);
}

#[test]
fn bad_transposed_layers() {
    let layer = Conv2d::builder([1, 2], 1, 1).transposed([0, 0]);
    let run = |layer: isolane::Conv2dBuilder| {
        layer.plan(Weights::iohw(&[1.0; 2]), None)?.run(Tensor::nhwc(&[0.0; 3], [1, 1, 3, 1])?)
    };
    refused(run(layer.pad_mode(PadMode::Edge)), "the padding mode is Edge, but must be Constant");
    refused(run(layer.pad_value(1.5)), "the padding value is 1.5, but must be 0");
    refused(
        run(layer.padding(Padding::Explicit([0, 3, 0, 1]))),
        "crop 4 from the output's width, but must crop less than its 4",
    );
    refused(run(layer.stride([1, usize::MAX / 2])), "overflows");
    refused(run(layer.transposed([usize::MAX, 0])), "overflows");
    refused(run(layer.padding(Padding::Explicit([isize::MIN, 0, isize::MAX, 0]))), "overflows");
}
