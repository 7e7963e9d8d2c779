//! The staged inputs of a strip: a plane for each channel, in which the next cell's input lies in
//! the next column, whatever the stride.
//!
//! A plane has only the rows under one row of cells. They form a ring, so that each is staged once.

use std::ops::Range;

use isolane_kernels::MatrixMut;
use isolane_kernels::local::Upcoming;
use isolane_kernels::transpose::Transpose;

use super::Layer;
use crate::Result;
use crate::base::exec::Scratch;
use crate::base::memory::{LINE_WORDS, from_fn, spaced};
use crate::tensor::geometry::{Axis, Strands, Walk};
use crate::tensor::{PixelRun, Reader};

/// One side of a plane. It has a *segment* for each residue of the stride that the taps meet.
#[derive(Clone, Copy, Debug)]
struct Side {
    windows: Axis,
    segments: usize,
    /// The places between two taps that share a segment.
    shift: usize,
    /// The places from the first tap of a segment to its last, in those that have the most taps.
    overlap: usize,
    /// How many have that many. They come first, and the others have one fewer.
    long_segments: usize,
    segment_len: usize,
}

impl Side {
    /// For sweeps over at most `swept` cells, of which it holds the inputs of `held`.
    fn new(mut windows: Axis, swept: usize, held: usize) -> Self {
        if windows.output == 1 {
            // A lone window has no stride, and this one puts all its taps in one segment.
            windows.stride = windows.dilation.unsigned_abs();
        }
        let Strands { stride: residues, period: shift, .. } = Strands::of(&windows);
        // Taps that lie further apart than a sweep reaches have no input in common.
        let segments = if shift > swept { windows.taps } else { residues.min(windows.taps) };
        let last = windows.taps - 1;
        let (overlap, long_segments) = (last / segments * shift, last % segments + 1);
        Self { windows, segments, shift, overlap, long_segments, segment_len: held + overlap }
    }

    fn len(&self) -> usize {
        self.segments * self.segment_len
    }

    /// Where `tap` finds its input, so many cells into a sweep.
    fn place(&self, tap: usize, cell: usize) -> usize {
        let index = cell + tap / self.segments * self.shift;
        tap % self.segments * self.segment_len + index % self.segment_len
    }

    /// The inputs that `cells` add to a sweep that began at cell `origin`: the first place of each
    /// segment, the inputs that the sweep has put there, and the positions of the new ones.
    fn fresh(
        &self,
        origin: usize,
        cells: Range<usize>,
    ) -> impl Iterator<Item = (usize, usize, Walk)> {
        (0..self.segments).map(move |segment| {
            let overlap = self.overlap - if segment < self.long_segments { 0 } else { self.shift };
            let first = if cells.start == origin { origin } else { cells.start + overlap };
            let (position, count) =
                (self.windows.position(first, segment), cells.end + overlap - first);
            let walk = self.windows.walk(position, self.windows.stride, count);
            (segment * self.segment_len, first - origin, walk)
        })
    }
}

/// How the inputs of one image lie in the workspace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patch {
    sides: [Side; 2],
    /// The words between two planes.
    pitch: usize,
    channels: usize,
    pad_value: f32,
}

impl Patch {
    /// For a strip of up to so many cells across.
    pub(super) fn new(layer: &Layer, cells: usize) -> Self {
        let [y, x] = layer.axes.map(|axis| axis.windows);
        let sides = [Side::new(y, y.output, 1), Side::new(x, cells, cells)];
        let len = sides[0].len() * sides[1].len();
        let pitch = if len < LINE_WORDS { len } else { spaced(len) };
        Self { sides, pitch, channels: layer.inputs, pad_value: layer.pad_value }
    }

    pub(super) fn len(&self) -> usize {
        self.channels * self.pitch
    }

    /// What [`Self::stage`] needs if the input is not one NHWC tensor.
    pub(super) fn scratch_bytes(&self) -> usize {
        Scratch::bytes::<f32>(self.channels * self.sides[1].segment_len)
    }

    /// For each step of a sum in one row of taps, where in a row the first cell finds its input.
    pub(super) fn row_offsets(&self, layer: &Layer) -> Result<Vec<usize>> {
        let across = &self.sides[1];
        from_fn("the taps' offsets", across.windows.taps * self.channels, |step| {
            step % self.channels * self.pitch + across.place(layer.turn(1, step / self.channels), 0)
        })
    }

    /// Fills in those of all steps, so many rows of cells into a sweep.
    pub(super) fn offsets(
        &self,
        layer: &Layer,
        row_offsets: &[usize],
        row: usize,
        all: &mut [usize],
    ) {
        for (turn, offsets) in all.chunks_exact_mut(row_offsets.len()).enumerate() {
            let start = self.sides[0].place(layer.turn(0, turn), row) * self.sides[1].len();
            offsets
                .iter_mut()
                .zip(row_offsets)
                .for_each(|(offset, within)| *offset = start + within);
        }
    }

    /// Each run of pixels that the next row of cells will add under `columns`, if the input is one
    /// NHWC tensor.
    pub(super) fn upcoming(
        &self,
        (input, image): (&Reader<'_>, usize),
        row: usize,
        columns: &Range<usize>,
    ) -> impl Iterator<Item = Upcoming> {
        let [y, x] = [0, 1].map(|axis| &self.sides[axis].windows);
        let within = |position: isize| position.clamp(0, x.input.cast_signed() - 1).unsigned_abs();
        let [left, right] = [(columns.start, 0), (columns.end - 1, x.taps - 1)]
            .map(|(cell, tap)| within(x.position(cell, tap)));
        let tensor = input.input.single().filter(|_| row + 1 < y.output);
        (y.taps - self.sides[0].segments..y.taps).filter_map(move |tap| {
            let (pixels, line) = (tensor?.pixels, y.source(y.position(row + 1, tap))?);
            let first = (image * y.input + line) * x.input + left;
            Some(Upcoming::of(pixels.pick_rows(first, 1, right + 1 - left)))
        })
    }

    /// Copies into `planes` the inputs of `image` under some `columns` of one `row` of cells, but not
    /// those of the rows since `origin`, which they have.
    pub(super) fn stage(
        &self,
        kernels: &Transpose,
        (input, image): (&Reader<'_>, usize),
        ([origin, row], columns): ([usize; 2], &Range<usize>),
        planes: &mut [f32],
        mut scratch: Scratch<'_>,
    ) {
        let [down, across] = &self.sides;
        let (y, x) = (&down.windows, &across.windows);
        let mut planes = MatrixMut::new(planes, self.channels, self.pitch, self.pitch);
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
        for (top, above, lines) in down.fresh(origin, row..row + 1) {
            for line in 0..lines.count {
                let start = (top + (above + line) % down.segment_len) * across.len();
                let row =
                    y.source(lines.position(line)).map(|row| (image * y.input + row) * x.input);
                for (left, _, walk) in across.fresh(columns.start, columns.clone()) {
                    let start = start + left;
                    let pixel = |step| Some(row? + x.source(walk.position(step))?);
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
