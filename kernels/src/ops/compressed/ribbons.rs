//! How a compressed matrix is stored. It is the same on every back end, and in saved plans.

use core::ops::Range;

use crate::ops::codec::Levels;
use crate::simd::floats::MOST_LANES;

/// What the codes of a matrix stand for.
#[derive(Clone, Copy, Debug)]
pub enum Coding {
    /// The high half of an f32.
    Bf16,
    /// `code / 255 * span + min`.
    Range(Levels),
    /// `(code - zero point) * scale`, in 4 bits.
    Nibbles(Blocks),
    /// The same in 8 bits.
    Bytes(Blocks),
}

/// Which steps of a column share a scale.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// The steps in a block. They fill whole words.
    pub len: usize,
    /// Without them, the zero point is the code whose top bit alone is set.
    pub has_zero_points: bool,
}

impl Coding {
    /// The bits in a code.
    pub fn bits(self) -> usize {
        match self {
            Self::Bf16 => 16,
            Self::Range(_) | Self::Bytes(_) => 8,
            Self::Nibbles(_) => 4,
        }
    }

    /// The codes in a word.
    pub fn per_word(self) -> usize {
        32 / self.bits()
    }

    /// Its blocks, if it has scales.
    pub fn blocks(self) -> Option<Blocks> {
        match self {
            Self::Nibbles(blocks) | Self::Bytes(blocks) => Some(blocks),
            Self::Bf16 | Self::Range(_) => None,
        }
    }
}

/// A matrix of `depth` steps by `columns`, cut into *ribbons* of 16 columns.
///
/// The last ribbon also takes the columns that are left over, so nothing is padded and no vector lies in
/// two. A word holds consecutive steps of one column, from its low bits up. Words, scales and zero points
/// each have an array of their own, which goes ribbon by ribbon and then row by row.
#[derive(Clone, Copy, Debug)]
pub struct Ribbons {
    /// What its codes stand for.
    pub coding: Coding,
    /// The steps of a sum.
    pub depth: usize,
    /// The outputs.
    pub columns: usize,
}

impl Ribbons {
    /// The columns in any ribbon but the last.
    pub const WIDTH: usize = 16;

    /// The elements past each array that kernels may read and ignore.
    pub const SLACK: usize = MOST_LANES;

    /// The rows of words, of scales and of zero points.
    #[inline]
    pub fn rows(&self) -> [usize; 3] {
        let blocks = self.coding.blocks();
        let scales = blocks.map_or(0, |blocks| self.depth.div_ceil(blocks.len));
        let zero_points = if blocks.is_some_and(|it| it.has_zero_points) { scales } else { 0 };
        [self.depth.div_ceil(self.coding.per_word()), scales, zero_points]
    }

    /// The columns of the ribbon that has this one.
    #[inline]
    pub fn around(&self, column: usize) -> Range<usize> {
        let last = (self.columns / Self::WIDTH).saturating_sub(1) * Self::WIDTH;
        let start = column / Self::WIDTH * Self::WIDTH;
        if start < last { start..start + Self::WIDTH } else { last..self.columns }
    }

    /// The index of an element in an array of so many rows.
    #[inline]
    pub fn index(&self, rows: usize, [row, column]: [usize; 2]) -> usize {
        let ribbon = self.around(column);
        ribbon.start * rows + row * ribbon.len() + column - ribbon.start
    }
}
