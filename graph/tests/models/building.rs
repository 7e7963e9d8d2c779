//! Graphs that are built by hand.

use isolane::{Activation, Binary, Context, Norm, PadMode, Padding, Reduction, Unary};
use isolane_graph::ErrorKind::{Invalid, Limit};
use isolane_graph::{ArrayView, Conv, Graph, Model, Options, Pool, Result, Type};

use crate::arrays::array;
use crate::checks::{fails, fingerprint, literal, views};
use crate::notation::Onnx;

#[test]
fn a_built_graph_has_the_bits_of_its_onnx_file() -> Result<()> {
    let onnx = Onnx::new(
        "input x f32[1,2,6,6]; c = Conv x f32[3,2,3,3]{0.1,-0.3,0.7,0.2} auto_pad=SAME_UPPER; r = Relu c
        p = MaxPool r kernel_shape=[2,2] strides=[2,2]; e = Pad p [0,0,0,1,0,0,0,0] mode=edge
        j = Concat e e axis=1; s = Slice j [1] [9] [1] [2]; t = Transpose s perm=[0,1,3,2]
        m = MatMul s t; n = RMSNormalization m f32[1]{1} epsilon=0.01; a = Softmax n
        g = ReduceSum a [2]; Sub a g; opset 23",
    );
    let mut graph = Graph::new();
    let x = graph.input("x", Type::F32, None)?;
    let weights = graph.constant(array("f32[3,2,3,3]{0.1,-0.3,0.7,0.2}", &[], 0).view())?;
    let y = graph.conv(x, weights, None, Conv::new(2).padding(Padding::Same))?;
    let y = graph.unary(Unary::Activation(Activation::Relu), y)?;
    let y = graph.pool(y, Pool::max([2, 2]).stride([2, 2]))?;
    let y = graph.pad(y, &[[0, 0], [0, 0], [0, 0], [1, 0]], PadMode::Edge)?;
    let y = graph.concat(1, &[y, y])?;
    let y = graph.slice(y, 1, [1, 9, 2])?;
    let turned = graph.permute(y, &[-1, -2])?;
    let y = graph.matmul(y, turned)?;
    let y = graph.normalize(Norm::Rms(3), y, &[], 0.01)?;
    let y = graph.softmax(y, -1)?;
    let sums = graph.reduce(Reduction::Sum, y, &[2])?;
    let y = graph.binary(Binary::Subtract, y, sums)?;
    graph.output("y", y)?;
    let mut runner = Model::new(graph, &literal())?.runner();
    let outputs = runner.run(&views(&onnx.inputs(&[])), &mut Context::new())?;
    assert_eq!(fingerprint(&outputs), fingerprint(&onnx.outputs(&literal(), &[])?));
    Ok(())
}

#[test]
fn a_node_of_another_graph_is_refused() -> Result<()> {
    let (foreign, mut graph) = (Graph::new().input("x", Type::F32, None)?, Graph::new());
    fails(graph.unary(Unary::Abs, foreign), Invalid, &["not in this graph"]);
    fails(graph.cast(foreign, Type::F32), Invalid, &["not in this graph"]);
    fails(graph.gather(foreign, 0, foreign), Invalid, &["not in this graph"]);
    fails(graph.output("y", foreign), Invalid, &["not in this graph"]);
    Ok(())
}

#[test]
fn planning_names_a_node_only_if_it_has_a_name() -> Result<()> {
    for (name, start) in [(Some("stem"), "node `stem`: shape"), (None, "shape")] {
        let mut graph = Graph::new();
        name.inspect(|name| graph.name_next(name));
        let x = graph.input("x", Type::F32, None)?;
        let weights = graph.constant(array("f32[2,1,1]", &[], 0).view())?;
        let bias = graph.constant(array("f32[3]", &[], 0).view())?;
        let y = graph.conv(x, weights, Some(bias), Conv::new(1))?;
        graph.output("y", y)?;
        let message = Model::new(graph, &Options::new()).unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
    Ok(())
}

#[test]
fn an_array_must_fit_its_shape_and_type() {
    fails(ArrayView::new(&[0.0_f32; 3], &[2, 2]), Invalid, &["16 bytes"]);
    fails(ArrayView::new(&[0_u8], &[1; 9]), Limit, &["axes"]);
    fails(ArrayView::new::<u8>(&[], &[0, usize::MAX, usize::MAX]), Limit, &["elements"]);
    fails(ArrayView::from_bytes(&[2], Type::Bool, &[]), Invalid, &["0 or 1"]);
    let floats = array("f32[2]", &[], 0);
    fails(ArrayView::from_bytes(&floats.bytes()[1..5], Type::F32, &[]), Invalid, &["aligned"]);
    fails(floats.values::<i32>(), Invalid, &["f32", "i32"]);
}
