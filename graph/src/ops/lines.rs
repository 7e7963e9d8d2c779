//! Primitives that work along lines: the elements that differ only on some axes.

use std::cmp::Ordering;
use std::ops::Range;

use isolane::{Binary, Operator, Reduction};
use serde::{Deserialize, Serialize};

use super::views::distinct_axes;
use super::{Host, Outline, Place, Primitive, indexed, mirrors, scalar};
use crate::array::{Layout, Operand, Scalar, Shape, Target, axis_index, length};
use crate::error::ensure;
use crate::{Result, Type};

/// Along the axes that the second input lists.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Reduce {
    #[serde(with = "mirrors::Reduction")]
    pub(crate) reduction: Reduction,
    /// Whether those stay, with length 1.
    pub(crate) keeps_axes: bool,
    /// Whether an empty list stands for all axes.
    pub(crate) none_is_all: bool,
}

/// Along the axis that the second input holds, rounding after each addition.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CumulativeSum {
    pub(crate) exclusive: bool,
    pub(crate) reverse: bool,
}

/// The positions of the highest or the lowest values along an axis, in order, as many as the second input
/// says. A NaN comes first, and among equal values the lowest position does.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TopIndices {
    pub(crate) axis: i64,
    pub(crate) largest: bool,
}

/// The order in which values win: NaN, and then the highest or the lowest.
fn precedence(a: Scalar, b: Scalar, largest: bool) -> Ordering {
    let ascending = match (a, b) {
        (Scalar::Integer(a), Scalar::Integer(b)) => a.cmp(&b),
        _ => match [a, b].map(|value| value.float().is_nan()) {
            [false, false] => a.float().total_cmp(&b.float()),
            [a, b] => return b.cmp(&a),
        },
    };
    if largest { ascending.reverse() } else { ascending }
}

impl Reduce {
    fn axes(self, inputs: &[Operand<'_>]) -> Result<Shape> {
        match distinct_axes(&inputs[1].integers()?, inputs[0].rank())? {
            axes if axes.is_empty() && self.none_is_all => Ok((0..inputs[0].rank()).collect()),
            axes => Ok(axes),
        }
    }

    fn gives_positions(self) -> bool {
        matches!(self.reduction, Reduction::ArgMin | Reduction::ArgMax)
    }

    /// One line of a type that the library lacks, from left to right.
    fn fold(self, line: Operand<'_>) -> Result<Scalar> {
        let number = |value: u64| match line.element.is_float() {
            true => Scalar::Float(value as f64),
            false => Scalar::Integer(value.into()),
        };
        let fold =
            |binary, start| line.scalars().try_fold(start, |a, b| scalar::binary(binary, a, b));
        let ([lowest, highest], count) = (line.element.bounds(), line.layout.count() as u64);
        match self.reduction {
            Reduction::Sum => fold(Binary::Add, number(0)),
            Reduction::Mean => {
                scalar::binary(Binary::Divide, fold(Binary::Add, number(0))?, number(count))
            }
            Reduction::Product => fold(Binary::Multiply, number(1)),
            Reduction::Min => fold(Binary::Min, highest),
            Reduction::Max => fold(Binary::Max, lowest),
            reduction => {
                let largest = reduction == Reduction::ArgMax;
                let best = line.scalars().zip(0..).min_by(|a, b| precedence(a.0, b.0, largest));
                Ok(Scalar::Integer(best.map_or(0, |(_, position)| position)))
            }
        }
    }
}

impl Primitive for Reduce {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs).map(|element| if self.gives_positions() { Type::I64 } else { element })
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        match inputs[1].count() {
            _ if self.keeps_axes => inputs[0].rank(),
            Some(0) if self.none_is_all => Some(0),
            count => inputs[0].rank()?.checked_sub(count?),
        }
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (own, axes) = (inputs[0].shape(), self.axes(inputs)?);
        let has_values = !self.gives_positions() || axes.iter().all(|&axis| own[axis] > 0);
        ensure!(has_values, Invalid, "shape {own:?} has no values along the axes {axes:?}");
        let lengths =
            own.iter().enumerate().filter_map(|(axis, &len)| match axes.contains(&axis) {
                true => self.keeps_axes.then_some(1),
                false => Some(len),
            });
        Layout::following(&lengths.collect::<Shape>(), [&inputs[0].layout]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (mut input, mut axes) = (inputs[0], self.axes(inputs)?);
        if axes.len() == input.rank() && matches!(self.reduction, Reduction::Min | Reduction::Max) {
            // Any order gives the same, and that of memory is the fastest.
            input.layout = input.layout.permuted(input.layout.order());
        }
        axes.sort_unstable();
        let starts = axes.iter().fold(input.layout, |layout, &axis| layout.narrowed(axis, 1));
        let layout = if self.keeps_axes { output.layout } else { Layout::dense(starts.shape())? };
        if input.element.is_native() && input.element != Type::Bool {
            let operator = Operator::Reduce(self.reduction, &axes);
            return host.engine.apply(operator, &[input], output.with(layout));
        }
        let (shape, strides) = (input.shape(), input.layout.strides());
        let line = Layout::from_axes(axes.iter().map(|&axis| (shape[axis], strides[axis])))?;
        let start = |offset| if line.count() == 0 { 0 } else { offset };
        output.fill(starts.offsets().map(|offset| self.fold(input.part(start(offset), line))))
    }

    fn detail(&self) -> String {
        format!("{:?}", self.reduction)
    }
}

/// The offset at which each line along `axis` starts, in the input and in the output.
fn line_starts(layouts: [Layout; 2], axis: usize) -> impl Iterator<Item = (usize, usize)> {
    let [from, to] = layouts.map(|layout| layout.narrowed(axis, 1).offsets());
    from.zip(to)
}

impl Primitive for CumulativeSum {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        Layout::following(inputs[0].shape(), [&inputs[0].layout]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        _: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (input, axis) =
            (&inputs[0], axis_index(inputs[1].scalar()?.integer(), inputs[0].rank())?);
        let (len, layouts) = (input.shape()[axis], [input.layout, output.layout]);
        let [read, written] = layouts.map(|layout| layout.strides()[axis]);
        for (from, to) in line_starts(layouts, axis) {
            let mut sum =
                if input.element.is_float() { Scalar::Float(0.0) } else { Scalar::Integer(0) };
            for index in (0..len).map(|index| if self.reverse { len - 1 - index } else { index }) {
                let (before, place) = (sum, to + index * written);
                output.set(place, scalar::binary(Binary::Add, sum, input.at(from + index * read))?);
                sum = output.element.read(output.bytes, place);
                if self.exclusive {
                    output.set(place, before);
                }
            }
        }
        Ok(())
    }
}

impl Primitive for TopIndices {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        indexed::<2>(inputs).map(|_| Type::I64)
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (axis, count) =
            (axis_index(self.axis, inputs[0].rank())?, length(inputs[1].scalar()?.integer())?);
        let len = inputs[0].shape()[axis];
        ensure!(count <= len, Invalid, "it wants {count} values of an axis of length {len}");
        Layout::dense(inputs[0].layout.narrowed(axis, count).shape()).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (input, axis) = (&inputs[0], axis_index(self.axis, inputs[0].rank())?);
        let (len, count, layouts) =
            (input.shape()[axis], output.shape()[axis], [input.layout, output.layout]);
        let [read, written] = layouts.map(|layout| layout.strides()[axis]);
        host.spare[0].reserve(len * size_of::<usize>())?;
        let order: &mut [usize] = &mut bytemuck::cast_slice_mut(&mut host.spare[0])[..len];
        for (from, to) in line_starts(layouts, axis) {
            let value = |index: usize| input.at(from + index * read);
            let compare = |a: &usize, b: &usize| {
                precedence(value(*a), value(*b), self.largest).then(a.cmp(b))
            };
            order.iter_mut().zip(0..).for_each(|(slot, index)| *slot = index);
            order.select_nth_unstable_by(count - 1, compare);
            order[..count].sort_unstable_by(compare);
            for (rank, &index) in order[..count].iter().enumerate() {
                output.set(to + rank * written, Scalar::Integer(index as i128));
            }
        }
        Ok(())
    }
}
