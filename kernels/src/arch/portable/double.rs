//! One `f64` as a register, for the software FMA on any target.

use super::soft::{Doubles, Widened};

#[cfg_attr(optimized, inline(always))]
fn mask(condition: bool) -> f64 {
    f64::from_bits(if condition { u64::MAX } else { 0 })
}

impl Doubles for f64 {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f64) -> Self {
        value
    }

    #[cfg_attr(optimized, inline(always))]
    fn add(self, other: Self) -> Self {
        self + other
    }

    #[cfg_attr(optimized, inline(always))]
    fn sub(self, other: Self) -> Self {
        self - other
    }

    #[cfg_attr(optimized, inline(always))]
    fn mul(self, other: Self) -> Self {
        self * other
    }

    #[cfg_attr(optimized, inline(always))]
    fn less(self, other: Self) -> Self {
        mask(self < other)
    }

    #[cfg_attr(optimized, inline(always))]
    fn and(self, other: Self) -> Self {
        f64::from_bits(self.to_bits() & other.to_bits())
    }

    #[cfg_attr(optimized, inline(always))]
    fn or(self, other: Self) -> Self {
        f64::from_bits(self.to_bits() | other.to_bits())
    }
}

impl Widened for f64 {
    const LANES: usize = 1;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the element.
        unsafe { *source }.into()
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the element.
        unsafe { *target = self as f32 }
    }

    #[cfg_attr(optimized, inline(always))]
    fn round_to_f32(self) -> Self {
        (self as f32).into()
    }

    #[cfg_attr(optimized, inline(always))]
    fn div(self, other: Self) -> Self {
        self / other
    }

    #[cfg_attr(optimized, inline(always))]
    fn nan_mask(self) -> Self {
        mask(self.is_nan())
    }

    #[cfg_attr(optimized, inline(always))]
    fn greater_or(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[cfg_attr(optimized, inline(always))]
    fn lesser_or(self, other: Self) -> Self {
        if self < other { self } else { other }
    }
}
