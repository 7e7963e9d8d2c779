//! AVX-512 F, BW, DQ and VL, as in Skylake-SP and Zen 4: 32 registers of 16 lanes.

mod codec;
mod lanes;
mod vector;

use super::avx2;
use crate::Kernels;
use crate::depthwise::{Depthwise, tile::ANY};
use crate::gemm::Gemm;
use crate::lanes::Interleave;
use crate::table::{depthwise_family, entry_points, gemm_tiles};
use crate::transpose::Transpose;

entry_points!(vector::F32x16, "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl");

pub(crate) static KERNELS: Kernels = Kernels {
    backend: "avx512",
    features: FEATURES,
    software_fma: false,
    gemm: Gemm {
        lanes: LANES,
        usual_vectors: 4,
        // Each row's pointer takes a general register, which keeps the narrow tiles to 8 rows.
        // At 8 rows of 3 vectors, LLVM stops unrolling and leaves the sums in memory.
        tiles: gemm_tiles! {
            1 => [1, 2, 3, 4, 5, 6, 7, 8],
            2 => [1, 2, 3, 4, 5, 6, 7, 8],
            3 => [1, 2, 3, 4, 5, 6, 7],
            4 => [1, 2, 3, 4, 5, 6],
        },
    },
    depthwise: Depthwise {
        lanes: LANES,
        // A vector is as long as a cache line, so crowded pixels need no wider tiles. The families
        // of any width take three taps at a time, and so serve the odd rows of 3x3 layers too.
        families: &[
            depthwise_family!(width 3, stride 1: 2 x [4, 5, 6, 7] x 1),
            depthwise_family!(width 3, stride 2: 2 x [4, 5, 6, 7] x 1),
            depthwise_family!(width 5, stride 1: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width 5, stride 2: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width ANY, stride 1: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width ANY, stride 2: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width ANY, stride ANY: 1 x [1, 2, 3, 4, 5, 6, 7, 8] x 1),
            depthwise_family!(width ANY, stride 1: 1 x [4, 5, 6, 7, 8] x narrow),
            depthwise_family!(width ANY, stride 2: 1 x [4, 5, 6, 7, 8] x narrow),
            depthwise_family!(width ANY, stride ANY: 1 x [1, 2, 3, 4] x narrow),
        ],
    },
    pool: POOL,
    codecs: codec::CODECS,
    // `FEATURES` includes all of AVX2's.
    transpose: Transpose { ..avx2::KERNELS.transpose },
    interleave: Interleave { size_3x3: lanes::square::<3>, size_5x5: lanes::square::<5> },
};
