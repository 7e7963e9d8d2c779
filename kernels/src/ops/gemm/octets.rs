//! The GEMM microkernel for instructions that multiply eight bytes of a row by eight of a column.
//!
//! A step is then two words, and a row of a panel has the eight weights of each column side by side.
//! The sums lie in registers as those instructions like them, and become vectors only at the end.

use core::array;

use super::step::IntegerSums;
use super::tile::{Strip, finish, prefetch_inputs};
use super::{AllTiles, Gemm, TileSizes};
use crate::simd::floats::{Lanes, MOST_LANES, Vector};
use crate::simd::format::Int8;
use crate::simd::integers::{Integers, Integers32};
use crate::simd::schedule::{fresh_number, opaque, unroll};

/// The words in a step.
pub(crate) const WORDS: usize = 2;

/// The sums of a tile of `ROWS` rows and `VECTORS` vectors. Methods have the contracts of
/// [`Vector`]'s.
pub(crate) trait Octets<V: Vector, const ROWS: usize, const VECTORS: usize>: Sized {
    /// Whether finished sums take so few registers that they can wait while the next tile multiplies.
    /// That hides the latency of the epilogue, which is most of its time.
    const DEFERS: bool = false;

    /// A row of biases, as a tile can load them with no further work.
    type Biases;

    unsafe fn arrange(biases: *const f32) -> Self::Biases;

    unsafe fn new(biases: &Self::Biases) -> Self;

    /// Adds one or two steps, which lie so many bytes into each row.
    unsafe fn add<const STEPS: usize>(
        &mut self,
        inputs: [*const f32; ROWS],
        offsets: [usize; STEPS],
        weights: *const f32,
    );

    fn into_vectors(self) -> [[V; VECTORS]; ROWS];
}

impl Gemm {
    /// Keeps the tiles of octets that `sizes` names.
    pub(crate) const fn of_octets<V: Vector>(all: AllTiles, sizes: TileSizes) -> Self {
        Self { step_words: WORDS, ..Self::new::<u32, Int8>(V::LANES, all, sizes, None) }
    }

    /// These kernels, whose tallest tiles are even, and which multiply two rows at once.
    pub(crate) const fn in_pairs_of_rows(self) -> Self {
        Self { pairs_rows: true, ..self }
    }

    /// These kernels, which leave it to `others` with the same panels to take a weight of -128.
    pub(crate) const fn unless_a_weight_is_lowest(self, others: &'static Self) -> Self {
        Self { for_any_weight: Some(others), ..self }
    }
}

/// Computes a strip in tiles of `T`. One that `IS_MAIN` gets a second, leaner loop.
///
/// # Safety
/// The CPU must have the features of `V` and `T`, and `strip` must come from [`Gemm::run`]
/// for this tile.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<
    V: Integers32,
    T: Octets<V, ROWS, VECTORS>,
    const ROWS: usize,
    const VECTORS: usize,
    const IS_MAIN: bool,
>(
    strip: &Strip,
) {
    static ZEROS: [f32; 4 * MOST_LANES] = [0.0; _];
    let (row_len, resumes) = (VECTORS * V::LANES, strip.bias.is_null());
    // SAFETY: `run` checked that the table has these entries, that the panel has a row of weights
    // for each step of the lines, and that the sink has these rows and columns.
    unsafe {
        let biases = T::arrange(if resumes { ZEROS.as_ptr() } else { strip.bias });
        if IS_MAIN && strip.lines == 1 && strip.is_plain(row_len) {
            return plain_strip::<V, T, ROWS, VECTORS>(strip, &biases);
        }
        let (columns, lanes) = strip.placement::<VECTORS>(V::LANES);
        let mut upcoming = strip.upcoming;
        for tile in 0..strip.tiles {
            let (mut sums, mut weights) = (T::new(&biases), strip.weights.cast::<f32>());
            for slot in (0..strip.lines).map(|line| line * strip.pitch) {
                let inputs =
                    strip.pointers.add(slot + tile * ROWS).cast::<[*const f32; ROWS]>().read();
                let width = *strip.widths.add(slot);
                if strip.zeros[1] == 0 || !strip.are_zeros(inputs) {
                    add_line(&mut sums, strip, (inputs, width), weights, || {
                        V::prefetch(upcoming);
                        upcoming = opaque(upcoming.wrapping_add(strip.upcoming_step));
                    });
                }
                weights = weights.add(width * row_len);
            }
            let (mut sums, sink) = (sums.into_vectors(), strip.sink.skip(tile * ROWS));
            if resumes {
                let earlier: [[V; VECTORS]; ROWS] = sink.load(columns, lanes);
                unroll!(R in 0..ROWS, at most 8 => {
                    for v in 0..VECTORS {
                        sums[R][v] = Integers::<32>::plus(sums[R][v], earlier[R][v]);
                    }
                });
            }
            strip.finish_or_store::<V, IntegerSums, ROWS, VECTORS>(&sink, sums, (columns, lanes));
        }
    }
}

/// The same for one line, without the cases that [`Strip::is_plain`] rules out.
#[cfg_attr(optimized, inline(always))]
unsafe fn plain_strip<
    V: Integers32,
    T: Octets<V, ROWS, VECTORS>,
    const ROWS: usize,
    const VECTORS: usize,
>(
    strip: &Strip,
    biases: &T::Biases,
) {
    let mut sink = strip.sink.without_residual::<Int8>(strip.first_column);
    let (step, columns) = (sink.distance(ROWS), array::from_fn(|v| v * V::LANES));
    // SAFETY: as in `strip`.
    unsafe {
        let width = *strip.widths;
        let (mut entries, last) = (strip.pointers, strip.pointers.add(strip.tiles * ROWS));
        let mut waiting = None;
        while entries != last {
            let (mut sums, inputs) = (T::new(biases), entries.cast::<[*const f32; ROWS]>().read());
            add_line(&mut sums, strip, (inputs, width), strip.weights.cast(), || {});
            entries = entries.add(ROWS);
            let sums = sums.into_vectors();
            if let Some(sums) = if T::DEFERS { waiting.replace(sums) } else { Some(sums) } {
                finish::<V, IntegerSums, ROWS, VECTORS>(&sink, sums, (columns, Lanes::All));
                sink = sink.advanced(step);
            }
        }
        if let Some(sums) = waiting {
            finish::<V, IntegerSums, ROWS, VECTORS>(&sink, sums, (columns, Lanes::All));
        }
    }
}

/// Adds the whole steps of a line `width` words wide, and calls `meanwhile` for every four words.
#[cfg_attr(optimized, inline(always))]
unsafe fn add_line<
    V: Vector,
    T: Octets<V, ROWS, VECTORS>,
    const ROWS: usize,
    const VECTORS: usize,
>(
    sums: &mut T,
    strip: &Strip,
    (inputs, width): ([*const f32; ROWS], usize),
    mut weights: *const f32,
    mut meanwhile: impl FnMut(),
) {
    const STEP: usize = WORDS * size_of::<f32>();
    let mut offset = strip.input_offset * size_of::<f32>();
    let end = offset + width / (2 * WORDS) * 2 * STEP;
    let mut ahead = inputs[0].cast::<u8>().wrapping_add(offset).wrapping_add(strip.lookahead);
    // SAFETY: the caller has these inputs and their weights.
    unsafe {
        while offset != end {
            ahead = prefetch_inputs::<V, ROWS>(ahead);
            meanwhile();
            // All rows share these two registers.
            sums.add(inputs, [fresh_number(offset), fresh_number(offset + STEP)], weights);
            (weights, offset) =
                (opaque(weights.add(2 * WORDS * VECTORS * V::LANES)), offset + 2 * STEP);
        }
        if width % (2 * WORDS) >= WORDS {
            sums.add(inputs, [offset], weights);
        }
    }
}
