//! Primitives that surround an array with more elements.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::views::distinct_axes;
use super::{Host, Outline, Place, Primitive, are_integers, same};
use crate::array::{Layout, Operand, Shape, Target, axis_index, length};
use crate::error::ensure;
use crate::limits::AXES;
use crate::{Result, Type};

/// Joins its inputs along this axis.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Concat(pub(crate) i64);

/// The inputs are the array, the constant, the amounts before each axis and then those after, and perhaps
/// the axes that those are for. A negative amount crops, before anything is added.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Pad(pub(crate) Fill);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fill {
    Constant,
    Edge,
    Reflect,
    Wrap,
}

impl Primitive for Concat {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        same(inputs)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs.iter().find_map(|input| input.rank())
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (first, axis) = (inputs[0].shape(), axis_index(self.0, inputs[0].rank())?);
        let mut len = 0;
        for shape in inputs.iter().map(Operand::shape) {
            let fits = shape.len() == first.len()
                && (0..shape.len()).all(|other| other == axis || shape[other] == first[other]);
            ensure!(fits, Invalid, "shapes {first:?} and {shape:?} may differ only on axis {axis}");
            len += shape[axis] as u64;
        }
        let mut shape = Shape::from(first);
        shape[axis] = length(len)?;
        Layout::following(&shape, inputs.iter().map(|input| &input.layout)).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (layout, mut offset) = (output.layout, 0);
        let axis = axis_index(self.0, layout.rank())?;
        for input in inputs {
            let len = input.shape()[axis];
            host.engine.copy(input, output.part(offset, layout.narrowed(axis, len)))?;
            offset += len * layout.strides()[axis];
        }
        Ok(())
    }
}

/// An input after cropping, and what is added before and after each of its axes.
struct Padded {
    kept: Layout,
    offset: usize,
    added: [[usize; 2]; AXES],
}

impl Pad {
    fn measure(self, inputs: &[Operand<'_>]) -> Result<Padded> {
        let (layout, amounts) = (inputs[0].layout, inputs[2].integers()?);
        let axes = match inputs.get(3) {
            Some(axes) => distinct_axes(&axes.integers()?, layout.rank())?,
            None => (0..layout.rank()).collect(),
        };
        let fits = amounts.len() == 2 * axes.len();
        ensure!(fits, Invalid, "the pads {amounts:?} must be two for each of {} axes", axes.len());
        let mut padded = Padded { kept: layout, offset: 0, added: [[0; 2]; AXES] };
        for (index, &axis) in axes.iter().enumerate() {
            let len = layout.shape()[axis] as i128;
            let [before, after] = [index, index + axes.len()].map(|at| i128::from(amounts[at]));
            let (start, end) = ((-before).clamp(0, len), (len + after).clamp(0, len));
            let (kept, all) = (length((end - start).max(0))?, length(len + before + after)?);
            let can_fill = kept > 0 || all == 0 || self.0 == Fill::Constant;
            ensure!(can_fill, Invalid, "axis {axis} is empty, so only a constant can pad it");
            let before = length(before.max(0))?.min(all - kept);
            padded.added[axis] = [before, all - kept - before];
            padded.kept = padded.kept.narrowed(axis, kept);
            padded.offset += start as usize * layout.strides()[axis];
        }
        Ok(padded)
    }

    /// The position among `len` whose value appears at one that may lie outside them.
    fn source(self, position: isize, len: isize) -> isize {
        match self.0 {
            Fill::Wrap => position.rem_euclid(len),
            Fill::Reflect if len > 1 => {
                len - 1 - (position.rem_euclid(2 * len - 2) - (len - 1)).abs()
            }
            _ => position.clamp(0, len - 1),
        }
    }

    /// Fills both ends of an axis from what lies between them.
    fn repeat(self, output: &mut Target<'_>, axis: usize, [before, after]: [usize; 2]) {
        let (size, all) = (output.element.size(), output.shape()[axis]);
        let (part, count) = (output.layout.strides()[axis] * size, output.layout.count());
        let len = (all - before - after).cast_signed();
        for line in output.bytes[..count * size].chunks_exact_mut(all * part) {
            for to in (0..before).chain(all - after..all) {
                let from = self.source(to.cast_signed() - before.cast_signed(), len);
                let from = (before + from.cast_unsigned()) * part;
                line.copy_within(from..from + part, to * part);
            }
        }
    }
}

impl Primitive for Pad {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        ensure!(matches!(inputs.len(), 3 | 4), Invalid, "it takes 3 or 4 inputs");
        are_integers(&inputs[2..])?;
        same(&inputs[..2])
    }

    fn shape_operands(&self) -> Range<usize> {
        2..4
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let Padded { kept, offset, added } = self.measure(inputs)?;
        ensure!(inputs[1].layout.count() == 1, Invalid, "the constant must be one value");
        if added == [[0; 2]; AXES] {
            return Ok(Place::View(kept, if kept.count() == 0 { 0 } else { offset }));
        }
        let lengths =
            kept.shape().iter().zip(added).map(|(len, [before, after])| len + before + after);
        Layout::following(&lengths.collect::<Shape>(), [&kept]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (Padded { kept, offset, added }, layout) = (self.measure(inputs)?, output.layout);
        if kept.count() > 0 {
            let start =
                layout.strides().iter().zip(added).map(|(stride, [before, _])| stride * before);
            let inner = output.part(start.sum(), Layout::strided(kept.shape(), layout.strides())?);
            host.engine.copy(&inputs[0].part(offset, kept), inner)?;
        }
        let constant = inputs[1].with(Layout::default());
        for axis in layout.order().into_iter().rev().filter(|&axis| added[axis] != [0; 2]) {
            let [before, after] = added[axis];
            if self.0 != Fill::Constant {
                self.repeat(&mut output, axis, added[axis]);
                continue;
            }
            for (start, len) in [(0, before), (layout.shape()[axis] - after, after)] {
                let border =
                    output.part(start * layout.strides()[axis], layout.narrowed(axis, len));
                host.engine.copy(&constant, border)?;
            }
        }
        Ok(())
    }

    fn detail(&self) -> String {
        format!("{:?}", self.0)
    }
}
