//! Where a pooling layer's windows lie on an input.

use std::ops::Range;

use crate::tensor::check_size;
use crate::tensor::geometry::{Axis, Geometry};
use crate::{PadMode, Result, Window};

pub(crate) struct Windows {
    pub(crate) geometry: Geometry,
    /// The position at which the padding ends, down and across. Only ceil mode reaches past it.
    pub(crate) ends: [isize; 2],
}

/// The pixels of a window in depth, down and across, and the pixels of the input between them.
pub(super) type Grid = [[usize; 3]; 2];

/// One window along one axis.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// The first input under it, and how many there are.
    pub(super) first: usize,
    pub(super) inputs: usize,
    /// Those and the padding.
    pub(super) taps: usize,
}

impl Span {
    /// One of so many taps, which meet no padding.
    pub(super) fn whole(taps: usize) -> Self {
        Self { first: 0, inputs: taps, taps }
    }
}

impl Windows {
    pub(super) fn new(window: Window, input: [usize; 4], ceil_mode: bool) -> Result<Self> {
        let overhang =
            window.stride.map(|stride| if ceil_mode { stride.saturating_sub(1) } else { 0 });
        let mut geometry = window.overhanging(input, PadMode::Constant, overhang)?;
        let ends = [0, 1]
            .map(|axis| input[axis + 1].cast_signed() + window.pads_of(axis, input[axis + 1])[1]);
        for (axis, end) in [&mut geometry.y, &mut geometry.x].into_iter().zip(ends) {
            let starts_late =
                axis.position(axis.output - 1, 0) >= end.min(axis.input.cast_signed());
            axis.output -= usize::from(ceil_mode && starts_late && axis.output > 1);
        }
        check_size("the output's size", geometry.output_shape(input[3]))?;
        Ok(Self { geometry, ends })
    }

    /// The axis across, without the inputs that negative padding crops from its end.
    pub(super) fn uncropped(&self) -> Axis {
        let axis = self.geometry.x;
        Axis { input: axis.input.min(self.ends[1].max(0).unsigned_abs()), ..axis }
    }

    /// Those of some output columns whose windows meet no padding across.
    pub(super) fn inner(&self, columns: &Range<usize>) -> Range<usize> {
        let axis = self.uncropped();
        let [first, last] =
            [0, axis.taps - 1].map(|tap| axis.under_tap(columns.clone(), tap).inside);
        columns.start + first.start..columns.start + last.end.max(first.start)
    }

    /// The window of an output, along axis 0 or 1.
    #[inline]
    pub(super) fn span(&self, index: usize, output: usize) -> Span {
        let axis: &Axis = [&self.geometry.y, &self.geometry.x][index];
        let (start, step) = (axis.position(output, 0), axis.dilation.unsigned_abs());
        let room = self.ends[index].saturating_sub(start).max(0).unsigned_abs();
        let taps = if room > (axis.taps - 1) * step { axis.taps } else { room.div_ceil(step) };
        let walk = axis.walk(start, step, taps);
        let Range { start, end } = walk.inside;
        let first = if start < end { walk.position(start).unsigned_abs() } else { 0 };
        Span { first, inputs: walk.inside.len(), taps }
    }
}
