//! What lies around the grid of inputs, and which live input stands in for each pixel there.

use core::ops::Range;

use super::Job;

/// What the windows meet outside the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    /// Zeros, which the kernels skip.
    Zeros,
    /// The outermost pixel.
    Edge,
    /// The mirror image, without the outermost pixel. It must be narrower than the grid.
    Reflect,
}

impl Border {
    /// How many pixels back the stand-in lies, for each pixel that a window reaches past the grid.
    #[inline]
    pub(super) fn bounce(self) -> Option<usize> {
        match self {
            Self::Zeros => None,
            Self::Edge => Some(1),
            Self::Reflect => Some(2),
        }
    }

    /// Whether a grid of `len` pixels has a stand-in for all of a margin.
    #[inline]
    pub(super) fn fills(self, margin: usize, len: usize) -> bool {
        match self {
            Self::Zeros => true,
            Self::Edge => len > 0,
            Self::Reflect => len > margin,
        }
    }
}

/// The stand-in for `index`, given the nearest live one. Either may be a wrapped negative number.
#[cfg_attr(optimized, inline(always))]
pub(super) fn stand_in(index: usize, nearest: usize, bounce: usize) -> usize {
    index.wrapping_add(nearest.wrapping_sub(index).wrapping_mul(bounce))
}

impl Job {
    /// The most pixels of the border on one side of an axis.
    #[inline]
    pub(super) fn margin(&self, axis: usize) -> usize {
        self.live[axis].start.max(self.extent[axis] - self.live[axis].end)
    }

    /// The lines, or the entries in each, that are not zeros.
    #[inline]
    pub(super) fn filled(&self, axis: usize) -> Range<usize> {
        if self.border == Border::Zeros { self.live[axis].clone() } else { 0..self.extent[axis] }
    }

    /// The outputs along an axis whose windows meet no border.
    #[inline]
    pub(super) fn interior(&self, axis: usize) -> Range<usize> {
        let (live, stride) = (&self.live[axis], self.stride[axis]);
        let start = live.start.div_ceil(stride).min(self.pixels[axis]);
        start..(live.end + 1).saturating_sub(self.kernel[axis]).div_ceil(stride).max(start)
    }

    /// The live line or entry that has the values of the one at `index`, unless that is zeros.
    #[inline]
    pub(super) fn stand_in(&self, axis: usize, index: usize) -> usize {
        let nearest = index.max(self.live[axis].start).min(self.live[axis].end.wrapping_sub(1));
        stand_in(index, nearest, self.border.bounce().unwrap_or(0))
    }

    /// The bytes from the stand-in of a line or entry to that of the next one.
    #[inline]
    pub(super) fn hop(&self, axis: usize, index: usize) -> usize {
        let pixels = self.stand_in(axis, index + 1).wrapping_sub(self.stand_in(axis, index));
        pixels.wrapping_mul(self.steps[axis])
    }
}
