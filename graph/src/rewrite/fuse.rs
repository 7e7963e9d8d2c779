//! Silent: residuals and activations that become part of the layer before them.

use isolane::{Activation, Binary, Unary};

use super::rewriter::{Rewriter, either_order, operands_of};
use crate::ops::{Map, Op};
use crate::{Conv, Node, Result, Type};

/// For f32 alone, since sums of f16 are rounded before the next step.
pub(super) fn into_layer(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let bare = |node: Node| match graph.sole(node)? {
        (Op::Conv(conv), inputs)
            if conv.activation == Activation::None && graph[node].element == Type::F32 =>
        {
            Some((*conv, inputs))
        }
        _ => None,
    };
    let fused = match (op, operands_of(op, inputs, Binary::Add)) {
        (&Op::Map(Map(Unary::Activation(activation))), _) => {
            bare(inputs[0]).map(|(conv, inputs)| (Conv { activation, ..conv }, inputs.to_vec()))
        }
        // The later of two layers, so that the earlier one's operands are not kept waiting.
        (_, Some([a, b])) => either_order([a.max(b), a.min(b)]).find_map(|[sums, residual]| {
            let (conv, inputs) = bare(sums).filter(|(_, inputs)| inputs.len() == 3)?;
            let shapes = [sums, residual].map(|node| graph[node].outline.usual());
            let are_alike = match shapes {
                [Some(sums), Some(residual)] => {
                    sums.iter().product::<usize>() == residual.iter().product()
                }
                _ => {
                    shapes == [None; 2] && !is_reduced(graph, sums) && !is_reduced(graph, residual)
                }
            };
            are_alike.then(|| (conv, [inputs, &[residual]].concat()))
        }),
        _ => None,
    };
    fused.map(|(conv, inputs)| graph.apply(conv, &inputs)).transpose()
}

/// Whether it comes from a reduction a few nodes before, and so is likely to be broadcast.
pub(super) fn is_reduced(graph: &crate::Graph, node: Node) -> bool {
    let sources = std::iter::successors(graph.op_of(node), |(op, inputs)| match op {
        Op::Combine(_) if graph[inputs[1]].outline.exact().is_none() => None,
        _ => graph.op_of(*inputs.first()?),
    });
    sources.take(6).any(|(op, _)| {
        matches!(op, Op::Reduce(_)) || matches!(op, Op::Pool(pool) if pool.kernel.is_none())
    })
}
