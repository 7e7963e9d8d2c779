//! Quantized models become int8 layers, which are exact.

use isolane_graph::Options;

use crate::arrays::{array, numbers};
use crate::checks::{assert_near, literal, work};
use crate::notation::Onnx;

const SCALES: [f32; 3] = [0.011, 0.007, 0.023];
const BIAS: [f64; 3] = [-700.0, 0.0, 1234.0];

/// A 2x2 layer from 5 channels to 3, on 4x4 pixels with padding above and to the left.
fn plain_sums(x: &[f64], weights: &[f64], [x_zero, weight_zero]: [f64; 2]) -> Vec<f64> {
    let sum = |index: usize| {
        let (output, row, column) = (index / 16, index / 4 % 4, index % 4);
        let term = |tap: usize| {
            let (row, column) =
                ((row + tap / 2 % 2).checked_sub(1)?, (column + tap % 2).checked_sub(1)?);
            Some(
                (x[tap / 4 * 16 + row * 4 + column] - x_zero)
                    * (weights[output * 20 + tap] - weight_zero),
            )
        };
        (0..20).filter_map(term).sum::<f64>() + BIAS[output]
    };
    (0..48).map(sum).collect()
}

#[test]
fn layers_equal_a_plain_loop() {
    for (input, x_zero, [low, high]) in [("u8", 131.0, [0.0, 255.0]), ("i8", -7.0, [-128.0, 127.0])]
    {
        for (element, weight_zero) in [("i8", 0.0), ("u8", 120.0)] {
            let weights = numbers(&array(&format!("{element}[60]"), &[], 7));
            let operands = format!(
                "input x {input}[1,5,4,4]; constant z {input}[]{{{x_zero}}}; constant s f32[3]{{{}}}
                constant w {element}[3,5,2,2]{{{}}}; constant t {element}[3]{{{weight_zero}}}
                constant b i32[3]{{{}}}",
                SCALES.map(|it| it.to_string()).join(","),
                weights.iter().map(f64::to_string).collect::<Vec<_>>().join(","),
                BIAS.map(|it| it.to_string()).join(","),
            );
            let pairs =
                "f = DequantizeLinear x 0.05 z; g = DequantizeLinear w s t axis=0; p = Mul s 0.05
                h = DequantizeLinear b p axis=0; c = Conv f g h pads=[1,1,0,0]";
            let whole = "QLinearConv x 0.05 z w s t 0.3 z b pads=[1,1,0,0]";
            for (layer, options, low) in [
                (format!("{pairs}; QuantizeLinear c 0.3 z"), Options::new(), low),
                (format!("{pairs}; r = Relu c; QuantizeLinear r 0.3 z"), Options::new(), x_zero),
                (whole.into(), Options::new(), low),
                (whole.into(), literal(), low),
            ] {
                let onnx = Onnx::new(&format!("{operands}; {layer}"));
                let steps = work(&onnx.load(&options).unwrap());
                assert!(
                    matches!(&*steps, [one] if one.starts_with("Layer")),
                    "{steps:?} for {layer}"
                );
                let sums =
                    plain_sums(&numbers(&onnx.inputs(&[])[0].1), &weights, [x_zero, weight_zero]);
                let needed = sums.iter().enumerate().map(|(index, &sum)| {
                    let scaled = sum as f32 * (0.05 * SCALES[index / 16] / 0.3);
                    (f64::from(scaled.round_ties_even()) + x_zero).clamp(low, high)
                });
                let got = numbers(&onnx.outputs(&options, &[]).unwrap()[0]);
                assert_eq!(got, needed.collect::<Vec<_>>(), "{input}, {element}: {layer}");
            }
        }
    }
}

#[test]
fn a_product_of_dequantized_bytes_is_a_layer_unless_its_scales_lie_along_the_sum() {
    for (axis, is_layer) in [(1, true), (0, false)] {
        let onnx = Onnx::new(&format!(
            "x = DequantizeLinear ?u8[3,8] 0.05 u8[]{{128}}
            w = DequantizeLinear i8[8,8] f32[8]~0.01,0.02 i8[8]{{0}} axis={axis}
            p = MatMul x w; QuantizeLinear p 0.2 u8[]{{128}}"
        ));
        let steps = work(&onnx.load(&Options::new()).unwrap());
        assert_eq!(steps.len() == 1, is_layer, "{steps:?}");
        let [fast, exact] = [Options::new(), literal()].map(|it| onnx.outputs(&it, &[]).unwrap());
        assert_near(&fast[0], &exact[0], 0.0, "the product");
    }
}

#[test]
fn dynamically_quantized_products_are_fused_and_keep_their_bits() {
    let product =
        "p = MatMulInteger q i8[8,6] z i8[6]{0,1}; f = Cast p to=f32; t = Mul s f32[6]~0.1,0.2
        m = Mul f t; a = Add m f32[6]; Relu a";
    let layer = "p = ConvInteger q u8[6,3,3] z u8[]{99} pads=[1,1]; Cast p to=f32";
    for (statements, last) in [
        (product, "IntegerProduct"),
        (&product.replace("~0.1,0.2", "{-0.1}"), "Chain"),
        (layer, "DynamicLayer"),
    ] {
        let onnx = Onnx::new(&format!("q s z = DynamicQuantizeLinear ?f32[2,3,8]; {statements}"));
        let steps = work(&onnx.load(&Options::new()).unwrap());
        assert!(steps[steps.len() - 1].starts_with(last), "{steps:?}");
        let [fused, plain] = [Options::new(), literal().without_silent_rewrites()]
            .map(|options| onnx.outputs(&options, &[]).unwrap());
        assert_eq!(fused[0].bytes(), plain[0].bytes(), "{statements}");
    }
}

#[test]
fn dynamically_quantized_layers_are_packed_and_keep_their_bits() {
    for statements in [
        "c = ConvInteger q i8[4,1,3,3] z i8[4] group=4 pads=[1,0,1,2]",
        "p = ConvInteger q u8[6,4,3,2] z u8[6] pads=[1,0,2,1]; c = Add p ?i32[1,6,1,1]",
        "p = ConvInteger q i8[6,2,2,2] z group=2 strides=[2,1]; c = Add ?i32[] p",
    ] {
        let onnx = Onnx::new(&format!(
            "q s z = DynamicQuantizeLinear ?f32[2,4,5,6]; {statements}; Cast c to=f32"
        ));
        let steps = work(&onnx.load(&Options::new()).unwrap());
        assert!(steps.iter().any(|step| step.starts_with("Layer")), "{steps:?}");
        let [packed, plain] = [Options::new(), literal().without_silent_rewrites()]
            .map(|options| onnx.outputs(&options, &[]).unwrap());
        assert_eq!(packed[0].bytes(), plain[0].bytes(), "{statements}");
    }
}
