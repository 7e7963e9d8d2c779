//! Integer GEMM on pairs of `i16`. Its sums are arrays, since a form's vector holds only floats.

use crate::ops::gemm::TileSizes;
use crate::ops::gemm::tile::Strip;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::format::Int8;

pub(crate) const LANES: usize = 4;

pub(crate) type I32x4 = [i32; LANES];

/// Two `i16` in a word.
pub(crate) type Pair = u32;

/// How a form multiplies pairs, in instructions that every CPU of its target has.
pub(crate) trait MultiplyPairs {
    /// One row of sums is all that the general registers of 32-bit Arm hold.
    const TILES: TileSizes = TileSizes { rows: &[1, 1, 1], usual_vectors: 2 };

    /// Adds to each sum the two products of its weights with the input's pair, and wraps around.
    fn add(sums: I32x4, weights: &[Pair; LANES], input: Pair) -> I32x4;
}

pub(crate) struct PlainPairs;

impl MultiplyPairs for PlainPairs {
    #[cfg_attr(optimized, inline(always))]
    fn add(mut sums: I32x4, weights: &[Pair; LANES], input: Pair) -> I32x4 {
        let halves = |pair: Pair| [pair as i16, (pair >> 16) as i16].map(i32::from);
        let [x0, x1] = halves(input);
        for lane in 0..LANES {
            let [w0, w1] = halves(weights[lane]);
            sums[lane] = sums[lane].wrapping_add(x0 * w0).wrapping_add(x1 * w1);
        }
        sums
    }
}

/// Computes a strip in tiles of `ROWS` rows and `VECTORS` vectors, and finishes its sums in `V`.
///
/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from `Gemm::run` for this tile.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<V: Vector, P: MultiplyPairs, const ROWS: usize, const VECTORS: usize>(
    strip: &Strip,
) {
    const { assert!(V::LANES <= LANES) };
    let (columns, lanes) = strip.placement::<VECTORS>(LANES);
    let count = if let Lanes::First(count) = lanes { count } else { LANES };
    for first in (0..strip.tiles).map(|tile| tile * ROWS) {
        let stored = |row: usize, v: usize| {
            strip.sink.skip(first + row).first_row::<i32>().wrapping_add(columns[v])
        };
        // SAFETY: as in the generic tile, whose loops these are.
        unsafe {
            let mut sums = [[[0; LANES]; VECTORS]; ROWS];
            for row in 0..ROWS {
                if strip.bias.is_null() {
                    for v in 0..VECTORS {
                        stored(row, v).copy_to_nonoverlapping(sums[row][v].as_mut_ptr(), count);
                    }
                } else {
                    sums[row] = *strip.bias.cast();
                }
            }
            add_lines::<P, ROWS, VECTORS>(&mut sums, strip, first);
            for (row, v) in (0..ROWS * VECTORS).map(|index| (index / VECTORS, index % VECTORS)) {
                let sums = sums[row][v].as_ptr();
                if !strip.finishes {
                    stored(row, v).copy_from_nonoverlapping(sums, count);
                    continue;
                }
                // Bytes fill whole vectors.
                let sink = strip.sink.skip(first + row);
                for lane in (0..LANES).step_by(V::LANES) {
                    let sum = [[V::load_i32(sums.add(lane))]];
                    sink.finish::<_, Int8, 1, 1>(sum, [columns[v] + lane], Lanes::All);
                }
            }
        }
    }
}

/// Adds all products to the tile that starts at row `first`. Out of line, its loop has every register
/// to itself, and forms can share it.
///
/// # Safety
/// As for [`strip`].
#[inline(never)]
unsafe fn add_lines<P: MultiplyPairs, const ROWS: usize, const VECTORS: usize>(
    tile: &mut [[I32x4; VECTORS]; ROWS],
    strip: &Strip,
    first: usize,
) {
    let (mut sums, mut weights) = (*tile, strip.weights.cast::<[[Pair; LANES]; VECTORS]>());
    for slot in (0..strip.lines).map(|line| line * strip.pitch) {
        // SAFETY: passed on to the caller.
        unsafe {
            let inputs = *strip.pointers.add(slot + first).cast::<[*const Pair; ROWS]>();
            for k in strip.input_offset..strip.input_offset + *strip.widths.add(slot) {
                for row in 0..ROWS {
                    let input = *inputs[row].add(k);
                    for v in 0..VECTORS {
                        sums[row][v] = P::add(sums[row][v], &(*weights)[v], input);
                    }
                }
                weights = weights.add(1);
            }
        }
    }
    *tile = sums;
}
