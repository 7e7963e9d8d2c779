//! Runs a driver through the workspace, for all that its kernels cannot read or write in place.
//!
//! ```text
//! for each piece of the tile, a grid of pixels of one phase that fits in L2:
//!     stage the input under it, unless it is f32 NHWC
//!     have the driver sum it
//!     end the sums into the output, transposing them if that is NCHW
//! ```

use std::ops::Range;

use isolane_kernels::{Code, Epilogue, Matrix, MatrixMut};

use super::driver::Task;
use super::widening::Widening;
use super::window::Under;
use super::{Conv2d, Conv2dBuilder, Phase, Placement};
use crate::exec::Scratch;
use crate::geometry::{Embedding, Geometry, Phases, Rectangle, rectangles};
use crate::memory::L2_BUDGET;
use crate::operand::{OutputTile, Parts, PixelRun};
use crate::{Element, Input};

/// The size of a layer's pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct Staging {
    /// The most output pixels.
    pub(super) outputs: usize,
    /// The most input pixels under them.
    pub(super) inputs: usize,
}

impl Staging {
    pub(super) fn new(layer: &Conv2dBuilder) -> Self {
        // Each piece reads all the weights, so even the widest layer needs a few tiles of pixels.
        let outputs =
            (L2_BUDGET / size_of::<f32>() / layer.inputs.max(layer.outputs)).clamp(24, 2048);
        Self { outputs, inputs: (3 * outputs).saturating_add(layer.window.taps()) }
    }

    /// The bytes for a piece's sums, and for its residual and result in NHWC.
    pub(super) fn ending_bytes<Out>(&self, layer: &Conv2dBuilder) -> usize {
        let len = self.outputs.saturating_mul(layer.outputs);
        Scratch::bytes::<Out>(len).saturating_mul(2).saturating_add(Scratch::bytes::<f32>(len))
    }

    /// The most rows and columns in a piece of a grid of this size. Wide pieces copy fastest, and a
    /// few rows share most of their inputs.
    fn piece(&self, phases: [Phases; 2], size: [usize; 2]) -> [usize; 2] {
        let rows =
            size[0].min(4).min(phases[0].outputs_within(self.inputs / phases[1].inputs_under(1)));
        let columns = phases[1].outputs_within(self.inputs / phases[0].inputs_under(rows));
        let columns = columns.min(self.outputs / rows).min(size[1]);
        let rows = phases[0].outputs_within(self.inputs / phases[1].inputs_under(columns));
        [rows.min(self.outputs / columns), columns]
    }
}

/// One run of a layer.
pub(super) struct Staged<'a, In, Out> {
    pub(super) conv: &'a Conv2d<In, Out>,
    pub(super) placement: Placement,
    pub(super) input: Input<'a, In>,
    pub(super) residual: Option<Input<'a, Out>>,
}

/// A grid of output pixels in one image.
#[derive(Clone, Copy)]
struct Piece {
    /// The top left pixel.
    first: usize,
    size: [usize; 2],
    /// The output pixels from one to the next down, and across.
    steps: [usize; 2],
}

impl Piece {
    fn len(self) -> usize {
        self.size[0] * self.size[1]
    }

    /// Its pixels in runs, each with its place in the piece.
    fn runs(self) -> impl Iterator<Item = (PixelRun, Range<usize>)> {
        let ([rows, columns], [down, step]) = (self.size, self.steps);
        let [runs, len] =
            if down == columns.saturating_mul(step) { [1, self.len()] } else { [rows, columns] };
        (0..runs).map(move |run| {
            (PixelRun { first: self.first + run * down, step }, run * len..(run + 1) * len)
        })
    }
}

impl<In: Element, Out: Element> Staged<'_, In, Out> {
    pub(super) fn compute(&self, mut tile: OutputTile<'_, Out>, mut scratch: Scratch<'_>) {
        let [_, height, width, _] = self.placement.output_shape(0);
        for rectangle in rectangles([height, width], tile.pixels.clone()) {
            if let Some(bias) = &self.conv.bias_of_gaps {
                self.fill_with_bias(&mut tile, &rectangle, bias, scratch.reborrow());
            }
            for phase in &self.conv.phases {
                self.compute_phase(&mut tile, &rectangle, phase, scratch.reborrow());
            }
        }
    }

    fn compute_phase(
        &self,
        tile: &mut OutputTile<'_, Out>,
        rectangle: &Rectangle,
        phase: &Phase,
        mut scratch: Scratch<'_>,
    ) {
        let (geometry, embeddings) = self.placement.phase(phase.taps);
        let (rows, columns) =
            (embeddings[0].within(&rectangle.rows), embeddings[1].within(&rectangle.columns));
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        let phases = [&geometry.y, &geometry.x].map(Phases::of);
        let grid =
            [rows.len().div_ceil(phases[0].period), columns.len().div_ceil(phases[1].period)];
        let most = self.conv.staging.piece(phases, grid);
        for down in phases[0].stretches(&geometry.y, rows, most[0]) {
            for across in phases[1].stretches(&geometry.x, columns.clone(), most[1]) {
                let under = Under {
                    geometry: &geometry,
                    image: rectangle.image,
                    phases,
                    stretches: [&down, &across],
                };
                let placed = [0, 1].map(|axis| Embedding {
                    first: embeddings[axis].first
                        + under.stretches[axis].first * embeddings[axis].step,
                    step: embeddings[axis].step.saturating_mul(phases[axis].period),
                });
                let piece = self.piece(rectangle.image, placed, [down.count, across.count]);
                let mut scratch = scratch.reborrow();
                let mut sums = scratch.take_matrix(piece.len(), tile.channels.len());
                self.sum(phase, under, tile.channels.clone(), sums.reborrow(), scratch.reborrow());
                self.end(tile, piece, sums.as_const(), scratch);
            }
        }
    }

    /// Has the driver fill `sums`, which have a row for each pixel of the piece.
    fn sum(
        &self,
        phase: &Phase,
        under: Under<'_>,
        channels: Range<usize>,
        mut sums: MatrixMut<'_, f32>,
        mut scratch: Scratch<'_>,
    ) {
        let (geometry, input, padding, image) = match In::if_f32(self.input)
            .and_then(|input| input.parts())
        {
            Some(parts) => {
                let [y, x] = [(0, &under.geometry.y), (1, &under.geometry.x)]
                    .map(|(index, axis)| under.stretches[index].axis(axis, under.phases[index]));
                (
                    Geometry { y, x, ..*under.geometry },
                    parts,
                    bytemuck::cast_slice(self.conv.convolver.padding()),
                    under.image,
                )
            }
            None => {
                let (geometry, window) =
                    under.stage(self.conv, self.input, &phase.widening, &channels, &mut scratch);
                // A staged window has its padding in it, so any long enough slice stands in for
                // that.
                (geometry, Parts::One(window), window.data, 0)
            }
        };
        let task = Task {
            geometry: &geometry,
            input,
            code: Code::default(),
            padding,
            pads_with_zero: self.conv.pads_with_zero,
            pixels: image * sums.rows()..(image + 1) * sums.rows(),
            channels: channels.clone(),
            output: sums.reborrow(),
            epilogue: Epilogue::NONE,
        };
        phase.driver.compute(task, scratch);

        // Integers that were summed in f32 become the i32 that every int8 ending takes.
        if let Widening::Float(_) = phase.widening {
            for row in 0..sums.rows() {
                for (sum, channel) in sums.row(row).iter_mut().zip(channels.clone()) {
                    let bias = self.conv.late_biases.as_ref().map_or(0, |biases| biases[channel]);
                    *sum = f32::from_bits((*sum as i32 + bias).cast_unsigned());
                }
            }
        }
    }

    /// Ends the sums of a piece, and puts the results in their places in the tile.
    fn end(
        &self,
        tile: &mut OutputTile<'_, Out>,
        piece: Piece,
        sums: Matrix<'_, f32>,
        mut scratch: Scratch<'_>,
    ) {
        let (kernels, ending, channels) =
            (self.conv.backend.kernels(), &self.conv.ending, tile.channels.clone());
        for (run, rows) in piece.runs() {
            let (mut scratch, count) = (scratch.reborrow(), rows.len());
            let residual = self.residual.map(|residual| {
                residual.pixels(&kernels.transpose, (run, count), channels.clone(), &mut scratch)
            });
            let sums = (sums.pick_rows(rows.start, 1, count), channels.clone());
            tile.write(&kernels.transpose, (run, count), scratch, |output| {
                ending.apply(kernels, sums, residual, output)
            });
        }
    }

    /// Gives every pixel what those that no tap reaches must have. The phases overwrite the others.
    fn fill_with_bias(
        &self,
        tile: &mut OutputTile<'_, Out>,
        rectangle: &Rectangle,
        bias: &[f32],
        mut scratch: Scratch<'_>,
    ) {
        let (bias, most) = (&bias[tile.channels.clone()], self.conv.staging.outputs);
        for y in rectangle.rows.clone() {
            for x in rectangle.columns.clone().step_by(most) {
                let count = (rectangle.columns.end - x).min(most);
                let piece = self.piece(
                    rectangle.image,
                    [y, x].map(|first| Embedding { first, step: 1 }),
                    [1, count],
                );
                self.end(tile, piece, Matrix::repeat(bias, count), scratch.reborrow());
            }
        }
    }

    fn piece(&self, image: usize, [down, across]: [Embedding; 2], size: [usize; 2]) -> Piece {
        let [_, height, width, _] = self.placement.output_shape(0);
        let first = (image * height + down.first) * width + across.first;
        Piece { first, size, steps: [down.step.saturating_mul(width), across.step] }
    }
}
