//! Silent: elementwise nodes that only each other read run as one pass over memory.
//!
//! From the last node to the first, each joins the chain that holds all its readers. Dequantizing becomes
//! part of reading an operand, in every chain that reads it, and quantizing part of storing the result.

use isolane::Value;

use super::fuse::is_reduced;
use super::int8::levels_of;
use crate::graph::{Kind, Nodes};
use crate::ops::{Chain, Levels, Op};
use crate::{Graph, Node, Type};

#[derive(Clone, Copy, PartialEq)]
enum Readers {
    None,
    /// All are in the chain that ends at this node.
    Within(Node),
    Several,
}

pub(super) fn form(graph: &mut Graph) {
    let (steady, mut readers) = (graph.steady_nodes(), vec![Readers::None; graph.entries.len()]);
    graph.outputs.iter().for_each(|(_, node)| readers[node.index()] = Readers::Several);
    // For the last node of each chain, its members from that one back, and at most how many operands it has.
    let mut chains = vec![(Nodes::new(), 0); graph.entries.len()];
    for (node, count) in graph.nodes().zip(graph.readers()).collect::<Vec<_>>().into_iter().rev() {
        let (inputs, can_join) =
            (&graph[node].inputs, !steady[node.index()] && is_step(graph, node));
        let last = match readers[node.index()] {
            _ if count == 0 => continue,
            Readers::Within(last)
                if can_join
                    && has_room(&chains[last.index()], inputs)
                    && is_as_large(graph, node, last) =>
            {
                Some(last)
            }
            _ => (can_join || !steady[node.index()] && levels(graph, node, true).is_some())
                .then_some(node),
        };
        if let Some(last) = last {
            let (members, operands) = &mut chains[last.index()];
            *operands += inputs.len() - usize::from(!members.is_empty());
            members.push(node);
        }
        for input in inputs {
            let own = last.map_or(Readers::Several, Readers::Within);
            let known = &mut readers[input.index()];
            *known = if *known == Readers::None || *known == own { own } else { Readers::Several };
        }
    }
    let formed: Vec<_> = chains
        .iter()
        .filter_map(|(members, _)| Some((*members.first()?, chain_of(graph, members)?)))
        .collect();
    for (last, (chain, inputs)) in formed {
        let entry = &mut graph.entries[last.index()];
        (entry.kind, entry.inputs) = (Kind::Op(chain.into()), inputs);
    }
}

fn is_step(graph: &Graph, node: Node) -> bool {
    step_of(graph, node, &[Value::Output; 3][..graph[node].inputs.len().min(3)]).is_some()
}

fn step_of(graph: &Graph, node: Node, operands: &[Value]) -> Option<isolane::Step> {
    let (op, inputs) = graph.op_of(node)?;
    let types: smallvec::SmallVec<[Type; 4]> =
        inputs.iter().take(3).map(|&input| graph[input].element).collect();
    op.as_step(&types, operands)
}

/// Those of a node that quantizes, or else dequantizes, if they are constant.
fn levels(graph: &Graph, node: Node, quantizes: bool) -> Option<Levels> {
    match (graph.op_of(node)?, quantizes) {
        ((Op::Quantize(_), inputs), true) | ((Op::Dequantize(_), inputs), false) => {
            let are_numbers = inputs[1..].iter().all(|&input| graph.rank(input) == Some(0));
            levels_of(graph, inputs).filter(|_| are_numbers)
        }
        _ => None,
    }
}

fn has_room((members, operands): &(Nodes, usize), inputs: &[Node]) -> bool {
    members.len() < Chain::MOST_STEPS && operands + inputs.len() <= Chain::MOST_INPUTS
}

/// Whether it is unlikely to be broadcast within that chain, which would compute it again and again.
fn is_as_large(graph: &Graph, node: Node, last: Node) -> bool {
    let counts = [node, last]
        .map(|node| graph[node].outline.usual().map(|shape| shape.iter().product::<usize>()));
    graph[node].region == graph[last].region
        && counts[0] == counts[1]
        && (counts[0].is_some() || !is_reduced(graph, node) || is_reduced(graph, last))
}

/// The chain of these members and its inputs, unless it would save nothing.
fn chain_of(graph: &Graph, members: &[Node]) -> Option<(Chain, Nodes)> {
    let (last, output) = (members[0], levels(graph, members[0], true));
    let order: Vec<Node> = members[usize::from(output.is_some())..].iter().rev().copied().collect();
    let mut sources = Nodes::new();
    let mut value_of = |node: Node| match order.iter().position(|&member| member == node) {
        Some(step) => Value::Step(step),
        None => {
            Value::Input(sources.iter().position(|&source| source == node).unwrap_or_else(|| {
                sources.push(node);
                sources.len() - 1
            }))
        }
    };
    let steps = order.iter().map(|&member| {
        let operands: Vec<_> = graph[member].inputs.iter().map(|&input| value_of(input)).collect();
        step_of(graph, member, &operands)
    });
    let steps = steps.collect::<Option<Vec<_>>>()?;
    if steps.is_empty() {
        sources.push(graph[last].inputs[0]);
    }
    let read = |&source: &Node| match levels(graph, source, false) {
        Some(levels) => (Some(levels), graph[source].inputs[0]),
        None => (None, source),
    };
    let (levels, inputs): (Vec<_>, Nodes) = sources.iter().map(read).unzip();
    let saves = members.len() > 1 || levels.iter().any(Option::is_some);
    saves.then(|| (Chain { steps, inputs: levels, output, element: graph[last].element }, inputs))
}
