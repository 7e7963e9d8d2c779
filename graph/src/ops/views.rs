//! Primitives that give the same elements another layout. They copy only where strides cannot do.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::indexing::position;
use super::{Outline, Place, Primitive, exactly, indexed};
use crate::array::{Layout, Operand, Shape, axis_index, joint_shape, length};
use crate::error::{ensure, error};
use crate::{Result, Type};

/// To the shape that the second input lists, where one -1 stands for the rest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Reshape {
    /// Whether a 0 in the list keeps that axis of the input.
    pub(crate) zero_keeps: bool,
}

/// Makes one axis of those from `start` and before `end`, even if there are none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Flatten {
    pub(crate) start: i64,
    pub(crate) end: Option<i64>,
}

/// Removes the axes that the second input lists, or without that input all of length 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Squeeze;

/// Gives the result an axis of length 1 at each place that the second input lists.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Unsqueeze;

/// Puts the listed axes last, in that order. Without a list it reverses all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Permute(pub(crate) Option<Vec<i64>>);

/// Removes this axis, keeping the position that the second input holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Pick(pub(crate) i64);

/// Broadcasts together with the shape that the second input lists.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Broadcast;

/// Shapes a list so that it broadcasts along this axis of the second input.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Along(pub(crate) i64);

/// Keeps the elements at equal positions of two axes, and removes the second.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Diagonal(pub(crate) [i64; 2]);

/// Its first input, unless the second is false. Then a run fails with this message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Require(pub(crate) String);

fn reshaped(input: &Operand<'_>, shape: &[usize]) -> Result<Place> {
    let (own, dense) = (input.shape(), Layout::dense(shape)?);
    let fits = dense.count() == input.layout.count();
    ensure!(fits, Invalid, "shape {own:?} cannot be reshaped to {shape:?}");
    Ok(input.layout.reshaped(shape).map_or(Place::New(dense), |layout| Place::View(layout, 0)))
}

/// Each of `rank` axes that a list names, in its order.
pub(super) fn distinct_axes(axes: &[i64], rank: usize) -> Result<Shape> {
    axes.iter().try_fold(Shape::new(), |mut indices, &axis| {
        let index = axis_index(axis, rank)?;
        ensure!(!indices.contains(&index), Invalid, "{axes:?} names axis {index} twice");
        indices.push(index);
        Ok(indices)
    })
}

impl Primitive for Reshape {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs[1].count()
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (own, list) = (inputs[0].shape(), inputs[1].integers()?);
        let misfit = || error!(Invalid, "shape {own:?} cannot be reshaped to {list:?}");
        let rest = list.iter().position(|&len| len == -1);
        let lengths = list.iter().enumerate().map(|(axis, &len)| match len {
            0 if self.zero_keeps => own.get(axis).copied().ok_or_else(misfit),
            _ if rest == Some(axis) => Ok(1),
            ..0 => Err(misfit()),
            _ => length(len),
        });
        let mut shape = lengths.collect::<Result<Shape>>()?;
        if let Some(axis) = rest {
            let (all, others) = (inputs[0].layout.count(), Layout::dense(&shape)?.count());
            let len = all.checked_div(others).filter(|len| len * others == all);
            shape[axis] = len.ok_or_else(misfit)?;
        }
        reshaped(&inputs[0], &shape)
    }
}

impl Flatten {
    fn axes(self, rank: usize) -> Result<Range<usize>> {
        let bound = |axis: i64| if axis == rank as i64 { Ok(rank) } else { axis_index(axis, rank) };
        let (start, end) = (bound(self.start)?, self.end.map_or(Ok(rank), bound)?);
        ensure!(start <= end, Invalid, "axis {start} must not come after axis {end}");
        Ok(start..end)
    }
}

impl Primitive for Flatten {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<1>(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        match inputs[0].rank() {
            Some(rank) => Some(rank + 1 - self.axes(rank).ok()?.len()),
            None => usize::try_from(self.start).ok().filter(|_| self.end.is_none())?.checked_add(1),
        }
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (axes, mut shape) = (self.axes(inputs[0].rank())?, Shape::from(inputs[0].shape()));
        let len = shape.drain(axes.clone()).product();
        shape.insert(axes.start, len);
        reshaped(&inputs[0], &shape)
    }
}

impl Primitive for Squeeze {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        if inputs.len() == 1 { Ok(inputs[0]) } else { indexed::<2>(inputs) }
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs[0].rank()?.checked_sub(inputs.get(1)?.count()?)
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let own = inputs[0].shape();
        let removed = match inputs.get(1) {
            Some(axes) => distinct_axes(&axes.integers()?, own.len())?,
            None => (0..own.len()).filter(|&axis| own[axis] == 1).collect(),
        };
        let fits = removed.iter().all(|&axis| own[axis] == 1);
        ensure!(fits, Invalid, "axes {removed:?} of shape {own:?} must have length 1");
        let kept = inputs[0].layout.axes().enumerate().filter(|(axis, _)| !removed.contains(axis));
        Ok(Place::View(Layout::from_axes(kept.map(|(_, axis)| axis))?, 0))
    }
}

impl Primitive for Unsqueeze {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Some(inputs[0].rank()? + inputs[1].count()?)
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (mut shape, list) = (Shape::from(inputs[0].shape()), inputs[1].integers()?);
        let mut added = distinct_axes(&list, shape.len() + list.len())?;
        added.sort_unstable();
        added.iter().for_each(|&axis| shape.insert(axis, 1));
        reshaped(&inputs[0], &shape)
    }
}

impl Primitive for Permute {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<1>(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (layout, axes) = (&inputs[0].layout, 0..inputs[0].rank());
        let Some(list) = &self.0 else { return Ok(Place::View(layout.permuted(axes.rev()), 0)) };
        let last = distinct_axes(list, layout.rank())?;
        let order = axes.filter(|axis| !last.contains(axis)).chain(last.iter().copied());
        Ok(Place::View(layout.permuted(order), 0))
    }
}

impl Primitive for Pick {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs[0].rank()?.checked_sub(1)
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let layout = &inputs[0].layout;
        let axis = axis_index(self.0, layout.rank())?;
        let offset = position(inputs[1].scalar()?, layout.shape()[axis])? * layout.strides()[axis];
        let others = layout.axes().enumerate().filter(|&(other, _)| other != axis);
        let layout = Layout::from_axes(others.map(|(_, axis)| axis))?;
        Ok(Place::View(layout, if layout.count() == 0 { 0 } else { offset }))
    }
}

impl Primitive for Broadcast {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Some(inputs[0].rank()?.max(inputs[1].count()?))
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let wanted = inputs[1].integers()?.into_iter().map(length).collect::<Result<Shape>>()?;
        let shape = joint_shape([inputs[0].shape(), &wanted])?;
        Ok(Place::View(inputs[0].layout.broadcast(&shape)?, 0))
    }
}

impl Primitive for Along {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        exactly::<2>(inputs).map(|[list, _]| list)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        let rank = inputs[1].rank()?;
        Some(rank - axis_index(self.0, rank).ok()?)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (len, rank) = (inputs[0].layout.count(), inputs[1].rank());
        let mut shape = Shape::from_elem(1, rank - axis_index(self.0, rank)?);
        shape[0] = len;
        reshaped(&inputs[0], &shape)
    }
}

impl Primitive for Diagonal {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<1>(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs[0].rank()?.checked_sub(1)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (shape, pair) = (inputs[0].shape(), distinct_axes(&self.0, inputs[0].rank())?);
        let fits = shape[pair[0]] == shape[pair[1]];
        ensure!(fits, Invalid, "axes {pair:?} of shape {shape:?} must have one length");
        let mut axes: SmallVec<[_; 8]> = inputs[0].layout.axes().collect();
        axes[pair[0]].1 += axes[pair[1]].1;
        axes.remove(pair[1]);
        Ok(Place::View(Layout::from_axes(axes)?, 0))
    }
}

impl Primitive for Require {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        exactly::<2>(inputs).map(|[element, _]| element)
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        ensure!(inputs[1].scalar()?.is_true(), Invalid, "{}", self.0.escape_debug());
        Ok(Place::View(inputs[0].layout, 0))
    }
}
