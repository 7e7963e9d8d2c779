//! The GEMM microkernel.
//!
//! ```text
//! for each tile of ROWS rows:
//!     sums = bias, or the output's partial sums
//!     for each line of the table, for each k in its width:
//!         sums[r][v] = fma(line[r][k], weights[v], sums[r][v]);  weights advance
//!     finish or store the sums
//! ```

use crate::epilogue::Sink;
use crate::schedule::{opaque, prefetch};
use crate::vector::{Lanes, Vector};

/// A column of tiles that share one panel of weights.
pub(crate) struct Strip {
    pub(super) tiles: usize,
    /// The first tile's entries in the table's first line.
    pub(super) pointers: *const *const f32,
    pub(super) widths: *const usize,
    pub(super) lines: usize,
    pub(super) pitch: usize,
    /// Added to every pointer of the table.
    pub(super) input_offset: usize,
    /// Null if the sums resume from the output.
    pub(super) bias: *const f32,
    pub(super) weights: *const f32,
    /// The weights that the next strip needs, and the bytes of them to fetch per four steps.
    pub(super) upcoming: *const u8,
    pub(super) upcoming_step: usize,
    /// The panel's real columns.
    pub(super) columns: usize,
    pub(super) sink: Sink,
    /// Whether the sums are complete after this strip.
    pub(super) finishes: bool,
}

/// Computes a strip in tiles of `ROWS` rows and `VECTORS` vectors.
///
/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from [`super::Gemm::run`] for this tile.
#[inline(always)]
pub(crate) unsafe fn strip<V: Vector, const ROWS: usize, const VECTORS: usize>(strip: &Strip) {
    // The last vector steps back to end with the panel. Only a lone vector can need a mask.
    let mut columns: [usize; VECTORS] = core::array::from_fn(|v| v * V::LANES);
    let mut lanes = Lanes::All;
    if VECTORS > 1 {
        columns[VECTORS - 1] = strip.columns - V::LANES;
    } else if strip.columns < V::LANES {
        lanes = Lanes::First(strip.columns);
    }

    let mut upcoming = strip.upcoming;
    for tile in 0..strip.tiles {
        let row = tile * ROWS;
        // SAFETY: `run` checked that the table has these entries, that the panel has a row of
        // weights for each element of the lines, and that the sink has these rows and columns.
        unsafe {
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            if strip.bias.is_null() {
                sums = strip.sink.load(row, columns, lanes);
            } else {
                for v in 0..VECTORS {
                    let bias = V::load(strip.bias.add(v * V::LANES));
                    for r in 0..ROWS {
                        sums[r][v] = bias;
                    }
                }
            }

            let mut weights = strip.weights;
            for line in 0..strip.lines {
                let slot = line * strip.pitch;
                let inputs = strip.pointers.add(slot + row).cast::<[*const f32; ROWS]>().read();
                let mut k = strip.input_offset;
                let width = *strip.widths.add(slot);
                let (end_of_quads, end) = (k + width / 4 * 4, k + width);
                while k < end_of_quads {
                    prefetch(upcoming);
                    upcoming = opaque(upcoming.wrapping_add(strip.upcoming_step));
                    four_steps(&mut sums, inputs, k, &mut weights);
                    weights = opaque(weights);
                    k += 4;
                }
                while k < end {
                    let row_of_weights = next_weights::<V, VECTORS>(&mut weights);
                    for r in 0..ROWS {
                        accumulate(&mut sums[r], V::splat(*inputs[r].add(k)), row_of_weights);
                    }
                    k += 1;
                }
            }

            if strip.finishes {
                strip.sink.finish(sums, row, columns, lanes);
            } else {
                strip.sink.store(sums, row, columns, lanes);
            }
        }
    }
}

/// Steps `k..k + 4` of the sum. NEON loads each row's four inputs at once and multiplies by lane.
#[inline(always)]
unsafe fn four_steps<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    inputs: [*const f32; ROWS],
    k: usize,
    weights: &mut *const f32,
) {
    // SAFETY: the caller has four inputs left in each row, and four rows of weights.
    unsafe {
        let mut quads = [V::load_quad(inputs[0].add(k)); ROWS];
        for r in 1..ROWS {
            quads[r] = V::load_quad(inputs[r].add(k));
        }
        lane_step::<V, ROWS, VECTORS, 0>(sums, quads, weights);
        lane_step::<V, ROWS, VECTORS, 1>(sums, quads, weights);
        lane_step::<V, ROWS, VECTORS, 2>(sums, quads, weights);
        lane_step::<V, ROWS, VECTORS, 3>(sums, quads, weights);
    }
}

#[inline(always)]
unsafe fn lane_step<V: Vector, const ROWS: usize, const VECTORS: usize, const LANE: i32>(
    sums: &mut [[V; VECTORS]; ROWS],
    quads: [V::Quad; ROWS],
    weights: &mut *const f32,
) {
    // SAFETY: the caller has a row of weights left, and the quads' inputs are still readable.
    unsafe {
        let row_of_weights = next_weights::<V, VECTORS>(weights);
        for r in 0..ROWS {
            accumulate(&mut sums[r], V::splat_lane::<LANE>(quads[r]), row_of_weights);
        }
    }
}

#[inline(always)]
unsafe fn next_weights<V: Vector, const VECTORS: usize>(weights: &mut *const f32) -> [V; VECTORS] {
    // SAFETY: the caller has a row of weights left.
    unsafe {
        let mut row = [V::load(*weights); VECTORS];
        for v in 1..VECTORS {
            row[v] = V::load(weights.add(v * V::LANES));
        }
        *weights = weights.add(VECTORS * V::LANES);
        row
    }
}

#[inline(always)]
fn accumulate<V: Vector, const VECTORS: usize>(
    sums: &mut [V; VECTORS],
    input: V,
    weights: [V; VECTORS],
) {
    for v in 0..VECTORS {
        sums[v] = sums[v].add_product(weights[v], input);
    }
}
