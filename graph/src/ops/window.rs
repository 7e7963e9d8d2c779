//! The sliding windows of convolutions and pools, and their operands as the library's images.
//!
//! An array with `n` spatial axes has them last, and its channels before them. The other axes are its
//! batch. The library's images always have two, so a single spatial axis is their width.

use isolane::{Element, Padding, Tensor, TensorMut};
use serde::{Deserialize, Serialize};

use super::Engine;
use crate::Result;
use crate::array::{Buffer, Layout, Operand, Shape, Target};
use crate::error::{ensure, error};
use crate::limits;

/// Pairs are `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    /// The number of spatial axes.
    pub(crate) axes: usize,
    pub(crate) stride: [usize; 2],
    pub(crate) dilation: [usize; 2],
    pub(crate) pads: Pads,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Pads {
    /// `[top, left, bottom, right]`.
    Explicit([isize; 4]),
    /// Enough for one output for each stride. An odd one goes after the input, or else before.
    Same { odd_after: bool },
    /// What crops a transposed layer's output to this size. An odd one goes as above.
    ToSize { size: [usize; 2], odd_after: bool },
}

impl Window {
    pub(crate) const fn new(axes: usize) -> Self {
        Self { axes, stride: [1; 2], dilation: [1; 2], pads: Pads::Explicit([0; 4]) }
    }

    pub(super) fn with_padding(self, padding: Padding) -> Self {
        let pads = match padding {
            Padding::Explicit(pads) => Pads::Explicit(pads),
            Padding::Same => Pads::Same { odd_after: true },
            _ => Pads::Explicit([0; 4]),
        };
        Self { pads, ..self }
    }

    /// Bounds every figure, so that arithmetic on them in `i128` cannot overflow.
    pub(super) fn check(&self, kernel: [usize; 2]) -> Result<()> {
        ensure!(self.axes <= 2, Unsupported, "it has {} spatial axes, but may have 2", self.axes);
        let pads = match self.pads {
            Pads::Explicit(pads) => pads.map(isize::unsigned_abs),
            _ => [0; 4],
        };
        let sizes = [kernel, self.stride, self.dilation];
        let has_zero = sizes.as_flattened().contains(&0);
        ensure!(!has_zero, Invalid, "kernel sizes, strides and dilations must not be 0");
        let (most, limit) = (sizes.as_flattened().iter().chain(&pads).max(), limits::ELEMENTS);
        let fits = most.is_none_or(|&most| most as u64 <= limit);
        ensure!(fits, Limit, "kernel sizes, strides, dilations and pads must be at most {limit}");
        Ok(())
    }

    /// The inputs from the first tap to the last.
    pub(super) fn span(&self, kernel: [usize; 2], axis: usize) -> i128 {
        (kernel[axis] as i128 - 1) * self.dilation[axis] as i128 + 1
    }

    /// Its padding as the library takes it, unless that depends on a size that is not given. A transposed
    /// layer has its output padding.
    pub(super) fn padding(
        &self,
        kernel: [usize; 2],
        transposed: Option<[usize; 2]>,
        size: Option<[usize; 2]>,
    ) -> Option<Padding> {
        let odd_after = match self.pads {
            Pads::Explicit([0, 0, 0, 0]) => return Some(Padding::Valid),
            Pads::Explicit(pads) => return Some(Padding::Explicit(pads)),
            Pads::Same { odd_after: true } if transposed.is_none() => return Some(Padding::Same),
            Pads::Same { odd_after } | Pads::ToSize { odd_after, .. } => odd_after,
        };
        let total = |axis: usize| {
            let (span, stride) = (self.span(kernel, axis), self.stride[axis] as i128);
            let last = size.map(|size| size[axis] as i128 - 1);
            let extra = transposed.map(|extra| extra[axis] as i128);
            Some(match (self.pads, extra) {
                (Pads::ToSize { size, .. }, _) => {
                    last? * stride + span + extra? - size[axis] as i128
                }
                (_, Some(extra)) => span + extra - stride,
                _ if stride == 1 => span - 1,
                _ => (span - 1 - last? % stride).max(0),
            })
        };
        let [down, across] =
            [total(0)?, total(1)?].map(|total| total.clamp(-1 << 40, 1 << 40) as isize);
        let before = |total: isize| (total + isize::from(!odd_after)).div_euclid(2);
        let [top, left] = [down, across].map(before);
        Some(Padding::Explicit([top, left, down - top, across - left]))
    }
}

/// `[batch, height, width, channels]` for a shape with so many spatial axes. With none, each row is a
/// pixel of one image.
pub(super) fn image_shape(shape: &[usize], axes: usize) -> Result<[usize; 4]> {
    match (axes, shape) {
        (0, [rows @ .., channels]) => {
            let rows: usize = rows.iter().product();
            Ok([rows.min(1), 1, rows.max(1), *channels])
        }
        (1, &[batch, channels, width]) => Ok([batch, 1, width, channels]),
        (2, &[batch, channels, height, width]) => Ok([batch, height, width, channels]),
        _ => Err(error!(Invalid, "shape {shape:?} must have channels and {axes} spatial axes")),
    }
}

/// The layout, with its channels last, of an `image` that is made from an array of that shape.
pub(super) fn result_layout(input: &[usize], axes: usize, image: [usize; 4]) -> Result<Layout> {
    let (channels, mut shape) = (input.len() - 1 - axes, Shape::from(input));
    shape[channels] = image[3];
    shape[channels + 1..].copy_from_slice(&image[3 - axes..3]);
    Layout::with_innermost(&shape, channels)
}

/// The distance between pixels, if they are evenly spaced and have their channels side by side.
pub(super) fn pixel_stride(layout: &Layout, axes: usize) -> Option<usize> {
    let axis = layout.rank() - 1 - axes;
    let (channels, others) =
        (layout.shape()[axis], (0..layout.rank()).filter(|&other| other != axis));
    let pixels = layout.count() / channels.max(1);
    match *layout.permuted(others.chain([axis])).reshaped(&[pixels, channels])?.strides() {
        [_, step] if step != 1 && channels > 1 => None,
        _ if pixels == 1 => Some(channels),
        [stride, _] if stride >= channels => Some(stride),
        _ => None,
    }
}

/// An operand as the library's tensor, through a copy if its channels are not last.
pub(super) fn tensor<'a, T: Element>(
    (input, axes): (&Operand<'a>, usize),
    engine: &mut Engine<'_, '_>,
    spare: &'a mut Buffer,
) -> Result<Tensor<'a, T>> {
    let shape = image_shape(input.shape(), axes)?;
    let (bytes, stride) = match pixel_stride(&input.layout, axes) {
        Some(stride) => (input.bytes, stride),
        None => {
            let layout = Layout::with_innermost(input.shape(), input.rank() - 1 - axes)?;
            (engine.stage(input, layout, spare)?.bytes, shape[3])
        }
    };
    Ok(Tensor::nhwc_strided(bytemuck::cast_slice(bytes), shape, stride)?)
}

/// A result with its channels last as the library's tensor.
pub(super) fn tensor_mut<T: Element>(output: Target<'_>, axes: usize) -> Result<TensorMut<'_, T>> {
    let shape = image_shape(output.shape(), axes)?;
    Ok(TensorMut::nhwc_strided(bytemuck::cast_slice_mut(output.bytes), shape, shape[3])?)
}
