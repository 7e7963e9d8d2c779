//! NEON: 32 registers of 4 lanes.

mod codec;
mod integers;
mod shuffle;
mod step;
pub(super) mod vector;
mod words;

use crate::arch::portable;
use crate::arch::table::Kernels;
use crate::arch::tuning::Tuning;
use crate::ops::gemm::step::{F16Weights, F32Weights};
use crate::ops::gemm::{IntegerGemm, Operands, TileSizes};

/// A row takes one register for four inputs, besides its sums. Modelled, but not timed.
pub(super) const TILES: TileSizes = TileSizes { rows: &[8, 8, 6, 5], usual_vectors: 4 };

const TUNING: Tuning = Tuning::UNMEASURED;

kernels! { ["neon"] vector::F32x4;
    gemm!(f32_gemm: F32Weights, TILES);
    gemm!(f16_gemm: F16Weights, TILES);
    gemm!(int8_pairs_gemm: step::SplitPairs, TILES);
    // The depthwise tiles were modelled, but not timed.
    depthwise!(f32_depthwise: F32,
        width_3_stride_1_rows_2_vectors_4: 1..=2,
        width_3_stride_2_rows_2_vectors_4: 1..=2,
        width_3_stride_1_rows_2_vectors_1: 4..=7,
        width_3_stride_2_rows_2_vectors_1: 4..=7,
        width_5_stride_1_rows_2_vectors_1: 4..=7,
        width_5_stride_2_rows_2_vectors_1: 3..=5,
        width_7_stride_1_rows_2_vectors_1: 6..=7,
        width_any_stride_1_rows_1_vectors_1: 5..=8,
        width_any_stride_any_rows_1_vectors_1: 1..=7,
        width_any_stride_any_rows_1_vectors_part: 1..=2,
    );
    depthwise!(f16_depthwise: F16,
        width_3_stride_1_rows_2_vectors_1: 3..=4,
        width_3_stride_2_rows_2_vectors_1: 3..=4,
        width_5_stride_1_rows_1_vectors_1: 6..=8,
        width_5_stride_2_rows_1_vectors_1: 6..=7,
        width_any_stride_1_rows_1_vectors_1: 6..=8,
        width_any_stride_any_rows_1_vectors_1: 1..=4,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(int8_depthwise: Int8,
        width_3_stride_1_rows_2_vectors_1: 3..=4,
        width_any_stride_any_rows_1_vectors_1: 1..=2,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    ring!(int8_ring_depthwise: 5);
    planar!(f32_planar: 5);
    planewise!(f32_planewise: size_3, size_5, size_7);
    winograd!(f32_winograd: float);
    winograd!(int8_winograd: integer);
    common!();
    codecs!(codec::Neon);
    copies!(shuffle::OneLane);
}

pub(super) const PAIRS: IntegerGemm =
    IntegerGemm { operands: Operands::SplitPairs, gemm: int8_pairs_gemm::KERNELS };

pub(super) const KERNELS: Kernels = Kernels {
    backend: "neon",
    features: FEATURES,
    software_fma: false,
    tuning: TUNING,
    gemm: f32_gemm::KERNELS,
    f16_gemm: f16_gemm::KERNELS,
    int8_gemms: &[PAIRS],
    depthwise: f32_depthwise::KERNELS,
    f16_depthwise: f16_depthwise::KERNELS,
    int8_depthwise: int8_depthwise::KERNELS.with_ring(int8_ring_depthwise::KERNELS, None),
    winograd: f32_winograd::KERNELS,
    int8_winograd: Some(int8_winograd::KERNELS),
    planar: f32_planar::KERNELS,
    planewise: f32_planewise::KERNELS,
    convert: common::CONVERT,
    pool: common::POOL,
    codecs: codecs::KERNELS,
    transpose: copies::KERNELS,
    interleave: portable::KERNELS.interleave,
};
