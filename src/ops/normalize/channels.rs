//! A norm whose lines alternate in memory, as the channels of NHWC do. Vectors run across the lines,
//! so nothing is transposed. Workers divide the lines to find their statistics, and then the pixels.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use isolane_kernels::fold::Fold;
use isolane_kernels::lines::Lines;
use isolane_kernels::{ElementType, MatrixMut};

use crate::array::{Reader, Room, chunks};
use crate::base::exec::Split;
use crate::base::memory::dense_matrix;
use crate::ops::call::{Call, Division};
use crate::ops::lines::{MOST_COLUMNS, fold_lines};
use crate::{DataType, Result};

/// Workers divide the lines in cache lines of f32. Fewer than half of one are faster transposed.
const GRANULE: usize = 16;

/// The most lines whose statistics are held at a time.
const BATCH: usize = 512;

/// The time to write one output, in multiply-adds.
const WORK: usize = 6;

/// Whether the input and the output are f32 that lies so, and each line has one scale and one bias.
pub(super) fn fits(input: &Reader<'_>, affine: &[Reader<'_>; 2], output: &Division) -> bool {
    let alternates = |array: &dyn Room| {
        let (unfolding, encoding) = array.form();
        let [lines, along] = &unfolding.axes;
        let neighbours = lines.locate(0).1;
        encoding == DataType::F32.into()
            && lines.stride() == 1
            && neighbours >= GRANULE / 2
            && along.is_even()
    };
    let is_constant = |it: &Reader<'_>| it.axes()[1].is_even() && it.axes()[1].stride() == 0;
    alternates(input) && alternates(output) && affine.iter().all(is_constant)
}

pub(super) fn run(
    mut call: Call<'_, '_>,
    (input, affine): (&Reader<'_>, &[Reader<'_>; 2]),
    mut division: Division,
    options: (f32, bool),
) -> Result<()> {
    let (kernels, across) = (&call.kernels().arrays.lines, &input.transposed());
    let ([all, len], written) = (division.unfolding.size(), division.unfolding.axes[0]);
    let costs = &call.kernels().tuning.threads;
    let split = Split { granules: [4, GRANULE], channels_first: true, work_per_output: len, costs };
    // Workers that wrote neighbouring channels would take cache lines from each other.
    (division.granules, division.columns_first) = ([all, 1], true);
    let stretches = input.axes()[0].stretches(0..all).flat_map(|it| written.stretches(it));
    let mut steps = [0.0_f32; 4 * BATCH];
    for lines in stretches.flat_map(|stretch| chunks(stretch, BATCH)) {
        division.work_per_output = (WORK * lines.len()).div_ceil(all);
        let Some(context) = &mut call.context else { break };
        let matrix = dense_matrix(cast_slice_mut(&mut steps), ElementType::F32, [4, lines.len()]);
        context.for_each_tile(matrix, split, 0, &|tile, _| {
            let (first, mut steps) = (lines.start + tile.columns.start, tile.matrix.cast());
            for part in chunks(0..steps.columns(), MOST_COLUMNS) {
                let lines = first + part.start..first + part.end;
                find_steps(kernels, (across, affine), lines, options, steps.block(0..4, part));
            }
        })?;
        let steps = [0, 1, 2, 3].map(|row| &steps[row * lines.len()..][..lines.len()]);
        call.for_each_tile(&division, 0, &|mut output, _| {
            let pixels = output.tile[1].clone();
            let values = across.read(&[pixels.clone(), lines.clone()], &mut []);
            let results = output.view.transposed(&[lines.clone(), pixels]);
            kernels.rescale_columns(values, steps, results.expect("they are neighbours").cast());
        })?;
    }
    Ok(())
}

/// Writes a row each of the lines' means, factors, scales and biases.
fn find_steps(
    kernels: &Lines,
    (across, affine): (&Reader<'_>, &[Reader<'_>; 2]),
    lines: Range<usize>,
    (epsilon, has_mean): (f32, bool),
    mut steps: MatrixMut<'_, f32>,
) {
    let (len, means) = (across.axes()[0].count(), &mut [0.0; MOST_COLUMNS][..lines.len()]);
    let values = |run| across.read::<f32>(&[run, lines.clone()], &mut []);
    if has_mean {
        fold_lines(Fold::Sum, len, means, |run, sums| {
            kernels.fold_columns(Fold::Sum, values(run), sums);
        });
        means.iter_mut().for_each(|sum| *sum /= len as f32);
    }
    steps.row(0).copy_from_slice(means);
    fold_lines(Fold::Sum, len, steps.row(1), |run, sums| {
        kernels.column_squares(values(run), means, sums);
    });
    reciprocal_deviations(steps.row(1), len, epsilon);
    for (row, reader) in (2..).zip(affine) {
        let target = MatrixMut::new(steps.row(row), lines.len(), 1, 1).cast();
        reader.read_into(&[lines.clone(), 0..1], DataType::F32, target);
    }
}

/// From the sums of squares of lines of `len` values.
pub(super) fn reciprocal_deviations(sums: &mut [f32], len: usize, epsilon: f32) {
    sums.iter_mut().for_each(|sum| *sum = 1.0 / (*sum / len as f32 + epsilon).sqrt());
}
