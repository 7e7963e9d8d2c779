//! The integer products of every form of `portable` on x86-64.

use core::arch::x86_64::{_mm_add_epi32, _mm_madd_epi16, _mm_set1_epi32};

use bytemuck::cast;

use crate::arch::portable::gemm::{I32x4, LANES, MultiplyPairs, Pair};
use crate::ops::gemm::TileSizes;

pub(super) struct Sse2Pairs;

impl MultiplyPairs for Sse2Pairs {
    /// They fit in 16 registers. No others were timed.
    const TILES: TileSizes = TileSizes { rows: &[4, 4, 3], usual_vectors: 2 };

    #[cfg_attr(optimized, inline(always))]
    fn add(sums: I32x4, weights: &[Pair; LANES], input: Pair) -> I32x4 {
        // SAFETY: SSE2 is part of the target.
        cast(unsafe {
            let products = _mm_madd_epi16(cast(*weights), _mm_set1_epi32(input.cast_signed()));
            _mm_add_epi32(cast(sums), products)
        })
    }
}
