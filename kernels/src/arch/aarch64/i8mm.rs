//! NEON with the int8 matrix product, as in Graviton3. Only the GEMM on bytes differs from the dot
//! product's.
//!
//! `smmla` adds to a 2x2 block of sums the products of two rows and two columns, eight bytes deep:
//! twice the work of `sdot`. `usmmla` takes rows of `u8`, so either type of input is read in place.

use core::arch::aarch64::*;
use core::arch::asm;

use super::dotprod;
use super::neon::{self, vector::F32x4};
use super::tuning::NEOVERSE_V1;
use crate::arch::table::Kernels;
use crate::ops::gemm::octets::{Octets, WORDS};
use crate::ops::gemm::{IntegerGemm, Operands, TileSizes};
use crate::simd::floats::Vector;
use crate::simd::schedule::{fresh, unroll};

/// Modelled, but not timed.
const TILES: TileSizes = TileSizes { rows: &[8, 8, 6, 6], usual_vectors: 4 };

kernels! { ["neon,dotprod,i8mm"] F32x4;
    octets!(int8_unsigned_octets_gemm: Blocks<false>, TILES);
    octets!(int8_signed_octets_gemm: Blocks<true>, TILES);
}

/// Four pipes have `smmla`, and two have `smlal`.
const UNSIGNED: IntegerGemm = IntegerGemm {
    operands: Operands::UnsignedOctets,
    speed: 16,
    gemm: int8_unsigned_octets_gemm::KERNELS.in_pairs_of_rows(),
};
const SIGNED: IntegerGemm = IntegerGemm {
    operands: Operands::SignedOctets,
    gemm: int8_signed_octets_gemm::KERNELS.in_pairs_of_rows(),
    ..UNSIGNED
};

pub(super) const KERNELS: Kernels = Kernels {
    tuning: NEOVERSE_V1,
    ..dotprod::KERNELS.extended("neon-i8mm", FEATURES, &[UNSIGNED, SIGNED, neon::PAIRS])
};

/// The most pairs of rows in a tile.
const PAIRS: usize = 4;

/// For each pair of rows and each vector, the 2x2 blocks of its first two columns and its last two.
/// An odd row is paired with itself.
struct Blocks<const IS_SIGNED: bool, const ROWS: usize, const VECTORS: usize>(
    [[[float32x4_t; 2]; VECTORS]; PAIRS],
);

impl<const IS_SIGNED: bool, const ROWS: usize, const VECTORS: usize> Octets<F32x4, ROWS, VECTORS>
    for Blocks<IS_SIGNED, ROWS, VECTORS>
{
    /// The blocks of one pair of rows.
    type Biases = [[float32x4_t; 2]; VECTORS];

    #[cfg_attr(optimized, inline(always))]
    unsafe fn arrange(biases: *const f32) -> Self::Biases {
        // SAFETY: the caller vouches for the biases.
        unsafe {
            let mut blocks = [[vdupq_n_f32(0.0); 2]; VECTORS];
            for v in 0..VECTORS {
                blocks[v] = zip_halves([vld1q_f32(biases.add(v * V::LANES)); 2]);
            }
            blocks
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn new(biases: &Self::Biases) -> Self {
        let mut blocks = [*biases; PAIRS];
        for pair in 0..ROWS.div_ceil(2) {
            // SAFETY: the pointer is a reference's.
            blocks[pair] = unsafe { *fresh(biases) };
        }
        Self(blocks)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add<const STEPS: usize>(
        &mut self,
        inputs: [*const f32; ROWS],
        offsets: [usize; STEPS],
        weights: *const f32,
    ) {
        // SAFETY: the caller vouches for the CPU, the inputs and the weights.
        unsafe {
            unroll!(STEP in 0..STEPS, at most 4 => {
                let (mut rows, offset) = ([vdupq_n_f32(0.0); PAIRS], offsets[STEP % STEPS]);
                for pair in 0..ROWS.div_ceil(2) {
                    let (upper, lower) = (inputs[2 * pair], inputs[(2 * pair + 1).min(ROWS - 1)]);
                    rows[pair] =
                        vcombine_f32(vld1_f32(upper.byte_add(offset)), vld1_f32(lower.byte_add(offset)));
                }
                unroll!(VECTOR in 0..VECTORS, at most 4 => {
                    let weights = weights.add((STEP * VECTORS + VECTOR) * WORDS * V::LANES);
                    let columns = [vld1q_f32(weights), vld1q_f32(weights.add(V::LANES))];
                    for pair in 0..ROWS.div_ceil(2) {
                        multiply::<IS_SIGNED>(&mut self.0[pair][VECTOR], rows[pair], columns);
                    }
                });
            });
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn into_vectors(self) -> [[F32x4; VECTORS]; ROWS] {
        let mut vectors = [[F32x4(self.0[0][0][0]); VECTORS]; ROWS];
        unroll!(R in 0..ROWS, at most 8 => {
            for v in 0..VECTORS {
                vectors[R][v] = F32x4(zip_halves(self.0[R / 2][v])[R % 2]);
            }
        });
        vectors
    }
}

/// Turns two rows of four sums into two 2x2 blocks, or back.
#[cfg_attr(optimized, inline(always))]
fn zip_halves([a, b]: [float32x4_t; 2]) -> [float32x4_t; 2] {
    // SAFETY: NEON is part of the target.
    unsafe {
        let [a, b] = [vreinterpretq_f64_f32(a), vreinterpretq_f64_f32(b)];
        [vreinterpretq_f32_f64(vzip1q_f64(a, b)), vreinterpretq_f32_f64(vzip2q_f64(a, b))]
    }
}

/// In assembly, because these have no stable intrinsics.
#[inline]
#[target_feature(enable = "i8mm")]
fn multiply<const IS_SIGNED: bool>(
    [left, right]: &mut [float32x4_t; 2],
    rows: float32x4_t,
    columns: [float32x4_t; 2],
) {
    macro_rules! twice {
        ($instruction:literal) => {
            asm!(
                concat!($instruction, " {0:v}.4s, {2:v}.16b, {3:v}.16b"),
                concat!($instruction, " {1:v}.4s, {2:v}.16b, {4:v}.16b"),
                inout(vreg) *left, inout(vreg) *right,
                in(vreg) rows, in(vreg) columns[0], in(vreg) columns[1],
                options(nomem, nostack, preserves_flags),
            )
        };
    }
    // SAFETY: the instructions are enabled, and touch only their operands.
    unsafe { if IS_SIGNED { twice!("smmla") } else { twice!("usmmla") } }
}
