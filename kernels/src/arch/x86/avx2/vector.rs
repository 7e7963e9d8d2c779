//! Eight `f32` lanes in a YMM register.

use core::arch::asm;
use core::arch::x86_64::*;

use super::super::hints;
use crate::simd::floats::{ByteRange, INTEGER_BASE, Vector, lanewise};

#[derive(Clone, Copy)]
pub(crate) struct F32x8(pub(crate) __m256);

impl Vector for F32x8 {
    const LANES: usize = 8;
    const LARGE_TILE: usize = 12;

    /// A broadcast from memory is a plain load, so the values stay there.
    type Quad = *const f32;

    type Bits = __m256i;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm256_set1_ps(value) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_loadu_ps(source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { _mm256_storeu_ps(target, self.0) }
    }

    /// In pieces: `vmaskmovps` may fault on masked-off lanes on AMD CPUs and in emulators, and as a
    /// store it is microcoded there.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: the caller vouches for the CPU and for `count` elements.
        Self(unsafe {
            if count > 4 {
                _mm256_set_m128(load_first_of_four(source.add(4), count - 4), _mm_loadu_ps(source))
            } else {
                _mm256_zextps128_ps256(load_first_of_four(source, count))
            }
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: the caller vouches for `count` elements.
        unsafe {
            let low = _mm256_castps256_ps128(self.0);
            if count > 4 {
                _mm_storeu_ps(target, low);
                store_first_of_four(_mm256_extractf128_ps::<1>(self.0), target.add(4), count - 4);
            } else {
                store_first_of_four(low, target, count);
            }
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_cvtph_ps(_mm_loadu_si128(source.cast())) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0);
            let is_negative_zero = _mm_cmpeq_epi16(halves, _mm_set1_epi16(i16::MIN));
            _mm_storeu_si128(target.cast(), _mm_andnot_si128(is_negative_zero, halves));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i32(source: *const i32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_cvtepi32_ps(_mm256_loadu_si256(source.cast())) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_bits(source: *const u32, shift: i32, set: u32) -> Self::Bits {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe {
            let (words, count) =
                (_mm256_loadu_si256(source.cast()), _mm_cvtsi32_si128(shift.abs()));
            let shifted = if shift < 0 {
                _mm256_srl_epi32(words, count)
            } else {
                _mm256_sll_epi32(words, count)
            };
            _mm256_or_si256(shifted, _mm256_set1_epi32(set.cast_signed()))
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn of_bits(bits: Self::Bits, keep: u32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe {
            _mm256_castsi256_ps(_mm256_and_si256(bits, _mm256_set1_epi32(keep.cast_signed())))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_above_base(source: *const u8, flip: u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe {
            let bytes = _mm256_cvtepu8_epi32(_mm_loadu_si64(source));
            let pattern =
                _mm256_set1_epi32((INTEGER_BASE.to_bits() | u32::from(flip)).cast_signed());
            _mm256_castsi256_ps(_mm256_xor_si256(bytes, pattern))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_u8(source: *const u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(source))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_rounded(self, target: *mut u8, offset: u8) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let low_bytes =
                _mm256_shuffle_epi8(_mm256_cvtps_epi32(self.0), _mm256_set1_epi32(0x0c08_0400));
            let bytes = _mm_unpacklo_epi32(
                _mm256_castsi256_si128(low_bytes),
                _mm256_extracti128_si256::<1>(low_bytes),
            );
            _mm_storeu_si64(target, _mm_add_epi8(bytes, _mm_set1_epi8(offset.cast_signed())));
        }
    }

    /// Counted from the lowest result, the packing saturates just where the clamp would.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_four_rounded(values: [Self; 4], targets: [*mut u8; 4], range: &ByteRange) {
        // SAFETY: `values` prove the CPU's features, and the caller vouches for the elements.
        unsafe {
            let mut words = [_mm256_set1_epi32(range.lowest[0]); 2];
            for i in 0..2 {
                let high = _mm256_set1_ps(range.clamp[1]);
                let first = _mm256_cvtps_epi32(_mm256_min_ps(values[2 * i].0, high));
                let second = _mm256_cvtps_epi32(_mm256_min_ps(values[2 * i + 1].0, high));
                words[i] = _mm256_subs_epi16(_mm256_packs_epi32(first, second), words[i]);
            }
            let bytes = _mm256_packus_epi16(words[0], words[1]);
            let bytes = _mm256_add_epi8(bytes, _mm256_set1_epi32(range.lowest[1]));
            let (low, high) = (_mm256_castsi256_si128(bytes), _mm256_extracti128_si256::<1>(bytes));
            let pairs = [_mm_unpacklo_epi32(low, high), _mm_unpackhi_epi32(low, high)];
            for i in 0..2 {
                _mm_storeu_si64(targets[2 * i], pairs[i]);
                _mm_storeu_si64(targets[2 * i + 1], _mm_unpackhi_epi64(pairs[i], pairs[i]));
            }
        }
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
        hints::prefetch(address);
    }

    #[cfg_attr(optimized, inline(always))]
    fn repeat_short_loop() {
        hints::taken_branch();
    }

    lanewise! {
        add_product(sum, a, b) = vfmadd231ps(sum, a, b);
        add(a, b) = _mm256_add_ps(a, b);
        sub(a, b) = _mm256_sub_ps(a, b);
        mul(a, b) = _mm256_mul_ps(a, b);
        div(a, b) = _mm256_div_ps(a, b);
        low_bits_as_exponent(a) = _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(a)));
        // `vmaxps` and `vminps` return their second operand if either is a NaN.
        at_least(a, low) = _mm256_max_ps(low, a);
        at_most(a, high) = _mm256_min_ps(high, a);
        // So a NaN in `a` stays. One in `b` sets every bit, which is a NaN too.
        maximum(a, b) = _mm256_or_ps(_mm256_max_ps(b, a), _mm256_cmp_ps::<_CMP_UNORD_Q>(b, b));
    }
}

/// In assembly, so that each sum stays in its register and each load where it is written. Given the
/// intrinsic, LLVM moves loads ahead and spills the tiles that need all 16 registers.
#[inline]
#[target_feature(enable = "fma")]
fn vfmadd231ps(mut sum: __m256, a: __m256, b: __m256) -> __m256 {
    // SAFETY: the instruction is enabled, and touches only its operands and MXCSR's status flags.
    unsafe {
        asm!(
            "vfmadd231ps {}, {}, {}",
            inout(ymm_reg) sum, in(ymm_reg) a, in(ymm_reg) b, options(nomem, nostack),
        );
    }
    sum
}

#[cfg_attr(optimized, inline(always))]
unsafe fn load_first_of_four(source: *const f32, count: usize) -> __m128 {
    // SAFETY: each arm reads `count` elements.
    unsafe {
        match count {
            0 => _mm_setzero_ps(),
            1 => _mm_load_ss(source),
            2 => _mm_castsi128_ps(_mm_loadu_si64(source.cast())),
            3 => _mm_movelh_ps(
                _mm_castsi128_ps(_mm_loadu_si64(source.cast())),
                _mm_load_ss(source.add(2)),
            ),
            _ => _mm_loadu_ps(source),
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn store_first_of_four(mut values: __m128, mut target: *mut f32, count: usize) {
    // SAFETY: the pieces add up to `count` elements.
    unsafe {
        if count == 4 {
            return _mm_storeu_ps(target, values);
        }
        if count & 2 != 0 {
            _mm_storeu_si64(target.cast(), _mm_castps_si128(values));
            (values, target) = (_mm_movehl_ps(values, values), target.add(2));
        }
        if count & 1 != 0 {
            _mm_store_ss(target, values);
        }
    }
}
