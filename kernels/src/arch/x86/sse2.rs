//! Software FMA on two lanes of SSE2, which every x86-64 CPU has.

use core::arch::x86_64::*;

use super::hints;
use crate::arch::portable::soft::{Doubles, Soft};
use crate::arch::portable::{self, F16_TILES, F32_TILES};
use crate::arch::table::Kernels;
use crate::ops::convert::Convert;
use crate::ops::gemm::step::{F16Weights, F32Weights};
use crate::simd::floats::lanewise;

kernels! { ["sse2"] Soft<F64x2>;
    gemm!(f32_gemm: F32Weights, F32_TILES);
    gemm!(f16_gemm: F16Weights, F16_TILES);
    depthwise!(f32_depthwise: F32,
        width_any_stride_any_rows_1_vectors_1: 1..=2,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(f16_depthwise: F16,
        width_any_stride_any_rows_1_vectors_1: 1..=1,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(int8_depthwise: Int8,
        width_any_stride_any_rows_1_vectors_1: 1..=1,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    ring!(int8_ring_depthwise: 1);
    planar!(f32_planar: 1);
    winograd!(f32_winograd: float);
    common!();
    arrays!();
    decoder!();
}

/// Kernels that need no software FMA are shared with the table for one lane.
pub(super) const KERNELS: Kernels = Kernels {
    features: FEATURES,
    gemm: f32_gemm::KERNELS,
    f16_gemm: f16_gemm::KERNELS,
    decoders: &[decoder::KERNELS],
    depthwise: f32_depthwise::KERNELS,
    f16_depthwise: f16_depthwise::KERNELS,
    int8_depthwise: int8_depthwise::KERNELS.with_ring(int8_ring_depthwise::KERNELS, None),
    planar: f32_planar::KERNELS,
    planewise: &[],
    winograd: f32_winograd::KERNELS,
    convert: Convert { finish: common::CONVERT.finish, ..portable::KERNELS.convert },
    int16: common::INT16,
    pool: common::POOL,
    local: common::LOCAL,
    arrays: arrays::KERNELS,
    ..portable::KERNELS
};

#[derive(Clone, Copy)]
struct F64x2(__m128d);

impl Doubles for F64x2 {
    const LANES: usize = 2;

    #[inline(always)]
    unsafe fn splat(value: f64) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm_set1_pd(value) })
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadu_si64(source.cast()))) })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { _mm_storeu_si64(target.cast(), _mm_castps_si128(_mm_cvtpd_ps(self.0))) }
    }

    #[inline(always)]
    fn prefetch(address: *const u8) {
        hints::prefetch(address);
    }

    lanewise! {
        round_to_f32(a) = _mm_cvtps_pd(_mm_cvtpd_ps(a));
        add(a, b) = _mm_add_pd(a, b);
        sub(a, b) = _mm_sub_pd(a, b);
        mul(a, b) = _mm_mul_pd(a, b);
        div(a, b) = _mm_div_pd(a, b);
        less(a, b) = _mm_cmplt_pd(a, b);
        nan_mask(a) = _mm_cmpunord_pd(a, a);
        greater_or(a, b) = _mm_max_pd(a, b);
        lesser_or(a, b) = _mm_min_pd(a, b);
        and(a, b) = _mm_and_pd(a, b);
        or(a, b) = _mm_or_pd(a, b);
    }
}
