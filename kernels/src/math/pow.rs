//! Powers. An exponent magnifies the error of a logarithm, so this works in f64, as scalar code
//! without branches that compiles to each back end's vectors. Its operations may never change.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this rounds to an integer, and leaves its two's complement in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// `x` to the power `y`, within an ulp and with the special values of C's `powf`.
#[cfg_attr(optimized, inline(always))]
pub fn pow(x: f32, y: f32) -> f32 {
    let base = x.abs();
    let logarithm = match base {
        0.0 => f64::NEG_INFINITY,
        _ if base < f32::INFINITY => log2(base.into()),
        _ => base.into(),
    };
    let magnitude = exp2((f64::from(y) * logarithm).clamp(-200.0, 200.0)) as f32;
    let magnitude =
        if (y == 0.0) | (x == 1.0) | (base == 1.0) & y.is_infinite() { 1.0 } else { magnitude };
    // From 2^24 on every f32 is even.
    let whole = f64::from(y).clamp(-16_777_216.0, 16_777_216.0);
    let (is_integer, is_even) = (round(whole) == whole, round(whole / 2.0) == whole / 2.0);
    let has_no_root = (x < 0.0) & (x > f32::NEG_INFINITY) & !is_integer;
    let sign = if is_integer & !is_even { x } else { 1.0 };
    if has_no_root { f32::NAN } else { magnitude.copysign(sign) }
}

#[cfg_attr(optimized, inline(always))]
fn round(value: f64) -> f64 {
    value + ROUNDER - ROUNDER
}

/// By the series of `2 atanh((m - 1) / (m + 1))`, for the mantissa `m` that is nearest to 1.
#[cfg_attr(optimized, inline(always))]
fn log2(value: f64) -> f64 {
    let biased = (value.to_bits() + (1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let exponent = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits(value.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut sum = 1.0 / 15.0;
    for odd in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        sum = sum * (s * s) + 1.0 / odd;
    }
    sum * s * (2.0 * LOG2_E) + exponent
}

/// By Taylor's series, for `|power| <= 200`.
#[cfg_attr(optimized, inline(always))]
fn exp2(power: f64) -> f64 {
    let r = (power - round(power)) * LN_2;
    let mut sum = 1.0 / 362_880.0;
    for factorial in [40_320.0, 5_040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        sum = sum * r + 1.0 / factorial;
    }
    sum * f64::from_bits((power + ROUNDER).to_bits().wrapping_add(1023) << 52)
}
