//! AVX2 with FMA and F16C: 16 registers of 8 lanes.

mod codec;
mod elementary;
mod integers;
mod interleave;
mod pixels;
mod shuffle;
mod step;
pub(super) mod vector;
mod words;

use crate::arch::table::Kernels;
use crate::arch::tuning::Tuning;
use crate::ops::convert::Convert;
use crate::ops::gemm::step::{F16Weights, F32Weights};
use crate::ops::gemm::{IntegerGemm, Operands, TileSizes};
use crate::ops::interleave::{Interleave, Job};
use crate::view::Code;

/// They fill the registers. Chosen on Zen 3.
pub(super) const TILES: TileSizes = TileSizes { rows: &[8, 6, 4], usual_vectors: 2 };

/// The products of pairs need registers of their own.
const PAIR_TILES: TileSizes = TileSizes { rows: &[8, 6, 3], ..TILES };

const TUNING: Tuning = Tuning::ZEN_3;

kernels! { ["avx2,fma,f16c"] vector::F32x8;
    gemm!(f32_gemm: F32Weights, TILES);
    gemm!(f16_gemm: F16Weights, TILES);
    gemm!(int8_pairs_gemm: step::Pairs, PAIR_TILES);
    gemm!(int8_byte_pairs_gemm: step::BytePairs, PAIR_TILES);
    // The depthwise tiles were chosen on Zen 3.
    depthwise!(f32_depthwise: F32,
        width_3_stride_1_rows_2_vectors_2: 1..=2,
        width_3_stride_1_rows_1_vectors_2: 3..=4,
        width_3_stride_2_rows_1_vectors_2: 3..=4,
        width_3_stride_1_rows_2_vectors_1: 2..=4,
        width_3_stride_1_rows_1_vectors_1: 3..=4,
        width_3_stride_2_rows_2_vectors_1: 3..=4,
        width_5_stride_1_rows_2_vectors_1: 4..=5,
        width_5_stride_1_rows_1_vectors_1: 5..=7,
        width_5_stride_2_rows_2_vectors_1: 4..=5,
        width_5_stride_2_rows_1_vectors_1: 5..=7,
        width_7_stride_1_rows_2_vectors_1: 4..=4,
        width_7_stride_1_rows_1_vectors_1: 6..=7,
        width_any_stride_1_rows_1_vectors_1: 5..=8,
        width_any_stride_any_rows_1_vectors_1: 1..=5,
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
    ring!(int8_ring_depthwise: 7);
    squares!(int8_square_depthwise);
    planar!(f32_planar: 2);
    planewise!(f32_planewise: size_3, size_5, size_7);
    winograd!(f32_winograd: float);
    winograd!(int8_winograd: integer);
    common!();
    arrays!();
    // On Zen 5, decoding into the cache is faster from 4 rows.
    decoder!(tile_rows: 2, few_rows: 3);
    codecs!(codec::Avx2);
    copies!(shuffle::TwoLanes);
    kernel!(pixels_to_words(source: &[u8], channels: usize, code: Code, target: &mut [u32])
        = pixels::to_words(source, channels, code, target));
    kernel!(interleave_3x3(job: &Job) = interleave::square::<3>(job));
    kernel!(interleave_5x5(job: &Job) = interleave::square::<5>(job));
}

pub(super) const PAIRS: IntegerGemm =
    IntegerGemm { operands: Operands::Pairs, speed: 1, gemm: int8_pairs_gemm::KERNELS };

const BYTE_PAIRS: IntegerGemm =
    IntegerGemm { operands: Operands::BytePairs, speed: 1, gemm: int8_byte_pairs_gemm::KERNELS };

pub(super) const KERNELS: Kernels = Kernels {
    backend: "avx2",
    features: FEATURES,
    software_fma: false,
    tuning: TUNING,
    gemm: f32_gemm::KERNELS,
    f16_gemm: f16_gemm::KERNELS,
    int8_gemms: &[BYTE_PAIRS, PAIRS],
    decoders: &[decoder::KERNELS],
    depthwise: f32_depthwise::KERNELS,
    f16_depthwise: f16_depthwise::KERNELS,
    int8_depthwise: int8_depthwise::KERNELS
        .with_ring(int8_ring_depthwise::KERNELS, Some(int8_square_depthwise::KERNELS)),
    winograd: f32_winograd::KERNELS,
    int8_winograd: Some(int8_winograd::KERNELS),
    planar: f32_planar::KERNELS,
    planewise: f32_planewise::KERNELS,
    convert: Convert { pixels_to_words, ..common::CONVERT },
    int16: common::INT16,
    pool: common::POOL,
    local: common::LOCAL,
    arrays: arrays::KERNELS,
    codecs: codecs::KERNELS,
    transpose: copies::KERNELS,
    interleave: Interleave { size_3x3: interleave_3x3, size_5x5: interleave_5x5 },
};
