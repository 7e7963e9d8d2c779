//! Drives the pooling kernels, one output pixel or one line of them at a time.

use std::ops::Range;

use isolane_kernels::pool::Reduction;
use isolane_kernels::{AnyMatrixMut, Code, Kernels};

use super::large::{self, LONGEST_PLAIN_SUM};
use super::line::Lines;
use super::windows::{Span, Windows};
use super::{Pool2d, PoolKind};
use crate::base::exec::Split;
use crate::base::memory::CACHE_LINE;
use crate::tensor::geometry::{Axis, Geometry, Rectangle};
use crate::tensor::{AnyOutput, AnyTensor, OutputTile};
use crate::{Backend, Context, Result};

/// What the workers of one run share.
struct Job<'a> {
    pool: &'a Pool2d,
    kernels: &'a Kernels,
    /// Those of a 3-D layer along the depth. The others then have an image for each output slice.
    slices: Option<&'a Windows>,
    windows: &'a Windows,
    input: AnyTensor<'a>,
    code: Code,
    /// The input pixels between the taps of a window: in depth, down and across.
    steps: [usize; 3],
}

/// The slices and the rows of the input under an output row, and the first pixel in them.
type Rows = (usize, [Span; 2]);

impl Job<'_> {
    /// With `lines`, the tile has all channels.
    fn compute(&self, mut tile: OutputTile<'_>, mut lines: Option<&mut Lines<'_>>) {
        let (geometry @ Geometry { y: down, x: across, .. }, mut index) =
            (&self.windows.geometry, 0);
        for Rectangle { image, rows, columns } in geometry.rectangles(tile.pixels.clone()) {
            let (image, slices) = self.slices_under(image);
            for rows in rows.map(|y| self.windows.span(0, y)) {
                let rows = ((image * down.input + rows.first) * across.input, [slices, rows]);
                let mut output = tile.matrix.reborrow().pick_rows(index, 1, columns.len());
                index += columns.len();
                let together =
                    lines.as_mut().and_then(|lines| Some((lines, self.alike(rows.1, &columns)?)));
                let Some((lines, (reduction, inner))) = together else {
                    self.each_window(rows, columns.clone(), &tile.channels, output);
                    continue;
                };
                let place =
                    |part: &Range<usize>| part.start - columns.start..part.end - columns.start;
                lines.run(
                    reduction,
                    (rows.0, rows.1.map(|span| span.inputs)),
                    inner.clone(),
                    output.block(place(&inner), tile.channels.clone()),
                );
                for side in [columns.start..inner.start, inner.end..columns.end] {
                    let output = output.block(place(&side), tile.channels.clone());
                    self.each_window(rows, side, &tile.channels, output);
                }
            }
        }
    }

    /// The images of the input under one of the output, and the first of them.
    #[inline]
    fn slices_under(&self, image: usize) -> (usize, Span) {
        let Some(slices) = self.slices else { return (image, Span::whole(1)) };
        let z = &slices.geometry.y;
        let span = slices.span(0, image % z.output);
        (image / z.output * z.input + span.first, span)
    }

    /// Those of some columns that one reduction serves, if there are any. An average near a side has
    /// another count.
    #[inline]
    fn alike(
        &self,
        [slices, rows]: [Span; 2],
        columns: &Range<usize>,
    ) -> Option<(Reduction, Range<usize>)> {
        let (pool, taps) = (self.pool, self.windows.geometry.x.taps);
        let (is_byte, values) =
            (self.input.pixels.element().is_byte(), slices.inputs * rows.inputs * taps);
        let count = pool.count([slices, rows, Span::whole(taps)]);
        let reduction = pool.reduction(is_byte, values, count)?;
        let inner =
            if pool.kind == PoolKind::Max { columns.clone() } else { self.windows.inner(columns) };
        (values > 0 && !inner.is_empty()).then_some((reduction, inner))
    }

    fn each_window(
        &self,
        (first, [slices, rows]): Rows,
        columns: Range<usize>,
        channels: &Range<usize>,
        mut output: AnyMatrixMut<'_>,
    ) {
        let Self { pool, kernels, code, steps, .. } = *self;
        let pixels = self.input.pixels.pick_columns(channels.clone());
        for (index, columns) in columns.map(|x| self.windows.span(1, x)).enumerate() {
            let first = first + columns.first;
            let window = (pixels.pick_rows(first, 1, pixels.rows() - first), code);
            let spans = [slices, rows, columns];
            let (size, count) = (spans.map(|span| span.inputs), pool.count(spans));
            let output = output.reborrow().pick_rows(index, 1, 1);
            match pool.reduction(pixels.element().is_byte(), size.iter().product(), count) {
                Some(reduction) => kernels.pool.run(reduction, window, size, steps, output),
                None => large::average((pool, kernels), window, [size, steps], count, output),
            }
        }
    }
}

impl Pool2d {
    /// Runs a valid layer that has these windows along the depth, if any, and on each image.
    pub(super) fn run_windows(
        &self,
        input: AnyTensor<'_>,
        (slices, windows): (Option<&Windows>, &Windows),
        output: AnyOutput<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (element, channels) = (input.pixels.element(), input.pixels.columns());
        let backend = Backend::or_selected(self.backend)?;
        let geometry @ Geometry { y: down, x: across, .. } = &windows.geometry;
        output.check((element, geometry.output_shape(channels)))?;

        let (kernels, code) = (backend.kernels(), element.code(self.zero_point));
        let deep = slices.map_or(Axis::identity(1), |slices| slices.geometry.y);
        let steps = [
            deep.dilation.unsigned_abs().saturating_mul(down.input * across.input),
            down.dilation.unsigned_abs().saturating_mul(across.input),
            across.dilation.unsigned_abs(),
        ];
        let (job, uncropped) = (
            Job { pool: self, kernels, slices, windows, input, code, steps },
            &windows.uncropped(),
        );
        let rows = deep.taps * down.taps;
        let cut = Lines::cut(kernels, input, (rows, uncropped), self.kind == PoolKind::Max);
        let split = Split {
            granules: [1, if cut.is_some() { channels } else { CACHE_LINE }],
            channels_first: false,
            work_per_output: (rows * across.taps).saturating_mul(2),
            costs: &backend.tuning().threads,
        };
        output.for_each_tile(context, split, 0, &|tile, _| match cut {
            Some(cut) => job.compute(
                tile,
                Some(&mut Lines::new(
                    kernels,
                    (input, code),
                    ([steps[0], steps[1]], uncropped),
                    cut,
                )),
            ),
            None => job.compute(tile, None),
        })
    }

    /// What an average over a window with these spans is divided by.
    #[inline]
    fn count(&self, [slices, rows, columns]: [Span; 3]) -> usize {
        match self.kind {
            PoolKind::AverageWithPadding => slices.taps * rows.taps * columns.taps,
            _ => slices.inputs * rows.inputs * columns.inputs,
        }
    }

    /// How the kernels reduce a window of so many `values`, which stand for `count`, if they can.
    #[inline]
    fn reduction(&self, is_byte: bool, values: usize, count: usize) -> Option<Reduction> {
        if self.kind == PoolKind::Max {
            return Some(Reduction::Maximum);
        }
        // Bytes have no NaN to hold 0 / 0.
        let divisor = count.max(is_byte.into()) as f32;
        let ties_away_from =
            self.rounds_as_tensorflow_lite.then(|| -divisor * self.zero_point as f32);
        let is_plain = if is_byte { count } else { values } <= LONGEST_PLAIN_SUM;
        is_plain.then_some(Reduction::Average { divisor, ties_away_from })
    }
}
