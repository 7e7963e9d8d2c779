//! Operators as nodes.

use std::mem::take;

use isolane::{Activation, Binary, Coordinates, Interpolation, Norm, Reduction, Unary};
use isolane_graph::{Graph, Node};

use super::builder::{Builder, add_node};
use crate::fields::{load, unused};
use crate::models::dense::MODEL_TYPES;
use crate::operators::description::{RawOperator, take_activation};
use crate::operators::operations::{COORDINATES, OPERATIONS, Operation};
use crate::status::{Failure, Result, Status};

/// The operators that a graph has, with their options.
enum GraphOperator {
    Unary(Unary),
    Binary(Binary),
    Select,
    Reduce(Reduction, Vec<i64>),
    Softmax(i64),
    Normalize(Norm, f32),
    MatMul(Activation),
    Attention(f32),
    Resize(Interpolation, Coordinates),
    Gather(i64),
}

/// An axis that is too large must not wrap, and count from the end.
fn signed(axis: usize) -> i64 {
    axis.try_into().unwrap_or(i64::MAX)
}

/// Planning fuses it into the node before.
pub(super) fn activate(graph: &mut Graph, activation: Activation, x: Node) -> Result<Node> {
    match activation {
        Activation::None => Ok(x),
        _ => Ok(graph.unary(Unary::Activation(activation), x)?),
    }
}

impl GraphOperator {
    fn of(raw: &RawOperator) -> Result<Self> {
        unused("backend", raw.backend.addr(), "in a graph")?;
        let mut rest = *raw;
        let mut activation = || take_activation(&mut rest.activation, &mut rest.activation_args);
        let operator = match OPERATIONS.get("operation", raw.operation)? {
            Operation::Unary(Unary::Activation(_)) => Self::Unary(Unary::Activation(activation()?)),
            Operation::Unary(unary) => Self::Unary(unary),
            Operation::Binary(binary) => Self::Binary(binary),
            Operation::Select => Self::Select,
            Operation::Reduce(reduction) => {
                let axes = raw.take_axes(&mut rest)?.iter().copied().map(signed);
                Self::Reduce(reduction, axes.collect())
            }
            Operation::Softmax => Self::Softmax(signed(take(&mut rest.axis))),
            Operation::Normalize(norm) => {
                Self::Normalize(rest.take_norm(norm), take(&mut rest.epsilon))
            }
            Operation::MatMul => Self::MatMul(activation()?),
            Operation::Attention => Self::Attention(take(&mut rest.scale)),
            Operation::Resize(interpolation) => Self::Resize(
                rest.take_interpolation(interpolation),
                COORDINATES.get("coordinates", take(&mut rest.coordinates))?,
            ),
            Operation::Gather => Self::Gather(signed(take(&mut rest.axis))),
            Operation::Copy
            | Operation::Chain
            | Operation::Cast
            | Operation::LogSoftmax
            | Operation::DepthToSpace(_) => {
                let needed = "one that isolane_graph_operator takes";
                return Err(Failure::unsupported("operation", raw.operation, needed));
            }
        };
        rest.check_all_taken().map(|()| operator)
    }

    fn add(&self, graph: &mut Graph, inputs: &[Node]) -> Result<Node> {
        Ok(match (self, inputs) {
            (&Self::Unary(unary), &[x]) => graph.unary(unary, x)?,
            (&Self::Binary(binary), &[a, b]) => graph.binary(binary, a, b)?,
            (Self::Select, &[condition, a, b]) => graph.select(condition, a, b)?,
            (Self::Reduce(reduction, axes), &[x]) => graph.reduce(*reduction, x, axes)?,
            (&Self::Softmax(axis), &[x]) => graph.softmax(x, axis)?,
            (&Self::Normalize(norm, epsilon), [x, affine @ ..]) if affine.len() <= 2 => {
                graph.normalize(norm, *x, affine, epsilon)?
            }
            (&Self::MatMul(activation), &[a, b]) => {
                let product = graph.matmul(a, b)?;
                activate(graph, activation, product)?
            }
            (&Self::Attention(scale), &[queries, keys, values] | &[queries, keys, values, _]) => {
                graph.attention([queries, keys, values], inputs.get(3).copied(), scale)?
            }
            (&Self::Resize(interpolation, coordinates), &[x, list]) => {
                graph.resize(x, list, interpolation, coordinates)?
            }
            (&Self::Gather(axis), &[x, indices]) => graph.gather(x, axis, indices)?,
            _ => return Err(Failure::argument("count", inputs.len(), self.input_counts())),
        })
    }

    fn input_counts(&self) -> &'static str {
        match self {
            Self::Unary(_) | Self::Reduce(..) | Self::Softmax(_) => "1",
            Self::Binary(_) | Self::MatMul(_) | Self::Resize(..) | Self::Gather(_) => "2",
            Self::Select => "3",
            Self::Normalize(..) => "1, 2 or 3",
            Self::Attention(_) => "3 or 4",
        }
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_operator(
    graph: *mut Builder,
    description: *const RawOperator,
    inputs: *const u32,
    count: usize,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |call, graph, nodes| {
            let operator = GraphOperator::of(&load("description", description)?)
                .map_err(Failure::about("the operator"))?;
            operator.add(graph, &nodes.list(call, "inputs", inputs, count)?)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_cast(
    graph: *mut Builder,
    x: u32,
    element: i32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |_, graph, nodes| {
            Ok(graph.cast(nodes.get("x", x)?, MODEL_TYPES.get("type", element)?)?)
        })
    }
}
