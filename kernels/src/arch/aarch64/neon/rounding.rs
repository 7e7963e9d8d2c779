//! Rounds a tile of scaled sums to bytes, sixteen in a register.
//!
//! Every conversion saturates, so the clamp costs at most three steps on narrow lanes. Each is left
//! out where it would change nothing, as all are for `u8` after a ReLU.

use core::arch::aarch64::*;
use core::arch::asm;

use crate::simd::floats::{ByteRange, ROUNDER};
use crate::simd::schedule::{opaque, unroll};

const LANES: usize = 4;

/// The vectors of sums that fill a register of bytes, and the most such registers in a tile.
const PACKED: usize = 4;
const MOST_REGISTERS: usize = 8;

/// # Safety
/// As for [`crate::simd::floats::Vector::store_tile_rounded`].
#[cfg_attr(optimized, inline(always))]
pub(super) unsafe fn store_tile<const ROWS: usize, const VECTORS: usize>(
    tile: [[float32x4_t; VECTORS]; ROWS],
    (first_row, stride): (*mut u8, usize),
    columns: [usize; VECTORS],
    range: &ByteRange,
) {
    let bytes = to_bytes(tile, range);
    // The last vector may have stepped back.
    let is_whole = columns[VECTORS - 1] == columns[0] + (VECTORS - 1) * LANES;
    let mut row = first_row.cast_const();
    // SAFETY: the caller vouches for the elements.
    unsafe {
        if const { VECTORS == 2 || VECTORS == 4 } && is_whole {
            row = row.add(columns[0]);
            unroll!(R in 0..ROWS, at most 8 => {
                match (VECTORS, R % 2) {
                    (4, _) => vst1q_u8(row.cast_mut(), bytes[R]),
                    (_, 0) => vst1_u8(row.cast_mut(), vget_low_u8(bytes[R / 2])),
                    _ => vst1_u8(row.cast_mut(), vget_high_u8(bytes[R / 2])),
                }
                row = opaque(row.wrapping_add(stride));
            });
            return;
        }
        unroll!(R in 0..ROWS, at most 8 => {
            for v in 0..VECTORS {
                let index = R * VECTORS + v;
                let words: [u32; PACKED] = core::mem::transmute(bytes[index / PACKED]);
                row.add(columns[v]).cast::<u32>().cast_mut().write_unaligned(words[index % PACKED]);
            }
            row = opaque(row.wrapping_add(stride));
        });
    }
}

/// The tile's bytes, row after row.
#[cfg_attr(optimized, inline(always))]
fn to_bytes<const ROWS: usize, const VECTORS: usize>(
    tile: [[float32x4_t; VECTORS]; ROWS],
    range: &ByteRange,
) -> [uint8x16_t; MOST_REGISTERS] {
    let (values, [low, lowest]) = (tile.as_flattened(), range.lowest);
    // SAFETY: NEON is part of the target, and nothing here touches memory.
    unsafe {
        let mut halves = [[vdupq_n_s16(0); 2]; MOST_REGISTERS];
        let mut bytes = [vdupq_n_u8(0); MOST_REGISTERS];
        macro_rules! each_register {
            ($index:ident => $body:block) => {
                unroll!($index in 0..(ROWS * VECTORS).div_ceil(PACKED), at most 8 => $body)
            };
        }
        // What lies past the tile repeats its last vector.
        let value = |index: usize| values[index.min(values.len() - 1)];
        if range.rounds_by_addition {
            let rounder = vdupq_n_f32(ROUNDER);
            each_register!(I => {
                for half in 0..2 {
                    let first = vaddq_f32(value(I * PACKED + 2 * half), rounder);
                    let second = vaddq_f32(value(I * PACKED + 2 * half + 1), rounder);
                    halves[I][half] =
                        vuzp1q_s16(vreinterpretq_s16_f32(first), vreinterpretq_s16_f32(second));
                }
            });
            keep_branch();
        } else {
            each_register!(I => {
                for half in 0..2 {
                    let first = vcvtnq_s32_f32(value(I * PACKED + 2 * half));
                    let second = vcvtnq_s32_f32(value(I * PACKED + 2 * half + 1));
                    halves[I][half] = vqmovn_high_s32(vqmovn_s32(first), second);
                }
            });
        }
        if low != 0 {
            let low = vreinterpretq_s16_s32(vdupq_n_s32(low));
            each_register!(I => {
                halves[I] = [vqsubq_s16(halves[I][0], low), vqsubq_s16(halves[I][1], low)];
            });
            keep_branch();
        }
        each_register!(I => {
            bytes[I] = vqmovun_high_s16(vqmovun_s16(halves[I][0]), halves[I][1]);
        });
        if range.span != u8::MAX {
            each_register!(I => { bytes[I] = vminq_u8(bytes[I], vdupq_n_u8(range.span)) });
            keep_branch();
        }
        if lowest != 0 {
            let lowest = vreinterpretq_u8_s32(vdupq_n_s32(lowest));
            each_register!(I => { bytes[I] = vaddq_u8(bytes[I], lowest) });
            keep_branch();
        }
        bytes
    }
}

/// Stops LLVM from doing a branch's work regardless, and selecting afterwards.
#[cfg_attr(optimized, inline(always))]
fn keep_branch() {
    // SAFETY: the template holds no instruction.
    unsafe { asm!("", options(nomem, nostack, preserves_flags)) }
}
