//! Layer, RMS, instance and group norm.

use std::ops::Range;

use isolane_kernels::fold::{Fold, RUN};
use isolane_kernels::lines::{Lines, Rescaling};
use isolane_kernels::{Matrix, MatrixMut};

use super::channels::{self, reciprocal_deviations};
use super::sweep::for_each_block;
use crate::array::layout::{PerAxis, checked_shape, has_axis};
use crate::array::{Block, Reader, Room, chunks};
use crate::base::error::{divisible, nonzero};
use crate::ops::call::{Call, INPUTS};
use crate::ops::lines::{MOST_LINES, fold_lines};
use crate::{Array, DataType, Error, Result};

/// The time for one output, in multiply-adds.
const WORK: usize = 10;

/// Which values are normalized together, in an [`Operator::Normalize`](crate::Operator::Normalize).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// Those along this axis and all later ones. The scale and the bias broadcast to the input.
    Layer(usize),
    /// The same, but the mean is taken as 0.
    Rms(usize),
    /// Each channel of each image. The axes are the batch, the channels and any others, and the scale
    /// and the bias have one axis with a value for each channel. [`Array::permute`] makes that of NHWC.
    Instance,
    /// The same for so many groups of neighbouring channels. The input may have 7 axes.
    Group(usize),
}

/// A norm as lines along the last axes of some shape.
pub(crate) struct Grouping<'a> {
    /// The input's, in which the channels may have become two axes.
    pub(crate) shape: PerAxis,
    pub(crate) first_axis: usize,
    /// The scale and the bias in that shape. If they are absent, values that change nothing.
    pub(crate) affine: [Array<'a>; 2],
}

impl Norm {
    /// Checks the inputs' shapes.
    pub(crate) fn grouping<'a>(self, inputs: &[Array<'a>]) -> Result<Grouping<'a>> {
        let input = inputs[0].layout.shape;
        let (shape, first_axis, per_channel) = match self {
            Self::Layer(axis) | Self::Rms(axis) => {
                has_axis(axis, input.len()).map(|()| (input, axis, None))?
            }
            Self::Instance => has_axis(1, input.len()).map(|()| (input, 2, Some(1..2)))?,
            Self::Group(groups) => {
                has_axis(1, input.len())?;
                nonzero(&[("the group count", groups)])?;
                divisible(("the channel count", input[1]), ("the group count", groups))?;
                let split = [input[0], groups, input[1] / groups].into_iter();
                (checked_shape(split.chain(input[2..].iter().copied()))?, 2, Some(1..3))
            }
        };
        let coefficients =
            |index: usize, neutral: &'static [f32]| match (inputs.get(index), &per_channel) {
                (None, _) => Array::new(neutral, &[])?.broadcast(&shape),
                (Some(given), None) => given.broadcast_as(INPUTS[index], &shape),
                (Some(given), Some(_)) if given.shape() != [input[1]] => Err(Error::array_shape(
                    INPUTS[index],
                    given.shape(),
                    format!("have shape [{}]", input[1]),
                )),
                (Some(given), Some(axes)) => {
                    let len = |axis: usize| if axes.contains(&axis) { shape[axis] } else { 1 };
                    given
                        .reshape(&(0..shape.len()).map(len).collect::<PerAxis>())?
                        .broadcast(&shape)
                }
            };
        Ok(Grouping {
            shape,
            first_axis,
            affine: [coefficients(1, &[1.0])?, coefficients(2, &[-0.0])?],
        })
    }
}

pub(crate) fn run(
    mut call: Call<'_, '_>,
    (norm, epsilon): (Norm, f32),
    inputs: &[Array<'_>],
) -> Result<()> {
    let Grouping { shape, first_axis, affine } = norm.grouping(inputs)?;
    let mut input = inputs[0];
    if let Norm::Group(_) = norm {
        (input, call.output) = (input.reshape(&shape)?, call.output.reshape(&shape)?);
    }
    let (kept, along) = (
        input.layout.memory_order(|axis| axis < first_axis),
        (first_axis..shape.len()).collect::<PerAxis>(),
    );
    let axes = [&*kept, &*along];
    let (kernels, affine) =
        (&call.kernels().arrays.lines, affine.map(|each| call.reader(&each, axes)));
    let has_mean = !matches!(norm, Norm::Rms(_));
    if kept.iter().any(|&axis| input.layout.strides[axis] == 1 && shape[axis] > 1) {
        let (reader, division) = (call.reader(&input, axes), call.divide(axes, WORK));
        if channels::fits(&reader, &affine, &division) {
            return channels::run(call, (&reader, &affine), division, (epsilon, has_mean));
        }
    }
    let run = affine[0].axes()[1].count().min(RUN);
    let spare = 2 * affine[0].room(DataType::F32, run).max(affine[1].room(DataType::F32, run));
    for_each_block(call, &input, axes, [WORK, spare], &|block, values, results, spare| {
        let [means, factors] = statistics(kernels, values, epsilon, has_mean);
        let steps = Rescaling {
            centres: &means[..values.rows()],
            factors: &factors[..values.rows()],
            affine: None,
        };
        rescale(kernels, (block, values), (steps, &affine), results, spare);
    })
}

/// The mean of each row, and the reciprocal of its deviation.
fn statistics(
    kernels: &Lines,
    values: Matrix<'_, f32>,
    epsilon: f32,
    has_mean: bool,
) -> [[f32; MOST_LINES]; 2] {
    let (rows, len) = (values.rows(), values.columns());
    let [mut means, mut factors] = [[0.0; MOST_LINES]; 2];
    if has_mean {
        fold_lines(Fold::Sum, len, &mut means[..rows], |run, sums| {
            kernels.fold_rows(Fold::Sum, values.pick_columns(run), sums);
        });
        means[..rows].iter_mut().for_each(|sum| *sum /= len as f32);
    }
    fold_lines(Fold::Sum, len, &mut factors[..rows], |run, sums| {
        kernels.squares(values.pick_columns(run), &means[..rows], sums);
    });
    reciprocal_deviations(&mut factors[..rows], len, epsilon);
    [means, factors]
}

/// Goes by stretches of the scale and the bias, since one that is constant needs only its first column.
fn rescale(
    kernels: &Lines,
    ([lines, all], values): (&Block, Matrix<'_, f32>),
    (steps, affine): (Rescaling<'_>, &[Reader<'_>; 2]),
    mut results: MatrixMut<'_, f32>,
    spare: &mut [f32],
) {
    let [scales, biases] = affine.each_ref().map(|reader| &reader.axes()[1]);
    let stretches = scales.stretches(all.clone()).flat_map(|stretch| biases.stretches(stretch));
    for columns in stretches.flat_map(|stretch| chunks(stretch, RUN)) {
        let (first, second) = spare.split_at_mut(spare.len() / 2);
        let affine = [(&affine[0], first), (&affine[1], second)].map(|(reader, buffer)| {
            let Range { start, end } = columns;
            let end = if reader.axes()[1].stride() == 0 { start + 1 } else { end };
            reader.read(&[lines.clone(), start..end], buffer)
        });
        let (source, steps) =
            (values.pick_columns(columns.clone()), Rescaling { affine: Some(affine), ..steps });
        kernels.rescale(Some(source), steps, results.block(0..lines.len(), columns));
    }
}
