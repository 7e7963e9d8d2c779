//! A batch of signals whose samples lie in several places.

use std::ops::Range;

use isolane_kernels::Matrix;

use super::geometry::{Axis, Geometry, Walk};

/// Consecutive samples of each signal.
#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    /// The bytes of a sample in each row.
    pub(crate) rows: Matrix<'a, u8>,
    /// The row of the first signal's first sample, and the rows from there to the next signal's.
    pub(crate) first: usize,
    pub(crate) pitch: usize,
    pub(crate) len: usize,
}

/// What a stream's layer reads. Positions run through the sections in order.
#[derive(Clone, Copy)]
pub(crate) struct Signals<'a> {
    pub(crate) sections: [Section<'a>; 3],
    /// The bytes of a sample of the padding value.
    pub(crate) padding: &'a [u8],
}

impl<'a> Signals<'a> {
    /// The samples of one signal from `position` to the end of their section.
    #[inline]
    fn rest(&self, signal: usize, mut position: usize) -> Matrix<'a, u8> {
        for &Section { rows, first, pitch, len } in &self.sections {
            if position < len {
                return rows.pick_rows(first + signal * pitch + position, 1, len - position);
            }
            position -= len;
        }
        unreachable!("the sections hold every sample of their axis")
    }

    /// Gives `visit` the samples or the padding along `walk`, in order and in equally spaced spans.
    #[inline]
    pub(crate) fn spans(
        &self,
        (signal, axis): (usize, &Axis),
        walk: &Walk,
        mut visit: impl FnMut(Matrix<'a, u8>),
    ) {
        let mut step = 0;
        while step < walk.count {
            let span = match axis.source(walk.position(step)) {
                None => Matrix::repeat(self.padding, 1),
                Some(position) => {
                    let rest = self.rest(signal, position);
                    let count = match (walk.inside.contains(&step), walk.step) {
                        (false, _) => 1,
                        (true, 1) => rest.rows(),
                        (true, distance) => rest.rows().div_ceil(distance),
                    };
                    rest.pick_rows(0, walk.step, count.min(walk.count - step))
                }
            };
            step += span.rows();
            visit(span);
        }
    }

    /// The same for what one tap reads for some outputs, which are counted through the batch.
    #[inline]
    pub(crate) fn under_tap(
        &self,
        (Geometry { x, .. }, mut outputs): (&Geometry, Range<usize>),
        tap: usize,
        mut visit: impl FnMut(Matrix<'a, u8>),
    ) {
        let mut signal = if outputs.start < x.output { 0 } else { outputs.start / x.output };
        while !outputs.is_empty() {
            let first = outputs.start - signal * x.output;
            let walk = x.under_tap(first..x.output.min(first + outputs.len()), tap);
            self.spans((signal, x), &walk, &mut visit);
            (signal, outputs.start) = (signal + 1, outputs.start + walk.count);
        }
    }
}
