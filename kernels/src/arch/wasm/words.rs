//! The words that the depthwise kernels for bytes multiply.

use core::arch::wasm32::*;

use super::vector::{F32x4, Fma, to_bytes};
use crate::ops::depthwise::words::{Levels, Words};
use crate::simd::floats::lanewise;
use crate::view::Code;

/// Pairs of `i16`, for the dot product.
impl<F: Fma> Words for F32x4<F> {
    const LINES: usize = 2;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn widen(lines: [*const u8; 2], code: Code, target: *mut f32) {
        // SAFETY: the caller vouches for the group.
        let lines = lines.map(|line| unsafe { v128_load(line.cast()) });
        let [upper, lower] = lines.map(|line| v128_xor(line, u8x16_splat(code.flip)));
        for (half, pairs) in super::shuffle::zip(upper, lower, 1).into_iter().enumerate() {
            let quarters = [u16x8_extend_low_u8x16(pairs), u16x8_extend_high_u8x16(pairs)];
            for (quarter, words) in quarters.into_iter().enumerate() {
                let words = i16x8_sub(words, i16x8_splat(code.zero.into()));
                // SAFETY: likewise.
                unsafe { v128_store(target.add(8 * half + 4 * quarter).cast(), words) };
            }
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn weight_words(upper: Self, lower: Self) -> Self {
        v128_or(v128_and(upper.0, u32x4_splat(0xffff)), i32x4_shl(lower.0, 16)).into()
    }

    lanewise! {
        to_sums(a) = i32x4_trunc_sat_f32x4(a);
        to_floats(a) = f32x4_convert_i32x4(a);
        add_words(sums, inputs, weights) = i32x4_add(sums, i32x4_dot_i16x8(weights, inputs));
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn narrow(pixels: [&[Self]; 2], targets: [*mut u8; 2], levels: Levels) {
        let clamp = [levels.low, levels.high].map(f32::from);
        for (pixel, target) in pixels.into_iter().zip(targets) {
            let bytes = to_bytes(core::array::from_fn(|v| pixel[v]), clamp, levels.zero_point);
            // SAFETY: the caller vouches for the groups.
            unsafe { v128_store(target.cast(), bytes) };
        }
    }
}
