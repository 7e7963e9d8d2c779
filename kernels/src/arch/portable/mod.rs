//! The `portable` back end: exact on any CPU, with or without a fused multiply-add.

mod elementary;
mod gemm;
mod scalar;
pub(super) mod soft;

use super::table::Kernels;
use super::tuning::Tuning;
use crate::ops::copy::{self, Transpose};
use crate::ops::gemm::step::{F16Weights, F32Weights};
use crate::ops::gemm::{Gemm, IntegerGemm, Operands, TileSizes};
use crate::ops::interleave::{self, Interleave};
use crate::simd::format::Int8;

// Software FMA is bound by arithmetic, so a few small tiles suffice. No others were timed.
pub(super) const F32_TILES: TileSizes = TileSizes { rows: &[3, 2, 1], usual_vectors: 2 };
pub(super) const F16_TILES: TileSizes = TileSizes { rows: &[1, 2, 1], usual_vectors: 2 };
const INT8_TILES: TileSizes = TileSizes { rows: &[1, 1, 1], usual_vectors: 2 };

const TUNING: Tuning = Tuning::UNMEASURED;

kernels! { [] soft::Soft<f64>;
    gemm!(f32_gemm: F32Weights, F32_TILES);
    gemm!(f16_gemm: F16Weights, F16_TILES);
    depthwise!(f32_depthwise: F32,
        width_any_stride_any_rows_1_vectors_1: 1..=2,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(f16_depthwise: F16,
        width_any_stride_any_rows_1_vectors_1: 1..=1,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    depthwise!(int8_depthwise: Int8,
        width_any_stride_any_rows_1_vectors_1: 1..=1,
        width_any_stride_any_rows_1_vectors_part: 1..=1,
    );
    ring!(int8_ring_depthwise: 1);
    planar!(f32_planar: 1);
    winograd!(f32_winograd: float);
    common!();
    arrays!();
    decoder!();
    gemm!(int8_pairs_gemm = gemm::strip::<ROWS, VECTORS>);
    codecs!(f32);
    kernel!(copy_rows(job: &copy::Job)
        = copy::rows::copy(job, TUNING.microkernels.long_row));
    kernel!(gather(job: &copy::Job, offsets: &[[usize; 2]], bytes: usize)
        = copy::pattern::gather(job, offsets, bytes));
    kernel!(interleave_3x3(job: &interleave::Job) = interleave::square::<3>(job));
    kernel!(interleave_5x5(job: &interleave::Job) = interleave::square::<5>(job));
}

const PAIRS: IntegerGemm = IntegerGemm {
    operands: Operands::Pairs,
    speed: 1,
    gemm: Gemm::new::<u32, Int8>(gemm::LANES, int8_pairs_gemm::ALL, INT8_TILES, None),
};

pub(super) const KERNELS: Kernels = Kernels {
    backend: "portable",
    features: FEATURES,
    software_fma: true,
    tuning: TUNING,
    gemm: f32_gemm::KERNELS,
    f16_gemm: f16_gemm::KERNELS,
    int8_gemms: &[PAIRS],
    decoders: &[decoder::KERNELS],
    depthwise: f32_depthwise::KERNELS,
    f16_depthwise: f16_depthwise::KERNELS,
    int8_depthwise: int8_depthwise::KERNELS.with_ring(int8_ring_depthwise::KERNELS, None),
    winograd: f32_winograd::KERNELS,
    int8_winograd: None,
    planar: f32_planar::KERNELS,
    planewise: &[],
    convert: common::CONVERT,
    int16: common::INT16,
    pool: common::POOL,
    local: common::LOCAL,
    arrays: arrays::KERNELS,
    codecs: codecs::KERNELS,
    transpose: Transpose {
        by_size: [
            copy::scalar::<u8>,
            copy::scalar::<u16>,
            copy::scalar::<u32>,
            copy::scalar::<u64>,
        ],
        copy_rows,
        gather,
    },
    interleave: Interleave { size_3x3: interleave_3x3, size_5x5: interleave_5x5 },
};
