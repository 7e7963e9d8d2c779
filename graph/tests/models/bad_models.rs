//! Each gets one error that names the node and the cause.

use isolane_graph::ErrorKind::{Damaged, Invalid, Io, Unsupported};
use isolane_graph::{Model, Options};

use crate::checks::{fails, gives, is_refused};
use crate::notation::Onnx;

#[test]
fn all_unsupported_operators_are_listed_at_once() {
    is_refused(
        "function F body={ input p; Det p }; a = StringSplit ?f32[1]; b = com.example.Relu a; c = local.F b
        If ?bool[] then_branch={ TfIdfVectorizer c } else_branch={ StringSplit c }",
        Unsupported,
        &["Det, StringSplit, TfIdfVectorizer, com.example.Relu"],
    );
}

#[test]
fn what_is_not_implemented_is_never_ignored() {
    for (text, parts) in [
        ("Relu ?f32[1] slope=0.5", ["node `y` (Relu)", "`slope`"]),
        ("Relu ?f32[1] 0.5", ["(Relu)", "input 1"]),
        ("y z = Relu ?f32[1]", ["(Relu)", "output 1"]),
        ("Pad ?f32[1] [1,1] mode=mirror", ["(Pad)", "`mirror`"]),
        ("Conv ?f32[1,1,2,2,2,2] f32[1,1,1,1,1,1]", ["(Conv)", "4 spatial axes"]),
        ("Conv ?f64[1,1,2] f64[1,1,1]", ["(Conv)", "f64"]),
        ("Cast ?f32[1] to=bf16", ["(Cast)", "bfloat16"]),
        ("Identity ?string[1]", ["input `in0`", "string"]),
        ("input x; Identity x", ["input `x`", "tensor"]),
    ] {
        is_refused(text, Unsupported, &parts);
    }
}

#[test]
fn what_does_not_fit_is_refused_at_loading() {
    for (text, parts) in [
        ("Add ?f32[2] f32[3]", ["node `y` (Add)", "[2] and [3]"]),
        ("Add ?f32[2] i32[2]", ["(Add)", "f32 and i32"]),
        ("Add ?f32[2]", ["(Add)", "input 1"]),
        ("Conv ?f32[1,3,4] f32[2,2,1]", ["(Conv)", "3 channels"]),
        ("Conv ?f32[1,2,4] f32[2,2,1] strides=[0]", ["(Conv)", "must not be 0"]),
        ("Conv ?f32[1,2,4] f32[2,2,1] f32[3]", ["(Conv)", "[3]"]),
        ("MatMul ?f32[2,3] ?f32[2,3]", ["(MatMul)", "[2, 3]"]),
        ("Reshape ?f32[6] [4,-1]", ["(Reshape)", "[4, -1]"]),
        ("Softmax ?f32[6] axis=1", ["(Softmax)", "no axis 1"]),
        ("Softmax ?f32[6] axis=0.0", ["(Softmax)", "`axis`"]),
        ("Concat ?f32[6]", ["(Concat)", "`axis`"]),
        ("DequantizeLinear ?u8[] f32[3]", ["(DequantizeLinear)", "no axis 1"]),
        ("Gather f32[6] [6]", ["(Gather)", "6"]),
        (
            "If ?bool[] then_branch={ t = Neg ?f32[1] } else_branch={ Neg 1.0 }",
            ["(If)", "`then_branch`"],
        ),
        (
            "If ?bool[] then_branch={ t = Add 1 1.0 } else_branch={ Neg 1.0 }",
            ["(If)", "node `t` (Add)"],
        ),
    ] {
        is_refused(text, Invalid, &parts);
    }
}

#[test]
fn every_name_has_one_definition_and_no_cycle() {
    is_refused("Relu ghost", Invalid, &["(Relu)", "`ghost`"]);
    is_refused("Relu ?f32[1]; output ghost", Invalid, &["`ghost`"]);
    is_refused("Relu ?f32[1]; Neg in0", Invalid, &["`y`", "twice"]);
    is_refused("input x f32[1]; input x f32[1]; Neg x", Invalid, &["`x`"]);
    is_refused("a = Relu b; b = Relu a", Invalid, &["depends on itself"]);
    is_refused("Relu y", Invalid, &["`y`", "depends on itself"]);
    is_refused(
        "If ?bool[] then_branch={ t = Neg y } else_branch={ t = Neg 1.0 }",
        Invalid,
        &["`y`"],
    );
    is_refused("input x f32[1]", Invalid, &["no outputs"]);
}

#[test]
fn nodes_may_be_out_of_order() {
    gives("y = Neg a; a = Abs ?f32[1]{-2}; output y", "f32[1]{-2}");
}

#[test]
fn names_cannot_garble_a_message() {
    is_refused(&format!("a\u{1b}[2J = Relu {}", "x".repeat(9999)), Invalid, &["\\u{1b}", "xx...`"]);
}

#[test]
fn a_truncated_file_is_refused() {
    let bytes = Onnx::new("c = Conv ?f32[1,2,3] f32[2,2,1] pads=[1,1]; Relu c").bytes;
    for len in 0..bytes.len() {
        fails(Model::from_bytes(&bytes[..len], &Options::new()), Damaged, &["ONNX"]);
    }
}

#[test]
fn a_path_without_a_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fails(Model::open(folder.path().join("absent.onnx"), &Options::new()), Io, &[]);
    fails(Model::open(folder.path(), &Options::new()), Io, &[]);
}

#[test]
fn a_usual_shape_must_fit_an_input() {
    let onnx = Onnx::new("input x f32[n,2]; Relu x");
    fails(onnx.load(&Options::new().usual_shape("z", &[1, 2])), Invalid, &["`z`"]);
    fails(onnx.load(&Options::new().usual_shape("x", &[1, 3])), Invalid, &["`x`", "[n, 2]"]);
}
