//! The words that the depthwise kernels for bytes multiply.

use core::arch::asm;
use core::arch::x86_64::*;

use super::vector::F32x8;
use crate::ops::depthwise::square::Pairs;
use crate::ops::depthwise::words::{Levels, Words};
use crate::view::Code;

/// Pairs of `i16`, for `vpmaddwd`.
impl Words for F32x8 {
    const LINES: usize = 2;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn widen([upper, lower]: [*const u8; 2], code: Code, target: *mut f32) {
        // SAFETY: the caller vouches for the CPU and the group.
        unsafe {
            // Broadcasts are plain loads, and leave each half of a register all that it needs.
            let upper = _mm256_broadcastsi128_si256(_mm_loadu_si128(upper.cast()));
            let lower = _mm256_broadcastsi128_si256(_mm_loadu_si128(lower.cast()));
            let halves = [_mm256_unpacklo_epi8(upper, lower), _mm256_unpackhi_epi8(upper, lower)];
            let spread = _mm256_add_epi16(
                _mm256_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                _mm256_set1_epi16(i16::MIN),
            );
            for (half, pairs) in halves.into_iter().enumerate() {
                let flipped = _mm256_xor_si256(pairs, _mm256_set1_epi8(code.flip.cast_signed()));
                let words = _mm256_shuffle_epi8(flipped, spread);
                let words = _mm256_sub_epi16(words, _mm256_set1_epi16(code.zero.into()));
                _mm256_storeu_si256(target.add(8 * half).cast(), words);
            }
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn weight_words(upper: Self, lower: Self) -> Self {
        // SAFETY: the vectors prove the CPU's features.
        Self(unsafe {
            let lower = _mm256_slli_epi32::<16>(_mm256_castps_si256(lower.0));
            _mm256_castsi256_ps(_mm256_blend_epi16::<0xaa>(_mm256_castps_si256(upper.0), lower))
        })
    }

    crate::simd::floats::lanewise! {
        to_sums(a) = _mm256_castsi256_ps(_mm256_cvtps_epi32(a));
        to_floats(a) = _mm256_cvtepi32_ps(_mm256_castps_si256(a));
        add_words(sums, inputs, weights) = vpaddd(
            sums,
            _mm256_madd_epi16(_mm256_castps_si256(weights), _mm256_castps_si256(inputs)),
        );
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn narrow([first, second]: [&[Self]; 2], targets: [*mut u8; 2], levels: Levels) {
        let bytes = to_bytes([first[0], first[1], second[0], second[1]], levels);
        // SAFETY: the caller vouches for the groups.
        unsafe {
            _mm_storeu_si128(targets[0].cast(), bytes[0]);
            _mm_storeu_si128(targets[1].cast(), bytes[1]);
        }
    }
}

impl Pairs for F32x8 {
    /// In assembly, because LLVM would rather shuffle across the register's halves, which is
    /// slower, and would keep the pattern in a register that the tile needs.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn load_pair(upper: *const u8, gap: usize) -> Self {
        #[repr(align(32))]
        struct Pattern([u16; 16]);
        static PATTERN: Pattern = Pattern({
            let (mut pattern, mut half) = ([0; 16], 0);
            while half < 16 {
                pattern[half as usize] = 0x8000 + half / 2 + half % 2 * 8;
                half += 1;
            }
            pattern
        });
        let words;
        // SAFETY: the caller vouches for the CPU and for eight bytes in each line.
        unsafe {
            asm!(
                "vpbroadcastq {words}, [{upper}]",
                "vpbroadcastq {lower}, [{upper} + {gap}]",
                "vpblendd {words}, {words}, {lower}, 0xcc",
                "vpshufb {words}, {words}, [{pattern}]",
                words = out(ymm_reg) words,
                lower = out(ymm_reg) _,
                upper = in(reg) upper,
                gap = in(reg) gap,
                pattern = in(reg) &raw const PATTERN.0,
                options(readonly, nostack, preserves_flags),
            );
        }
        Self(words)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_upper(upper: *const u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the bytes.
        Self(unsafe { _mm256_castsi256_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(upper))) })
    }

    #[cfg_attr(optimized, inline(always))]
    fn masked(self, mask: u32) -> Self {
        // SAFETY: `self` proves the CPU's features.
        Self(unsafe { _mm256_and_ps(self.0, _mm256_set1_ps(f32::from_bits(mask))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn narrow_four(pixels: [Self; 4], targets: [*mut u8; 4], levels: Levels) {
        for (pair, bytes) in to_bytes(pixels, levels).into_iter().enumerate() {
            // SAFETY: the caller vouches for the bytes. LLVM would shuffle the upper half.
            unsafe {
                _mm_storeu_si64(targets[2 * pair], bytes);
                asm!(
                    "vmovhps [{}], {}",
                    in(reg) targets[2 * pair + 1], in(xmm_reg) bytes,
                    options(nostack, preserves_flags),
                );
            }
        }
    }
}

/// Clamps and rounds values that lie within `i32`. Less the lowest level, each clamps itself from
/// below as it is packed.
#[cfg_attr(optimized, inline(always))]
fn to_bytes([a, b, c, d]: [F32x8; 4], levels: Levels) -> [__m128i; 2] {
    // SAFETY: the vectors prove the CPU's features.
    unsafe {
        let first = _mm256_packs_epi32(_mm256_cvtps_epi32(a.0), _mm256_cvtps_epi32(b.0));
        let second = _mm256_packs_epi32(_mm256_cvtps_epi32(c.0), _mm256_cvtps_epi32(d.0));
        let low = _mm256_set1_epi16(levels.low);
        let bytes =
            _mm256_packus_epi16(_mm256_subs_epi16(first, low), _mm256_subs_epi16(second, low));
        let bytes = _mm256_min_epu8(bytes, _mm256_set1_epi8(levels.span().cast_signed()));
        let bytes = _mm256_add_epi8(bytes, _mm256_set1_epi8(levels.lowest().cast_signed()));
        let (low, high) = (_mm256_castsi256_si128(bytes), _mm256_extracti128_si256::<1>(bytes));
        [_mm_unpacklo_epi32(low, high), _mm_unpackhi_epi32(low, high)]
    }
}

/// In assembly, because LLVM would regroup the additions, and spill.
#[inline]
#[target_feature(enable = "avx2")]
fn vpaddd(mut sums: __m256, products: __m256i) -> __m256 {
    // SAFETY: the instruction is enabled, and touches only its operands.
    unsafe {
        asm!(
            "vpaddd {0}, {0}, {1}",
            inout(ymm_reg) sums, in(ymm_reg) products, options(nomem, nostack, preserves_flags),
        );
    }
    sums
}
