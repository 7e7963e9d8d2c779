//! Applies one list of short moves to every row: the kernel behind padding small images.

use core::marker::PhantomData;

use super::{Job, Transpose};
use crate::view::{Matrix, MatrixMut};

pub(crate) type Microkernel = unsafe fn(&Job, &[[usize; 2]], usize);

/// The bytes of the widest move that takes no call to `memcpy`.
pub const WIDEST_MOVE: usize = 32;

/// Moves of equally many elements from a row of a source to a row of a target.
#[derive(Debug)]
pub struct Moves<'a, T> {
    /// The bytes from the start of the source's row, and of the target's.
    offsets: &'a [[usize; 2]],
    bytes: usize,
    /// The columns that the source and the target need.
    reach: [usize; 2],
    elements: PhantomData<T>,
}

impl<'a, T> Moves<'a, T> {
    /// Moves `len` elements for each `[source, target]` pair of columns, and takes the list over.
    /// The fastest moves are a power of two of bytes.
    pub fn new(len: usize, columns: &'a mut [[usize; 2]]) -> Self {
        let mut reach = [len; 2];
        for pair in &mut *columns {
            reach = [0, 1].map(|side| reach[side].max(pair[side].saturating_add(len)));
            // What wraps here reaches beyond any matrix, and is refused before it is used.
            *pair = pair.map(|column| column.wrapping_mul(size_of::<T>()));
        }
        let bytes = len.wrapping_mul(size_of::<T>());
        Self { offsets: columns, bytes, reach, elements: PhantomData }
    }

    /// The columns that a source must have.
    pub fn source_columns(&self) -> usize {
        self.reach[0]
    }
}

impl Transpose {
    /// Makes `moves` from each row of `source` to the same row of `target`.
    #[inline]
    pub fn gather<T: Copy>(
        &self,
        moves: &Moves<'_, T>,
        source: Matrix<'_, T>,
        mut target: MatrixMut<'_, T>,
    ) {
        assert!(source.rows() == target.rows());
        assert!(moves.reach[0] <= source.columns() && moves.reach[1] <= target.columns());
        // SAFETY: owning `self` proves the CPU's features. Every move takes whole elements and lies
        // within a row of both views, which cannot share an element.
        unsafe { (self.gather)(&Job::new(source, &mut target), moves.offsets, moves.bytes) }
    }
}

/// # Safety
/// The arguments must come from [`Transpose::gather`].
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn gather(job: &Job, offsets: &[[usize; 2]], bytes: usize) {
    // SAFETY: passed on to the caller. Each arm only tells the compiler the size.
    unsafe {
        match bytes {
            1 => each_row(*job, offsets, 1),
            2 => each_row(*job, offsets, 2),
            4 => each_row(*job, offsets, 4),
            8 => each_row(*job, offsets, 8),
            16 => each_row(*job, offsets, 16),
            WIDEST_MOVE => each_row(*job, offsets, WIDEST_MOVE),
            _ => each_row(*job, offsets, bytes),
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn each_row(job: Job, offsets: &[[usize; 2]], bytes: usize) {
    let (fours, rest) = offsets.as_chunks::<4>();
    let (twos, ones) = rest.as_chunks::<2>();
    // SAFETY: passed on to the caller.
    unsafe {
        for &moves in fours {
            sweep(job, moves, bytes);
        }
        for &moves in twos {
            sweep(job, moves, bytes);
        }
        for &single in ones {
            sweep(job, [single], bytes);
        }
    }
}

/// Makes a few moves in all rows. Their offsets stay in registers: a store whose address must first
/// be loaded holds up all later loads, on a CPU that may not speculate past it.
#[cfg_attr(optimized, inline(always))]
unsafe fn sweep<const MOVES: usize>(job: Job, offsets: [[usize; 2]; MOVES], bytes: usize) {
    for row in 0..job.rows {
        // SAFETY: the row exists in both views, and every move lies within it.
        unsafe {
            let source = job.source.add(row * job.source_stride);
            let target = job.target.add(row * job.target_stride);
            for [from, to] in offsets {
                target.add(to).copy_from_nonoverlapping(source.add(from), bytes);
            }
        }
    }
}
