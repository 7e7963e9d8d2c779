//! Weights that stay compressed.
//!
//! A few rows are multiplied by weights that are decoded in registers. For more rows, some panels are
//! decoded into the cache, where the f32 kernels read them.

mod ribbons;
pub(crate) mod tile;

use core::ops::Range;
use core::{array, iter};

pub use ribbons::{Blocks, Coding, Ribbons};

use super::sizes::Sizes;
use crate::simd::floats::MOST_LANES;
use crate::view::{Matrix, MatrixMut};

const MOST_PER_WORD: usize = 8;

/// The vectors that a kernel decodes side by side. Each takes four operations or more, so their sums hide
/// the latency of a multiply-add.
pub(crate) const VECTORS: usize = 4;

/// The arrays of a matrix. Each is empty, or goes on for at least [`Ribbons::SLACK`] elements.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a> {
    /// Where the elements lie.
    pub ribbons: Ribbons,
    /// The codes.
    pub words: &'a [u32],
    /// One for each block.
    pub scales: &'a [f32],
    /// Likewise.
    pub zero_points: &'a [u8],
}

/// Where a vector of columns is decoded to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Destination {
    /// The first of them in the matrix.
    pub column: usize,
    /// The index of its first step's weight.
    pub offset: usize,
    /// From there to the next step's.
    pub pitch: usize,
}

/// Some rows by [`VECTORS`] vectors of columns, whose whole sums a kernel adds up.
pub(crate) struct Tile {
    /// The first of each vector.
    columns: [usize; VECTORS],
    inputs: *const f32,
    input_pitch: usize,
    /// Those of the first row.
    sums: [*mut f32; VECTORS],
    sum_pitch: usize,
}

/// For some rows of words.
type Decode = unsafe fn(&Compressed<'_>, Range<usize>, &[Destination; VECTORS], *mut f32);
type Multiply = unsafe fn(&Compressed<'_>, &Tile);

/// The kernels for compressed weights, on vectors of one width.
#[derive(Debug)]
pub struct Decoder {
    pub(crate) lanes: usize,
    pub(crate) decode: Decode,
    pub(crate) multiply: Sizes<Multiply>,
    pub(crate) few_rows: usize,
}

impl Compressed<'_> {
    fn assert_whole(&self) {
        let Ribbons { coding, columns, .. } = self.ribbons;
        let lens = [self.words.len(), self.scales.len(), self.zero_points.len()];
        for (len, rows) in lens.into_iter().zip(self.ribbons.rows()) {
            assert!(
                rows == 0 || len >= rows.saturating_mul(columns).saturating_add(Ribbons::SLACK)
            );
        }
        assert!(coding.blocks().is_none_or(|it| it.len.is_multiple_of(coding.per_word())));
    }
}

impl Decoder {
    /// The lanes in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The columns that it decodes at once.
    pub fn granule(&self) -> usize {
        VECTORS * self.lanes
    }

    /// The most rows to give to [`Self::multiply`]. More are multiplied by weights decoded into the cache.
    pub fn few_rows(&self) -> usize {
        self.few_rows
    }

    /// The first column of each vector that has any of `columns`. As in a panel, the last vector of the matrix
    /// steps back to end with it.
    pub fn vectors(
        &self,
        ribbons: &Ribbons,
        columns: Range<usize>,
    ) -> impl Iterator<Item = usize> + Clone + use<> {
        let (lanes, last) = (self.lanes, ribbons.columns.saturating_sub(self.lanes));
        (columns.start / lanes..columns.end.div_ceil(lanes)).map(move |it| last.min(it * lanes))
    }

    /// Decodes some steps of [vectors](Self::vectors) into `target`. Lanes past the last column get any values.
    pub fn decode(
        &self,
        matrix: &Compressed<'_>,
        steps: Range<usize>,
        mut destinations: impl Iterator<Item = Destination>,
        target: &mut [f32],
    ) {
        matrix.assert_whole();
        assert!(steps.start < steps.end && steps.end <= matrix.ribbons.depth);
        let per_word = matrix.ribbons.coding.per_word();
        while let Some(mut last) = destinations.next() {
            // A short batch repeats its last vector.
            let batch: [_; VECTORS] = array::from_fn(|vector| {
                last = if vector == 0 { last } else { destinations.next().unwrap_or(last) };
                let end = last.pitch.saturating_mul(steps.len() - 1).saturating_add(last.offset);
                assert!(last.column < matrix.ribbons.columns);
                assert!(end.saturating_add(self.lanes) <= target.len());
                last
            });
            let mut step = steps.start;
            while step < steps.end {
                let (row, skipped, done) = (step / per_word, step % per_word, step - steps.start);
                let rest =
                    batch.map(|it| Destination { offset: it.offset + done * it.pitch, ..it });
                let rows = if skipped == 0 { (steps.end - step) / per_word } else { 0 };
                if rows > 0 {
                    // SAFETY: owning `self` proves the CPU's features, and all else was checked above.
                    unsafe { (self.decode)(matrix, row..row + rows, &rest, target.as_mut_ptr()) };
                    step += rows * per_word;
                } else {
                    let end = per_word.min(steps.end - row * per_word);
                    // SAFETY: likewise.
                    unsafe { self.decode_part(matrix, (row, skipped..end), &rest, target) };
                    step += end - skipped;
                }
            }
        }
    }

    /// Decodes some of the steps in one row of words.
    ///
    /// # Safety
    /// The matrix must be whole, and have that row and those columns.
    unsafe fn decode_part(
        &self,
        matrix: &Compressed<'_>,
        (row, steps): (usize, Range<usize>),
        destinations: &[Destination; VECTORS],
        target: &mut [f32],
    ) {
        let (mut all, pitch) = ([0.0; MOST_PER_WORD * VECTORS * MOST_LANES], self.granule());
        let own =
            array::from_fn(|it| Destination { offset: it * self.lanes, pitch, ..destinations[it] });
        // SAFETY: `all` has room for a word of each vector.
        unsafe { (self.decode)(matrix, row..row + 1, &own, all.as_mut_ptr()) };
        for (from, to) in own.iter().zip(destinations) {
            for (done, step) in steps.clone().enumerate() {
                let weights = &all[from.offset + step * pitch..][..self.lanes];
                target[to.offset + done * to.pitch..][..self.lanes].copy_from_slice(weights);
            }
        }
    }

    /// Adds the products of each row to that of `sums`, which has a vector for each of the
    /// [vectors](Self::vectors) of `columns`. Zeros must fill `inputs` up to whole words.
    pub fn multiply(
        &self,
        matrix: &Compressed<'_>,
        inputs: Matrix<'_, f32>,
        columns: Range<usize>,
        mut sums: MatrixMut<'_, f32>,
    ) {
        let ribbons @ &Ribbons { coding, depth, .. } = &matrix.ribbons;
        matrix.assert_whole();
        assert!(inputs.columns() == depth.next_multiple_of(coding.per_word()));
        assert!(columns.end <= ribbons.columns && inputs.rows() == sums.rows());
        assert!(sums.columns().is_multiple_of(self.lanes));
        let mut vectors = self.vectors(ribbons, columns);
        for first in (0..sums.columns()).step_by(self.granule()) {
            // A short batch repeats its last vector.
            let (count, mut column) = ((sums.columns() - first) / self.lanes, 0);
            let columns = array::from_fn(|vector| {
                if vector < count {
                    column = vectors.next().expect("there are more sums than columns");
                }
                column
            });
            let first = sums.as_mut_ptr().wrapping_add(first);
            let mut tile = Tile {
                columns,
                inputs: inputs.as_ptr(),
                input_pitch: inputs.stride(),
                sums: array::from_fn(|it| first.wrapping_add(it.min(count - 1) * self.lanes)),
                sum_pitch: sums.stride(),
            };
            let heights = self.multiply.cover(inputs.rows());
            for rows in heights.flat_map(|(count, rows)| iter::repeat_n(rows, count)) {
                // SAFETY: owning `self` proves the CPU's features, and all else was checked above.
                unsafe { self.multiply.get(rows)(matrix, &tile) };
                tile.inputs = tile.inputs.wrapping_add(rows * tile.input_pitch);
                tile.sums = tile.sums.map(|it| it.wrapping_add(rows * tile.sum_pitch));
            }
        }
    }
}
