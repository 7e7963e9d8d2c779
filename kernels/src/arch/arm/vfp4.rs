//! `portable` on the fused multiply-add of VFPv4, as in a Raspberry Pi 2 or later.
//!
//! Stable Rust cannot enable that feature for a function, so the instruction is in assembly.

use core::arch::asm;

use super::pairs::DualPairs;
use crate::arch::portable::fused::{Fused, Instructions};
use crate::arch::portable::{FUSED_TILES, vector::Portable};
use crate::arch::table::Kernels;

portable_form!([] Portable<Fused<Vfp4, 2>>, FUSED_TILES, DualPairs);

pub(super) const VFP4: Kernels = Kernels { features: "vfp4", ..KERNELS };

#[derive(Clone, Copy)]
struct Vfp4;

impl Instructions<2> for Vfp4 {
    /// It claims to touch memory, which keeps LLVM from starting all of a tile's loads at once, and spilling.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_product(mut sums: [f32; 2], a: [f32; 2], b: [f32; 2]) -> [f32; 2] {
        for lane in 0..2 {
            // SAFETY: the caller vouches for the CPU, and the instruction touches only its operands.
            unsafe {
                asm!(
                    ".fpu vfpv4-d16",
                    "vfma.f32 {}, {}, {}",
                    inout(sreg) sums[lane], in(sreg) a[lane], in(sreg) b[lane],
                    options(nostack, preserves_flags),
                );
            }
        }
        sums
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn sqrt(mut values: [f32; 2]) -> [f32; 2] {
        for value in &mut values {
            // SAFETY: the instruction is part of the target, and touches only its operand.
            unsafe {
                asm!(
                    "vsqrt.f32 {0}, {0}",
                    inout(sreg) * value,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
        }
        values
    }
}
