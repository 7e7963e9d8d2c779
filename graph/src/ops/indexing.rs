//! Primitives that read or write where their second input says. A negative index counts from the end.

use isolane::{Binary, Operator};
use serde::{Deserialize, Serialize};

use super::{Combine, Host, Outline, Place, Primitive, exactly, indexed, same, scalar};
use crate::array::{Layout, Operand, Scalar, Shape, Target, axis_index};
use crate::error::{ensure, error};
use crate::{Result, Type};

/// Replaces this axis by those of the indices.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Gather(pub(crate) i64);

/// An element for each index, which stands for its own position on this axis.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct GatherElements(pub(crate) i64);

/// A slice for each list of positions along the indices' last axis. So many first axes are shared.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct GatherNd(pub(crate) usize);

/// The first input, with the third stored in row-major order where a gather would have read it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Scatter {
    /// That of a [`GatherElements`], or none for a [`GatherNd`].
    pub(crate) axis: Option<i64>,
    /// What joins an update with the old value, if it does not replace it.
    pub(crate) combine: Option<Combine>,
}

#[inline]
pub(super) fn position(index: Scalar, len: usize) -> Result<usize> {
    let index = index.integer();
    let position = usize::try_from(if index < 0 { index + len as i64 } else { index });
    let position = position.ok().filter(|&position| position < len);
    position.ok_or_else(|| error!(Invalid, "index {index} is outside an axis of length {len}"))
}

impl Primitive for Gather {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let element = indexed::<2>(inputs)?;
        ensure!(inputs[1].is_native(), Unsupported, "indices must not be {}", inputs[1]);
        Ok(element)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        (inputs[0].rank()? + inputs[1].rank()?).checked_sub(1)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (own, axis) = (inputs[0].shape(), axis_index(self.0, inputs[0].rank())?);
        let lengths = own[..axis].iter().chain(inputs[1].shape()).chain(&own[axis + 1..]);
        Layout::following(&lengths.copied().collect::<Shape>(), [&inputs[0].layout]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        host.engine.apply(Operator::Gather(axis_index(self.0, inputs[0].rank())?), inputs, output)
    }
}

impl GatherElements {
    fn check(self, data: &[usize], indices: &[usize]) -> Result<usize> {
        let axis = axis_index(self.0, data.len())?;
        let fits = indices.len() == data.len()
            && (0..data.len()).all(|other| other == axis || indices[other] <= data[other]);
        ensure!(fits, Invalid, "indices of shape {indices:?} do not fit data of shape {data:?}");
        Ok(axis)
    }

    fn offsets(
        self,
        data: Layout,
        indices: &Operand<'_>,
    ) -> Result<impl Iterator<Item = Result<usize>>> {
        let (axis, mut strides) =
            (self.check(data.shape(), indices.shape())?, Shape::from(data.strides()));
        let (len, stride) = (data.shape()[axis], std::mem::take(&mut strides[axis]));
        let lines = Layout::strided(indices.shape(), &strides)?.offsets().zip(indices.scalars());
        Ok(lines.map(move |(line, index)| Ok(line + position(index, len)? * stride)))
    }
}

impl Primitive for GatherElements {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        self.check(inputs[0].shape(), inputs[1].shape())?;
        Layout::dense(inputs[1].shape()).map(Place::New)
    }

    fn run(&self, inputs: &[Operand<'_>], output: Target<'_>, _: &mut Host<'_, '_>) -> Result<()> {
        output.pick(&inputs[0], self.offsets(inputs[0].layout, &inputs[1])?)
    }
}

impl GatherNd {
    fn shape(self, data: &[usize], indices: &[usize]) -> Result<Shape> {
        match indices.split_last() {
            Some((&depth, lists))
                if self.0 <= lists.len()
                    && depth > 0
                    && self.0 + depth <= data.len()
                    && lists[..self.0] == data[..self.0] =>
            {
                Ok(lists.iter().chain(&data[self.0 + depth..]).copied().collect())
            }
            _ => Err(error!(
                Invalid,
                "indices of shape {indices:?} do not fit data of shape {data:?}"
            )),
        }
    }

    /// Calls `visit` with the offset of each element of the result, in row-major order.
    fn for_each(
        self,
        data: Layout,
        indices: &Operand<'_>,
        mut visit: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let (lists, depth) = (indices.rank() - 1, indices.shape()[indices.rank() - 1]);
        let batches = Layout::strided(&indices.shape()[..lists], &data.strides()[..self.0])?;
        let slice = Layout::from_axes(data.axes().skip(self.0 + depth))?;
        let mut indices = indices.scalars();
        for mut start in batches.offsets() {
            for ((len, stride), index) in data.axes().skip(self.0).take(depth).zip(&mut indices) {
                start += position(index, len)? * stride;
            }
            match slice.rank() {
                0 => visit(start)?,
                _ => slice.offsets().try_for_each(|offset| visit(start + offset))?,
            }
        }
        Ok(())
    }
}

impl Primitive for GatherNd {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        let (&depth, lists) = inputs[1].exact()?.split_last()?;
        (lists.len() + inputs[0].rank()?).checked_sub(depth.checked_add(self.0)?)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        Layout::dense(&self.shape(inputs[0].shape(), inputs[1].shape())?).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        _: &mut Host<'_, '_>,
    ) -> Result<()> {
        let mut places = 0..;
        self.for_each(inputs[0].layout, &inputs[1], |offset| {
            output.set(places.next().unwrap_or(0), inputs[0].at(offset));
            Ok(())
        })
    }
}

impl Primitive for Scatter {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [data, indices, updates] = exactly(inputs)?;
        if let Some(combine) = self.combine {
            let is_known =
                matches!(combine.0, Binary::Add | Binary::Multiply | Binary::Min | Binary::Max);
            ensure!(is_known, Invalid, "updates cannot be joined by {:?}", combine.0);
        }
        indexed::<2>(&[same(&[data, updates])?, indices])
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let [data, indices, updates] = [0, 1, 2].map(|index| inputs[index].shape());
        let needed = match self.axis {
            Some(axis) => GatherElements(axis).check(data, indices).map(|_| indices.into())?,
            None => GatherNd(0).shape(data, indices)?,
        };
        ensure!(
            *updates == *needed,
            Invalid,
            "updates have shape {updates:?}, but need {needed:?}"
        );
        Layout::following(data, [&inputs[0].layout]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        host.engine.copy(&inputs[0], output.reborrow())?;
        let (layout, mut updates) = (output.layout, inputs[2].scalars());
        let mut update = |offset: usize| {
            let old = output.element.read(output.bytes, offset);
            let new = updates.next().unwrap_or(old);
            let value = self.combine.map_or(Ok(new), |combine| scalar::binary(combine.0, old, new));
            value.map(|value| output.set(offset, value))
        };
        match self.axis {
            Some(axis) => {
                GatherElements(axis).offsets(layout, &inputs[1])?.try_for_each(|at| update(at?))
            }
            None => GatherNd(0).for_each(layout, &inputs[1], update),
        }
    }
}
