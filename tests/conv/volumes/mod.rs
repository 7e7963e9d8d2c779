//! Layers in three dimensions.

mod errors;
mod layer;
mod pooling;

use isolane::{Activation, Algorithm, Backend, Context, PadMode, Volume, VolumeBuf, Weights};
use isolane::{WeightLayout, reference};
use layer::{Layer, Pads};
use proptest::prelude::*;
use proptest::sample::select;

use crate::backends::tested;
use crate::case::{InTurn, assert_same_bits, noise, seeded};

fn any_layer() -> impl Strategy<Value = Layer> {
    let axes = |most: usize| [1..=most, 1..=most, 1..=most];
    let pads = prop_oneof![1 => Just(Pads::Same), 3 => [const { -1..3_isize }; 6].prop_map(Pads::Explicit)];
    let window = (axes(3), axes(3), axes(2), pads, proptest::option::weighted(0.35, axes(2)));
    // Groups, and the inputs and outputs of each.
    let channels = select(&[
        [1, 1, 9],
        [1, 3, 17],
        [1, 16, 9],
        [1, 5, 1],
        [2, 2, 5],
        [2, 16, 2],
        [19, 1, 1],
        [3, 1, 1],
        [4, 1, 2],
    ]);
    let padding = select(&[
        (PadMode::Constant, 0.0),
        (PadMode::Constant, 0.0),
        (PadMode::Constant, -3.0),
        (PadMode::Edge, 0.0),
        (PadMode::Reflect, 0.0),
    ]);
    let layouts = select(&[
        WeightLayout::Hwio,
        WeightLayout::Oihw,
        WeightLayout::Ohwi,
        WeightLayout::Iohw,
        WeightLayout::Hwoi,
    ]);
    let algorithms = select(&[
        Algorithm::Direct,
        Algorithm::Direct,
        Algorithm::Auto,
        Algorithm::Winograd2x2,
        Algorithm::Winograd4x4,
    ]);
    let activations = select(&[Activation::None, Activation::Relu, Activation::Silu]);
    let options =
        (padding, layouts, algorithms, activations, any::<bool>(), 0..2_usize, any::<u16>());
    ((1..3_usize, axes(4)), window, channels, options)
        .prop_map(
            |((batch, [depth, height, width]), window, [groups, inputs, outputs], options)| {
                let (kernel, stride, dilation, pads, transposed) = window;
                let (padding, layout, algorithm, activation, residual, gap, seed) = options;
                let is_forward = transposed.is_none();
                let larger = if is_forward { 2 } else { 0 };
                let input =
                    [batch, depth + larger, height + larger, width + larger, groups * inputs];
                Layer {
                    groups,
                    stride,
                    dilation,
                    pads,
                    padding: if is_forward { padding } else { (PadMode::Constant, 0.0) },
                    transposed: transposed.map(|extra| extra.map(|extra| extra - 1)),
                    layout,
                    algorithm: if is_forward { algorithm } else { Algorithm::Auto },
                    activation,
                    residual,
                    gap,
                    seed: seed.into(),
                    ..Layer::dense(input, kernel, groups * outputs)
                }
            },
        )
        .prop_filter("it must fit its input", |layer| layer.output_shape().is_ok())
}

/// The contract's sums, from nothing but the definition. The weights are DHWIO.
fn plain_sums(layer: &Layer, [input, weights, bias]: [&[f32]; 3]) -> Vec<f32> {
    let Layer { input: [_, size @ .., channels], kernel, groups, .. } = *layer;
    let ([batch, depth, height, width, outputs], Pads::Explicit(pads)) =
        (layer.output_shape().unwrap(), layer.pads)
    else {
        unreachable!("the pads are explicit");
    };
    let source = |axis: usize, output: usize, tap: usize| {
        let (reach, stride) = ((tap * layer.dilation[axis]) as isize, layer.stride[axis] as isize);
        let place = match layer.transposed {
            None => output as isize * stride + reach - pads[axis],
            Some(_) => {
                Some(output as isize + pads[axis] - reach).filter(|it| it % stride == 0)? / stride
            }
        };
        usize::try_from(place).ok().filter(|&place| place < size[axis])
    };
    let (inputs, members) = (channels / groups, outputs / groups);
    let sum = |index: usize| {
        let (pixel, output) = (index / outputs, index % outputs);
        let place = [pixel / width / height % depth, pixel / width % height, pixel % width];
        let mut sum = bias[output];
        for tap in 0..kernel.iter().product() {
            let taps = [tap / kernel[2] / kernel[1], tap / kernel[2] % kernel[1], tap % kernel[2]];
            let [Some(z), Some(y), Some(x)] =
                [0, 1, 2].map(|axis| source(axis, place[axis], taps[axis]))
            else {
                continue;
            };
            let pixel =
                ((pixel / width / height / depth * size[0] + z) * size[1] + y) * size[2] + x;
            for member in 0..inputs {
                let channel = output / members * inputs + member;
                let weight = match layer.transposed {
                    None => weights[(tap * inputs + member) * outputs + output],
                    Some(_) => weights[(tap * channels + channel) * members + output % members],
                };
                sum = libm::fmaf(input[pixel * channels + channel], weight, sum);
            }
        }
        sum
    };
    (0..batch * depth * height * width * outputs).map(sum).collect()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn f32_layers_equal_the_reference(layer in any_layer()) {
        layer.check_f32();
    }

    #[test]
    fn f16_layers_equal_the_reference(layer in any_layer()) {
        layer.check_f16();
    }

    #[test]
    fn int8_layers_equal_the_reference(layer in any_layer()) {
        layer.check_int8();
    }

    #[test]
    fn int16_layers_equal_the_reference(layer in any_layer()) {
        layer.check_int16();
    }

    #[test]
    fn the_reference_equals_a_plain_loop(layer in any_layer()) {
        let layer = Layer { padding: (PadMode::Constant, 0.0), activation: Activation::None, ..layer };
        prop_assume!(matches!(layer.pads, Pads::Explicit(_)));
        let [input, weights, bias] = layer.lengths().map(|len| noise(len, layer.seed + len as u64));
        let (exact, volume) = (plain_sums(&layer, [&input, &weights, &bias]), Volume::ndhwc(&input, layer.input)?);
        let of = |algorithm| {
            let described = Layer { algorithm, ..layer }.described(Backend::fastest());
            reference::conv3d(&described, Weights::hwio(&weights), Some(&bias), volume, None)
        };
        assert_same_bits(of(Algorithm::Direct)?.data(), &exact, &layer);
        for (got, exact) in of(layer.algorithm)?.data().iter().zip(exact) {
            prop_assert!((got - exact).abs() < 2e-4, "{got} is not {exact}");
        }
    }
}

#[test]
fn depthwise_layers_span_several_copies() {
    // With rows this long, a copy has about 20 of them.
    for input in [[1, 9, 1, 62, 120], [1, 2, 13, 62, 120]] {
        Layer::depthwise(input, [3, 3, 1]).check_f32();
    }
    for input in [[2, 2, 2, 67, 16], [1, 3, 3, 3, 150]] {
        for stride in [[1, 1, 1], [2, 2, 2]] {
            let layer = Layer { stride, residual: true, ..Layer::depthwise(input, [3; 3]) };
            layer.check_f32();
            layer.check_int8();
            layer.check_int16();
        }
    }
}

#[test]
fn auto_takes_winograd_for_wide_layers_alone() {
    let algorithm = |layer: Layer| {
        let weights = vec![0.0; layer.lengths()[1]];
        let described = Layer { algorithm: Algorithm::Auto, ..layer }.described(Backend::fastest());
        described.plan(Weights::hwio(&weights), None).unwrap().algorithm()
    };
    let input = |channels| [1, 8, 28, 28, channels];
    assert_eq!(algorithm(Layer::dense(input(32), [3; 3], 32)), Algorithm::Winograd4x4);
    assert_eq!(algorithm(Layer::dense(input(8), [3; 3], 32)), Algorithm::Direct);
    assert_eq!(algorithm(Layer::dense(input(32), [3, 1, 1], 32)), Algorithm::Direct);
    assert_eq!(algorithm(Layer::depthwise(input(32), [3; 3])), Algorithm::Direct);
}

#[test]
fn threads_change_no_bit() {
    let dense = Layer::dense([2, 5, 7, 9, 16], [3; 3], 24);
    let transposed = Layer { stride: [2; 3], transposed: Some([0; 3]), ..dense };
    let layers = [
        dense,
        Layer { algorithm: Algorithm::Winograd4x4, ..dense },
        Layer { input: [1, 3, 5, 6, 16], ..transposed },
        Layer { kernel: [2; 3], ..transposed },
        Layer { activation: Activation::Silu, ..Layer::depthwise([2, 9, 11, 13, 40], [3; 3]) },
    ];
    for (layer, backend) in layers.into_iter().flat_map(|layer| tested().map(move |it| (layer, it)))
    {
        let [input, weights, _] = layer.lengths().map(|len| noise(len, 1));
        let conv = layer.described(backend).plan(Weights::hwio(&weights), None).unwrap();
        let input = Volume::ndhwc(&input, layer.input).unwrap();
        let shape = conv.output_shape(layer.input).unwrap();
        let residual = noise(shape.iter().product(), 2);
        let [alone, shared @ ..] = [1, 2, 7].map(|threads| {
            let (pool, mut output) = (InTurn(threads), VolumeBuf::zeros(shape).unwrap());
            let (residual, context) =
                (Volume::ndhwc(&residual, shape).unwrap(), &mut Context::new().threads(&pool));
            conv.run_with_residual(input, residual, &mut output, context).unwrap();
            output
        });
        shared.iter().for_each(|it| assert_same_bits(it.data(), alone.data(), &(layer, backend)));
    }
}

#[test]
fn an_empty_batch_gives_an_empty_output() {
    let dense = Layer::dense([0, 3, 4, 5, 2], [3; 3], 3);
    for layer in [
        dense,
        Layer { algorithm: Algorithm::Winograd2x2, ..dense },
        Layer { transposed: Some([0; 3]), ..dense },
    ] {
        let conv =
            layer.described(Backend::fastest()).plan(Weights::hwio(&[1.0; 162]), None).unwrap();
        let output = conv.run(Volume::ndhwc(&[], layer.input).unwrap()).unwrap();
        assert_eq!(output.shape(), [0, 3, 4, 5, 3]);
    }
}
