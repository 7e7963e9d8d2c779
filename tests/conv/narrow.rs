//! f16 and int8, against the reference and against known values.

use std::fmt::Debug;

use isolane::reference::{self, canonical_bits};
use isolane::{
    Activation, Backend, ByteElement, Context, Conv2d, Element, FloatElement, Input,
    IntegerElement, Nchw, NchwMut, Output, PadMode, Padding, Quantization, Tensor, TensorBuf,
    TensorMut, Weights, f16,
};
use proptest::prelude::*;

use crate::backends::tested;
use crate::case::{Case, InTurn, noise, seeded};
use crate::errors::refused;
use crate::guarded::{Edge, Guarded};
use crate::kernels::{depthwise_cases, gemm_cases, tables};
use crate::layouts::to_planes;
use crate::memory::allocations_in;
use crate::properties::{cases, extreme_cases};
use crate::transposed::transposed_cases;

/// Runs in a dirty lent workspace. The seed picks the layout: NHWC, two parts, or NCHW.
fn run<In: Element, Out: Element>(
    case: &Case,
    conv: &Conv2d<In, Out>,
    input: &[In],
    residual: Option<Tensor<'_, Out>>,
) -> Vec<Out> {
    let ([batch, height, width, channels], shape) =
        (case.input, conv.output_shape(case.input).unwrap());
    let (pool, planar) = (InTurn(case.threads), case.seed % 4 == 3);
    let mut workspace = vec![0xff; conv.workspace_size(case.threads)];
    let context = &mut Context::new().threads(&pool).workspace(&mut workspace);
    let edge = if case.seed % 2 == 1 { Edge::End } else { Edge::Start };
    let input =
        Guarded::new(&if planar { to_planes(input, case.input) } else { input.to_vec() }, edge);
    let mut result = Guarded::new(&vec![Out::default(); shape.iter().product()], edge);

    let whole = Tensor::nhwc(&input, case.input).unwrap();
    let cut = 1 + case.seed as usize % channels;
    let parts: Vec<_> =
        [0..cut, cut..channels].into_iter().filter_map(|part| whole.channels(part).ok()).collect();
    let (input, output): (Input<In>, Output<Out>) = match case.seed % 4 {
        3 => {
            let output = NchwMut::new(&mut result, [batch, shape[3], shape[1], shape[2]]).unwrap();
            (Nchw::new(&input, [batch, channels, height, width]).unwrap().into(), output.into())
        }
        0 => (Input::concat(&parts).unwrap(), TensorMut::nhwc(&mut result, shape).unwrap().into()),
        _ => (whole.into(), TensorMut::nhwc(&mut result, shape).unwrap().into()),
    };
    let run = || match residual {
        None => conv.run_into(input, output, context).unwrap(),
        Some(residual) => conv.run_with_residual(input, residual, output, context).unwrap(),
    };
    assert_eq!(allocations_in(run), 0);
    if planar {
        to_planes(&result, [batch, 1, shape[3], shape[1] * shape[2]])
    } else {
        result.to_vec()
    }
}

#[track_caller]
fn assert_equal<T: Copy + Debug, K: PartialEq>(
    got: &[T],
    expected: &[T],
    key: impl Fn(T) -> K,
    what: &dyn Debug,
) {
    let wrong = got.iter().zip(expected).position(|(&got, &expected)| key(got) != key(expected));
    assert!(
        wrong.is_none(),
        "element {wrong:?} is {:?}: {what:?}",
        wrong.map(|i| (got[i], "but should be", expected[i]))
    );
}

fn check_f16<T: FloatElement>(
    case: Case,
    backends: impl Iterator<Item = Backend>,
    narrow: fn(f32) -> T,
) {
    let data = case.data();
    let weights: Vec<_> = data.weights.iter().map(|&weight| f16::from_f32(weight)).collect();
    let (layer, weights, bias) =
        (case.layer(), Weights::new(&weights, case.layout), data.bias.as_deref());
    let all = |values: &Vec<f32>| values.iter().map(|&value| narrow(value)).collect::<Vec<_>>();
    let (input, residual) = (all(&data.input), data.residual.as_ref().map(all));
    let residual =
        residual.as_ref().map(|values| Tensor::nhwc(values, case.output_shape().unwrap()).unwrap());
    let expected = reference::conv2d_f16(
        &layer,
        weights,
        bias,
        Tensor::nhwc(&input, case.input).unwrap(),
        residual,
    )
    .unwrap();
    for backend in backends {
        let got =
            run(&case, &layer.backend(backend).plan_f16(weights, bias).unwrap(), &input, residual);
        assert_equal(&got, expected.data(), |value| canonical_bits(value.into()), &(backend, case));
    }
}

/// Bytes of all 256 values, with the two extremes common.
fn bytes<T: Element>(len: usize, seed: u64) -> Vec<T> {
    let byte =
        |bits: u32| [0, 127, 128, 255].get(bits as usize >> 8 & 7).copied().unwrap_or(bits as u8);
    bytemuck::cast_slice(
        &noise(len * size_of::<T>(), seed)
            .iter()
            .map(|value| byte(value.to_bits()))
            .collect::<Vec<_>>(),
    )
    .to_vec()
}

/// The seed picks the zero points, the size of the biases and the rounding.
fn check_int8<In: ByteElement, Out: IntegerElement, W: ByteElement>(
    case: Case,
    backends: impl Iterator<Item = Backend>,
) {
    let (data, seed, outputs) = (case.data(), case.seed, case.outputs);
    let (input, weights) =
        (bytes::<In>(data.input.len(), seed), bytes::<W>(data.weights.len(), seed + 1));
    let bias_scale = if seed % 7 == 6 { 1e8 } else { 1e4 };
    let bias: Option<Vec<i32>> =
        data.bias.map(|bias| bias.iter().map(|value| (value * bias_scale) as i32).collect());
    let middle = bytemuck::cast::<u8, W>(128).into().max(0);
    let zero_points: Vec<i32> = if seed % 3 == 0 {
        bytes::<W>(outputs, seed).into_iter().map(W::into).collect()
    } else {
        vec![middle]
    };
    let spread = 100.0 * ((weights.len() / outputs) as f32).sqrt() + bias_scale / 100.0;
    let scales: Vec<f32> = noise(outputs, seed).iter().map(|value| value.abs() / spread).collect();

    let is_fixed_point = seed % 5 == 4 && !case.residual;
    let ([zero, padding], [a, b, c]) = (
        [0, 1].map(|i| bytes::<In>(2, seed + 4)[i].into()),
        [0, 1, 2].map(|i| bytes::<Out>(3, seed + 5)[i].into()),
    );
    let zero = if seed % 4 == 2 { 0 } else { zero };
    let mut quantization = match size_of::<Out>() {
        4 => Quantization::unscaled(),
        _ if is_fixed_point => {
            Quantization::tensorflow_lite(0.3, &scales, 0.7).output_zero_point(a)
        }
        _ => Quantization::scaled(&scales).output_zero_point(a).residual(0.37, b),
    };
    quantization = quantization.input_zero_point(zero).weight_zero_points(&zero_points);
    if case.pad_value != 0.0 {
        quantization = quantization.pad_value(padding);
    }
    if case.activation != Activation::None && size_of::<Out>() == 1 {
        quantization = quantization.clamp(b.min(c), b.max(c));
    }
    let residual = data
        .residual
        .filter(|_| size_of::<Out>() == 1)
        .map(|values| bytes::<Out>(values.len(), seed + 6));
    let residual =
        residual.as_ref().map(|values| Tensor::nhwc(values, case.output_shape().unwrap()).unwrap());

    let (layer, weights) = (
        case.layer().activation(Activation::None).pad_value(0.0),
        Weights::new(&weights, case.layout),
    );
    let view = Tensor::nhwc(&input, case.input).unwrap();
    let expected =
        reference::conv2d_int8(&layer, weights, bias.as_deref(), &quantization, view, residual)
            .unwrap();
    for backend in backends {
        let conv =
            layer.backend(backend).plan_int8(weights, bias.as_deref(), &quantization).unwrap();
        assert_equal(
            &run(&case, &conv, &input, residual),
            expected.data(),
            Out::into,
            &(backend, case),
        );
    }
}

fn both_ways() -> impl Strategy<Value = Case> {
    prop_oneof![3 => cases(), 1 => transposed_cases()]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn f16_equals_the_reference(case in both_ways()) {
        check_f16(case, tested(), f16::from_f32);
    }

    #[test]
    fn f32_with_f16_weights_equals_the_reference(case in both_ways()) {
        check_f16(case, tested(), |value| value);
    }

    #[test]
    fn both_hold_at_extreme_sizes(case in extreme_cases()) {
        check_f16(case, tested(), f16::from_f32);
        check_int8::<u8, u8, i8>(case, tested());
    }

    #[test]
    fn int8_equals_the_reference(case in both_ways()) {
        check_int8::<u8, u8, i8>(case, tested());
        check_int8::<i8, i8, u8>(Case { seed: case.seed + 1, ..case }, tested());
        check_int8::<u8, i32, i8>(Case { seed: case.seed + 2, ..case }, tested());
    }
}

#[test]
fn f16_tiles_of_every_size() {
    for (backend, kernels) in tables() {
        let cases = gemm_cases(&kernels.f16_gemm, 1)
            .into_iter()
            .chain(depthwise_cases(&kernels.f16_depthwise));
        for (case, seed) in cases.zip([1, 2].into_iter().cycle()) {
            check_f16(
                Case { seed, residual: seed == 2, ..case },
                [backend].into_iter(),
                f16::from_f32,
            );
        }
    }
}

#[test]
fn int8_tiles_of_every_size() {
    for (backend, kernels) in tables() {
        // Seed 18 gives the weights zero points, so that only the last kernels can take them.
        let gemms = kernels.int8_gemms.iter().zip([1, 18]).flat_map(|(kernels, seed)| {
            gemm_cases(&kernels.gemm, 4).into_iter().map(move |case| Case { seed, ..case })
        });
        let depthwise =
            depthwise_cases(&kernels.int8_depthwise).into_iter().zip([1, 2].into_iter().cycle());
        for case in
            gemms.chain(depthwise.map(|(case, seed)| Case { seed, residual: seed == 2, ..case }))
        {
            check_int8::<u8, u8, i8>(case, [backend].into_iter());
        }
    }
}

#[test]
fn layers_larger_than_a_piece() {
    for (seed, case) in (0..).zip([
        Case { stride: [2, 2], ..Case::dense([1, 70, 131, 3], [3, 3], 9).same() },
        Case::dense([3, 5, 7, 2330], [1, 1], 20),
        Case::depthwise([1, 37, 139, 19], [3, 3]).same(),
        Case { groups: 3, ..Case::dense([1, 9, 11, 21], [6, 7], 600).same() },
        // Too many taps for f32 to be exact.
        Case::depthwise([1, 1, 2003, 3], [1, 2000]),
    ]) {
        let case = Case { seed, threads: 3, residual: true, ..case };
        check_f16(case, tested(), f16::from_f32);
        check_int8::<u8, u8, i8>(case, tested());
    }
}

/// What every back end gives, which must be the same.
fn agreed<In: ByteElement, Out: IntegerElement>(
    case: Case,
    weights: &[i8],
    bias: Option<&[i32]>,
    quantization: Quantization<'_>,
    input: &[In],
) -> Vec<i32> {
    let (layer, weights) = (case.layer(), Weights::hwio(weights));
    let view = Tensor::nhwc(input, case.input).unwrap();
    let expected: TensorBuf<Out> =
        reference::conv2d_int8(&layer, weights, bias, &quantization, view, None).unwrap();
    for backend in tested() {
        let conv = layer.backend(backend).plan_int8(weights, bias, &quantization).unwrap();
        assert_equal(&run(&case, &conv, input, None), expected.data(), Out::into, &(backend, case));
    }
    expected.data().iter().map(|&value| value.into()).collect()
}

fn dot<In: ByteElement>(input: In, weight: i8, channels: usize) -> Vec<i32> {
    agreed::<In, i32>(
        Case::dense([1, 1, 1, channels], [1, 1], 1),
        &vec![weight; channels],
        None,
        Quantization::unscaled(),
        &vec![input; channels],
    )
}

#[test]
fn int8_products_do_not_saturate() {
    assert_eq!(dot(255_u8, 127, 4), [129540]);
    assert_eq!(dot(-128_i8, -128, 4), [65536]);
}

#[test]
fn int8_sums_do_not_pass_through_f32() {
    assert_eq!(dot(127_i8, 127, 1041), [16790289]);
    let case = Case::depthwise([1, 1, 1041, 2], [1, 1041]);
    assert_eq!(
        agreed::<i8, i32>(case, &[127; 2082], None, Quantization::unscaled(), &[127; 2082]),
        [16790289; 2]
    );
}

#[test]
fn int8_padding_holds_the_zero_point() {
    for case in
        [Case::dense([1, 3, 3, 1], [3, 3], 1).same(), Case::depthwise([1, 3, 3, 17], [3, 3]).same()]
    {
        let (len, quantization) =
            (9 * case.outputs, Quantization::unscaled().input_zero_point(-128));
        assert_eq!(
            agreed::<i8, i32>(case, &vec![1; len], None, quantization, &vec![-128; len]),
            vec![0; len]
        );
        assert_eq!(
            agreed::<i8, i32>(
                case,
                &vec![1; len],
                None,
                quantization.pad_value(0),
                &vec![-128; len]
            )[0],
            640
        );
    }
}

#[test]
fn int8_uneven_padding_with_an_even_kernel() {
    let case =
        Case { padding: Padding::Explicit([0, 1, 0, 2]), ..Case::dense([1, 1, 4, 1], [1, 4], 1) };
    assert_eq!(
        agreed::<u8, i32>(case, &[1; 4], None, Quantization::unscaled(), &[1, 2, 3, 4]),
        [6, 10, 9, 7]
    );
}

/// Requantizes these sums, on the GEMM path and on the depthwise one.
fn requantized(sums: &[i32], quantization: Quantization<'_>) -> Vec<i32> {
    let (bias, len) = (sums.repeat(16), 16 * sums.len());
    let [dense, depthwise] =
        [(Case::dense([1; 4], [1, 1], len), 1), (Case::depthwise([1, 1, 1, len], [1, 1]), len)]
            .map(|(case, inputs)| {
                agreed::<i8, i8>(case, &vec![0; len], Some(&bias), quantization, &vec![0; inputs])
            });
    assert_eq!(dense, depthwise);
    dense[..sums.len()].to_vec()
}

#[test]
fn int8_rounds_once_or_as_tensorflow_lite_does() {
    let sums = [5, 2, -2, 6, -6, 1000, -1000];
    assert_eq!(requantized(&sums, Quantization::scaled(&[0.25])), [1, 0, 0, 2, -2, 127, -128]);
    assert_eq!(
        requantized(&sums, Quantization::scaled(&[0.25]).output_zero_point(1)),
        [2, 1, 1, 3, -1, 127, -128]
    );
    assert_eq!(
        requantized(&sums, Quantization::tensorflow_lite(0.5, &[0.5], 1.0)),
        [2, 1, -1, 2, -2, 127, -128]
    );
}

#[test]
fn int8_clamps_a_huge_value_before_converting_it() {
    let huge = [1 << 30, -(1 << 30), 0];
    for quantization in [
        Quantization::scaled(&[4.0]),
        Quantization::scaled(&[f32::MAX]),
        Quantization::tensorflow_lite(1e30, &[1e30], 1.0),
    ] {
        assert_eq!(requantized(&huge, quantization), [127, -128, 0]);
    }
    assert_eq!(requantized(&huge, Quantization::tensorflow_lite(1e-30, &[1e-30], 1.0)), [0; 3]);
}

#[test]
fn int8_groups_use_their_own_channels_parameters() {
    let (scales, zeros, input) = ([0.5, 0.25, 0.125, 0.75], [1, -2, 3, -4], [10_u8, 20, 30, 40]);
    let run = |case, weights: &[i8], outputs: std::ops::Range<usize>, input: &[u8]| {
        agreed::<u8, i8>(
            case,
            weights,
            None,
            Quantization::scaled(&scales[outputs.clone()]).weight_zero_points(&zeros[outputs]),
            input,
        )
    };
    let half = Case::dense([1, 1, 1, 2], [1, 1], 2);
    let apart = [
        run(half, &[1, 2, 5, 6], 0..2, &input[..2]),
        run(half, &[3, -4, 7, -3], 2..4, &input[2..]),
    ]
    .concat();
    assert_eq!(
        run(
            Case { groups: 2, ..Case::dense([1, 1, 1, 4], [1, 1], 4) },
            &[1, 2, 3, -4, 5, 6, 7, -3],
            0..4,
            &input
        ),
        apart
    );
    assert_eq!(apart, [40, 50, 20, 30]);
}

#[test]
fn f16_underflow_is_positive_zero() {
    for (backend, channels) in tested().flat_map(|backend| [(backend, 1), (backend, 17)]) {
        let (case, tiny) =
            (Case::depthwise([1, 1, 1, channels], [1, 1]), vec![f16::MIN_POSITIVE; channels]);
        let conv = case.layer().backend(backend).plan_f16(Weights::hwio(&tiny), None).unwrap();
        assert!(
            run(&case, &conv, &vec![-f16::MIN_POSITIVE; channels], None)
                .iter()
                .all(|value| value.to_bits() == 0)
        );
    }
}

#[test]
fn bad_quantizations() {
    let layer = Conv2d::builder([1, 1], 1, 2);
    let plan = |layer: isolane::Conv2dBuilder, quantization| {
        layer.plan_int8::<u8, u8>(Weights::hwio(&[1_i8; 2]), None, &quantization)
    };
    let scaled = Quantization::scaled(&[1.0]);
    refused(
        plan(layer, Quantization::scaled(&[1.0, 0.0])),
        "scales[1] is 0, but must be positive and finite",
    );
    refused(plan(layer, Quantization::scaled(&[f32::NAN])), "scales[0] is NaN");
    refused(
        plan(layer, Quantization::scaled(&[1.0; 3])),
        "scales has length 3, but must have length 2",
    );
    refused(plan(layer, Quantization::tensorflow_lite(1.0, &[1.0], -1.0)), "output scale[0] is -1");
    refused(
        plan(layer, scaled.input_zero_point(-1)),
        "the input's zero point is -1, but must lie in 0..=255",
    );
    refused(
        plan(layer, scaled.weight_zero_points(&[0, 128])),
        "a weight zero point is 128, but must lie in -128..=127",
    );
    refused(plan(layer, scaled.weight_zero_points(&[])), "has length 0");
    refused(plan(layer, scaled.output_zero_point(256)), "the output's zero point is 256");
    refused(plan(layer, scaled.pad_value(300)), "the padding value is 300");
    refused(plan(layer, scaled.clamp(7, 6)), "the clamp's low end is 7, but must lie in 0..=6");
    refused(plan(layer, scaled.residual(f32::INFINITY, 0)), "residual scale[0] is inf");
    refused(
        plan(layer, Quantization::tensorflow_lite(1.0, &[1.0], 1.0).residual(1.0, 0)),
        "the rounding is TensorFlow Lite's",
    );
    refused(plan(layer, Quantization::unscaled()), "the output's type is u8, but must be i32");
    refused(
        plan(layer.activation(Activation::Relu), scaled),
        "the activation is Relu, but must be None for int8",
    );
    refused(plan(layer.transposed([0, 0]), scaled.pad_value(1)), "the padding value is 1");
    refused(
        plan(layer.transposed([0, 0]).pad_mode(PadMode::Edge), scaled),
        "the padding mode is Edge",
    );

    let (input, residual) =
        (Tensor::nhwc(&[0], [1; 4]).unwrap(), TensorBuf::zeros([1, 1, 1, 2]).unwrap());
    let result = plan(layer, scaled).unwrap().run_with_residual(
        input,
        &residual,
        &mut residual.clone(),
        &mut Context::new(),
    );
    refused(result, "unless the layer has `Quantization::residual`");
    refused(
        layer.plan_f16::<f16>(Weights::hwio(&[f16::ONE, f16::INFINITY]), None),
        "weights[1] is inf",
    );
}

#[test]
fn int8_weights_that_could_overflow_are_refused() {
    let plan = |channels: usize, bias| {
        Conv2d::builder([1, 1], channels, 1).plan_int8::<i8, i32>(
            Weights::hwio(&vec![-128_i8; channels]),
            Some(&[bias]),
            &Quantization::unscaled(),
        )
    };
    refused(
        plan(131072, 0),
        "the sum of output channel 0 can reach 2147483648, but must fit in i32",
    );
    refused(plan(1, i32::MIN), "can reach -2147499904");
    let input = vec![-128; 131072];
    assert_eq!(
        plan(131072, -1)
            .unwrap()
            .run(Tensor::nhwc(&input, [1, 1, 1, 131072]).unwrap())
            .unwrap()
            .data(),
        [i32::MAX]
    );
}
