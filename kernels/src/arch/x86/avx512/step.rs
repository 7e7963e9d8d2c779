//! The steps that only AVX-512 has. The integer ones are exact, which `vpmaddubsw` would not be.

use core::arch::asm;
use core::arch::x86_64::{_mm256_loadu_si256, _mm512_castsi512_ps, _mm512_cvtepi8_epi16};
use core::marker::PhantomData;

use super::avx2::vector::F32x8;
use super::vector::F32x16;
use crate::ops::gemm::step::{IntegerSums, Step};

/// Two `i16` products for each lane, in two instructions.
pub(super) struct Pairs;

impl Step<F32x16> for Pairs {
    type Weight = u32;
    type Sums = IntegerSums;

    /// One block, or LLVM finds a tall tile too long to unroll. Discarded with `_`, a ZMM
    /// operand gets a register of the wrong class.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    unsafe fn add(sum: F32x16, weights: F32x16, input: F32x16) -> F32x16 {
        let (mut sum, mut spare) = (sum, sum);
        // SAFETY: the instructions are enabled, and touch only their operands.
        unsafe {
            asm!(
                "vpmaddwd {1}, {2}, {3}",
                "vpaddd {0}, {0}, {1}",
                inout(zmm_reg) sum.0, out(zmm_reg) spare.0, in(zmm_reg) input.0, in(zmm_reg) weights.0,
                options(nomem, nostack, preserves_flags),
            );
        }
        let _ = spare;
        sum
    }
}

/// The same with weights that stay bytes until they are loaded.
pub(super) struct BytePairs;

impl Step<F32x16> for BytePairs {
    type Weight = u16;
    type Sums = IntegerSums;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const u16) -> F32x16 {
        // SAFETY: the caller vouches for the CPU and the weights.
        F32x16(unsafe {
            _mm512_castsi512_ps(_mm512_cvtepi8_epi16(_mm256_loadu_si256(source.cast())))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add(sum: F32x16, weights: F32x16, input: F32x16) -> F32x16 {
        // SAFETY: passed on to the caller.
        unsafe { Pairs::add(sum, weights, input) }
    }
}

/// A float step on vectors of half the width, in any of the 32 registers. The class `ymm_reg` has
/// only AVX2's 16.
pub(super) struct Narrow<S>(PhantomData<S>);

impl<S: Step<F32x8>> Step<F32x8> for Narrow<S> {
    type Weight = S::Weight;
    type Sums = S::Sums;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const S::Weight) -> F32x8 {
        // SAFETY: passed on to the caller.
        unsafe { S::load_weights(source) }
    }

    #[inline]
    #[target_feature(enable = "avx512vl")]
    unsafe fn add(mut sum: F32x8, weights: F32x8, input: F32x8) -> F32x8 {
        // SAFETY: the instruction is enabled, and touches only its operands and MXCSR's status flags.
        unsafe {
            asm!(
                "vfmadd231ps {:y}, {:y}, {:y}",
                inout(zmm_reg) sum.0, in(zmm_reg) weights.0, in(zmm_reg) input.0,
                options(nomem, nostack),
            );
        }
        sum
    }
}
