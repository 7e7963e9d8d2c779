//! The depthwise kernels of NEON.

use super::vector::F32x4;

crate::depthwise::entry::entry_points!(["neon"] F32x4);

pub(super) const F32: Depthwise = families! { f32_depthwise, F32:
    width 3, stride 1: 1 x [3, 4, 5] x 4;
    width 3, stride 2: 1 x [3, 4, 5] x 4;
    width 5, stride 1: 1 x [3, 4, 5] x 4;
    width 5, stride 2: 1 x [3, 4] x 4;
    width ANY, stride 1: 1 x [3, 4, 5] x 4;
    width 3, stride 1: 2 x [4, 5, 6, 7] x 1;
    width 3, stride 2: 2 x [4, 5, 6, 7] x 1;
    width 3, stride 1: 1 x [4, 5, 6, 7, 8] x 1;
    width 3, stride 2: 1 x [4, 5, 6, 7, 8] x 1;
    width 5, stride 1: 1 x [4, 5, 6, 7, 8] x 1;
    width 5, stride 2: 1 x [4, 5, 6, 7, 8] x 1;
    width ANY, stride 1: 1 x [4, 5, 6, 7, 8] x 1;
    width ANY, stride ANY: 1 x [1, 2, 3, 4, 5, 6, 7, 8] x 1;
    width ANY, stride ANY: 1 x [1, 2, 3, 4] x 0;
};
pub(super) const F16: Depthwise = families!(f16_depthwise, F16);
pub(super) const INT8: Depthwise = families!(int8_depthwise, Int8);
