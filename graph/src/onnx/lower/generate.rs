//! Operators that make values from shapes and positions.

use std::f64::consts::TAU;

use super::{Call, Expression};
use crate::Type;
use crate::onnx::proto::AttributeKind;
use crate::ops::Uniform;

pub(super) fn constant(call: &Call) -> Expression<'_> {
    let value = (call.tensor("value"))
        .or_else(|| call.integer("value_int").map(|value| call.index(value)))
        .or_else(|| call.integers("value_ints").map(|values| call.list(values)))
        .or_else(|| {
            call.attribute("value_float", AttributeKind::Float)
                .map(|it| call.number(f64::from(it.float), Type::F32))
        })
        .or_else(|| call.floats("value_floats").map(|values| call.float_list(values)));
    call.supports(value.is_some(), "a constant that is sparse or holds strings");
    value.unwrap_or_else(|| call.index(0))
}

pub(super) fn constant_of_shape(call: &Call) -> Expression<'_> {
    call.tensor("value")
        .map_or(call.number(0, Type::F32), Expression::lone)
        .broadcast(call.input(0))
}

pub(super) fn shape(call: &Call) -> Expression<'_> {
    match (call.input(0).shape(), call.integer("start"), call.integer("end")) {
        (shape, None, None) => shape,
        (shape, start, end) => shape.part(0, start.unwrap_or(0), end.unwrap_or(i64::MAX)),
    }
}

/// For each place in its matrices, the column less the row.
fn diagonals(x: Expression<'_>) -> Expression<'_> {
    x.length(-1).positions() - x.length(-2).positions().unsqueeze(&[1])
}

pub(super) fn eye_like(call: &Call) -> Expression<'_> {
    let x = call.input(0);
    diagonals(x)
        .equals(call.integer("k").unwrap_or(0))
        .cast(call.element("dtype").unwrap_or(x.element()))
}

pub(super) fn triangle(call: &Call) -> Expression<'_> {
    let (x, first) = (call.input(0), call.optional(1).map_or(call.index(0), Expression::lone));
    let is_kept = if call.flag("upper", true) {
        first.at_most(diagonals(x))
    } else {
        diagonals(x).at_most(first)
    };
    is_kept.select(x, 0)
}

pub(super) fn one_hot(call: &Call) -> Expression<'_> {
    let ([indices, depth, values], axis) = (call.first(), call.integer("axis").unwrap_or(-1));
    let (indices, depth) =
        (indices.cast(Type::I64).unsqueeze(&[axis]), depth.cast(Type::I64).lone());
    let indices = indices.below(0).select(indices + depth, indices);
    indices
        .equals(depth.positions().along(axis, indices))
        .select(values.pick(0, 1), values.pick(0, 0))
}

/// The shape and the type of random values.
fn form(call: &Call, is_like: bool) -> (Expression<'_>, Type) {
    let (shape, element) = match is_like {
        true => (call.input(0).shape(), call.input(0).element()),
        false => (call.list(call.needs("shape", call.integers("shape"))), Type::F32),
    };
    (shape, call.element("dtype").unwrap_or(element))
}

/// The node's own seed takes the place of its stream.
fn units<'a>(call: &'a Call, shape: Expression<'a>, draw: i64) -> Expression<'a> {
    let stream = call
        .attribute("seed", AttributeKind::Float)
        .map_or(call.stream, |seed| seed.float.to_bits());
    let keys = [shape, call.index(i64::from(stream)), call.index(draw)];
    let trips = call.trips.iter().map(|&node| Expression { call, node });
    call.apply(Uniform, &keys.into_iter().chain(trips).collect::<Vec<_>>())
}

pub(super) fn uniform(call: &Call, is_like: bool) -> Expression<'_> {
    let ((shape, element), low) = (form(call, is_like), call.float("low", 0.0));
    (units(call, shape, 0) * f64::from(call.float("high", 1.0) - low) + f64::from(low))
        .cast(element)
}

/// By the method of Box and Muller.
pub(super) fn normal(call: &Call, is_like: bool) -> Expression<'_> {
    let (shape, element) = form(call, is_like);
    let radius = ((-units(call, shape, 0) + 1.0).log() * -2.0).sqrt();
    let values = radius * (units(call, shape, 1) * TAU).cos();
    (values * f64::from(call.float("scale", 1.0)) + f64::from(call.float("mean", 0.0)))
        .cast(element)
}
