//! The codecs' lanes in an AVX register.

use core::arch::x86_64::*;

use crate::ops::codec::CodecVector;
use crate::simd::floats::lanewise;

#[derive(Clone, Copy)]
pub(super) struct Avx2(__m256);

impl CodecVector for Avx2 {
    const LANES: usize = 8;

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
    unsafe fn load_u8(source: *const u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(source.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i8(source: *const i8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(source.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_cvtph_ps(_mm_loadu_si128(source.cast())) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { _mm256_storeu_ps(target, self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_u8(self, target: *mut u8) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe {
            let words = words(_mm256_cvttps_epi32(self.0));
            _mm_storeu_si64(target, _mm_packus_epi16(words, words));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_i8(self, target: *mut i8) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe {
            let words = words(_mm256_cvtps_epi32(self.0));
            _mm_storeu_si64(target.cast(), _mm_packs_epi16(words, words));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe {
            _mm_storeu_si128(target.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0))
        }
    }

    lanewise! {
        add(a, b) = _mm256_add_ps(a, b);
        sub(a, b) = _mm256_sub_ps(a, b);
        mul(a, b) = _mm256_mul_ps(a, b);
        div(a, b) = _mm256_div_ps(a, b);
        lesser_or(a, bound) = _mm256_min_ps(a, bound);
        greater_or(a, bound) = _mm256_max_ps(a, bound);
        nan_if_either(a, b) = _mm256_cmp_ps::<_CMP_UNORD_Q>(a, b);
        abs(a) = _mm256_andnot_ps(_mm256_set1_ps(-0.0), a);
    }
}

/// Narrows 32-bit lanes to 16 bits.
#[inline]
#[target_feature(enable = "avx2")]
fn words(lanes: __m256i) -> __m128i {
    _mm_packs_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256::<1>(lanes))
}
