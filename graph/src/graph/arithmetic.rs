//! Short forms for the importer and the rewrites, which spell many things out.

use isolane::{Activation, Binary, Unary};

use super::{Graph, Node};
use crate::array::{Constant, Scalar, axis_index};
use crate::ops::{Along, Flatten, Pick, Reshape};
use crate::{Result, Type};

macro_rules! binaries {
    ($($name:ident: $binary:ident),+) => {$(
        pub(crate) fn $name(&mut self, a: impl Term, b: impl Term) -> Result<Node> {
            self.combine(Binary::$binary, a, b)
        }
    )+};
}

/// A node, or a number that takes the type of the other operand.
pub(crate) trait Term: Copy {
    fn element(self, _: &Graph) -> Option<Type> {
        None
    }

    fn node(self, graph: &mut Graph, element: Type) -> Result<Node>;
}

impl Term for Node {
    fn element(self, graph: &Graph) -> Option<Type> {
        Some(graph[self].element)
    }

    fn node(self, _: &mut Graph, _: Type) -> Result<Node> {
        Ok(self)
    }
}

impl Term for Scalar {
    fn node(self, graph: &mut Graph, element: Type) -> Result<Node> {
        graph.add_constant(Constant::of_scalars(element, &[], [self])?)
    }
}

impl Term for f64 {
    fn node(self, graph: &mut Graph, element: Type) -> Result<Node> {
        Scalar::Float(self).node(graph, element)
    }
}

impl Term for i64 {
    fn node(self, graph: &mut Graph, element: Type) -> Result<Node> {
        Scalar::Integer(self.into()).node(graph, element)
    }
}

impl Graph {
    binaries!(multiply: Multiply, divide: Divide);

    pub(crate) fn number(&mut self, value: impl Term, element: Type) -> Result<Node> {
        value.node(self, element)
    }

    pub(crate) fn pair(&mut self, a: impl Term, b: impl Term) -> Result<[Node; 2]> {
        let element = a.element(self).or(b.element(self)).unwrap_or(Type::I64);
        Ok([a.node(self, element)?, b.node(self, element)?])
    }

    pub(crate) fn combine(&mut self, binary: Binary, a: impl Term, b: impl Term) -> Result<Node> {
        let [a, b] = self.pair(a, b)?;
        self.binary(binary, a, b)
    }

    pub(crate) fn activate(&mut self, activation: Activation, x: Node) -> Result<Node> {
        self.unary(Unary::Activation(activation), x)
    }

    pub(crate) fn list(&mut self, values: &[i64]) -> Result<Node> {
        self.add_constant(Constant::of_values(&[values.len()], values)?)
    }

    /// With one axis.
    pub(crate) fn flat(&mut self, x: Node) -> Result<Node> {
        self.apply(Flatten { start: 0, end: None }, &[x])
    }

    /// With none, which needs it to have one element.
    pub(crate) fn lone(&mut self, x: Node) -> Result<Node> {
        if self.rank(x) == Some(0) { Ok(x) } else { self.reshape_to(x, &[]) }
    }

    /// A 0 keeps that axis.
    pub(crate) fn reshape_to(&mut self, x: Node, shape: &[i64]) -> Result<Node> {
        let shape = self.list(shape)?;
        self.apply(Reshape { zero_keeps: true }, &[x, shape])
    }

    pub(crate) fn pick(&mut self, x: Node, axis: i64, index: impl Term) -> Result<Node> {
        let index = index.node(self, Type::I64)?;
        self.apply(Pick(axis), &[x, index])
    }

    /// A list, shaped so that it broadcasts along an axis of `like`.
    pub(crate) fn along(&mut self, list: Node, axis: i64, like: Node) -> Result<Node> {
        let later = match self.rank(like) {
            _ if self[list].outline.count() == Some(1) => return self.lone(list),
            Some(rank) => rank - (axis_index(axis, rank)? + 1),
            None => return self.apply(Along(axis), &[list, like]),
        };
        self.along_channels(list, later)
    }

    /// The same for the axis that has so many after it.
    pub(crate) fn along_channels(&mut self, list: Node, later: usize) -> Result<Node> {
        self.reshape_to(list, &[&[-1][..], &vec![1; later]].concat())
    }

    /// Its one element, if it is a constant with one.
    pub(crate) fn scalar_of(&self, node: Node) -> Option<Scalar> {
        self.constant_of(node)?.operand().scalar().ok()
    }

    pub(crate) fn integers_of(&self, node: Node) -> Option<Vec<i64>> {
        Some(self.constant_of(node)?.operand().integers().ok()?.to_vec())
    }
}
