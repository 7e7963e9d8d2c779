//! Reads and writes some pixels of an operand as a matrix, whatever its layout.

use std::ops::Range;

use bytemuck::Pod;
use isolane_kernels::transpose::Transpose;
use isolane_kernels::{Matrix, MatrixMut, Tile};

use super::{Input, InputLayout, OutputLayout};
use crate::exec::{Scratch, Split};
use crate::{Context, Element, Result};

/// Equally spaced pixels of one image, counted through the whole batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PixelRun {
    pub(crate) first: usize,
    pub(crate) step: usize,
}

impl<'a, T: Pod> Input<'a, T> {
    /// Some channels of `count` pixels: where they lie if that is one matrix, and else in
    /// `scratch`.
    pub(crate) fn pixels(
        &self,
        kernels: &Transpose,
        (run, count): (PixelRun, usize),
        channels: Range<usize>,
        scratch: &mut Scratch<'a>,
    ) -> Matrix<'a, T> {
        if let Some(tensor) = self.parts().and_then(|parts| parts.single()) {
            return tensor.pixels.pick_rows(run.first, run.step, count).pick_columns(channels);
        }
        let mut gathered = scratch.take_matrix(count, channels.len());
        self.gather(kernels, run, channels.start, gathered.reborrow());
        gathered.into_const()
    }

    /// Copies a pixel of `run` to each row of `target`, from `first_channel` on.
    pub(crate) fn gather(
        &self,
        kernels: &Transpose,
        run: PixelRun,
        first_channel: usize,
        mut target: MatrixMut<'_, T>,
    ) {
        let (count, end) = (target.rows(), first_channel + target.columns());
        match self.layout {
            InputLayout::Pixels(parts) => {
                let mut channel = first_channel;
                while channel < end {
                    let (part, held) = parts.holding(channel);
                    let next = held.end.min(end);
                    let source = part.pixels.pick_rows(run.first, run.step, count);
                    let target =
                        target.block(0..count, channel - first_channel..next - first_channel);
                    kernels
                        .copy(source.pick_columns(channel - held.start..next - held.start), target);
                    channel = next;
                }
            }
            InputLayout::Planes(planes) => {
                let area = self.shape[1] * self.shape[2];
                let (planes, first) = (planes.planes(run.first / area), run.first % area);
                if run.step == 1 {
                    return kernels
                        .run(planes.block(first_channel..end, first..first + count), target);
                }
                for row in 0..count {
                    for (value, channel) in target.row(row).iter_mut().zip(first_channel..) {
                        *value = planes.row(channel)[first + row * run.step];
                    }
                }
            }
        }
    }
}

impl<T: Element> OutputLayout<'_, T> {
    /// [`Context::for_each_tile`] in either layout. `split` has pixels as its rows.
    pub(crate) fn for_each_tile(
        self,
        context: &mut Context<'_>,
        split: Split,
        bytes: usize,
        compute: impl Fn(OutputTile<'_, T>, Scratch<'_>) + Sync,
    ) -> Result<()> {
        match self {
            Self::Pixels(pixels) => {
                context.for_each_tile(pixels, split, bytes, &|tile, scratch| {
                    compute(OutputTile::of_pixels(tile), scratch);
                })
            }
            Self::Planes(mut output) => {
                let [batch, height, width, _] = output.nhwc_shape;
                (0..batch).try_for_each(|image| {
                    let (planes, first) = (output.planes(image), image * height * width);
                    context.for_each_tile(planes, split.transposed(), bytes, &|tile, scratch| {
                        compute(OutputTile::of_planes(tile, first), scratch);
                    })
                })
            }
        }
    }
}

/// A tile of an output, in either layout.
pub(crate) struct OutputTile<'a, T> {
    pub(crate) pixels: Range<usize>,
    pub(crate) channels: Range<usize>,
    /// Whether `matrix` has a row for each channel, instead of each pixel.
    planar: bool,
    matrix: MatrixMut<'a, T>,
}

impl<'a, T: Pod> OutputTile<'a, T> {
    pub(crate) fn of_pixels(tile: Tile<'a, T>) -> Self {
        Self { pixels: tile.rows, channels: tile.columns, planar: false, matrix: tile.matrix }
    }

    /// A tile of the planes of the image that starts at pixel `first`.
    pub(crate) fn of_planes(tile: Tile<'a, T>, first: usize) -> Self {
        let pixels = first + tile.columns.start..first + tile.columns.end;
        Self { pixels, channels: tile.rows, planar: true, matrix: tile.matrix }
    }

    /// The part that has only `channels`.
    pub(crate) fn of_channels(&mut self, channels: Range<usize>) -> OutputTile<'_, T> {
        let (first, matrix) = (channels.start - self.channels.start, self.matrix.reborrow());
        let matrix = match self.planar {
            true => matrix.pick_rows(first, 1, channels.len()),
            false => matrix.pick_columns(first..first + channels.len()),
        };
        OutputTile { pixels: self.pixels.clone(), channels, planar: self.planar, matrix }
    }

    /// Has `fill` write a row for each of `count` pixels: in place, or to be transposed from
    /// `scratch`, of which it gets the rest.
    pub(crate) fn write(
        &mut self,
        kernels: &Transpose,
        (run, count): (PixelRun, usize),
        mut scratch: Scratch<'_>,
        fill: impl FnOnce(MatrixMut<'_, T>, Scratch<'_>),
    ) {
        let first = run.first - self.pixels.start;
        if !self.planar {
            return fill(self.matrix.reborrow().pick_rows(first, run.step, count), scratch);
        }
        let mut source = scratch.take_matrix(count, self.channels.len());
        fill(source.reborrow(), scratch);
        let source = source.into_const();
        if run.step == 1 {
            kernels.run(source, self.matrix.reborrow().pick_columns(first..first + count));
        } else {
            for channel in 0..source.columns() {
                let targets = self.matrix.row(channel)[first..].iter_mut().step_by(run.step);
                targets.zip(0..count).for_each(|(value, row)| *value = source.row(row)[channel]);
            }
        }
    }
}
