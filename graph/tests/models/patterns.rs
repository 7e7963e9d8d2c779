//! What exporters spell out is recognised, unless something about it is off. Either way it stays right.

use isolane_graph::Options;

use crate::checks::{assert_near, literal, work};
use crate::notation::Onnx;

fn fast_work(text: &str) -> Vec<String> {
    let onnx = Onnx::new(text);
    let [fast, exact] =
        [Options::new(), literal()].map(|it| onnx.outputs(&it, &[("n", 2)]).unwrap());
    fast.iter().zip(&exact).for_each(|(fast, exact)| assert_near(fast, exact, 1e-4, text));
    work(&onnx.load(&Options::new()).unwrap())
}

/// The statements on `x` become one step that starts so, but not after any one of the replacements.
#[track_caller]
fn becomes(step: &str, statements: &str, replacements: &[[&str; 2]]) {
    let text = format!("input x f32[n,4,4]~-4,4; {statements}");
    let steps = fast_work(&text);
    let steps: Vec<_> = steps.iter().filter(|step| *step != "Permute").collect();
    assert!(matches!(*steps, [one] if one.starts_with(step)), "{steps:?} for {text}");
    for [old, new] in replacements {
        assert_eq!(statements.matches(old).count(), 1, "{old} in {statements}");
        let steps = fast_work(&text.replace(statements, &statements.replace(old, new)));
        let is_recognised = match step.strip_prefix("Map ") {
            Some(activation) => steps.iter().any(|step| step.contains(activation)),
            None => matches!(&*steps, [.., last] if last.starts_with(step) && steps.len() <= 2),
        };
        assert!(!is_recognised, "{steps:?} with {new} in {text}");
    }
}

#[test]
fn gelu() {
    let off = [["1.0", "1.001"], ["0.5", "0.501"]];
    for last in ["d = Mul x c; Mul d 0.5", "d = Mul x 0.5; Mul d c", "d = Mul 0.5 c; Mul d x"] {
        let pytorch = format!("a = Div x 1.4142135; b = Erf a; c = Add b 1.0; {last}");
        becomes("Map Gelu", &pytorch, &[off[0], off[1], ["1.4142135", "1.414"]]);
        let scaled = format!("a = Mul x 0.70710678; b = Erf a; c = Add 1.0 b; {last}");
        becomes("Map Gelu", &scaled, &[["0.70710678", "0.707"], ["Erf", "Tanh"]]);
    }
}

#[test]
fn gelu_by_tanh() {
    for cube in ["p = Pow x 3.0", "s = Mul x x; p = Mul x s"] {
        becomes(
            "Map GeluTanh",
            &format!(
                "{cube}; a = Mul p 0.044715; b = Add x a; c = Mul b 0.7978846; t = Tanh c; u = Add t 1.0
                h = Mul x 0.5; Mul h u"
            ),
            &[["0.044715", "0.0447"], ["0.7978846", "0.797"], ["1.0", "1.01"], ["0.5", "0.51"], [cube, "p = Pow x 2.0"]],
        );
    }
}

#[test]
fn silu() {
    let off =
        [["Sigmoid x", "Sigmoid ?f32[4]"], ["s = Sigmoid x", "a = Mul x 1.702; s = Sigmoid a"]];
    becomes("Map Silu", "s = Sigmoid x; Mul x s", &off);
    becomes("Map Silu", "s = Sigmoid x; Mul s x", &off);
}

#[test]
fn hard_swish() {
    becomes(
        "Map HardSwish",
        "s = HardSigmoid x alpha=0.16666667 beta=0.5; Mul x s",
        &[["0.16666667", "0.2"], ["0.5", "0.51"]],
    );
    for last in ["m = Mul x c; Div m 6.00", "m = Div c 6.00; Mul x m"] {
        becomes(
            "Map HardSwish",
            &format!("a = Add x 3.0; c = Clip a 0.0 6.0; {last}"),
            &[["3.0", "3.01"], ["0.0", "0.1"], ["6.0;", "5.9;"], ["6.00", "6.01"]],
        );
    }
}

#[test]
fn layer_norm_as_in_pytorch_and_paddle() {
    for square in ["Pow d 2.0", "Mul d d"] {
        becomes(
            "Normalize Layer",
            &format!(
                "m = ReduceMean x [-1]; d = Sub x m; s = {square}; v = ReduceMean s [2]; e = Add v 0.001
                r = Sqrt e; q = Div d r; a = Mul q f32[4]; Add a f32[4]"
            ),
            &[[square, "Pow d 4.0"], ["[2]", "[1]"], ["[2]", "[1,2]"], ["0.001", "f32[4]~1,2"], ["Div d", "Div x"]],
        );
    }
}

#[test]
fn layer_norm_as_in_tensorflow() {
    for inverse in ["Reciprocal r", "Div 1.0 r"] {
        becomes(
            "Normalize Layer",
            &format!(
                "m = ReduceMean x [2]; d = Sub x m; s = Mul d d; v = ReduceMean s [-1]; e = Add v 0.001
                r = Sqrt e; i = {inverse}; f = Mul i f32[4]; a = Mul x f; b = Mul m f; c = Sub f32[4] b
                Add a c"
            ),
            &[[inverse, "Div 1.1 r"], ["[2]", "[1]"], ["Mul x f", "Mul d f"], ["Mul m f", "Mul m i"]],
        );
    }
}

#[test]
fn rms_norm() {
    for last in ["q = Div x r", "i = Reciprocal r; q = Mul x i", "i = Div 1.0 r; q = Mul i x"] {
        becomes(
            "Normalize Rms",
            &format!(
                "s = Pow x 2.0; v = ReduceMean s [-1]; e = Add v 0.001; r = Sqrt e; {last}; Mul f32[4] q"
            ),
            &[["2.0", "4.0"], ["[-1]", "[1]"]],
        );
    }
}

#[test]
fn attention() {
    for scores in [
        "s = MatMul x k; m = Div s 2.0",
        "s = MatMul x k; a = Mul s 0.5; m = Add a ?f32[4,4]",
        "q = Mul x 0.7; l = Mul k 0.7; m = MatMul q l",
    ] {
        becomes(
            "Attention",
            &format!("k = Transpose x perm=[0,2,1]; {scores}; p = Softmax m axis=-1; MatMul p x"),
            &[["axis=-1", "axis=1"], ["Softmax", "LogSoftmax"]],
        );
    }
}

#[test]
fn a_batch_norm_beside_a_layer() {
    let norm = |x| format!("b = BatchNormalization {x} f32[4] f32[4] f32[4] f32[4]~0.5,2");
    for layer in [
        "Conv x f32[4,4,3] pads=[1,1]",
        "Conv x f32[4,2,3] group=2",
        "ConvTranspose x f32[4,2,3] group=2",
    ] {
        becomes("Layer", &format!("c = {layer}; {}; Relu b", norm("c")), &[]);
    }
    becomes("Layer", &format!("{}; Conv b f32[6,2,3] group=2", norm("x")), &[]);
    assert!(fast_work(&format!("{}; Conv b f32[6,4,3] pads=[1,1]", norm("?f32[1,4,4]"))).len() > 1);
}

#[test]
fn literal_numerics_recognise_nothing() {
    let onnx = Onnx::new(
        "input x f32[9]; a = Div x 1.4142135; b = Erf a; c = Add b 1.0; d = Mul x c; Mul d 0.5",
    );
    assert_eq!(
        work(&onnx.load(&literal()).unwrap()),
        ["Chain Divide, Erf, Add, Multiply, Multiply"]
    );
}
