//! A transposed convolution as several ordinary ones, none of which meets an inserted zero.
//!
//! Input `i` reaches output `i * stride + k * dilation - pad` through tap `k`. With
//! `g = gcd(stride, dilation)`, every `stride / g`-th tap therefore lands on the same every
//! `stride`-th output. For those outputs, which make up a *phase*, these taps are an ordinary
//! kernel of stride 1 that walks backwards over the input, `dilation / g` at a time.

use std::ops::Range;

use super::strands::gcd;
use super::{Axis, Padding, Window};
use crate::base::error::addressable;
use crate::{Error, PadMode, Result};

/// The taps of one phase along one axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PhaseTaps {
    pub(crate) first: usize,
    pub(crate) step: usize,
    pub(crate) count: usize,
    /// The inputs between two of them.
    pub(crate) dilation: usize,
}

/// Where the outputs of a phase lie among all outputs of an axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Embedding {
    pub(crate) first: usize,
    pub(crate) step: usize,
}

impl Embedding {
    pub(crate) const WHOLE: Self = Self { first: 0, step: 1 };

    /// The phase's outputs that lie among `outputs`.
    pub(crate) fn within(self, outputs: &Range<usize>) -> Range<usize> {
        let before = |output: usize| output.saturating_sub(self.first).div_ceil(self.step);
        before(outputs.start)..before(outputs.end)
    }
}

/// One axis of a transposed window on an image of known size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransposedAxis {
    pub(crate) input: usize,
    pub(crate) output: usize,
    stride: usize,
    dilation: usize,
    /// The outputs that are cropped from the start.
    pub(crate) before: i128,
}

impl Window {
    /// The phases of a transposed window that have any taps. If there are fewer than the stride,
    /// some outputs have none.
    pub(crate) fn phase_taps(
        &self,
        axis: usize,
    ) -> impl ExactSizeIterator<Item = PhaseTaps> + Clone + use<> {
        let (taps, common) = (self.kernel[axis], gcd(self.stride[axis], self.dilation[axis]));
        let (step, dilation) = (self.stride[axis] / common, self.dilation[axis] / common);
        (0..step.min(taps)).map(move |first| PhaseTaps {
            first,
            step,
            count: (taps - first).div_ceil(step),
            dilation,
        })
    }

    /// The outputs that a valid window, transposed, loses at each end of an axis of any length.
    pub(crate) fn crops_of(&self, axis: usize, output_padding: usize) -> [i128; 2] {
        match self.padding {
            Padding::Valid => [0, 0],
            Padding::Explicit(pads) => [pads[axis], pads[axis + 2]].map(|pad| pad as i128),
            Padding::Same => {
                let total =
                    self.extent(axis) as i128 + output_padding as i128 - self.stride[axis] as i128;
                [total.max(0) / 2, total - total.max(0) / 2]
            }
        }
    }

    /// Places a valid window, transposed, on one axis of an input.
    pub(crate) fn transposed_axis(
        &self,
        axis: usize,
        input: usize,
        output_padding: usize,
    ) -> Result<TransposedAxis> {
        let (stride, dilation) = (self.stride[axis], self.dilation[axis]);
        let full = (input - 1) as u128 * stride as u128
            + self.extent(axis) as u128
            + output_padding as u128;
        let full = addressable("the uncropped output's size", full)?;
        let [before, after] = self.crops_of(axis, output_padding);
        let output = full as i128 - before - after;
        if output < 1 {
            let axis = ["height", "width"][axis];
            return Err(Error::NoOutput { axis, size: full, cropped: (before + after) as usize });
        }
        // With this much to spare, every position that a phase reaches fits in `isize`.
        addressable(
            "the padded output's size",
            full as u128 + before.unsigned_abs() + after.unsigned_abs(),
        )?;
        Ok(TransposedAxis { input, output: output as usize, stride, dilation, before })
    }
}

impl TransposedAxis {
    /// The input that reaches `output` through `tap`, if there is one.
    pub(crate) fn source(&self, output: usize, tap: usize) -> Option<usize> {
        let reach =
            usize::try_from(output as i128 + self.before - (tap * self.dilation) as i128).ok()?;
        (reach.is_multiple_of(self.stride) && reach / self.stride < self.input)
            .then(|| reach / self.stride)
    }

    /// The number of the phase that has `output`, among all `phases`, and its window as an axis of
    /// one output. An output that none has gets the first, on padding alone.
    pub(crate) fn window_of(
        &self,
        output: usize,
        phases: impl Iterator<Item = PhaseTaps> + Clone,
    ) -> (usize, Axis) {
        let mut phases = phases.map(|taps| self.phase(taps)).enumerate();
        let found = phases.clone().find(|(_, (_, place))| place.first == output % self.stride);
        let (number, (axis, _)) = found.or(phases.next()).expect("a kernel has a tap");
        let origin = found.map_or(-1, |_| axis.position(output / self.stride, 0));
        (number, Axis { origin, output: 1, ..axis })
    }

    /// A phase as an ordinary axis, which may have no outputs.
    pub(crate) fn phase(&self, taps: PhaseTaps) -> (Axis, Embedding) {
        let (offset, stride) =
            ((taps.first * self.dilation) as i128 - self.before, self.stride as i128);
        let embedding = Embedding { first: offset.rem_euclid(stride) as usize, step: self.stride };
        let axis = Axis {
            input: self.input,
            output: embedding.within(&(0..self.output)).end,
            taps: taps.count,
            origin: -offset.div_euclid(stride) as isize,
            stride: 1,
            dilation: -taps.dilation.cast_signed(),
            mode: PadMode::Constant,
        };
        (axis, embedding)
    }
}
