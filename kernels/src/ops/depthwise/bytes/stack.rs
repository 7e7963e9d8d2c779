//! What a back end supplies: a few lines of bytes in registers, and their products.

use crate::simd::floats::Vector;
use crate::simd::schedule::opaque;

/// The most lines in a stack.
pub(super) const TALLEST: usize = 4;

/// A place in each line of a stack, and the bytes from there to the next column.
pub(crate) struct Walk {
    pub(crate) lines: [*const u8; TALLEST],
    pub(crate) steps: [usize; TALLEST],
}

impl Walk {
    /// Returns the places, and moves the first `count` of them on.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn next(&mut self, count: usize) -> [*const u8; TALLEST] {
        let lines = self.lines;
        for line in 0..count {
            self.lines[line] = opaque(lines[line].wrapping_add(self.steps[line]));
        }
        lines
    }
}

/// How the products of a stack are added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Products {
    /// By a dot product, of a word that holds four lines of one channel.
    Quads,
    /// Two lines, each in a register of its own, first add up in `i16`. That holds any two products
    /// but those of two weights of -128.
    #[allow(dead_code, reason = "only Arm has such stacks")]
    Pairs,
}

impl Products {
    pub(super) const fn lines(self) -> usize {
        match self {
            Self::Quads => 4,
            Self::Pairs => 2,
        }
    }

    /// The lines whose weights lie side by side.
    pub(super) const fn interleaved(self) -> usize {
        match self {
            Self::Quads => 4,
            Self::Pairs => 1,
        }
    }
}

/// A stack of `VECTORS` vectors of channels. Methods have the contracts of [`Vector`]'s. Those that
/// are given a `count` use only so many lines.
pub(crate) trait Stack<V: Vector, const VECTORS: usize>: Copy {
    const PRODUCTS: Products;

    /// What is taken off an input that is `u8`, to make the byte that is multiplied.
    const OFFSET: u8;

    /// What a sum gains too much with every two taps.
    const EXCESS: i32 = 0;

    /// Loads the next column of a walk, and flips the bits that are set in each byte of `flips`.
    unsafe fn load(walk: &mut Walk, count: usize, flips: V) -> Self;

    /// The stack that has these bytes in all its registers.
    fn filled(bytes: V) -> Self;

    unsafe fn load_weights(source: *const u8, count: usize) -> Self;

    unsafe fn add_to(self, sums: &mut [V; VECTORS], weights: Self, count: usize);

    /// Adds two stacks of one line each, which may cost less than one after the other.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_single_lines(stacks: [Self; 2], sums: &mut [V; VECTORS], weights: [Self; 2]) {
        for index in 0..2 {
            // SAFETY: passed on to the caller.
            unsafe { stacks[index].add_to(sums, weights[index], 1) };
        }
    }
}
