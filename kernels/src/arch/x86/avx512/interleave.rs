//! Depthwise packing, four records at a time.

use core::arch::x86_64::*;

use crate::ops::interleave::{Job, LANE, copy_lanes};
use crate::simd::schedule::unroll;

/// Zips four lanes from each of two rows, and stores a pair of lanes in each record. Records start
/// at odd multiples of 32 bytes too, where wider stores would straddle cache lines.
///
/// # Safety
/// As for [`crate::ops::interleave::square`], and the CPU must have AVX-512 F.
#[cfg_attr(optimized, inline(always))]
pub(super) unsafe fn square<const SIZE: usize>(job: &Job) {
    const { assert!(SIZE % 2 == 1) };
    let &Job { records, bias, bias_step, weights, strides, packed, .. } = job;
    let record_len = (1 + SIZE * SIZE) * LANE;
    // The zeros that replace a bias are shorter than a register, and are not read.
    let bias_mask = if bias_step == 0 { 0 } else { !0 };
    let grouped = records / 4 * 4;
    // SAFETY: `Interleave::run` checked that each source row has `records` lanes, and that they
    // fill `packed`.
    unsafe {
        let zips = [
            _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11),
            _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15),
        ];
        for record in (0..grouped).step_by(4) {
            let tap = |tap: usize| {
                weights.add(tap / SIZE * strides[0] + tap % SIZE * strides[1] + record * LANE)
            };
            let biases = _mm512_maskz_loadu_epi64(bias_mask, bias.add(record * bias_step).cast());
            unroll!(PAIR in 0..(SIZE * SIZE).div_ceil(2), at most 24 => {
                let upper = match (2 * PAIR).checked_sub(1) {
                    Some(index) => _mm512_loadu_si512(tap(index).cast()),
                    None => biases,
                };
                let lower = _mm512_loadu_si512(tap(2 * PAIR).cast());
                for half in 0..2 {
                    let zipped = _mm512_permutex2var_epi64(upper, zips[half], lower);
                    let target = packed.add((record + 2 * half) * record_len + 2 * PAIR * LANE);
                    _mm256_storeu_si256(target.cast(), _mm512_castsi512_si256(zipped));
                    let target = target.add(record_len);
                    _mm256_storeu_si256(target.cast(), _mm512_extracti64x4_epi64::<1>(zipped));
                }
            });
        }
        copy_lanes::<1>(job, [SIZE, SIZE], grouped);
    }
}
