//! Silent: a product with a constant matrix is a convolution without spatial axes, and has its bits. So
//! every other rewrite of layers serves both.

use super::Rewriter;
use crate::ops::{Broadcast, Op, Permute};
use crate::{Conv, Node, Result};

pub(super) fn constant_product(
    graph: &mut Rewriter,
    op: &Op,
    inputs: &[Node],
) -> Result<Option<Node>> {
    let (Op::Product(_), &[x, matrix]) = (op, inputs) else { return Ok(None) };
    let is_matrix = matches!(graph[matrix].outline.exact(), Some([(1..), (1..)]));
    if !is_matrix || !graph[matrix].element.is_native_float() || graph.rank(x) == Some(0) {
        return Ok(None);
    }
    let (weights, is_transposed) = match graph.op_of(matrix) {
        Some((Op::Permute(Permute(axes)), &[weights]))
            if axes.as_ref().is_none_or(|axes| matches!(**axes, [1, 0] | [-1, -2])) =>
        {
            (weights, true)
        }
        _ => (matrix, false),
    };
    let parts = match graph.op_of(weights) {
        Some((Op::Dequantize(_), parts)) => parts.to_vec(),
        _ => vec![weights],
    };
    if !parts.iter().all(|&part| graph.is_finite(part)) {
        return Ok(None);
    }
    let weights = match *parts {
        _ if is_transposed => weights,
        [values, scale, zero_point] => {
            let shape = graph.shape(values)?;
            let mut turn = |part| {
                graph.apply(Broadcast, &[part, shape]).and_then(|all| graph.permute(all, &[1, 0]))
            };
            let [values, scale, zero_point] = [turn(values)?, turn(scale)?, turn(zero_point)?];
            graph.dequantize(values, scale, zero_point)?
        }
        _ => graph.permute(weights, &[1, 0])?,
    };
    graph.conv(x, weights, None, Conv::new(0)).map(Some)
}
