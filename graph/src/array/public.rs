//! The arrays that callers hand in and get back. All are in row-major order.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Buffer, Element, Layout, Operand, Target, Type};
use crate::Result;
use crate::error::ensure;

/// A view of the caller's array.
#[derive(Clone, Copy)]
pub struct ArrayView<'a>(pub(crate) Operand<'a>);

/// A view of the caller's array, for an output.
pub struct ArrayViewMut<'a>(pub(crate) Target<'a>);

/// An array that owns its memory.
pub struct ArrayBuf {
    memory: Buffer,
    element: Type,
    layout: Layout,
}

fn layout_of(bytes: &[u8], element: Type, shape: &[usize]) -> Result<Layout> {
    let (layout, size) = (Layout::dense(shape)?, element.size());
    let (got, needed) = (bytes.len(), layout.count() * size);
    ensure!(got == needed, Invalid, "{element} of shape {shape:?} takes {needed} bytes, not {got}");
    let is_aligned = bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(size);
    ensure!(is_aligned, Invalid, "an array of {element} must be aligned to {size} bytes");
    Ok(layout)
}

impl<'a> ArrayView<'a> {
    /// Views exactly the elements of that shape. The shape `[]` has one.
    pub fn new<T: Element>(values: &'a [T], shape: &[usize]) -> Result<Self> {
        Self::from_bytes(cast_slice(values), T::TYPE, shape)
    }

    /// The same for a type that is known only at run time. Refuses bytes that are not aligned to
    /// their elements, and a `Bool` that is neither 0 nor 1.
    pub fn from_bytes(bytes: &'a [u8], element: Type, shape: &[usize]) -> Result<Self> {
        let layout = layout_of(bytes, element, shape)?;
        let is_valid = element != Type::Bool || bytes.iter().all(|&byte| byte < 2);
        ensure!(is_valid, Invalid, "each bool must be 0 or 1");
        let bytes = if bytes.is_empty() { cast_slice::<u64, u8>(&[]) } else { bytes };
        Ok(Self(Operand { bytes, element, layout }))
    }

    /// The type of its elements.
    pub fn element_type(&self) -> Type {
        self.0.element
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// Its elements, in the machine's byte order.
    pub fn bytes(&self) -> &'a [u8] {
        self.0.bytes
    }

    /// Its elements. Refuses another type than theirs.
    pub fn values<T: Element>(&self) -> Result<&'a [T]> {
        let element = self.0.element;
        ensure!(element == T::TYPE, Invalid, "the array holds {element}, not {}", T::TYPE);
        Ok(self.0.values())
    }
}

impl<'a> ArrayViewMut<'a> {
    /// As [`ArrayView::new`].
    pub fn new<T: Element>(values: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Self::from_bytes(cast_slice_mut(values), T::TYPE, shape)
    }

    /// As [`ArrayView::from_bytes`], but the bytes may hold anything.
    pub fn from_bytes(bytes: &'a mut [u8], element: Type, shape: &[usize]) -> Result<Self> {
        let layout = layout_of(bytes, element, shape)?;
        Ok(Self(Target { bytes, element, layout }))
    }
}

impl ArrayBuf {
    /// An array of zeros.
    pub fn zeros(element: Type, shape: &[usize]) -> Result<Self> {
        let layout = Layout::dense(shape)?;
        Ok(Self { memory: Buffer::zeroed(layout.count() * element.size())?, element, layout })
    }

    /// The type of its elements.
    pub fn element_type(&self) -> Type {
        self.element
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// Its elements, in the machine's byte order.
    pub fn bytes(&self) -> &[u8] {
        &self.memory[..self.layout.count() * self.element.size()]
    }

    /// The same, for writing. A `Bool` must be left as 0 or 1.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.layout.count() * self.element.size()]
    }

    /// Its elements. Refuses another type than theirs.
    pub fn values<T: Element>(&self) -> Result<&[T]> {
        self.view().values()
    }

    /// It as an input.
    pub fn view(&self) -> ArrayView<'_> {
        ArrayView(Operand { bytes: self.bytes(), element: self.element, layout: self.layout })
    }

    /// It as an output.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_> {
        let (element, layout) = (self.element, self.layout);
        ArrayViewMut(Target { bytes: self.bytes_mut(), element, layout })
    }
}

impl<'a> From<&'a ArrayBuf> for ArrayView<'a> {
    fn from(array: &'a ArrayBuf) -> Self {
        array.view()
    }
}

impl fmt::Debug for ArrayView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of shape {:?}", self.0.element, self.0.shape())
    }
}

impl fmt::Debug for ArrayViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of shape {:?}", self.0.element, self.0.shape())
    }
}

impl fmt::Debug for ArrayBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
