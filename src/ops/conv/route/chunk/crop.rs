//! Some outputs of a one-dimensional layer, as a layer on only the inputs that they read.

use std::ops::Range;

use crate::ops::conv::layer::{Conv2dBuilder, Placement};
use crate::tensor::geometry::{Axis, Geometry};

/// The positions that `outputs` can read, padding included. There is at least one.
pub(super) fn inputs_under(
    layer: &Conv2dBuilder,
    placement: &Placement,
    outputs: &Range<usize>,
) -> Range<isize> {
    match placement {
        Placement::Forward(Geometry { x, .. }) => {
            x.position(outputs.start, 0)..x.position(outputs.end - 1, x.taps - 1) + 1
        }
        Placement::Transposed { axes: [_, x], .. } => {
            let [stride, extent] = steps(layer);
            let after = |output: isize| (x.before as isize + output).div_euclid(stride) + 1;
            let end = after(outputs.end.cast_signed() - 1);
            after(outputs.start.cast_signed() - extent).min(end - 1)..end
        }
    }
}

/// The first output that reads nothing before `input`, if there are that many.
pub(super) fn first_output_from(
    layer: &Conv2dBuilder,
    placement: &Placement,
    input: usize,
) -> usize {
    let ([stride, extent], input) = (steps(layer), input.cast_signed());
    match placement {
        Placement::Forward(Geometry { x, .. }) => {
            (input - x.origin).max(0).unsigned_abs().div_ceil(x.stride)
        }
        Placement::Transposed { axes: [_, x], .. } => {
            ((input - 1) * stride + extent - x.before as isize).max(0).unsigned_abs()
        }
    }
}

/// `outputs` of one signal, on a tensor that holds only `inputs`.
pub(super) fn cropped(
    layer: &Conv2dBuilder,
    placement: &Placement,
    outputs: Range<usize>,
    inputs: Range<isize>,
) -> Placement {
    match *placement {
        Placement::Forward(Geometry { y, x, .. }) => {
            let origin = x.position(outputs.start, 0) - inputs.start;
            let x = Axis { input: inputs.len(), output: outputs.len(), origin, ..x };
            Placement::Forward(Geometry { batch: 1, y, x })
        }
        Placement::Transposed { axes: [y, mut x], .. } => {
            x.before += (outputs.start.cast_signed() - inputs.start * steps(layer)[0]) as i128;
            (x.input, x.output) = (inputs.len(), outputs.len());
            Placement::Transposed { batch: 1, axes: [y, x] }
        }
    }
}

/// The outputs that share a window, counting those of a transposed layer that no tap reaches.
pub(super) fn phases(layer: &Conv2dBuilder) -> usize {
    if layer.transposed { layer.window.stride[1] } else { 1 }
}

/// The stride, and the dilated kernel.
fn steps(Conv2dBuilder { window, .. }: &Conv2dBuilder) -> [isize; 2] {
    [window.stride[1], window.extent(1)].map(usize::cast_signed)
}
