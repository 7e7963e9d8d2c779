//! AVX-512 F, BW, DQ and VL, as in Skylake-SP and Zen 4: 32 registers of 16 lanes.

mod codec;
mod elementary;
mod integers;
mod interleave;
mod step;
pub(super) mod vector;
mod words;

use super::avx2::{self, vector::F32x8};
use crate::arch::table::Kernels;
use crate::arch::tuning::Tuning;
use crate::ops::convert::Convert;
use crate::ops::gemm::step::{F16Weights, F32Weights};
use crate::ops::gemm::{IntegerGemm, Operands, TileSizes};
use crate::ops::interleave::{Interleave, Job};

/// Each row's pointer takes a general register, which keeps the narrow tiles to 8 rows.
pub(super) const TILES: TileSizes = TileSizes { rows: &[8, 8, 8, 6], usual_vectors: 4 };

/// For vectors of half the width, of which there are 32 registers too.
pub(super) const NARROW_TILES: TileSizes = TileSizes { rows: &[8, 8, 8], usual_vectors: 3 };

/// For weights that are chosen because the input is expected to be one row.
const FEW_ROW_TILES: TileSizes = TileSizes { rows: &[4, 4, 4, 4], ..TILES };

const TUNING: Tuning = Tuning::ZEN_4;

kernels! { ["avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl"] vector::F32x16;
    gemm!(f32_gemm: F32Weights, TILES);
    gemm!(f32_narrow_gemm: step::Narrow<F32Weights>, NARROW_TILES, on F32x8);
    gemm!(f16_gemm: F16Weights, TILES);
    gemm!(f16_narrow_gemm: step::Narrow<F16Weights>, NARROW_TILES, on F32x8);
    gemm!(int8_pairs_gemm: step::Pairs, TILES);
    gemm!(int8_byte_pairs_gemm: step::BytePairs, FEW_ROW_TILES);
    // The f32 tiles for 3x3 and 5x5 were chosen on Skylake-SP. A vector is as long as a cache line, so
    // crowded pixels need no wider ones.
    depthwise!(f32_depthwise: F32,
        width_3_stride_1_rows_2_vectors_1: 3..=7,
        width_3_stride_2_rows_2_vectors_1: 3..=5,
        width_5_stride_1_rows_2_vectors_1: 4..=7,
        width_5_stride_2_rows_2_vectors_1: 3..=7,
        width_7_stride_1_rows_2_vectors_1: 6..=7,
        width_any_stride_1_rows_1_vectors_1: 5..=8,
        width_any_stride_any_rows_1_vectors_1: 1..=7,
        width_3_stride_1_rows_2_vectors_part: 3..=4,
        width_any_stride_any_rows_1_vectors_part: 1..=4,
    );
    depthwise!(f16_depthwise: F16,
        width_3_stride_1_rows_2_vectors_1: 3..=7,
        width_3_stride_2_rows_2_vectors_1: 3..=5,
        width_5_stride_1_rows_2_vectors_1: 4..=7,
        width_5_stride_2_rows_2_vectors_1: 3..=5,
        width_any_stride_1_rows_1_vectors_1: 6..=8,
        width_any_stride_any_rows_1_vectors_1: 1..=4,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(int8_depthwise: Int8,
        width_any_stride_any_rows_1_vectors_part: 1..=2,
    );
    ring!(int8_ring_depthwise: 8);
    squares!(int8_square_depthwise);
    planar!(f32_planar: 6);
    planewise!(f32_planewise: size_3, size_5, size_7);
    winograd!(f32_winograd: float);
    winograd!(int8_winograd: integer);
    common!();
    arrays!();
    // On Zen 5, decoding into the cache takes 1.5 times as long for 8 rows, and 1.2 times for 12. Intel's
    // servers were not timed. They decode on the pipes that multiply, and so gain less.
    decoder!(tile_rows: 4, few_rows: 8);
    codecs!(codec::Avx512);
    kernel!(interleave_3x3(job: &Job) = interleave::square::<3>(job));
    kernel!(interleave_5x5(job: &Job) = interleave::square::<5>(job));
}

pub(super) const PAIRS: IntegerGemm = IntegerGemm {
    operands: Operands::Pairs,
    speed: 1,
    gemm: int8_pairs_gemm::KERNELS.with_narrow(&avx2::PAIRS.gemm),
};

pub(super) const KERNELS: Kernels = Kernels {
    backend: "avx512",
    features: FEATURES,
    software_fma: false,
    tuning: TUNING,
    gemm: f32_gemm::KERNELS.with_narrow(&f32_narrow_gemm::KERNELS),
    f16_gemm: f16_gemm::KERNELS.with_narrow(&f16_narrow_gemm::KERNELS),
    int8_gemms: &[
        IntegerGemm {
            operands: Operands::BytePairs,
            speed: 1,
            gemm: int8_byte_pairs_gemm::KERNELS,
        },
        PAIRS,
    ],
    decoders: &[decoder::KERNELS, avx2::decoder::KERNELS],
    depthwise: f32_depthwise::KERNELS.with_narrow(&avx2::KERNELS.depthwise),
    f16_depthwise: f16_depthwise::KERNELS.with_narrow(&avx2::KERNELS.f16_depthwise),
    int8_depthwise: int8_depthwise::KERNELS
        .with_narrow(&avx2::KERNELS.int8_depthwise)
        .with_ring(int8_ring_depthwise::KERNELS, Some(int8_square_depthwise::KERNELS)),
    winograd: f32_winograd::KERNELS,
    int8_winograd: Some(int8_winograd::KERNELS),
    planar: f32_planar::KERNELS,
    planewise: f32_planewise::KERNELS,
    int16: common::INT16,
    pool: common::POOL,
    local: common::LOCAL,
    arrays: arrays::KERNELS,
    codecs: codecs::KERNELS,
    // `FEATURES` includes all of AVX2's.
    convert: Convert { pixels_to_words: avx2::KERNELS.convert.pixels_to_words, ..common::CONVERT },
    transpose: avx2::KERNELS.transpose,
    interleave: Interleave { size_3x3: interleave_3x3, size_5x5: interleave_5x5 },
};
