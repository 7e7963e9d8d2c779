//! One lane: the portable kernels, and the tail of every other.

use super::CodecVector;

const F16_INFINITY: u32 = 0x7c00;
const F16_QUIET: u32 = 0x0200;
const F16_LEAST_NORMAL: u32 = 0x0400;
/// The fraction bits that an f16 lacks.
const DROPPED: u32 = 13;
/// The difference between the two exponent biases, in an f32's bits.
const REBIAS: u32 = (127 - 15) << 23;

/// Adding this leaves a small number's nearest integer in the low bits, as its neighbours are 1
/// apart.
const ROUNDER: f32 = (3 << 22) as f32;

impl CodecVector for f32 {
    const LANES: usize = 1;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        value
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the element.
        unsafe { *source }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_u8(source: *const u8) -> Self {
        // SAFETY: the caller vouches for the element.
        Self::from(unsafe { *source })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i8(source: *const i8) -> Self {
        // SAFETY: the caller vouches for the element.
        Self::from(unsafe { *source })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: the caller vouches for the element.
        widen(unsafe { *source })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the element.
        unsafe { *target = self }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_u8(self, target: *mut u8) {
        // SAFETY: the caller vouches for the element and the range. A saturating cast would keep
        // the loop from being vectorized.
        unsafe { *target = self.to_int_unchecked::<i32>() as u8 }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_i8(self, target: *mut i8) {
        // SAFETY: the caller vouches for the element.
        unsafe { *target = (self + ROUNDER).to_bits() as i8 }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: the caller vouches for the element.
        unsafe { *target = narrow(self) }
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
    fn div(self, other: Self) -> Self {
        self / other
    }

    #[cfg_attr(optimized, inline(always))]
    fn lesser_or(self, bound: Self) -> Self {
        if self < bound { self } else { bound }
    }

    #[cfg_attr(optimized, inline(always))]
    fn greater_or(self, bound: Self) -> Self {
        if self > bound { self } else { bound }
    }

    #[cfg_attr(optimized, inline(always))]
    fn nan_if_either(self, other: Self) -> Self {
        Self::from_bits(other.to_bits() | if self.is_nan() { u32::MAX } else { 0 })
    }

    #[cfg_attr(optimized, inline(always))]
    fn abs(self) -> Self {
        Self::abs(self)
    }
}

/// A NaN keeps its sign and payload and becomes quiet, as in F16C and NEON.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn widen(half: u16) -> f32 {
    let (sign, magnitude) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff));
    let bits = match magnitude {
        ..F16_LEAST_NORMAL => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        F16_LEAST_NORMAL..F16_INFINITY => (magnitude << DROPPED) + REBIAS,
        F16_INFINITY => f32::INFINITY.to_bits(),
        _ => f32::INFINITY.to_bits() | (magnitude | F16_QUIET) << DROPPED,
    };
    f32::from_bits(sign | bits)
}

/// A NaN keeps its sign and the top of its payload and becomes quiet, as in F16C and NEON.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn narrow(value: f32) -> u16 {
    let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
    let bits = if value.is_nan() {
        F16_INFINITY | F16_QUIET | magnitude >> DROPPED & 0x03ff
    } else if magnitude < (F16_LEAST_NORMAL << DROPPED) + REBIAS {
        // The numbers above 0.5 are as far apart as f16's subnormals.
        (value.abs() + 0.5).to_bits() - 0.5_f32.to_bits()
    } else {
        let just_under_half = (1 << (DROPPED - 1)) - 1;
        let odd = magnitude >> DROPPED & 1;
        ((magnitude - REBIAS + just_under_half + odd) >> DROPPED).min(F16_INFINITY)
    };
    (sign | bits) as u16
}
