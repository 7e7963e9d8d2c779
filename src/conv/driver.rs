//! The choice between the drivers, and the work that the direct ones are given.

use std::ops::Range;

use bytemuck::Pod;
use isolane_kernels::{Code, Epilogue, Matrix, MatrixMut};

use super::depthwise::Depthwise;
use super::gemm::Gemm;
use super::winograd::Winograd;
use crate::exec::{Scratch, Split};
use crate::geometry::Geometry;
use crate::operand::Parts;

/// Packed weights, and the loops that run an ordinary convolution from NHWC to NHWC with them.
#[derive(Clone, Debug)]
pub(super) enum Driver {
    Gemm(Gemm),
    Depthwise(Depthwise),
    /// It stages and ends its own work, in whole tiles, and so takes no [`Task`].
    Winograd(Winograd),
}

/// Some pixels and channels of an output, with all that is needed to compute them.
pub(super) struct Task<'a, In = f32, Out = f32> {
    pub(super) geometry: &'a Geometry,
    pub(super) input: Parts<'a, In>,
    /// What int8 inputs stand for.
    pub(super) code: Code,
    /// A pixel of the padding value.
    pub(super) padding: &'a [In],
    /// Whether that value adds nothing to a sum.
    pub(super) pads_with_zero: bool,
    pub(super) pixels: Range<usize>,
    pub(super) channels: Range<usize>,
    /// Just those pixels and channels, as is the epilogue's residual.
    pub(super) output: MatrixMut<'a, Out>,
    pub(super) epilogue: Epilogue<'a, Out>,
}

impl<'a, In: Pod, Out: Pod> Task<'a, In, Out> {
    /// The task of only these pixels and channels.
    pub(super) fn part(
        &mut self,
        pixels: Range<usize>,
        channels: Range<usize>,
    ) -> Task<'_, In, Out> {
        let within = |part: &Range<usize>, whole: &Range<usize>| {
            part.start - whole.start..part.end - whole.start
        };
        let (rows, columns) = (within(&pixels, &self.pixels), within(&channels, &self.channels));
        let output = self.output.block(rows.clone(), columns.clone());
        Task { pixels, channels, output, epilogue: self.epilogue.block(rows, columns), ..*self }
    }

    /// The same task, given its input as the f32 that it is.
    pub(super) fn of_floats(self, input: Parts<'a, f32>) -> Task<'a> {
        let Self { geometry, code, pads_with_zero, pixels, channels, .. } = self;
        let Epilogue { scaling, residual, clamp } = self.epilogue;
        let epilogue = Epilogue { scaling, residual: residual.map(Matrix::cast), clamp };
        let (padding, output) = (bytemuck::cast_slice(self.padding), self.output.cast());
        Task { geometry, input, code, padding, pads_with_zero, pixels, channels, output, epilogue }
    }
}

impl Driver {
    pub(super) fn scratch_bytes(&self) -> usize {
        match self {
            Self::Gemm(gemm) => gemm.scratch_bytes(),
            Self::Depthwise(depthwise) => depthwise.scratch_bytes(),
            Self::Winograd(_) => 0,
        }
    }

    /// Whether even an f32 NHWC input is best staged.
    pub(super) fn wants_window(&self) -> bool {
        matches!(self, Self::Gemm(gemm) if gemm.wants_window())
    }

    /// How to divide an output of this `[batch, height, width, channels]`.
    pub(super) fn split(&self, output: [usize; 4]) -> Split {
        match self {
            Self::Gemm(gemm) => gemm.split(output),
            Self::Depthwise(depthwise) => depthwise.split(output),
            Self::Winograd(winograd) => winograd.split(output),
        }
    }

    pub(super) fn compute(&self, task: Task<'_>, scratch: Scratch<'_>) {
        match self {
            Self::Gemm(gemm) => gemm.compute(task, scratch),
            Self::Depthwise(depthwise) => depthwise.compute(task, scratch),
            Self::Winograd(_) => unreachable!("it takes no task"),
        }
    }
}
