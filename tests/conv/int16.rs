//! Layers of `i16` with weights of `i8`, against the reference and against LiteRT's outputs.

use isolane::{
    Activation, Block, Context, Conv2d, Conv2dBuilder, Nchw, NchwMut, PadMode, Padding, Pool2d,
    Quantization, Result, Tensor, TensorBuf, TensorMut, Weights, reference,
};
use proptest::prelude::*;
use serde_json::Value;

use crate::backends::tested;
use crate::case::{InTurn, seeded};
use crate::errors::refused;
use crate::guarded::{Edge, Guarded};

/// Values of all 16 bits. `ci/record_int16.py` has the same formula.
fn noise(len: usize, salt: u64) -> impl Iterator<Item = i16> {
    (salt..).take(len).map(|index| ((index * index * 2_654_435_761) >> 16) as i16)
}

fn top_bytes(len: usize, salt: u64) -> Vec<i8> {
    noise(len, salt).map(|value| (value >> 8) as i8).collect()
}

/// NHWC values as NCHW.
fn planes(values: &[i16], [_, height, width, channels]: [usize; 4]) -> Vec<i16> {
    let images = values.chunks(height * width * channels);
    let planes = images.flat_map(|image| (0..channels).map(move |channel| &image[channel..]));
    planes.flat_map(|plane| plane.iter().step_by(channels)).copied().collect()
}

/// Holds every back end to the reference, which is returned: in both layouts, with several threads,
/// and loaded from the first back end's bytes.
fn check(
    layer: Conv2dBuilder,
    (weights, bias): (Weights<'_, i8>, &[i64]),
    quantization: &Quantization<'_>,
    (values, shape): (&[i16], [usize; 4]),
) -> Result<Vec<i16>> {
    let (guarded, mut saved) = (Guarded::new(values, Edge::End), None);
    let input = Tensor::nhwc(&guarded, shape)?;
    let expected = reference::conv2d_int16(&layer, weights, Some(bias), quantization, input)?;
    let nchw = |[batch, height, width, channels]: [usize; 4]| [batch, channels, height, width];
    for backend in tested() {
        let conv = layer.backend(backend).plan_int16(weights, Some(bias), quantization)?;
        let mut output = Guarded::new(&vec![12345; expected.data().len()], Edge::End);
        let mut workspace = vec![0x7f; conv.workspace_size(3)];
        let context = &mut Context::new().threads(&InTurn(3)).workspace(&mut workspace);
        conv.run_into(input, TensorMut::nhwc(&mut output, expected.shape())?, context)?;
        assert_eq!(*output, *expected.data(), "{layer:?} on {backend}");

        let loaded = Conv2d::<i16>::load_on(saved.get_or_insert(conv.save()?), backend)?;
        let target = NchwMut::new(&mut output, nchw(expected.shape()))?;
        let source = planes(values, shape);
        loaded.run_into(Nchw::new(&source, nchw(shape))?, target, &mut Context::new())?;
        assert_eq!(*output, planes(expected.data(), expected.shape()), "{layer:?} on {backend}");
        assert_eq!(loaded.save()?, conv.save()?);
    }
    Ok(expected.data().into())
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn any_layer_equals_the_reference(
        [inputs, outputs, groups] in proptest::sample::select(vec![
            [1, 9, 1], [3, 17, 1], [8, 1, 1], [9, 6, 3],
            [3, 3, 3], [11, 11, 11], [41, 41, 41], [4, 8, 4],
        ]),
        [kernel, stride, dilation] in [[1..=3_usize, 1..=4], [1..=2, 1..=3], [1..=2, 1..=3]],
        pads in [-1..3_isize, -1..3, -1..3, -1..3],
        mode in proptest::sample::select(vec![Some(PadMode::Constant), Some(PadMode::Reflect), None]),
        [batch, height, width] in [1..=2_usize, 4..=6, 7..=12],
    ) {
        let layer = Conv2d::builder(kernel, inputs, outputs).groups(groups);
        let layer = layer.stride(stride).dilation(dilation).padding(Padding::Explicit(pads));
        let layer = mode.map_or(layer.transposed([0, 1]), |mode| layer.pad_mode(mode));
        let weights = top_bytes(kernel[0] * kernel[1] * inputs / groups * outputs, 7);
        let bias: Vec<_> = noise(outputs, 77).map(|bias| i64::from(bias) * 99).collect();
        let scales: Vec<_> = (0..outputs).map(|each| 0.0007 * (1 + each % 5) as f32).collect();
        let quantization = Quantization::tensorflow_lite(0.3, &scales, 0.4).clamp(-30_000, 32_767);
        let shape = [batch, height, width, inputs];
        let input: Vec<_> = noise(shape.iter().product(), 1).collect();
        let weights = Weights::hwio(&weights);
        prop_assume!(layer.plan_int16(weights, None, &quantization)?.output_shape(shape).is_ok());
        check(layer, (weights, &bias), &quantization, (&input, shape))?;
    }
}

/// The largest products, in sums just within `i32` and far past it.
#[test]
fn sums_may_leave_32_bits() -> Result<()> {
    let quantization = Quantization::tensorflow_lite(1.0, &[1.0 / (1 << 20) as f32], 1.0);
    for [kernel, inputs, outputs, groups] in
        [[1, 511, 9, 1], [1, 512, 9, 1], [3, 701, 2, 1], [40, 30, 4, 2], [600, 9, 9, 9]]
    {
        let (layer, terms) =
            (Conv2d::builder([1, kernel], inputs, outputs), kernel * inputs / groups);
        let (layer, shape) = (layer.groups(groups), [1, 1, kernel + 2, inputs]);
        let (weights, bias) = (vec![i8::MIN; terms * outputs], vec![3 << 33; outputs]);
        let (weights, input) = (Weights::hwio(&weights), vec![i16::MIN; shape.iter().product()]);
        let outputs = check(layer, (weights, &bias), &quantization, (&input, shape))?;
        assert!(outputs.iter().all(|&each| each == (4 * terms + 3 * 8192).min(32_767) as i16));
        let explanation = layer
            .plan_int16(weights, None, &quantization)?
            .explain(Tensor::nhwc(&input, shape)?)?;
        assert_eq!(explanation.contains("carried"), terms >= 512, "{explanation}");
    }
    Ok(())
}

#[test]
fn long_sums_of_any_values_equal_the_reference() -> Result<()> {
    let quantization = Quantization::tensorflow_lite(1.0, &[0.0001], 1.0);
    let dense = Conv2d::builder([1, 4], 700, 19);
    for (layer, weights, shape) in [
        (dense.padding(Padding::Same), 4 * 700 * 19, [1, 2, 5, 700]),
        (dense.stride([1, 2]).transposed([0, 0]), 4 * 700 * 19, [1, 1, 3, 700]),
        (Conv2d::builder([2, 700], 19, 19).groups(19), 2 * 700 * 19, [1, 3, 702, 19]),
    ] {
        let (weights, input) =
            (top_bytes(weights, 5), Vec::from_iter(noise(shape.iter().product(), 9)));
        let weights = Weights::hwio(&weights);
        let conv = layer.plan_int16(weights, None, &quantization)?;
        assert!(conv.explain(Tensor::nhwc(&input, shape)?)?.contains("carried"));
        check(layer, (weights, &[-77; 19]), &quantization, (&input, shape))?;
    }
    Ok(())
}

#[test]
fn extreme_scales_and_biases() -> Result<()> {
    let scales = [0.0, 1e-12, 1.0 / (1_u64 << 32) as f32, 0.999_999, 127.9, 127.9];
    let bias = [99, -1 << 46, -3 << 44, 0, 0, (1 << 47) - (1 << 15)];
    let quantization = Quantization::tensorflow_lite(1.0, &scales, 1.0);
    let (layer, weights) = (Conv2d::builder([1, 1], 1, 6), Weights::hwio(&[1; 6]));
    let outputs = check(layer, (weights, &bias), &quantization, (&[-30_000], [1; 4]))?;
    // The fourth multiplier is cut to 15 bits of ones.
    assert_eq!(outputs, [0, 0, -12_288, -29_999, i16::MIN, i16::MAX]);
    Ok(())
}

#[test]
fn outputs_equal_litert() -> Result<()> {
    let cases: Vec<Value> = serde_json::from_str(include_str!("recorded_int16.json")).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let [inputs, outputs, groups, kernel, stride, dilation, bias_factor] =
            ["inputs", "outputs", "groups", "kernel", "stride", "dilation", "bias_factor"]
                .map(|name| case[name].as_u64().unwrap() as usize);
        let layer = Conv2d::builder([kernel; 2], inputs, outputs).groups(groups);
        let layer = layer.stride([stride; 2]).dilation([dilation; 2]).padding(Padding::Same);
        let layer =
            if case["operator"] == "TRANSPOSE_CONV" { layer.transposed([0, 0]) } else { layer };
        let weights = top_bytes(outputs * kernel * kernel * inputs / groups, 1000);
        let bias: Vec<_> =
            noise(outputs, 77).map(|bias| i64::from(bias) * bias_factor as i64).collect();
        let scales: Vec<_> = (0..outputs).map(|channel| (channel + 5) as f32 / 8192.0).collect();
        let output_scale = case["output_scale"].as_f64().unwrap() as f32;
        let quantization = Quantization::tensorflow_lite(0.3, &scales, output_scale);
        let input: Vec<_> = noise(3 * 4 * inputs, 1).collect();
        let got = check(
            layer,
            (Weights::ohwi(&weights), &bias),
            &quantization,
            (&input, [1, 3, 4, inputs]),
        )?;
        let got: String = got.iter().map(|value| format!("{value:04x}")).collect();
        assert_eq!(case["litert"], got, "{layer:?}");
    }
    Ok(())
}

#[test]
fn a_block_equals_its_layers() -> Result<()> {
    let (weights, quantization) =
        (top_bytes(9 * 9, 3), Quantization::tensorflow_lite(1.0, &[0.003], 1.0));
    let plan =
        |layer: Conv2dBuilder| layer.plan_int16(Weights::hwio(&weights), None, &quantization);
    let depthwise = plan(Conv2d::builder([3, 3], 9, 9).groups(9).padding(Padding::Same))?;
    let project = plan(Conv2d::builder([1, 1], 9, 9))?;
    let values: Vec<_> = noise(2 * 7 * 5 * 9, 1).collect();
    let input = Tensor::nhwc(&values, [2, 7, 5, 9])?;
    let expected = project.run(&depthwise.run(input)?)?;
    assert_eq!(Block::separable(depthwise, project)?.run(input)?.data(), expected.data());
    Ok(())
}

#[test]
fn bad_arguments_are_named() -> Result<()> {
    let (layer, weights) = (Conv2d::builder([1, 1], 1, 2), Weights::hwio(&[1, -1]));
    let good = Quantization::tensorflow_lite(1.0, &[1.0], 1.0);
    for (quantization, message) in [
        (Quantization::scaled(&[1.0]), "the rounding"),
        (Quantization::tensorflow_lite_fully_connected(1.0, &[1.0], 1.0), "the rounding"),
        (Quantization::tensorflow_lite(1.0, &[1.0, 64.0], 0.5), "weight scales[1] is 64"),
        (Quantization::tensorflow_lite(1.0, &[1.0; 3], 1.0), "weight scales has length 3"),
        (Quantization::tensorflow_lite(f32::NAN, &[1.0], 1.0), "input scale"),
        (Quantization::tensorflow_lite(1.0, &[1.0], 0.0), "output scale"),
        (good.input_zero_point(1), "the input's zero point is 1"),
        (good.output_zero_point(1), "the output's zero point is 1"),
        (good.weight_zero_points(&[0, 2]), "a weight zero point is 2"),
        (good.pad_value(3), "the padding value is 3"),
        (good.clamp(0, 40_000), "the clamp's high end is 40000"),
        (good.residual(1.0, 0), "the residual"),
        (good.activation(Activation::Silu, 1.0), "the activation is Silu"),
    ] {
        refused(layer.plan_int16(weights, None, &quantization), message);
    }
    refused(layer.activation(Activation::Relu).plan_int16(weights, None, &good), "Relu");
    refused(layer.pad_value(1.0).plan_int16(weights, None, &good), "the padding value is 1");
    refused(layer.plan_int16(weights, Some(&[0]), &good), "the bias has length 1");
    for bias in [i64::MIN, i64::MAX, (1 << 47) - 1] {
        refused(layer.plan_int16(weights, Some(&[0, bias]), &good), "in output channel 1");
    }

    let (conv, input) = (layer.plan_int16(weights, None, &good)?, Tensor::nhwc(&[1], [1; 4])?);
    let [residual, mut output] = [(); 2].map(|()| TensorBuf::zeros([1, 1, 1, 2]).unwrap());
    refused(conv.run_with_residual(input, &residual, &mut output, &mut Context::new()), "residual");
    refused(Pool2d::global_average().run(input), "the tensor's type is i16");
    refused(Conv2d::<i8>::load(&conv.save()?), "layer of i16");
    Ok(())
}
