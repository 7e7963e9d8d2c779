//! `f32` arithmetic with a correctly rounded fused multiply-add, built from `f64` operations.
//!
//! The standard library's software `mul_add` rounds subnormal results twice, so it cannot be used.

use super::vector::Arithmetic;
use crate::simd::floats::MOST_LANES;

/// A register of `f64` lanes, with the same safety rules as an [`Arithmetic`].
pub(crate) trait Doubles: Copy {
    unsafe fn splat(value: f64) -> Self;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// Every bit set where `self < other`, and none elsewhere.
    fn less(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
}

/// What more such a register needs to stand for `f32` lanes, as [`Soft`].
pub(crate) trait Widened: Doubles {
    const LANES: usize;

    /// Reads and widens `LANES` values.
    unsafe fn load(source: *const f32) -> Self;
    /// Narrows and writes `LANES` values.
    unsafe fn store(self, target: *mut f32);

    /// The nearest `f32`, widened again.
    fn round_to_f32(self) -> Self;
    fn div(self, other: Self) -> Self;
    /// Every bit set where `self` is a NaN, and none elsewhere.
    fn nan_mask(self) -> Self;
    /// `self > other ? self : other`.
    fn greater_or(self, other: Self) -> Self;
    /// `self < other ? self : other`.
    fn lesser_or(self, other: Self) -> Self;

    /// As [`Arithmetic::prefetch`].
    #[cfg_attr(optimized, inline(always))]
    fn prefetch(_address: *const u8) {}
}

/// `addend + a * b` for widened `f32`, such that narrowing it gives what a single rounding would.
///
/// The product is exact in `f64`. The sum is rounded to odd: truncated, with its last bit set if
/// anything was lost.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn add_product_to_odd<D: Doubles>(addend: D, a: D, b: D) -> D {
    // SAFETY: the operands prove the CPU's features.
    let (zero, half_epsilon, last_bit) =
        unsafe { (D::splat(0.0), D::splat(f64::EPSILON / 2.0), D::splat(f64::from_bits(1))) };
    let product = a.mul(b);
    let sum = product.add(addend);
    // Knuth's two-sum. If the sum is not finite the error is NaN, and neither mask is set.
    let addend_part = sum.sub(product);
    let error = product.sub(sum.sub(addend_part)).add(addend.sub(addend_part));
    // Nonzero terms lie in 2^-298..2^257, so this neither underflows nor overflows.
    let side = error.mul(sum);
    let (overshot, undershot) = (side.less(zero), zero.less(side));
    // Taking away 2^-53 of a number rounds to its neighbour towards zero. AVX has no integers.
    let truncated = sum.sub(sum.mul(half_epsilon).and(overshot));
    truncated.or(overshot.or(undershot).and(last_bit))
}

/// `f32` values, held widened so that a sum converts only to round.
#[derive(Clone, Copy)]
pub(crate) struct Soft<D>(D);

impl<D: Widened> Arithmetic for Soft<D> {
    const LANES: usize = D::LANES;
    const IS_SOFT: bool = true;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { D::splat(value.into()) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { D::load(source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { self.0.store(target) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        D::prefetch(address);
    }

    #[cfg_attr(optimized, inline(always))]
    fn add_product(self, a: Self, b: Self) -> Self {
        Self(add_product_to_odd(self.0, a.0, b.0).round_to_f32())
    }

    /// Rounding twice is harmless for one sum or quotient, as `f64` has over twice the digits.
    #[cfg_attr(optimized, inline(always))]
    fn add(self, other: Self) -> Self {
        Self(self.0.add(other.0).round_to_f32())
    }

    #[cfg_attr(optimized, inline(always))]
    fn sub(self, other: Self) -> Self {
        Self(self.0.sub(other.0).round_to_f32())
    }

    #[cfg_attr(optimized, inline(always))]
    fn mul(self, other: Self) -> Self {
        Self(self.0.mul(other.0).round_to_f32())
    }

    #[cfg_attr(optimized, inline(always))]
    fn div(self, divisor: Self) -> Self {
        Self(self.0.div(divisor.0).round_to_f32())
    }

    #[inline(never)]
    fn sqrt(self) -> Self {
        let mut lanes = [0.0; MOST_LANES];
        // SAFETY: `self` proves the CPU's features, and a vector fits in `lanes`.
        unsafe {
            self.store(lanes.as_mut_ptr());
            lanes[..D::LANES].iter_mut().for_each(|lane| *lane = sqrt(*lane));
            Self::load(lanes.as_ptr())
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn at_least(self, low: Self) -> Self {
        Self(low.0.greater_or(self.0))
    }

    #[cfg_attr(optimized, inline(always))]
    fn at_most(self, high: Self) -> Self {
        Self(high.0.lesser_or(self.0))
    }

    #[cfg_attr(optimized, inline(always))]
    fn maximum(self, other: Self) -> Self {
        Self(other.0.greater_or(self.0).or(other.0.nan_mask()))
    }
}

/// `core` has no square root. An integer's is truncated, so its last bit marks what was lost.
fn sqrt(value: f32) -> f32 {
    if !(value > 0.0 && value.is_finite()) {
        return if value < 0.0 { f32::NAN } else { value };
    }
    // The value is `mantissa * 2^exponent`, and the exponent is made even.
    let bits = f64::from(value).to_bits();
    let (mantissa, exponent) = (bits & ((1 << 52) - 1) | 1 << 52, (bits >> 52) as i32 - 1075);
    let square = mantissa << (10 + (exponent & 1));
    let root = square.isqrt();
    let odd = root | u64::from(root * root != square);
    let power = f64::from_bits((((exponent >> 1) - 5 + 1023) as u64) << 52);
    (odd as f64 * power) as f32
}
