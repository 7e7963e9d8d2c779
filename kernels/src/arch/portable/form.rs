//! The table that every form of `portable` has.

/// Defines `KERNELS` from features, a vector, the `TileSizes` of its float GEMM, and a `MultiplyPairs`.
macro_rules! portable_form {
    ($features:tt $vector:ty, $tiles:expr, $pairs:ty) => {
        pub(super) use form::KERNELS;

        mod form {
            use super::*;
            use $crate::arch::portable::{self, TUNING, gemm};
            use $crate::arch::table::Kernels;
            use $crate::ops::gemm::step::{F16Weights, F32Weights};
            use $crate::ops::gemm::{Gemm, IntegerGemm, Operands};
            use $crate::simd::{floats::Vector, format::Int8};

            kernels! { $features $vector;
                gemm!(f32_gemm: F32Weights, $tiles);
                gemm!(f16_gemm: F16Weights, $tiles);
                gemm!(int8_pairs_gemm = gemm::strip::<V, $pairs, ROWS, VECTORS>);
                depthwise!(f32_depthwise: F32,
                    width_any_stride_any_rows_1_vectors_1: 1..=if V::HAS_SOFT_FMA { 2 } else { 4 },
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
            }

            pub(crate) const KERNELS: Kernels = Kernels {
                backend: "portable",
                features: FEATURES,
                software_fma: V::HAS_SOFT_FMA,
                tuning: TUNING,
                gemm: f32_gemm::KERNELS,
                f16_gemm: f16_gemm::KERNELS,
                int8_gemms: &[IntegerGemm {
                    operands: Operands::Pairs,
                    speed: 1,
                    gemm: Gemm::new::<gemm::Pair, Int8>(
                        gemm::LANES,
                        int8_pairs_gemm::ALL,
                        <$pairs as gemm::MultiplyPairs>::TILES,
                        None,
                    ),
                }],
                decoders: &[decoder::KERNELS],
                depthwise: f32_depthwise::KERNELS,
                f16_depthwise: f16_depthwise::KERNELS,
                int8_depthwise: int8_depthwise::KERNELS
                    .with_ring(int8_ring_depthwise::KERNELS, None),
                winograd: f32_winograd::KERNELS,
                int8_winograd: None,
                planar: f32_planar::KERNELS,
                planewise: &[],
                convert: common::CONVERT,
                int16: common::INT16,
                pool: common::POOL,
                local: common::LOCAL,
                arrays: arrays::KERNELS,
                codecs: portable::shared::CODECS,
                transpose: portable::shared::TRANSPOSE,
                interleave: portable::shared::INTERLEAVE,
            };
        }
    };
}
