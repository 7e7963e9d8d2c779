//! The form for a target whose every CPU has a fused multiply-add.

use super::FUSED_TILES;
use super::fused::{Fused, Instructions};
use super::gemm::PlainPairs;
use super::vector::Portable;

const HAS_VECTORS: bool = cfg!(any(target_arch = "aarch64", target_arch = "powerpc64"));
const LANES: usize = if HAS_VECTORS { 4 } else { 2 };

portable_form!([] Portable<Fused<Standard, LANES>>, FUSED_TILES, PlainPairs);

/// On such a target, each of the standard library's functions is one instruction.
#[derive(Clone, Copy)]
struct Standard;

impl Instructions<LANES> for Standard {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_product(sums: [f32; LANES], a: [f32; LANES], b: [f32; LANES]) -> [f32; LANES] {
        core::array::from_fn(|lane| a[lane].mul_add(b[lane], sums[lane]))
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn sqrt(values: [f32; LANES]) -> [f32; LANES] {
        values.map(f32::sqrt)
    }
}
