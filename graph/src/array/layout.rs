//! Where an array's elements lie.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::Result;
use crate::error::{ensure, error};
use crate::limits::{self, AXES};

/// A number for each axis.
pub(crate) type Shape = SmallVec<[usize; AXES]>;

/// A shape within the limits, and strides in elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    rank: usize,
    shape: [usize; AXES],
    strides: [usize; AXES],
}

impl Layout {
    pub(crate) fn strided(shape: &[usize], strides: &[usize]) -> Result<Self> {
        limits::check("axes", shape.len(), AXES)?;
        let count = shape.iter().fold(1_u64, |count, &len| count.saturating_mul(len.max(1) as u64));
        let limit = limits::ELEMENTS;
        ensure!(count <= limit, Limit, "shape {shape:?} has more than {limit} elements");
        let mut layout = Self { rank: shape.len(), ..Self::default() };
        layout.shape[..shape.len()].copy_from_slice(shape);
        layout.strides[..strides.len()].copy_from_slice(strides);
        Ok(layout)
    }

    /// Without gaps, in row-major order.
    pub(crate) fn dense(shape: &[usize]) -> Result<Self> {
        Self::ordered(shape, 0..shape.len())
    }

    /// Without gaps, with the axes in this order from the outermost.
    pub(crate) fn ordered(
        shape: &[usize],
        order: impl DoubleEndedIterator<Item = usize>,
    ) -> Result<Self> {
        let (mut layout, mut stride) = (Self::strided(shape, &[])?, 1);
        for axis in order.rev() {
            layout.strides[axis] = stride;
            stride *= shape[axis].max(1);
        }
        Ok(layout)
    }

    /// Without gaps, and with this axis innermost.
    pub(crate) fn with_innermost(shape: &[usize], axis: usize) -> Result<Self> {
        Self::ordered(shape, (0..shape.len()).filter(|&other| other != axis).chain([axis]))
    }

    /// Without gaps, in the order of the largest of `models` that has one. This is how a result comes to
    /// have its channels last, as its operands do.
    pub(crate) fn following<'a>(
        shape: &[usize],
        models: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Self> {
        let has_order = |model: &&Self| {
            model.rank == shape.len() && model.axes().all(|(len, stride)| len < 2 || stride > 0)
        };
        let models = models.into_iter().filter(has_order);
        match models.min_by_key(|model| (Reverse(model.count()), model.is_dense())) {
            Some(model) => Self::ordered(shape, model.order().into_iter()),
            None => Self::dense(shape),
        }
    }

    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    #[inline]
    pub(crate) fn strides(&self) -> &[usize] {
        &self.strides[..self.rank]
    }

    /// The length and the stride of each axis.
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.shape().iter().copied().zip(self.strides().iter().copied())
    }

    pub(crate) fn from_axes(axes: impl IntoIterator<Item = (usize, usize)>) -> Result<Self> {
        let (shape, strides): (Shape, Shape) = axes.into_iter().unzip();
        Self::strided(&shape, &strides)
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.shape().iter().product()
    }

    /// Its axes from the outermost in memory.
    pub(crate) fn order(&self) -> Shape {
        let mut order: Shape = (0..self.rank).collect();
        order.sort_by_key(|&axis| (Reverse(self.strides[axis]), self.shape[axis] == 1));
        order
    }

    /// Whether it is in row-major order without gaps.
    pub(crate) fn is_dense(&self) -> bool {
        let mut axes = self.axes().rev().filter(|&(len, _)| len != 1);
        axes.try_fold(1, |next, (len, stride)| (stride == next).then_some(next * len)).is_some()
    }

    /// Makes `axes[i]`, which are all of its axes, its axis `i`.
    pub(crate) fn permuted(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let mut layout = *self;
        for (to, from) in axes.into_iter().enumerate() {
            (layout.shape[to], layout.strides[to]) = (self.shape[from], self.strides[from]);
        }
        layout
    }

    /// With a shorter axis.
    pub(crate) fn narrowed(mut self, axis: usize, len: usize) -> Self {
        self.shape[axis] = len;
        self
    }

    /// The same elements in another shape with as many, if its strides allow that.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut layout = Self::dense(shape).ok()?;
        if self.count() == 0 {
            return Some(layout);
        }
        let mut old = self.axes().rev().filter(|&(len, _)| len > 1);
        // An evenly spaced run of elements that no new axis has taken yet.
        let (mut left, mut step) = (1, 1);
        for axis in (0..shape.len()).rev() {
            while left % shape[axis] != 0 {
                let (len, stride) = old.next()?;
                match left {
                    1 => step = stride,
                    _ if stride != step * left => return None,
                    _ => {}
                }
                left *= len;
            }
            layout.strides[axis] = step;
            (left, step) = (left / shape[axis], step * shape[axis]);
        }
        Some(layout)
    }

    /// Repeated to `shape` by NumPy's rule.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let own = self.shape();
        let fits = own.len() <= shape.len()
            && own.iter().rev().zip(shape.iter().rev()).all(|(&own, &len)| own == len || own == 1);
        ensure!(fits, Invalid, "shape {own:?} does not broadcast to {shape:?}");
        let mut layout = Self::strided(shape, &[])?;
        for (axis, (len, stride)) in (shape.len() - own.len()..).zip(self.axes()) {
            layout.strides[axis] = if len == shape[axis] { stride } else { 0 };
        }
        Ok(layout)
    }

    /// The place of each element, in row-major order.
    pub(crate) fn offsets(&self) -> Offsets {
        Offsets { layout: *self, index: [0; AXES], offset: 0, left: self.count() }
    }
}

pub(crate) struct Offsets {
    layout: Layout,
    index: [usize; AXES],
    offset: usize,
    left: usize,
}

impl Iterator for Offsets {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let (offset, Layout { rank, shape, strides }) = (self.offset, &self.layout);
        for axis in (0..*rank).rev() {
            self.index[axis] += 1;
            if self.index[axis] < shape[axis] {
                self.offset += strides[axis];
                break;
            }
            self.offset -= (shape[axis] - 1) * strides[axis];
            self.index[axis] = 0;
        }
        Some(offset)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

/// The shape that all of them broadcast to.
pub(crate) fn joint_shape<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Shape> {
    shapes.into_iter().try_fold(Shape::new(), |mut joint, shape| {
        let pairs = joint.iter().rev().zip(shape.iter().rev());
        let fits = pairs.into_iter().all(|(&a, &b)| a == b || a == 1 || b == 1);
        ensure!(fits, Invalid, "shapes {joint:?} and {shape:?} do not broadcast together");
        joint.insert_from_slice(0, &shape[..shape.len().saturating_sub(joint.len())]);
        let pairs = joint.iter_mut().rev().zip(shape.iter().rev());
        pairs.filter(|(joint, _)| **joint == 1).for_each(|(joint, &len)| *joint = len);
        Ok(joint)
    })
}

/// One of `rank` axes, where a negative one counts from the end.
pub(crate) fn axis_index(axis: i64, rank: usize) -> Result<usize> {
    let index = if axis < 0 { axis + rank as i64 } else { axis };
    let index = usize::try_from(index).ok().filter(|&index| index < rank);
    index.ok_or_else(|| error!(Invalid, "there is no axis {axis} among {rank}"))
}

/// The length of an axis, as a model gives it.
pub(crate) fn length(len: impl Into<i128>) -> Result<usize> {
    let (len, limit) = (len.into(), limits::ELEMENTS);
    ensure!(len >= 0, Invalid, "a length is {len}, but must not be negative");
    ensure!(len <= limit.into(), Limit, "a length is {len}, but must be at most {limit}");
    Ok(len as usize)
}
