//! The hyperbolic tangent. The reference shares its constants, and its operations may never change.

use core::f32::consts::{LN_2, LOG2_E};

use super::exp::ROUNDER;
use crate::simd::floats::Vector;
use crate::simd::several::Several;

/// From here on the result is 1.
pub const SATURATED: f32 = 10.0;

/// Moves the cuts between the steps, so that results up to 1/4 come from the polynomial alone.
/// Without it the error there is 2.3 ulp.
pub const SHIFT: f32 = 0.085;

/// `(tanh(r) - r) / r^3` in powers of `r^2`, for `|r| <= 0.262`.
pub const POLYNOMIAL: [f32; 3] = [-0.051_180_873, 0.133_223_37, -0.333_332_1];

/// The addition theorem at `|x| = r + n ln 2 / 2`. The divisor is made from the rounded dividend, so
/// that their errors cancel where the quotient nears 1.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn tanh<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let a = x.magnitude().at_most(SATURATED);
    let rounded = (a - SHIFT).mul_add(2.0 * LOG2_E, ROUNDER);
    let (power, r) = (rounded.low_bits_as_exponent(), (rounded - ROUNDER).mul_add(-LN_2 / 2.0, a));
    let square = r * r;
    let t = square.polynomial(POLYNOMIAL).mul_add(square * r, r);
    let dividend = (power + 1.0).mul_add(t, power - 1.0);
    (dividend / (t.constant(1.0) - t).mul_add(2.0, dividend)).times_sign_of(x)
}
