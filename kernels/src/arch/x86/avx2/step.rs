//! The integer steps. They are exact, which `vpmaddubsw` would not be.

use core::arch::asm;
use core::arch::x86_64::{_mm_loadu_si128, _mm256_castsi256_ps, _mm256_cvtepi8_epi16};

use super::vector::F32x8;
use crate::ops::gemm::step::{IntegerSums, Step};
use crate::simd::floats::Vector;

/// Two `i16` products for each lane, in two instructions.
pub(super) struct Pairs;

impl Step<F32x8> for Pairs {
    type Weight = u32;
    type Sums = IntegerSums;

    /// One block, or LLVM finds a tall tile too long to unroll.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn add(mut sum: F32x8, weights: F32x8, input: F32x8) -> F32x8 {
        // SAFETY: the instructions are enabled, and touch only their operands.
        unsafe {
            asm!(
                "vpmaddwd {1}, {2}, {3}",
                "vpaddd {0}, {0}, {1}",
                inout(ymm_reg) sum.0, out(ymm_reg) _, in(ymm_reg) input.0, in(ymm_reg) weights.0,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }

    /// All of a row's products before any of its additions: 5% faster on Zen 3.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn add_lane<const LANE: i32, const VECTORS: usize>(
        sums: &mut [F32x8; VECTORS],
        mut row: [F32x8; VECTORS],
        quad: *const f32,
    ) {
        // SAFETY: the caller vouches for the quad. The instructions are enabled, and touch only
        // their operands.
        unsafe {
            let input = F32x8::splat_lane::<LANE>(quad);
            for v in 0..VECTORS {
                asm!(
                    "vpmaddwd {}, {}, {}",
                    lateout(ymm_reg) row[v].0, in(ymm_reg) input.0, in(ymm_reg) row[v].0,
                    options(nomem, nostack, preserves_flags),
                );
            }
            for v in 0..VECTORS {
                asm!(
                    "vpaddd {0}, {0}, {1}", inout(ymm_reg) sums[v].0, in(ymm_reg) row[v].0,
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
    }
}

/// The same with weights that stay bytes until they are loaded.
pub(super) struct BytePairs;

impl Step<F32x8> for BytePairs {
    type Weight = u16;
    type Sums = IntegerSums;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const u16) -> F32x8 {
        // SAFETY: the caller vouches for the CPU and the weights.
        F32x8(unsafe { _mm256_castsi256_ps(_mm256_cvtepi8_epi16(_mm_loadu_si128(source.cast()))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add(sum: F32x8, weights: F32x8, input: F32x8) -> F32x8 {
        // SAFETY: passed on to the caller.
        unsafe { Pairs::add(sum, weights, input) }
    }
}
