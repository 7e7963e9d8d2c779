//! Four `f32` lanes in a `v128`.

use core::arch::wasm32::*;
use core::marker::PhantomData;

use crate::arch::portable::vector::narrow_to_positive_zero;
use crate::simd::floats::{ByteRange, INTEGER_BASE, ROUNDER, Vector, lanewise};

/// A way to compute `sums + a * b`, rounded once.
pub(super) trait Fma: Copy {
    const IS_SOFT: bool;

    fn add_product(sums: v128, a: v128, b: v128) -> v128;
}

#[derive(Clone, Copy)]
pub(super) struct F32x4<F>(pub(super) v128, PhantomData<F>);

impl<F> From<v128> for F32x4<F> {
    #[cfg_attr(optimized, inline(always))]
    fn from(lanes: v128) -> Self {
        Self(lanes, PhantomData)
    }
}

impl<F: Fma> Vector for F32x4<F> {
    const LANES: usize = 4;
    const HAS_SOFT_FMA: bool = F::IS_SOFT;
    const STAYS_SMALL: bool = F::IS_SOFT;

    /// V8 would load the operands of all four steps first, and spill: half the speed. It unrolls a
    /// short loop itself.
    const UNROLLS_SUMS: bool = false;

    /// A broadcast from memory is one instruction, so the values stay there.
    type Quad = *const f32;

    type Bits = v128;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        f32x4_splat(value).into()
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the elements.
        unsafe { v128_load(source.cast()) }.into()
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { v128_store(target.cast(), self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: each arm reads `count` elements.
        Self::from(unsafe {
            match count {
                0 => f32x4_splat(0.0),
                1 => v128_load32_zero(source.cast()),
                2 => v128_load64_zero(source.cast()),
                3 => v128_load32_lane::<2>(v128_load64_zero(source.cast()), source.add(2).cast()),
                _ => v128_load(source.cast()),
            }
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: each arm writes `count` elements.
        unsafe {
            match count {
                0 => {}
                1 => v128_store32_lane::<0>(self.0, target.cast()),
                2 => v128_store64_lane::<0>(self.0, target.cast()),
                3 => {
                    v128_store64_lane::<0>(self.0, target.cast());
                    v128_store32_lane::<2>(self.0, target.add(2).cast());
                }
                _ => self.store(target),
            }
        }
    }

    /// With f16's exponent and fraction in f32's places, a value is 2^112 times too small.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        const RESCALING: f32 = (1_u128 << 112) as f32;
        // SAFETY: the caller vouches for the elements.
        let halves = unsafe { i32x4_load_extend_i16x4(source.cast()) };
        let placed = v128_and(i32x4_shl(halves, 13), u32x4_splat(0x8fff_e000));
        let values = f32x4_mul(placed, f32x4_splat(RESCALING));
        let is_special = f32x4_ge(f32x4_abs(values), f32x4_splat(65536.0));
        v128_or(values, v128_and(is_special, f32x4_splat(f32::INFINITY))).into()
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        let mut lanes = [0.0; 4];
        // SAFETY: a vector fits in `lanes`, and the caller vouches for the elements.
        unsafe {
            self.store(lanes.as_mut_ptr());
            target.cast::<[u16; 4]>().write(lanes.map(narrow_to_positive_zero));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i32(source: *const i32) -> Self {
        // SAFETY: the caller vouches for the elements.
        f32x4_convert_i32x4(unsafe { v128_load(source.cast()) }).into()
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_bits(source: *const u32, shift: i32, set: u32) -> v128 {
        // SAFETY: the caller vouches for the elements.
        let (words, count) = (unsafe { v128_load(source.cast()) }, shift.unsigned_abs());
        let shifted = if shift < 0 { u32x4_shr(words, count) } else { u32x4_shl(words, count) };
        v128_or(shifted, u32x4_splat(set))
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn of_bits(bits: v128, keep: u32) -> Self {
        v128_and(bits, u32x4_splat(keep)).into()
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_above_base(source: *const u8, flip: u8) -> Self {
        // SAFETY: the caller vouches for the elements.
        let bytes = unsafe { v128_load32_zero(source.cast()) };
        let words = u32x4_extend_low_u16x8(u16x8_extend_low_u8x16(bytes));
        v128_xor(words, u32x4_splat(INTEGER_BASE.to_bits() | u32::from(flip))).into()
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_rounded(self, target: *mut u8, offset: u8) {
        let words = self.rounded();
        let bytes = u8x16_swizzle(words, u32x4_splat(0x0c08_0400));
        // SAFETY: the caller vouches for the elements.
        unsafe { v128_store32_lane::<0>(u8x16_add(bytes, u8x16_splat(offset)), target.cast()) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_four_rounded(values: [Self; 4], targets: [*mut u8; 4], range: &ByteRange) {
        let bytes = to_bytes(values, range.clamp, range.offset);
        // SAFETY: the caller vouches for the elements.
        unsafe {
            v128_store32_lane::<0>(bytes, targets[0].cast());
            v128_store32_lane::<1>(bytes, targets[1].cast());
            v128_store32_lane::<2>(bytes, targets[2].cast());
            v128_store32_lane::<3>(bytes, targets[3].cast());
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_quad(source: *const f32, index: usize) -> Self::Quad {
        // SAFETY: the caller vouches for the elements.
        unsafe { source.add(index) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self {
        // SAFETY: the caller vouches for the quad.
        unsafe { v128_load32_splat(quad.add(LANE as usize).cast()) }.into()
    }

    lanewise! {
        add_product(sums, a, b) = F::add_product(sums, a, b);
        add(a, b) = f32x4_add(a, b);
        sub(a, b) = f32x4_sub(a, b);
        mul(a, b) = f32x4_mul(a, b);
        div(a, b) = f32x4_div(a, b);
        low_bits_as_exponent(a) = i32x4_shl(a, 23);
        // `max` and `min` take many instructions on x86. These keep their first operand if it is a NaN.
        at_least(a, low) = f32x4_pmax(a, low);
        at_most(a, high) = f32x4_pmin(a, high);
        maximum(a, b) = v128_or(f32x4_pmax(a, b), f32x4_ne(b, b));
    }
}

impl<F> F32x4<F> {
    /// The nearest integers to small lanes, in their low bits. A conversion would truncate.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn rounded(self) -> v128 {
        f32x4_add(self.0, f32x4_splat(ROUNDER))
    }
}

/// The bytes that [`Vector::store_four_rounded`] writes.
#[cfg_attr(optimized, inline(always))]
pub(super) fn to_bytes<F: Fma>(values: [F32x4<F>; 4], clamp: [f32; 2], offset: u8) -> v128 {
    let [low, high] = clamp.map(|bound| values[0].constant(bound));
    let [a, b, c, d] =
        values.map(|it| v128_and(it.at_least(low).at_most(high).rounded(), u32x4_splat(0xff)));
    let bytes = u8x16_narrow_i16x8(u16x8_narrow_i32x4(a, b), u16x8_narrow_i32x4(c, d));
    u8x16_add(bytes, u8x16_splat(offset))
}
