//! Numeric: activations that exporters spell out.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use isolane::{Activation, Binary, Unary};

use super::rewriter::{Product, Rewriter, either_order, is_near, operands_of};
use crate::ops::Op;
use crate::{Node, Result};

/// Small powers as multiplications.
pub(super) fn power(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let Some([x, exponent]) = operands_of(op, inputs, Binary::Pow) else { return Ok(None) };
    match graph.number_beside(exponent, x) {
        Some(2.0) => graph.multiply(x, x).map(Some),
        Some(3.0) => graph.multiply(x, x).and_then(|square| graph.multiply(square, x)).map(Some),
        _ => Ok(None),
    }
}

/// A value times a function of it, in any order and with any grouping. Also the hard sigmoid alone.
pub(super) fn gated(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let Some(Product { number, factors }) = graph.product(op, inputs) else { return Ok(None) };
    let element = graph[inputs[0]].element;
    let found = match *factors {
        _ if !element.is_native_float() => None,
        [gate] => {
            ramp_of(graph, gate).map(|x| (Activation::HardSigmoid(1.0 / 6.0, 0.5), 1.0 / 6.0, x))
        }
        [a, b] => either_order([a, b]).find_map(|[x, gate]| {
            gate_of(graph, gate, x).map(|(activation, needed)| (activation, needed, x))
        }),
        _ => None,
    };
    let found = found.filter(|&(_, needed, _)| is_near(number, needed, element));
    found.map(|(activation, _, x)| graph.activate(activation, x)).transpose()
}

/// The `x` of `clamp(x + 3, 0, 6)`.
fn ramp_of(graph: &Rewriter, node: Node) -> Option<Node> {
    let (Activation::Clamp(0.0, 6.0) | Activation::Relu6, shifted) = graph.as_activation(node)?
    else {
        return None;
    };
    graph.as_shifted(shifted).filter(|&(_, shift)| shift == 3.0).map(|(x, _)| x)
}

/// The activation that `x * gate` is, once multiplied by the number.
fn gate_of(graph: &Rewriter, gate: Node, x: Node) -> Option<(Activation, f64)> {
    match graph.as_activation(gate) {
        Some((Activation::Sigmoid, of)) if of == x => return Some((Activation::Silu, 1.0)),
        Some((Activation::HardSigmoid(slope, 0.5), of))
            if of == x && is_near(slope.into(), 1.0 / 6.0, graph[x].element) =>
        {
            return Some((Activation::HardSwish, 1.0));
        }
        _ if ramp_of(graph, gate) == Some(x) => return Some((Activation::HardSwish, 1.0 / 6.0)),
        _ => {}
    }
    let (curve, _) = graph.as_shifted(gate).filter(|&(_, shift)| shift == 1.0)?;
    if let Some(scaled) = graph.as_unary(curve, Unary::Erf) {
        return graph.is_product(scaled, FRAC_1_SQRT_2, &[x]).then_some((Activation::Gelu, 0.5));
    }
    let scaled = graph.as_unary(curve, Unary::Tanh)?;
    let is_cubic = |sum: Node| {
        let mut terms = graph.as_binary(sum, Binary::Add).into_iter().flat_map(either_order);
        terms.any(|[linear, cubic]| linear == x && graph.is_product(cubic, 0.044_715, &[x; 3]))
    };
    let sum = graph.op_of(scaled)?.1.iter().copied().find(|&operand| is_cubic(operand))?;
    graph.is_product(scaled, FRAC_2_PI.sqrt(), &[sum]).then_some((Activation::GeluTanh, 0.5))
}
