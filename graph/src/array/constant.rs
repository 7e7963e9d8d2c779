//! An array that a graph holds.

use std::sync::Arc;

use prost::bytes::Bytes;

use super::{Buffer, Element, Layout, Operand, Scalar, Target, Type};
use crate::Result;

/// Views of one constant share its memory.
#[derive(Clone, Debug)]
pub(crate) struct Constant {
    /// Whole, aligned elements.
    pub(crate) memory: Arc<Bytes>,
    /// In elements.
    pub(crate) offset: usize,
    pub(crate) element: Type,
    pub(crate) layout: Layout,
}

impl Constant {
    /// What `write` makes of zeros. The layout has no gaps.
    pub(crate) fn written(
        element: Type,
        layout: Layout,
        write: impl FnOnce(Target<'_>) -> Result<()>,
    ) -> Result<Self> {
        let mut memory = Buffer::zeroed(layout.count() * element.size())?;
        write(Target { bytes: &mut memory, element, layout })?;
        Ok(Self { memory: memory.shared(), offset: 0, element, layout })
    }

    pub(crate) fn of_scalars(
        element: Type,
        shape: &[usize],
        values: impl IntoIterator<Item = Scalar>,
    ) -> Result<Self> {
        Self::written(element, Layout::dense(shape)?, |all| all.fill(values.into_iter().map(Ok)))
    }

    /// From exactly the bytes of that shape, in the machine's order.
    pub(crate) fn of_bytes(element: Type, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let memory = Buffer::copy_of(bytes)?.shared();
        Ok(Self { memory, offset: 0, element, layout: Layout::dense(shape)? })
    }

    pub(crate) fn of_values<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        Self::of_bytes(T::TYPE, shape, bytemuck::cast_slice(values))
    }

    #[inline]
    pub(crate) fn operand(&self) -> Operand<'_> {
        let bytes = &self.memory[self.offset * self.element.size()..];
        Operand { bytes, element: self.element, layout: self.layout }
    }

    /// One with its shape and type that takes no memory.
    pub(crate) fn stand_in(&self) -> Result<Self> {
        let layout = Layout::strided(self.layout.shape(), &[])?;
        Ok(Self { layout, ..Self::of_scalars(self.element, &[], [])? })
    }

    /// The bytes that it would take without gaps or repetition.
    pub(crate) fn size(&self) -> usize {
        self.layout.count() * self.element.size()
    }
}

/// Turns elements from little-endian into the machine's order, or back.
pub(crate) fn swap_if_big_endian(bytes: &mut [u8], element: Type) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
}
