//! Copies the inputs that the kernels cannot read well where they lie: those with a border that the
//! kernels lack, those that a depth multiplier repeats, and those that crowd the cache.

use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::depthwise::{Border, Lattice};
use isolane_kernels::{AnyMatrix, AnyMatrixMut, Cuts, ElementType};

use super::reading::border;
use super::{Area, Depthwise, Inputs};
use crate::base::memory::{LINE_WORDS, dense_matrix};
use crate::tensor::WindowedInput;
use crate::tensor::geometry::{Geometry, Source, Walk};

impl Depthwise {
    /// The elements of a copy. The last cut of the channels may be a granule wider.
    pub(super) fn copy_len(&self) -> usize {
        let [lines, entries] =
            [0, 1].map(|axis| self.strands[axis].inputs_under(self.copied_block[axis]));
        let widest = self.backend.tuning().depthwise.copied_channels + LINE_WORDS;
        lines
            .saturating_mul(entries | 1)
            .saturating_mul(self.channels.min(widest))
            .max(self.brick_len)
    }

    /// The output channels whose inputs are copied together.
    pub(super) fn copied_cuts(
        &self,
        Range { start, end }: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let cuts =
            Cuts::at_most(end - start, LINE_WORDS, self.backend.tuning().depthwise.copied_channels);
        cuts.iter().map(move |cut| start + cut.start..start + cut.end)
    }

    /// Copies the inputs of an area's `channels`, which are such elements, to `copy`.
    pub(super) fn copy<'a>(
        &self,
        (input, element): (&WindowedInput<'_>, ElementType),
        area: Area<'_>,
        channels: Range<usize>,
        copy: &'a mut [u8],
    ) -> Inputs<'a> {
        let (geometry, multiplier, width) = (&input.geometry, self.multiplier, channels.len());
        let walks = [&area.rows.inputs, &area.columns.inputs];
        // Zeros are not copied, since the kernels skip them.
        let has_zeros = border(input) == Ok(Border::Zeros);
        let live = walks.map(|walk| if has_zeros { walk.inside.clone() } else { 0..walk.count });
        let size = [live[0].len(), live[1].len()];
        // An odd number of pixels keeps the lines out of each other's cache sets.
        let pitch = size[1] | 1;
        let first = walks[1].position(live[1].start.min(walks[1].count - 1));
        let across = geometry.x.walk(first, walks[1].step, size[1]);

        let source = input.source::<u8>(channels.start / multiplier);
        let mut matrix = dense_matrix(copy, element, [size[0] * pitch, width]);
        for (index, line) in live[0].clone().enumerate() {
            let row = geometry.input_row(area.image, walks[0].position(line));
            let line = matrix.reborrow().pick_rows(index * pitch, 1, pitch);
            self.copy_line((geometry, source), (row, &across), channels.start, line);
        }
        let lattice = Lattice { first: 0, size, steps: [pitch, 1] };
        Inputs { matrix: matrix.into_const(), lattice, live, border: Border::Zeros, crowded: false }
    }

    /// Copies the pixels along a walk in `row` to `line`, for the output channels from `first` on.
    #[inline]
    pub(super) fn copy_line(
        &self,
        (geometry, source): (&Geometry, Source<'_, u8>),
        (row, walk): (Option<usize>, &Walk),
        first: usize,
        mut line: AnyMatrixMut<'_>,
    ) {
        let (multiplier, mut pixel) = (self.multiplier, 0);
        geometry.spans(source, row, walk, |span| {
            let target = line.reborrow().pick_rows(pixel, 1, span.rows());
            if multiplier == 1 {
                let span = AnyMatrix::new(span, target.element()).pick_columns(0..target.columns());
                self.backend.kernels().transpose.copy(span.bytes(), target.bytes());
            } else {
                // Only f32 is read with a multiplier.
                let (mut target, skip) = (target.cast::<f32>(), first % multiplier);
                for row in 0..span.rows() {
                    repeat_channels(cast_slice(span.row(row)), multiplier, skip, target.row(row));
                }
            }
            pixel += span.rows();
        });
    }
}

/// Fills `target` with each value of `source` `times` over, less the first `skip` copies.
fn repeat_channels(source: &[f32], times: usize, skip: usize, target: &mut [f32]) {
    /// With the count known, this compiles to vector shuffles.
    fn repeat<const TIMES: usize>(source: &[f32], target: &mut [f32]) {
        target
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(source)
            .for_each(|(copies, &value)| *copies = [value; TIMES]);
    }

    let (head, rest) = target.split_at_mut(((times - skip) % times).min(target.len()));
    head.fill(source[0]);
    let source = &source[usize::from(skip > 0)..];
    let whole = rest.len() / times;
    let (body, tail) = rest.split_at_mut(whole * times);
    match times {
        2 => repeat::<2>(source, body),
        3 => repeat::<3>(source, body),
        4 => repeat::<4>(source, body),
        8 => repeat::<8>(source, body),
        _ => {
            body.chunks_exact_mut(times).zip(source).for_each(|(copies, &value)| copies.fill(value))
        }
    }
    if !tail.is_empty() {
        tail.fill(source[whole]);
    }
}
