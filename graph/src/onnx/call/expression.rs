//! A value in a lowering, with operators and methods that add nodes.

use std::ops;

use isolane::{Activation, Binary, Reduction, Unary};

use super::Call;
use crate::array::Scalar;
use crate::graph::{Control, Term};
use crate::ops::{Broadcast, Flatten, Range, Require, Slice, Squeeze, Unsqueeze};
use crate::{Graph, Node, Result, Type};

#[derive(Clone, Copy)]
pub(crate) struct Expression<'a> {
    pub(crate) call: &'a Call,
    /// It means nothing once the call has failed.
    pub(crate) node: Node,
}

impl Term for Expression<'_> {
    fn element(self, graph: &Graph) -> Option<Type> {
        self.node.element(graph)
    }

    fn node(self, _: &mut Graph, _: Type) -> Result<Node> {
        Ok(self.node)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $binary:ident),+) => {$(
        impl<T: Term> ops::$trait<T> for Expression<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.combine(Binary::$binary, other)
            }
        }
    )+};
}

operators!(Add add: Add, Sub sub: Subtract, Mul mul: Multiply, Div div: Divide, BitAnd bitand: And, BitOr bitor: Or);

impl ops::Neg for Expression<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Unary::Negate)
    }
}

macro_rules! methods {
    ($($unary_name:ident: $unary:ident),+; $($binary_name:ident: $binary:ident),+) => {
        $(pub(crate) fn $unary_name(self) -> Self {
            self.map(Unary::$unary)
        })+

        $(pub(crate) fn $binary_name(self, other: impl Term) -> Self {
            self.combine(Binary::$binary, other)
        })+
    };
}

/// Arithmetic.
impl Expression<'_> {
    methods!(
        abs: Abs, exp: Exp, log: Log, sqrt: Sqrt, sin: Sin, cos: Cos, tanh: Tanh, round: Round, reciprocal: Reciprocal;
        min: Min, max: Max, equals: Equal, below: Less, at_most: LessOrEqual, above: Greater
    );

    pub(crate) fn map(self, unary: Unary) -> Self {
        self.call.build(|graph| graph.unary(unary, self.node))
    }

    pub(crate) fn activate(self, activation: Activation) -> Self {
        self.map(Unary::Activation(activation))
    }

    pub(crate) fn combine(self, binary: Binary, other: impl Term) -> Self {
        self.call.build(|graph| graph.combine(binary, self, other))
    }

    /// `a` where it is true, and else `b`.
    pub(crate) fn select(self, a: impl Term, b: impl Term) -> Self {
        self.call.build(|graph| graph.pair(a, b).and_then(|[a, b]| graph.select(self.node, a, b)))
    }

    pub(crate) fn cast(self, element: Type) -> Self {
        self.call.build(|graph| graph.cast(self.node, element))
    }

    /// Computes a formula of several steps in f32 if it holds f16, and in f64 if it holds integers.
    pub(crate) fn widened(self, formula: impl FnOnce(Self) -> Self) -> Self {
        let wide = if self.element().is_native_float() { Type::F32 } else { Type::F64 };
        formula(self.cast(wide)).cast(self.element())
    }

    /// The axes stay, with length 1.
    pub(crate) fn reduce(self, reduction: Reduction, axes: Self) -> Self {
        self.call.apply(
            crate::ops::Reduce { reduction, keeps_axes: true, none_is_all: false },
            &[self, axes],
        )
    }

    pub(crate) fn matmul(self, other: Self) -> Self {
        self.call.build(|graph| graph.matmul(self.node, other.node))
    }

    /// Itself, but a run fails with this message unless the condition holds.
    pub(crate) fn require(self, condition: Self, rule: &str) -> Self {
        match condition.scalar() {
            Some(holds) if holds.is_true() => self,
            _ => self.call.apply(Require(rule.to_owned()), &[self, condition]),
        }
    }

    pub(crate) fn control(self, control: Control, others: &[Self]) -> Self {
        let inputs: Vec<_> = [self].iter().chain(others).map(|input| input.node).collect();
        self.call.build(|graph| graph.control(control, &inputs))
    }
}

/// What is known of it.
impl Expression<'_> {
    pub(crate) fn element(self) -> Type {
        self.call.ask(|graph| Some(graph[self.node].element)).unwrap_or(Type::F32)
    }

    pub(crate) fn rank(self) -> Option<usize> {
        self.call.ask(|graph| graph.rank(self.node))
    }

    /// For an operator whose meaning depends on it.
    pub(crate) fn known_rank(self) -> usize {
        self.call.supports(self.rank().is_some(), "an input whose number of axes is not known");
        self.rank().unwrap_or(0)
    }

    pub(crate) fn count(self) -> Option<usize> {
        self.call.ask(|graph| graph[self.node].outline.count())
    }

    pub(crate) fn scalar(self) -> Option<Scalar> {
        self.call.ask(|graph| graph.scalar_of(self.node))
    }

    pub(crate) fn is_constant(self) -> bool {
        self.call.ask(|graph| graph.constant_of(self.node).map(drop)).is_some()
    }
}

/// Shapes and views.
impl Expression<'_> {
    pub(crate) fn shape(self) -> Self {
        self.call.build(|graph| graph.shape(self.node))
    }

    /// The length of an axis, as a number.
    pub(crate) fn length(self, axis: i64) -> Self {
        self.shape().pick(0, axis)
    }

    /// Its axes from one on, as a list.
    pub(crate) fn axes_from(self, axis: i64) -> Self {
        self.shape().length(0).positions().part(0, axis, i64::MAX)
    }

    /// 0, 1, 2 and so on, below this number.
    pub(crate) fn positions(self) -> Self {
        let [start, step] = [0, 1].map(|value| self.call.number(value, self.element()));
        self.call.apply(Range, &[start, self, step])
    }

    pub(crate) fn reshape(self, parts: &[Self]) -> Self {
        let shape = self.call.joined(parts);
        self.call.build(|graph| graph.reshape(self.node, shape.node))
    }

    /// A 0 keeps that axis.
    pub(crate) fn reshape_to(self, shape: &[i64]) -> Self {
        self.call.build(|graph| graph.reshape_to(self.node, shape))
    }

    pub(crate) fn flatten(self, start: i64, end: Option<i64>) -> Self {
        self.call.apply(Flatten { start, end }, &[self])
    }

    pub(crate) fn flat(self) -> Self {
        if self.rank() == Some(1) { self } else { self.flatten(0, None) }
    }

    /// Without axes, which needs it to have one element.
    pub(crate) fn lone(self) -> Self {
        self.call.build(|graph| graph.lone(self.node))
    }

    pub(crate) fn unsqueeze(self, axes: &[i64]) -> Self {
        self.call.apply(Unsqueeze, &[self, self.call.list(axes)])
    }

    pub(crate) fn squeeze(self, axes: &[i64]) -> Self {
        self.call.apply(Squeeze, &[self, self.call.list(axes)])
    }

    pub(crate) fn permute(self, axes: &[i64]) -> Self {
        self.call.build(|graph| graph.permute(self.node, axes))
    }

    /// With its last two axes swapped.
    pub(crate) fn transposed(self) -> Self {
        self.permute(&[-1, -2])
    }

    pub(crate) fn pick(self, axis: i64, index: impl Term) -> Self {
        self.gather(axis, self.call.index(index))
    }

    pub(crate) fn gather(self, axis: i64, indices: Self) -> Self {
        self.call.build(|graph| graph.gather(self.node, axis, indices.node))
    }

    /// The positions `start..end` of an axis, by Python's rules.
    pub(crate) fn part(self, axis: i64, start: impl Term, end: impl Term) -> Self {
        let call = self.call;
        call.apply(
            Slice,
            &[self, call.index(start), call.index(end), call.index(axis), call.index(1)],
        )
    }

    pub(crate) fn reversed(self, axis: i64) -> Self {
        self.call.build(|graph| graph.slice(self.node, axis, [-1, i64::MIN, -1]))
    }

    pub(crate) fn broadcast(self, shape: Self) -> Self {
        self.call.apply(Broadcast, &[self, shape])
    }

    /// A list, shaped so that it broadcasts along an axis of `like`.
    pub(crate) fn along(self, axis: i64, like: Self) -> Self {
        self.call.build(|graph| graph.along(self.node, axis, like.node))
    }
}
