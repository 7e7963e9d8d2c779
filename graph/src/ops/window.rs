//! The sliding windows of convolutions and pools, and their operands as the library's images.
//!
//! An array with `n` spatial axes has them last, and its channels before them. The other axes are its
//! batch. The last of them is always the width, and an array that lacks a depth or a height has one of 1.

use isolane::{Depth, Element, Padding, Tensor, TensorMut};
use serde::{Deserialize, Serialize};

use super::Engine;
use super::spatial::Spatial;
use crate::Result;
use crate::array::{Buffer, Layout, Operand, Shape, Target};
use crate::error::{ensure, error};
use crate::limits;

/// Lists are `[depth, height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    /// The number of spatial axes.
    pub(crate) axes: usize,
    #[serde(with = "Spatial::<1>")]
    pub(crate) stride: [usize; 3],
    #[serde(with = "Spatial::<1>")]
    pub(crate) dilation: [usize; 3],
    pub(crate) pads: Pads,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Pads {
    /// `[front, top, left, back, bottom, right]`.
    Explicit(#[serde(with = "Spatial::<0>")] [isize; 6]),
    /// Enough for one output for each stride. An odd one goes after the input, or else before.
    Same { odd_after: bool },
    /// What crops a transposed layer's output to this size. An odd one goes as above.
    ToSize {
        #[serde(with = "Spatial::<1>")]
        size: [usize; 3],
        odd_after: bool,
    },
}

impl Pads {
    pub(crate) const NONE: Self = Self::Explicit([0; 6]);
}

/// The padding of a window as the library takes it: that of the depth, as if it were a height, and
/// that of the height and width.
pub(super) type Paddings = [Padding; 2];

impl Window {
    pub(crate) const fn new(axes: usize) -> Self {
        Self { axes, stride: [1; 3], dilation: [1; 3], pads: Pads::NONE }
    }

    pub(super) fn with_stride(self, [down, across]: [usize; 2]) -> Self {
        Self { stride: [1, down, across], ..self }
    }

    pub(super) fn with_padding(self, padding: Padding) -> Self {
        let pads = match padding {
            Padding::Explicit([top, left, bottom, right]) => {
                Pads::Explicit([0, top, left, 0, bottom, right])
            }
            Padding::Same => Pads::Same { odd_after: true },
            _ => Pads::NONE,
        };
        Self { pads, ..self }
    }

    /// Bounds every figure, so that arithmetic on them in `i128` cannot overflow.
    pub(super) fn check(&self, kernel: [usize; 3]) -> Result<()> {
        ensure!(self.axes <= 3, Unsupported, "it has {} spatial axes, but may have 3", self.axes);
        let pads = match self.pads {
            Pads::Explicit(pads) => pads.map(isize::unsigned_abs),
            _ => [0; 6],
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
    pub(super) fn span(&self, kernel: [usize; 3], axis: usize) -> i128 {
        (kernel[axis] as i128 - 1) * self.dilation[axis] as i128 + 1
    }

    /// Its padding, unless that depends on a size that is not given. A transposed layer has its output padding.
    pub(super) fn padding(
        &self,
        kernel: [usize; 3],
        transposed: Option<[usize; 3]>,
        size: Option<[usize; 3]>,
    ) -> Result<Option<Paddings>> {
        let explicit = |[front, top, left, back, bottom, right]: [isize; 6]| {
            [[front, 0, back, 0], [top, left, bottom, right]].map(Padding::Explicit)
        };
        let odd_after = match self.pads {
            Pads::NONE => return Ok(Some([Padding::Valid; 2])),
            Pads::Explicit(pads) => return Ok(Some(explicit(pads))),
            Pads::Same { odd_after: true } if transposed.is_none() => {
                return Ok(Some([Padding::Same; 2]));
            }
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
        let mut pads = [0; 6];
        for axis in 0..3 {
            let Some(total) = total(axis) else { return Ok(None) };
            let most = isize::MAX as u128;
            let fits = total.unsigned_abs() <= most;
            ensure!(fits, Limit, "an axis needs padding of {total}, but may have at most {most}");
            let before = (total + i128::from(!odd_after)).div_euclid(2);
            [pads[axis], pads[axis + 3]] = [before, total - before].map(|pad| pad as isize);
        }
        Ok(Some(explicit(pads)))
    }

    /// Its height and width as the library describes them.
    pub(super) fn plane(&self, kernel: [usize; 3], [_, padding]: Paddings) -> isolane::Window {
        let [kernel, stride, dilation] = [kernel, self.stride, self.dilation].map(without_depth);
        isolane::Window::new(kernel).stride(stride).dilation(dilation).padding(padding)
    }

    /// Likewise its depth, if it has one.
    pub(super) fn depth(&self, kernel: [usize; 3], [padding, _]: Paddings) -> Option<Depth> {
        let depth = Depth::new(kernel[0]).stride(self.stride[0]).dilation(self.dilation[0]);
        (self.axes == 3).then_some(match padding {
            Padding::Explicit([front, _, back, _]) => depth.padding(front, back),
            Padding::Same => depth.same_padding(),
            _ => depth,
        })
    }
}

pub(super) fn without_depth([_, height, width]: [usize; 3]) -> [usize; 2] {
    [height, width]
}

/// `[batch, depth, height, width, channels]` for a shape with so many spatial axes. With none, each row is a
/// pixel of one image.
pub(super) fn volume_shape(shape: &[usize], axes: usize) -> Result<[usize; 5]> {
    match (axes, shape) {
        (0, [rows @ .., channels]) => {
            let rows: usize = rows.iter().product();
            Ok([rows.min(1), 1, 1, rows.max(1), *channels])
        }
        (1, &[batch, channels, width]) => Ok([batch, 1, 1, width, channels]),
        (2, &[batch, channels, height, width]) => Ok([batch, 1, height, width, channels]),
        (3, &[batch, channels, depth, height, width]) => {
            Ok([batch, depth, height, width, channels])
        }
        _ => Err(error!(Invalid, "shape {shape:?} must have channels and {axes} spatial axes")),
    }
}

/// `[batch, height, width, channels]` for the same, in which each slice is an image.
pub(super) fn image_shape(shape: &[usize], axes: usize) -> Result<[usize; 4]> {
    let [batch, depth, height, width, channels] = volume_shape(shape, axes)?;
    Ok([batch.saturating_mul(depth), height, width, channels])
}

/// The shape of the volumes that a layer without a depth makes, which makes such images.
pub(super) fn slice_by_slice(
    [batch, depth, height, width, channels]: [usize; 5],
    output_shape: impl FnOnce([usize; 4]) -> isolane::Result<[usize; 4]>,
) -> isolane::Result<[usize; 5]> {
    let [_, height, width, channels] = output_shape([batch, height, width, channels])?;
    Ok([batch, depth, height, width, channels])
}

/// The layout, with its channels last, of a `volume` that is made from an array of that shape.
pub(super) fn result_layout(input: &[usize], axes: usize, volume: [usize; 5]) -> Result<Layout> {
    let (channels, mut shape) = (input.len() - 1 - axes, Shape::from(input));
    shape[channels] = volume[4];
    shape[channels + 1..].copy_from_slice(&volume[4 - axes..4]);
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
