//! Computes a tile of the output.

use std::ops::Range;

use isolane_kernels::local::{Across, Offsets, Product};
use isolane_kernels::{Matrix, MatrixMut};

use super::Plan;
use super::packing::Block;
use crate::base::exec::Scratch;
use crate::tensor::geometry::{Rectangle, rectangles};
use crate::tensor::{AnyInput, BatchTile, PixelRun, Reader};

/// One worker's state.
struct Worker<'a> {
    plan: &'a Plan,
    input: Reader<'a>,
    residual: Option<Reader<'a>>,
    offsets: Offsets<'a>,
    patches: &'a mut [f32],
    /// The sums of a row in each image, as the kernels leave them, and one image's by pixels.
    sums: &'a mut [f32],
    pixels: &'a mut [f32],
    scratch: Scratch<'a>,
}

impl Plan {
    pub(super) fn compute(
        &self,
        (input, residual): (AnyInput<'_>, Option<AnyInput<'_>>),
        mut tile: BatchTile<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let [patches, sums, pixels] = self.buffer_lens().map(|len| scratch.take(len));
        let mut worker = Worker {
            plan: self,
            input: Reader::new(input),
            residual: residual.map(Reader::new),
            offsets: Offsets::new(&self.offsets),
            patches,
            sums,
            pixels,
            scratch: scratch.reborrow(),
        };
        let [y, x] = self.layer.axes;
        // A tile has all the channels, unless a cell is one pixel.
        let sums = tile.channels.start..tile.channels.end * x.cell;
        for images in pieces(0..tile.batch, self.images) {
            for wanted in rectangles([y.pixels, x.pixels], tile.pixels.clone()) {
                for block in self.packing.blocks(x.cells_of(&wanted.columns), sums.clone()) {
                    for cells in pieces(y.cells_of(&wanted.rows), self.patch.height()) {
                        worker.compute_piece(&images, (&cells, &block), &wanted, &mut tile);
                    }
                }
            }
        }
    }
}

fn pieces(all: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let end = all.end;
    all.step_by(most).map(move |first| first..end.min(first + most))
}

impl Worker<'_> {
    /// Computes what is wanted of `block` in some rows of cells.
    fn compute_piece(
        &mut self,
        images: &Range<usize>,
        (cells, block): (&Range<usize>, &Block),
        wanted: &Rectangle,
        tile: &mut BatchTile<'_>,
    ) {
        let (plan, [y, x]) = (self.plan, self.plan.layer.axes);
        let kernels = &plan.backend.kernels().transpose;
        for (image, patch) in images.clone().zip(self.patches.chunks_exact_mut(plan.patch_pitch()))
        {
            let (source, scratch) = ((&self.input, image), self.scratch.reborrow());
            plan.patch.stage(kernels, source, [cells, &block.cells], patch, scratch);
        }

        let columns = x.pixels_in(&block.cells, &wanted.columns);
        for row in y.pixels_in(cells, &wanted.rows) {
            self.sum(images.len(), y.locate(row).0 - cells.start, row, block);
            for (slot, image) in images.clone().enumerate() {
                self.finish((slot, block), (image, row, &columns), tile);
            }
        }
    }

    /// Sums `block` in an output row, whose windows start at `line` of the patches.
    fn sum(&mut self, images: usize, line: usize, row: usize, block: &Block) {
        let (plan, pitch) = (self.plan, self.plan.patch_pitch());
        let biases = plan.biases.of(&plan.packing, row, block);
        let patches = Matrix::new(self.patches, images, pitch, pitch);
        plan.backend.kernels().local.run(Product {
            across: plan.packing.across,
            inputs: patches.pick_columns(line * plan.patch.row_len()..pitch),
            offsets: self.offsets,
            weights: plan.packing.weights(&plan.weights, row, block),
            lookahead: plan.backend.tuning().local.lookahead,
            biases,
            sums: MatrixMut::new(
                self.sums,
                images * biases.rows(),
                biases.columns(),
                biases.columns(),
            ),
        });
    }

    /// Turns the sums of `block` in one of the staged images into some columns of an output row.
    fn finish(
        &mut self,
        (slot, block): (usize, &Block),
        (image, row, columns): (usize, usize, &Range<usize>),
        tile: &mut BatchTile<'_>,
    ) {
        let (plan, kernels, x) = (self.plan, self.plan.backend.kernels(), self.plan.layer.axes[1]);
        let (cells, per_cell) = (block.cells.len(), block.sums.len());
        let mut sums = &self.sums[slot * cells * per_cell..];
        if plan.packing.across == Across::Pixels && per_cell > 1 {
            let by_pixels = MatrixMut::new(self.pixels, cells, per_cell, per_cell);
            kernels.transpose.run(Matrix::new(sums, per_cell, cells, cells), by_pixels);
            sums = self.pixels;
        }

        let (channels, count) = (tile.channels.clone(), columns.len());
        let skipped = columns.start + x.cropped - block.cells.start * x.cell;
        let sums =
            Matrix::new(&sums[skipped * channels.len()..], count, channels.len(), channels.len());
        let first = image * tile.area + row * x.pixels + columns.start;
        let (run, mut scratch) = (PixelRun { first, step: 1, count }, self.scratch.reborrow());
        let residual = (self.residual.as_ref()).map(|residual| {
            residual.pixels(&kernels.transpose, run, channels.clone(), &mut scratch)
        });
        tile.image(image).write(&kernels.transpose, run, scratch, |output, _| {
            plan.epilogue.finish(kernels, (sums, channels), residual, output);
        });
    }
}
