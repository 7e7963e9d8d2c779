//! Copies a graph a node at a time, and lets rules replace each. They see its operands as already rewritten.

use std::ops::{Deref, DerefMut};

use isolane::{Activation, Binary, Unary};
use smallvec::{SmallVec, smallvec};

use super::finite::{Finite, is_finite};
use crate::graph::{Kind, Nodes};
use crate::ops::{Combine, Map, Op};
use crate::{Graph, Node, Result, Type};

/// Gives the node that stands for a primitive on these operands, if it applies.
pub(super) type Rule = fn(&mut Rewriter, &Op, &[Node]) -> Result<Option<Node>>;

/// The new graph.
pub(super) struct Rewriter {
    graph: Graph,
    /// Of each node: the new nodes that need it, and the old ones that are still to come. Those that the
    /// current rule has added are not counted yet.
    readers: Vec<u32>,
    finite: Finite,
}

/// The first rule that applies to a node replaces it. Nodes that the outputs do not need are left out.
pub(super) fn rewrite(mut old: Graph, rules: &[Rule]) -> Result<Graph> {
    let (readers, mut copies) = (old.readers(), Vec::with_capacity(old.entries.len()));
    let mut new =
        Rewriter { graph: old.successor(), readers: Vec::new(), finite: Finite::default() };
    for (entry, readers) in old.entries.into_iter().zip(readers) {
        if readers == 0 {
            copies.push(Node(0));
            continue;
        }
        let inputs: Nodes = entry.inputs.iter().map(|input| copies[input.index()]).collect();
        new.origin = entry.origin;
        let copy = match entry.kind {
            Kind::Input(index) => new.add_input(index, entry.outline),
            Kind::Constant(constant) => new.add_constant(constant),
            Kind::Control(control) => new.control(control, &inputs),
            Kind::Op(op) => {
                match rules.iter().find_map(|rule| rule(&mut new, &op, &inputs).transpose()) {
                    Some(replaced) => replaced,
                    None => new.apply(op, &inputs),
                }
            }
        };
        let copy = copy.map_err(|error| error.at(&new.origin))?;
        new.recount((copy, readers), &inputs)?;
        copies.push(copy);
    }
    new.outputs =
        old.outputs.into_iter().map(|(port, node)| (port, copies[node.index()])).collect();
    Ok(new.graph)
}

impl Deref for Rewriter {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl DerefMut for Rewriter {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}

/// A number times some values.
pub(super) struct Product {
    pub(super) number: f64,
    pub(super) factors: SmallVec<[Node; 4]>,
}

impl Rewriter {
    /// After `copy` has come to stand for an old node that has so many readers and these inputs. Weights that
    /// were folded into others are freed here, so that a model is never held twice.
    fn recount(&mut self, (copy, readers): (Node, u32), inputs: &[Node]) -> Result<()> {
        let added = (self.readers.len()..self.graph.entries.len()).map(|index| Node(index as u32));
        self.readers.resize(self.graph.entries.len(), 1);
        for input in added.clone().flat_map(|node| &self.graph[node].inputs) {
            self.readers[input.index()] += 1;
        }
        self.readers[copy.index()] += readers;
        release(&mut self.graph, &mut self.readers, added.chain(inputs.iter().copied()).collect())
    }

    pub(super) fn is_finite(&self, node: Node) -> bool {
        is_finite((&self.graph, &self.finite), node)
    }

    /// Its primitive and operands, if fusing it into the next node would not compute it a second time.
    pub(super) fn sole(&self, node: Node) -> Option<(&Op, &[Node])> {
        let is_sole = self.readers.get(node.index()).is_none_or(|&readers| readers == 1);
        self.op_of(node).filter(|_| is_sole && self[node].region == self.region())
    }

    pub(super) fn as_unary(&self, node: Node, wanted: Unary) -> Option<Node> {
        match self.op_of(node)? {
            (Op::Map(Map(unary)), &[x]) if *unary == wanted => Some(x),
            _ => None,
        }
    }

    pub(super) fn as_activation(&self, node: Node) -> Option<(Activation, Node)> {
        match self.op_of(node)? {
            (Op::Map(Map(Unary::Activation(activation))), &[x]) => Some((*activation, x)),
            _ => None,
        }
    }

    pub(super) fn as_binary(&self, node: Node, wanted: Binary) -> Option<[Node; 2]> {
        let (op, inputs) = self.op_of(node)?;
        operands_of(op, inputs, wanted)
    }

    /// Its one element, if it is a constant with one whose axes add none to those of `beside`.
    pub(super) fn number_beside(&self, node: Node, beside: Node) -> Option<f64> {
        let fits = self.rank(node)? <= self.rank(beside).unwrap_or(0);
        self.scalar_of(node).filter(|_| fits).map(|number| number.float())
    }

    /// `x` and the number, if it is their sum.
    pub(super) fn as_shifted(&self, node: Node) -> Option<(Node, f64)> {
        let mut orders = either_order(self.as_binary(node, Binary::Add)?);
        orders.find_map(|[x, number]| Some((x, self.number_beside(number, x)?)))
    }

    /// A multiplication, or a division by a number, together with those that only it reads.
    pub(super) fn product(&self, op: &Op, inputs: &[Node]) -> Option<Product> {
        self.product_within(op, inputs, 3)
    }

    fn product_within(&self, op: &Op, inputs: &[Node], depth: usize) -> Option<Product> {
        let (number, operands): (f64, Nodes) = match operands_of(op, inputs, Binary::Multiply) {
            Some(pair) => either_order(pair)
                .find_map(|[x, number]| Some((self.number_beside(number, x)?, smallvec![x])))
                .unwrap_or((1.0, pair[..].into())),
            None => {
                let [x, number] = operands_of(op, inputs, Binary::Divide)?;
                (1.0 / self.number_beside(number, x)?, smallvec![x])
            }
        };
        let mut product = Product { number, factors: SmallVec::new() };
        for operand in operands {
            let inner = self.sole(operand).filter(|_| depth > 0);
            match inner.and_then(|(op, inputs)| self.product_within(op, inputs, depth - 1)) {
                Some(inner) => {
                    product.number *= inner.number;
                    product.factors.extend(inner.factors);
                }
                None => product.factors.push(operand),
            }
        }
        Some(product)
    }

    /// Whether it is that number times just these factors.
    pub(super) fn is_product(&self, node: Node, number: f64, factors: &[Node]) -> bool {
        let product = self.op_of(node).and_then(|(op, inputs)| self.product(op, inputs));
        product.is_some_and(|it| {
            *it.factors == *factors && is_near(it.number, number, self[node].element)
        })
    }
}

/// Takes a reader from each of these nodes, and frees the constants that nothing needs any more.
pub(super) fn release(graph: &mut Graph, readers: &mut [u32], mut nodes: Nodes) -> Result<()> {
    while let Some(node) = nodes.pop() {
        readers[node.index()] -= 1;
        let entry = &mut graph.entries[node.index()];
        match &mut entry.kind {
            _ if readers[node.index()] > 0 => {}
            Kind::Constant(constant) => *constant = constant.stand_in()?,
            _ => nodes.extend(entry.inputs.iter().copied()),
        }
    }
    Ok(())
}

pub(super) fn operands_of(op: &Op, inputs: &[Node], wanted: Binary) -> Option<[Node; 2]> {
    match (op, inputs) {
        (Op::Combine(Combine(binary)), &[a, b]) if *binary == wanted => Some([a, b]),
        _ => None,
    }
}

pub(super) fn either_order([a, b]: [Node; 2]) -> impl Iterator<Item = [Node; 2]> {
    [[a, b], [b, a]].into_iter()
}

/// Whether a model's constant is that number, as exporters write it: to six digits, or rounded to f16.
pub(super) fn is_near(got: f64, number: f64, element: Type) -> bool {
    (got - number).abs() <= number.abs() * if element == Type::F16 { 1e-3 } else { 1e-5 }
}
