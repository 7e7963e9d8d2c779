//! The order of a run, and when each value's memory is free again.

use std::collections::HashMap;

use isolane::Backend;

use crate::error::{Quoted, ensure};
use crate::graph::{Control, Kind};
use crate::{Graph, Node, Options, Result};

#[derive(Debug)]
pub(crate) struct Program {
    pub(crate) graph: Graph,
    pub(crate) steps: Vec<Step>,
    pub(crate) backend: Backend,
    pub(super) input_indices: HashMap<String, usize>,
    pub(crate) memory_limit: u64,
    pub(super) trip_limit: u64,
}

/// A node that is not a constant.
#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) node: Node,
    /// Whether its value follows from shapes alone, and so is kept from run to run.
    pub(crate) is_steady: bool,
    /// For either end of a region, the other.
    pub(super) partner: usize,
    /// The values that nothing reads after it.
    pub(super) releases: Vec<Node>,
}

impl Program {
    pub(crate) fn new(graph: Graph, backend: Backend, options: &Options) -> Result<Self> {
        graph.check_closed()?;
        let mut input_indices = HashMap::new();
        for (index, port) in graph.inputs.iter().enumerate() {
            let is_new = input_indices.insert(port.name.clone(), index).is_none();
            ensure!(is_new, Invalid, "two inputs are named {}", Quoted(&port.name));
        }

        let (readers, steady) = (graph.readers(), graph.steady_nodes());
        let (mut steps, mut open) = (Vec::<Step>::new(), Vec::new());
        let mut step_of = vec![0; graph.entries.len()];
        for node in graph
            .nodes()
            .filter(|&node| readers[node.index()] > 0 && graph.constant_of(node).is_none())
        {
            let (index, mut partner) = (steps.len(), 0);
            match graph[node].kind {
                Kind::Control(Control::If | Control::While) => open.push(index),
                Kind::Control(Control::End) => {
                    partner = open.pop().unwrap_or(0);
                    steps[partner].partner = index;
                }
                _ => {}
            }
            step_of[node.index()] = index;
            steps.push(Step {
                node,
                is_steady: steady[node.index()],
                partner,
                releases: Vec::new(),
            });
        }

        let mut last_reads = vec![None; graph.entries.len()];
        for (index, step) in steps.iter().enumerate() {
            let entry = &graph[step.node];
            let opens = matches!(entry.kind, Kind::Control(Control::While)).then_some(step.node);
            for &input in &entry.inputs {
                // A region may be skipped or repeated, so what comes from outside lasts until its end.
                let regions =
                    std::iter::successors(opens.or(entry.region), |&inner| graph[inner].region);
                let outermost = regions.take_while(|&region| region > input).last();
                let last = outermost.map_or(index, |region| steps[step_of[region.index()]].partner);
                last_reads[input.index()] = last_reads[input.index()].max(Some(last));
            }
        }
        graph.outputs.iter().for_each(|(_, node)| last_reads[node.index()] = None);
        for (node, last) in graph.nodes().zip(last_reads) {
            if let Some(last) = last.filter(|_| !steady[node.index()] && options.silent_rewrites) {
                steps[last].releases.push(node);
            }
        }
        let (memory_limit, trip_limit) = (options.memory_limit, options.trip_limit);
        Ok(Self { graph, steps, backend, input_indices, memory_limit, trip_limit })
    }
}
