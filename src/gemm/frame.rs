//! Reads a first layer's padded input where it lies.
//!
//! With few channels a kernel row must be one run, and padding would break that. So the rows away
//! from the top and the bottom are computed as if there were none. That is wrong only in a few
//! columns at the sides, which are then computed again, tap by tap as those other rows are.

use std::ops::Range;

use crate::tensor::geometry::Geometry;

/// The outputs of an image whose windows meet padding.
pub(super) struct Frame {
    /// The rows whose windows stay in the image, even if they wrap around its sides.
    pub(super) inner_rows: Range<usize>,
    inner_columns: Range<usize>,
    size: [usize; 2],
}

impl Frame {
    /// `None` if every column meets padding.
    pub(super) fn of(Geometry { y, x, .. }: &Geometry) -> Option<Self> {
        let inner_columns = Some(x.outputs_within(0, x.input)).filter(|inner| !inner.is_empty())?;
        let past_right = x.position(x.output - 1, x.taps - 1) + 1 - x.input.cast_signed();
        let [above, below] = [-x.origin, past_right]
            .map(|pixels| pixels.max(0).unsigned_abs().div_ceil(x.input).min(y.input));
        let inner_rows = y.outputs_within(above, y.input.saturating_sub(above + below));
        Some(Self { inner_rows, inner_columns, size: [y.output, x.output] })
    }

    /// The columns at both sides.
    pub(super) fn sides(&self) -> impl Iterator<Item = usize> {
        (0..self.inner_columns.start).chain(self.inner_columns.end..self.size[1])
    }

    /// Its pixels at the sides of the inner rows, and in the other rows.
    pub(super) fn pixels(&self) -> [usize; 2] {
        let [height, width] = self.size;
        let rows = self.inner_rows.len();
        [rows * (width - self.inner_columns.len()), (height - rows) * width]
    }
}
