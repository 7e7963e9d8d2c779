//! Products of bytes, for cores without a dot product.
//!
//! `smull` and `smlal` multiply eight bytes each, twice as many as they do `i16`. Two products share
//! a 16-bit lane before it is widened, which is exact unless both are -128 times -128. The widening
//! runs on the pipe that cannot multiply.

use core::arch::aarch64::*;
use core::arch::asm;

use super::vector::F32x4;
use crate::ops::depthwise::bytes::{Products, Stack, Walk};
use crate::ops::gemm::octets::{Octets, WORDS};
use crate::simd::floats::Vector;
use crate::simd::schedule::unroll;

const LANES: usize = F32x4::LANES;

/// A register of partial sums for each row and column of a GEMM tile. Unless it `SHARES` lanes,
/// every product is widened alone, and any weight will do.
pub(super) struct Columns<const SHARES: bool, const ROWS: usize, const VECTORS: usize>(
    [[[int32x4_t; LANES]; VECTORS]; ROWS],
);

impl<const SHARES: bool, const ROWS: usize, const VECTORS: usize> Octets<F32x4, ROWS, VECTORS>
    for Columns<SHARES, ROWS, VECTORS>
{
    const DEFERS: bool = true;

    type Biases = *const f32;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn arrange(biases: *const f32) -> Self::Biases {
        biases
    }

    /// Loading a bias into the first lane clears the others.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn new(&biases: &Self::Biases) -> Self {
        // SAFETY: the caller vouches for the biases.
        unsafe {
            let mut sums = [[[vdupq_n_s32(0); LANES]; VECTORS]; ROWS];
            unroll!(PAIR in 0..VECTORS * LANES / 2, at most 8 => {
                for row in &mut sums {
                    let row = row.as_flattened_mut();
                    asm!(
                        "ldp {:s}, {:s}, [{}, #{}]",
                        out(vreg) row[2 * PAIR], out(vreg) row[2 * PAIR + 1],
                        in(reg) biases, const 2 * PAIR * size_of::<f32>(),
                        options(readonly, nostack, preserves_flags),
                    );
                }
            });
            Self(sums)
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add<const STEPS: usize>(
        &mut self,
        inputs: [*const f32; ROWS],
        offsets: [usize; STEPS],
        weights: *const f32,
    ) {
        // SAFETY: the caller vouches for the inputs and the weights.
        unsafe {
            let mut rows = [[vdup_n_s8(0); STEPS]; ROWS];
            for r in 0..ROWS {
                for step in 0..STEPS {
                    rows[r][step] = vld1_s8(inputs[r].byte_add(offsets[step]).cast());
                }
            }
            unroll!(PAIR in 0..VECTORS * LANES / 2, at most 8 => {
                let mut columns = [[vdup_n_s8(0); STEPS]; 2];
                for step in 0..STEPS {
                    for c in 0..2 {
                        let column = step * VECTORS * LANES + 2 * PAIR + c;
                        columns[c][step] = vld1_s8(weights.add(column * WORDS).cast());
                    }
                }
                for r in 0..ROWS {
                    for c in 0..2 {
                        let sums = &mut self.0[r].as_flattened_mut()[2 * PAIR + c];
                        let mut products = vmull_s8(rows[r][0], columns[c][0]);
                        if STEPS > 1 {
                            let (row, column) = (rows[r][STEPS - 1], columns[c][STEPS - 1]);
                            if SHARES {
                                products = vmlal_s8(products, row, column);
                            } else {
                                *sums = sadalp(*sums, vmull_s8(row, column));
                            }
                        }
                        *sums = sadalp(*sums, products);
                    }
                }
            });
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn into_vectors(self) -> [[F32x4; VECTORS]; ROWS] {
        // SAFETY: NEON is part of the target.
        unsafe {
            let mut vectors = [[F32x4::splat(0.0); VECTORS]; ROWS];
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    let [a, b, c, d] = self.0[r][v];
                    let sums = vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d));
                    vectors[r][v] = F32x4(vreinterpretq_f32_s32(sums));
                }
            }
            vectors
        }
    }
}

/// Adds neighbouring products to each lane. In assembly, because LLVM would regroup the additions.
#[cfg_attr(optimized, inline(always))]
fn sadalp(mut sums: int32x4_t, products: int16x8_t) -> int32x4_t {
    // SAFETY: NEON is part of the target, and the instruction touches only its operands.
    unsafe {
        asm!(
            "sadalp {:v}.4s, {:v}.8h",
            inout(vreg) sums, in(vreg) products, options(nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// Two lines of sixteen channels of a depthwise layer.
#[derive(Clone, Copy)]
pub(super) struct TwoLines([int8x16_t; 2]);

impl Stack<F32x4, 4> for TwoLines {
    const PRODUCTS: Products = Products::Pairs;
    const OFFSET: u8 = 128;
    const EXCESS: i32 = -(i16::MIN as i32);

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(walk: &mut Walk, count: usize, flips: F32x4) -> Self {
        let mut stack = Self::filled(flips);
        for line in 0..count {
            // SAFETY: the caller vouches for the bytes.
            unsafe {
                let bytes;
                asm!(
                    "ld1 {{{:v}.16b}}, [{}], {}",
                    out(vreg) bytes, inout(reg) walk.lines[line], in(reg) walk.steps[line],
                    options(readonly, nostack, preserves_flags),
                );
                stack.0[line] = veorq_s8(bytes, stack.0[line]);
            }
        }
        stack
    }

    #[cfg_attr(optimized, inline(always))]
    fn filled(bytes: F32x4) -> Self {
        // SAFETY: NEON is part of the target.
        Self([unsafe { vreinterpretq_s8_f32(bytes.0) }; 2])
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const u8, count: usize) -> Self {
        let lower = source.wrapping_add((count - 1) * size_of::<int8x16_t>());
        // SAFETY: the caller vouches for the weights.
        Self(unsafe { [vld1q_s8(source.cast()), vld1q_s8(lower.cast())] })
    }

    /// In assembly, because LLVM would start the products of several pixels at once, and spill.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_to(self, sums: &mut [F32x4; 4], weights: Self, count: usize) {
        let (low, high): (int16x8_t, int16x8_t);
        // SAFETY: NEON is part of the target, and the instructions touch only their operands.
        unsafe {
            asm!(
                "smull {0:v}.8h, {2:v}.8b, {3:v}.8b",
                "smull2 {1:v}.8h, {2:v}.16b, {3:v}.16b",
                out(vreg) low, out(vreg) high, in(vreg) self.0[0], in(vreg) weights.0[0],
                options(nomem, nostack, preserves_flags),
            );
            if count == 1 {
                let [a, b, c, d] = *sums;
                *sums = [
                    widened_sum(a, vget_low_s16(low)),
                    widened_sum(b, vget_high_s16(low)),
                    widened_sum(c, vget_low_s16(high)),
                    widened_sum(d, vget_high_s16(high)),
                ];
                return;
            }
            // The distance from the lowest `i16` is a widening addition that, unlike `saddw`, never
            // takes a turn from the pipe that multiplies.
            let [a, b, c, d] = sums;
            asm!(
                "smlal {low:v}.8h, {inputs:v}.8b, {weights:v}.8b",
                "smlal2 {high:v}.8h, {inputs:v}.16b, {weights:v}.16b",
                "sabal {0:v}.4s, {low:v}.4h, {lowest:v}.4h",
                "sabal2 {1:v}.4s, {low:v}.8h, {lowest:v}.8h",
                "sabal {2:v}.4s, {high:v}.4h, {lowest:v}.4h",
                "sabal2 {3:v}.4s, {high:v}.8h, {lowest:v}.8h",
                inout(vreg) a.0, inout(vreg) b.0, inout(vreg) c.0, inout(vreg) d.0,
                low = inout(vreg) low => _, high = inout(vreg) high => _,
                inputs = in(vreg) self.0[1], weights = in(vreg) weights.0[1],
                lowest = in(vreg) vdupq_n_s16(i16::MIN),
                options(nomem, nostack, preserves_flags),
            );
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_single_lines([a, b]: [Self; 2], sums: &mut [F32x4; 4], [of_a, of_b]: [Self; 2]) {
        // SAFETY: passed on to the caller.
        unsafe { Self([a.0[0], b.0[0]]).add_to(sums, Self([of_a.0[0], of_b.0[0]]), 2) }
    }
}

#[cfg_attr(optimized, inline(always))]
fn widened_sum(sums: F32x4, products: int16x4_t) -> F32x4 {
    // SAFETY: NEON is part of the target.
    F32x4(unsafe { vreinterpretq_f32_s32(vaddw_s16(vreinterpretq_s32_f32(sums.0), products)) })
        .fence()
}
