//! NEON: 32 registers of 4 lanes.

mod codec;
mod elementary;
mod integers;
mod products;
mod rounding;
mod shuffle;
mod step;
pub(super) mod vector;
mod words;

use products::{Columns, TwoLines};

use crate::arch::portable;
use crate::arch::table::Kernels;
use crate::arch::tuning::Tuning;
use crate::ops::depthwise::Depthwise;
use crate::ops::gemm::step::{F16Weights, F32Weights};
use crate::ops::gemm::{IntegerGemm, Operands, TileSizes};

/// A row takes one register for four inputs, besides its sums. Modelled, but not timed.
pub(super) const TILES: TileSizes = TileSizes { rows: &[8, 8, 6, 5], usual_vectors: 4 };

/// Each sum takes a whole register.
const OCTET_TILES: TileSizes = TileSizes { rows: &[4, 2, 1], usual_vectors: 2 };

const TUNING: Tuning = super::tuning::CORTEX_A72;

kernels! { ["neon"] vector::F32x4;
    gemm!(f32_gemm: F32Weights, TILES);
    gemm!(f16_gemm: F16Weights, TILES);
    gemm!(int8_pairs_gemm: step::SplitPairs, TILES);
    octets!(int8_octets_gemm: Columns<true>, OCTET_TILES);
    octets!(int8_octets_any_weight_gemm: Columns<false>, OCTET_TILES);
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
    bytes!(int8_bytes_depthwise: TwoLines, 4 vectors,
        size_3_stride_1_rows_1: 2..=5,
        size_3_stride_2_rows_1: 2..=5,
        size_5_stride_1_rows_1: 2..=4,
        size_5_stride_2_rows_1: 2..=4,
        size_7_stride_1_rows_1: 2..=3,
        size_7_stride_2_rows_1: 2..=3,
    );
    ring!(int8_ring_depthwise: 5);
    planar!(f32_planar: 5);
    planewise!(f32_planewise: size_3, size_5, size_7);
    winograd!(f32_winograd: float);
    winograd!(int8_winograd: integer);
    common!();
    arrays!();
    decoder!();
    codecs!(codec::Neon);
    copies!(shuffle::OneLane);
}

const OCTETS: IntegerGemm = IntegerGemm {
    operands: Operands::SignedOctets,
    speed: 2,
    gemm: int8_octets_gemm::KERNELS
        .unless_a_weight_is_lowest(&int8_octets_any_weight_gemm::KERNELS),
};

pub(super) const PAIRS: IntegerGemm =
    IntegerGemm { operands: Operands::SplitPairs, speed: 1, gemm: int8_pairs_gemm::KERNELS };

pub(super) const KERNELS: Kernels = Kernels {
    backend: "neon",
    features: FEATURES,
    software_fma: false,
    tuning: TUNING,
    gemm: f32_gemm::KERNELS,
    f16_gemm: f16_gemm::KERNELS,
    int8_gemms: &[OCTETS, PAIRS],
    decoders: &[decoder::KERNELS],
    depthwise: f32_depthwise::KERNELS,
    f16_depthwise: f16_depthwise::KERNELS,
    int8_depthwise: Depthwise {
        bytes: int8_bytes_depthwise::KERNELS,
        ..int8_depthwise::KERNELS.with_ring(int8_ring_depthwise::KERNELS, None)
    },
    winograd: f32_winograd::KERNELS,
    int8_winograd: Some(int8_winograd::KERNELS),
    planar: f32_planar::KERNELS,
    planewise: f32_planewise::KERNELS,
    convert: common::CONVERT,
    int16: common::INT16,
    pool: common::POOL,
    local: common::LOCAL,
    arrays: arrays::KERNELS,
    codecs: codecs::KERNELS,
    transpose: copies::KERNELS,
    interleave: portable::shared::INTERLEAVE,
};
