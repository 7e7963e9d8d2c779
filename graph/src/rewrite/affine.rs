//! Numeric: constant scales, shifts and pads beside a layer, which become part of it.

use isolane::{Activation, Binary, PadMode, Reduction};

use super::pack::stored_outputs;
use super::rewriter::{Rewriter, either_order};
use crate::ops::{Combine, Fill, Op, Pad, Pads, Window};
use crate::{Conv, Graph, Node, Result, Type};

/// A larger shift of a layer's input would cancel too many of its sums' digits.
const LARGEST_SHIFT: f64 = 256.0;

/// A convolution with constant weights and bias, and with nothing fused yet.
#[derive(Clone, Copy)]
struct Plain {
    conv: Conv,
    x: Node,
    weights: Node,
    bias: Node,
    /// In and out.
    channels: [usize; 2],
}

impl Plain {
    fn of(graph: &Graph, op: &Op, inputs: &[Node]) -> Option<Self> {
        let (&Op::Conv(conv), &[x, weights, bias]) = (op, inputs) else { return None };
        let (_, channels) = conv.filter(graph.constant_of(weights)?.layout.shape()).ok()?;
        let is_plain = conv.activation == Activation::None && graph.constant_of(bias).is_some();
        is_plain.then_some(Self { conv, x, weights, bias, channels })
    }

    /// Unless folding has overflowed.
    fn add_to(self, graph: &mut Rewriter) -> Result<Option<Node>> {
        let is_sound = graph.is_finite(self.weights)
            && graph.is_finite(self.bias)
            && self.conv.pad_value.is_finite();
        is_sound.then(|| graph.apply(self.conv, &[self.x, self.weights, self.bias])).transpose()
    }

    /// The weights as f32, each multiplied or divided by the entry of `list` for its input or its output channel.
    fn scaled(
        self,
        graph: &mut Graph,
        binary: Binary,
        list: Node,
        is_by_output: bool,
    ) -> Result<Node> {
        let (weights, groups) = (graph.cast(self.weights, Type::F32)?, self.conv.groups as i64);
        let scaled = if graph.rank(list) == Some(0) {
            graph.binary(binary, weights, list)?
        } else if is_by_output == self.conv.transposed.is_none() {
            let list = graph.along(list, 0, weights)?;
            graph.binary(binary, weights, list)?
        } else {
            let (shape, own) =
                (graph.shape(weights)?, graph[weights].outline.exact().unwrap_or_default());
            let (outer, inner) = (own[0] as i64 / groups, own[1] as i64);
            let grouped = graph.reshape_to(weights, &[groups, outer, inner, -1])?;
            let list = graph.reshape_to(list, &[groups, 1, inner, 1])?;
            let scaled = graph.binary(binary, grouped, list)?;
            graph.reshape(scaled, shape)?
        };
        Ok(scaled)
    }
}

/// A constant as an f32 number or a list for so many channels, if it is one of those beside `x`.
pub(super) fn per_channel(
    graph: &mut Graph,
    node: Node,
    (x, axes): (Node, usize),
    channels: usize,
) -> Result<Option<Node>> {
    let Some(shape) = graph.constant_of(node).map(|constant| constant.layout.shape()) else {
        return Ok(None);
    };
    let rank = graph.rank(x).unwrap_or(axes + 1);
    let is_alike = shape
        .iter()
        .rev()
        .enumerate()
        .all(|(back, &len)| len == 1 || back == axes && len == channels);
    let list = match shape.iter().product() {
        _ if !is_alike || shape.len() > rank => return Ok(None),
        1_usize => graph.lone(node)?,
        _ => graph.flat(node)?,
    };
    graph.cast(list, Type::F32).map(Some)
}

/// The orders of `x` and a constant in which arithmetic scales or shifts `x`.
fn affine_orders(op: &Op, inputs: &[Node]) -> impl Iterator<Item = (Binary, [Node; 2])> + use<> {
    let (binary, pair, count) = match (op, inputs) {
        (&Op::Combine(Combine(binary @ (Binary::Add | Binary::Multiply))), &[a, b]) => {
            (binary, [a, b], 2)
        }
        (&Op::Combine(Combine(binary @ (Binary::Subtract | Binary::Divide))), &[a, b]) => {
            (binary, [a, b], 1)
        }
        _ => (Binary::Add, [Node(0); 2], 0),
    };
    either_order(pair).take(count).map(move |pair| (binary, pair))
}

/// A bias, a batch norm, or any other constant for each output channel.
pub(super) fn after_layer(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    for (binary, [sums, constant]) in affine_orders(op, inputs) {
        let Some(mut layer) =
            graph.sole(sums).and_then(|(op, inputs)| Plain::of(graph, op, inputs))
        else {
            continue;
        };
        let Some(list) =
            per_channel(graph, constant, (sums, layer.conv.window.axes), layer.channels[1])?
        else {
            continue;
        };
        let bias = graph.cast(layer.bias, Type::F32)?;
        layer.bias = graph.binary(binary, bias, list)?;
        if matches!(binary, Binary::Multiply | Binary::Divide) {
            layer.weights = layer.scaled(graph, binary, list, true)?;
        }
        return layer.add_to(graph);
    }
    Ok(None)
}

/// A bias alone, for weights that are to stay compressed.
pub(super) fn after_stored_codes(
    graph: &mut Rewriter,
    op: &Op,
    inputs: &[Node],
) -> Result<Option<Node>> {
    for (binary, [sums, constant]) in affine_orders(op, inputs) {
        let Some((&Op::Conv(conv), &[x, weights, bias])) = graph.sole(sums) else { continue };
        let takes_shift = matches!(binary, Binary::Add | Binary::Subtract)
            && conv.activation == Activation::None
            && graph.constant_of(bias).is_some();
        let Some(outputs) = stored_outputs(graph, conv, weights).filter(|_| takes_shift) else {
            continue;
        };
        let Some(list) = per_channel(graph, constant, (sums, conv.window.axes), outputs)? else {
            continue;
        };
        let bias = graph.cast(bias, Type::F32)?;
        let bias = graph.binary(binary, bias, list)?;
        return graph.apply(conv, &[x, weights, bias]).map(Some);
    }
    Ok(None)
}

/// As [`after_layer`], for input channels. A layer that pads must then pad with what the shift turns into 0.
pub(super) fn before_layer(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let (mut layer, mut folded) = (Plain::of(graph, op, inputs), None);
    // A batch norm is three steps.
    for _ in 0..3 {
        let Some(outer) = layer else { break };
        layer = absorb(graph, outer)?;
        folded = layer.map(|layer| layer.add_to(graph)).transpose()?.flatten().or(folded);
    }
    Ok(folded)
}

fn absorb(graph: &mut Rewriter, mut layer: Plain) -> Result<Option<Plain>> {
    let Some((op, inputs)) = graph.sole(layer.x) else { return Ok(None) };
    let (axes, channels) = (layer.conv.window.axes, layer.channels[0]);
    let mut orders = affine_orders(op, inputs);
    let Some((binary, [x, constant])) =
        orders.find(|&(_, [_, constant])| graph.constant_of(constant).is_some())
    else {
        return Ok(None);
    };
    let Some(list) = per_channel(graph, constant, (x, axes), channels)? else { return Ok(None) };
    let number = graph.scalar_of(list).map(|number| number.float() as f32);
    let has_channels = graph[x]
        .outline
        .usual()
        .is_some_and(|shape| shape.iter().rev().nth(axes) == Some(&channels));
    let pads = layer.conv.window.pads != Pads::NONE && layer.conv.pad_mode == PadMode::Constant;
    let is_shift = matches!(binary, Binary::Add | Binary::Subtract);
    let pad_value = match (binary, number, layer.conv.pad_value) {
        (_, None, _) if !has_channels => return Ok(None),
        (_, _, value) if !pads || value == 0.0 && !is_shift => value,
        (Binary::Add, Some(number), value) => value - number,
        (Binary::Subtract, Some(number), value) => value + number,
        (Binary::Multiply, Some(number), value) => value / number,
        (Binary::Divide, Some(number), value) => value * number,
        _ => return Ok(None),
    };
    if is_shift {
        let shifts = graph.constant_of(list).map(|list| list.operand().distinct().scalars());
        let is_small = shifts
            .is_some_and(|mut shifts| shifts.all(|shift| shift.float().abs() <= LARGEST_SHIFT));
        if !is_small || layer.conv.transposed.is_some() {
            return Ok(None);
        }
        let shifted = layer.scaled(graph, Binary::Multiply, list, false)?;
        let sums = graph.reduce(Reduction::Sum, shifted, &[1, 2, 3, 4][..=axes])?;
        let (bias, sums) = (graph.cast(layer.bias, Type::F32)?, graph.flat(sums)?);
        layer.bias = graph.binary(binary, bias, sums)?;
    } else {
        layer.weights = layer.scaled(graph, binary, list, false)?;
    }
    Ok(Some(Plain { x, conv: Conv { pad_value, ..layer.conv }, ..layer }))
}

/// Zeros around the spatial axes. This is numeric only because the input's size decides the algorithm.
pub(super) fn padded_layer(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let &Op::Conv(
        conv @ Conv {
            window: Window { axes: axes @ 1..=3, pads: Pads::Explicit(mut pads), .. },
            ..
        },
    ) = op
    else {
        return Ok(None);
    };
    let Some((Op::Pad(Pad(Fill::Constant)), &[x, value, amounts])) = graph.op_of(inputs[0]) else {
        return Ok(None);
    };
    let pads_zeros =
        conv.transposed.is_none() && conv.pad_mode == PadMode::Constant && conv.pad_value == 0.0;
    let amounts = graph.integers_of(amounts).filter(|amounts| amounts.len() == 2 * (axes + 2));
    let (Some(amounts), true) =
        (amounts, pads_zeros && graph.scalar_of(value).is_some_and(|it| !it.is_true()))
    else {
        return Ok(None);
    };
    for (own, added) in pads.chunks_mut(3).zip(amounts.chunks(axes + 2)) {
        if added[..2] != [0, 0]
            || !added.iter().all(|amount| (0..1 << 16).contains(amount))
            || own.iter().any(|&pad| pad < 0)
        {
            return Ok(None);
        }
        own[3 - axes..]
            .iter_mut()
            .zip(&added[2..])
            .for_each(|(pad, &amount)| *pad = pad.saturating_add(amount as isize));
    }
    let conv = Conv { window: Window { pads: Pads::Explicit(pads), ..conv.window }, ..conv };
    graph.apply(conv, &[&[x], &inputs[1..]].concat()).map(Some)
}
