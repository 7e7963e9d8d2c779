//! `portable` for CPUs such as Sandy Bridge: software FMA on four lanes of AVX.

use core::arch::x86_64::*;

use super::{hints, pairs::Sse2Pairs};
use crate::arch::portable::soft::{Doubles, Soft, Widened};
use crate::arch::portable::{SOFT_TILES, vector::Portable};
use crate::simd::floats::lanewise;

portable_form!(["avx"] Portable<Soft<F64x4>>, SOFT_TILES, Sse2Pairs);

#[derive(Clone, Copy)]
struct F64x4(__m256d);

impl Doubles for F64x4 {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f64) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm256_set1_pd(value) })
    }

    lanewise! {
        add(a, b) = _mm256_add_pd(a, b);
        sub(a, b) = _mm256_sub_pd(a, b);
        mul(a, b) = _mm256_mul_pd(a, b);
        less(a, b) = _mm256_cmp_pd::<_CMP_LT_OQ>(a, b);
        and(a, b) = _mm256_and_pd(a, b);
        or(a, b) = _mm256_or_pd(a, b);
    }
}

impl Widened for F64x4 {
    const LANES: usize = 4;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm256_cvtps_pd(_mm_loadu_ps(source)) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { _mm_storeu_ps(target, _mm256_cvtpd_ps(self.0)) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        hints::prefetch(address);
    }

    lanewise! {
        round_to_f32(a) = _mm256_cvtps_pd(_mm256_cvtpd_ps(a));
        div(a, b) = _mm256_div_pd(a, b);
        nan_mask(a) = _mm256_cmp_pd::<_CMP_UNORD_Q>(a, a);
        greater_or(a, b) = _mm256_max_pd(a, b);
        lesser_or(a, b) = _mm256_min_pd(a, b);
    }
}
