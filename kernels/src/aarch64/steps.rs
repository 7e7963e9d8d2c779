//! The integer steps of Arm.
//!
//! They are in assembly because LLVM would regroup integer additions, and spill, and because the
//! dot product has no stable intrinsic.

use core::arch::aarch64::float32x4_t;
use core::arch::asm;

use super::neon::vector::F32x4;
use crate::gemm::step::Step;

/// Two `i16` products for each lane, by widening multiply-adds.
pub(super) struct SplitPairs;

/// Four `i8` products for each lane.
pub(super) struct SignedQuads;

macro_rules! step {
    (
        $step:ident, $class:ident, $feature:literal:
        $($line:literal),+; $($name:ident = $index:expr),+
    ) => {
        impl Step<F32x4> for $step {
            type Weight = u32;

            const FLOAT: bool = false;

            #[inline(always)]
            unsafe fn add(sum: F32x4, weights: F32x4, input: F32x4) -> F32x4 {
                // SAFETY: passed on to the caller.
                unsafe { Self::add_lane::<0>(sum, weights, input.0) }
            }

            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn add_lane<const LANE: i32>(
                mut sum: F32x4,
                weights: F32x4,
                quad: float32x4_t,
            ) -> F32x4 {
                // SAFETY: the instructions are enabled, and touch only their operands.
                unsafe {
                    asm!(
                        $($line,)+
                        sum = inout(vreg) sum.0,
                        weights = in(vreg) weights.0,
                        quad = in($class) quad,
                        $($name = const $index,)+
                        options(nomem, nostack, preserves_flags),
                    );
                }
                sum
            }
        }
    };
}

step!(SplitPairs, vreg_low16, "neon":
    "smlal {sum:v}.4s, {weights:v}.4h, {quad:v}.h[{first}]",
    "smlal2 {sum:v}.4s, {weights:v}.8h, {quad:v}.h[{second}]";
    first = 2 * LANE, second = 2 * LANE + 1
);
step!(SignedQuads, vreg, "dotprod":
    "sdot {sum:v}.4s, {weights:v}.16b, {quad:v}.4b[{lane}]"; lane = LANE
);
