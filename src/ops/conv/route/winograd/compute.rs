//! Computes a tile of the output with a [`Winograd`] plan.

use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::gemm::Product;
use isolane_kernels::{AnyMatrixMut, ElementType, Matrix, MatrixMut, RowTable};

use super::Winograd;
use super::tiling::{TileRow, Tiling};
use crate::base::exec::Scratch;
use crate::base::memory::spaced;
use crate::ops::conv::route::job::Job;
use crate::ops::conv::route::patch::{Patch, Widening};
use crate::tensor::geometry::{Geometry, Strands, Stretch, Triple};
use crate::tensor::{OutputTile, PixelRun};

/// One worker's state.
struct Worker<'a> {
    plan: &'a Winograd,
    job: &'a Job<'a>,
    geometry: &'a Geometry,
    /// The output channels to compute.
    channels: Range<usize>,
    slots: &'a mut [usize],
    /// A block's transformed inputs, as `[position][tile][pair][word]`.
    inputs: &'a mut [f32],
    /// A slice's products, likewise.
    products: &'a mut [f32],
    /// The sums of a row of tiles, as `[row][column][channel]`.
    sums: &'a mut [f32],
    scratch: Scratch<'a>,
}

impl Winograd {
    pub(crate) fn compute(
        &self,
        job: &Job<'_>,
        mut tile: OutputTile<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (geometry, _) = &job.placement.phase(self.taps);
        let [slots, words @ ..] = self.buffer_lens();
        let (slots, [inputs, products, sums]) =
            (scratch.take(slots), words.map(|len| scratch.take(len)));
        let channels = tile.channels.clone();
        let mut worker =
            Worker { plan: self, job, geometry, channels, slots, inputs, products, sums, scratch };

        let (sides, pixels) = (self.transforms.outputs(), tile.pixels.clone());
        let tiling = Tiling { geometry, sides, tiles_per_row: self.tiles_per_row, pixels };
        tiling.blocks(self.granule(), self.tiles_per_block, &mut |rows, tiles| {
            worker.compute_block(rows, tiles, &mut tile)
        });
    }
}

impl Worker<'_> {
    fn groups(&self) -> Range<usize> {
        self.channels.start / self.plan.shape.outputs
            ..self.channels.end.div_ceil(self.plan.shape.outputs)
    }

    /// The words that a tile has for each position and pair.
    fn words(&self) -> usize {
        self.groups().len() * self.plan.shape.inputs
    }

    /// The words between the transformed inputs of neighbouring tiles.
    fn pitch(&self) -> usize {
        spaced(self.plan.pairs.len() * self.words())
    }

    fn compute_block(&mut self, rows: &[TileRow], tiles: usize, tile: &mut OutputTile<'_>) {
        let mut first = 0;
        for tile_row in rows {
            self.transform_inputs(tile_row, first..first + tile_row.tiles, tiles);
            first += tile_row.tiles;
        }
        for group in self.groups() {
            for slice in self.plan.slices.iter() {
                let offset = group * self.plan.shape.outputs;
                if !self.channels.contains(&(offset + slice.start)) {
                    continue;
                }
                self.multiply(group, &slice, tiles);
                let mut tile = tile.of_channels(offset + slice.start..offset + slice.end);
                let (biases, mut first) = (self.plan.biases_of(group, &slice), 0);
                for tile_row in rows {
                    self.finish(
                        tile_row,
                        (first..first + tile_row.tiles, tiles),
                        biases,
                        &mut tile,
                    );
                    first += tile_row.tiles;
                }
            }
        }
    }

    /// Transforms the inputs of a row of tiles, which has the given `place` among a block's `tiles`.
    fn transform_inputs(&mut self, tile_row: &TileRow, place: Range<usize>, tiles: usize) {
        let (plan, geometry, pitch) = (self.plan, self.geometry, self.pitch());
        let words = self.groups().start * plan.shape.inputs..self.groups().end * plan.shape.inputs;
        let [rows, columns] = plan.transforms.outputs();
        let (axes, size) = ([&geometry.y, &geometry.x], [rows, tile_row.tiles * columns]);
        let strands = axes.map(Strands::of);
        let [down, across]: [Stretch; 2] = [0, 1].map(|axis| {
            let (first, strands) = (tile_row.corner[axis], strands[axis]);
            let left = (axes[axis].output - first).div_ceil(strands.period);
            strands.stretch(axes[axis], first, left.min(size[axis]))
        });

        let (stride, positions) = (spaced(tiles * pitch), plan.transforms.positions());
        let mut target = MatrixMut::new(self.inputs, positions, tiles * pitch, stride);
        let mut scratch = self.scratch.reborrow();
        let patch = Patch { geometry, image: tile_row.image, strands, stretches: [&down, &across] };
        let in_place =
            matches!(plan.widening, Widening::None).then(|| self.job.windowed(*geometry));
        let (input, image, corner, periods) = match in_place.flatten() {
            Some(input) => {
                (input, tile_row.image, tile_row.corner, strands.map(|each| each.period))
            }
            None => (
                patch.stage(self.job, &plan.widening, &self.channels, &mut scratch),
                0,
                [0; 2],
                [1; 2],
            ),
        };

        let (geometry, [lines, entries]) = (&input.geometry, plan.transforms.inputs());
        let entries = entries + size[1] - columns;
        for (number, pair) in plan.pairs.iter().enumerate() {
            // The inputs that the pair's taps meet. Any others of a tile are zeros.
            let walks = [(0, &geometry.y, &down), (1, &geometry.x, &across)].map(
                |(index, axis, stretch)| {
                    let Triple { first, count, .. } = pair[index];
                    let step = axis.stride.saturating_mul(periods[index]);
                    axis.walk(axis.position(corner[index], first), step, stretch.count + count - 1)
                },
            );
            let [top, left] = [pair[0].positions.start, pair[1].positions.start];
            let mut word = words.start;
            while word < words.end {
                let source = input.source(word);
                let width = source.pixels.columns().min(words.end - word);
                // The same input of the next tile.
                let ahead = (walks[1].step.wrapping_mul(source.pixels.stride()))
                    .wrapping_mul(columns * size_of::<f32>());
                let mut table = RowTable::new(self.slots, entries);
                for step in (0..lines).map(|line| line.wrapping_sub(top)) {
                    table.push_line(width, |line| {
                        let mut zeros = entries;
                        if step < walks[0].count {
                            let row = input.row([image, word], walks[0].position(step));
                            line.push(Matrix::repeat(&plan.zeros, left));
                            geometry.spans(source, row, &walks[1], |span| line.push(span));
                            zeros -= left + walks[1].count;
                        }
                        line.push(Matrix::repeat(&plan.zeros, zeros));
                    });
                }
                let first = place.start * pitch + number * words.len() + word - words.start;
                let target = target.reborrow().pick_columns(first..place.end * pitch);
                plan.transforms.transform_inputs(&table, target, [pitch, ahead]);
                word += width;
            }
        }
    }

    /// Multiplies a block's inputs by the weights of a slice, and adds up each position's products.
    fn multiply(&mut self, group: usize, slice: &Range<usize>, tiles: usize) {
        let (plan, pitch, words, inputs) =
            (self.plan, self.pitch(), self.words(), self.plan.shape.inputs);
        let (first, stride) = ((group - self.groups().start) * inputs, spaced(tiles * pitch));
        // One table serves all products, since each of its rows reaches to the last.
        let reach =
            (plan.transforms.positions() - 1) * stride + (plan.pairs.len() - 1) * words + inputs;
        let mut table = RowTable::new(self.slots, tiles);
        table.push_line(inputs, |line| {
            line.push(Matrix::new(&self.inputs[first..], tiles, reach, pitch))
        });

        let ((panels, place), width) =
            (plan.matrices(group, slice), plan.biases_of(group, slice).len());
        let columns = slice.len().next_multiple_of(plan.gemm.lanes());
        let weights =
            cast_slice::<u8, u32>(plan.weights.bytes())[place].chunks_exact(inputs * columns);
        for position in &plan.empty_positions {
            self.products[position * spaced(tiles * width)..][..tiles * width].fill(0.0);
        }
        let (lookahead, mut last) = (plan.granule() * pitch * size_of::<f32>(), None);
        for (&[position, pair], weights) in plan.products.iter().zip(weights) {
            let products = &mut self.products[position * spaced(tiles * width)..];
            plan.gemm.run(Product {
                inputs: &table,
                input_offset: position * stride + pair * words,
                zeros: &[],
                panels,
                weights: cast_slice(weights),
                biases: &plan.zeros[..columns],
                prefetch: true,
                lookahead,
                first_step: 0,
                resumes: last.replace(position) == Some(position),
                first_column: 0,
                output: AnyMatrixMut::new(
                    MatrixMut::new(products, tiles, slice.len(), width),
                    ElementType::F32,
                ),
                epilogue: None,
                room: &mut [],
            });
        }
    }

    /// Turns the products of a row of tiles, which has the given `place` among a block's `tiles`, into the
    /// wanted outputs.
    fn finish(
        &mut self,
        tile_row: &TileRow,
        (place, tiles): (Range<usize>, usize),
        biases: &[f32],
        tile: &mut OutputTile<'_>,
    ) {
        let (transforms, geometry, width) = (self.plan.transforms, self.geometry, biases.len());
        let (sides, [rows, columns]) = (transforms.outputs(), tile_row.wanted.clone());
        let products = Matrix::new(
            self.products,
            transforms.positions(),
            tiles * width,
            spaced(tiles * width),
        );
        let row_len = tile_row.tiles * sides[1] * width;
        transforms.transform_outputs(
            products.pick_columns(place.start * width..place.end * width),
            biases,
            MatrixMut::new(self.sums, sides[0], row_len, row_len),
        );

        let [down, step] = [&geometry.y, &geometry.x].map(|axis| Strands::of(axis).period);
        for row in rows {
            let [y, x] =
                [tile_row.corner[0] + row * down, tile_row.corner[1] + columns.start * step];
            let (first, count) = (geometry.output_index(tile_row.image, y, x), columns.len());
            let sums = &mut self.sums[row * row_len + columns.start * width..];
            let mut sums = MatrixMut::new(sums, count, tile.channels.len(), width);
            self.job.setup.epilogue.add_late_biases(&mut sums, tile.channels.clone());
            self.job.finish(
                tile,
                PixelRun { first, step, count },
                sums.into_const(),
                self.scratch.reborrow(),
            );
        }
    }
}
