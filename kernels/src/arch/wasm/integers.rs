//! The same register as lanes of integers.

use core::arch::wasm32::*;

use super::vector::{F32x4, Fma};
use crate::ops::gemm::TileSizes;
use crate::ops::gemm::step::{IntegerSums, Step};
use crate::simd::floats::lanewise;
use crate::simd::integers::{Integers, Integers32};

/// The products of pairs need registers of their own.
pub(super) const PAIR_TILES: TileSizes = TileSizes { rows: &[5, 4, 3], usual_vectors: 2 };

/// Two `i16` products for each lane. The relaxed products of bytes are exact only for 7 bits.
pub(super) struct Pairs;

impl<F: Fma> Step<F32x4<F>> for Pairs {
    type Weight = u32;
    type Sums = IntegerSums;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add(sum: F32x4<F>, weights: F32x4<F>, input: F32x4<F>) -> F32x4<F> {
        i32x4_add(sum.0, i32x4_dot_i16x8(weights.0, input.0)).into()
    }
}

impl<F: Fma> Integers<16> for F32x4<F> {
    lanewise! {
        plus(a, b) = i16x8_add(a, b);
        minus(a, b) = i16x8_sub(a, b);
        shifted_left<COUNT>(a) = i16x8_shl(a, COUNT.cast_unsigned());
    }
}

impl<F: Fma> Integers<32> for F32x4<F> {
    lanewise! {
        plus(a, b) = i32x4_add(a, b);
        minus(a, b) = i32x4_sub(a, b);
        shifted_left<COUNT>(a) = i32x4_shl(a, COUNT.cast_unsigned());
    }
}

impl<F: Fma> Integers32 for F32x4<F> {
    lanewise! {
        times(a, b) = i32x4_mul(a, b);
        shifted_right<COUNT>(a) = i32x4_shr(a, COUNT.cast_unsigned());
        integers_to_floats(a) = f32x4_convert_i32x4(a);
    }
}
