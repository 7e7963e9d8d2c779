//! The `portable` back end: exact on any CPU, with or without a fused multiply-add.

#[cfg(x86_kernels)]
pub(crate) mod avx;
pub(crate) mod scalar;
mod soft;
#[cfg(x86_kernels)]
pub(crate) mod sse2;

/// Defines a portable table. Software FMA is bound by arithmetic, so a few small tiles suffice.
macro_rules! portable_table {
    ($doubles:ty $(, $features:literal)?) => {
        use $crate::depthwise::tile::ANY;
        use $crate::table::{depthwise_family, entry_points, gemm_tiles};

        entry_points!($crate::portable::soft::Soft<$doubles> $(, $features)?);

        pub(crate) static KERNELS: $crate::Kernels = $crate::Kernels {
            backend: "portable",
            features: FEATURES,
            software_fma: true,
            gemm: $crate::gemm::Gemm {
                lanes: LANES,
                usual_vectors: 2,
                tiles: gemm_tiles! { 1 => [1, 2, 3], 2 => [1, 2], 3 => [1] },
            },
            depthwise: $crate::depthwise::Depthwise {
                lanes: LANES,
                families: &[
                    depthwise_family!(width ANY, stride ANY: 1 x [1, 2, 3, 4] x 1),
                    depthwise_family!(width ANY, stride ANY: 1 x [1] x narrow),
                ],
            },
            pool: POOL,
            codecs: $crate::codec::PORTABLE,
            transpose: $crate::transpose::PORTABLE,
            interleave: $crate::lanes::Interleave {
                size_3x3: $crate::lanes::square::<3>,
                size_5x5: $crate::lanes::square::<5>,
            },
        };
    };
}

use portable_table;
