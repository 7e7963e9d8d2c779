//! The integer steps of x86. All are exact: `vpmaddubsw`, which saturates, is not among them.
//!
//! They are in assembly because LLVM would regroup integer additions, and spill.

use core::arch::asm;

use super::avx2::vector::F32x8;
use super::avx512::vector::F32x16;
use crate::gemm::step::Step;

/// Two `i16` products for each lane, in two instructions.
pub(super) struct Pairs;

/// The same in one.
pub(super) struct VnniPairs;

/// Four products of `u8` and `i8` for each lane.
pub(super) struct VnniQuads;

macro_rules! step {
    (
        $step:ident, $vector:ident, $class:ident, $feature:literal:
        $($line:literal),+ $(; $spare:ident)?
    ) => {
        impl Step<$vector> for $step {
            type Weight = u32;

            const FLOAT: bool = false;

            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn add(mut sum: $vector, weights: $vector, input: $vector) -> $vector {
                // Discarded with `_`, a ZMM operand gets a register of the wrong class.
                $(let mut $spare = sum;)?
                // SAFETY: the instructions are enabled, and touch only their operands.
                unsafe {
                    asm!(
                        $($line,)+
                        sum = inout($class) sum.0,
                        weights = in($class) weights.0,
                        input = in($class) input.0,
                        $($spare = out($class) $spare.0,)?
                        options(nomem, nostack, preserves_flags),
                    );
                }
                $(let _ = $spare;)?
                sum
            }
        }
    };
}

step!(Pairs, F32x8, ymm_reg, "avx2":
    "vpmaddwd {t}, {input}, {weights}", "vpaddd {sum}, {sum}, {t}"; t
);
step!(Pairs, F32x16, zmm_reg, "avx512bw":
    "vpmaddwd {t}, {input}, {weights}", "vpaddd {sum}, {sum}, {t}"; t
);
// Without the prefix the assembler would pick AVX-512's encoding.
step!(VnniPairs, F32x8, ymm_reg, "avxvnni": "{{vex}} vpdpwssd {sum}, {input}, {weights}");
step!(VnniQuads, F32x8, ymm_reg, "avxvnni": "{{vex}} vpdpbusd {sum}, {input}, {weights}");
step!(VnniPairs, F32x16, zmm_reg, "avx512vnni": "vpdpwssd {sum}, {input}, {weights}");
step!(VnniQuads, F32x16, zmm_reg, "avx512vnni": "vpdpbusd {sum}, {input}, {weights}");
