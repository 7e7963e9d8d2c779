//! Numeric: a model of f16 computes in f32, which is both faster and more accurate. Its inputs, its outputs,
//! its own casts and most of its weights stay f16.
//!
//! Each result is narrowed again, so that no node changes its type. Whatever reads it next takes the value from
//! before that, and most narrowing is then never read.

use super::Rewriter;
use crate::graph::Nodes;
use crate::ops::{Cast, Op};
use crate::{Node, Result, Type};

pub(super) fn to_f32(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let before_narrowing = |node: Node| match graph.op_of(node)? {
        (Op::Cast(Cast(Type::F16)), &[wide]) if graph[wide].element == Type::F32 => Some(wide),
        _ => None,
    };
    let sources: Nodes =
        inputs.iter().map(|&input| before_narrowing(input).unwrap_or(input)).collect();
    let computes = matches!(
        op,
        Op::Map(_)
            | Op::Combine(_)
            | Op::Reduce(_)
            | Op::CumulativeSum(_)
            | Op::Softmax(_)
            | Op::Normalize(_)
            | Op::Product(_)
            | Op::Attention(_)
            | Op::Conv(_)
            | Op::Pool(_)
            | Op::Resize(_)
            | Op::GridSample(_)
    );
    let has_f16 = inputs.iter().any(|&input| graph[input].element == Type::F16);
    let wide = match op {
        // The model's own rounding must outlast the next reader's going back.
        Op::Cast(Cast(Type::F16)) => {
            let rounded = graph.apply(op.clone(), inputs)?;
            graph.cast(rounded, Type::F32)?
        }
        Op::Cast(Cast(element)) if *sources != *inputs => {
            return graph.cast(sources[0], *element).map(Some);
        }
        Op::Layer(_) => return Ok(None),
        _ if computes && has_f16 || *sources != *inputs => {
            let mut widened = Nodes::new();
            for (index, source) in sources.into_iter().enumerate() {
                let stays = graph[source].element != Type::F16
                    || index == 1 && keeps_weights(graph, op, source);
                widened.push(if stays { source } else { graph.cast(source, Type::F32)? });
            }
            graph.apply(op.clone(), &widened)?
        }
        _ => return Ok(None),
    };
    let types: Vec<_> = inputs.iter().map(|&input| graph[input].element).collect();
    graph.cast(wide, op.result_type(&types)?).map(Some)
}

/// Those of a larger kernel become f32, without which they could not have Winograd's algorithms.
fn keeps_weights(graph: &Rewriter, op: &Op, weights: Node) -> bool {
    let kernel = graph.constant_of(weights).and_then(|weights| weights.layout.shape().get(2..));
    matches!(op, Op::Conv(_)) && kernel.is_some_and(|kernel| kernel.iter().all(|&len| len == 1))
}
