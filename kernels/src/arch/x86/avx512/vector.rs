//! Sixteen `f32` lanes in a ZMM register.

use core::arch::asm;
use core::arch::x86_64::*;

use super::super::hints;
use crate::simd::floats::{ByteRange, INTEGER_BASE, Vector, lanewise};
use crate::simd::schedule::opaque;

#[derive(Clone, Copy)]
pub(crate) struct F32x16(pub(crate) __m512);

impl Vector for F32x16 {
    const LANES: usize = 16;
    const LARGE_TILE: usize = 8;
    const FOLDS_BROADCASTS: bool = true;
    const FUSES_HARD_SWISH: bool = true;

    /// A broadcast from memory is a plain load, so the values stay there. The address is in two
    /// parts, since a tile has no registers left for the sums of each row's pointer and the index.
    type Quad = (*const f32, usize);

    type Bits = __m512i;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_loadu_ps(source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { _mm512_storeu_ps(target, self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: the caller vouches for the CPU and for `count` elements. Masked lanes never
        // fault.
        Self(unsafe { _mm512_maskz_loadu_ps(first_lanes(count), source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: the caller vouches for `count` elements. Masked lanes are not touched.
        unsafe { _mm512_mask_storeu_ps(target, first_lanes(count), self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(source.cast())) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let halves = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0);
            let keep = _mm256_cmpneq_epi16_mask(halves, _mm256_set1_epi16(i16::MIN));
            _mm256_storeu_si256(target.cast(), _mm256_maskz_mov_epi16(keep, halves));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i32(source: *const i32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_cvtepi32_ps(_mm512_loadu_si512(source.cast())) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_bits(source: *const u32, shift: i32, set: u32) -> Self::Bits {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe {
            let (words, count) =
                (_mm512_loadu_si512(source.cast()), _mm_cvtsi32_si128(shift.abs()));
            let shifted = if shift < 0 {
                _mm512_srl_epi32(words, count)
            } else {
                _mm512_sll_epi32(words, count)
            };
            _mm512_or_si512(shifted, _mm512_set1_epi32(set.cast_signed()))
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn of_bits(bits: Self::Bits, keep: u32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe {
            _mm512_castsi512_ps(_mm512_and_si512(bits, _mm512_set1_epi32(keep.cast_signed())))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_above_base(source: *const u8, flip: u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe {
            let bytes = _mm512_cvtepu8_epi32(_mm_loadu_si128(source.cast()));
            let pattern =
                _mm512_set1_epi32((INTEGER_BASE.to_bits() | u32::from(flip)).cast_signed());
            _mm512_castsi512_ps(_mm512_xor_si512(bytes, pattern))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_u8(source: *const u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(source.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_rounded(self, target: *mut u8, offset: u8) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let bytes = _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(self.0));
            _mm_storeu_si128(
                target.cast(),
                _mm_add_epi8(bytes, _mm_set1_epi8(offset.cast_signed())),
            );
        }
    }

    /// Counted from the lowest result, the packing saturates just where the clamp would.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_four_rounded(values: [Self; 4], targets: [*mut u8; 4], range: &ByteRange) {
        static ORDER: [i32; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
        // SAFETY: `values` prove the CPU's features, and the caller vouches for the elements.
        unsafe {
            let mut words = [_mm512_set1_epi32(range.lowest[0]); 2];
            for i in 0..2 {
                let high = _mm512_set1_ps(range.clamp[1]);
                let first = _mm512_cvtps_epi32(_mm512_min_ps(values[2 * i].0, high));
                let second = _mm512_cvtps_epi32(_mm512_min_ps(values[2 * i + 1].0, high));
                words[i] = _mm512_subs_epi16(_mm512_packs_epi32(first, second), words[i]);
            }
            let bytes = _mm512_packus_epi16(words[0], words[1]);
            let bytes = _mm512_add_epi8(bytes, _mm512_set1_epi32(range.lowest[1]));
            // If it saw the order, LLVM would shuffle once for each store.
            let order = _mm512_loadu_si512(opaque(&raw const ORDER).cast());
            let bytes = _mm512_permutexvar_epi32(order, bytes);
            if (1..4).all(|i| targets[i] == targets[0].wrapping_add(16 * i)) {
                return _mm512_storeu_si512(targets[0].cast(), bytes);
            }
            _mm_storeu_si128(targets[0].cast(), _mm512_castsi512_si128(bytes));
            _mm_storeu_si128(targets[1].cast(), _mm512_extracti32x4_epi32::<1>(bytes));
            _mm_storeu_si128(targets[2].cast(), _mm512_extracti32x4_epi32::<2>(bytes));
            _mm_storeu_si128(targets[3].cast(), _mm512_extracti32x4_epi32::<3>(bytes));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_quad(source: *const f32, index: usize) -> Self::Quad {
        (source, index)
    }

    /// In assembly, because LLVM would choose `vbroadcastss`, of which Zen 4 does half as many.
    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self {
        let values;
        // SAFETY: the caller vouches for the CPU and the quad.
        unsafe {
            asm!(
                "vpbroadcastd {}, dword ptr [{} + 4 * {} + 4 * {}]",
                out(zmm_reg) values, in(reg) quad.0, in(reg) quad.1, const LANE,
                options(readonly, nostack, preserves_flags),
            );
        }
        Self(values)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_splat(source: *const f32, index: usize) -> Self {
        // SAFETY: passed on to the caller. Only that lane is read.
        unsafe { Self::splat_lane::<0>((source, index)) }
    }

    /// The address has no index register, with which Intel's cores would split the instruction.
    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn add_product_at<const INDEX: usize>(
        mut self,
        factors: Self,
        source: *const f32,
    ) -> Self {
        // SAFETY: the caller vouches for the value. The instruction is enabled, and changes only its
        // operand and MXCSR's status flags.
        unsafe {
            asm!(
                "vfmadd231ps {}, {}, dword ptr [{} + 4 * {}]{{1to16}}",
                inout(zmm_reg) self.0, in(zmm_reg) factors.0, in(reg) source, const INDEX,
                options(readonly, nostack),
            );
        }
        self
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        hints::prefetch(address);
    }

    #[cfg_attr(optimized, inline(always))]
    fn repeat_short_loop() {
        hints::taken_branch();
    }

    lanewise! {
        add_product(sum, a, b) = vfmadd231ps(sum, a, b);
        add(a, b) = _mm512_add_ps(a, b);
        sub(a, b) = _mm512_sub_ps(a, b);
        mul(a, b) = _mm512_mul_ps(a, b);
        div(a, b) = _mm512_div_ps(a, b);
        low_bits_as_exponent(a) = _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a)));
        // `vmaxps` and `vminps` return their second operand if either is a NaN.
        at_least(a, low) = _mm512_max_ps(low, a);
        at_most(a, high) = _mm512_min_ps(high, a);
        // So a NaN in `a` stays. One in `b` is kept by the mask.
        maximum(a, b) = _mm512_mask_max_ps(b, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(b, b), b, a);
    }
}

/// The mask of the first `count <= 16` lanes.
#[cfg_attr(optimized, inline(always))]
fn first_lanes(count: usize) -> __mmask16 {
    ((1_u32 << count) - 1) as __mmask16
}

/// In assembly, so that each sum stays in its register and each load where it is written.
#[inline]
#[target_feature(enable = "avx512f")]
fn vfmadd231ps(mut sum: __m512, a: __m512, b: __m512) -> __m512 {
    // SAFETY: the instruction is enabled, and touches only its operands and MXCSR's status flags.
    unsafe {
        asm!(
            "vfmadd231ps {}, {}, {}",
            inout(zmm_reg) sum, in(zmm_reg) a, in(zmm_reg) b, options(nomem, nostack),
        );
    }
    sum
}
