//! The staged inputs of a piece: a plane for each channel, in which the next cell's input lies in
//! the next row or column, whatever the stride.

use std::ops::Range;

use isolane_kernels::MatrixMut;
use isolane_kernels::transpose::Transpose;

use super::Layer;
use crate::Result;
use crate::base::exec::Scratch;
use crate::base::memory::{LINE_WORDS, filled, spaced};
use crate::tensor::geometry::{Axis, Strands, Walk, taps};
use crate::tensor::{PixelRun, Reader};

/// One side of a plane. It has a *segment* for each residue of the stride that the taps meet.
#[derive(Clone, Copy, Debug)]
struct Side {
    windows: Axis,
    segments: usize,
    /// The places between two taps that share a segment.
    shift: usize,
    /// The most cells.
    cells: usize,
}

impl Side {
    fn new(mut windows: Axis, cells: usize) -> Self {
        if windows.output == 1 {
            // A lone window has no stride, and this one puts all its taps in one segment.
            windows.stride = windows.dilation.unsigned_abs();
        }
        let Strands { stride: residues, period: shift, .. } = Strands::of(&windows);
        // Taps that lie further apart than the cells reach have no input in common.
        let segments = if shift > cells { windows.taps } else { residues.min(windows.taps) };
        Self { windows, segments, shift, cells }
    }

    /// The places that so many cells use in a segment. The first segment has the most.
    fn used(&self, segment: usize, cells: usize) -> usize {
        cells + (self.windows.taps - 1 - segment) / self.segments * self.shift
    }

    fn len(&self) -> usize {
        self.segments * self.used(0, self.cells)
    }

    /// Where `tap` finds the input of the first cell.
    fn place(&self, tap: usize) -> usize {
        tap % self.segments * self.used(0, self.cells) + tap / self.segments * self.shift
    }

    /// The first place of each segment, and the positions that it holds for `cells`.
    fn walks(&self, cells: &Range<usize>) -> impl Iterator<Item = (usize, Walk)> {
        (0..self.segments).map(|segment| {
            let first = self.windows.position(cells.start, segment);
            let walk =
                self.windows.walk(first, self.windows.stride, self.used(segment, cells.len()));
            (self.place(segment), walk)
        })
    }
}

/// How the inputs of one image lie in the workspace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patch {
    sides: [Side; 2],
    channels: usize,
    pad_value: f32,
}

impl Patch {
    /// For a piece of up to so many cells down and across.
    pub(super) fn new(layer: &Layer, cells: [usize; 2]) -> Self {
        let sides = [0, 1].map(|axis| Side::new(layer.axes[axis].windows, cells[axis]));
        Self { sides, channels: layer.inputs, pad_value: layer.pad_value }
    }

    /// The most cells down.
    pub(super) fn height(&self) -> usize {
        self.sides[0].cells
    }

    /// The words between two rows of a plane.
    pub(super) fn row_len(&self) -> usize {
        self.sides[1].len()
    }

    /// The words between two planes.
    fn pitch(&self) -> usize {
        let len = self.sides[0].len() * self.row_len();
        if len < LINE_WORDS { len } else { spaced(len) }
    }

    pub(super) fn len(&self) -> usize {
        self.channels.saturating_mul(self.pitch())
    }

    /// What [`Self::stage`] needs, for inputs that are not one NHWC tensor.
    pub(super) fn scratch_bytes(&self) -> usize {
        Scratch::bytes::<f32>(self.channels * self.sides[1].used(0, self.sides[1].cells))
    }

    /// For each step of a sum, where the first cell finds its input.
    pub(super) fn offsets(&self, layer: &Layer) -> Result<Vec<usize>> {
        let (mut offsets, pitch) = (filled("the taps' offsets", 0, layer.depth())?, self.pitch());
        for tap @ [ky, kx] in taps(self.sides.map(|side| side.windows.taps)) {
            let place = self.sides[0].place(ky) * self.row_len() + self.sides[1].place(kx);
            for channel in 0..self.channels {
                offsets[layer.step(tap, channel)] = channel * pitch + place;
            }
        }
        Ok(offsets)
    }

    /// Copies the inputs under some cells of `image` into `planes`.
    pub(super) fn stage(
        &self,
        kernels: &Transpose,
        (input, image): (&Reader<'_>, usize),
        [rows, columns]: [&Range<usize>; 2],
        planes: &mut [f32],
        mut scratch: Scratch<'_>,
    ) {
        let ([down, across], pitch, row_len) = (&self.sides, self.pitch(), self.row_len());
        let (y, x) = (down.windows, across.windows);
        let mut planes = MatrixMut::new(planes, self.channels, pitch, pitch);
        // Fills some places of every plane, from the pixels of a run or with the padding value.
        let mut lay = |places: Range<usize>, first_pixel: Option<usize>| {
            let (count, mut target) = (places.len(), planes.block(0..self.channels, places));
            let Some(first) = first_pixel else {
                return (0..self.channels).for_each(|row| target.row(row).fill(self.pad_value));
            };
            let run = PixelRun { first, step: x.stride, count };
            let pixels = input.pixels(kernels, run, 0..self.channels, &mut scratch.reborrow());
            kernels.run(pixels.cast(), target);
        };
        for (top, lines) in down.walks(rows) {
            for (left, walk) in across.walks(columns) {
                for line in 0..lines.count {
                    let start = (top + line) * row_len + left;
                    let Some(row) = y.source(lines.position(line)) else {
                        lay(start..start + walk.count, None);
                        continue;
                    };
                    let pixel = |step| {
                        x.source(walk.position(step))
                            .map(|at| (image * y.input + row) * x.input + at)
                    };
                    let Range { start: first, end } = walk.inside;
                    if first < end {
                        lay(start + first..start + end, pixel(first));
                    }
                    for step in (0..first).chain(end..walk.count) {
                        lay(start + step..start + step + 1, pixel(step));
                    }
                }
            }
        }
    }
}
