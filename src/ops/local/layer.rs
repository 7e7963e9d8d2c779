//! What a locally connected layer computes, wherever its weights come from.

use std::ops::Range;

use crate::tensor::geometry::Axis;
use crate::{Activation, Backend};

/// A layer on an input of known size. Pairs are `[down, across]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layer {
    pub(crate) axes: [CellAxis; 2],
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    /// Whether a sum takes the taps from the last to the first, as a transposed layer meets them.
    pub(crate) is_reversed: bool,
    pub(crate) pad_value: f32,
    pub(crate) activation: Activation,
    pub(crate) backend: Option<Backend>,
}

/// An axis whose outputs come in *cells*, which are neighbours that have the same window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CellAxis {
    /// Its outputs are the cells. Its taps ascend.
    pub(crate) windows: Axis,
    /// The pixels in a cell. There are several only if the layer enlarges the image.
    pub(crate) cell: usize,
    /// The pixels that the output lacks of its first cell.
    pub(crate) cropped: usize,
    pub(crate) pixels: usize,
}

impl CellAxis {
    /// With a window for each pixel.
    pub(super) fn forward(windows: Axis) -> Self {
        Self { windows, cell: 1, cropped: 0, pixels: windows.output }
    }

    /// The cell of a pixel, and its place in that.
    #[inline]
    pub(crate) fn locate(&self, pixel: usize) -> (usize, usize) {
        match self.cell {
            1 => (pixel, 0),
            cell => ((pixel + self.cropped) / cell, (pixel + self.cropped) % cell),
        }
    }

    /// The cells that have some of `pixels`.
    pub(super) fn cells_of(&self, pixels: &Range<usize>) -> Range<usize> {
        self.locate(pixels.start).0..self.locate(pixels.end - 1).0 + 1
    }

    /// Those of `wanted` that lie in `cells`.
    pub(super) fn pixels_in(&self, cells: &Range<usize>, wanted: &Range<usize>) -> Range<usize> {
        let border = |cell: usize| (cell * self.cell).saturating_sub(self.cropped);
        border(cells.start).max(wanted.start)..border(cells.end).min(wanted.end)
    }
}

impl Layer {
    pub(super) fn taps(&self) -> usize {
        self.axes[0].windows.taps * self.axes[1].windows.taps
    }

    /// The steps of a sum.
    pub(super) fn depth(&self) -> usize {
        self.taps() * self.inputs
    }

    /// When a sum takes this tap of an axis, and also which tap it takes at this turn.
    #[inline]
    pub(super) fn turn(&self, axis: usize, tap: usize) -> usize {
        if self.is_reversed { self.axes[axis].windows.taps - 1 - tap } else { tap }
    }

    /// The step at which a sum takes this input channel under this tap.
    #[inline]
    pub(super) fn step(&self, [ky, kx]: [usize; 2], input: usize) -> usize {
        (self.turn(0, ky) * self.axes[1].windows.taps + self.turn(1, kx)) * self.inputs + input
    }

    /// The sums in one row of a cell: each channel of each of its pixels.
    pub(super) fn sums_per_cell(&self) -> usize {
        self.axes[1].cell * self.outputs
    }

    pub(super) fn input_shape(&self, batch: usize) -> [usize; 4] {
        [batch, self.axes[0].windows.input, self.axes[1].windows.input, self.inputs]
    }

    pub(super) fn output_shape(&self, batch: usize) -> [usize; 4] {
        [batch, self.axes[0].pixels, self.axes[1].pixels, self.outputs]
    }
}
