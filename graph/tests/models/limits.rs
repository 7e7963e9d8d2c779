//! The limits, and small files that ask for much.

use isolane::Unary;
use isolane_graph::ErrorKind::Limit;
use isolane_graph::{Graph, Model, Options, Type};

use crate::allocator::measured;
use crate::checks::{fails, gives, is_refused};
use crate::notation::{Message, Onnx};

const MEBIBYTE: isize = 1 << 20;

#[test]
fn axes() {
    gives("Neg ?f32[1,1,1,1,1,1,1,1]{1}", "f32[1,1,1,1,1,1,1,1]{-1}");
    is_refused("Neg ?f32[1,1,1,1,1,1,1,1,1]", Limit, &["`in0`", "axes is 9", "at most 8"]);
    is_refused("Unsqueeze ?f32[1,1,1,1,1,1,1,1] [0]", Limit, &["(Unsqueeze)", "axes is 9"]);
    fails(
        Onnx::new("Reshape 1.0 ?i64[n]{1}").outputs(&Options::new(), &[("n", 9)]),
        Limit,
        &["axes"],
    );
}

#[test]
fn elements() {
    is_refused("Neg ?f32[65536,65537]", Limit, &["`in0`", "elements"]);
    is_refused("ConstantOfShape [65536,65537]", Limit, &["(ConstantOfShape)", "elements"]);
    is_refused("Range 0 9223372036854775807 1", Limit, &["(Range)", "length"]);
    is_refused("Tile ?f32[9] [2147483647]", Limit, &["(Tile)"]);
}

#[test]
fn nodes_inputs_and_initializers_of_a_file() {
    for (field, what) in [(1, "nodes"), (11, "inputs"), (5, "initializers")] {
        let graph = Message::default().bytes(field, []).0.repeat((1 << 18) + 1);
        let bytes = Message::default().bytes(7, graph).0;
        fails(Model::from_bytes(&bytes, &Options::new()), Limit, &[what, "at most 262144"]);
    }
}

#[test]
#[ignore = "takes half a gigabyte"]
fn nodes_of_a_graph() {
    let mut graph = Graph::new();
    let x = graph.input("x", Type::F32, None).unwrap();
    let last = (1..1 << 20).try_fold(x, |x, _| graph.unary(Unary::Abs, x)).unwrap();
    fails(graph.unary(Unary::Abs, last), Limit, &["nodes", "at most 1048576"]);
}

#[test]
fn nesting() {
    let nested = |depth| {
        let (open, close) =
            ("If c else_branch={ Neg 1 } then_branch={ ".repeat(depth), " }".repeat(depth));
        format!("input c bool[]{{1}}; {open} Neg 2 {close}")
    };
    gives(&nested(32), "-2");
    is_refused(&nested(33), Limit, &["nested", "at most 32"]);
}

#[test]
fn trips_of_all_loops_together() {
    let inner = "r = Loop 3 _ p body={ input j; input go; input q; s = Add q 1; output go s }";
    let onnx = Onnx::new(&format!(
        "Loop ?i64[]{{n}} _ 0 body={{ input i; input on; input p; {inner}; output on r }}"
    ));
    let mut runner = onnx.load(&Options::new().trip_limit(8)).unwrap().runner();
    fails(onnx.run(&mut runner, &[("n", 3)]), Limit, &["(Loop)", "8 trips"]);
    for _ in 0..2 {
        assert_eq!(onnx.run(&mut runner, &[("n", 2)]).unwrap()[0].values::<i64>(), Ok(&[6][..]));
    }
    let endless = Onnx::new("Loop _ _ 0 body={ input i; input on; input p; output on p }");
    fails(endless.outputs(&Options::new().trip_limit(999), &[]), Limit, &["999 trips"]);
}

#[test]
fn a_runner_that_passed_its_memory_limit_still_works() {
    let onnx = Onnx::new("a = Neg ?f32[n]; ReduceSum a");
    let mut runner = onnx.load(&Options::new().memory_limit(4096)).unwrap().runner();
    fails(onnx.run(&mut runner, &[("n", 2000)]), Limit, &["node `a`", "at most 4096"]);
    assert_eq!(onnx.run(&mut runner, &[("n", 900)]).unwrap()[0].shape(), [1]);
}

#[test]
fn vast_values_take_neither_memory_nor_time() {
    let vast = "v = ConstantOfShape [1,1,8192,16384] value=f32[1]{1}";
    for statements in [
        "output v",
        "Neg v",
        "Add v ?f32[1]",
        "NonZero v",
        "ReduceSum v",
        "CumSum v 3",
        "y i = TopK v [1]",
        "MaxPool v kernel_shape=[1,1] strides=[9999,9999]",
        "Conv v f32[1,1,1,1] strides=[9999,9999]",
        "w = Reshape v [1,-1,1,1]; Conv w w",
        "w = Reshape v [8192,16384]; MatMul ?f32[1,8192] w",
        "w = Reshape v [1,-1]; MatMul ?f32[1,1] w",
        "Gemm ?f32[16384,1] f32[1,16384]",
        "Range 0 134217728 1",
        "RandomNormalLike v",
        "Pad ?f32[1] [0,134000000]",
        "Resize ?f32[1] _ _ [134000000]",
        "w = Expand f32[1] [1,1500000,3,3]; x = Expand ?f32[1] [1,1500000,8,8]; Conv x w",
        "Resize ?f32[4096,1,1] _ _ [1,256,256]",
        "b = Reshape v [-1]; w = Reshape v [-1,1,1]; Conv ?f32[1,1,1] w b",
        "s = Reshape v [-1]; w = Expand i8[1] [134217728,1,1]; QLinearConv ?i8[1,1,1] 1.0 i8[] w s i8[] 1.0 i8[]",
        "q s z = DynamicQuantizeLinear ?f32[1,1]; w = Expand i8[1] [1,134217728]; p = MatMulInteger q w z
        f = Cast p to=f32; l = Reshape v [-1]; t = Mul s l; m = Mul f t; Add m l",
        "w = Expand i8[1] [8192,16384]; d = DequantizeLinear w 0.5; MatMul ?f32[1,8192] d",
        "w = Expand i8[1] [8192,16384]; MatMulInteger ?u8[1,8192] w",
        "w = Expand i8[1] [8192,16384,1]; ConvInteger ?u8[1,16384,1] w",
        "Loop 999 _ ?f32[9] body={ input i; input on; input p; q = Concat p p axis=0; output on q }",
        "Loop 999999 _ body={ input i; input on; q = Expand 1.0 [9999]; output on q }",
    ] {
        let onnx = Onnx::new(&format!("{vast}; {statements}"));
        let (outcome, usage) =
            measured(|| onnx.outputs(&Options::new().memory_limit(1 << 20), &[]));
        assert!(usage.peak < 16 * MEBIBYTE, "{usage:?} for {statements}");
        fails(outcome, Limit, &[]);
    }
}

#[test]
fn many_constants_are_folded_only_up_to_a_budget() {
    let statements: String =
        (0..200).map(|at| format!("y{at} = Add v {at}.0; output y{at}\n")).collect();
    let onnx = Onnx::new(&format!("v = Expand f32[2048] [2048,2048]; {statements}"));
    let (_, usage) = measured(|| onnx.load(&Options::new()).unwrap());
    assert!(usage.peak < 300 * MEBIBYTE, "{usage:?}");
}

#[test]
fn the_phases_of_transposed_layers_count_against_the_budget() {
    let layer =
        |at| format!("y{at} = ConvTranspose x w f32[1]{{{at}}} strides=[256,256]; output y{at}\n");
    let layers: String = (0..24).map(layer).collect();
    let weights = "w = DequantizeLinear i4[1,1,256,256] 0.5";
    let onnx = Onnx::new(&format!("input x f32[1,1,1,1]; {weights}; {layers}"));
    let (_, usage) = measured(|| onnx.load(&Options::new()).unwrap());
    assert!(usage.peak < 300 * MEBIBYTE, "{usage:?}");
}

#[test]
fn a_weight_that_many_layers_share_is_packed_once() {
    let layers: String = (0..300).map(|at| format!("x{} = MatMul x{at} w\n", at + 1)).collect();
    let onnx = Onnx::new(&format!("input x0 f32[1,128]; constant w f32[128,128]; {layers}"));
    let (model, usage) = measured(|| onnx.load(&Options::new()).unwrap());
    assert!(usage.peak < 4 * MEBIBYTE, "{usage:?}");
    assert!(model.save().unwrap().len() < 2 * onnx.bytes.len());
}
