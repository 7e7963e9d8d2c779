//! Faults that convolution libraries have shipped, each with its right answer.

use isolane::{Activation, Padding, Tensor};

use crate::case::{Case, Data, assert_same_bits};

fn data(input: &[f32], weights: &[f32], bias: f32, outputs: usize) -> Data {
    Data {
        input: input.to_vec(),
        weights: weights.to_vec(),
        bias: Some(vec![bias; outputs]),
        residual: None,
    }
}

/// Checks a one-channel signal on the GEMM path, and in many channels on the depthwise path. Both
/// run it across and down.
#[track_caller]
fn signal(
    input: &[f32],
    kernel: &[f32],
    bias: f32,
    adjust: impl Fn(Case) -> Case,
    expected: &[f32],
) {
    for channels in [1, 2, 19] {
        let each = |values: &[f32]| {
            values.iter().flat_map(|&value| vec![value; channels]).collect::<Vec<_>>()
        };
        let across = adjust(Case::depthwise([1, 1, input.len(), channels], [1, kernel.len()]));
        let flip = |[a, b]: [usize; 2]| [b, a];
        let down = Case {
            input: [1, input.len(), 1, channels],
            kernel: flip(across.kernel),
            stride: flip(across.stride),
            dilation: flip(across.dilation),
            padding: match across.padding {
                Padding::Explicit([top, left, bottom, right]) => {
                    Padding::Explicit([left, top, right, bottom])
                }
                other => other,
            },
            ..across
        };
        for case in [across, down] {
            let got = case.check_with(&data(&each(input), &each(kernel), bias, channels));
            assert_same_bits(&got, &each(expected), &case);
        }
    }
}

fn padded(before: isize, after: isize) -> impl Fn(Case) -> Case {
    move |case| Case { padding: Padding::Explicit([0, before, 0, after]), ..case }
}

fn activated(activation: Activation) -> impl Fn(Case) -> Case {
    move |case| Case { activation, ..case }
}

#[test]
fn multiply_and_add_are_fused() {
    let x = 1.0 + 1.0 / 4096.0;
    signal(&[x], &[x], -(1.0 + 1.0 / 2048.0), |case| case, &[1.0 / 16777216.0]);
}

#[test]
fn sums_run_left_to_right() {
    let terms = [16777216.0, 1.0, -16777216.0];
    signal(&terms, &[1.0; 3], 0.0, |case| case, &[0.0]);
    for (batch, outputs, threads) in [(1, 1, 1), (2, 33, 2), (2, 9, 7)] {
        let case = Case { threads, ..Case::dense([batch, 1, 1, 3], [1, 1], outputs) };
        let got =
            case.check_with(&data(&terms.repeat(batch), &vec![1.0; 3 * outputs], 0.0, outputs));
        assert_same_bits(&got, &vec![0.0; batch * outputs], &case);
    }
}

#[test]
fn nan_survives_the_clamp_in_every_lane() {
    for (channels, nan) in
        (1..=33).flat_map(|channels| [(channels, f32::NAN), (channels, -f32::NAN)])
    {
        let shape = [1, 1, 1, channels];
        for case in [Case::dense(shape, [1, 1], channels), Case::depthwise(shape, [1, 1])] {
            for activation in [Activation::Relu, Activation::Relu6] {
                let case = Case { activation, ..case };
                let got = case.check_with(&Data { input: vec![nan; channels], ..case.data() });
                assert!(got.iter().all(|value| value.is_nan()));
            }
        }
    }
}

#[test]
fn infinity_times_zero_is_nan() {
    signal(&[f32::INFINITY], &[0.0], 0.0, |case| case, &[f32::NAN]);
}

#[test]
fn every_zero_is_positive() {
    for activation in [
        Activation::None,
        Activation::Relu,
        Activation::Clamp(-0.0, 1.0),
        Activation::Clamp(-1.0, -0.0),
    ] {
        signal(&[-0.0, -1e-30], &[1e-30], -0.0, activated(activation), &[0.0, 0.0]);
    }
    signal(&[-5.0], &[1.0], 0.0, activated(Activation::Clamp(-0.0, 1.0)), &[0.0]);
}

#[test]
fn subnormals_are_kept() {
    signal(&[1e-20], &[1e-20], 0.0, |case| case, &[f32::from_bits(0x0001_16c2)]);
    signal(&[2.0], &[1e-42], 0.0, activated(Activation::Relu), &[1e-42 * 2.0]);
}

#[test]
fn same_padding_counts_the_dilated_kernel() {
    let adjust = |case: Case| Case { stride: [1, 2], dilation: [1, 2], ..case.same() };
    signal(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[1.0; 3], 0.0, adjust, &[6.0, 12.0, 10.0]);
}

#[test]
fn same_padding_is_never_negative() {
    signal(&[1.0, 2.0, 3.0], &[1.0], 0.0, |case| Case { stride: [1, 3], ..case.same() }, &[1.0]);
}

#[test]
fn uneven_padding_with_an_even_kernel() {
    signal(&[1.0, 2.0, 3.0, 4.0], &[1.0; 4], 0.0, padded(1, 2), &[6.0, 10.0, 9.0, 7.0]);
    for case in [Case::dense([1, 9, 14, 3], [2, 4], 5), Case::depthwise([1, 9, 14, 11], [2, 4])] {
        Case { stride: [3, 2], dilation: [2, 1], padding: Padding::Explicit([0, 1, 3, 2]), ..case }
            .check();
    }
}

#[test]
fn a_kernel_may_be_larger_than_the_input() {
    signal(&[1.0, 2.0], &[1.0; 5], 0.0, padded(2, 2), &[3.0, 3.0]);
}

#[test]
fn windows_wholly_in_the_padding_get_the_bias_and_the_clamp() {
    signal(&[5.0], &[1.0; 2], 0.0, padded(3, 3), &[0.0, 0.0, 5.0, 5.0, 0.0, 0.0]);
    let adjust = |case| activated(Activation::Relu6)(padded(3, 3)(case));
    signal(&[-5.0], &[1.0; 2], 7.0, adjust, &[6.0, 6.0, 2.0, 2.0, 6.0, 6.0]);
}

#[test]
fn a_depth_multiplier_keeps_an_inputs_outputs_together() {
    let case = Case { outputs: 4, ..Case::depthwise([1, 1, 1, 2], [1, 1]) };
    assert_eq!(
        case.check_with(&data(&[1.0, 10.0], &[1.0, 2.0, 3.0, 4.0], 0.0, 4)),
        [1.0, 2.0, 30.0, 40.0]
    );
}

#[test]
fn huge_strides_and_dilations_reach_nothing_outside() {
    let huge = isize::MAX as usize;
    signal(
        &[3.0, 4.0],
        &[2.0],
        0.0,
        |case| Case { stride: [huge; 2], dilation: [huge; 2], ..case },
        &[6.0],
    );
    signal(&[3.0, 4.0], &[2.0, 1.0], 0.0, |case| Case { stride: [huge; 2], ..case }, &[10.0]);
    let adjust = |case: Case| Case { dilation: [1, huge / 4], ..case.same() };
    signal(&[3.0, 4.0], &[5.0, 2.0, 7.0], 0.0, adjust, &[6.0, 8.0]);
}

#[test]
fn a_plan_keeps_nothing_from_an_earlier_input() {
    for case in
        [Case::dense([1, 6, 6, 5], [3, 3], 9).same(), Case::depthwise([1, 6, 6, 9], [3, 3]).same()]
    {
        for backend in crate::backends::tested() {
            let conv = case.plan(&case.data(), backend);
            for (seed, [height, width]) in [(7, [6, 6]), (8, [6, 6]), (9, [3, 11])] {
                let next = Case { input: [1, height, width, case.input[3]], ..case };
                let data = Data { input: Case { seed, ..next }.data().input, ..case.data() };
                let output = conv.run(Tensor::nhwc(&data.input, next.input).unwrap()).unwrap();
                assert_same_bits(output.data(), next.reference(&data).data(), &next);
            }
        }
    }
}
