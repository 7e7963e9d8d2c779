//! The arrays that a primitive reads and writes.

use isolane::{Array, ArrayMut};
use smallvec::SmallVec;

use super::{Element, Layout, Scalar, Type};
use crate::Result;
use crate::error::ensure;
use crate::limits::{self, AXES};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand<'a> {
    /// Whole, aligned elements from the first on. There are none if only the layout is known.
    pub(crate) bytes: &'a [u8],
    pub(crate) element: Type,
    pub(crate) layout: Layout,
}

pub(crate) struct Target<'a> {
    pub(crate) bytes: &'a mut [u8],
    pub(crate) element: Type,
    pub(crate) layout: Layout,
}

impl<'a> Operand<'a> {
    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.layout.rank()
    }

    pub(crate) fn with(&self, layout: Layout) -> Self {
        Self { layout, ..*self }
    }

    /// With another layout that starts at an element of this one.
    pub(crate) fn part(&self, offset: usize, layout: Layout) -> Self {
        Self { bytes: &self.bytes[offset * self.element.size()..], layout, ..*self }
    }

    pub(crate) fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.with(self.layout.broadcast(shape)?))
    }

    #[inline]
    pub(crate) fn array(&self) -> Result<Array<'a>> {
        let strides = Some(self.layout.strides());
        Ok(Array::from_bytes(self.bytes, self.element.carrier(), self.shape(), strides)?)
    }

    /// Without the repetitions of a broadcast, which can be billions.
    pub(crate) fn distinct(&self) -> Self {
        let repeated = self.layout.axes().enumerate().filter(|(_, (_, stride))| *stride == 0);
        self.with(repeated.fold(self.layout, |it, (axis, (len, _))| it.narrowed(axis, len.min(1))))
    }

    /// Refuses one that repeats its elements to more than so many bytes.
    pub(crate) fn check_repetition(&self, limit: u64) -> Result<()> {
        let (shape, len) = (self.shape(), self.layout.count() as u64 * self.element.size() as u64);
        ensure!(
            len <= limit || self.distinct().layout == self.layout,
            Limit,
            "a broadcast to shape {shape:?} needs {len} bytes, but may have at most {limit}"
        );
        Ok(())
    }

    /// Its elements, if it is dense and has that type.
    pub(crate) fn values<T: Element>(&self) -> &'a [T] {
        &bytemuck::cast_slice(self.bytes)[..self.layout.count()]
    }

    #[inline]
    pub(crate) fn at(&self, offset: usize) -> Scalar {
        self.element.read(self.bytes, offset)
    }

    /// In row-major order.
    pub(crate) fn scalars(&self) -> impl Iterator<Item = Scalar> + use<'a> {
        let (element, bytes) = (self.element, self.bytes);
        self.layout.offsets().map(move |offset| element.read(bytes, offset))
    }

    /// Its one element.
    pub(crate) fn scalar(&self) -> Result<Scalar> {
        let shape = self.shape();
        ensure!(
            self.layout.count() == 1,
            Invalid,
            "one value is needed, but the shape is {shape:?}"
        );
        Ok(self.at(0))
    }

    /// Its elements, which are at most two for each axis of some array.
    pub(crate) fn integers(&self) -> Result<SmallVec<[i64; 2 * AXES]>> {
        limits::check("values for an array's axes", self.layout.count(), 2 * AXES)?;
        Ok(self.scalars().map(Scalar::integer).collect())
    }
}

impl<'a> Target<'a> {
    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub(crate) fn with(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// With another layout that starts at an element of this one.
    pub(crate) fn part(&mut self, offset: usize, layout: Layout) -> Target<'_> {
        let bytes = &mut self.bytes[offset * self.element.size()..];
        Target { bytes, element: self.element, layout }
    }

    pub(crate) fn reborrow(&mut self) -> Target<'_> {
        self.part(0, self.layout)
    }

    pub(crate) fn into_operand(self) -> Operand<'a> {
        Operand { bytes: self.bytes, element: self.element, layout: self.layout }
    }

    #[inline]
    pub(crate) fn array(self) -> Result<ArrayMut<'a>> {
        let (shape, strides) = (self.layout.shape(), Some(self.layout.strides()));
        Ok(ArrayMut::from_bytes(self.bytes, self.element.carrier(), shape, strides)?)
    }

    #[inline]
    pub(crate) fn set(&mut self, offset: usize, value: Scalar) {
        self.element.write(self.bytes, offset, value);
    }

    /// Stores values in row-major order.
    pub(crate) fn fill(mut self, values: impl IntoIterator<Item = Result<Scalar>>) -> Result<()> {
        for (offset, value) in self.layout.offsets().zip(values) {
            self.set(offset, value?);
        }
        Ok(())
    }

    /// Stores in row-major order the elements of `source` at these offsets.
    pub(crate) fn pick(
        self,
        source: &Operand<'_>,
        offsets: impl IntoIterator<Item = Result<usize>>,
    ) -> Result<()> {
        fn of_size<const N: usize>(
            target: Target<'_>,
            source: &[u8],
            offsets: impl IntoIterator<Item = Result<usize>>,
        ) -> Result<()> {
            let (to, from) = (target.bytes.as_chunks_mut::<N>().0, source.as_chunks::<N>().0);
            for (place, offset) in target.layout.offsets().zip(offsets) {
                to[place] = from[offset?];
            }
            Ok(())
        }
        match self.element.size() {
            1 => of_size::<1>(self, source.bytes, offsets),
            2 => of_size::<2>(self, source.bytes, offsets),
            4 => of_size::<4>(self, source.bytes, offsets),
            _ => of_size::<8>(self, source.bytes, offsets),
        }
    }
}
