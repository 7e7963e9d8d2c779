//! `portable` for every x86-64 CPU: software FMA on two lanes of SSE2.

use core::arch::x86_64::*;

use super::{hints, pairs::Sse2Pairs};
use crate::arch::portable::soft::{Doubles, Soft, Widened};
use crate::arch::portable::{SOFT_TILES, vector::Portable};
use crate::simd::floats::lanewise;

portable_form!(["sse2"] Portable<Soft<F64x2>>, SOFT_TILES, Sse2Pairs);

#[derive(Clone, Copy)]
struct F64x2(__m128d);

impl Doubles for F64x2 {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f64) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm_set1_pd(value) })
    }

    lanewise! {
        add(a, b) = _mm_add_pd(a, b);
        sub(a, b) = _mm_sub_pd(a, b);
        mul(a, b) = _mm_mul_pd(a, b);
        less(a, b) = _mm_cmplt_pd(a, b);
        and(a, b) = _mm_and_pd(a, b);
        or(a, b) = _mm_or_pd(a, b);
    }
}

impl Widened for F64x2 {
    const LANES: usize = 2;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadu_si64(source.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { _mm_storeu_si64(target.cast(), _mm_castps_si128(_mm_cvtpd_ps(self.0))) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        hints::prefetch(address);
    }

    lanewise! {
        round_to_f32(a) = _mm_cvtps_pd(_mm_cvtpd_ps(a));
        div(a, b) = _mm_div_pd(a, b);
        nan_mask(a) = _mm_cmpunord_pd(a, a);
        greater_or(a, b) = _mm_max_pd(a, b);
        lesser_or(a, b) = _mm_min_pd(a, b);
    }
}
