//! The nodes that callers can add.

use isolane::{Binary, Conv2d, Coordinates, Interpolation, Norm, PadMode, Reduction, Unary};

use super::{Dimension, Graph, Node, Port};
use crate::array::Constant;
use crate::error::{Quoted, error};
use crate::ops::{self, Aspect, Fill, Layer, Outline};
use crate::{ArrayView, Conv, Element, Pool, Result, Type};

impl Graph {
    /// Gives the nodes that are added from now on this name, for errors and profiles.
    pub fn name_next(&mut self, name: &str) {
        self.origin = format!("node {}", Quoted(name)).into();
    }

    /// An input with that shape, or with any.
    pub fn input(
        &mut self,
        name: &str,
        element: Type,
        shape: Option<&[Dimension]>,
    ) -> Result<Node> {
        let port = Port { name: name.to_owned(), element, shape: shape.map(<[_]>::to_vec) };
        let outline = port.outline(None)?;
        self.inputs.push(port);
        self.add_input(self.inputs.len() - 1, outline)
    }

    /// A copy of an array.
    pub fn constant(&mut self, array: ArrayView<'_>) -> Result<Node> {
        self.add_own_constant(Constant::of_bytes(
            array.element_type(),
            array.shape(),
            array.bytes(),
        )?)
    }

    /// Makes a node the next output.
    pub fn output(&mut self, name: &str, node: Node) -> Result<()> {
        let element = self.types(&[node])?[0];
        let shape = match &self[node].outline {
            Outline::Exact(shape) => Some(shape.iter().map(|&len| len.into()).collect()),
            outline => outline.rank().map(|rank| vec![Dimension::Open(String::new()); rank]),
        };
        self.outputs.push((Port { name: name.to_owned(), element, shape }, node));
        Ok(())
    }

    /// A function of each element.
    pub fn unary(&mut self, unary: Unary, x: Node) -> Result<Node> {
        self.apply(ops::Map(unary), &[x])
    }

    /// An operation on the elements of two operands, which have one type and broadcast. A comparison
    /// gives `Bool`.
    pub fn binary(&mut self, binary: Binary, a: Node, b: Node) -> Result<Node> {
        self.apply(ops::Combine(binary), &[a, b])
    }

    /// `a` where the condition is true, and else `b`. All three broadcast.
    pub fn select(&mut self, condition: Node, a: Node, b: Node) -> Result<Node> {
        self.apply(ops::Select, &[condition, a, b])
    }

    /// Each element as another type, by the rules of [`isolane::Step::Cast`].
    pub fn cast(&mut self, x: Node, element: Type) -> Result<Node> {
        if self.types(&[x])?[0] == element { Ok(x) } else { self.apply(ops::Cast(element), &[x]) }
    }

    /// [`isolane::quantize`] of f32, to the zero point's type. The scale and the zero point broadcast to `x`.
    pub fn quantize(&mut self, x: Node, scale: Node, zero_point: Node) -> Result<Node> {
        self.apply(ops::Quantize, &[x, scale, zero_point])
    }

    /// [`isolane::dequantize`] of bytes or `i32`, likewise. With fast numerics, a convolution or a product
    /// of dequantized bytes and dequantized constant weights runs in int8.
    pub fn dequantize(&mut self, x: Node, scale: Node, zero_point: Node) -> Result<Node> {
        self.apply(ops::Dequantize, &[x, scale, zero_point])
    }

    /// A convolution of f32 or f16. The weights are OIHW, or IOHW if it is transposed.
    ///
    /// Weights that are not constant are packed anew in each run.
    pub fn conv(&mut self, x: Node, weights: Node, bias: Option<Node>, conv: Conv) -> Result<Node> {
        let bias = bias.map_or_else(|| self.number(0, Type::F32), Ok)?;
        self.apply(conv, &[x, weights, bias])
    }

    /// A layer that is planned already, over two spatial axes. It keeps its bits and its back end.
    pub fn layer<In, Out>(
        &mut self,
        x: Node,
        residual: Option<Node>,
        plan: &Conv2d<In, Out>,
    ) -> Result<Node>
    where
        In: isolane::Element + Element,
        Out: isolane::Element + Element,
    {
        self.apply(Layer::new(plan.clone(), 2), &[&[x], residual.as_slice()].concat())
    }

    /// Pools images of f32, f16 or bytes.
    pub fn pool(&mut self, x: Node, pool: Pool) -> Result<Node> {
        self.apply(pool, &[x])
    }

    /// A matrix product by NumPy's rules. A constant right matrix is packed once.
    pub fn matmul(&mut self, a: Node, b: Node) -> Result<Node> {
        self.apply(ops::Product, &[a, b])
    }

    /// [`isolane::Operator::Attention`] of queries, keys and values.
    pub fn attention(
        &mut self,
        [queries, keys, values]: [Node; 3],
        mask: Option<Node>,
        scale: f32,
    ) -> Result<Node> {
        let keys = self.permute(keys, &[-1, -2])?;
        self.apply(ops::Attention(scale), &[&[queries, keys, values], mask.as_slice()].concat())
    }

    /// Reduces these axes, which stay with length 1.
    pub fn reduce(&mut self, reduction: Reduction, x: Node, axes: &[i64]) -> Result<Node> {
        let axes = self.list(axes)?;
        self.apply(ops::Reduce { reduction, keeps_axes: true, none_is_all: false }, &[x, axes])
    }

    /// The softmax along an axis.
    pub fn softmax(&mut self, x: Node, axis: i64) -> Result<Node> {
        self.apply(ops::Softmax { axis, is_log: false }, &[x])
    }

    /// [`isolane::Operator::Normalize`]. `affine` is empty, or the scale and perhaps the bias.
    pub fn normalize(
        &mut self,
        norm: Norm,
        x: Node,
        affine: &[Node],
        epsilon: f32,
    ) -> Result<Node> {
        self.apply(ops::Normalize { norm, from_end: false, epsilon }, &[&[x], affine].concat())
    }

    /// Resizes to a list that has an entry for each axis: of scales if they are floats, and else of sizes.
    pub fn resize(
        &mut self,
        x: Node,
        list: Node,
        interpolation: Interpolation,
        coordinates: Coordinates,
    ) -> Result<Node> {
        self.apply(
            ops::Resize { interpolation, coordinates, axes: None, aspect: Aspect::Stretch },
            &[x, list],
        )
    }

    /// The lengths of its axes, as a list of `i64`.
    pub fn shape(&mut self, x: Node) -> Result<Node> {
        self.apply(ops::ShapeOf, &[x])
    }

    /// The same elements in the shape that a list of integers gives. One may be -1, for the rest.
    pub fn reshape(&mut self, x: Node, shape: Node) -> Result<Node> {
        self.apply(ops::Reshape { zero_keeps: false }, &[x, shape])
    }

    /// Puts these axes last, in this order. If all are listed, `axes[i]` becomes axis `i`.
    pub fn permute(&mut self, x: Node, axes: &[i64]) -> Result<Node> {
        self.apply(ops::Permute(Some(axes.to_vec())), &[x])
    }

    /// Python's `start:end:step` along an axis.
    pub fn slice(&mut self, x: Node, axis: i64, [start, end, step]: [i64; 3]) -> Result<Node> {
        let inputs =
            [x, self.list(&[start])?, self.list(&[end])?, self.list(&[axis])?, self.list(&[step])?];
        self.apply(ops::Slice, &inputs)
    }

    /// Joins arrays along an axis.
    pub fn concat(&mut self, axis: i64, parts: &[Node]) -> Result<Node> {
        self.apply(ops::Concat(axis), parts)
    }

    /// Adds so many elements before and after each axis. A negative amount crops, and the constant is 0.
    pub fn pad(&mut self, x: Node, amounts: &[[i64; 2]], mode: PadMode) -> Result<Node> {
        let fill = match mode {
            PadMode::Constant => Fill::Constant,
            PadMode::Edge => Fill::Edge,
            PadMode::Reflect => Fill::Reflect,
            _ => return Err(error!(Unsupported, "graphs do not pad by {mode:?}")),
        };
        let at = |end: usize| amounts.iter().map(move |pair| pair[end]);
        let amounts: Vec<_> = at(0).chain(at(1)).collect();
        let inputs = [x, self.number(0, self.types(&[x])?[0])?, self.list(&amounts)?];
        self.apply(ops::Pad(fill), &inputs)
    }

    /// Replaces an axis by those of the indices. A negative index counts from the end.
    pub fn gather(&mut self, x: Node, axis: i64, indices: Node) -> Result<Node> {
        self.types(&[indices])?;
        match self.rank(indices) {
            Some(0) => self.pick(x, axis, indices),
            _ => self.apply(ops::Gather(axis), &[x, indices]),
        }
    }
}
