//! `f32` arithmetic with a correctly rounded fused multiply-add, built from `f64` operations.
//!
//! The standard library's software `mul_add` rounds subnormal results twice, so it cannot be used.

use crate::ops::codec::scalar::{narrow, widen};
use crate::ops::depthwise::words::Words;
use crate::simd::floats::{INTEGER_BASE, MOST_LANES, Vector};

/// A register of `f64` lanes, with the same safety rules as a [`Vector`].
pub(crate) trait Doubles: Copy {
    const LANES: usize;

    unsafe fn splat(value: f64) -> Self;
    /// Reads and widens `LANES` values.
    unsafe fn load(source: *const f32) -> Self;
    /// Narrows and writes `LANES` values.
    unsafe fn store(self, target: *mut f32);

    /// The nearest `f32`, widened again.
    fn round_to_f32(self) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    /// Every bit set where `self < other`, and none elsewhere.
    fn less(self, other: Self) -> Self;
    /// Every bit set where `self` is a NaN, and none elsewhere.
    fn nan_mask(self) -> Self;
    /// `self > other ? self : other`.
    fn greater_or(self, other: Self) -> Self;
    /// `self < other ? self : other`.
    fn lesser_or(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;

    /// As [`Vector::prefetch`].
    #[inline(always)]
    fn prefetch(_address: *const u8) {}
}

/// `f32` values, held widened so that a sum converts only to round.
#[derive(Clone, Copy)]
pub(crate) struct Soft<D>(D);

impl<D: Doubles> Soft<D> {
    #[inline(always)]
    fn double(self, value: f64) -> D {
        // SAFETY: `self` proves the CPU's features.
        unsafe { D::splat(value) }
    }

    /// Reads `count` elements, converting each.
    #[inline(always)]
    unsafe fn gather<T: Copy>(source: *const T, count: usize, convert: impl Fn(T) -> f32) -> Self {
        let mut lanes = [0.0; MOST_LANES];
        // SAFETY: the caller vouches for the CPU and the elements, and a vector fits in `lanes`.
        unsafe {
            convert_each(source, lanes.as_mut_ptr(), count, convert);
            Self::load(lanes.as_ptr())
        }
    }

    /// Writes `count` elements, converting each.
    #[inline(always)]
    unsafe fn scatter<T>(self, target: *mut T, count: usize, convert: impl Fn(f32) -> T) {
        let mut lanes = [0.0; MOST_LANES];
        // SAFETY: a vector fits in `lanes`, and the caller vouches for the elements.
        unsafe {
            self.store(lanes.as_mut_ptr());
            convert_each(lanes.as_ptr(), target, count, convert);
        }
    }
}

/// Out of line, since a copy in every unrolled step would double the size of the portable kernels.
///
/// # Safety
/// Both pointers must have `count` elements.
#[inline(never)]
unsafe fn convert_each<T: Copy, U>(
    source: *const T,
    target: *mut U,
    count: usize,
    convert: impl Fn(T) -> U,
) {
    // SAFETY: passed on to the caller.
    (0..count).for_each(|lane| unsafe { target.add(lane).write(convert(*source.add(lane))) });
}

impl<D: Doubles> Words for Soft<D> {}

impl<D: Doubles> Vector for Soft<D> {
    const LANES: usize = D::LANES;
    const IS_SOFT: bool = true;

    type Quad = *const f32;

    type Bits = (*const u32, i32, u32);

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { D::splat(value.into()) })
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { D::load(source) })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { self.0.store(target) }
    }

    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, count, |value| value) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.scatter(target, count, |value| value) }
    }

    #[inline(always)]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, D::LANES, widen) }
    }

    #[inline(always)]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.scatter(target, D::LANES, |value| {
                Some(narrow(value)).filter(|&half| half != 0x8000).unwrap_or(0)
            })
        }
    }

    #[inline(always)]
    unsafe fn load_i32(source: *const i32) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, D::LANES, |value| value as f32) }
    }

    #[inline(always)]
    unsafe fn load_bits(source: *const u32, shift: i32, set: u32) -> Self::Bits {
        (source, shift, set)
    }

    #[inline(always)]
    unsafe fn of_bits((source, shift, set): Self::Bits, keep: u32) -> Self {
        let float = move |word: u32| {
            let shifted = if shift < 0 { word >> -shift } else { word << shift };
            f32::from_bits((shifted | set) & keep)
        };
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, D::LANES, float) }
    }

    #[inline(always)]
    unsafe fn load_above_base(source: *const u8, flip: u8) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, D::LANES, |byte| INTEGER_BASE + f32::from(byte ^ flip)) }
    }

    /// Halfway up the range of `INTEGER_BASE`, the addition rounds and leaves two's complement
    /// bits.
    #[inline(always)]
    unsafe fn store_rounded(self, target: *mut u8, offset: u8) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.scatter(target, D::LANES, |value| {
                ((value + 1.5 * INTEGER_BASE).to_bits() as u8).wrapping_add(offset)
            })
        }
    }

    #[inline(always)]
    unsafe fn load_quad(source: *const f32, index: usize) -> Self::Quad {
        // SAFETY: the caller vouches for the elements.
        unsafe { source.add(index) }
    }

    #[inline(always)]
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self {
        // SAFETY: the caller vouches for the CPU and the quad.
        unsafe { Self::splat(*quad.add(LANE as usize)) }
    }

    #[inline(always)]
    fn prefetch(address: *const u8) {
        D::prefetch(address);
    }

    /// The product is exact in `f64`. The sum is rounded to odd (truncated, with its last bit set
    /// if anything was lost), after which rounding to `f32` gives what a single rounding would.
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        let (product, addend) = (a.0.mul(b.0), self.0);
        let sum = product.add(addend);
        // Knuth's two-sum. If the sum is not finite the error is NaN, and neither mask is set.
        let addend_part = sum.sub(product);
        let error = product.sub(sum.sub(addend_part)).add(addend.sub(addend_part));
        // Nonzero terms lie in 2^-298..2^257, so this neither underflows nor overflows.
        let side = error.mul(sum);
        let zero = self.double(0.0);
        let (overshot, undershot) = (side.less(zero), zero.less(side));
        // Taking away 2^-53 of a number rounds to its neighbour towards zero.
        let truncated = sum.sub(sum.mul(self.double(f64::EPSILON / 2.0)).and(overshot));
        let last_bit = overshot.or(undershot).and(self.double(f64::from_bits(1)));
        Self(truncated.or(last_bit).round_to_f32())
    }

    /// Rounding twice is harmless for one sum or quotient, as `f64` has over twice the digits.
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add(other.0).round_to_f32())
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.sub(other.0).round_to_f32())
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        let mut lanes = [0.0_f32; MOST_LANES];
        // SAFETY: `self` proves the CPU's features, and a vector fits in `lanes`.
        unsafe {
            self.store(lanes.as_mut_ptr());
            Self::gather(lanes.as_ptr(), D::LANES, |lane| f32::from_bits(lane.to_bits() << 23))
        }
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0.mul(other.0).round_to_f32())
    }

    #[inline(always)]
    fn div(self, divisor: Self) -> Self {
        Self(self.0.div(divisor.0).round_to_f32())
    }

    #[inline(always)]
    fn at_least(self, low: Self) -> Self {
        Self(low.0.greater_or(self.0))
    }

    #[inline(always)]
    fn at_most(self, high: Self) -> Self {
        Self(high.0.lesser_or(self.0))
    }

    #[inline(always)]
    fn maximum(self, other: Self) -> Self {
        Self(other.0.greater_or(self.0).or(other.0.nan_mask()))
    }
}
