//! The integer step.

use core::arch::aarch64::float32x4_t;
use core::arch::asm;

use super::vector::F32x4;
use crate::ops::gemm::step::{IntegerSums, Step};

/// Two `i16` products for each lane, by widening multiply-adds.
pub(super) struct SplitPairs;

impl Step<F32x4> for SplitPairs {
    type Weight = u32;
    type Sums = IntegerSums;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add(sum: F32x4, weights: F32x4, input: F32x4) -> F32x4 {
        let mut sums = [sum];
        // SAFETY: passed on to the caller.
        unsafe { Self::add_lane::<0, 1>(&mut sums, [weights], input.0) };
        sums[0]
    }

    #[inline]
    #[target_feature(enable = "neon")]
    unsafe fn add_lane<const LANE: i32, const VECTORS: usize>(
        sums: &mut [F32x4; VECTORS],
        weights: [F32x4; VECTORS],
        quad: float32x4_t,
    ) {
        for v in 0..VECTORS {
            // SAFETY: the instructions are enabled, and touch only their operands.
            unsafe {
                asm!(
                    "smlal {sum:v}.4s, {weights:v}.4h, {quad:v}.h[{first}]",
                    "smlal2 {sum:v}.4s, {weights:v}.8h, {quad:v}.h[{second}]",
                    sum = inout(vreg) sums[v].0,
                    weights = in(vreg) weights[v].0,
                    quad = in(vreg_low16) quad,
                    first = const 2 * LANE,
                    second = const 2 * LANE + 1,
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
    }
}
