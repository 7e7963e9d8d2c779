//! A model as a list of nodes, each after those that it reads.

mod arithmetic;
mod build;
mod control;
mod infer;
mod port;

use std::ops::Index;
use std::sync::Arc;

pub(crate) use arithmetic::Term;
pub(crate) use control::Control;
pub(crate) use infer::{Budget, with_host};
pub use port::{Dimension, Port};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::array::Constant;
use crate::error::ensure;
use crate::ops::{Op, Outline};
use crate::{Result, Type, limits};

/// A model that is being built, a node at a time. [`Model::new`](crate::Model::new) plans it.
///
/// ```
/// use isolane::{Activation, Context, Padding, Unary};
/// use isolane_graph::{ArrayView, Conv, Dimension, Graph, Model, Options, Type};
///
/// let mut graph = Graph::new();
/// let shape = [1.into(), 1.into(), Dimension::Open("length".into())];
/// let x = graph.input("x", Type::F32, Some(&shape))?;
/// let weights = graph.constant(ArrayView::new(&[1.0_f32, -1.0], &[1, 1, 2])?)?;
/// let y = graph.conv(x, weights, None, Conv::new(1).padding(Padding::Same))?;
/// let y = graph.unary(Unary::Activation(Activation::Relu), y)?;
/// graph.output("y", y)?;
///
/// let model = Model::new(graph, &Options::new())?;
/// let inputs = [("x", ArrayView::new(&[5.0_f32, 2.0, 4.0], &[1, 1, 3])?)];
/// let outputs = model.runner().run(&inputs, &mut Context::new())?;
/// assert_eq!(outputs[0].values::<f32>()?, [3.0, 0.0, 4.0]);
/// # Ok::<(), isolane_graph::Error>(())
/// ```
///
/// Axes are numbered as in ONNX, with channels before the spatial axes, and a negative axis counts from the
/// end. That says nothing of memory: planning keeps channels last wherever that is faster, and
/// [`Self::permute`] copies nothing. So permute an NHWC input by `[0, 3, 1, 2]`.
///
/// Each method refuses operands of the wrong type. Shapes that do not fit are refused as soon as they are
/// known, which may be in a run. A node whose operands are all constant is computed at once.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(crate) entries: Vec<Entry>,
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<(Port, Node)>,
    /// What errors and reports call the next nodes.
    pub(crate) origin: Arc<str>,
    /// The branches and loops that are open, from the outermost.
    regions: Vec<Node>,
    pub(crate) budget: Budget,
    pub(crate) decodes: Decodes,
}

/// Which constants that are quantized or compressed become floats at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Decodes {
    /// Until int8 layers have been recognised.
    #[default]
    None,
    /// Until layers have taken the weights that they keep compressed.
    Lists,
    All,
}

/// A value in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Node(pub(crate) u32);

pub(crate) type Nodes = SmallVec<[Node; 4]>;

/// What a graph knows of a node. Other crates can neither name it nor look into it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub(crate) kind: Kind,
    pub(crate) inputs: Nodes,
    pub(crate) element: Type,
    pub(crate) outline: Outline,
    /// For a few numbers that follow from shapes, what they are for the usual shapes.
    usual_value: Option<Box<Constant>>,
    pub(crate) origin: Arc<str>,
    /// The innermost branch or loop that it lies in.
    pub(crate) region: Option<Node>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// The graph's input of this index.
    Input(usize),
    Constant(Constant),
    Op(Op),
    Control(Control),
}

impl Node {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[doc(hidden)]
impl Index<Node> for Graph {
    type Output = Entry;

    #[inline]
    fn index(&self, node: Node) -> &Entry {
        &self.entries[node.index()]
    }
}

impl Graph {
    /// A graph without nodes.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn nodes(&self) -> impl DoubleEndedIterator<Item = Node> + use<> {
        (0..self.entries.len() as u32).map(Node)
    }

    pub(crate) fn region(&self) -> Option<Node> {
        self.regions.last().copied()
    }

    fn push(
        &mut self,
        kind: Kind,
        inputs: &[Node],
        element: Type,
        outline: Outline,
    ) -> Result<Node> {
        limits::check("nodes in the graph", self.entries.len() + 1, limits::NODES)?;
        let (inputs, origin, region) = (inputs.into(), self.origin.clone(), self.region());
        self.entries.push(Entry {
            kind,
            inputs,
            element,
            outline,
            usual_value: None,
            origin,
            region,
        });
        Ok(Node(self.entries.len() as u32 - 1))
    }

    fn types(&self, nodes: &[Node]) -> Result<SmallVec<[Type; 8]>> {
        let are_known = nodes.iter().all(|node| node.index() < self.entries.len());
        ensure!(are_known, Invalid, "a node is not in this graph");
        Ok(nodes.iter().map(|&node| self[node].element).collect())
    }

    pub(crate) fn add_input(&mut self, index: usize, outline: Outline) -> Result<Node> {
        self.push(Kind::Input(index), &[], self.inputs[index].element, outline)
    }

    /// A constant that is made from others.
    pub(crate) fn add_constant(&mut self, constant: Constant) -> Result<Node> {
        let (element, outline) = (constant.element, Outline::Exact(constant.layout.shape().into()));
        self.push(Kind::Constant(constant), &[], element, outline)
    }

    /// A constant that the model brings.
    pub(crate) fn add_own_constant(&mut self, constant: Constant) -> Result<Node> {
        self.budget.earn(constant.memory.len());
        self.add_constant(constant)
    }

    pub(crate) fn constant_of(&self, node: Node) -> Option<&Constant> {
        if let Kind::Constant(constant) = &self[node].kind { Some(constant) } else { None }
    }

    pub(crate) fn op_of(&self, node: Node) -> Option<(&Op, &[Node])> {
        if let Kind::Op(op) = &self[node].kind { Some((op, &self[node].inputs)) } else { None }
    }

    pub(crate) fn rank(&self, node: Node) -> Option<usize> {
        self[node].outline.rank()
    }

    /// For each node, how often it is read by the outputs and by the nodes that those need.
    pub(crate) fn readers(&self) -> Vec<u32> {
        let mut readers = vec![0; self.entries.len()];
        self.outputs.iter().for_each(|(_, node)| readers[node.index()] += 1);
        for node in self.nodes().rev() {
            if matches!(self[node].kind, Kind::Control(control) if control.is_statement()) {
                readers[node.index()] += 1;
            }
            if readers[node.index()] > 0 {
                self[node].inputs.iter().for_each(|input| readers[input.index()] += 1);
            }
        }
        readers
    }

    /// For each node, whether its value follows from constants and shapes alone.
    pub(crate) fn steady_nodes(&self) -> Vec<bool> {
        let mut steady = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            steady.push(match &entry.kind {
                Kind::Constant(_) | Kind::Op(Op::ShapeOf(_)) => true,
                Kind::Input(_) | Kind::Control(_) | Kind::Op(Op::Uniform(_)) => false,
                Kind::Op(_) => entry.inputs.iter().all(|input| steady[input.index()]),
            });
        }
        steady
    }

    /// One without nodes that has its inputs and its budget, into which it can be copied.
    pub(crate) fn successor(&mut self) -> Self {
        let (inputs, budget) = (std::mem::take(&mut self.inputs), self.budget);
        Self { inputs, budget, decodes: self.decodes, ..Self::default() }
    }
}
