//! Numeric: layer norms and RMS norms that exporters spell out.

use isolane::{Binary, Norm, Reduction, Unary};

use super::rewriter::{Rewriter, either_order, operands_of};
use crate::array::axis_index;
use crate::ops::{Normalize, Op, Reduce};
use crate::{Node, Result};

/// A value and a number of its last axes, over which a mean is taken.
type Over = (Node, usize);

fn mean_of(graph: &Rewriter, node: Node) -> Option<Over> {
    let (Op::Reduce(Reduce { reduction: Reduction::Mean, keeps_axes: true, .. }), &[x, axes]) =
        graph.op_of(node)?
    else {
        return None;
    };
    let from_end = |&axis: &i64| match axis {
        ..0 => axis.unsigned_abs().try_into().ok(),
        _ => graph.rank(x).and_then(|rank| Some(rank - axis_index(axis, rank).ok()?)),
    };
    let mut axes = graph.integers_of(axes)?.iter().map(from_end).collect::<Option<Vec<_>>>()?;
    axes.sort_unstable();
    (!axes.is_empty() && axes.iter().copied().eq(1..=axes.len())).then_some((x, axes.len()))
}

/// For `x - mean(x)`.
fn centred(graph: &Rewriter, node: Node) -> Option<Over> {
    let [x, mean] = graph.as_binary(node, Binary::Subtract)?;
    mean_of(graph, mean).filter(|&(of, _)| of == x)
}

/// For `sqrt(mean(x * x) + epsilon)`, with the epsilon.
fn deviation(graph: &Rewriter, node: Node) -> Option<(Over, f32)> {
    let (mean, epsilon) = graph.as_shifted(graph.as_unary(node, Unary::Sqrt)?)?;
    let (square, axes) = mean_of(graph, mean)?;
    let [x, same] = graph.as_binary(square, Binary::Multiply)?;
    let is_taken = graph[x].element.is_native_float() && (0.0..f64::INFINITY).contains(&epsilon);
    (x == same && is_taken).then_some(((x, axes), epsilon as f32))
}

/// For one over that.
fn inverse_deviation(graph: &Rewriter, node: Node) -> Option<(Over, f32)> {
    let divided = graph.as_binary(node, Binary::Divide);
    let divisor =
        divided.filter(|&[one, of]| graph.number_beside(one, of) == Some(1.0)).map(|[_, of]| of);
    deviation(graph, divisor.or(graph.as_unary(node, Unary::Reciprocal))?)
}

/// The norm that `numerator` becomes with that deviation, and its input.
fn norm_of(
    graph: &Rewriter,
    numerator: Node,
    ((of, axes), epsilon): (Over, f32),
) -> Option<(Normalize, Node)> {
    let axis = -(axes as i64);
    match centred(graph, numerator) {
        Some((x, same)) if same == axes && centred(graph, of) == Some((x, axes)) => {
            Some((Normalize::from_axis(Norm::Layer, axis, epsilon), x))
        }
        _ => (numerator == of).then(|| (Normalize::from_axis(Norm::Rms, axis, epsilon), of)),
    }
}

/// As PyTorch and Paddle write them.
pub(super) fn spelled(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let divided = operands_of(op, inputs, Binary::Divide)
        .and_then(|[x, by]| norm_of(graph, x, deviation(graph, by)?));
    let mut multiplied =
        operands_of(op, inputs, Binary::Multiply).into_iter().flat_map(either_order);
    let found = divided.or_else(|| {
        multiplied.find_map(|[x, by]| norm_of(graph, x, inverse_deviation(graph, by)?))
    });
    found.map(|(norm, x)| graph.apply(norm, &[x])).transpose()
}

/// `x * factor + (bias - mean * factor)`, where the factor is the scale over the deviation.
pub(super) fn as_in_tensorflow(
    graph: &mut Rewriter,
    op: &Op,
    inputs: &[Node],
) -> Result<Option<Node>> {
    let products =
        |node| graph.as_binary(node, Binary::Multiply).into_iter().flat_map(either_order);
    let found = operands_of(op, inputs, Binary::Add).into_iter().flat_map(either_order).find_map(
        |[scaled, shift]| {
            let [bias, scaled_mean] = graph.as_binary(shift, Binary::Subtract)?;
            let ((x, axes), factor) = products(scaled_mean)
                .find_map(|[mean, factor]| Some((mean_of(graph, mean)?, factor)))?;
            let (((of, same), epsilon), scale) = products(factor)
                .find_map(|[by, scale]| Some((inverse_deviation(graph, by)?, scale)))?;
            let fits = same == axes
                && centred(graph, of) == Some((x, axes))
                && products(scaled).any(|pair| pair == [x, factor]);
            fits.then(|| {
                (Normalize::from_axis(Norm::Layer, -(axes as i64), epsilon), [x, scale, bias])
            })
        },
    );
    found.map(|(norm, inputs)| graph.apply(norm, &inputs)).transpose()
}

/// A scale, and then a bias, after a norm that has none.
pub(super) fn affine(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let found =
        [(Binary::Multiply, 1), (Binary::Add, 2)].into_iter().find_map(|(binary, count)| {
            either_order(operands_of(op, inputs, binary)?).find_map(|[normalized, operand]| {
                match graph.sole(normalized)? {
                    (Op::Normalize(norm), inputs) if norm.from_end && inputs.len() == count => {
                        Some((*norm, [inputs, &[operand]].concat()))
                    }
                    _ => None,
                }
            })
        });
    found.map(|(norm, inputs)| graph.apply(norm, &inputs)).transpose()
}
