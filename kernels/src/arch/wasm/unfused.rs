//! `portable` for a host without an exact multiply-add. All else, int8 included, is at full speed.

use core::arch::wasm32::*;

use super::integers::{PAIR_TILES, Pairs};
use super::shuffle::OneLane;
use super::vector::{F32x4, Fma};
use crate::arch::portable::TUNING;
use crate::arch::portable::soft::{Doubles, add_product_to_odd};
use crate::arch::table::Kernels;
use crate::ops::gemm::{IntegerGemm, Operands};
use crate::simd::floats::lanewise;

/// A whole form, of which the table below replaces the integer GEMM and the transposes.
mod floats {
    use super::{Emulated, F32x4};
    use crate::arch::portable::{SOFT_TILES, gemm::PlainPairs};

    portable_form!(["simd128"] F32x4<Emulated>, SOFT_TILES, PlainPairs);
}

kernels! { ["simd128"] F32x4<Emulated>;
    gemm!(int8_pairs_gemm: Pairs, PAIR_TILES);
    copies!(OneLane);
}

pub(super) const KERNELS: Kernels = Kernels {
    features: FEATURES,
    int8_gemms: &[IntegerGemm {
        operands: Operands::Pairs,
        speed: 1,
        gemm: int8_pairs_gemm::KERNELS,
    }],
    transpose: copies::KERNELS,
    ..floats::KERNELS
};

#[derive(Clone, Copy)]
struct Emulated;

impl Fma for Emulated {
    const IS_SOFT: bool = true;

    #[cfg_attr(optimized, inline(always))]
    fn add_product(sums: v128, a: v128, b: v128) -> v128 {
        let of_lower_lanes = |operands: [v128; 3]| {
            let [sums, a, b] = operands.map(|it| F64x2(f64x2_promote_low_f32x4(it)));
            f32x4_demote_f64x2_zero(add_product_to_odd(sums, a, b).0)
        };
        let upper = [sums, a, b].map(|it| i64x2_shuffle::<1, 1>(it, it));
        i64x2_shuffle::<0, 2>(of_lower_lanes([sums, a, b]), of_lower_lanes(upper))
    }
}

#[derive(Clone, Copy)]
struct F64x2(v128);

impl Doubles for F64x2 {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f64) -> Self {
        Self(f64x2_splat(value))
    }

    lanewise! {
        add(a, b) = f64x2_add(a, b);
        sub(a, b) = f64x2_sub(a, b);
        mul(a, b) = f64x2_mul(a, b);
        less(a, b) = f64x2_lt(a, b);
        and(a, b) = v128_and(a, b);
        or(a, b) = v128_or(a, b);
    }
}
