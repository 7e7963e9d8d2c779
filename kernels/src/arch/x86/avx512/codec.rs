//! The codecs' lanes in a ZMM register.

use core::arch::x86_64::*;

use crate::ops::codec::CodecVector;
use crate::simd::floats::lanewise;

#[derive(Clone, Copy)]
pub(super) struct Avx512(__m512);

impl CodecVector for Avx512 {
    const LANES: usize = 16;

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
    unsafe fn load_u8(source: *const u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(source.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i8(source: *const i8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(source.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(source.cast())) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { _mm512_storeu_ps(target, self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_u8(self, target: *mut u8) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe {
            _mm_storeu_si128(target.cast(), _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(self.0)))
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_i8(self, target: *mut i8) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { _mm_storeu_si128(target.cast(), _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(self.0))) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe {
            _mm256_storeu_si256(target.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0))
        }
    }

    lanewise! {
        add(a, b) = _mm512_add_ps(a, b);
        sub(a, b) = _mm512_sub_ps(a, b);
        mul(a, b) = _mm512_mul_ps(a, b);
        div(a, b) = _mm512_div_ps(a, b);
        lesser_or(a, bound) = _mm512_min_ps(a, bound);
        greater_or(a, bound) = _mm512_max_ps(a, bound);
        nan_if_either(a, b) = _mm512_mask_mov_ps(b, _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(a, a), a);
        abs(a) = _mm512_abs_ps(a);
    }
}
