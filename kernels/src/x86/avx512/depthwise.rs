//! The depthwise kernels of AVX-512.

use super::vector::F32x16;

crate::depthwise::entry::entry_points!(["avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl"] F32x16);

// A vector is as long as a cache line, so crowded pixels need no wider tiles. The families
// of any width take three taps at a time, and so serve the odd rows of 3x3 layers too.
pub(super) const F32: Depthwise = families! { f32_depthwise, F32:
    width 3, stride 1: 2 x [4, 5, 6, 7] x 1;
    width 3, stride 2: 2 x [4, 5, 6, 7] x 1;
    width 5, stride 1: 1 x [4, 5, 6, 7, 8] x 1;
    width 5, stride 2: 1 x [4, 5, 6, 7, 8] x 1;
    width ANY, stride 1: 1 x [4, 5, 6, 7, 8] x 1;
    width ANY, stride 2: 1 x [4, 5, 6, 7, 8] x 1;
    width ANY, stride ANY: 1 x [1, 2, 3, 4, 5, 6, 7, 8] x 1;
    width ANY, stride 1: 1 x [4, 5, 6, 7, 8] x 0;
    width ANY, stride 2: 1 x [4, 5, 6, 7, 8] x 0;
    width ANY, stride ANY: 1 x [1, 2, 3, 4] x 0;
};
pub(super) const F16: Depthwise = families!(f16_depthwise, F16);
pub(super) const INT8: Depthwise = families!(int8_depthwise, Int8);
