//! Validated weights, whatever their layout.

use super::Conv2dBuilder;
use crate::Weights;
use crate::geometry::PhaseTaps;

#[derive(Clone, Copy)]
pub(crate) struct Filter<'a, W> {
    values: &'a [W],
    /// The elements between neighbouring kernel rows, kernel columns, groups, inputs and outputs.
    strides: [usize; 5],
}

impl<'a, W: Copy> Filter<'a, W> {
    pub(super) fn new(layer: &Conv2dBuilder, weights: Weights<'a, W>) -> Self {
        // One channel dimension spans all groups, and the other just one.
        let (inputs, outputs) = (layer.inputs / layer.groups, layer.outputs / layer.groups);
        let stored =
            if layer.transposed { [layer.inputs, outputs] } else { [inputs, layer.outputs] };
        let [tap, input, output] =
            weights.layout.strides(layer.window.taps(), stored[0], stored[1]);
        let group = if layer.transposed { inputs * input } else { outputs * output };
        Self {
            values: weights.values,
            strides: [layer.window.kernel[1] * tap, tap, group, input, output],
        }
    }

    /// The filter that just these taps make.
    pub(super) fn phase(mut self, taps: [PhaseTaps; 2]) -> Self {
        for (stride, taps) in self.strides.iter_mut().zip(taps) {
            self.values = &self.values[taps.first * *stride..];
            *stride = stride.saturating_mul(taps.step);
        }
        self
    }

    /// The 3x3 kernel from one of a group's inputs to one of its outputs.
    #[inline]
    pub(crate) fn kernel(&self, group: usize, input: usize, output: usize) -> [[W; 3]; 3] {
        [0, 1, 2].map(|ky| [0, 1, 2].map(|kx| self.weight([ky, kx], group, input, output)))
    }

    /// The weight from one of a group's inputs to one of its outputs.
    #[inline]
    pub(crate) fn weight(
        &self,
        [ky, kx]: [usize; 2],
        group: usize,
        input: usize,
        output: usize,
    ) -> W {
        let [a, b, c, d, e] = self.strides;
        self.values[ky * a + kx * b + group * c + input * d + output * e]
    }
}
