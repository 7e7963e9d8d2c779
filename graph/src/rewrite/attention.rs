//! Numeric: two products around a softmax, with any scale and mask.

use isolane::Binary;

use super::rewriter::{Rewriter, either_order, operands_of};
use crate::array::axis_index;
use crate::ops::{Attention, Op, Softmax};
use crate::{Node, Result};

pub(super) fn spelled(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let (Op::Product(_), &[weights, values]) = (op, inputs) else { return Ok(None) };
    let Some((&Op::Softmax(Softmax { axis, is_log: false }), &[masked])) = graph.sole(weights)
    else {
        return Ok(None);
    };
    let is_last =
        axis == -1 || graph.rank(masked).is_some_and(|rank| axis_index(axis, rank) == Ok(rank - 1));
    let sum = graph.sole(masked).and_then(|(op, inputs)| operands_of(op, inputs, Binary::Add));
    let with_mask =
        sum.into_iter().flat_map(either_order).map(|[scaled, mask]| (scaled, Some(mask)));
    let found = with_mask
        .chain([(masked, None)])
        .find_map(|(scaled, mask)| Some((scores(graph, scaled)?, mask)));
    let Some((([queries, keys], scale), mask)) = found else { return Ok(None) };
    let are_matrices = [queries, keys, values].iter().all(|&node| graph.rank(node) >= Some(2));
    if !is_last || !are_matrices || !scale.is_normal() {
        return Ok(None);
    }
    graph.apply(Attention(scale), &[&[queries, keys, values], mask.as_slice()].concat()).map(Some)
}

/// The queries and the keys of scaled scores, and all the numbers that multiply them.
fn scores(graph: &Rewriter, node: Node) -> Option<([Node; 2], f32)> {
    let unscaled = |node: Node| {
        let product = graph.sole(node).and_then(|(op, inputs)| graph.product(op, inputs));
        product
            .filter(|it| it.factors.len() == 1)
            .map_or((node, 1.0), |it| (it.factors[0], it.number))
    };
    let (product, outer) = unscaled(node);
    let (Op::Product(_), &[queries, keys]) = graph.sole(product)? else { return None };
    let [(queries, left), (keys, right)] = [queries, keys].map(unscaled);
    Some(([queries, keys], (outer * left * right) as f32))
}
