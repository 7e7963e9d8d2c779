//! An NHWC input together with the windows that lie on it.

use bytemuck::{Pod, cast_slice};
use isolane_kernels::ElementType;

use super::any::AnyTensor;
use super::geometry::{Geometry, Source};
use super::reader::Parts;
use super::stack::Stack;

/// What a driver reads.
#[derive(Clone, Copy)]
pub(crate) struct WindowedInput<'a> {
    pub(crate) geometry: Geometry,
    pub(crate) parts: Parts<'a>,
    /// The bytes of a pixel of the padding value.
    pub(crate) padding: &'a [u8],
    /// Whether that value adds nothing to a sum.
    pub(crate) pads_with_zero: bool,
}

impl<'a> WindowedInput<'a> {
    /// For windows that all lie inside `tensor`.
    pub(crate) fn unpadded(geometry: Geometry, tensor: AnyTensor<'a>) -> Self {
        // The padding is never read, so any long enough slice stands in for it.
        Self { geometry, parts: Parts::One(tensor), padding: tensor.bytes, pads_with_zero: false }
    }

    /// The same bytes as 32-bit words, if every pixel starts on one.
    #[inline]
    pub(crate) fn in_words(self) -> Option<Self> {
        let Some(AnyTensor { bytes, pixels }) = self.parts.single() else {
            return Some(self).filter(|_| self.parts.holding(0).0.element() == ElementType::F32);
        };
        if pixels.element() == ElementType::F32 {
            return Some(self);
        }
        let ([len, stride], size) = ([pixels.columns(), pixels.stride()], size_of::<f32>());
        (bytes.as_ptr().addr() | len | stride).is_multiple_of(size).then(|| {
            let (bytes, extent) =
                (&bytes[..bytes.len() / size * size], [pixels.rows(), len / size]);
            let parts = Parts::One(AnyTensor::new(bytes, ElementType::F32, extent, stride / size));
            // Words keep their zero point, so only a byte of 0 adds nothing.
            Self { parts, pads_with_zero: self.padding[0] == 0, ..self }
        })
    }

    /// The volumes that its images stand for, if they do.
    #[inline]
    pub(crate) fn stack(&self) -> Option<&'a Stack<'a>> {
        if let Parts::Stacked(stack) = self.parts { Some(stack) } else { None }
    }

    /// As [`Geometry::input_row`], among the pixels of the [source](Self::source) of `channel`.
    #[inline]
    pub(crate) fn row(&self, [image, channel]: [usize; 2], position: isize) -> Option<usize> {
        match self.stack() {
            None => self.geometry.input_row(image, position),
            Some(stack) => stack.input_row(&self.geometry, [image, channel], position),
        }
    }

    /// The channels from `channel` to the end of the part that holds it, as their elements or as
    /// bytes.
    #[inline]
    pub(crate) fn source<T: Pod>(&self, channel: usize) -> Source<'a, T> {
        let (part, held) = self.parts.holding(channel);
        let pixels = part.pick_columns(channel - held.start..held.len()).bytes().cast();
        Source { pixels, padding: cast_slice(&self.padding[channel * part.element().size()..]) }
    }
}
