//! The passes of softmax and of the norms that write whole rows.
//!
//! Each kernel needs `V`'s features, and sizes that [`Lines`](super::Lines) has checked.

use super::{Rescaling, Source};
use crate::math::exp::decay;
use crate::ops::fold::{Fold, Partials, first_lanes};
use crate::simd::floats::{Lanes, Vector};
use crate::simd::several::{Coefficients, Formula, Several, Spare, prefetch};
use crate::view::MatrixMut;

/// Where a row is read and written.
#[cfg_attr(optimized, inline(always))]
fn ends(source: Source<'_>, output: &mut MatrixMut<'_, f32>, row: usize) -> (*const f32, *mut f32) {
    let target = output.row(row).as_mut_ptr();
    (source.map_or(target, |source| source.row(row).as_ptr()), target)
}

/// The bytes from the first row of a kernel's input to the one after its last. The caller's next rows are
/// probably there, and its first pass over them has no arithmetic to hide a wait behind.
#[cfg_attr(optimized, inline(always))]
fn extent(source: Source<'_>, output: &MatrixMut<'_, f32>) -> usize {
    let stride = source.map_or(output.stride(), |source| source.stride());
    stride.wrapping_mul(output.rows() * size_of::<f32>()) % (1 << 20)
}

struct Exponentials<V, const VECTORS: usize> {
    source: *const f32,
    ahead: usize,
    peak: f32,
    sums: Partials<V, VECTORS>,
}

impl<V: Vector, const VECTORS: usize> Formula<V> for Exponentials<V, VECTORS> {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        prefetch::<V, N>(self.source.wrapping_add(index), self.ahead);
        // SAFETY: passed on to the caller.
        let values =
            decay(unsafe { Several::<V, N>::load(self.source.add(index), lanes) } - self.peak);
        for i in 0..N {
            let value = match lanes {
                Lanes::All => values.0[i],
                Lanes::First(count) => first_lanes(values.0[i], count, 0.0),
            };
            self.sums.turn(self.sums.0[0].add(value));
        }
        values
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn exponentials<V: Vector, const VECTORS: usize>(
    source: Source<'_>,
    peaks: &[f32],
    mut output: MatrixMut<'_, f32>,
    totals: &mut [f32],
) {
    let ahead = extent(source, &output);
    for row in 0..output.rows() {
        let (source, target) = ends(source, &mut output, row);
        // SAFETY: passed on to the caller.
        unsafe {
            let sums = Partials::<V, VECTORS>::new(Fold::Sum);
            let mut formula = Exponentials { source, ahead, peak: peaks[row], sums };
            formula.write(target, output.columns());
            totals[row] = formula.sums.total(Fold::Sum);
        }
    }
}

struct Rescaled {
    source: *const f32,
    ahead: usize,
    centre: f32,
    factor: f32,
    affine: Option<[Coefficients; 2]>,
}

impl<V: Vector> Formula<V> for Rescaled {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        unsafe {
            let x =
                (Several::<V, N>::load(self.source.add(index), lanes) - self.centre) * self.factor;
            let Some([scales, biases]) = self.affine else { return x };
            prefetch::<V, N>(self.source.add(index), self.ahead);
            x * scales.at(index, lanes) + biases.at(index, lanes)
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn rescale<V: Vector>(
    source: Source<'_>,
    steps: Rescaling<'_>,
    mut output: MatrixMut<'_, f32>,
) {
    let (ahead, len) = (extent(source, &output), output.columns());
    let [mut spare_scales, mut spare_biases] = [Spare::uninit(); 2];
    for row in 0..output.rows() {
        let (source, target) = ends(source, &mut output, row);
        let (centre, factor) = (steps.centres[row], steps.factors[row]);
        let mut formula = Rescaled { source, ahead, centre, factor, affine: None };
        // SAFETY: passed on to the caller. Each arm is a loop of its own.
        unsafe {
            match steps.affine {
                None => Formula::<V>::write(&mut formula, target, len),
                Some([scales, biases]) => {
                    formula.affine = Some([
                        Coefficients::new::<V>(scales.row(row), &mut spare_scales),
                        Coefficients::new::<V>(biases.row(row), &mut spare_biases),
                    ]);
                    Formula::<V>::write(&mut formula, target, len);
                }
            }
        }
    }
}
