//! Kernels on lines of f32: the steps of reductions, softmax and norms.

pub(crate) mod columns;
pub(crate) mod maps;
pub(crate) mod totals;

use super::fold::{Fold, RUN};
use crate::simd::quantized::ScaledCode;
use crate::view::{Matrix, MatrixMut};

/// Where a kernel that may work in place reads: from a matrix, or else from its output.
pub type Source<'a> = Option<Matrix<'a, f32>>;

/// What [`Lines::rescale`] does to each value: `((x - centre) * factor) * scale + bias`.
#[derive(Clone, Copy, Debug)]
pub struct Rescaling<'a> {
    /// One for each row.
    pub centres: &'a [f32],
    /// Likewise.
    pub factors: &'a [f32],
    /// The scales and the biases, if any. Each has a column for every value, or only one.
    pub affine: Option<[Matrix<'a, f32>; 2]>,
}

type Totals = unsafe fn(Fold, Matrix<'_, f32>, &mut [f32]);
type Squares = unsafe fn(Matrix<'_, f32>, &[f32], &mut [f32]);
type Exponentials = unsafe fn(Source<'_>, &[f32], MatrixMut<'_, f32>, &mut [f32]);
type Rescale = unsafe fn(Source<'_>, Rescaling<'_>, MatrixMut<'_, f32>);
type RescaleColumns = unsafe fn(Matrix<'_, f32>, [&[f32]; 4], MatrixMut<'_, f32>);

/// The kernels of one back end. Each total is that of one run of a long sum.
#[derive(Debug)]
pub struct Lines {
    pub(crate) fold_rows: Totals,
    pub(crate) fold_columns: Totals,
    pub(crate) sum_byte_columns: unsafe fn(Matrix<'_, u8>, ScaledCode, &mut [f32]),
    pub(crate) squares: Squares,
    pub(crate) column_squares: Squares,
    pub(crate) exponentials: Exponentials,
    pub(crate) rescale: Rescale,
    pub(crate) rescale_columns: RescaleColumns,
}

impl Lines {
    /// Writes the total of each row.
    #[inline]
    pub fn fold_rows(&self, fold: Fold, values: Matrix<'_, f32>, totals: &mut [f32]) {
        assert!(values.columns() <= RUN && totals.len() == values.rows());
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.fold_rows)(fold, values, totals) }
    }

    /// Writes the total of each column.
    #[inline]
    pub fn fold_columns(&self, fold: Fold, values: Matrix<'_, f32>, totals: &mut [f32]) {
        assert!(values.rows() <= RUN && totals.len() == values.columns());
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.fold_columns)(fold, values, totals) }
    }

    /// Writes the sum of what each column of bytes stands for.
    #[inline]
    pub fn sum_byte_columns(&self, bytes: Matrix<'_, u8>, code: ScaledCode, totals: &mut [f32]) {
        assert!(bytes.rows() <= RUN && totals.len() == bytes.columns());
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.sum_byte_columns)(bytes, code, totals) }
    }

    /// Sums the squared distances of each row from its centre. A square is fused into its addition.
    #[inline]
    pub fn squares(&self, values: Matrix<'_, f32>, centres: &[f32], totals: &mut [f32]) {
        assert!(values.columns() <= RUN && [centres.len(), totals.len()] == [values.rows(); 2]);
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.squares)(values, centres, totals) }
    }

    /// The same for each column.
    #[inline]
    pub fn column_squares(&self, values: Matrix<'_, f32>, centres: &[f32], totals: &mut [f32]) {
        assert!(values.rows() <= RUN && [centres.len(), totals.len()] == [values.columns(); 2]);
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.column_squares)(values, centres, totals) }
    }

    /// Writes `exp(x - peak)` for each value up to its row's peak, and the sum of each row.
    #[inline]
    pub fn exponentials(
        &self,
        source: Source<'_>,
        peaks: &[f32],
        output: MatrixMut<'_, f32>,
        totals: &mut [f32],
    ) {
        assert!(fits(source, &output) && output.columns() <= RUN);
        assert!([peaks.len(), totals.len()] == [output.rows(); 2]);
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.exponentials)(source, peaks, output, totals) }
    }

    /// Writes each value as `steps` change it.
    #[inline]
    pub fn rescale(&self, source: Source<'_>, steps: Rescaling<'_>, output: MatrixMut<'_, f32>) {
        assert!(fits(source, &output));
        assert!([steps.centres.len(), steps.factors.len()] == [output.rows(); 2]);
        for each in steps.affine.iter().flatten() {
            assert!(
                each.rows() == output.rows() && [1, output.columns()].contains(&each.columns())
            );
        }
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.rescale)(source, steps, output) }
    }

    /// The same with a centre, a factor, a scale and a bias for each column.
    #[inline]
    pub fn rescale_columns(
        &self,
        values: Matrix<'_, f32>,
        steps: [&[f32]; 4],
        output: MatrixMut<'_, f32>,
    ) {
        assert!(fits(Some(values), &output) && steps.map(<[f32]>::len) == [output.columns(); 4]);
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.rescale_columns)(values, steps, output) }
    }
}

#[inline]
fn fits(source: Source<'_>, output: &MatrixMut<'_, f32>) -> bool {
    source.is_none_or(|it| it.rows() == output.rows() && it.columns() == output.columns())
}
