//! One axis of a window on an image of known size.

use std::ops::Range;

use crate::PadMode;

/// Output `o` reads, for each tap `k`, position `origin + o * stride + k * dilation`.
/// Positions outside `0..input` are padding. All that can be reached fit in `isize`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub(crate) input: usize,
    pub(crate) output: usize,
    pub(crate) taps: usize,
    pub(crate) origin: isize,
    pub(crate) stride: usize,
    pub(crate) dilation: isize,
    pub(crate) mode: PadMode,
}

impl Axis {
    /// One of this length, on which each output reads the input of the same index.
    pub(crate) fn identity(len: usize) -> Self {
        let mode = PadMode::Constant;
        Self { input: len, output: len, taps: 1, origin: 0, stride: 1, dilation: 1, mode }
    }

    #[inline]
    pub(crate) fn position(&self, output: usize, tap: usize) -> isize {
        self.origin + (output * self.stride).cast_signed() + tap.cast_signed() * self.dilation
    }

    /// The input element at `position`, or `None` for the padding value.
    #[inline]
    pub(crate) fn source(&self, position: isize) -> Option<usize> {
        self.mode.source(position, self.input)
    }

    /// What `tap` reads for each of `outputs`.
    #[inline]
    pub(crate) fn under_tap(&self, outputs: Range<usize>, tap: usize) -> Walk {
        self.walk(self.position(outputs.start, tap), self.stride, outputs.len())
    }

    /// `count` positions that start at `first` and lie `step` apart.
    #[inline]
    pub(crate) fn walk(&self, first: isize, step: usize, count: usize) -> Walk {
        let steps_to = |position: isize| match (position > first, step) {
            (false, _) => 0,
            (true, 1) => position.abs_diff(first).min(count),
            (true, _) => position.abs_diff(first).div_ceil(step).min(count),
        };
        Walk { first, step, count, inside: steps_to(0)..steps_to(self.input.cast_signed()) }
    }

    /// The outputs whose taps ascend, and all lie among the first `len` inputs from `first` on.
    pub(crate) fn outputs_within(&self, first: usize, len: usize) -> Range<usize> {
        let shifted = Self { origin: self.origin - first.cast_signed(), input: len, ..*self };
        let [start, end] =
            [0, self.taps - 1].map(|tap| shifted.under_tap(0..self.output, tap).inside);
        start.start..end.end.max(start.start)
    }

    /// Whether each output reads just the input of the same index.
    pub(crate) fn is_identity(&self) -> bool {
        self.taps == 1
            && self.origin == 0
            && self.input == self.output
            && (self.stride == 1 || self.input == 1)
    }
}

/// Equally spaced positions along an axis: some padding, some input, and some more padding.
#[derive(Clone, Debug)]
pub(crate) struct Walk {
    first: isize,
    pub(crate) step: usize,
    pub(crate) count: usize,
    /// The steps that land inside the input.
    pub(crate) inside: Range<usize>,
}

impl Walk {
    #[inline]
    pub(crate) fn position(&self, step: usize) -> isize {
        self.first + (step * self.step).cast_signed()
    }
}
