//! The words that the depthwise kernels for bytes multiply.

use core::arch::asm;
use core::arch::x86_64::*;

use super::vector::F32x16;
use crate::ops::depthwise::square::Pairs;
use crate::ops::depthwise::words::{Levels, Words};
use crate::view::Code;

/// Pairs of `i16`, for `vpmaddwd`.
impl Words for F32x16 {
    const LINES: usize = 2;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn widen([upper, lower]: [*const u8; 2], code: Code, target: *mut f32) {
        // SAFETY: the caller vouches for the CPU and the group.
        unsafe {
            let pairs = pair(upper, lower);
            let flipped = _mm512_xor_si512(pairs, _mm512_set1_epi16(code.flip.into()));
            let words = _mm512_sub_epi16(flipped, _mm512_set1_epi16(code.zero.into()));
            _mm512_storeu_si512(target.cast(), words);
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn weight_words(upper: Self, lower: Self) -> Self {
        // SAFETY: the vectors prove the CPU's features.
        Self(unsafe {
            let lower = _mm512_slli_epi32::<16>(_mm512_castps_si512(lower.0));
            let upper = _mm512_castps_si512(upper.0);
            _mm512_castsi512_ps(_mm512_mask_blend_epi16(0xaaaa_aaaa, upper, lower))
        })
    }

    crate::simd::floats::lanewise! {
        to_sums(a) = _mm512_castsi512_ps(_mm512_cvtps_epi32(a));
        to_floats(a) = _mm512_cvtepi32_ps(_mm512_castps_si512(a));
        add_words(sums, inputs, weights) = vpaddd(
            sums,
            _mm512_madd_epi16(_mm512_castps_si512(weights), _mm512_castps_si512(inputs)),
        );
    }
}

impl Pairs for F32x16 {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_pair(upper: *const u8, gap: usize) -> Self {
        // SAFETY: the caller vouches for the CPU and the bytes.
        Self(unsafe { _mm512_castsi512_ps(pair(upper, upper.wrapping_add(gap))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_upper(upper: *const u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the bytes.
        Self(unsafe { _mm512_castsi512_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(upper.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    fn masked(self, mask: u32) -> Self {
        // SAFETY: `self` proves the CPU's features.
        Self(unsafe { _mm512_and_ps(self.0, _mm512_set1_ps(f32::from_bits(mask))) })
    }

    /// A vector is a whole group.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn narrow_four(pixels: [Self; 4], targets: [*mut u8; 4], levels: Levels) {
        // SAFETY: passed on to the caller.
        unsafe {
            Self::narrow([&pixels[0..1], &pixels[1..2]], [targets[0], targets[1]], levels);
            Self::narrow([&pixels[2..3], &pixels[3..4]], [targets[2], targets[3]], levels);
        }
    }
}

/// The words of 16 unsigned bytes in each of two lines.
#[cfg_attr(optimized, inline(always))]
unsafe fn pair(upper: *const u8, lower: *const u8) -> __m512i {
    // SAFETY: the caller vouches for the CPU and the bytes.
    unsafe {
        let upper = _mm512_cvtepu8_epi32(_mm_loadu_si128(upper.cast()));
        let lower = _mm512_cvtepu8_epi32(_mm_loadu_si128(lower.cast()));
        _mm512_or_si512(upper, _mm512_slli_epi32::<16>(lower))
    }
}

/// In assembly, because LLVM would regroup the additions.
#[inline]
#[target_feature(enable = "avx512f")]
fn vpaddd(mut sums: __m512, products: __m512i) -> __m512 {
    // SAFETY: the instruction is enabled, and touches only its operands.
    unsafe {
        asm!(
            "vpaddd {0}, {0}, {1}",
            inout(zmm_reg) sums, in(zmm_reg) products, options(nomem, nostack, preserves_flags),
        );
    }
    sums
}
