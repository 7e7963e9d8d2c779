//! Runs a driver through the workspace, for all that its kernels cannot read or write in place.
//!
//! ```text
//! for each piece of the tile, a grid of pixels of one phase that fits in L2:
//!     stage the patch under it, unless the driver reads the input where it lies
//!     for each cut of the channels, usually just one:
//!         have the driver sum it
//!         finish the sums into the output, transposing them if that is NCHW
//! ```

use isolane_kernels::{ElementType, Epilogue, Matrix};

use super::driver::{Driver, Phase};
use super::{Direct, carried};
use crate::base::exec::Scratch;
use crate::ops::conv::route::job::Job;
use crate::ops::conv::route::patch::{Patch, Widening};
use crate::ops::conv::route::pieces::Piece;
use crate::tensor::geometry::{Embedding, Rectangle, rectangles};
use crate::tensor::{OutputTile, Target, WindowedInput};

impl Direct {
    pub(super) fn compute_staged(
        &self,
        job: &Job<'_>,
        mut tile: OutputTile<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let [_, height, width, _] = job.placement.output_shape(0);
        for rectangle in rectangles([height, width], tile.pixels.clone()) {
            self.fill_gaps(job, &mut tile, &rectangle, scratch.reborrow());
            for phase in &self.phases {
                self.compute_phase(job, &mut tile, (phase, &rectangle), scratch.reborrow());
            }
        }
    }

    /// Computes the outputs that no tap reaches, if there are any. It must come before the phases.
    pub(crate) fn fill_gaps(
        &self,
        job: &Job<'_>,
        tile: &mut OutputTile<'_>,
        rectangle: &Rectangle,
        mut scratch: Scratch<'_>,
    ) {
        let Some(biases) = &self.gap_biases else { return };
        for cut in self.driver().cuts(tile.channels.clone(), self.piece.channels) {
            let part = &mut tile.of_channels(cut);
            self.fill_with_biases(job, part, (rectangle, biases), scratch.reborrow());
        }
    }

    pub(crate) fn compute_phase(
        &self,
        job: &Job<'_>,
        tile: &mut OutputTile<'_>,
        (phase, rectangle): (&Phase, &Rectangle),
        mut scratch: Scratch<'_>,
    ) {
        self.piece.pieces(job.placement, phase.taps, rectangle, &mut |piece, patch| {
            self.compute_piece(job, tile, (phase, piece, patch), scratch.reborrow());
        });
    }

    fn compute_piece(
        &self,
        job: &Job<'_>,
        tile: &mut OutputTile<'_>,
        (phase, piece, patch): (&Phase, Piece, Patch<'_>),
        mut scratch: Scratch<'_>,
    ) {
        let reads_in_place = phase.widening.changes_nothing(&job.setup.layer)
            && match &phase.driver {
                Driver::Gemm(gemm) => !gemm.joins_taps,
                // It takes only the whole of a stack.
                Driver::Depthwise(_) | Driver::Int16Depthwise(_) => !job.input.input.is_stacked(),
            };
        let in_place =
            reads_in_place.then(|| job.windowed(patch.geometry_in_place())?.in_words()).flatten();
        // Either way the windows are just those of the piece, in each image that there is.
        let (input, first) = match in_place {
            Some(input) => (input, patch.image * piece.len()),
            None => (patch.stage(job, &phase.widening, &tile.channels, &mut scratch), 0),
        };
        for cut in phase.driver.cuts(tile.channels.clone(), self.piece.channels) {
            compute_cut(
                job,
                &mut tile.of_channels(cut),
                (phase, piece),
                (&input, first),
                scratch.reborrow(),
            );
        }
    }

    /// Gives every pixel what those that no tap reaches must have. The phases overwrite the others.
    fn fill_with_biases(
        &self,
        job: &Job<'_>,
        tile: &mut OutputTile<'_>,
        (rectangle, biases): (&Rectangle, &[f32]),
        mut scratch: Scratch<'_>,
    ) {
        let (biases, most) = (&biases[tile.channels.clone()], self.piece.outputs);
        for y in rectangle.rows.clone() {
            for x in rectangle.columns.clone().step_by(most) {
                let count = (rectangle.columns.end - x).min(most);
                let corner = [y, x].map(|first| Embedding { first, step: 1 });
                let piece = Piece::new(job.placement, rectangle.image, corner, [1, count]);
                finish(job, tile, piece, Matrix::repeat(biases, count), scratch.reborrow());
            }
        }
    }
}

/// Computes a piece for all the channels of `tile`. Its windows are those of `input` from `first` on.
fn compute_cut(
    job: &Job<'_>,
    tile: &mut OutputTile<'_>,
    (phase, piece): (&Phase, Piece),
    (input, first): (&WindowedInput<'_>, usize),
    mut scratch: Scratch<'_>,
) {
    let (setup, channels) = (job.setup, tile.channels.clone());
    if let Some(scaling) = setup.epilogue.carried() {
        return carried::compute_cut((job, scaling), tile, (&phase.driver, piece, input), scratch);
    }
    // Tiles can finish their own sums. Each run is a pass over the weights, so it must be long.
    let shortest = piece.len().min(setup.backend.tuning().staging.pixels_per_pass);
    let is_f32 = setup.output == ElementType::F32;
    let can_finish = match &phase.driver {
        Driver::Gemm(gemm) => {
            gemm.finishes_as(setup.output) && piece.runs().all(|(run, _)| run.count >= shortest)
        }
        Driver::Depthwise(_) => is_f32 && piece.runs().nth(1).is_none(),
        Driver::Int16Depthwise(_) => false,
    };
    let curve = phase.driver.leftover_curve(setup, input);
    if can_finish
        && (is_f32 || curve.is_none())
        && let Ok(epilogue) = setup.epilogue.in_tiles(channels.clone(), None)
    {
        for (run, rows) in piece.runs() {
            let mut scratch = scratch.reborrow();
            let epilogue = Epilogue {
                residual: job.residual(run, channels.clone(), &mut scratch),
                curve: epilogue.curve.filter(|_| curve.is_none()),
                ..epilogue
            };
            let (pixels, channels) = (first + rows.start..first + rows.end, channels.clone());
            let kernels = setup.backend.kernels();
            tile.write(&kernels.transpose, run, scratch, |mut output, scratch| {
                let target = Target { pixels, channels, output: output.reborrow(), epilogue };
                phase.driver.compute(input, target, scratch);
                if let Some(curve) = curve {
                    kernels.convert.apply_curve(curve, output.cast());
                }
            });
        }
        return;
    }

    let mut sums = scratch.take_matrix(ElementType::F32, [piece.len(), channels.len()]);
    let (pixels, output) = (first..first + piece.len(), sums.reborrow());
    let target = Target { pixels, channels: channels.clone(), output, epilogue: Epilogue::NONE };
    phase.driver.compute(input, target, scratch.reborrow());
    let mut sums = sums.cast::<f32>();
    // Integers that were summed in f32 become the i32 that every int8 epilogue takes.
    if let Widening::Float(_) = phase.widening {
        for row in 0..sums.rows() {
            sums.row(row).iter_mut().for_each(|sum| *sum = bytemuck::cast(*sum as i32));
        }
    }
    setup.epilogue.add_late_biases(&mut sums, channels);
    finish(job, tile, piece, sums.into_const(), scratch);
}

/// Finishes the sums of a piece, and puts the results in their places in the tile.
fn finish(
    job: &Job<'_>,
    tile: &mut OutputTile<'_>,
    piece: Piece,
    sums: Matrix<'_, f32>,
    mut scratch: Scratch<'_>,
) {
    for (run, rows) in piece.runs() {
        job.finish(tile, run, sums.pick_rows(rows.start, 1, rows.len()), scratch.reborrow());
    }
}
