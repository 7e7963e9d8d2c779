//! Silent: residuals, activations and scales that become part of the product before them.

use isolane::{Activation, Binary, Unary};

use super::rewriter::{Rewriter, either_order, operands_of};
use crate::ops::{Cast, IntegerProduct, Map, Op};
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

/// The scales, the bias and the activation after a dynamically quantized product.
pub(super) fn into_integer_product(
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
