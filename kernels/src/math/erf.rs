//! The error function and GELU. The reference shares their constants, and their operations may never
//! change.

use super::exp::{minus_exp2, one_plus_exp_of_minus};
use crate::simd::floats::Vector;
use crate::simd::several::Several;

/// `erf(a) / a - 1` in powers of `a^2`, for `a < 1`.
pub const NEAR_ZERO: [f32; 7] = [
    7.806_903e-5,
    -0.000_799_785_3,
    0.005_187_162,
    -0.026_853_347,
    0.112_835_79,
    -0.376_126_26,
    0.128_379_17,
];

/// From here on the error function rounds to 1.
pub const SATURATED: f32 = 4.0;

/// `log2(1 - erf(a))` from 1 to there.
pub const TAIL: [f32; 7] = [
    0.000_222_512_71,
    -0.003_807_331_4,
    0.029_764_323,
    -0.145_197_21,
    -0.924_645_9,
    -1.623_694_8,
    -0.001_058_338_9,
];

/// `log2` of the chance that a normal variable exceeds `a`, fitted where that chance matters.
pub const NORMAL_TAIL: [f32; 9] = [
    -1.429_639_2e-6,
    2.357_878e-5,
    -0.000_117_318_006,
    -0.000_285_706_57,
    0.007_232_084_4,
    -0.052_593_607,
    -0.459_182_86,
    -1.151_107_3,
    -1.0,
];

/// Here that polynomial is -127, whose power `minus_exp2` takes for 0.
pub const NORMAL_END: f32 = 10.868;

/// Twice the argument of the tanh in GELU's other form, over `x`, in powers of `x^2`.
pub const TANH_FORM: [f32; 2] = [0.071_354_814, 1.595_769_2];

/// Here that is just above -89, and the result is 0.
pub const TANH_FORM_START: f32 = -10.07;

#[cfg_attr(optimized, inline(always))]
pub(crate) fn erf<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let a = x.magnitude().at_most(SATURATED);
    let near_zero = (a * a).polynomial(NEAR_ZERO).mul_add(a, a);
    a.if_less(1.0, near_zero, minus_exp2(a.polynomial(TAIL)) + 1.0).times_sign_of(x)
}

/// The first half of [`gelu`]: `a`, which is `|x|` up to the end, and `log2 P(X > a)`.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn normal_tail<V: Vector, const N: usize>(x: Several<V, N>) -> [Several<V, N>; 2] {
    let a = x.magnitude().at_most(NORMAL_END);
    [a, a.polynomial(NORMAL_TAIL)]
}

/// `max(x, 0) - a * P(X > a)`, which does not cancel below zero as `1 + erf` does.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn gelu<V: Vector, const N: usize>(
    x: Several<V, N>,
    [a, log_tail]: [Several<V, N>; 2],
) -> Several<V, N> {
    a.mul_add(minus_exp2(log_tail), x.at_least(0.0))
}

/// `(1 + tanh(u)) / 2` is the sigmoid of `2u`.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn gelu_by_tanh<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let x = x.at_least(TANH_FORM_START);
    x / one_plus_exp_of_minus((x * x).polynomial(TANH_FORM) * x)
}
