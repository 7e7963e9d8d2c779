//! Runs a driver through the workspace, for all that is not NHWC to NHWC.
//!
//! ```text
//! for each piece of the tile, a grid of pixels of one phase that fits in L2:
//!     transpose the input under it into the workspace, if it is NCHW
//!     gather its residual
//!     run the driver
//!     scatter the result, transposing it for an NCHW output
//! ```

use std::ops::Range;

use isolane_kernels::{Epilogue, MatrixMut};

use super::driver::Task;
use super::{Conv2d, Conv2dBuilder, Phase, Placement};
use crate::exec::Scratch;
use crate::geometry::{Axis, Embedding, Geometry, Phases, Rectangle, Stretch, rectangles};
use crate::memory::L2_BUDGET;
use crate::operand::{OutputTile, Parts, PixelRun};
use crate::{Input, PadMode, Tensor};

/// The size of a layer's pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct Staging {
    /// The most output pixels.
    outputs: usize,
    /// The most input pixels under them.
    inputs: usize,
}

impl Staging {
    pub(super) fn new(layer: &Conv2dBuilder) -> Self {
        // Each piece reads all the weights, so even the widest layer needs a few tiles of pixels.
        let outputs =
            (L2_BUDGET / size_of::<f32>() / layer.inputs.max(layer.outputs)).clamp(24, 2048);
        Self { outputs, inputs: (3 * outputs).saturating_add(layer.window.taps()) }
    }

    /// The bytes for a piece's result and residual and, if it is NCHW, its input.
    pub(super) fn scratch_bytes(&self, layer: &Conv2dBuilder, planar_input: bool) -> usize {
        let window = if planar_input { self.inputs.saturating_mul(layer.inputs) } else { 0 };
        let result = Scratch::bytes::<f32>(self.outputs.saturating_mul(layer.outputs));
        result.saturating_mul(2).saturating_add(Scratch::bytes::<f32>(window))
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
pub(super) struct Staged<'a> {
    pub(super) conv: &'a Conv2d,
    pub(super) placement: Placement,
    pub(super) input: Input<'a>,
    pub(super) residual: Option<Input<'a>>,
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

impl Staged<'_> {
    pub(super) fn compute(&self, mut tile: OutputTile<'_, f32>, mut scratch: Scratch<'_>) {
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
        tile: &mut OutputTile<'_, f32>,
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
        let phases = [geometry.y, geometry.x].map(|axis| Phases::of(&axis));
        let grid =
            [rows.len().div_ceil(phases[0].period), columns.len().div_ceil(phases[1].period)];
        let most = self.conv.staging.piece(phases, grid);
        for down in phases[0].stretches(&geometry.y, rows, most[0]) {
            for across in phases[1].stretches(&geometry.x, columns.clone(), most[1]) {
                let stretches = [&down, &across];
                let placed = [0, 1].map(|axis| Embedding {
                    first: embeddings[axis].first + stretches[axis].first * embeddings[axis].step,
                    step: embeddings[axis].step.saturating_mul(phases[axis].period),
                });
                let piece = self.piece(rectangle.image, placed, [down.count, across.count]);
                let channels = tile.channels.clone();
                self.through_scratch(
                    tile,
                    piece,
                    scratch.reborrow(),
                    |output, epilogue, mut scratch| {
                        let (geometry, input, image) = match self.input.parts() {
                            Some(parts) => {
                                let (y, x) = (
                                    down.axis(&geometry.y, phases[0]),
                                    across.axis(&geometry.x, phases[1]),
                                );
                                (Geometry { y, x, ..geometry }, parts, rectangle.image)
                            }
                            None => {
                                let window = self.stage_input(
                                    &geometry,
                                    rectangle.image,
                                    stretches,
                                    &channels,
                                    &mut scratch,
                                );
                                let (y, x) = (
                                    dense_axis(&geometry.y, phases[0], &down),
                                    dense_axis(&geometry.x, phases[1], &across),
                                );
                                (Geometry { batch: 1, y, x }, Parts::One(window), 0)
                            }
                        };
                        let (pixels, padding) = (
                            image * piece.len()..(image + 1) * piece.len(),
                            self.conv.convolver.padding(),
                        );
                        let task = Task {
                            geometry: &geometry,
                            input,
                            padding,
                            pixels,
                            channels,
                            output,
                            epilogue,
                        };
                        phase.driver.compute(task, scratch);
                    },
                );
            }
        }
    }

    /// Gives every pixel what those that no tap reaches must have. The phases overwrite the others.
    fn fill_with_bias(
        &self,
        tile: &mut OutputTile<'_, f32>,
        rectangle: &Rectangle,
        bias: &[f32],
        mut scratch: Scratch<'_>,
    ) {
        let bias = &bias[tile.channels.clone()];
        for y in rectangle.rows.clone() {
            for x in rectangle.columns.clone().step_by(self.conv.staging.outputs) {
                let count = (rectangle.columns.end - x).min(self.conv.staging.outputs);
                let piece = self.piece(
                    rectangle.image,
                    [y, x].map(|first| Embedding { first, step: 1 }),
                    [1, count],
                );
                self.through_scratch(tile, piece, scratch.reborrow(), |mut output, epilogue, _| {
                    let [low, high] = epilogue.clamp.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
                    for pixel in 0..count {
                        let sums = output.row(pixel);
                        sums.copy_from_slice(bias);
                        if let Some(residual) = epilogue.residual {
                            sums.iter_mut()
                                .zip(residual.row(pixel))
                                .for_each(|(sum, value)| *sum += value);
                        }
                        sums.iter_mut().for_each(|sum| *sum = sum.clamp(low, high) + 0.0);
                    }
                });
            }
        }
    }

    fn piece(&self, image: usize, [down, across]: [Embedding; 2], size: [usize; 2]) -> Piece {
        let [_, height, width, _] = self.placement.output_shape(0);
        let first = (image * height + down.first) * width + across.first;
        Piece { first, size, steps: [down.step.saturating_mul(width), across.step] }
    }

    /// Has `compute` fill a dense matrix for `piece`, and copies that into the tile.
    fn through_scratch(
        &self,
        tile: &mut OutputTile<'_, f32>,
        piece: Piece,
        mut scratch: Scratch<'_>,
        compute: impl FnOnce(MatrixMut<'_, f32>, Epilogue<'_>, Scratch<'_>),
    ) {
        let (kernels, channels) = (&self.conv.backend.kernels().transpose, tile.channels.len());
        let mut dense = || {
            MatrixMut::new(scratch.take(piece.len() * channels), piece.len(), channels, channels)
        };
        let mut result = dense();
        let residual = self.residual.map(|residual| {
            let mut gathered = dense();
            for (run, rows) in piece.runs() {
                residual.gather(
                    kernels,
                    run,
                    tile.channels.start,
                    gathered.block(rows, 0..channels),
                );
            }
            gathered
        });
        let epilogue = Epilogue {
            residual: residual.as_ref().map(MatrixMut::as_const),
            clamp: self.conv.clamp,
        };
        compute(result.reborrow(), epilogue, scratch);
        for (run, rows) in piece.runs() {
            tile.scatter(kernels, run, result.as_const().block(rows, 0..channels));
        }
    }

    /// Copies the inputs under a piece, padding included, into a dense NHWC window. Only the
    /// channels that `outputs` read are filled.
    fn stage_input<'s>(
        &self,
        geometry: &Geometry,
        image: usize,
        [down, across]: [&Stretch; 2],
        outputs: &Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> Tensor<'s> {
        let (layer, kernels) = (&self.conv.layer, &self.conv.backend.kernels().transpose);
        let (per_input, per_output) = (layer.inputs / layer.groups, layer.outputs / layer.groups);
        let channels =
            outputs.start / per_output * per_input..outputs.end.div_ceil(per_output) * per_input;
        let (down, across) = (&down.inputs, &across.inputs);
        let window = scratch.take(down.count * across.count * layer.inputs);
        for (step, line) in window.chunks_exact_mut(across.count * layer.inputs).enumerate() {
            let mut line = MatrixMut::new(line, across.count, layer.inputs, layer.inputs)
                .pick_columns(channels.clone());
            let row = geometry.input_row(image, down.position(step));
            let mut column = 0;
            while column < across.count {
                let count = if column == across.inside.start && row.is_some() {
                    across.inside.len().max(1)
                } else {
                    1
                };
                match row.zip(geometry.x.source(across.position(column))) {
                    Some((row, x)) => {
                        let run = PixelRun { first: row + x, step: across.step };
                        self.input.gather(
                            kernels,
                            run,
                            channels.start,
                            line.reborrow().pick_rows(column, 1, count),
                        );
                    }
                    None => line.row(column).fill(layer.pad_value),
                }
                column += count;
            }
        }
        Tensor::from_valid(window, [1, down.count, across.count, layer.inputs], layer.inputs)
    }
}

/// The axis of a stretch over its own staged inputs, which need no padding or dilation.
fn dense_axis(axis: &Axis, phases: Phases, stretch: &Stretch) -> Axis {
    Axis {
        input: stretch.inputs.count,
        output: stretch.count,
        taps: axis.taps,
        origin: if axis.dilation < 0 { axis.taps.cast_signed() - 1 } else { 0 },
        stride: phases.stride,
        dilation: axis.dilation.signum(),
        mode: PadMode::Constant,
    }
}
