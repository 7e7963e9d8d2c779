//! Averages of windows that are too large for one f32 to add up.
//!
//! The kernels add up a run of values at a time. That is exact for bytes, whose totals go on in
//! `i64`. Those of floats are added up as the values were, which makes the contract's long sum.

use std::array;
use std::cmp::Ordering;

use isolane_kernels::pool::{LONG_SUM_CHANNELS, PARTIAL_SUMS, PartialSums};
use isolane_kernels::{AnyMatrix, AnyMatrixMut, Code, Cuts, Epilogue, Kernels, Matrix};

use super::Pool2d;
use super::windows::Grid;
use crate::tensor::geometry::taps;

/// The most values that are added one by one. The contract fixes this and the next.
pub(crate) const LONGEST_PLAIN_SUM: usize = 1 << 14;

/// The values of a long sum that share partial sums.
const VALUES_PER_RUN: usize = isolane_kernels::fold::RUN;

/// Enough rounds of runs for any number of values.
const ROUNDS: usize = usize::BITS.div_ceil(VALUES_PER_RUN.ilog2()) as usize;

type Totals = [f32; LONG_SUM_CHANNELS];

/// The open run of some channels.
#[derive(Clone, Copy)]
struct Run {
    partial: PartialSums,
    len: usize,
}

impl Run {
    const EMPTY: Self = Self { partial: [[0.0; LONG_SUM_CHANNELS]; PARTIAL_SUMS], len: 0 };

    fn push(&mut self, values: &Totals) {
        let sums = self.partial[self.len % PARTIAL_SUMS].iter_mut();
        sums.zip(values).for_each(|(sum, value)| *sum += value);
        self.len += 1;
    }

    /// Folds the partial sums in halves, and starts the next run.
    fn close(&mut self) -> Totals {
        let mut sums = &mut self.partial[..];
        while sums.len() > 1 {
            let (low, high) = sums.split_at_mut(sums.len() / 2);
            let pairs = low.as_flattened_mut().iter_mut().zip(high.as_flattened());
            pairs.for_each(|(low, high)| *low += high);
            sums = low;
        }
        let totals = sums[0];
        *self = Self::EMPTY;
        totals
    }
}

/// Writes the mean of a window that starts at the first row of `pixels`. Its pixels stand for
/// `count`.
#[cold]
pub(super) fn average(
    (pool, kernels): (&Pool2d, &Kernels),
    (pixels, code): (AnyMatrix<'_>, Code),
    grid: Grid,
    count: usize,
    mut output: AnyMatrixMut<'_>,
) {
    for channels in Cuts::at_most(pixels.columns(), 1, LONG_SUM_CHANNELS).iter() {
        let (window, output) =
            ((pixels.pick_columns(channels.clone()), code), output.block(0..1, channels));
        if pixels.element().is_byte() {
            let mut sums = [0; LONG_SUM_CHANNELS];
            for_each_run(kernels, window, grid, &mut |totals| {
                sums.iter_mut().zip(totals).for_each(|(sum, total)| *sum += total as i64);
            });
            let bytes = output.bytes().into_row(0).iter_mut().zip(sums);
            bytes.for_each(|(byte, sum)| *byte = rounded_mean(pool, sum, count));
        } else {
            let sums = long_sums(kernels, window, grid);
            let means: Totals = array::from_fn(|channel| sums[channel] / count as f32);
            let means = Matrix::repeat(&means[..output.columns()], 1);
            kernels.convert.finish(means, Epilogue::NONE, output);
        }
    }
}

/// Gives `visit` the totals of each run of a window, in the order of the sum.
fn for_each_run(
    kernels: &Kernels,
    (pixels, code): (AnyMatrix<'_>, Code),
    [[depth, height, width], steps]: Grid,
    visit: &mut dyn FnMut(Totals),
) {
    let mut run = Run::EMPTY;
    for [z, y] in taps([depth, height]) {
        let mut x = 0;
        while x < width {
            let count = (width - x).min(VALUES_PER_RUN - run.len);
            let values =
                pixels.pick_rows(z * steps[0] + y * steps[1] + x * steps[2], steps[2], count);
            kernels.pool.add_to_partial_sums((values, code), &mut run.partial, run.len);
            (x, run.len) = (x + count, run.len + count);
            if run.len == VALUES_PER_RUN || [z + 1, y + 1, x] == [depth, height, width] {
                visit(run.close());
            }
        }
    }
}

fn long_sums(kernels: &Kernels, window: (AnyMatrix<'_>, Code), grid: Grid) -> Totals {
    // Each round adds up the totals of the one before it.
    let mut rounds = [Run::EMPTY; ROUNDS];
    for_each_run(kernels, window, grid, &mut |mut totals| {
        for run in &mut rounds {
            run.push(&totals);
            if run.len < VALUES_PER_RUN {
                break;
            }
            totals = run.close();
        }
    });
    // No sum is -0, so adding the total of an empty run changes nothing.
    rounds.iter_mut().fold([0.0; LONG_SUM_CHANNELS], |totals, run| {
        run.push(&totals);
        run.close()
    })
}

/// The byte for `count` values that, less the zero point, add up to `sum`.
fn rounded_mean(pool: &Pool2d, sum: i64, count: usize) -> u8 {
    let (sum, count, zero) = (i128::from(sum), count as i128, i128::from(pool.zero_point));
    let below = sum.div_euclid(count);
    let goes_up = match (2 * (sum - below * count)).cmp(&count) {
        Ordering::Equal if pool.rounds_as_tensorflow_lite => below + zero >= 0,
        Ordering::Equal => below & 1 == 1,
        side => side.is_gt(),
    };
    (zero + below + i128::from(goes_up)) as u8
}
