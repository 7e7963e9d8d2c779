//! Models that wrap float operators in quantizing and dequantizing.
//!
//! A layer on dequantized bytes becomes `f32(integer sums) * scale`, and quantizing that takes the output's
//! scale into the same factor. Packing then makes one int8 layer of it all, with the same bits.

use isolane::{Activation, Binary, Unary};

use super::rewriter::Rewriter;
use crate::array::{Constant, Layout};
use crate::ops::{Cast, IntegerConv, Levels, Op, Pooling};
use crate::{Graph, Node, Result, Type};

/// Quantizers give a dead channel a bias at either end of `i32`, which the trip through f32 may have rounded.
const LARGEST_BIAS: f64 = i32::MAX as f64 * 1.000_001;

/// Those of a quantizing or a dequantizing node with these inputs, if they are constant.
pub(super) fn levels_of(graph: &Graph, inputs: &[Node]) -> Option<Levels> {
    Levels::of(&graph.constant_of(inputs[1])?.operand(), &graph.constant_of(inputs[2])?.operand())
}

/// Numeric.
pub(super) fn layer(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let (&Op::Conv(conv), &[x, weights, bias]) = (op, inputs) else { return Ok(None) };
    let (
        Some((Op::Dequantize(_), &[x, x_scale, x_zero])),
        Some((Op::Dequantize(_), &[weights, scales, zeros])),
    ) = (graph.op_of(x), graph.op_of(weights))
    else {
        return Ok(None);
    };
    let (Some(levels), Some(values)) =
        (levels_of(graph, &[x, x_scale, x_zero]), graph.constant_of(weights))
    else {
        return Ok(None);
    };
    let axis = usize::from(conv.transposed.is_some());
    let by_output = |node: Node| {
        let constant = graph.constant_of(node)?;
        let all = constant.layout.broadcast(values.layout.shape()).ok()?;
        let varying = all.axes().enumerate().filter(|&(_, (len, stride))| len > 1 && stride > 0);
        let layout = match *varying.collect::<Vec<_>>() {
            [] => Layout::default(),
            [(along, list)] if along == axis && (axis == 0 || conv.groups == 1) => {
                Layout::from_axes([list]).ok()?
            }
            _ => return None,
        };
        Some(Constant { layout, ..constant.clone() })
    };
    let (Some(scales), Some(zeros), true) =
        (by_output(scales), by_output(zeros), values.element.is_byte())
    else {
        return Ok(None);
    };

    let [scales, zeros] = [graph.add_constant(scales)?, graph.add_constant(zeros)?];
    let scales = graph.multiply(f64::from(levels.scale), scales)?;
    let bias = graph.cast(bias, Type::F32)?;
    let bias = graph.divide(bias, scales)?;
    let bias = graph.unary(Unary::Round, bias)?;
    let all_are = |node: Node, holds: fn(f64) -> bool| {
        graph
            .constant_of(node)
            .is_some_and(|it| it.operand().distinct().scalars().all(|value| holds(value.float())))
    };
    if !all_are(scales, |scale| scale > 0.0) || !all_are(bias, |bias| bias.abs() <= LARGEST_BIAS) {
        return Ok(None);
    }
    let operands = [x, weights, graph.cast(bias, Type::I32)?, x_zero, zeros];
    let sums = graph.apply(IntegerConv(conv), &operands)?;
    let sums = graph.cast(sums, Type::F32)?;
    let scales = graph.along_channels(scales, conv.window.axes)?;
    graph.multiply(sums, scales).map(Some)
}

/// `clamp(f32(integer sums) * scales)`.
pub(super) struct Scaled {
    pub(super) sums: Node,
    pub(super) floats: Node,
    pub(super) scales: Node,
    pub(super) clamp: Option<[f32; 2]>,
}

impl Scaled {
    pub(super) fn of<'a>(
        graph: &Graph,
        node: Node,
        sole: impl Fn(Node) -> Option<(&'a Op, &'a [Node])>,
    ) -> Option<Self> {
        let (node, clamp) = match sole(node)? {
            (Op::Map(map), &[x]) => match map.0 {
                Unary::Activation(Activation::Relu) => (x, Some([0.0, f32::INFINITY])),
                Unary::Activation(Activation::Relu6) => (x, Some([0.0, 6.0])),
                Unary::Activation(Activation::Clamp(low, high)) => (x, Some([low, high])),
                _ => return None,
            },
            _ => (node, None),
        };
        let (op, inputs) = sole(node)?;
        let [floats, scales] = super::rewriter::operands_of(op, inputs, Binary::Multiply)?;
        let (Op::Cast(Cast(Type::F32)), &[sums]) = sole(floats)? else { return None };
        let is_layer =
            matches!(sole(sums)?, (Op::IntegerConv(_), _)) && graph.constant_of(scales).is_some();
        is_layer.then_some(Self { sums, floats, scales, clamp })
    }
}

/// Numeric.
pub(super) fn requantized(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let Op::Quantize(_) = op else { return Ok(None) };
    let (Some(levels), Some(scaled)) =
        (levels_of(graph, inputs), Scaled::of(graph, inputs[0], |node| graph.sole(node)))
    else {
        return Ok(None);
    };
    let scales = graph.divide(scaled.scales, f64::from(levels.scale))?;
    let mut result = graph.multiply(scaled.floats, scales)?;
    if let Some([low, high]) = scaled.clamp {
        result =
            graph.activate(Activation::Clamp(low / levels.scale, high / levels.scale), result)?;
    }
    let one = graph.number(1, Type::F32)?;
    graph.quantize(result, one, inputs[2]).map(Some)
}

/// Silent: what only moves or picks values, between dequantizing and quantizing with the same levels,
/// can take the bytes.
pub(super) fn round_trip(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let Op::Quantize(_) = op else { return Ok(None) };
    // With a larger scale, dequantizing could overflow.
    let Some(levels) = levels_of(graph, inputs).filter(|levels| levels.scale < 1e30) else {
        return Ok(None);
    };
    let bytes_of = |node: Node| match graph.op_of(node)? {
        (Op::Dequantize(_), of)
            if levels_of(graph, of) == Some(levels)
                && graph[of[0]].element == graph[inputs[2]].element =>
        {
            Some(of[0])
        }
        _ => None,
    };
    let (op, operands, count) = match graph.op_of(inputs[0]) {
        Some((Op::Dequantize(_), _)) => return Ok(bytes_of(inputs[0])),
        Some((op @ Op::Concat(_), operands)) => (op, operands, operands.len()),
        Some((op @ Op::Pool(pool), operands)) if pool.pooling == Pooling::Max => (op, operands, 1),
        Some((op @ Op::Resize(resize), operands)) if !resize.blends() => (op, operands, 1),
        Some((
            op @ (Op::Reshape(_)
            | Op::Flatten(_)
            | Op::Squeeze(_)
            | Op::Unsqueeze(_)
            | Op::Permute(_)
            | Op::Slice(_)
            | Op::Pick(_)
            | Op::Gather(_)),
            operands,
        )) => (op, operands, 1),
        _ => return Ok(None),
    };
    let bytes =
        operands[..count].iter().map(|&operand| bytes_of(operand)).collect::<Option<Vec<_>>>();
    let moved = bytes.map(|bytes| (op.clone(), [&bytes, &operands[count..]].concat()));
    moved.map(|(op, operands)| graph.apply(op, &operands)).transpose()
}
