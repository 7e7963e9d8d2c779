//! The natural logarithm. The reference shares its constants, and its operations may never change.

use core::f32::consts::{FRAC_1_SQRT_2, LN_2};

use crate::simd::floats::{INTEGER_BASE, Vector};
use crate::simd::several::Several;

/// `(ln(1 + f) - f) / f^2`, where `1 + f` is within a factor of the root of 2 from 1.
pub const POLYNOMIAL: [f32; 8] = [
    0.087_015_46,
    -0.142_675_01,
    0.149_143_62,
    -0.165_775_69,
    0.199_631_05,
    -0.250_013_38,
    0.333_339_1,
    -0.5,
];

#[cfg_attr(optimized, inline(always))]
pub(crate) fn log<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let normal = x.if_less(f32::MIN_POSITIVE, x * INTEGER_BASE, x);
    let (mut mantissa, mut exponent) = (x, x);
    for i in 0..N {
        [mantissa.0[i], exponent.0[i]] =
            normal.0[i].mantissa_and_exponent(x.0[i].constant(FRAC_1_SQRT_2));
    }
    let (f, exponent) = (mantissa - 1.0, exponent - x.if_less(f32::MIN_POSITIVE, 23.0, 0.0));
    let result = exponent.mul_add(LN_2, (f.polynomial(POLYNOMIAL) * f).mul_add(f, f));
    let not_positive = x.if_equal(0.0, f32::NEG_INFINITY, f32::NAN);
    x.constant(0.0).if_less(x, x.if_less(f32::INFINITY, result, x), not_positive)
}
