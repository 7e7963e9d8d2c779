//! Reads a first layer's padded input where it lies.
//!
//! With few channels a kernel row must be one run, and padding would break that. So the rows away
//! from the top and the bottom are computed as if there were none. That is wrong only in a few
//! columns at the sides, which are then computed again, tap by tap as those other rows are.

use std::ops::Range;

use isolane_kernels::ElementType;

use super::{Gemm, MOST_LINES, Unpadded};
use crate::tensor::geometry::{Geometry, Rectangle};
use crate::tensor::{Target, WindowedInput};

/// The outputs of an image whose windows meet padding.
pub(super) struct Frame {
    /// The rows whose windows stay in the image, even if they wrap around its sides.
    inner_rows: Range<usize>,
    inner_columns: Range<usize>,
    size: [usize; 2],
}

impl Frame {
    /// `None` if every column meets padding.
    fn of(Geometry { y, x, .. }: &Geometry) -> Option<Self> {
        let inner_columns = Some(x.outputs_within(0, x.input)).filter(|inner| !inner.is_empty())?;
        let past_right = x.position(x.output - 1, x.taps - 1) + 1 - x.input.cast_signed();
        let [above, below] = [-x.origin, past_right]
            .map(|pixels| pixels.max(0).unsigned_abs().div_ceil(x.input).min(y.input));
        let inner_rows = y.outputs_within(above, y.input.saturating_sub(above + below));
        Some(Self { inner_rows, inner_columns, size: [y.output, x.output] })
    }

    /// The columns at both sides.
    fn sides(&self) -> impl Iterator<Item = usize> {
        (0..self.inner_columns.start).chain(self.inner_columns.end..self.size[1])
    }

    /// Its pixels at the sides of the inner rows, and in the other rows.
    fn pixels(&self) -> [usize; 2] {
        let [height, width] = self.size;
        let rows = self.inner_rows.len();
        [rows * (width - self.inner_columns.len()), (height - rows) * width]
    }
}

impl Gemm {
    /// The joined runs of a padded input and its frame, if that costs less than a padded copy.
    pub(super) fn framed<'a>(&self, input: &'a WindowedInput<'_>) -> Option<(Unpadded<'a>, Frame)> {
        let (Geometry { y, x, .. }, tuning) = (input.geometry, self.backend.tuning().gemm);
        // Partial sums would not fit in an output of bytes.
        let has_one_pass = self.shape.taps() <= MOST_LINES
            || self.kernels.finishes_as(ElementType::F32, self.shape.outputs);
        if !self.joins_taps || self.kernels.is_matrix_unit() || !has_one_pass {
            return None;
        }
        let runs = Unpadded::ignoring_padding(input, self.shape.inputs)
            .filter(|runs| runs.count() == y.taps && y.taps <= MOST_LINES)?;
        let frame = Frame::of(&input.geometry)?;
        let [sides, rows] = frame.pixels().map(|pixels| pixels as f32);
        let of_sum = self.panels.depth() as f32
            * self.kernels.cycles_per_step(self.shape.outputs, self.backend.core());
        let of_frame =
            sides * of_sum + (sides + rows) * self.shape.taps() as f32 * tuning.cycles_per_tap;
        let [per_row, per_word] = tuning.cycles_to_copy;
        let of_copy = y.input as f32 * (per_row + (x.input * self.shape.inputs) as f32 * per_word);
        (of_frame < of_copy).then_some((runs, frame))
    }

    pub(super) fn compute_framed(
        &self,
        input: &WindowedInput<'_>,
        (runs, frame): (Unpadded<'_>, Frame),
        mut target: Target<'_>,
        (slots, room): (&mut [usize], &mut [f32]),
    ) {
        let (geometry, channels) = (&input.geometry, target.channels.clone());
        let width = geometry.x.output;
        for Rectangle { image, rows, columns } in geometry.rectangles(target.pixels.clone()) {
            let [start, end] = [frame.inner_rows.start, frame.inner_rows.end]
                .map(|y| y.clamp(rows.start, rows.end));
            for (rows, is_inner) in
                [(rows.start..start, false), (start..end, true), (end..rows.end, false)]
            {
                if rows.is_empty() {
                    continue;
                }
                let first = geometry.output_index(image, rows.start, columns.start);
                let part = target.part(first..first + rows.len() * columns.len(), channels.clone());
                if !is_inner {
                    self.compute_by_taps(input, part, (slots, room));
                    continue;
                }
                self.compute_unpadded((runs, width), part, (slots, room));
                for x in frame.sides().filter(|x| columns.contains(x)) {
                    let side = WindowedInput { geometry: geometry.column(x), ..*input };
                    let part = target.column(first / width..first / width + rows.len(), [x, width]);
                    self.compute_by_taps(&side, part, (slots, room));
                }
            }
        }
    }
}
