//! Computes a tile of the output.

use std::ops::Range;

use isolane_kernels::local::{Across, Offsets, Product, Upcoming};
use isolane_kernels::{Matrix, MatrixMut};

use super::Plan;
use super::packing::Block;
use crate::base::exec::Scratch;
use crate::tensor::geometry::{Rectangle, rectangles};
use crate::tensor::{AnyInput, BatchTile, OutputTile, PixelRun, Reader};

/// One worker's state.
struct Worker<'a, 't> {
    plan: &'a Plan,
    input: Reader<'a>,
    residual: Option<Reader<'a>>,
    tile: BatchTile<'t>,
    /// Those that share this pass over the weights.
    images: Range<usize>,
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
        tile: BatchTile<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let ([y, x], batch, claimed) = (self.layer.axes, tile.batch, tile.pixels.clone());
        let offsets = scratch.take(self.layer.depth());
        let [patches, sums, pixels] = self.buffer_lens().map(|len| scratch.take(len));
        let mut worker = Worker {
            plan: self,
            input: Reader::new(input),
            residual: residual.map(Reader::new),
            tile,
            images: 0..0,
            patches,
            sums,
            pixels,
            scratch: scratch.reborrow(),
        };
        for first in (0..batch).step_by(self.images) {
            worker.images = first..batch.min(first + self.images);
            for wanted in rectangles([y.pixels, x.pixels], claimed.clone()) {
                for cells in self.packing.strips(x.cells_of(&wanted.columns)) {
                    worker.sweep(&wanted, cells, offsets);
                }
            }
        }
    }
}

impl Worker<'_, '_> {
    /// Goes down some `cells` of one strip, and computes what is wanted of them.
    fn sweep(&mut self, wanted: &Rectangle, cells: Range<usize>, offsets: &mut [usize]) {
        let (plan, [y, x]) = (self.plan, self.plan.layer.axes);
        let (lines, columns) = (y.cells_of(&wanted.rows), x.pixels_in(&cells, &wanted.columns));
        // A tile has all the channels, unless a cell is one pixel.
        let sums = self.tile.channels.start..self.tile.channels.end * x.cell;
        for line in lines.clone() {
            self.stage([lines.start, line], &cells);
            plan.patch.offsets(&plan.layer, &plan.row_offsets, line - lines.start, offsets);
            let offsets = Offsets::new(offsets);
            for row in y.pixels_in(&(line..line + 1), &wanted.rows) {
                let block = Block { row, cells: cells.clone(), sums: sums.clone() };
                let upcoming = self.upcoming(line, &block, &columns);
                self.sum(&block, offsets, upcoming);
                self.images.clone().for_each(|image| self.finish(image, &block, &columns));
            }
        }
    }

    /// Brings each image's patch to the second of these rows of cells, in a sweep from the first.
    fn stage(&mut self, lines: [usize; 2], cells: &Range<usize>) {
        let (plan, kernels) = (self.plan, &self.plan.backend.kernels().transpose);
        let patches = self.patches.chunks_exact_mut(plan.patch_pitch());
        for (image, planes) in self.images.clone().zip(patches) {
            let scratch = self.scratch.reborrow();
            plan.patch.stage(kernels, (&self.input, image), (lines, cells), planes, scratch);
        }
    }

    /// What to prefetch in the first image while `block` is summed: the inputs that the row of cells
    /// below `line` adds, and if there is room the block's own outputs.
    fn upcoming(&mut self, line: usize, block: &Block, columns: &Range<usize>) -> [Upcoming; 2] {
        let (image, width) = (self.images.start, self.plan.layer.axes[1].pixels);
        let first = block.row * width + columns.start - self.tile.pixels.start;
        let OutputTile { matrix, is_planar, .. } = self.tile.image(image);
        let outputs = (!is_planar).then(|| matrix.into_const().pick_rows(first, 1, columns.len()));
        let inputs = self.plan.patch.upcoming((&self.input, image), line, &block.cells);
        let mut all = inputs.chain(outputs.map(Upcoming::of));
        [(); 2].map(|()| all.next().unwrap_or_default())
    }

    fn sum(&mut self, block: &Block, offsets: Offsets<'_>, upcoming: [Upcoming; 2]) {
        let (plan, pitch, images) = (self.plan, self.plan.patch_pitch(), self.images.len());
        let biases = plan.biases.of(&plan.packing, block);
        let (rows, columns) = (biases.rows(), biases.columns());
        plan.backend.kernels().local.run(Product {
            across: plan.packing.across,
            inputs: Matrix::new(self.patches, images, pitch, pitch),
            offsets,
            weights: plan.weights.of(&plan.packing, block),
            biases,
            sums: MatrixMut::new(self.sums, images * rows, columns, columns),
            upcoming,
        });
    }

    /// Turns the sums of `block` in one image into some columns of its row.
    fn finish(&mut self, image: usize, block: &Block, columns: &Range<usize>) {
        let (plan, kernels, x) = (self.plan, self.plan.backend.kernels(), self.plan.layer.axes[1]);
        let (cells, per_cell) = (block.cells.len(), block.sums.len());
        let mut sums = &self.sums[(image - self.images.start) * cells * per_cell..];
        if plan.packing.across == Across::Pixels && per_cell > 1 {
            let by_pixels = MatrixMut::new(self.pixels, cells, per_cell, per_cell);
            kernels.transpose.run(Matrix::new(sums, per_cell, cells, cells), by_pixels);
            sums = self.pixels;
        }

        let (channels, count) = (self.tile.channels.clone(), columns.len());
        let (skipped, len) =
            (columns.start + x.cropped - block.cells.start * x.cell, channels.len());
        let sums = Matrix::new(&sums[skipped * len..], count, len, len);
        let first = image * self.tile.area + block.row * x.pixels + columns.start;
        let (run, mut scratch) = (PixelRun { first, step: 1, count }, self.scratch.reborrow());
        let residual = (self.residual.as_ref()).map(|residual| {
            residual.pixels(&kernels.transpose, run, channels.clone(), &mut scratch)
        });
        self.tile.image(image).write(&kernels.transpose, run, scratch, |output, _| {
            plan.epilogue.finish(kernels, (sums, channels), residual, output);
        });
    }
}
