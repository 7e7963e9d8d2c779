//! Operands whose element type is a value. Drivers see only these, and so are compiled once.

use bytemuck::{cast_slice, cast_slice_mut};
use isolane_kernels::{AnyMatrix, AnyMatrixMut, ElementType, Matrix};

use super::operand::{InputLayout, OutputLayout};
use super::stack::Stack;
use super::{Input, Nchw, Output, Tensor};
use crate::base::error::has_shape;
use crate::base::memory::dense_matrix;
use crate::{Element, Error, Result};

/// Equally spaced pixels of one image, counted through the whole batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PixelRun {
    pub(crate) first: usize,
    pub(crate) step: usize,
    pub(crate) count: usize,
}

/// A [`Tensor`] of any type.
#[derive(Clone, Copy)]
pub(crate) struct AnyTensor<'a> {
    /// From the first element to the last, or further.
    pub(crate) bytes: &'a [u8],
    pub(crate) pixels: AnyMatrix<'a>,
}

impl<'a> AnyTensor<'a> {
    /// Views pixels that start `stride` elements apart. They may overlap.
    pub(crate) fn new(
        bytes: &'a [u8],
        element: ElementType,
        [pixels, channels]: [usize; 2],
        stride: usize,
    ) -> Self {
        let [len, stride] = [channels, stride].map(|len| len * element.size());
        Self { bytes, pixels: AnyMatrix::new(Matrix::new(bytes, pixels, len, stride), element) }
    }

    pub(crate) fn of<T: Element>(tensor: &Tensor<'a, T>) -> Self {
        Self { bytes: cast_slice(tensor.data), pixels: AnyMatrix::new(tensor.pixels, T::TYPE) }
    }

    /// Pixels between which nothing may be borrowed. They can be a residual or a part, since only the
    /// pixels of those are used.
    pub(crate) fn of_rows(pixels: AnyMatrix<'a>) -> Self {
        Self { bytes: &[], pixels }
    }

    /// `count` of its pixels, from `first` on.
    pub(crate) fn pick_pixels(self, first: usize, count: usize) -> Self {
        let bytes = &self.bytes[first * self.pixels.bytes().stride()..];
        Self { bytes, pixels: self.pixels.pick_rows(first, 1, count) }
    }
}

/// The parts of a concatenation, whatever their type.
pub(crate) trait PartList: Sync {
    fn part(&self, index: usize) -> Option<AnyTensor<'_>>;
}

impl<T: Element> PartList for &[Tensor<'_, T>] {
    fn part(&self, index: usize) -> Option<AnyTensor<'_>> {
        self.get(index).map(AnyTensor::of)
    }
}

impl<T: Element> PartList for Matrix<'_, T> {
    fn part(&self, index: usize) -> Option<AnyTensor<'_>> {
        (index == 0).then(|| AnyTensor::of_rows(AnyMatrix::new(*self, T::TYPE)))
    }
}

/// An [`Input`] of any type.
#[derive(Clone, Copy)]
pub struct AnyInput<'a> {
    pub(super) layout: AnyInputLayout<'a>,
    pub(crate) shape: [usize; 4],
    pub(crate) element: ElementType,
}

#[derive(Clone, Copy)]
pub(super) enum AnyInputLayout<'a> {
    Pixels(AnyTensor<'a>),
    Parts(&'a dyn PartList),
    /// A row for each channel of each image.
    Planes(AnyMatrix<'a>),
    Stacked(&'a Stack<'a>),
}

impl<'a> AnyInput<'a> {
    /// `tensor` as images of this `[batch, height, width]`.
    pub(crate) fn of_pixels(tensor: AnyTensor<'a>, [batch, height, width]: [usize; 3]) -> Self {
        let shape = [batch, height, width, tensor.pixels.columns()];
        Self { layout: AnyInputLayout::Pixels(tensor), shape, element: tensor.pixels.element() }
    }

    /// The images that `stack` makes of its volumes, which have this shape.
    pub(crate) fn of_stack(stack: &'a Stack<'a>, volumes: [usize; 5]) -> Self {
        let (shape, element) = (stack.shape(volumes), stack.pixels.element());
        Self { layout: AnyInputLayout::Stacked(stack), shape, element }
    }

    pub(crate) fn is_stacked(&self) -> bool {
        matches!(self.layout, AnyInputLayout::Stacked(_))
    }

    /// Its tensor, if it is NHWC in one part.
    pub(crate) fn single(&self) -> Option<AnyTensor<'a>> {
        if let AnyInputLayout::Pixels(tensor) = self.layout { Some(tensor) } else { None }
    }

    /// A row for each channel of each image, if it is NCHW.
    pub(crate) fn planes(&self) -> Option<AnyMatrix<'a>> {
        if let AnyInputLayout::Planes(planes) = self.layout { Some(planes) } else { None }
    }

    /// Whether it is NCHW.
    pub(crate) fn is_planar(&self) -> bool {
        self.planes().is_some()
    }

    /// Checks that it has this type and shape.
    pub(crate) fn check(
        &self,
        name: &'static str,
        needed: (ElementType, [usize; 4]),
    ) -> Result<()> {
        check(name, (self.element, self.shape), needed)
    }
}

impl<'a, T: Element> From<&'a Input<'_, T>> for AnyInput<'a> {
    fn from(input: &'a Input<'_, T>) -> Self {
        let parts: &dyn PartList = match &input.layout {
            InputLayout::Pixels(tensor) => return (*tensor).into(),
            InputLayout::Planes(planes) => return (*planes).into(),
            InputLayout::Parts(parts) => parts,
            InputLayout::Interleaved(pixels) => pixels,
        };
        Self { layout: AnyInputLayout::Parts(parts), shape: input.shape(), element: T::TYPE }
    }
}

impl<'a, T: Element> From<Tensor<'a, T>> for AnyInput<'a> {
    fn from(tensor: Tensor<'a, T>) -> Self {
        let [batch, height, width, _] = tensor.shape();
        Self::of_pixels(AnyTensor::of(&tensor), [batch, height, width])
    }
}

impl<'a, T: Element> From<Nchw<'a, T>> for AnyInput<'a> {
    fn from(planes: Nchw<'a, T>) -> Self {
        if let InputLayout::Pixels(tensor) = Input::from(planes).layout {
            return tensor.into();
        }
        let shape @ [batch, height, width, channels] = planes.nhwc_shape;
        let planes = Matrix::new(planes.data, batch * channels, height * width, height * width);
        let layout = AnyInputLayout::Planes(AnyMatrix::new(planes, T::TYPE));
        Self { layout, shape, element: T::TYPE }
    }
}

/// An [`Output`] of any type.
pub struct AnyOutput<'a> {
    /// A row for each pixel or, if it is planar, for each channel of each image.
    pub(super) matrix: AnyMatrixMut<'a>,
    pub(crate) is_planar: bool,
    pub(crate) shape: [usize; 4],
}

impl<'a> AnyOutput<'a> {
    /// `pixels` as NHWC images of this `[batch, height, width]`.
    pub(crate) fn of_pixels(pixels: AnyMatrixMut<'a>, [batch, height, width]: [usize; 3]) -> Self {
        Self { shape: [batch, height, width, pixels.columns()], matrix: pixels, is_planar: false }
    }

    /// Checks that it has this type and shape.
    pub(crate) fn check(&self, needed: (ElementType, [usize; 4])) -> Result<()> {
        check("the output", (self.matrix.element(), self.shape), needed)
    }
}

impl<'a, T: Element> From<Output<'a, T>> for AnyOutput<'a> {
    fn from(output: Output<'a, T>) -> Self {
        let shape @ [batch, height, width, channels] = output.shape();
        let (matrix, is_planar) = match output.layout {
            OutputLayout::Pixels(pixels) => (AnyMatrixMut::new(pixels, T::TYPE), false),
            OutputLayout::Planes(planes) => {
                let size = [batch * channels, height * width];
                (dense_matrix(cast_slice_mut(planes.data), T::TYPE, size), true)
            }
        };
        Self { matrix, is_planar, shape }
    }
}

fn check(
    name: &'static str,
    (element, shape): (ElementType, [usize; 4]),
    needed: (ElementType, [usize; 4]),
) -> Result<()> {
    if element != needed.0 {
        return Err(Error::unsupported(name, format!("of {element}"), "of the planned type"));
    }
    has_shape(name, shape, needed.1)
}
