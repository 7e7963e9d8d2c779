//! Depthwise packing, two records at a time.

use core::arch::x86_64::*;

use crate::ops::interleave::{Job, LANE, copy_lanes};
use crate::simd::schedule::unroll;

/// Takes two lanes from each of two rows and transposes them, so every load and store is 32 bytes.
/// With the bias, an odd `SIZE` gives an even number of rows.
///
/// # Safety
/// As for [`crate::ops::interleave::square`], and the CPU must have AVX2.
#[cfg_attr(optimized, inline(always))]
pub(super) unsafe fn square<const SIZE: usize>(job: &Job) {
    const { assert!(SIZE % 2 == 1) };
    let &Job { records, bias, bias_step, weights, strides, packed, .. } = job;
    let rows = 1 + SIZE * SIZE;
    let paired = records / 2 * 2;
    // SAFETY: `Interleave::run` checked that each source row has `records` lanes, and that they
    // fill `packed`. The zeros that replace a bias are two lanes long.
    unsafe {
        for record in (0..paired).step_by(2) {
            let tap = |tap: usize| {
                weights.add(tap / SIZE * strides[0] + tap % SIZE * strides[1] + record * LANE)
            };
            unroll!(PAIR in 0..(SIZE * SIZE).div_ceil(2), at most 24 => {
                let upper = match (2 * PAIR).checked_sub(1) {
                    None => bias.add(record * bias_step),
                    Some(index) => tap(index),
                };
                let upper = _mm256_loadu_si256(upper.cast());
                let lower = _mm256_loadu_si256(tap(2 * PAIR).cast());
                let target = packed.add((record * rows + 2 * PAIR) * LANE);
                _mm256_storeu_si256(target.cast(), _mm256_permute2x128_si256::<0x20>(upper, lower));
                let target = target.add(rows * LANE);
                _mm256_storeu_si256(target.cast(), _mm256_permute2x128_si256::<0x31>(upper, lower));
            });
        }
        copy_lanes::<1>(job, [SIZE, SIZE], paired);
    }
}
