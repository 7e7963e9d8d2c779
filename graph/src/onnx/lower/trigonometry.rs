//! Inverse and hyperbolic functions, by formulas that neither cancel nor overflow early.

use std::f64::consts::LN_2;

use isolane::Unary;

use super::Expression;

/// From here on, adding 1 to a square changes nothing even in f64.
const LARGE: f64 = 1e9;

pub(super) fn asin(x: Expression<'_>) -> Expression<'_> {
    (x / ((-x + 1.0) * (x + 1.0)).sqrt()).map(Unary::Atan)
}

pub(super) fn acos(x: Expression<'_>) -> Expression<'_> {
    ((-x + 1.0) / (x + 1.0)).sqrt().map(Unary::Atan) * 2.0
}

pub(super) fn cosh(x: Expression<'_>) -> Expression<'_> {
    let root = (x.abs() * 0.5).exp();
    root * 0.5 * root + (root * root).reciprocal() * 0.5
}

pub(super) fn sinh(x: Expression<'_>) -> Expression<'_> {
    x.tanh() * cosh(x)
}

/// `log(1 + x)`, corrected for the rounding of the sum.
fn log_1p(x: Expression<'_>) -> Expression<'_> {
    let sum = x + 1.0;
    sum.log() + sum.above(LARGE).select(0, (x - (sum - 1.0)) / sum)
}

pub(super) fn asinh(x: Expression<'_>) -> Expression<'_> {
    let size = x.abs();
    let moderate = log_1p(size + x * x / ((x * x + 1.0).sqrt() + 1.0));
    size.above(LARGE).select(size.log() + LN_2, moderate) * x.map(Unary::Sign)
}

pub(super) fn acosh(x: Expression<'_>) -> Expression<'_> {
    x.above(LARGE).select(x.log() + LN_2, log_1p(x - 1.0 + (x - 1.0).sqrt() * (x + 1.0).sqrt()))
}

pub(super) fn atanh(x: Expression<'_>) -> Expression<'_> {
    log_1p(x.abs() * 2.0 / (-x.abs() + 1.0)) * 0.5 * x.map(Unary::Sign)
}
