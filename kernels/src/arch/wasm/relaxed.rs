//! `wasm-relaxed`: relaxed SIMD, on a host that fuses its multiply-add.

use core::arch::wasm32::{f32x4, f32x4_relaxed_madd, i32x4_all_true, i32x4_eq, v128};
use core::hint::black_box;

use super::integers::{PAIR_TILES, Pairs};
use super::shuffle::OneLane;
use super::vector::{F32x4, Fma};
use crate::arch::portable;
use crate::arch::table::Kernels;
use crate::arch::tuning::Tuning;
use crate::ops::gemm::step::{F16Weights, F32Weights};
use crate::ops::gemm::{IntegerGemm, Operands, TileSizes};

/// V8 on x86-64 has 14 registers for them, and loads all of a step's operands before it multiplies.
const TILES: TileSizes = TileSizes { rows: &[6, 4, 3], usual_vectors: 3 };

const TUNING: Tuning = Tuning::UNMEASURED;

#[derive(Clone, Copy)]
struct Relaxed;

impl Fma for Relaxed {
    const IS_SOFT: bool = false;

    #[cfg_attr(optimized, inline(always))]
    fn add_product(sums: v128, a: v128, b: v128) -> v128 {
        f32x4_relaxed_madd(a, b, sums)
    }
}

/// Whether the host rounds once and keeps subnormals. It is free to do otherwise, but must keep to its choice.
pub(super) fn is_exact() -> bool {
    let (tiny, least, near_one) = (f32::MIN_POSITIVE, f32::from_bits(1), 1.0 + f32::EPSILON);
    let square_rounded = 1.0 + 2.0 * f32::EPSILON;
    // The lanes: what rounding a product loses, a subnormal result, a subnormal factor and a subnormal sum.
    let [sums, a, b] = black_box([
        f32x4(-square_rounded, 0.0, 0.0, least),
        f32x4(near_one, tiny, least, 0.0),
        f32x4(near_one, 0.5, 1.0 / f32::EPSILON, 0.0),
    ]);
    let exact = f32x4(f32::EPSILON * f32::EPSILON, tiny / 2.0, tiny, least);
    i32x4_all_true(i32x4_eq(Relaxed::add_product(sums, a, b), exact))
}

kernels! { ["simd128,relaxed-simd"] F32x4<Relaxed>;
    gemm!(f32_gemm: F32Weights, TILES);
    gemm!(f16_gemm: F16Weights, TILES);
    gemm!(int8_pairs_gemm: Pairs, PAIR_TILES);
    depthwise!(f32_depthwise: F32,
        width_3_stride_1_rows_1_vectors_1: 3..=4,
        width_3_stride_2_rows_1_vectors_1: 2..=3,
        width_5_stride_1_rows_1_vectors_1: 3..=4,
        width_any_stride_1_rows_1_vectors_1: 5..=6,
        width_any_stride_any_rows_1_vectors_1: 1..=5,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(f16_depthwise: F16,
        width_any_stride_any_rows_1_vectors_1: 1..=2,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(int8_depthwise: Int8,
        width_any_stride_any_rows_1_vectors_1: 1..=2,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    ring!(int8_ring_depthwise: 2);
    planar!(f32_planar: 2);
    winograd!(f32_winograd: float);
    winograd!(int8_winograd: integer);
    common!();
    arrays!();
    decoder!();
    copies!(OneLane);
}

pub(super) const KERNELS: Kernels = Kernels {
    backend: "wasm-relaxed",
    features: FEATURES,
    software_fma: false,
    tuning: TUNING,
    gemm: f32_gemm::KERNELS,
    f16_gemm: f16_gemm::KERNELS,
    int8_gemms: &[IntegerGemm {
        operands: Operands::Pairs,
        speed: 1,
        gemm: int8_pairs_gemm::KERNELS,
    }],
    decoders: &[decoder::KERNELS],
    depthwise: f32_depthwise::KERNELS,
    f16_depthwise: f16_depthwise::KERNELS,
    int8_depthwise: int8_depthwise::KERNELS.with_ring(int8_ring_depthwise::KERNELS, None),
    winograd: f32_winograd::KERNELS,
    int8_winograd: Some(int8_winograd::KERNELS),
    planar: f32_planar::KERNELS,
    planewise: &[],
    convert: common::CONVERT,
    int16: common::INT16,
    pool: common::POOL,
    local: common::LOCAL,
    arrays: arrays::KERNELS,
    codecs: portable::shared::CODECS,
    transpose: copies::KERNELS,
    interleave: portable::shared::INTERLEAVE,
};
