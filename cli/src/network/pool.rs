//! A pooling layer, described once for a model and for the scalar reference.

use isolane::{Padding, Pool2d, Window};
use isolane_graph::Pool;

#[derive(Clone, Copy, Debug)]
pub(crate) enum PoolSpec {
    /// Of windows of 3x3 at stride 2.
    Max(Padding),
    /// Likewise.
    Average(Padding),
    GlobalAverage,
}

/// A [`PoolSpec`] with the integer that stands for zero in its input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pooling {
    pub(super) spec: PoolSpec,
    pub(super) zero_point: i32,
}

const KERNEL: [usize; 2] = [3, 3];
const STRIDE: [usize; 2] = [2, 2];

impl Pooling {
    pub(super) fn for_graph(self) -> Pool {
        let pool = match self.spec {
            PoolSpec::Max(padding) => Pool::max(KERNEL).stride(STRIDE).padding(padding),
            PoolSpec::Average(padding) => Pool::average(KERNEL).stride(STRIDE).padding(padding),
            PoolSpec::GlobalAverage => Pool::global_average(),
        };
        pool.zero_point(self.zero_point)
    }

    pub(super) fn for_reference(self) -> Pool2d {
        let window = |padding| Window::new(KERNEL).stride(STRIDE).padding(padding);
        let pool = match self.spec {
            PoolSpec::Max(padding) => Pool2d::max(window(padding)),
            PoolSpec::Average(padding) => Pool2d::average(window(padding)),
            PoolSpec::GlobalAverage => Pool2d::global_average(),
        };
        pool.zero_point(self.zero_point)
    }
}
