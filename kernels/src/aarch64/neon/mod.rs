//! NEON: 32 registers of 4 lanes.

mod codec;
mod transpose;
mod vector;

use crate::Kernels;
use crate::depthwise::{Depthwise, tile::ANY};
use crate::gemm::Gemm;
use crate::lanes::{self, Interleave};
use crate::table::{depthwise_family, entry_points, gemm_tiles};

entry_points!(vector::F32x4, "neon");

pub(crate) static KERNELS: Kernels = Kernels {
    backend: "neon",
    features: FEATURES,
    software_fma: false,
    gemm: Gemm {
        lanes: LANES,
        usual_vectors: 4,
        // A row takes one register for four inputs, besides its sums.
        tiles: gemm_tiles! {
            1 => [1, 2, 3, 4, 5, 6, 7, 8],
            2 => [1, 2, 3, 4, 5, 6, 7, 8],
            3 => [1, 2, 3, 4, 5, 6],
            4 => [1, 2, 3, 4, 5],
        },
    },
    depthwise: Depthwise {
        lanes: LANES,
        families: &[
            depthwise_family!(width 3, stride 1: 1 x [3, 4, 5] x 4),
            depthwise_family!(width 3, stride 2: 1 x [3, 4, 5] x 4),
            depthwise_family!(width 5, stride 1: 1 x [3, 4, 5] x 4),
            depthwise_family!(width 5, stride 2: 1 x [3, 4, 5] x 4),
            depthwise_family!(width ANY, stride 1: 1 x [3, 4, 5] x 4),
            depthwise_family!(width 3, stride 1: 2 x [4, 5, 6, 7] x 1),
            depthwise_family!(width 3, stride 2: 2 x [4, 5, 6, 7] x 1),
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
