//! What a runner keeps, shares and refuses.

use std::thread;

use isolane::Context;
use isolane_graph::ErrorKind::Invalid;
use isolane_graph::{ArrayBuf, Model, Options, Type};

use crate::allocator::measured;
use crate::arrays::{array, numbers};
use crate::checks::{fails, fingerprint, gives, views};
use crate::notation::Onnx;

#[test]
fn rarer_nodes_allocate_nothing_for_repeated_shapes() {
    for text in [
        "c = MatMul ?f32[*3,2] f32[2,1]; Add c in0",
        &format!("input x f32[3]; Concat {} axis=0", "x ".repeat(40)),
        "LSTM ?f32[7,2,3] f32[2,16,3] f32[2,16,4] direction=bidirectional",
        "a b all = Loop ?i64[]{9} _ ?f32[5] ?f32[300] body={ input i; input on; input p; input q
            r = Neg p; s = Sin q; output on s r i }",
        "all = Loop ?i64[]{9} _ body={ input i; input on; r = Range 0 i 1; s = ReduceSum r; output on s }",
    ] {
        let onnx = Onnx::new(text);
        let (mut runner, mut context) =
            (onnx.load(&Options::new()).unwrap().runner(), Context::new());
        let inputs = onnx.inputs(&[]);
        let inputs = views(&inputs);
        let mut outputs = runner.run(&inputs, &mut context).unwrap();
        let mut targets: Vec<_> = outputs.iter_mut().map(ArrayBuf::view_mut).collect();
        for run in 2..6 {
            let (_, usage) =
                measured(|| runner.run_into(&inputs, &mut targets, &mut context).unwrap());
            assert_eq!(usage.allocations, 0, "in run {run} of {text}");
        }
    }
}

#[test]
fn a_new_shape_packs_no_weights() {
    const WEIGHT_BYTES: isize = 1 << 18;
    for text in [
        "Conv ?f32[1,256,n] f32[256,256,1]",
        "Conv ?f32[1,64,n,n] f32[256,64,2,2] auto_pad=SAME_UPPER strides=[2,2]",
        "Conv ?f32[1,64,n,n] f32[256,64,2,2] auto_pad=SAME_LOWER strides=[2,2]",
        "ConvTranspose ?f32[1,256,n] f32[256,128,2] strides=[2]",
        "Gemm ?f32[n,256] f32[256,256] transB=1",
        "MatMul ?f32[*n,256] f32[256,256]",
        "MatMulInteger ?u8[n,512] i8[512,512]",
    ] {
        let onnx = Onnx::new(text);
        let (mut runner, mut context) =
            (onnx.load(&Options::new()).unwrap().runner(), Context::new());
        // This one makes the workspace.
        runner.run(&views(&onnx.inputs(&[("n", 6)])), &mut context).unwrap();
        for len in [2, 4] {
            let inputs = onnx.inputs(&[("n", len)]);
            let (_, usage) = measured(|| runner.run(&views(&inputs), &mut context).unwrap());
            assert!(usage.peak < WEIGHT_BYTES / 2, "{usage:?} for {text}");
        }
    }
}

#[test]
fn threads_share_a_model() {
    let onnx = Onnx::new("c = Conv ?f32[1,8,n,n] f32[8,8,3,3] pads=[1,1,1,1]; Softmax c");
    let model = onnx.load(&Options::new()).unwrap();
    let bits = |len| fingerprint(&onnx.run(&mut model.runner(), &[("n", len)]).unwrap());
    let together = thread::scope(|scope| {
        [5, 9, 12, 9].map(|len| scope.spawn(move || bits(len))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(together, [5, 9, 12, 9].map(bits));
}

#[test]
fn noise_follows_the_seed_the_node_and_the_trip() {
    let onnx = Onnx::new(
        "a = RandomNormal shape=[4]; b = RandomNormal shape=[4]
        c = Loop 3 _ body={ input i; input on; r = RandomUniform shape=[4]; output on r }
        function F body={ RandomUniformLike f32[4] }; d = local.F; e = local.F; output a b c d e",
    );
    let mut runner = onnx.load(&Options::new()).unwrap().runner();
    let [first, other, again] = [1, 2, 1].map(|seed| {
        runner.set_seed(seed);
        onnx.run(&mut runner, &[]).unwrap().iter().flat_map(numbers).collect::<Vec<_>>()
    });
    assert_eq!(first, again);
    let mut all = [first, other].concat();
    all.sort_by(f64::total_cmp);
    all.dedup();
    assert_eq!(all.len(), 2 * 7 * 4);
}

#[test]
fn the_callers_float_controls_change_nothing() {
    let onnx = Onnx::new(
        "input x f32[1,2,9]; tiny = Mul x 1.0e-39; folded = Div f32[9] 3.0e38; third = Div x 3.0
        wide = Cast x to=f64; root = Sin wide; narrow = Cast root to=f32; range = Range 0.1 2.0 0.3
        c = Conv x f32[2,2,3]; norm = BatchNormalization c f32[2] f32[2] f32[2] f32[2]~1,2
        noise = RandomNormalLike x; output tiny folded third narrow range norm noise",
    );
    let inputs = onnx.inputs(&[]);
    let work = || {
        let saved = onnx.load(&Options::new()).unwrap().save().unwrap();
        let model = Model::from_bytes(&saved, &Options::new()).unwrap();
        fingerprint(&model.runner().run(&views(&inputs), &mut Context::new()).unwrap())
    };
    assert_eq!(crate::controls::with_odd_controls(work), work());
}

#[test]
fn branches_and_loops_give_what_onnx_says() {
    let branch = "If ?bool[]{FLAG} then_branch={ Neg x } else_branch={ Concat x x axis=0 }";
    gives(&format!("input x f32[1]{{2}}; {}", branch.replace("FLAG", "1")), "f32[1]{-2}");
    gives(&format!("input x f32[1]{{2}}; {}", branch.replace("FLAG", "0")), "f32[2]{2}");
    gives(
        "a b all = Loop _ ?bool[]{1} 1 1 body={ input i; input on; input p; input q
            s = Add p q; more = Less s 8; output more q s p }",
        "5 8 [1,1,2,3]",
    );
    gives(
        "a = Loop ?i64[]{0} _ 7 body={ input i; input on; input p; s = Add p p; output on s }",
        "7",
    );
}

#[test]
fn wrong_arrays_are_refused_and_do_no_harm() {
    let onnx = Onnx::new("input a f32[n,2]; input b f32[m,2]; sum = Add a b");
    let (mut runner, context) = (onnx.load(&Options::new()).unwrap().runner(), &mut Context::new());
    let mut run = |inputs: &[(&'static str, &str)]| {
        let inputs: Vec<_> =
            inputs.iter().map(|&(name, text)| (name, array(text, &[], 0))).collect();
        runner.run(&views(&inputs), context)
    };
    let a = ("a", "f32[2,2]{1}");
    fails(run(&[a]), Invalid, &["`b`", "missing"]);
    fails(run(&[a, a]), Invalid, &["`a`", "twice"]);
    fails(run(&[a, ("c", "f32[2,2]")]), Invalid, &["no input `c`"]);
    fails(run(&[a, ("b", "i32[2,2]")]), Invalid, &["`b`", "i32", "f32 [m, 2]"]);
    fails(run(&[a, ("b", "f32[2,3]")]), Invalid, &["`b`", "[2, 3]", "[m, 2]"]);
    fails(run(&[a, ("b", "f32[3,2]")]), Invalid, &["node `sum` (Add)", "[2, 2]", "[3, 2]"]);
    assert_eq!(numbers(&run(&[("b", "f32[1,2]{2}"), a]).unwrap()[0]), [3.0; 4]);

    let inputs = onnx.inputs(&[("n", 1), ("m", 1)]);
    let mut wrong = ArrayBuf::zeros(Type::F32, &[2]).unwrap();
    fails(runner.run_into(&views(&inputs), &mut [], context), Invalid, &["0 outputs"]);
    let outcome = runner.run_into(&views(&inputs), &mut [wrong.view_mut()], context);
    fails(outcome, Invalid, &["output `sum`", "[1, 2]"]);
}
