//! The kernels for lines that run down the columns of a matrix, as the channels of NHWC do.
//!
//! Each needs `V`'s features, and sizes that [`Lines`](super::Lines) has checked.

use core::mem::MaybeUninit;

use super::totals::specialized;
use crate::ops::fold::{Fold, PARTIALS};
use crate::simd::floats::{Lanes, Vector};
use crate::simd::quantized::ScaledCode;
use crate::simd::several::{Formula, Several};
use crate::view::{Matrix, MatrixMut};

/// The most columns whose partial results are held at a time. They fill half of a small L1.
const WIDTH: usize = 256;

/// The rows that a partial result takes between its load and its store.
const DEPTH: usize = 8;

#[repr(align(64))]
struct Held(
    #[expect(dead_code, reason = "it is reached through pointers")] [f32; PARTIALS * WIDTH],
);

/// What the elements of a column add to its total.
trait Terms: Copy {
    type Element: Copy;

    /// Whether the column makes no difference.
    const IS_UNIFORM: bool = true;

    fn fold(self) -> Fold {
        Fold::Sum
    }

    /// Folds the elements at `source`, which lie from `column` on, into `partial`.
    unsafe fn add<V: Vector, const N: usize>(
        self,
        partial: Several<V, N>,
        source: *const Self::Element,
        place: (usize, Lanes),
    ) -> Several<V, N>;
}

impl Terms for Fold {
    type Element = f32;

    #[cfg_attr(optimized, inline(always))]
    fn fold(self) -> Fold {
        self
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add<V: Vector, const N: usize>(
        self,
        Several(mut partial): Several<V, N>,
        source: *const f32,
        (_, lanes): (usize, Lanes),
    ) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        let Several(x) = unsafe { Several::<V, N>::load(source, lanes) };
        for i in 0..N {
            partial[i] = self.of(partial[i], x[i]);
        }
        Several(partial)
    }
}

impl Terms for ScaledCode {
    type Element = u8;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add<V: Vector, const N: usize>(
        self,
        partial: Several<V, N>,
        source: *const u8,
        (_, lanes): (usize, Lanes),
    ) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        partial + unsafe { self.load::<V, N>(source, lanes) }
    }
}

/// The squared distances from a centre for each column.
#[derive(Clone, Copy)]
struct Squares(*const f32);

impl Terms for Squares {
    type Element = f32;

    const IS_UNIFORM: bool = false;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add<V: Vector, const N: usize>(
        self,
        partial: Several<V, N>,
        source: *const f32,
        (column, lanes): (usize, Lanes),
    ) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        let x = unsafe {
            Several::<V, N>::load(source, lanes) - Several::load(self.0.add(column), lanes)
        };
        x.mul_add(x, partial)
    }
}

/// A row of partial results, after some more rows.
struct Pass<T: Terms> {
    terms: T,
    /// What they were before, if there were any.
    before: Option<*const f32>,
    source: *const T::Element,
    first_column: usize,
    rows: usize,
    stride: usize,
}

impl<V: Vector, T: Terms> Formula<V> for Pass<T> {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        unsafe {
            let mut partial = match self.before {
                Some(before) => Several::load(before.add(index), lanes),
                None => Several([V::splat(self.terms.fold().identity()); N]),
            };
            for row in 0..self.rows {
                let source = self.source.add(row * self.stride + index);
                partial = self.terms.add(partial, source, (self.first_column + index, lanes));
            }
            partial
        }
    }
}

/// Takes the rows nearly in their order, so that the hardware can fetch them ahead.
#[cfg_attr(optimized, inline(always))]
unsafe fn totals_of<V: Vector, T: Terms>(
    terms: T,
    values: Matrix<'_, T::Element>,
    totals: &mut [f32],
) {
    let (rows, stride, fold) = (values.rows(), values.stride(), terms.fold());
    // The others would stay at the identity, which changes nothing.
    let used = rows.next_power_of_two().min(PARTIALS);
    let mut held = MaybeUninit::<Held>::uninit();
    let held = held.as_mut_ptr().cast::<f32>();
    for (chunk, totals) in totals.chunks_mut(WIDTH).enumerate() {
        let (first_column, width) = (chunk * WIDTH, totals.len());
        // SAFETY: the caller vouches for the CPU. Each pass reads only rows that the matrix has, and
        // the first ones write all partial results that are used.
        unsafe {
            for top in (0..rows.max(1)).step_by(PARTIALS * DEPTH) {
                let (left, mut first) = ((rows - top).min(PARTIALS * DEPTH), 0);
                while first < used {
                    // Rows without gaps are one long row, as far as their partial results have equally many.
                    let end = if first < left % PARTIALS { left % PARTIALS } else { used };
                    let count = if T::IS_UNIFORM && stride == width { end - first } else { 1 };
                    let (target, start) = (held.add(first * width), (top + first) * stride);
                    let mut pass = Pass {
                        terms,
                        before: (top > 0).then_some(target.cast_const()),
                        source: values.as_ptr().wrapping_add(start + first_column),
                        first_column,
                        rows: left.saturating_sub(first).div_ceil(PARTIALS),
                        stride: stride.wrapping_mul(PARTIALS),
                    };
                    Formula::<V>::write(&mut pass, target, count * width);
                    first += count;
                }
            }
            let mut half = used / 2;
            while half > 0 {
                let (before, source) = (Some(held.cast_const()), held.add(half * width));
                let mut pass =
                    Pass { terms: fold, before, source, first_column, rows: 1, stride: 0 };
                Formula::<V>::write(&mut pass, held, half * width);
                half /= 2;
            }
            totals.as_mut_ptr().copy_from_nonoverlapping(held, width);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn fold<V: Vector>(fold: Fold, values: Matrix<'_, f32>, totals: &mut [f32]) {
    // SAFETY: passed on to the caller.
    specialized!(fold => unsafe { totals_of::<V, _>(fold, values, totals) });
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn sum_bytes<V: Vector>(
    bytes: Matrix<'_, u8>,
    code: ScaledCode,
    totals: &mut [f32],
) {
    // SAFETY: passed on to the caller.
    unsafe { totals_of::<V, _>(code, bytes, totals) }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn squares<V: Vector>(
    values: Matrix<'_, f32>,
    centres: &[f32],
    totals: &mut [f32],
) {
    // SAFETY: passed on to the caller.
    unsafe { totals_of::<V, _>(Squares(centres.as_ptr()), values, totals) }
}

/// The values, their centres, factors, scales and biases.
struct Rescaled([*const f32; 5]);

impl<V: Vector> Formula<V> for Rescaled {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        let [x, centres, factors, scales, biases] = self.0.map(|row| row.wrapping_add(index));
        // SAFETY: passed on to the caller.
        unsafe {
            let centred = Several::<V, N>::load(x, lanes) - Several::load(centres, lanes);
            centred * Several::load(factors, lanes) * Several::load(scales, lanes)
                + Several::load(biases, lanes)
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn rescale<V: Vector>(
    values: Matrix<'_, f32>,
    steps: [&[f32]; 4],
    mut output: MatrixMut<'_, f32>,
) {
    let ([centres, factors, scales, biases], len) = (steps.map(<[f32]>::as_ptr), output.columns());
    for row in 0..output.rows() {
        let mut formula = Rescaled([values.row(row).as_ptr(), centres, factors, scales, biases]);
        // SAFETY: passed on to the caller.
        unsafe { Formula::<V>::write(&mut formula, output.row(row).as_mut_ptr(), len) };
    }
}
