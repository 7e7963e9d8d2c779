//! The two-dimensional transforms: one axis's, down each column and then along each row.
//!
//! Tiles have `DOWN` x `ACROSS` positions. Each of those is `N`, or 1 for an axis with no transform.

use core::mem::MaybeUninit;

use crate::simd::floats::{Lanes, Vector};
use crate::simd::schedule::opaque;

/// The transforms along one axis, for tiles with `N` inputs on a side.
pub(crate) trait Transform<V: Vector, const N: usize> {
    fn of_inputs(inputs: [V; N]) -> [V; N];

    /// The last two results are unused.
    fn of_products(products: [V; N]) -> [V; N];

    /// An output, from its value after both axes' transforms.
    fn with_bias(value: V, bias: V) -> V;
}

/// A row of tiles on their way in. Strides are in words.
pub(crate) struct InputStrip {
    pub(super) tiles: usize,
    /// The first entry of the table's first line, and the slots to the next line.
    pub(super) pointers: *const *const f32,
    pub(super) line_pitch: usize,
    pub(super) words: usize,
    pub(super) target: *mut f32,
    pub(super) position_stride: usize,
    pub(super) tile_stride: usize,
    /// The bytes from an input to the one to prefetch with it.
    pub(super) ahead: usize,
}

/// A row of tiles on their way out. Strides are in words.
pub(crate) struct OutputStrip {
    pub(super) tiles: usize,
    pub(super) products: *const f32,
    pub(super) position_stride: usize,
    pub(super) biases: *const f32,
    pub(super) words: usize,
    pub(super) sums: *mut f32,
    pub(super) row_stride: usize,
}

/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from
/// [`super::Winograd::transform_inputs`] for this tile.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn inputs<
    V: Vector,
    T: Transform<V, N>,
    const N: usize,
    const DOWN: usize,
    const ACROSS: usize,
>(
    strip: &InputStrip,
) {
    let InputStrip { tiles, words, .. } = *strip;
    for tile in 0..tiles {
        // SAFETY: every vector lies within the words. The last one steps back to end with them.
        unsafe {
            let Some(last) = words.checked_sub(V::LANES) else {
                input_vector::<V, T, N, DOWN, ACROSS>(strip, tile, 0, Lanes::First(words));
                continue;
            };
            for vector in 0..words.div_ceil(V::LANES) {
                input_vector::<V, T, N, DOWN, ACROSS>(
                    strip,
                    tile,
                    last.min(vector * V::LANES),
                    Lanes::All,
                );
            }
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn input_vector<
    V: Vector,
    T: Transform<V, N>,
    const N: usize,
    const DOWN: usize,
    const ACROSS: usize,
>(
    strip: &InputStrip,
    tile: usize,
    word: usize,
    lanes: Lanes,
) {
    // SAFETY: the caller has this tile and these words in the table and in the target. The first
    // loop fills as many `columns` as the second reads.
    unsafe {
        let mut columns = [MaybeUninit::<[V; N]>::uninit(); N];
        for x in 0..ACROSS {
            let mut column = [V::splat(0.0); N];
            let mut entry = strip.pointers.add(tile * outputs_of(ACROSS) + x);
            for y in 0..DOWN {
                column[y] = lanes.load((*entry).add(word));
                if x >= ACROSS - outputs_of(ACROSS) {
                    V::prefetch((*entry).wrapping_add(word).cast::<u8>().wrapping_add(strip.ahead));
                }
                entry = opaque(entry.wrapping_add(strip.line_pitch));
            }
            columns[x].write(if DOWN > 1 { T::of_inputs(column) } else { column });
        }
        let mut target = strip.target.add(tile * strip.tile_stride + word).cast_const();
        for y in 0..DOWN {
            let row = row(&columns, y, ACROSS);
            let values = if ACROSS > 1 { T::of_inputs(row) } else { row };
            for x in 0..ACROSS {
                lanes.store(values[x], target.cast_mut());
                target = opaque(target.wrapping_add(strip.position_stride));
            }
        }
    }
}

/// The outputs along an axis that has so many positions.
pub(crate) const fn outputs_of(positions: usize) -> usize {
    if positions == 1 { 1 } else { positions - 2 }
}

/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from
/// [`super::Winograd::transform_outputs`] for this tile.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn outputs<
    V: Vector,
    T: Transform<V, N>,
    const N: usize,
    const DOWN: usize,
    const ACROSS: usize,
>(
    strip: &OutputStrip,
) {
    let OutputStrip { tiles, products, position_stride, biases, words, sums, row_stride } = *strip;
    for tile in 0..tiles {
        for word in (0..words / V::LANES).map(|vector| vector * V::LANES) {
            // SAFETY: both matrices have this tile and these words. The first loop fills as many
            // `columns` as the second reads.
            unsafe {
                let mut columns = [MaybeUninit::<[V; N]>::uninit(); N];
                for x in 0..ACROSS {
                    let mut column = [V::splat(0.0); N];
                    let mut source = products.add(x * position_stride + tile * words + word);
                    for y in 0..DOWN {
                        column[y] = V::load(source);
                        source = opaque(source.wrapping_add(ACROSS * position_stride));
                    }
                    columns[x].write(if DOWN > 1 { T::of_products(column) } else { column });
                }
                let bias = V::load(biases.add(word));
                let mut target = sums.add(tile * outputs_of(ACROSS) * words + word).cast_const();
                for y in 0..outputs_of(DOWN) {
                    let row = row(&columns, y, ACROSS);
                    let values = if ACROSS > 1 { T::of_products(row) } else { row };
                    for x in 0..outputs_of(ACROSS) {
                        T::with_bias(values[x], bias).store(target.add(x * words).cast_mut());
                    }
                    target = opaque(target.wrapping_add(row_stride));
                }
            }
        }
    }
}

/// # Safety
/// The first `len` columns must be filled, and at least one.
#[cfg_attr(optimized, inline(always))]
unsafe fn row<V: Vector, const N: usize>(
    columns: &[MaybeUninit<[V; N]>; N],
    y: usize,
    len: usize,
) -> [V; N] {
    // SAFETY: passed on to the caller.
    unsafe {
        let mut row = [columns[0].assume_init_ref()[y]; N];
        for x in 1..len {
            row[x] = columns[x].assume_init_ref()[y];
        }
        row
    }
}
