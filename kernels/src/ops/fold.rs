//! The order of a long sum, which serves every reduction of floats.

use crate::simd::floats::Vector;
use crate::simd::schedule::unroll;

/// The values in a run.
pub const RUN: usize = 4096;

/// The partial results that a run is dealt out to.
pub(crate) const PARTIALS: usize = 16;

/// How values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Their sum.
    Sum,
    /// Their product.
    Product,
    /// The lowest. A NaN wins, and -0 is below +0.
    Min,
    /// The highest, likewise.
    Max,
    /// The same for less work, but unspecified if there is a NaN, and with a zero of either sign.
    Peak,
}

pub(crate) fn least(a: f32, b: f32) -> f32 {
    if a.is_nan() || a < b || a == b && a.is_sign_negative() { a } else { b }
}

pub(crate) fn greatest(a: f32, b: f32) -> f32 {
    -least(-a, -b)
}

impl Fold {
    /// The result for no values.
    #[cfg_attr(optimized, inline(always))]
    pub fn identity(self) -> f32 {
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::Min => f32::INFINITY,
            Self::Max | Self::Peak => f32::NEG_INFINITY,
        }
    }

    fn of_scalars(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Sum => a + b,
            Self::Product => a * b,
            Self::Min => least(a, b),
            Self::Max | Self::Peak => greatest(a, b),
        }
    }

    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn of<V: Vector>(self, a: V, b: V) -> V {
        match self {
            Self::Sum => a.add(b),
            Self::Product => a.mul(b),
            Self::Min => a.least(b),
            Self::Max => a.greatest(b),
            Self::Peak => a.at_least(b),
        }
    }
}

/// Folds the totals of consecutive runs, by the rule that folded their values.
#[derive(Clone, Copy, Debug)]
pub struct Cascade {
    fold: Fold,
    /// Each level takes the totals of the runs of the one before. These are enough for 2^60 values.
    levels: [[f32; PARTIALS]; 4],
    runs: usize,
}

impl Cascade {
    /// One with no runs yet.
    pub fn new(fold: Fold) -> Self {
        Self { fold, levels: [[fold.identity(); PARTIALS]; 4], runs: 0 }
    }

    /// Adds the total of the next run.
    pub fn push(&mut self, mut total: f32) {
        let mut index = self.runs;
        self.runs += 1;
        for level in 0..self.levels.len() {
            self.add(level, index, total);
            if !(index + 1).is_multiple_of(RUN) {
                return;
            }
            (total, index) = (self.take(level), index / RUN);
        }
    }

    /// The result of all runs.
    pub fn finish(mut self) -> f32 {
        let (mut total, mut index) = (self.take(0), self.runs / RUN);
        for level in 1..self.levels.len() {
            if index == 0 {
                break;
            }
            self.add(level, index, total);
            (total, index) = (self.take(level), index / RUN);
        }
        total
    }

    fn add(&mut self, level: usize, index: usize, total: f32) {
        let partial = &mut self.levels[level][index % PARTIALS];
        *partial = self.fold.of_scalars(*partial, total);
    }

    /// The total of a level, which starts again.
    fn take(&mut self, level: usize) -> f32 {
        let mut partials =
            core::mem::replace(&mut self.levels[level], [self.fold.identity(); PARTIALS]);
        for half in [8, 4, 2, 1] {
            for i in 0..half {
                partials[i] = self.fold.of_scalars(partials[i], partials[i + half]);
            }
        }
        partials[0]
    }
}

/// The partial results of one run, in `VECTORS` vectors.
#[derive(Clone, Copy)]
pub(crate) struct Partials<V, const VECTORS: usize>(pub(crate) [V; VECTORS]);

impl<V: Vector, const VECTORS: usize> Partials<V, VECTORS> {
    /// # Safety
    /// The CPU must have `V`'s features.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn new(fold: Fold) -> Self {
        const { assert!(VECTORS * V::LANES == PARTIALS) };
        // SAFETY: passed on to the caller.
        Self([unsafe { V::splat(fold.identity()) }; VECTORS])
    }

    /// Replaces the first vector, and moves it to the back. Folding in halves pairs the same lanes
    /// however far they have turned.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn turn(&mut self, first: V) {
        for i in 1..VECTORS {
            self.0[i - 1] = self.0[i];
        }
        self.0[VECTORS - 1] = first;
    }

    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn total(mut self, fold: Fold) -> f32 {
        unroll!(STEP in 0..4, at most 4 => {
            let half = PARTIALS >> (STEP + 1);
            for i in 0..half / V::LANES {
                self.0[i] = fold.of(self.0[i], self.0[i + half / V::LANES]);
            }
            if half < V::LANES {
                self.0[0] = fold.of(self.0[0], self.0[0].exchange(half));
            }
        });
        let mut total = 0.0;
        // SAFETY: there is room for one value.
        unsafe { self.0[0].store_first(&raw mut total, 1) };
        total
    }
}

/// `values` with `filler` from lane `count` on.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn first_lanes<V: Vector>(values: V, count: usize, filler: f32) -> V {
    static INDICES: [f32; PARTIALS] =
        [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
    // SAFETY: `values` prove the CPU's features, and no vector has more lanes.
    let indices = unsafe { V::load(INDICES.as_ptr()) };
    indices.if_less(values.constant(INDICES[count]), values, values.constant(filler))
}
