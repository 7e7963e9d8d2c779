//! Exponentials. The reference shares their constants, and their operations may never change.

use core::f32::consts::LOG2_E;

use crate::simd::floats::Vector;
use crate::simd::several::Several;

/// Below the first `1 + exp(-x)` is infinite, and above the second it is 1.
pub const RANGE: [f32; 2] = [-89.0, 20.0];

/// Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
pub const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// ln 2 in two parts.
pub const LN_2: [f32; 2] = [core::f32::consts::LN_2, -1.904_654_2e-9];

/// The polynomial nearest to `exp(-r)` for `|r| <= ln 2 / 2`, from the highest power down.
pub const POLYNOMIAL: [f32; 6] =
    [-0.008_290_229, 0.041_898_392, -0.166_676_4, 0.499_991_45, -0.999_999_7, 1.0];

/// `1 + 2^n * exp(-r)`, where `r = x + n ln 2`, for `x` from the start of [`RANGE`] up.
#[cfg_attr(optimized, inline(always))]
pub(super) fn one_plus_exp_of_minus<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let x = x.at_most(RANGE[1]);
    let rounded = x.mul_add(-LOG2_E, ROUNDER);
    let (power, n) = (rounded.low_bits_as_exponent(), rounded - ROUNDER);
    n.mul_add(LN_2[1], n.mul_add(LN_2[0], x)).polynomial(POLYNOMIAL).mul_add(power, 1.0)
}

/// Below the first `exp` is 0, and above the second it is infinite.
pub const EXP_RANGE: [f32; 2] = [-104.0, 89.0];

/// The polynomial nearest to `exp(r)` for `|r| <= ln 2 / 2`.
pub const EXP: [f32; 7] =
    [0.001_382_073_9, 0.008_368_676, 0.041_668_266, 0.166_665_21, 0.499_999_94, 1.0, 1.0];

/// The polynomial nearest to `2^f` for `|f| <= 1 / 2`.
#[expect(clippy::approx_constant, reason = "it is fitted, and only near ln 2")]
pub const EXP2: [f32; 6] =
    [0.001_326_940_3, 0.009_671_294, 0.055_507_112, 0.240_222_47, 0.693_147, 1.0];

/// From here down `decay` is 0.
pub const DECAYED: f32 = -88.0;

/// The power of two is applied in halves, so that the result can be subnormal or overflow.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn exp<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let x = x.at_least(EXP_RANGE[0]).at_most(EXP_RANGE[1]);
    let n = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    let half = n.mul_add(0.5, ROUNDER);
    let rest = n - (half - ROUNDER) + ROUNDER;
    r.polynomial(EXP) * half.low_bits_as_exponent() * rest.low_bits_as_exponent()
}

/// `-2^x` for `x` from -127, where it is 0, to 0. The sign costs nothing here.
#[cfg_attr(optimized, inline(always))]
pub(super) fn minus_exp2<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    // The ninth bit of the rounded sum is shifted into the sign.
    const SIGNED: f32 = ROUNDER + 256.0;
    let rounded = x + SIGNED;
    (x - (rounded - SIGNED)).polynomial(EXP2) * rounded.low_bits_as_exponent()
}

/// `exp(x)` for `x <= 0`, as softmax takes it. A result below 2^-126 may become 0.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn decay<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let x = x.at_least(DECAYED);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let fraction = x.mul_add(LOG2_E, x.constant(ROUNDER) - rounded);
    fraction.polynomial(EXP2) * rounded.low_bits_as_exponent()
}
