//! Slicing, which makes a view unless an axis runs backwards.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::views::distinct_axes;
use super::{Host, Place, Primitive, indexed};
use crate::array::{Layout, Operand, Shape, Target};
use crate::error::ensure;
use crate::{Result, Type};

/// By Python's rules. The other inputs list the starts, the ends, the axes and the steps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Slice;

impl Slice {
    /// The layout with the sizes of the steps, where it starts, and the axes that run backwards.
    fn select(inputs: &[Operand<'_>]) -> Result<(Layout, usize, Shape)> {
        let [starts, ends, axes, steps] = [1, 2, 3, 4].map(|index| inputs[index].integers());
        let (starts, ends, steps) = (starts?, ends?, steps?);
        let axes = distinct_axes(&axes?, inputs[0].rank())?;
        let are_alike = [starts.len(), ends.len(), steps.len()] == [axes.len(); 3];
        ensure!(are_alike, Invalid, "starts, ends, axes and steps must be equally many");
        let mut all: SmallVec<[_; 8]> = inputs[0].layout.axes().collect();
        let (mut offset, mut reversed) = (0, Shape::new());
        for (index, &axis) in axes.iter().enumerate() {
            let ((len, stride), step) = (all[axis], i128::from(steps[index]));
            ensure!(step != 0, Invalid, "a step must not be 0");
            let (len, back) = (len as i128, i128::from(step < 0));
            let bound = |at: i64, low: i128| {
                (i128::from(at) + if at < 0 { len } else { 0 }).max(low).min(len - back)
            };
            let (start, end) = (bound(starts[index], 0), bound(ends[index], -back));
            let count = ((end - start + step - step.signum()) / step).max(0);
            let lowest = if count == 0 { 0 } else { start.min(start + (count - 1) * step) };
            let step_size = if count > 1 { step.unsigned_abs() as usize } else { 1 };
            all[axis] = (count as usize, stride * step_size);
            offset += lowest as usize * stride;
            reversed.extend((step < 0 && count > 1).then_some(axis));
        }
        let layout = Layout::from_axes(all)?;
        Ok((layout, if layout.count() == 0 { 0 } else { offset }, reversed))
    }
}

impl Primitive for Slice {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<5>(inputs)
    }

    fn shape_operands(&self) -> Range<usize> {
        1..5
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        match Self::select(inputs)? {
            (layout, offset, reversed) if reversed.is_empty() => Ok(Place::View(layout, offset)),
            (layout, ..) => Layout::following(layout.shape(), [&layout]).map(Place::New),
        }
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (layout, offset, reversed) = Self::select(inputs)?;
        host.engine.copy(&inputs[0].part(offset, layout), output.reborrow())?;
        let (size, count) = (output.element.size(), layout.count());
        for axis in reversed {
            let (len, part) = (output.shape()[axis], output.layout.strides()[axis] * size);
            for line in output.bytes[..count * size].chunks_exact_mut(len * part) {
                match part {
                    4 => line.as_chunks_mut::<4>().0.reverse(),
                    _ => {
                        line.reverse();
                        line.chunks_exact_mut(part).for_each(<[u8]>::reverse);
                    }
                }
            }
        }
        Ok(())
    }
}
