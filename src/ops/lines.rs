//! Totals of lines of any length, from kernels that take one run of a long sum.

use std::ops::Range;

use isolane_kernels::fold::{Cascade, Fold, RUN};

use crate::array::chunks;

/// The most lines that are taken at a time.
pub(crate) const MOST_LINES: usize = 64;

/// The same for lines that run down the columns of a matrix, whose rows are best read whole.
pub(crate) const MOST_COLUMNS: usize = 256;

/// Writes the total of each of some lines of `len` values. `of_run` writes their totals for one run.
#[inline]
pub(crate) fn fold_lines(
    fold: Fold,
    len: usize,
    totals: &mut [f32],
    mut of_run: impl FnMut(Range<usize>, &mut [f32]),
) {
    match len {
        0 => totals.fill(fold.identity()),
        1..=RUN => of_run(0..len, totals),
        _ if totals.len() <= MOST_LINES => {
            fold_long_lines::<MOST_LINES>(fold, len, totals, &mut of_run)
        }
        _ => fold_long_lines::<MOST_COLUMNS>(fold, len, totals, &mut of_run),
    }
}

#[inline(never)]
fn fold_long_lines<const MOST: usize>(
    fold: Fold,
    len: usize,
    totals: &mut [f32],
    of_run: &mut dyn FnMut(Range<usize>, &mut [f32]),
) {
    let mut cascades = [const { None::<Cascade> }; MOST];
    for run in chunks(0..len, RUN) {
        of_run(run, totals);
        for (cascade, &total) in cascades.iter_mut().zip(&*totals) {
            cascade.get_or_insert_with(|| Cascade::new(fold)).push(total);
        }
    }
    for (total, cascade) in totals.iter_mut().zip(cascades.iter().flatten()) {
        *total = cascade.finish();
    }
}
