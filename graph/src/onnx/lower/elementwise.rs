//! Operators on each element that are more than one primitive.

use isolane::{Activation, Binary, Unary};

use super::{Call, Expression};
use crate::Type;

/// These concern 8-bit floats alone.
const NARROWING: [&str; 2] = ["saturate", "round_mode"];

pub(super) fn cast(call: &Call) -> Expression<'_> {
    call.pass_over(&NARROWING);
    let element = call.element("to");
    call.check(element.is_some(), "it needs the attribute `to`");
    call.input(0).cast(element.unwrap_or(Type::F32))
}

pub(super) fn cast_like(call: &Call) -> Expression<'_> {
    call.pass_over(&NARROWING);
    call.input(0).cast(call.input(1).element())
}

pub(super) fn fold(call: &Call, binary: Binary) -> Expression<'_> {
    call.all()[1..].iter().fold(call.input(0), |result, &next| result.combine(binary, next))
}

pub(super) fn rounded(call: &Call, unary: Unary) -> Expression<'_> {
    let x = call.input(0);
    if x.element().is_float() { x.map(unary) } else { x }
}

pub(super) fn relu(call: &Call) -> Expression<'_> {
    let x = call.input(0);
    if x.element().is_float() { x.activate(Activation::Relu) } else { x.max(0) }
}

pub(super) fn power(call: &Call) -> Expression<'_> {
    let [base, exponent] = call.first();
    let shared = match [base, exponent].map(|it| it.element()) {
        [own, other] if own == other || own == Type::F32 && other != Type::F64 => own,
        [own, other] if own.is_integer() && other.is_integer() => Type::I64,
        _ => Type::F64,
    };
    base.cast(shared).combine(Binary::Pow, exponent.cast(shared)).cast(base.element())
}

pub(super) fn clip(call: &Call) -> Expression<'_> {
    let x = call.input(0);
    let [low, high] = match call.opset {
        ..11 => [("min", f32::MIN), ("max", f32::MAX)].map(|(name, bound)| {
            Some(call.number(f64::from(call.float(name, bound)), x.element()))
        }),
        _ => [1, 2].map(|index| call.optional(index).map(Expression::lone)),
    };
    let known = |bound: Option<Expression<'_>>, open: f32| {
        bound.map_or(Some(open), |it| Some(it.scalar()?.float() as f32))
    };
    match (known(low, f32::NEG_INFINITY), known(high, f32::INFINITY)) {
        (Some(low), Some(high)) if low <= high && x.element().is_native_float() => {
            x.activate(Activation::Clamp(low, high))
        }
        _ => {
            let raised = low.map_or(x, |low| x.max(low));
            let clipped = high.map_or(raised, |high| raised.min(high));
            // A zero becomes +0, as with bounds that are constant.
            if x.element().is_float() { clipped + 0.0 } else { clipped }
        }
    }
}

pub(super) fn selu(call: &Call, alpha: f32, gamma: f32) -> Expression<'_> {
    call.input(0).widened(|x| {
        let curve = x.below(0).select((x.exp() - 1.0) * f64::from(alpha), x);
        if gamma == 1.0 { curve } else { curve * f64::from(gamma) }
    })
}

pub(super) fn celu(call: &Call) -> Expression<'_> {
    let alpha = f64::from(call.float("alpha", 1.0));
    call.input(0).widened(|x| x.max(0) + (((x / alpha).exp() - 1.0) * alpha).min(0))
}

pub(super) fn swish(call: &Call, alpha: f32) -> Expression<'_> {
    let scaled = |x| if alpha == 1.0 { x } else { x * f64::from(alpha) };
    call.input(0).widened(|x| x * scaled(x).activate(Activation::Sigmoid))
}

/// `log(1 + exp(x))`, which neither overflows nor loses a small result.
pub(super) fn softplus(x: Expression<'_>) -> Expression<'_> {
    let small = (-x.abs()).exp();
    let sum = small + 1.0;
    x.max(0) + sum.log() + (small - (sum - 1.0)) / sum
}

pub(super) fn shrink(call: &Call) -> Expression<'_> {
    let [bias, bound] = [call.float("bias", 0.0), call.float("lambd", 0.5)].map(f64::from);
    call.input(0).widened(|x| x.below(-bound).select(x + bias, x.above(bound).select(x - bias, 0)))
}

pub(super) fn is_infinite(call: &Call) -> Expression<'_> {
    let x = call.input(0);
    let sides = [("detect_negative", f64::NEG_INFINITY), ("detect_positive", f64::INFINITY)];
    // Nothing equals a NaN.
    let [below, above] =
        sides.map(|(name, side)| x.equals(if call.flag(name, true) { side } else { f64::NAN }));
    below | above
}

pub(super) fn dropout(call: &Call) -> Vec<Expression<'_>> {
    call.pass_over(&["ratio", "seed"]);
    let (x, _ratio) = (call.input(0), call.optional(1));
    let is_training =
        call.optional(2).is_some_and(|mode| mode.scalar().is_none_or(|mode| mode.is_true()));
    call.supports(!is_training, "training");
    vec![
        x,
        call.number(1, if call.opset < 10 { x.element() } else { Type::Bool }).broadcast(x.shape()),
    ]
}
