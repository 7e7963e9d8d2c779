//! Integer GEMM on a matrix unit, which multiplies whole tiles of bytes in registers of its own.
//!
//! ```text
//! for each sweep of a few bands of rows:     those that are not evenly spaced are gathered
//!     for each two vectors of columns, for each two bands:
//!         for each chunk of the sum:
//!             add its products to four tiles of sums
//!             finish some rows of the sums before, on the vector units
//!         store the sums
//! ```
//!
//! The panels are those of the dot product: a chunk of one vector is a tile of weights as it lies.

mod bands;
mod sums;

use core::mem::swap;
use core::ops::Range;

use bands::{Band, Bands, Walk};
pub(crate) use sums::{Destination, Sums, finish};
use sums::{Draining, ROW, Store};

use super::{Gemm, Panels, Product, WIDEST};
use crate::ops::epilogue::Sink;
use crate::ops::sizes::Sizes;
use crate::simd::floats::Lanes;
use crate::simd::format::{Format, Int8};
use crate::simd::integers::Integers32;
use crate::simd::schedule::unroll;

/// The rows of a tile, and the words in each.
pub(crate) const SIDE: usize = 16;

/// The bands, and the vectors of columns, that are multiplied at once.
const PAIR: usize = 2;

/// The rows of those bands.
pub(super) const ROWS: usize = PAIR * SIDE;

/// The most bands in a sweep.
const LONGEST_SWEEP: usize = 16;

/// Weights of more words than this are read once for a long sweep, since they do not stay in L2.
const CACHED_WEIGHTS: usize = 256 << 10;

/// Four tiles of sums, two of inputs and two of weights. Strides are in bytes.
///
/// Every method needs the CPU to have the unit, and all but the first need it configured.
pub(crate) trait MatrixUnit {
    /// Gives a band so many rows, and a chunk so many steps.
    unsafe fn configure(rows: usize, steps: usize);

    /// Leaves the unit as a thread that never used it has it.
    unsafe fn release();

    unsafe fn clear<const BAND: usize, const VECTOR: usize>();

    unsafe fn load_inputs<const BAND: usize>(first: *const f32, stride: usize);

    unsafe fn load_weights<const VECTOR: usize>(first: *const f32, stride: usize);

    /// Adds the products of `u8` inputs and `i8` weights.
    unsafe fn multiply<const BAND: usize, const VECTOR: usize>();

    unsafe fn store<const BAND: usize, const VECTOR: usize>(first: *mut f32, stride: usize);
}

/// A product that [`Gemm::run`] has checked.
pub(crate) struct Job<'a, 'p> {
    pub(super) product: &'a mut Product<'p>,
    pub(super) sink: Sink,
    pub(super) columns: Range<usize>,
    pub(super) finishes: bool,
}

/// [`finish`], compiled for a back end.
type Finish = unsafe fn(&Sums, &Destination);

impl Gemm {
    /// Kernels that consist of one [`multiply`].
    pub(crate) const fn of_matrix_unit(kernel: unsafe fn(Job<'_, '_>)) -> Self {
        Self {
            lanes: SIDE,
            usual_vectors: PAIR,
            weight_bytes: size_of::<u32>(),
            results: Int8::STORAGE,
            stores_halves: false,
            fuses_hard_swish: false,
            tiles: [Sizes::NONE; WIDEST],
            widest: PAIR + 1,
            row: None,
            matrix: Some(kernel),
            narrow: None,
            matrix_unit: None,
            step_words: 1,
            pairs_rows: false,
            for_any_weight: None,
        }
    }

    /// Whether they run on a matrix unit. Those take sums of any depth in one pass, and
    /// are fastest on evenly spaced rows.
    pub fn is_matrix_unit(&self) -> bool {
        self.matrix.is_some()
    }

    /// The words of [`Product::room`] that they need for such weights.
    pub fn room(&self, panels: Panels) -> usize {
        let of_band = Walk::most_chunks(panels.depth).saturating_mul(SIDE * SIDE);
        if self.is_matrix_unit() { of_band.saturating_mul(sweep(panels)) } else { 0 }
    }
}

/// What one row costs besides its epilogue, for sums of so many lines of so many steps. From Emerald
/// Rapids, where a tile takes 16 cycles to multiply whatever its size, and a lone one waits longer.
pub(super) fn cycles_per_row([rows, columns]: [usize; 2], [lines, steps]: [usize; 2]) -> f32 {
    /// To configure the unit, and to release it.
    const CALL: f32 = 400.0;
    /// To pass a vector of sums through memory. It leaves sums of up to 8 steps to the dot product.
    const HANDOVER: f32 = 3.0;
    let (vectors, chunks) = (columns.div_ceil(SIDE) as f32, (lines * steps.div_ceil(SIDE)) as f32);
    let of_band = SIDE as f32 * (chunks * (vectors * 1.25).max(2.0) + vectors * HANDOVER);
    of_band / rows.min(SIDE) as f32 + CALL / rows as f32
}

/// The bands that meet each panel before the next panel is read.
fn sweep(panels: Panels) -> usize {
    if panels.depth.saturating_mul(panels.columns) > CACHED_WEIGHTS { LONGEST_SWEEP } else { PAIR }
}

/// # Safety
/// The CPU must have `V`'s features and the unit, and `finish` must be for `V`.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn multiply<V: Integers32, U: MatrixUnit>(job: Job<'_, '_>, finish: Finish) {
    const { assert!(V::LANES == SIDE) };
    let Job { product, sink, columns, finishes } = job;
    let Product { inputs, panels, first_step, resumes, epilogue, .. } = *product;
    let lanes = if panels.columns < SIDE { Lanes::First(panels.columns) } else { Lanes::All };
    let curve = epilogue.and_then(|epilogue| epilogue.curve);
    let is_plain = finishes && !resumes && curve.is_none() && sink.residual.is_null();
    let destination = Destination { sink, curve, lanes, resumes, finishes, is_plain };
    let finishing = (&destination, finish);
    let walk = Walk::new(inputs, columns.len().div_ceil(SIDE));
    let mut bands = Bands::new((inputs, product.input_offset), walk);
    let mut stores = [Store::new(), Store::new()];
    let [mut filling, mut draining] = stores.each_mut().map(Store::as_mut_ptr);
    let (mut swept, mut sums) = ([Band::NONE; LONGEST_SWEEP], Sums::NONE);
    let swept = &mut swept[..sweep(panels)];

    // SAFETY: `run` checked that the panels have a row for each step of the table, and that the sink
    // has its rows and these columns.
    unsafe {
        U::configure(walk.height, walk.chunk);
        while let count @ 1.. = bands.next_sweep::<V>(swept, product.room) {
            let mut column = columns.start;
            while column < columns.end {
                let panel = panels.starting_at(column);
                assert!(panel.columns.end <= columns.end, "a block ends inside a panel");
                let width = panel.vectors * SIDE;
                let weights = product.weights.as_ptr().cast::<f32>();
                let weights = weights.add(column * panels.depth + first_step * width);
                for vector in (0..panel.vectors).step_by(PAIR) {
                    let vectors = (panel.vectors - vector).min(PAIR);
                    let weights = (weights.add(vector * SIDE), width);
                    let biases = product.biases.as_ptr().add(column + vector * SIDE);
                    // The last vector steps back to end with the panel.
                    let columns = [vector, vector + 1].map(|vector| {
                        (column + vector * SIDE).min(panel.columns.end.saturating_sub(SIDE))
                            - columns.start
                    });
                    for pair in swept[..count].chunks(PAIR) {
                        let (inputs, earlier) = ((pair, &walk), (&sums, finishing));
                        match (pair.len(), vectors) {
                            (PAIR, PAIR) => {
                                tile::<V, U, PAIR, PAIR>(inputs, weights, earlier, filling)
                            }
                            (PAIR, _) => tile::<V, U, PAIR, 1>(inputs, weights, earlier, filling),
                            (_, PAIR) => tile::<V, U, 1, PAIR>(inputs, weights, earlier, filling),
                            _ => tile::<V, U, 1, 1>(inputs, weights, earlier, filling),
                        }
                        swap(&mut filling, &mut draining);
                        let (row, first) = (pair[0].first, draining.add(pair[0].repeats * ROW));
                        let rows = pair.iter().map(|band| band.rows).sum();
                        sums = Sums { first, row, rows, biases, columns, vectors };
                    }
                }
                column = panel.columns.end;
            }
        }
        finishing.1(&{ sums }, finishing.0);
        U::release();
    }
}

/// Sums `BANDS` bands times `VECTORS` vectors of a panel so wide into `store`, and meanwhile finishes
/// the `earlier` sums.
#[cfg_attr(optimized, inline(always))]
unsafe fn tile<V: Integers32, U: MatrixUnit, const BANDS: usize, const VECTORS: usize>(
    (bands, walk): (&[Band], &Walk),
    (weights, width): (*const f32, usize),
    (earlier, finishing): (&Sums, (&Destination, Finish)),
    store: *mut f32,
) {
    let (stride, mut step) = (width * size_of::<f32>(), 0);
    // SAFETY: the bands have every chunk of the walk, and the panel has its steps.
    unsafe {
        unroll!(BAND in 0..BANDS, at most 4 => {
            unroll!(VECTOR in 0..VECTORS, at most 4 => { U::clear::<BAND, VECTOR>() });
        });
        let mut earlier = Draining::<V, VECTORS>::new(earlier, finishing);
        for line in 0..walk.lines {
            let mut inputs: [_; BANDS] = core::array::from_fn(|band| bands[band].line(line));
            for _ in 0..walk.chunks_per_line {
                let weights = weights.add(step.min(walk.steps - walk.chunk) * width);
                unroll!(BAND in 0..BANDS, at most 4 => {
                    U::load_inputs::<BAND>(inputs[BAND], bands[BAND].row_stride);
                    inputs[BAND] = inputs[BAND].wrapping_add(bands[BAND].chunk_step);
                    unroll!(VECTOR in 0..VECTORS, at most 4 => {
                        if BAND == 0 {
                            U::load_weights::<VECTOR>(weights.add(VECTOR * SIDE), stride);
                        }
                        U::multiply::<BAND, VECTOR>();
                    });
                });
                step += walk.chunk;
                earlier.advance(walk.rows_per_chunk);
            }
        }
        unroll!(BAND in 0..BANDS, at most 4 => {
            // The rows that both bands have get the same sums twice.
            let row = BAND * (walk.height - bands[BAND].repeats);
            unroll!(VECTOR in 0..VECTORS, at most 4 => {
                let first = store.add(row * ROW + VECTOR * SIDE);
                U::store::<BAND, VECTOR>(first, ROW * size_of::<f32>());
            });
        });
    }
}
