//! Matrices of one size that are divided alike, such as the images of a batch.

use core::ops::Range;

use super::any_matrix::AnyMatrixMut;
use super::tiles::Divisible;

/// An exclusive view of the same rectangle of several matrices.
#[derive(Debug)]
pub struct Stack<'a> {
    /// Its columns of all the matrices. Only `rows` of each are its own.
    all: AnyMatrixMut<'a>,
    count: usize,
    rows: Range<usize>,
}

impl<'a> Stack<'a> {
    /// Cuts the rows of `all` into `count` matrices.
    pub fn new(all: AnyMatrixMut<'a>, count: usize) -> Self {
        Self { rows: 0..all.rows().checked_div(count).unwrap_or(0), all, count }
    }

    /// One of the matrices.
    #[inline]
    pub fn matrix(&mut self, index: usize) -> AnyMatrixMut<'_> {
        assert!(index < self.count, "a matrix lies outside a stack");
        let first = index * (self.all.rows() / self.count) + self.rows.start;
        self.all.reborrow().pick_rows(first, 1, self.rows.len())
    }
}

impl Divisible for Stack<'_> {
    #[inline]
    fn size(&self) -> [usize; 2] {
        [self.rows.len(), self.all.columns()]
    }

    #[inline]
    unsafe fn part(&self, [rows, columns]: [Range<usize>; 2]) -> Self {
        // SAFETY: the alias is reached only through `matrix`, which keeps to the rectangle that the
        // caller vouches for.
        let all = unsafe { self.all.alias() }.pick_columns(columns);
        Self {
            all,
            count: self.count,
            rows: self.rows.start + rows.start..self.rows.start + rows.end,
        }
    }
}
