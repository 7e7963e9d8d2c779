//! Integer products in the general registers, two to an instruction.

use core::arch::asm;

use crate::arch::portable::gemm::{I32x4, LANES, MultiplyPairs, Pair};

pub(super) struct DualPairs;

impl MultiplyPairs for DualPairs {
    /// Two lanes at a time, so that one load hides the other's latency. More would spill the sums, and
    /// as with `vfma`, claiming to touch memory keeps LLVM from loading more.
    #[cfg_attr(optimized, inline(always))]
    fn add(mut sums: I32x4, weights: &[Pair; LANES], input: Pair) -> I32x4 {
        for lane in [0, 2] {
            // SAFETY: Arm has had this instruction since ARMv6, and it touches only its operands and a flag.
            unsafe {
                asm!(
                    "smlad {0}, {2}, {4}, {0}",
                    "smlad {1}, {3}, {4}, {1}",
                    inout(reg) sums[lane], inout(reg) sums[lane + 1],
                    in(reg) weights[lane], in(reg) weights[lane + 1], in(reg) input,
                    options(nostack),
                );
            }
        }
        sums
    }
}
