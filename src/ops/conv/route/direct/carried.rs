//! Sums of `i16` inputs that can leave `i32`. They are made in passes that cannot, and each pass is
//! carried into 64-bit totals.

use isolane_kernels::{Cuts, ElementType, Epilogue, Matrix, MatrixMut};

use super::driver::Driver;
use crate::base::exec::Scratch;
use crate::ops::conv::route::job::Job;
use crate::ops::conv::route::pieces::Piece;
use crate::ops::epilogue::Int16Scaling;
use crate::tensor::{OutputTile, Target, WindowedInput};

/// A step has at most two products, each at most 2^15 times 2^7.
const STEPS_PER_PASS: usize = (i32::MAX >> 23) as usize;

/// Computes a piece, which has the windows of `input`, for all the channels of `tile`.
pub(super) fn compute_cut(
    (job, scaling): (&Job<'_>, &Int16Scaling),
    tile: &mut OutputTile<'_>,
    (driver, piece, input): (&Driver, Piece, &WindowedInput<'_>),
    mut scratch: Scratch<'_>,
) {
    let (kernels, channels) = (job.setup.backend.kernels(), tile.channels.clone());
    let [rows, columns] = [piece.len(), channels.len()];
    let mut sums = scratch.take_matrix(ElementType::F32, [rows, columns]);
    let mut totals = MatrixMut::new(scratch.take(rows * columns), rows, columns, columns);
    kernels
        .transpose
        .copy(Matrix::repeat(&scaling.offsets[channels.clone()], rows), totals.reborrow());
    let depth = match driver {
        Driver::Gemm(gemm) => gemm.depth(),
        Driver::Int16Depthwise(depthwise) => depthwise.taps(),
        Driver::Depthwise(depthwise) => depthwise.taps(),
    };
    for steps in Cuts::at_most(depth, 1, STEPS_PER_PASS).iter() {
        if steps.start > 0 {
            let multipliers = &scaling.multipliers[channels.clone()];
            kernels.int16.carry(sums.reborrow().cast(), multipliers, totals.reborrow());
        }
        let (channels, output) = (channels.clone(), sums.reborrow());
        let target = Target { pixels: 0..rows, channels, output, epilogue: Epilogue::NONE };
        match driver {
            Driver::Gemm(gemm) => gemm.compute_steps((input, steps), target, scratch.reborrow()),
            Driver::Int16Depthwise(depthwise) => {
                depthwise.compute((input, steps), target, scratch.reborrow())
            }
            Driver::Depthwise(_) => unreachable!("it sums in f32, so it is never planned for i16"),
        }
    }
    let (sums, totals) = (sums.into_const().cast(), totals.into_const());
    for (run, rows) in piece.runs() {
        let parts = (sums.block(rows.clone(), 0..columns), totals.block(rows, 0..columns));
        tile.write(&kernels.transpose, run, scratch.reborrow(), |output, _| {
            scaling.finish_totals(kernels, parts, channels.clone(), output);
        });
    }
}
