//! The choice between the two drivers, and the work that either is given.

use std::ops::Range;

use isolane_kernels::{Epilogue, MatrixMut};

use super::depthwise::Depthwise;
use super::gemm::Gemm;
use super::{Conv2dBuilder, Filter};
use crate::exec::{Scratch, Split};
use crate::geometry::Geometry;
use crate::operand::Parts;
use crate::{Backend, Result};

/// Packed weights, and the loops that run an ordinary convolution from NHWC to NHWC with them.
#[derive(Clone, Debug)]
pub(super) enum Driver {
    Gemm(Gemm),
    Depthwise(Depthwise),
}

/// Some pixels and channels of an output, with all that is needed to compute them.
pub(super) struct Task<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) input: Parts<'a, f32>,
    /// A pixel of the padding value.
    pub(super) padding: &'a [f32],
    pub(super) pixels: Range<usize>,
    pub(super) channels: Range<usize>,
    /// Just those pixels and channels, as is the epilogue's residual.
    pub(super) output: MatrixMut<'a, f32>,
    pub(super) epilogue: Epilogue<'a>,
}

impl Task<'_> {
    /// The task of only these output channels.
    pub(super) fn part(&mut self, channels: Range<usize>) -> Task<'_> {
        let rows = 0..self.pixels.len();
        let columns = channels.start - self.channels.start..channels.end - self.channels.start;
        Task {
            pixels: self.pixels.clone(),
            channels,
            output: self.output.block(rows.clone(), columns.clone()),
            epilogue: self.epilogue.block(rows, columns),
            ..*self
        }
    }
}

impl Driver {
    pub(super) fn new(layer: &Conv2dBuilder, filter: Filter<'_>, backend: Backend) -> Result<Self> {
        Ok(if layer.groups > 1 && layer.groups == layer.inputs {
            Self::Depthwise(Depthwise::new(layer, filter, backend)?)
        } else {
            Self::Gemm(Gemm::new(layer, filter, backend)?)
        })
    }

    pub(super) fn kernel_name(&self) -> String {
        match self {
            Self::Gemm(gemm) => gemm.kernel_name(),
            Self::Depthwise(depthwise) => depthwise.kernel_name(),
        }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        match self {
            Self::Gemm(gemm) => gemm.scratch_bytes(),
            Self::Depthwise(depthwise) => depthwise.scratch_bytes(),
        }
    }

    /// How to divide an output of this `[batch, height, width, channels]`.
    pub(super) fn split(&self, output: [usize; 4]) -> Split {
        match self {
            Self::Gemm(gemm) => gemm.split(output),
            Self::Depthwise(depthwise) => depthwise.split(output),
        }
    }

    pub(super) fn compute(&self, task: Task<'_>, scratch: Scratch<'_>) {
        match self {
            Self::Gemm(gemm) => gemm.compute(task, scratch),
            Self::Depthwise(depthwise) => depthwise.compute(task, scratch),
        }
    }
}
