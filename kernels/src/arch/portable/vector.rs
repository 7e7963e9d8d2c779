//! The vector of `portable`. All but its arithmetic is done a lane at a time.

use crate::ops::codec::scalar::{narrow, widen};
use crate::ops::depthwise::words::Words;
use crate::simd::floats::{INTEGER_BASE, MOST_LANES, ROUNDER, Vector, lanewise};

/// The part of a [`Vector`] that differs between the forms of `portable`. Its rules apply.
pub(crate) trait Arithmetic: Copy {
    const LANES: usize;

    /// Whether a fused multiply-add takes many instructions. Whatever is rarer than one then stays
    /// out of line, since a copy in every step would double the size of the kernels.
    const IS_SOFT: bool;

    unsafe fn splat(value: f32) -> Self;
    unsafe fn load(source: *const f32) -> Self;
    unsafe fn store(self, target: *mut f32);

    fn add_product(self, a: Self, b: Self) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, divisor: Self) -> Self;
    fn sqrt(self) -> Self;
    fn at_least(self, low: Self) -> Self;
    fn at_most(self, high: Self) -> Self;
    fn maximum(self, other: Self) -> Self;

    /// As [`Vector::prefetch`].
    fn prefetch(address: *const u8);
}

#[derive(Clone, Copy)]
pub(crate) struct Portable<A>(pub(super) A);

impl<A: Arithmetic> Portable<A> {
    /// Does work that is not arithmetic.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn aside<R>(work: impl FnOnce() -> R) -> R {
        if A::IS_SOFT { out_of_line(work) } else { work() }
    }

    #[cfg_attr(optimized, inline(always))]
    pub(super) fn lanes(self) -> [f32; MOST_LANES] {
        let mut lanes = [0.0; MOST_LANES];
        // SAFETY: a vector fits in `lanes`.
        unsafe { self.store(lanes.as_mut_ptr()) };
        lanes
    }

    /// # Safety
    /// The CPU must have `A`'s features.
    #[cfg_attr(optimized, inline(always))]
    pub(super) unsafe fn from_fn(value: impl Fn(usize) -> f32) -> Self {
        let mut lanes = [0.0; MOST_LANES];
        Self::aside(|| (0..A::LANES).for_each(|lane| lanes[lane] = value(lane)));
        // SAFETY: the caller vouches for the CPU, and a vector fits in `lanes`.
        unsafe { Self::load(lanes.as_ptr()) }
    }

    /// Reads `LANES` elements, converting each.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn gather<T: Copy>(source: *const T, convert: impl Fn(T) -> f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { Self::from_fn(move |lane| convert(*source.add(lane))) }
    }

    /// Writes `LANES` elements, converting each.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn scatter<T>(self, target: *mut T, convert: impl Fn(f32) -> T) {
        let lanes = &self.lanes();
        // SAFETY: the caller vouches for the elements.
        let write = move |lane| unsafe { target.add(lane).write(convert(lanes[lane])) };
        Self::aside(move || (0..A::LANES).for_each(write));
    }
}

#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl<A: Arithmetic> Words for Portable<A> {}

impl<A: Arithmetic> Vector for Portable<A> {
    const LANES: usize = A::LANES;
    const HAS_SOFT_FMA: bool = A::IS_SOFT;
    const STAYS_SMALL: bool = true;

    type Quad = *const f32;

    type Bits = (*const u32, i32, u32);

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { A::splat(value) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { A::load(source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: passed on to the caller.
        unsafe { self.0.store(target) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: the caller vouches for the CPU and for `count` elements.
        unsafe { Self::from_fn(move |lane| if lane < count { *source.add(lane) } else { 0.0 }) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        let lanes = self.lanes();
        for lane in (0..A::LANES).filter(|&lane| lane < count) {
            // SAFETY: the caller vouches for `count` elements.
            unsafe { *target.add(lane) = lanes[lane] };
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, widen) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: passed on to the caller.
        unsafe { self.scatter(target, narrow_to_positive_zero) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i32(source: *const i32) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, |value| value as f32) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_bits(source: *const u32, shift: i32, set: u32) -> Self::Bits {
        (source, shift, set)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn of_bits((source, shift, set): Self::Bits, keep: u32) -> Self {
        let float = move |word: u32| {
            let shifted = if shift < 0 { word >> -shift } else { word << shift };
            f32::from_bits((shifted | set) & keep)
        };
        // SAFETY: passed on to the caller.
        unsafe { Self::gather(source, float) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_above_base(source: *const u8, flip: u8) -> Self {
        let above_base =
            move |byte| f32::from_bits(INTEGER_BASE.to_bits() | u32::from(byte ^ flip));
        // SAFETY: passed on to the caller.
        unsafe { Self::gather::<u8>(source, above_base) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_rounded(self, target: *mut u8, offset: u8) {
        let round = move |value: f32| ((value + ROUNDER).to_bits() as u8).wrapping_add(offset);
        // SAFETY: passed on to the caller.
        unsafe { self.scatter(target, round) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_quad(source: *const f32, index: usize) -> Self::Quad {
        // SAFETY: the caller vouches for the elements.
        unsafe { source.add(index) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self {
        // SAFETY: the caller vouches for the CPU and the quad.
        unsafe { Self::splat(*quad.add(LANE as usize)) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        A::prefetch(address);
    }

    #[cfg_attr(optimized, inline(always))]
    fn low_bits_as_exponent(self) -> Self {
        Self::each([self], |[lane]| f32::from_bits(lane.to_bits() << 23))
    }

    lanewise! {
        add_product(sum, a, b) = sum.add_product(a, b);
        add(a, b) = a.add(b);
        sub(a, b) = a.sub(b);
        mul(a, b) = a.mul(b);
        div(a, b) = a.div(b);
        at_least(a, low) = a.at_least(low);
        at_most(a, high) = a.at_most(high);
        maximum(a, b) = a.maximum(b);
    }
}

/// One lane of [`Vector::store_f16`]. It is long, and rare beside the arithmetic.
#[inline(never)]
pub(crate) fn narrow_to_positive_zero(value: f32) -> u16 {
    Some(narrow(value)).filter(|&half| half != 0x8000).unwrap_or(0)
}
