//! `portable` for a CPU with FMA but no AVX2. AMD's Piledriver and Steamroller have pipes of four lanes.

use core::arch::x86_64::{_mm_fmadd_ps, _mm_sqrt_ps};

use bytemuck::cast;

use super::{hints, pairs::Sse2Pairs};
use crate::arch::portable::fused::{Fused, Instructions};
use crate::arch::portable::{FUSED_TILES, vector::Portable};

portable_form!(["avx,fma"] Portable<Fused<Fma, 4>>, FUSED_TILES, Sse2Pairs);

#[derive(Clone, Copy)]
struct Fma;

impl Instructions<4> for Fma {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_product(sums: [f32; 4], a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        // SAFETY: the caller vouches for the CPU.
        cast(unsafe { _mm_fmadd_ps(cast(a), cast(b), cast(sums)) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn sqrt(values: [f32; 4]) -> [f32; 4] {
        // SAFETY: SSE is part of the target.
        cast(unsafe { _mm_sqrt_ps(cast(values)) })
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        hints::prefetch(address);
    }
}
