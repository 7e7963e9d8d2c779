//! The GEMM microkernel.
//!
//! ```text
//! for each tile of ROWS rows:
//!     sums = bias, or the output's partial sums
//!     for each line of the table that is not all padding, for each k in its width:
//!         sums[r][v] += line[r][k] * weights[v];  weights advance
//!     finish or store the sums
//! ```

use core::array;

use super::step::{F32Weights, Step, Sums};
use crate::ops::epilogue::Sink;
use crate::simd::CACHE_LINE;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::format::F16;
use crate::simd::schedule::{fresh, opaque, unroll};

/// A column of tiles that share one panel of weights. Inputs, biases and sums are 32-bit words.
pub(crate) struct Strip {
    pub(crate) tiles: usize,
    /// The first tile's entries in the table's first line.
    pub(crate) pointers: *const *const f32,
    pub(crate) widths: *const usize,
    pub(crate) lines: usize,
    pub(crate) pitch: usize,
    /// Whether there are steps, and every line is the first with one offset added.
    pub(super) is_shifted: bool,
    /// The bytes from a tile's first input to those that it prefetches.
    pub(super) lookahead: usize,
    /// Added to every pointer of the table.
    pub(crate) input_offset: usize,
    /// The address and the bytes of inputs that are all zero.
    pub(super) zeros: [usize; 2],
    /// The steps in a whole sum.
    pub(super) depth: usize,
    /// Null if the sums resume from the output.
    pub(crate) bias: *const f32,
    pub(crate) weights: *const u8,
    /// The weights that the next strip needs, and the bytes of them to fetch per four steps.
    pub(super) upcoming: *const u8,
    pub(super) upcoming_step: usize,
    /// The panel's real columns in the sink.
    pub(super) first_column: usize,
    pub(super) columns: usize,
    pub(crate) sink: Sink,
    /// Whether the sums go through the epilogue after this strip.
    pub(crate) finishes: bool,
    /// Whether it then gives f16, instead of the step's own results.
    pub(super) has_halves: bool,
}

impl Strip {
    /// Whether it has whole sums in a full panel `width` wide, with nothing to skip, prefetch or add.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn is_plain(&self, width: usize) -> bool {
        let is_whole = !self.bias.is_null() && self.finishes && self.columns == width;
        let has_extras =
            self.zeros[1] > 0 || self.upcoming_step > 0 || !self.sink.residual.is_null();
        is_whole && self.is_shifted && !has_extras
    }

    /// Whether a line of a tile reads only padding that may be skipped.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn are_zeros<const ROWS: usize>(&self, inputs: [*const f32; ROWS]) -> bool {
        inputs.into_iter().all(|input| input.addr().wrapping_sub(self.zeros[0]) < self.zeros[1])
    }

    /// Where each vector of a row goes, and how much of it. The last one steps back to end with the
    /// panel, so only a lone vector can need a mask.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn placement<const VECTORS: usize>(
        &self,
        lanes: usize,
    ) -> ([usize; VECTORS], Lanes) {
        let mut columns = array::from_fn(|v| self.first_column + v * lanes);
        if VECTORS > 1 {
            columns[VECTORS - 1] = self.first_column + self.columns - lanes;
        }
        (
            columns,
            if VECTORS == 1 && self.columns < lanes {
                Lanes::First(self.columns)
            } else {
                Lanes::All
            },
        )
    }

    /// Stores a tile's sums in `sink`, through the epilogue if they are complete.
    ///
    /// # Safety
    /// `sink` must be the strip's own, from a row on that has the whole tile in those columns.
    #[cfg_attr(optimized, inline(always))]
    pub(super) unsafe fn finish_or_store<
        V: Vector,
        S: Sums<V>,
        const ROWS: usize,
        const VECTORS: usize,
    >(
        &self,
        sink: &Sink,
        sums: [[V; VECTORS]; ROWS],
        (columns, lanes): ([usize; VECTORS], Lanes),
    ) {
        if !self.finishes {
            // SAFETY: without an epilogue to apply, `run` made the sink for words.
            return unsafe { sink.store(sums, columns, lanes) };
        }
        let lanes = if S::ARE_INTEGERS { Lanes::All } else { lanes };
        if const { S::STORES_HALVES } && self.has_halves {
            // SAFETY: it made it for f16, which fill whole vectors.
            return unsafe { sink.finish::<V, F16, ROWS, VECTORS>(sums, columns, Lanes::All) };
        }
        // SAFETY: otherwise it made it for the step's results, and bytes fill whole vectors.
        unsafe { finish::<V, S, ROWS, VECTORS>(sink, sums, (columns, lanes)) }
    }
}

/// Computes a strip in tiles of `ROWS` rows and `VECTORS` vectors. A large one that `IS_MAIN`
/// gets a second, leaner loop.
///
/// # Safety
/// The CPU must have the features of `V` and `S`, and `strip` must come from [`super::Gemm::run`]
/// for this tile.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<
    V: Vector,
    S: Step<V>,
    const ROWS: usize,
    const VECTORS: usize,
    const IS_MAIN: bool,
>(
    strip: &Strip,
) {
    if const { IS_MAIN && ROWS * VECTORS >= V::LARGE_TILE } && strip.is_plain(VECTORS * V::LANES) {
        // SAFETY: passed on to the caller.
        return unsafe {
            match strip.lines == 1 && (*strip.widths).is_multiple_of(4) {
                true => plain_strip::<V, S, ROWS, VECTORS, true>(strip),
                false => plain_strip::<V, S, ROWS, VECTORS, false>(strip),
            }
        };
    }
    let (columns, lanes) = strip.placement::<VECTORS>(V::LANES);
    let mut upcoming = strip.upcoming;
    for tile in 0..strip.tiles {
        let sink = strip.sink.skip(tile * ROWS);
        // SAFETY: `run` checked that the table has these entries, that the panel has a row of
        // weights for each element of the lines, and that the sink has these rows and columns.
        unsafe {
            let mut sums = if strip.bias.is_null() {
                sink.load(columns, lanes)
            } else {
                load_biases(strip.bias)
            };

            let mut weights = strip.weights.cast::<S::Weight>();
            let row_len = VECTORS * V::LANES;
            for line in 0..strip.lines {
                let slot = line * strip.pitch;
                let inputs =
                    strip.pointers.add(slot + tile * ROWS).cast::<[*const f32; ROWS]>().read();
                let (mut k, width) = (strip.input_offset, *strip.widths.add(slot));
                if const { folds::<V, S>(VECTORS) } {
                    let inputs = &mut inputs.map(|row| row.add(k));
                    add_folded::<V, S, ROWS, VECTORS>(
                        &mut sums,
                        inputs,
                        width,
                        weights,
                        strip.lookahead,
                    );
                    weights = weights.add(width * row_len);
                    continue;
                }
                // Staged inputs have no zeros to find, and narrow groups have lines so short that
                // looking costs them 14% on Zen 3.
                if const { VECTORS > 1 && !S::FLIPS }
                    && (!S::Sums::ARE_INTEGERS || strip.zeros[1] > 0)
                    && strip.are_zeros(inputs)
                {
                    weights = weights.add(width * row_len);
                    continue;
                }
                let (end_of_quads, end) =
                    (if V::UNROLLS_SUMS { k + width / 4 * 4 } else { k }, k + width);
                let mut ahead =
                    inputs[0].wrapping_add(k).cast::<u8>().wrapping_add(strip.lookahead);
                while k < end_of_quads {
                    ahead = prefetch_inputs::<V, ROWS>(ahead);
                    V::prefetch(upcoming);
                    upcoming = opaque(upcoming.wrapping_add(strip.upcoming_step));
                    add_four::<V, S, ROWS, VECTORS>(&mut sums, inputs, k, weights);
                    (weights, k) = (opaque(weights.add(4 * row_len)), k + 4);
                }
                while k < end {
                    add_one::<V, S, ROWS, VECTORS>(&mut sums, inputs, k, weights);
                    (weights, k) = (weights.add(row_len), k + 1);
                }
            }

            strip.finish_or_store::<V, S::Sums, ROWS, VECTORS>(&sink, sums, (columns, lanes));
        }
    }
}

/// The same without the cases that [`Strip::is_plain`] rules out. That gains 3 to 5% on sums of 16
/// to 32 steps on Zen 3. With `IS_ONE_RUN` there is one line, whose width is a multiple of four.
#[cfg_attr(optimized, inline(always))]
unsafe fn plain_strip<
    V: Vector,
    S: Step<V>,
    const ROWS: usize,
    const VECTORS: usize,
    const IS_ONE_RUN: bool,
>(
    strip: &Strip,
) {
    let (row_len, columns) = (VECTORS * V::LANES, array::from_fn(|v| v * V::LANES));
    let has_halves = const { S::Sums::STORES_HALVES } && strip.has_halves;
    let mut sink = match has_halves {
        true => strip.sink.without_residual::<F16>(strip.first_column),
        false => strip.sink.without_residual::<<S::Sums as Sums<V>>::Result>(strip.first_column),
    };
    let step = sink.distance(ROWS);
    // SAFETY: as in `strip`. The lines have one width, which is not 0.
    unsafe {
        let width = *strip.widths;
        let (mut entries, last) = (strip.pointers, strip.pointers.add(strip.tiles * ROWS));
        while entries != last {
            let inputs = entries.cast::<[*const f32; ROWS]>().read();
            let mut sums: [[V; VECTORS]; ROWS] = load_biases(strip.bias);
            let mut weights = strip.weights.cast::<S::Weight>();
            // The first tile's entries say where the lines lie, and are still in L1.
            let start = |line: usize| {
                let entry = *strip.pointers.add(line * strip.pitch);
                strip.input_offset + entry.offset_from_unsigned(*strip.pointers)
            };
            if const { folds::<V, S>(VECTORS) } {
                let (first, mut inputs) = (inputs[0], inputs);
                for line in 0..if IS_ONE_RUN { 1 } else { strip.lines } {
                    let hop = first.add(start(line)).offset_from(inputs[0]);
                    inputs = inputs.map(|row| opaque(row.offset(hop)));
                    add_folded::<V, S, ROWS, VECTORS>(
                        &mut sums,
                        &mut inputs,
                        width,
                        weights,
                        strip.lookahead,
                    );
                    weights = weights.add(width * row_len);
                }
            } else if IS_ONE_RUN {
                let (mut k, end) = (strip.input_offset, strip.input_offset + width);
                let mut ahead = inputs[0].add(k).cast::<u8>().wrapping_add(strip.lookahead);
                loop {
                    ahead = prefetch_inputs::<V, ROWS>(ahead);
                    add_four::<V, S, ROWS, VECTORS>(&mut sums, inputs, k, weights);
                    (weights, k) = (opaque(weights.add(4 * row_len)), k + 4);
                    if k == end {
                        break;
                    }
                    V::repeat_short_loop();
                }
            } else {
                let (mut line, mut k) = (0, strip.input_offset);
                loop {
                    for _ in 0..width / 4 {
                        add_four::<V, S, ROWS, VECTORS>(&mut sums, inputs, k, weights);
                        (weights, k) = (opaque(weights.add(4 * row_len)), k + 4);
                    }
                    for _ in 0..width % 4 {
                        add_one::<V, S, ROWS, VECTORS>(&mut sums, inputs, k, weights);
                        (weights, k) = (opaque(weights.add(row_len)), k + 1);
                    }
                    line += 1;
                    if line == strip.lines {
                        break;
                    }
                    // Only now, so that a tile's first products do not wait for the table.
                    k = start(line);
                }
            }
            match has_halves {
                true => sink.finish::<V, F16, ROWS, VECTORS>(sums, columns, Lanes::All),
                false => finish::<V, S::Sums, ROWS, VECTORS>(&sink, sums, (columns, Lanes::All)),
            }
            (sink, entries) = (sink.advanced(step), entries.add(ROWS));
        }
    }
}

/// Asks for as many bytes as four steps read, and returns where they end. The hardware cannot
/// follow the short rows of a tile.
#[cfg_attr(optimized, inline(always))]
pub(super) fn prefetch_inputs<V: Vector, const ROWS: usize>(ahead: *const u8) -> *const u8 {
    let bytes = ROWS * 4 * size_of::<f32>();
    for line in 0..bytes.div_ceil(CACHE_LINE) {
        V::prefetch(ahead.wrapping_add(line * CACHE_LINE));
    }
    opaque(ahead.wrapping_add(bytes))
}

/// Whether a tile so wide uses each input once, in an instruction that also broadcasts it.
const fn folds<V: Vector, S: Step<V>>(vectors: usize) -> bool {
    V::FOLDS_BROADCASTS && S::IS_FLOAT && vectors == 1
}

/// Adds a line to a tile that [`folds`], and leaves `inputs` somewhere along it. Advancing a pointer
/// for each row is dear, so long runs of steps lie at constant offsets from them.
#[cfg_attr(optimized, inline(always))]
unsafe fn add_folded<V: Vector, S: Step<V>, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    inputs: &mut [*const f32; ROWS],
    mut width: usize,
    mut weights: *const S::Weight,
    lookahead: usize,
) {
    const RUN: usize = 16;
    let mut ahead = inputs[0].cast::<u8>().wrapping_add(lookahead);
    while width > 0 {
        unroll!(STEP in 0..RUN, at most 24 => {
            if STEP % 4 == 2 {
                ahead = prefetch_inputs::<V, ROWS>(ahead);
            }
            // SAFETY: the caller has these inputs and their weights.
            unsafe {
                let row = S::load_weights(weights.add(STEP * V::LANES));
                unroll!(R in 0..ROWS, at most 8 => {
                    sums[R][0] = sums[R][0].add_product_at::<STEP>(row, inputs[R]);
                });
            }
            if STEP + 1 == width {
                return;
            }
        });
        (width, weights) = (width - RUN, opaque(weights.wrapping_add(RUN * V::LANES)));
        *inputs = inputs.map(|row| opaque(row.wrapping_add(RUN)));
    }
}

/// Adds step `k`.
#[cfg_attr(optimized, inline(always))]
unsafe fn add_one<V: Vector, S: Step<V>, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    inputs: [*const f32; ROWS],
    k: usize,
    weights: *const S::Weight,
) {
    // SAFETY: the caller has those inputs and a row of weights.
    unsafe {
        let row = load_row::<V, S, VECTORS>(weights);
        unroll!(R in 0..ROWS, at most 8 => {
            S::add_lane::<0, VECTORS>(&mut sums[R], row, S::prepare(V::load_lone(inputs[R], k)));
        });
    }
}

/// Adds steps `k..k + 4`. NEON loads each row's four inputs at once, and multiplies by lane.
#[cfg_attr(optimized, inline(always))]
unsafe fn add_four<V: Vector, S: Step<V>, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    inputs: [*const f32; ROWS],
    k: usize,
    weights: *const S::Weight,
) {
    // SAFETY: the caller has those inputs and four rows of weights.
    unsafe {
        let mut quads = [S::prepare(V::load_quad(inputs[0], k)); ROWS];
        for r in 1..ROWS {
            quads[r] = S::prepare(V::load_quad(inputs[r], k));
        }
        unroll!(LANE in 0..4, at most 4 => {
            let row = load_row::<V, S, VECTORS>(weights.add(LANE * VECTORS * V::LANES));
            unroll!(R in 0..ROWS, at most 8 => {
                S::add_lane::<{ LANE as i32 }, VECTORS>(&mut sums[R], row, quads[R]);
            });
        });
    }
}

/// # Safety
/// `sink` must have been made for the step's results, and have the tile in those columns.
#[cfg_attr(optimized, inline(always))]
pub(super) unsafe fn finish<V: Vector, S: Sums<V>, const ROWS: usize, const VECTORS: usize>(
    sink: &Sink,
    mut sums: [[V; VECTORS]; ROWS],
    (columns, lanes): ([usize; VECTORS], Lanes),
) {
    for r in 0..ROWS {
        for v in 0..VECTORS {
            sums[r][v] = S::to_float(sums[r][v]);
        }
    }
    // SAFETY: passed on to the caller.
    unsafe { sink.finish::<V, S::Result, ROWS, VECTORS>(sums, columns, lanes) }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn load_biases<V: Vector, const ROWS: usize, const VECTORS: usize>(
    biases: *const f32,
) -> [[V; VECTORS]; ROWS] {
    // SAFETY: the caller has a row of biases there.
    unsafe {
        let mut sums = [load_row::<V, F32Weights, VECTORS>(biases); ROWS];
        for row in sums.iter_mut().filter(|_| V::SHARES_PIPES) {
            *row = load_row::<V, F32Weights, VECTORS>(fresh(biases));
        }
        sums
    }
}

#[cfg_attr(optimized, inline(always))]
pub(super) unsafe fn load_row<V: Vector, S: Step<V>, const VECTORS: usize>(
    weights: *const S::Weight,
) -> [V; VECTORS] {
    // SAFETY: the caller has a row of weights there.
    unsafe {
        let mut row = [S::load_weights(weights); VECTORS];
        for v in 1..VECTORS {
            row[v] = S::load_weights(weights.add(v * V::LANES));
        }
        row
    }
}
