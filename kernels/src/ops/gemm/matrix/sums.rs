//! Sums that have left the matrix unit, and are finished a few rows at a time.

use core::mem::MaybeUninit;
use core::{array, ptr};

use super::{Finish, PAIR, SIDE};
use crate::ops::convert::ScaledCurve;
use crate::ops::convert::finish::finish_tile;
use crate::ops::epilogue::Sink;
use crate::ops::gemm::step::F32Weights;
use crate::ops::gemm::tile::load_row;
use crate::simd::floats::Lanes;
use crate::simd::format::Int8;
use crate::simd::integers::{Integers, Integers32};

/// The words in a row of a [`Store`].
pub(super) const ROW: usize = PAIR * SIDE;

/// Room for the unit's sums.
#[repr(align(64))]
pub(super) struct Store(MaybeUninit<[[f32; ROW]; PAIR * SIDE]>);

impl Store {
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[cfg_attr(optimized, inline(always))]
    pub(super) fn as_mut_ptr(&mut self) -> *mut f32 {
        self.0.as_mut_ptr().cast()
    }
}

/// Where a product's sums go, and through which steps.
pub(crate) struct Destination {
    pub(super) sink: Sink,
    pub(super) curve: Option<ScaledCurve>,
    /// The part of a vector that the matrix has.
    pub(super) lanes: Lanes,
    /// Whether the sums are added to the output, instead of to the biases.
    pub(super) resumes: bool,
    /// Whether they go through the epilogue.
    pub(super) finishes: bool,
    /// Whether they start from the biases, and are then only scaled and clamped.
    pub(super) is_plain: bool,
}

/// Rows of a [`Store`] that are not yet finished.
#[derive(Clone, Copy)]
pub(crate) struct Sums {
    pub(super) first: *const f32,
    /// The first one's row in the sink, and how many there are.
    pub(super) row: usize,
    pub(super) rows: usize,
    pub(super) biases: *const f32,
    /// Where each vector goes in the sink.
    pub(super) columns: [usize; PAIR],
    pub(super) vectors: usize,
}

impl Sums {
    pub(super) const NONE: Self = Self {
        first: ptr::null(),
        row: 0,
        rows: 0,
        biases: ptr::null(),
        columns: [0; PAIR],
        vectors: 0,
    };
}

/// The rows that are finished together.
pub(super) const GROUP: usize = 4;

/// Whole sums that are only scaled and clamped, which takes few enough instructions and registers to
/// go between the unit's.
pub(super) struct Draining<V, const VECTORS: usize> {
    sums: *const f32,
    end: *const f32,
    sink: Sink,
    biases: [V; VECTORS],
    columns: [usize; VECTORS],
}

impl<V: Integers32, const VECTORS: usize> Draining<V, VECTORS> {
    /// Takes as many groups of `sums` as it can, and gives the other rows to `finish` at once.
    ///
    /// # Safety
    /// As for [`finish`], which that must be.
    #[cfg_attr(optimized, inline(always))]
    pub(super) unsafe fn new(sums: &Sums, (destination, finish): (&Destination, Finish)) -> Self {
        let suits = destination.is_plain && sums.vectors == VECTORS;
        let rows = if suits { sums.rows / GROUP * GROUP } else { 0 };
        // SAFETY: passed on to the caller.
        unsafe {
            if rows < sums.rows {
                let first = rows.min(sums.rows.saturating_sub(GROUP));
                let (row, rows) = (sums.row + first, sums.rows - first);
                finish(
                    &Sums { first: sums.first.add(first * ROW), row, rows, ..*sums },
                    destination,
                );
            }
            Self {
                sums: sums.first,
                end: sums.first.wrapping_add(rows * ROW),
                sink: destination.sink.without_residual::<Int8>(sums.columns[0]).skip(sums.row),
                biases: match rows {
                    0 => [V::splat(0.0); VECTORS],
                    _ => load_row::<V, F32Weights, VECTORS>(sums.biases),
                },
                columns: array::from_fn(|v| sums.columns[v] - sums.columns[0]),
            }
        }
    }

    /// Finishes up to so many rows, which are whole groups.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn advance(&mut self, rows: usize) {
        let end = self.sums.wrapping_add(rows * ROW).min(self.end);
        while self.sums < end {
            // SAFETY: `new` had the caller vouch for the rows up to the end.
            unsafe {
                let group = load_group(self.sums, self.biases);
                self.sink.finish::<V, Int8, GROUP, VECTORS>(group, self.columns, Lanes::All);
            }
            (self.sums, self.sink) = (self.sums.wrapping_add(GROUP * ROW), self.sink.skip(GROUP));
        }
    }
}

/// A group of whole sums as floats.
#[cfg_attr(optimized, inline(always))]
unsafe fn load_group<V: Integers32, const VECTORS: usize>(
    sums: *const f32,
    biases: [V; VECTORS],
) -> [[V; VECTORS]; GROUP] {
    let mut group = [biases; GROUP];
    for row in 0..GROUP {
        for v in 0..VECTORS {
            // SAFETY: the caller has these rows and vectors.
            let sum = unsafe { V::load(sums.add(row * ROW + v * SIDE)) };
            group[row][v] = Integers::<32>::plus(sum, biases[v]).integers_to_floats();
        }
    }
    group
}

/// Finishes or stores sums of any kind.
///
/// # Safety
/// The CPU must have `V`'s features, and the arguments must come from [`super::multiply`].
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn finish<V: Integers32>(sums: &Sums, destination: &Destination) {
    let Destination { ref sink, curve, lanes, resumes, finishes, .. } = *destination;
    if finishes && !resumes && sums.rows >= GROUP {
        // SAFETY: passed on to the caller.
        return unsafe {
            match sums.vectors {
                PAIR => in_groups::<V, PAIR>(sums, sink, curve),
                _ => in_groups::<V, 1>(sums, sink, curve),
            }
        };
    }
    for row in 0..sums.rows {
        let sink = sink.skip(sums.row + row);
        // SAFETY: as in `in_groups`. Only whole vectors are finished, and only words resumed or stored.
        unsafe {
            // The vectors may overlap, so both are read before either is written.
            let mut whole = [V::splat(0.0); PAIR];
            for v in (0..PAIR).filter(|&v| v < sums.vectors) {
                let start = match resumes {
                    true => sink.load::<V, 1, 1>([sums.columns[v]], lanes)[0][0],
                    false => V::load(sums.biases.add(v * SIDE)),
                };
                whole[v] =
                    Integers::<32>::plus(start, V::load(sums.first.add(row * ROW + v * SIDE)));
            }
            for v in (0..PAIR).filter(|&v| v < sums.vectors) {
                let column = [sums.columns[v]];
                if finishes {
                    let tile = [[whole[v].integers_to_floats()]];
                    finish_tile::<V, Int8, 1, 1>(tile, &sink, curve, column, Lanes::All);
                } else {
                    sink.store([[whole[v]]], column, lanes);
                }
            }
        }
    }
}

/// Finishes a [`GROUP`] of whole sums or more. The last group steps back to end with them.
#[cfg_attr(optimized, inline(always))]
unsafe fn in_groups<V: Integers32, const VECTORS: usize>(
    sums: &Sums,
    sink: &Sink,
    curve: Option<ScaledCurve>,
) {
    let (columns, last) = (array::from_fn(|v| sums.columns[v]), sums.rows - GROUP);
    // SAFETY: the store, the biases and the sink all have these rows and vectors.
    unsafe {
        let (biases, mut row) = (load_row::<V, F32Weights, VECTORS>(sums.biases), 0);
        loop {
            let tile = load_group(sums.first.add(row * ROW), biases);
            let sink = sink.skip(sums.row + row);
            finish_tile::<V, Int8, GROUP, VECTORS>(tile, &sink, curve, columns, Lanes::All);
            if row == last {
                break;
            }
            row = (row + GROUP).min(last);
        }
    }
}
