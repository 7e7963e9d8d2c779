//! NEON with the dot product, as in Raspberry Pi 5 and Graviton2. Only the integer kernels differ.

use core::arch::aarch64::*;
use core::arch::asm;

use super::neon::{self, TILES, vector::F32x4};
use super::tuning::CORTEX_A76;
use crate::arch::table::Kernels;
use crate::ops::depthwise::Depthwise;
use crate::ops::depthwise::bytes::{Products, Stack, Walk};
use crate::ops::gemm::step::{IntegerSums, Step};
use crate::ops::gemm::{IntegerGemm, Operands};
use crate::simd::floats::Vector;

kernels! { ["neon,dotprod"] F32x4;
    gemm!(int8_quads_gemm: SignedQuads, TILES);
    gemm!(int8_flipped_quads_gemm: FlippedQuads, TILES);
    bytes!(int8_quads_depthwise: Quads, 2 vectors,
        size_3_stride_1_rows_2: 2..=4,
        size_3_stride_2_rows_1: 4..=8,
        size_5_stride_1_rows_1: 4..=8,
        size_5_stride_2_rows_1: 4..=8,
        size_7_stride_1_rows_1: 4..=7,
        size_7_stride_2_rows_1: 4..=7,
    );
}

/// Both pipes have `sdot`, and only one has `smlal`.
const QUADS: IntegerGemm =
    IntegerGemm { operands: Operands::SignedQuads, speed: 8, gemm: int8_quads_gemm::KERNELS };
const FLIPPED: IntegerGemm = IntegerGemm {
    operands: Operands::FlippedQuads,
    gemm: int8_flipped_quads_gemm::KERNELS,
    ..QUADS
};

pub(super) const KERNELS: Kernels = Kernels {
    tuning: CORTEX_A76,
    int8_depthwise: Depthwise {
        bytes: int8_quads_depthwise::KERNELS,
        ..neon::KERNELS.int8_depthwise
    },
    ..neon::KERNELS.extended("neon-dotprod", FEATURES, &[QUADS, FLIPPED, neon::PAIRS])
};

type SignedQuads = DotProduct<false>;
type FlippedQuads = DotProduct<true>;

/// Four `i8` products for each lane. If it `FLIPS`, the inputs are `u8`.
struct DotProduct<const FLIPS: bool>;

impl<const FLIPS: bool> Step<F32x4> for DotProduct<FLIPS> {
    type Weight = u32;
    type Sums = IntegerSums;

    const FLIPS: bool = FLIPS;

    #[cfg_attr(optimized, inline(always))]
    fn prepare(quad: float32x4_t) -> float32x4_t {
        let top_bit = if FLIPS { 0x80 } else { 0 };
        // SAFETY: NEON is part of the target.
        unsafe { vreinterpretq_f32_u8(veorq_u8(vreinterpretq_u8_f32(quad), vdupq_n_u8(top_bit))) }
    }

    #[inline]
    #[target_feature(enable = "dotprod")]
    unsafe fn add(mut sum: F32x4, weights: F32x4, input: F32x4) -> F32x4 {
        // SAFETY: the instruction is enabled, and touches only its operands.
        unsafe {
            asm!(
                "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                inout(vreg) sum.0, in(vreg) weights.0, in(vreg) input.0,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }

    #[inline]
    #[target_feature(enable = "dotprod")]
    unsafe fn add_lane<const LANE: i32, const VECTORS: usize>(
        sums: &mut [F32x4; VECTORS],
        weights: [F32x4; VECTORS],
        quad: float32x4_t,
    ) {
        for v in 0..VECTORS {
            // SAFETY: the instructions are enabled, and touch only their operands.
            unsafe {
                asm!(
                    "sdot {sum:v}.4s, {weights:v}.16b, {quad:v}.4b[{lane}]",
                    sum = inout(vreg) sums[v].0,
                    weights = in(vreg) weights[v].0,
                    quad = in(vreg) quad,
                    lane = const LANE,
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
    }
}

/// A word of four lines for each of eight channels of a depthwise layer. With sixteen, the weights
/// would leave no room for a tile.
#[derive(Clone, Copy)]
struct Quads([F32x4; 2]);

impl Stack<F32x4, 2> for Quads {
    const PRODUCTS: Products = Products::Quads;
    const OFFSET: u8 = 128;

    /// The bytes of a missing line meet zero weights.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(walk: &mut Walk, count: usize, flips: F32x4) -> Self {
        let lines = walk.next(count);
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            let mut pairs = [vdupq_n_u16(0); 2];
            for pair in 0..count.div_ceil(2) {
                let (upper, flips) = (vld1_u8(lines[2 * pair]), vreinterpretq_u8_f32(flips.0));
                pairs[pair] = if 2 * pair + 1 < count {
                    let lower = vld1_u8(lines[2 * pair + 1]);
                    let bytes = vzip1q_u8(vcombine_u8(upper, upper), vcombine_u8(lower, lower));
                    vreinterpretq_u16_u8(veorq_u8(bytes, flips))
                } else {
                    // Only the top bit is ever flipped, which an addition does as it widens.
                    vaddl_u8(upper, vget_low_u8(flips))
                };
            }
            let (upper, lower) = (pairs[0], pairs[(count - 1) / 2]);
            Self([
                F32x4(vreinterpretq_f32_u16(vzip1q_u16(upper, lower))),
                F32x4(vreinterpretq_f32_u16(vzip2q_u16(upper, lower))),
            ])
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn filled(bytes: F32x4) -> Self {
        Self([bytes; 2])
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const u8, _: usize) -> Self {
        let row = source.cast::<f32>();
        // SAFETY: the caller vouches for the weights.
        Self(unsafe { [F32x4::load(row), F32x4::load(row.add(F32x4::LANES))] })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_to(self, sums: &mut [F32x4; 2], weights: Self, _: usize) {
        for v in 0..2 {
            // SAFETY: passed on to the caller.
            sums[v] = unsafe { SignedQuads::add(sums[v], weights.0[v], self.0[v]) };
        }
    }
}
