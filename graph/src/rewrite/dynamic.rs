//! Silent: products and convolutions of bytes whose zero point comes with each run.

use isolane::{Activation, Binary, Reduction, Unary};

use super::rewriter::{Rewriter, either_order, operands_of};
use crate::ops::{Cast, Fill, IntegerConv, IntegerProduct, Map, Op, Pad, Pads, Window};
use crate::{Conv, Node, Result, Type};

/// The scales, the bias and the activation after a dynamically quantized product.
pub(super) fn scaled_product(
    graph: &mut Rewriter,
    op: &Op,
    inputs: &[Node],
) -> Result<Option<Node>> {
    let bare = |node: Node| match graph.sole(node)? {
        (Op::IntegerProduct(product), inputs) if product.activation == Activation::None => {
            Some(inputs)
        }
        _ => None,
    };
    if let (&Op::Map(Map(Unary::Activation(activation))), Some(inputs @ [_, _, _, _, _, _, _])) =
        (op, bare(inputs[0]))
    {
        let inputs = inputs.to_vec();
        return graph.apply(IntegerProduct { activation, packed: None }, &inputs).map(Some);
    }
    let mut sums = operands_of(op, inputs, Binary::Add).into_iter().flat_map(either_order);
    let found = sums.find_map(|[scaled, bias]| {
        let (op, factors) = graph.sole(scaled)?;
        either_order(operands_of(op, factors, Binary::Multiply)?).find_map(|[floats, scales]| {
            let (Op::Cast(Cast(Type::F32)), &[sums]) = graph.sole(floats)? else { return None };
            let operands = bare(sums)?;
            let &[_, columns] = graph.constant_of(operands[1])?.layout.shape() else { return None };
            // The library takes only scales that multiply, and gives +0 where a bias of -0 would give -0.
            let by_column = |node: Node, is_taken: fn(f32) -> bool| {
                let constant = graph.constant_of(node).filter(|it| {
                    matches!(it.layout.shape(), [] | [1]) || it.layout.shape() == [columns]
                });
                constant.is_some_and(|it| {
                    it.operand().distinct().scalars().all(|value| is_taken(value.float() as f32))
                })
            };
            let [left, right] = either_order(graph.as_binary(scales, Binary::Multiply)?).find(
                |&[left, right]| {
                    graph.rank(left) == Some(0)
                        && by_column(right, |scale| scale.is_normal() && scale > 0.0)
                },
            )?;
            by_column(bias, |bias| bias.to_bits() != (-0.0_f32).to_bits())
                .then(|| [operands, &[left, right, bias]].concat())
        })
    });
    found.map(|inputs| graph.apply(IntegerProduct::default(), &inputs)).transpose()
}

/// A depthwise layer is faster in f32, which holds its sums exactly.
pub(super) fn depthwise(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    const MOST_TAPS: usize = (1 << 24) / (255 * 255);
    let (
        Op::Cast(Cast(Type::F32)),
        Some((&Op::IntegerConv(IntegerConv(conv)), &[x, weights, bias, x_zero, zeros])),
    ) = (op, graph.sole(inputs[0]))
    else {
        return Ok(None);
    };
    let filter =
        graph.constant_of(weights).and_then(|weights| conv.filter(weights.layout.shape()).ok());
    let is_depthwise = filter.is_some_and(|(kernel, [channels, _])| {
        channels == conv.groups && kernel.into_iter().fold(1, usize::saturating_mul) <= MOST_TAPS
    });
    let is_dynamic = graph.constant_of(x_zero).is_none()
        && graph.rank(x_zero) == Some(0)
        && graph.constant_of(zeros).is_some();
    if !is_depthwise
        || !is_dynamic
        || conv.transposed.is_some()
        || graph.scalar_of(bias).is_none_or(|bias| bias.is_true())
    {
        return Ok(None);
    }
    let (x, weights) =
        (centred(graph, [x, x_zero], Type::F32)?, centred(graph, [weights, zeros], Type::F32)?);
    graph.conv(x, weights, None, conv).map(Some)
}

/// Sums to which integers are added.
pub(super) fn biased_layer(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let mut orders = operands_of(op, inputs, Binary::Add).into_iter().flat_map(either_order);
    let found = orders.find_map(|[sums, added]| match graph.sole(sums)? {
        (&Op::IntegerConv(IntegerConv(conv)), &[x, weights, bias, x_zero, zeros]) => {
            Some((conv, [x, weights, bias, x_zero, zeros], added))
        }
        _ => None,
    });
    found.map_or(Ok(None), |(conv, operands, added)| {
        for_any_zero_point(graph, conv, operands, Some(added))
    })
}

/// Sums over three spatial axes, for which the library has no layer that takes a zero point with each run.
pub(super) fn deep_layer(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    match (op, inputs.try_into()) {
        (&Op::IntegerConv(IntegerConv(conv)), Ok(operands)) if conv.window.axes == 3 => {
            for_any_zero_point(graph, conv, operands, None)
        }
        _ => Ok(None),
    }
}

/// A layer for a zero point of 0 makes the sums, of an input that is padded with the true one. What that adds to
/// each channel is taken off the integers that are `added` to them.
fn for_any_zero_point(
    graph: &mut Rewriter,
    conv: Conv,
    [x, weights, bias, x_zero, zeros]: [Node; 5],
    added: Option<Node>,
) -> Result<Option<Node>> {
    let Conv {
        window: Window { axes: axes @ 1..=3, pads: Pads::Explicit(pads), .. },
        transposed: None,
        ..
    } = conv
    else {
        return Ok(None);
    };
    let is_dynamic = graph.constant_of(x_zero).is_none() && graph.rank(x_zero) == Some(0);
    let has_no_bias = graph.scalar_of(bias).is_some_and(|bias| !bias.is_true());
    if !is_dynamic
        || !has_no_bias
        || [weights, zeros].iter().any(|&it| graph.constant_of(it).is_none())
    {
        return Ok(None);
    }

    let amounts: Vec<_> =
        pads.chunks(3).flat_map(|ends| &ends[3 - axes..]).map(|&pad| pad as i64).collect();
    let padded = [x, x_zero, graph.list(&amounts)?, graph.list(&[2, 3, 4][..axes])?];
    let (padded, element) = (graph.apply(Pad(Fill::Constant), &padded)?, graph[x].element);
    let operands = [padded, weights, bias, graph.number(0, element)?, zeros];
    let unpadded = Conv { window: Window { pads: Pads::NONE, ..conv.window }, ..conv };
    let sums = graph.apply(IntegerConv(unpadded), &operands)?;

    let weights = centred(graph, [weights, zeros], Type::I32)?;
    let totals = graph.reduce(Reduction::Sum, weights, &[1, 2, 3, 4][..=axes])?;
    let (totals, zero_point) =
        (graph.along_channels(totals, axes)?, graph.cast(x_zero, Type::I32)?);
    let excess = graph.multiply(totals, zero_point)?;
    let added = added.map_or_else(|| graph.number(0, Type::I32), Ok)?;
    let added = graph.binary(Binary::Subtract, added, excess)?;
    graph.binary(Binary::Add, sums, added).map(Some)
}

/// Bytes less their zero points, of which each entry of their first axis may have its own.
fn centred(graph: &mut Rewriter, [values, zeros]: [Node; 2], element: Type) -> Result<Node> {
    let [values, zeros] = [graph.cast(values, element)?, graph.cast(zeros, element)?];
    let zeros = graph.along(zeros, 0, values)?;
    graph.binary(Binary::Subtract, values, zeros)
}
