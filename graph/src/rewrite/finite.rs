//! Whether constants can be a layer's weights.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use isolane::{bf16, f16};
use prost::bytes::Bytes;

use crate::array::{Layout, Operand};
use crate::ops::{Decode, Op};
use crate::{Element, Graph, Node, Type};

/// What has been found, by a constant's memory, offset and layout, since thousands of layers may share one.
/// The weak pointer keeps that address from being used again.
pub(super) type Finite = RefCell<HashMap<(*const Bytes, usize, Layout), (Weak<Bytes>, bool)>>;

/// Whether it is a constant without infinities and NaNs, or is decoded from such.
pub(super) fn is_finite((graph, known): (&Graph, &Finite), node: Node) -> bool {
    let (node, are_finite): (_, fn(&Operand<'_>) -> bool) = match graph.op_of(node) {
        Some((Op::Decode(Decode::Bf16), &[bits])) => (bits, are_finite_bf16),
        Some((Op::Decode(_), parts)) => {
            return parts
                .iter()
                .all(|&part| graph.constant_of(part).is_some() && is_finite((graph, known), part));
        }
        _ => (node, are_finite),
    };
    graph.constant_of(node).is_some_and(|constant| {
        let values = constant.operand().distinct();
        let values = values.with(values.layout.permuted(values.layout.order()));
        let key = (Arc::as_ptr(&constant.memory), constant.offset, values.layout);
        let check = || (Arc::downgrade(&constant.memory), are_finite(&values));
        known.borrow_mut().entry(key).or_insert_with(check).1
    })
}

fn are_finite_bf16(bits: &Operand<'_>) -> bool {
    bits.layout.is_dense() && all(bits.values(), |bits| bf16::from_bits(bits).is_finite())
}

fn all<T: Element>(values: &[T], is_finite: impl Fn(T) -> bool) -> bool {
    // Without an early exit it runs in vectors.
    values.iter().fold(true, |all, &value| all & is_finite(value))
}

fn are_finite(values: &Operand<'_>) -> bool {
    match values.element {
        Type::F32 if values.layout.is_dense() => all(values.values(), f32::is_finite),
        Type::F16 if values.layout.is_dense() => all(values.values(), f16::is_finite),
        element => !element.is_float() || values.scalars().all(|value| value.float().is_finite()),
    }
}
