//! AVX2 with FMA and F16C: 16 registers of 8 lanes.

mod codec;
mod lanes;
mod transpose;
mod vector;

use crate::Kernels;
use crate::depthwise::{Depthwise, tile::ANY};
use crate::gemm::Gemm;
use crate::lanes::Interleave;
use crate::table::{depthwise_family, entry_points, gemm_tiles};

entry_points!(vector::F32x8, "avx2,fma,f16c");

pub(crate) static KERNELS: Kernels = Kernels {
    backend: "avx2",
    features: FEATURES,
    software_fma: false,
    gemm: Gemm {
        lanes: LANES,
        usual_vectors: 2,
        tiles: gemm_tiles! {
            1 => [1, 2, 3, 4, 5, 6, 7, 8],
            2 => [1, 2, 3, 4, 5, 6],
            3 => [1, 2, 3, 4],
        },
    },
    depthwise: Depthwise {
        lanes: LANES,
        families: &[
            depthwise_family!(width 3, stride 1: 1 x [3, 4, 5] x 2),
            depthwise_family!(width 3, stride 2: 1 x [3, 4, 5] x 2),
            depthwise_family!(width 5, stride 1: 1 x [3, 4, 5] x 2),
            depthwise_family!(width 5, stride 2: 1 x [3, 4, 5] x 2),
            depthwise_family!(width ANY, stride 1: 1 x [3, 4, 5] x 2),
            depthwise_family!(width 3, stride 1: 2 x [3, 4] x 1),
            depthwise_family!(width 3, stride 2: 2 x [3, 4] x 1),
            depthwise_family!(width 3, stride 1: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width 3, stride 2: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width 5, stride 1: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width 5, stride 2: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width ANY, stride 1: 1 x [4, 5, 6, 7, 8] x 1),
            depthwise_family!(width ANY, stride ANY: 1 x [1, 2, 3, 4, 5, 6, 7, 8] x 1),
            depthwise_family!(width ANY, stride ANY: 1 x [1, 2, 3, 4] x narrow),
        ],
    },
    pool: POOL,
    codecs: codec::CODECS,
    transpose: transpose::TRANSPOSE,
    interleave: Interleave { size_3x3: lanes::square::<3>, size_5x5: lanes::square::<5> },
};
