//! f16 and int8, against the reference.

mod int8_bytes;
mod int8_values;

use std::fmt::Debug;

use isolane::reference::{self, canonical_bits};
use isolane::{
    Activation, Backend, ByteElement, Context, Conv2d, Element, FloatElement, Input,
    IntegerElement, Nchw, NchwMut, Output, Quantization, Tensor, TensorMut, Weights, f16,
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

pub(crate) fn check_f16<T: FloatElement>(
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

/// The seed picks the zero points, the size of the biases, the rounding, and whether a weight can be -128.
pub(crate) fn check_int8<In: ByteElement, Out: IntegerElement, W: ByteElement>(
    case: Case,
    backends: impl Iterator<Item = Backend>,
) {
    let (data, seed, outputs) = (case.data(), case.seed, case.outputs);
    let (input, mut weights) =
        (bytes::<In>(data.input.len(), seed), bytes::<W>(data.weights.len(), seed + 1));
    let bias_scale = if seed % 7 == 6 { 1e8 } else { 1e4 };
    let bias: Option<Vec<i32>> =
        data.bias.map(|bias| bias.iter().map(|value| (value * bias_scale) as i32).collect());
    let middle = bytemuck::cast::<u8, W>(128).into().max(0);
    for weight in weights.iter_mut().filter(|_| seed % 3 == 1) {
        if (*weight).into() - middle == -128 {
            *weight = bytemuck::cast(bytemuck::cast::<W, u8>(*weight) + 1);
        }
    }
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
    quantization = match case.activation {
        Activation::None => quantization,
        _ if size_of::<Out>() == 4 => quantization,
        Activation::Relu | Activation::Relu6 | Activation::Clamp(..) => {
            quantization.clamp(b.min(c), b.max(c))
        }
        _ if is_fixed_point => quantization,
        curve => quantization.activation(curve, 0.03),
    };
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
        for each in kernels.int8_gemms {
            let (seeds, is_signed): (&[u64], _) = match each.operands.byte_offset() {
                // The second has weights of -128.
                Some(offset) if each.gemm.step_words() > 1 => (&[1, 2], offset > 0),
                Some(offset) => (&[1], offset > 0),
                // This gives the weights zero points, so that only pairs can take them.
                None => (&[18], false),
            };
            for case in gemm_cases(&each.gemm, 4) {
                for case in seeds.iter().map(|&seed| Case { seed, ..case }) {
                    match is_signed {
                        true => check_int8::<i8, u8, i8>(case, [backend].into_iter()),
                        false => check_int8::<u8, u8, i8>(case, [backend].into_iter()),
                    }
                }
            }
        }
        // Seed 22 has no weight of -128, which some tiles cannot take.
        let depthwise = depthwise_cases(&kernels.int8_depthwise);
        for (case, seed) in depthwise.into_iter().zip([1, 22, 1, 2, 22].into_iter().cycle()) {
            let case = Case { seed, residual: seed % 2 == 0, ..case };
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
        // Even sums of bytes take several passes, unless the rows are those of one tile.
        Case::dense([1, 1, 27, 4700], [1, 1], 20),
        Case::dense([1, 1, 3, 4700], [1, 1], 20),
    ]) {
        let case = Case { seed, threads: 3, residual: true, ..case };
        check_f16(case, tested(), f16::from_f32);
        check_int8::<u8, u8, i8>(case, tested());
    }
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
fn f16_weights_must_be_finite() {
    let weights = Weights::hwio(&[f16::ONE, f16::INFINITY]);
    refused(Conv2d::builder([1, 1], 1, 2).plan_f16::<f16>(weights, None), "weights[1] is inf");
}
