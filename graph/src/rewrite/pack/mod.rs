//! Packs constant weights. Unlike the other rewrites this works in place, so that each constant's memory is
//! freed as soon as its last reader is packed.

mod late;
mod layers;
mod products;
mod stored;

use isolane::Algorithm;
pub(super) use late::{pack_dynamic_layers, pack_usual_layers};
pub(super) use layers::pack_layers;
pub(crate) use products::{pack_products, unpack_products};
pub(super) use stored::{pack_stored_codes, stored_outputs};

use super::rewriter::release;
use crate::array::{Constant, Layout};
use crate::graph::Kind;
use crate::ops::{Described, Host, Op};
use crate::{Conv, Graph, Node, Result, Type};

// What a plan is taken to cost, in bytes.
const PER_PLAN: u64 = 2048;
const PER_PHASE: u64 = 512;
const PER_BYTE_OF_WEIGHTS: u64 = 4;

/// Thinner matrices are taken to be padded to this width.
const PANEL: usize = 16;

/// A signal whose length is not known, not even for the usual shapes, is taken to be this long.
const USUAL_SIGNAL: usize = 1024;

struct Packer<'a> {
    graph: &'a mut Graph,
    readers: Vec<u32>,
}

impl<'a> Packer<'a> {
    fn new(graph: &'a mut Graph) -> Self {
        Self { readers: graph.readers(), graph }
    }

    fn live_nodes(&self) -> Vec<Node> {
        self.graph.nodes().filter(|node| self.readers[node.index()] > 0).collect()
    }

    fn sole(&self, node: Node) -> Option<(&Op, &[Node])> {
        self.graph.op_of(node).filter(|_| self.readers[node.index()] == 1)
    }

    /// Gives a node another primitive and inputs, and frees the constants that nothing reads any more.
    fn replace(&mut self, node: Node, op: impl Into<Op>, inputs: &[Node]) -> Result<()> {
        inputs.iter().for_each(|input| self.readers[input.index()] += 1);
        let entry = &mut self.graph.entries[node.index()];
        entry.kind = Kind::Op(op.into());
        let unread = std::mem::replace(&mut entry.inputs, inputs.into());
        release(self.graph, &mut self.readers, unread)
    }

    /// Whether the budget allows packing these weights. If not, each run packs them.
    fn can_afford(&mut self, conv: Conv, weights: &Constant) -> bool {
        self.graph.budget.spend(plan_bytes(conv, &weights.layout, weights.element))
    }

    fn constants(&self, nodes: &[Node]) -> Option<Vec<Constant>> {
        nodes.iter().map(|&node| self.graph.constant_of(node).cloned()).collect()
    }

    /// A convolution on `x` as the library describes it, unless that depends on the run.
    fn describe(
        &self,
        conv: Conv,
        x: Node,
        weights: &[usize],
        host: &Host<'_, '_>,
    ) -> Result<Option<Described>> {
        let outline = &self.graph[x].outline;
        let usual = outline.usual().and_then(|shape| conv.size_of(shape));
        let size_hint = usual.or((conv.window.axes == 1).then_some([1, 1, USUAL_SIGNAL]));
        let conv = Conv { size_hint: size_hint.filter(|size| !size.contains(&0)), ..conv };
        conv.describe(weights, usual.filter(|_| outline.exact().is_some()), &host.engine)
    }
}

fn plan_bytes(conv: Conv, weights: &Layout, element: Type) -> u64 {
    let (kernel, [inputs, outputs]) = conv.filter(weights.shape()).unwrap_or_default();
    let columns = if conv.groups == inputs { outputs } else { outputs / conv.groups.max(1) };
    let thinnest = columns.min(weights.count() / outputs.max(1));
    let padding = PANEL.div_ceil(thinnest.max(1)) as u64;
    let spread = if conv.transposed.is_some() { conv.window.stride } else { [1; 3] };
    let phases =
        (0..3).map(|axis| kernel[axis].min(spread[axis]) as u64).fold(1, u64::saturating_mul);
    let bytes = weights.count() as u64 * element.size() as u64;
    (PER_PLAN + PER_BYTE_OF_WEIGHTS * padding * bytes)
        .saturating_add(PER_PHASE.saturating_mul(phases))
}

fn with_algorithm(conv: Conv, may_choose: bool) -> Conv {
    Conv { algorithm: if may_choose { Algorithm::Auto } else { Algorithm::Direct }, ..conv }
}
