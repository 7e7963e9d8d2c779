//! Drives the depthwise kernel for `i16`, which reads a staged patch and gives `i32` sums.

use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::Matrix;
use isolane_kernels::int16::Windows;

use crate::Backend;
use crate::base::exec::{Scratch, Split};
use crate::base::memory::LINE_WORDS;
use crate::tensor::geometry::{Geometry, Rectangle};
use crate::tensor::{Target, WindowedInput};
use crate::weights::PackedWeights;

/// A layer with one input and one output in each group.
#[derive(Debug)]
pub(crate) struct Int16Depthwise {
    pub(crate) backend: Backend,
    /// A row of `i16` for each tap.
    pub(crate) weights: PackedWeights,
}

impl Int16Depthwise {
    pub(super) fn taps(&self) -> usize {
        self.weights.packing.shape.taps()
    }

    pub(super) fn kernel_name(&self) -> String {
        format!("int16_depthwise_{}", self.backend)
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        Scratch::bytes::<usize>(self.taps())
    }

    pub(super) fn split(&self) -> Split {
        let tuning = self.backend.tuning();
        Split {
            granules: [8, LINE_WORDS],
            channels_first: false,
            work_per_output: self.taps() + tuning.depthwise.work_per_output,
            costs: &tuning.threads,
        }
    }

    /// Writes the sums of some taps.
    pub(super) fn compute(
        &self,
        (input, taps): (&WindowedInput<'_>, Range<usize>),
        Target { pixels, channels, output, .. }: Target<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let geometry @ Geometry { y, x, .. } = &input.geometry;
        let patch = input.parts.single().expect("a patch is one tensor");
        let inputs: &[i16] = cast_slice(patch.bytes);
        let pitch = patch.pixels.bytes().stride() / size_of::<i16>();
        let all = self.weights.packing.shape.channels();
        let weights = Matrix::new(cast_slice(self.weights.bytes()), self.taps(), all, all);
        let weights = weights.block(taps.clone(), channels.clone());
        let offsets = scratch.take(taps.len());
        for (offset, tap) in offsets.iter_mut().zip(taps) {
            let [down, across] = [y.position(0, tap / x.taps), x.position(0, tap % x.taps)];
            *offset = (down.unsigned_abs() * x.input + across.unsigned_abs()) * pitch;
        }

        let mut sums = output.cast();
        for Rectangle { image, rows, columns } in geometry.rectangles(pixels.clone()) {
            for row in rows {
                let corner = row * y.stride * x.input + columns.start * x.stride;
                let inputs = &inputs[corner * pitch + channels.start..];
                // The stride of a lone window may be anything, and is never taken.
                let step = x.stride.saturating_mul(pitch);
                let first = geometry.output_index(image, row, columns.start) - pixels.start;
                let sums = sums.reborrow().pick_rows(first, 1, columns.len());
                let windows = Windows { inputs, taps: offsets, step, weights };
                self.backend.kernels().int16.depthwise(windows, sums);
            }
        }
    }
}
