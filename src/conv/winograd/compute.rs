//! Computes a tile of the output with a [`Winograd`] plan.

use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::gemm::Product;
use isolane_kernels::{Matrix, MatrixMut, RowTable};

use super::tiling::{Run, Tiling};
use super::{Winograd, spaced};
use crate::Element;
use crate::conv::staged::Staged;
use crate::conv::widening::Widening;
use crate::conv::window::Under;
use crate::exec::Scratch;
use crate::geometry::{Geometry, Phases, Source, Stretch};
use crate::operand::{OutputTile, Parts, PixelRun};

/// One worker's state.
struct Worker<'a, In, Out> {
    plan: &'a Winograd,
    job: &'a Staged<'a, In, Out>,
    geometry: &'a Geometry,
    widening: &'a Widening,
    /// The output channels to compute.
    channels: Range<usize>,
    slots: &'a mut [usize],
    /// A block's transformed inputs, as `[position][tile][word]`.
    inputs: &'a mut [f32],
    /// A slice's products, likewise.
    products: &'a mut [f32],
    /// A run's sums, as `[row][column][channel]`.
    sums: &'a mut [f32],
    scratch: Scratch<'a>,
}

impl Winograd {
    pub(in crate::conv) fn compute<'a, In: Element, Out: Element>(
        &'a self,
        job: &'a Staged<'a, In, Out>,
        (geometry, widening): (&'a Geometry, &'a Widening),
        mut tile: OutputTile<'_, Out>,
        mut scratch: Scratch<'a>,
    ) {
        let [slots, words @ ..] = self.buffer_lens();
        let (slots, [inputs, products, sums]) =
            (scratch.take(slots), words.map(|len| scratch.take(len)));
        let channels = tile.channels.clone();
        let mut worker = Worker {
            plan: self,
            job,
            geometry,
            widening,
            channels,
            slots,
            inputs,
            products,
            sums,
            scratch,
        };

        let tiling =
            Tiling { geometry, side: self.transforms.outputs(), pixels: tile.pixels.clone() };
        tiling.blocks(self.granule(), self.block, &mut |runs, tiles| {
            worker.compute_block(runs, tiles, &mut tile)
        });
    }
}

// Out of line, the steps are the same code for many pairs of types, and get merged.
impl<In: Element, Out: Element> Worker<'_, In, Out> {
    fn groups(&self) -> Range<usize> {
        self.channels.start / self.plan.outputs..self.channels.end.div_ceil(self.plan.outputs)
    }

    /// The words between the transformed inputs of neighbouring tiles.
    fn pitch(&self) -> usize {
        spaced(self.groups().len() * self.plan.depth)
    }

    fn compute_block(&mut self, runs: &[Run], tiles: usize, tile: &mut OutputTile<'_, Out>) {
        let mut first = 0;
        for run in runs {
            self.transform_inputs(run, first..first + run.tiles, tiles);
            first += run.tiles;
        }
        for group in self.groups() {
            for slice in self.plan.slices.iter() {
                let offset = group * self.plan.outputs;
                if !self.channels.contains(&(offset + slice.start)) {
                    continue;
                }
                self.multiply(group, &slice, tiles);
                let mut tile = tile.of_channels(offset + slice.start..offset + slice.end);
                let (biases, mut first) = (&self.plan.biases[self.plan.padded(group, &slice)], 0);
                for run in runs {
                    self.end(run, (first..first + run.tiles, tiles), biases, &mut tile);
                    first += run.tiles;
                }
            }
        }
    }

    /// Transforms the inputs of a run, which has the given `place` among a block's `tiles`.
    #[inline(never)]
    fn transform_inputs(&mut self, run: &Run, place: Range<usize>, tiles: usize) {
        let (plan, geometry, pitch) = (self.plan, self.geometry, self.pitch());
        let words = self.groups().start * plan.depth..self.groups().end * plan.depth;
        let side = plan.transforms.outputs();
        let (axes, size) = ([&geometry.y, &geometry.x], [side, run.tiles * side]);
        let phases = axes.map(Phases::of);
        let [down, across]: [Stretch; 2] = [0, 1].map(|axis| {
            let (first, phases) = (run.corner[axis], phases[axis]);
            let left = (axes[axis].output - first).div_ceil(phases.period);
            phases.stretch(axes[axis], first, left.min(size[axis]))
        });

        let (stride, positions) = (spaced(tiles * pitch), plan.transforms.positions());
        let mut target = MatrixMut::new(self.inputs, positions, tiles * pitch, stride);
        let floats = In::if_f32(self.job.input).and_then(|input| input.parts());
        let mut scratch = self.scratch.reborrow();
        let (geometry, input, padding, image, walks) = match floats {
            Some(parts) => {
                let padding = cast_slice(self.job.conv.convolver.padding());
                (*geometry, parts, padding, run.image, [down.inputs, across.inputs])
            }
            None => {
                let under =
                    Under { geometry, image: run.image, phases, stretches: [&down, &across] };
                let (dense, window) = under.stage(
                    self.job.conv,
                    self.job.input,
                    self.widening,
                    &self.channels,
                    &mut scratch,
                );
                let walks = [dense.y, dense.x].map(|axis| axis.walk(0, 1, axis.input));
                (dense, Parts::One(window), window.data, 0, walks)
            }
        };

        let mut word = words.start;
        while word < words.end {
            let source = Source::new(&input, padding, word);
            let (width, entries) = (source.pixels.columns().min(words.end - word), size[1] + 2);
            let mut table = RowTable::new(self.slots, entries);
            for step in 0..side + 2 {
                table.push_line(width, |line| {
                    let mut zeros = entries;
                    if step < walks[0].count {
                        let row = geometry.input_row(image, walks[0].position(step));
                        geometry.spans(source, row, &walks[1], |span| line.push(span));
                        zeros -= walks[1].count;
                    }
                    line.push(Matrix::repeat(&plan.zeros, zeros));
                });
            }
            let columns = place.start * pitch + word - words.start..place.end * pitch;
            plan.transforms.transform_inputs(
                &table,
                target.reborrow().pick_columns(columns),
                pitch,
            );
            word += width;
        }
    }

    /// Multiplies each position of a block's inputs by its weights for a slice.
    #[inline(never)]
    fn multiply(&mut self, group: usize, slice: &Range<usize>, tiles: usize) {
        let (plan, pitch, first) =
            (self.plan, self.pitch(), (group - self.groups().start) * self.plan.depth);
        let (positions, stride) = (plan.transforms.positions(), spaced(tiles * pitch));
        // One table serves all positions, since each of its rows reaches to the last.
        let reach = (positions - 1) * stride + plan.depth;
        let mut table = RowTable::new(self.slots, tiles);
        table.push_line(plan.depth, |line| {
            line.push(Matrix::new(&self.inputs[first..], tiles, reach, pitch))
        });

        let ((panels, place), width) =
            (plan.matrices(group, slice), plan.padded(group, slice).len());
        let weights = plan.weights[place].chunks_exact(plan.depth * width);
        let products = self.products.chunks_exact_mut(spaced(tiles * width));
        for (position, (weights, products)) in weights.zip(products).enumerate() {
            plan.gemm.run(Product {
                inputs: &table,
                input_offset: position * stride,
                zeros: &[],
                panels,
                weights: cast_slice(weights),
                biases: &plan.zeros[..width],
                prefetch: true,
                first_step: 0,
                first_column: 0,
                output: MatrixMut::new(products, tiles, slice.len(), width),
                epilogue: None,
            });
        }
    }

    /// Turns the products of a run, which has the given `place` among a block's `tiles`, into the
    /// wanted outputs.
    #[inline(never)]
    fn end(
        &mut self,
        run: &Run,
        (place, tiles): (Range<usize>, usize),
        biases: &[f32],
        tile: &mut OutputTile<'_, Out>,
    ) {
        let (transforms, geometry, width) = (self.plan.transforms, self.geometry, biases.len());
        let (side, [rows, columns]) = (transforms.outputs(), run.wanted.clone());
        let products = Matrix::new(
            self.products,
            transforms.positions(),
            tiles * width,
            spaced(tiles * width),
        );
        let row_len = run.tiles * side * width;
        transforms.transform_outputs(
            products.pick_columns(place.start * width..place.end * width),
            biases,
            MatrixMut::new(self.sums, side, row_len, row_len),
        );

        let [down, step] = [geometry.y.dilation, geometry.x.dilation].map(isize::unsigned_abs);
        for row in rows {
            let [y, x] = [run.corner[0] + row * down, run.corner[1] + columns.start * step];
            let pixels = PixelRun { first: geometry.output_index(run.image, y, x), step };
            let sums = &self.sums[row * row_len + columns.start * width..];
            let sums = Matrix::new(sums, columns.len(), tile.channels.len(), width);
            self.job.end_run(tile, pixels, sums, self.scratch.reborrow());
        }
    }
}
