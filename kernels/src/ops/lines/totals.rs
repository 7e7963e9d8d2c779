//! The totals of rows.
//!
//! Each kernel needs `V`'s features, and sizes that [`Lines`](super::Lines) has checked. `VECTORS`
//! of `V` hold the partial results of one run.

use crate::ops::fold::{Fold, PARTIALS, Partials, first_lanes};
use crate::simd::floats::{Lanes, Vector};
use crate::simd::schedule::unroll;
use crate::view::Matrix;

/// One row has too few partial results to hide the latency of an addition.
const ROWS: usize = 4;

/// Gives each fold a loop of its own, in which `$fold` is a constant.
macro_rules! specialized {
    ($fold:ident => $body:expr) => {
        specialized!($fold => $body, Sum Product Min Max Peak)
    };
    ($fold:ident => $body:expr, $($case:ident)+) => {
        match $fold {
            _ if const { V::STAYS_SMALL } => $body,
            $(Fold::$case => {
                let $fold = Fold::$case;
                $body
            })+
        }
    };
}

pub(super) use specialized;

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn fold_rows<V: Vector, const VECTORS: usize>(
    fold: Fold,
    values: Matrix<'_, f32>,
    totals: &mut [f32],
) {
    // SAFETY: passed on to the caller.
    specialized!(fold => unsafe { of_rows::<V, VECTORS>(fold, values, None, totals) });
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn squares<V: Vector, const VECTORS: usize>(
    values: Matrix<'_, f32>,
    centres: &[f32],
    totals: &mut [f32],
) {
    // SAFETY: passed on to the caller.
    unsafe { of_rows::<V, VECTORS>(Fold::Sum, values, Some(centres), totals) }
}

/// With `centres` it sums the squared distances from them.
#[cfg_attr(optimized, inline(always))]
unsafe fn of_rows<V: Vector, const VECTORS: usize>(
    fold: Fold,
    values: Matrix<'_, f32>,
    centres: Option<&[f32]>,
    totals: &mut [f32],
) {
    let whole = if V::STAYS_SMALL { 0 } else { totals.len() / ROWS * ROWS };
    // SAFETY: passed on to the caller. Both loops stay within the rows.
    unsafe {
        if const { !V::STAYS_SMALL } {
            for first in (0..whole).step_by(ROWS) {
                together::<V, VECTORS, ROWS>(fold, (values, first), centres, totals);
            }
        }
        for row in whole..totals.len() {
            together::<V, VECTORS, 1>(fold, (values, row), centres, totals);
        }
    }
}

/// The same for `N` rows from `first` on.
#[cfg_attr(optimized, inline(always))]
unsafe fn together<V: Vector, const VECTORS: usize, const N: usize>(
    fold: Fold,
    (values, first): (Matrix<'_, f32>, usize),
    centres: Option<&[f32]>,
    totals: &mut [f32],
) {
    let len = values.columns();
    let starts: [_; N] =
        core::array::from_fn(|r| values.as_ptr().wrapping_add((first + r) * values.stride()));
    // SAFETY: the caller vouches for the CPU and the rows, and every load stays within one.
    unsafe {
        let mut partials = [Partials::<V, VECTORS>::new(fold); N];
        let mut centre = [V::splat(0.0); N];
        for r in 0..N {
            centre[r] = V::splat(centres.map_or(0.0, |centres| centres[first + r]));
        }
        macro_rules! add_vectors {
            ($index:expr, $lanes:expr) => {
                unroll!(R in 0..N, at most 4 => {
                    let mut x: V = $lanes.load(starts[R].add($index));
                    if centres.is_some() {
                        x = x.sub(centre[R]);
                    }
                    if let Lanes::First(count) = $lanes {
                        x = first_lanes(x, count, fold.identity());
                    }
                    let old = partials[R].0[0];
                    partials[R].turn(if centres.is_some() { x.mul_add(x, old) } else { fold.of(old, x) });
                })
            };
        }
        let mut index = 0;
        while const { !V::STAYS_SMALL } && index + PARTIALS <= len {
            unroll!(VECTOR in 0..if V::STAYS_SMALL { 0 } else { VECTORS }, at most 4 => {
                add_vectors!(index + VECTOR * V::LANES, Lanes::All);
            });
            index += PARTIALS;
        }
        while index < len {
            let lanes = Lanes::at_most::<V>(len - index);
            add_vectors!(index, lanes);
            index += V::LANES;
        }
        unroll!(R in 0..N, at most 4 => {
            totals[first + R] = partials[R].total(fold);
        });
    }
}
