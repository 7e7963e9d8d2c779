//! The epilogue as a pass of its own, for what a tile cannot do in its registers.

use core::mem::MaybeUninit;

use super::ScaledCurve;
use crate::math::curve::Curve;
use crate::ops::epilogue::Sink;
use crate::simd::floats::{Lanes, MOST_LANES, Vector};
use crate::simd::format::{F32, Format};
use crate::view::{Matrix, MatrixMut};

/// # Safety
/// The CPU must have `V`'s features, and `sink` must have been made for `F` and the shape of
/// `sums`.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn finish<V: Vector, F: Format>(
    sums: Matrix<'_, f32>,
    sink: &Sink,
    curve: Option<ScaledCurve>,
) {
    let (columns, row_bytes) = (sums.columns(), sums.columns() * size_of::<F::Element>());
    let is_dense =
        sink.strides[0] == row_bytes && (sink.strides[1] == row_bytes || sink.residual.is_null());
    let is_short = (1..V::LANES).contains(&columns) && sums.rows() >= V::LANES;
    let mut scales = MaybeUninit::<[f32; MOST_LANES * MOST_LANES]>::uninit();
    let mut parts = [None, Some((sums, *sink))];
    // Short rows without gaps are joined, as many at a time as a vector has lanes.
    if let Some(all) = sums.dense().filter(|_| is_short && is_dense) {
        let scales = scales.as_mut_ptr().cast::<f32>();
        for row in 0..if F::SCALED { V::LANES } else { 0 } {
            // SAFETY: a sink for bytes has a scale for each column, and the array has room.
            unsafe { scales.add(row * columns).copy_from_nonoverlapping(sink.scales, columns) };
        }
        let (rows, len) = (sums.rows() / V::LANES, columns * V::LANES);
        let joined = (Matrix::new(all, rows, len, len), Sink { scales, ..sink.step_by(V::LANES) });
        let rest = sums.pick_rows(rows * V::LANES, 1, sums.rows() % V::LANES);
        parts = [Some(joined), Some((rest, sink.skip(rows * V::LANES)))];
    }
    for (sums, sink) in parts.into_iter().flatten() {
        // SAFETY: passed on to the caller. The parts have the same elements as the whole.
        unsafe { finish_matrix::<V, F>(sums, sink, curve) };
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn finish_matrix<V: Vector, F: Format>(
    sums: Matrix<'_, f32>,
    mut sink: Sink,
    curve: Option<ScaledCurve>,
) {
    let mut row = 0;
    // SAFETY: passed on to the caller, for rows that exist.
    unsafe {
        // Four rows overlap the latencies of a curve. No other count was recorded.
        while const { !V::STAYS_SMALL } && row + 4 <= sums.rows() && sums.columns() >= V::LANES {
            finish_rows::<V, F, 4>(sums.pick_rows(row, 1, 4), &sink, curve);
            (row, sink) = (row + 4, sink.skip(4));
        }
        for row in row..sums.rows() {
            let sums = sums.pick_rows(row, 1, 1);
            if sums.columns() >= V::LANES {
                finish_rows::<V, F, 1>(sums, &sink, curve);
            } else {
                finish_vector::<V, F, 1>(sums, &sink, curve, 0, Lanes::First(sums.columns()));
            }
            sink = sink.skip(1);
        }
    }
}

/// For rows of a vector or more. The last vector steps back to end with them.
#[cfg_attr(optimized, inline(always))]
unsafe fn finish_rows<V: Vector, F: Format, const ROWS: usize>(
    sums: Matrix<'_, f32>,
    sink: &Sink,
    curve: Option<ScaledCurve>,
) {
    for vector in 0..sums.columns().div_ceil(V::LANES) {
        let column = (vector * V::LANES).min(sums.columns() - V::LANES);
        // SAFETY: the vector lies within the rows.
        unsafe { finish_vector::<V, F, ROWS>(sums, sink, curve, column, Lanes::All) };
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn finish_vector<V: Vector, F: Format, const ROWS: usize>(
    sums: Matrix<'_, f32>,
    sink: &Sink,
    curve: Option<ScaledCurve>,
    column: usize,
    lanes: Lanes,
) {
    // SAFETY: the caller has these elements in the sums and in the sink.
    unsafe {
        let mut tile = [[V::splat(0.0)]; ROWS];
        for row in 0..ROWS {
            let sums = sums.as_ptr().add(row * sums.stride() + column);
            tile[row][0] = match F::SCALED {
                true => V::load_i32(lanes.padded(sums.cast(), &mut [0; MOST_LANES])),
                false => lanes.load(sums),
            };
        }
        finish_tile::<V, F, ROWS, 1>(tile, sink, curve, [column], lanes);
    }
}

/// [`Sink::finish`] with a curve.
///
/// # Safety
/// As for that.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn finish_tile<V: Vector, F: Format, const ROWS: usize, const VECTORS: usize>(
    mut tile: [[V; VECTORS]; ROWS],
    sink: &Sink,
    curve: Option<ScaledCurve>,
    columns: [usize; VECTORS],
    lanes: Lanes,
) {
    // SAFETY: passed on to the caller.
    unsafe {
        sink.scale_and_add::<V, F, ROWS, VECTORS>(&mut tile, columns, lanes);
        if let Some(ScaledCurve { curve, output_scale }) = curve {
            for v in 0..VECTORS {
                let (scale, mut values) = (V::splat(output_scale), [tile[0][v]; ROWS]);
                for row in 0..ROWS {
                    let value = tile[row][v];
                    // A slope of 0 would turn minus infinity into a NaN, which no byte stands for.
                    values[row] = if F::SCALED {
                        value.mul(scale).at_least(V::splat(f32::MIN))
                    } else {
                        value
                    };
                }
                curve.apply(&mut values);
                for row in 0..ROWS {
                    tile[row][v] = if F::SCALED { values[row].div(scale) } else { values[row] };
                }
            }
        }
        sink.clamp_and_store::<V, F, ROWS, VECTORS>(tile, columns, lanes);
    }
}

/// # Safety
/// The CPU must have `V`'s features.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn apply_curve<V: Vector>(curve: Curve, values: MatrixMut<'_, f32>) {
    /// Enough to overlap the latencies of a curve.
    const VECTORS: usize = 4;
    let mut values = values.joined();
    for row in 0..values.rows() {
        let mut chunks = values.row(row).chunks_exact_mut(VECTORS * V::LANES);
        // SAFETY: the caller vouches for the CPU, and each chunk has the lanes that are used.
        unsafe {
            for chunk in chunks.by_ref().map(<[f32]>::as_mut_ptr) {
                let mut vectors = [V::splat(0.0); VECTORS];
                for v in 0..VECTORS {
                    vectors[v] = V::load(chunk.add(v * V::LANES));
                }
                curve.apply(&mut vectors);
                for v in 0..VECTORS {
                    F32::store_all(vectors[v], chunk.add(v * V::LANES), 0);
                }
            }
            for chunk in chunks.into_remainder().chunks_mut(V::LANES) {
                let (lanes, chunk) = (Lanes::First(chunk.len()), chunk.as_mut_ptr());
                let mut vector = [lanes.load::<V>(chunk)];
                curve.apply(&mut vector);
                F32::store(vector[0], chunk, lanes, 0);
            }
        }
    }
}
