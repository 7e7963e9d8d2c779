//! Runs a driver through the workspace, for all that its kernels cannot read or write in place.
//!
//! ```text
//! for each piece of the tile, a grid of pixels of one phase that fits in L2:
//!     stage the input under it, unless the driver reads it where it lies
//!     have the driver sum it
//!     end the sums into the output, transposing them if that is NCHW
//! ```

use std::ops::Range;

use isolane_kernels::{Code, Epilogue, Matrix, MatrixMut};

use super::driver::{Driver, Task};
use super::pieces::Piece;
use super::widening::Widening;
use super::window::Under;
use super::{Conv2d, Phase, Placement};
use crate::exec::Scratch;
use crate::geometry::{Embedding, Geometry, Rectangle, rectangles};
use crate::operand::{OutputTile, Parts, PixelRun};
use crate::{Element, Input};

/// The pixels that make a pass over the weights worth while.
const SHORTEST_RUN: usize = 48;

/// One run of a layer.
pub(super) struct Staged<'a, In, Out> {
    pub(super) conv: &'a Conv2d<In, Out>,
    pub(super) placement: Placement,
    pub(super) input: Input<'a, In>,
    pub(super) residual: Option<Input<'a, Out>>,
}

/// The input under a piece, as 32-bit words.
struct Words<'a> {
    /// Has just the piece's outputs in each image.
    geometry: Geometry,
    image: usize,
    input: Parts<'a, f32>,
    padding: &'a [f32],
    pads_with_zero: bool,
}

impl Words<'_> {
    fn task<'a, Out>(
        &'a self,
        pixels: Range<usize>,
        channels: Range<usize>,
        (output, epilogue): (MatrixMut<'a, Out>, Epilogue<'a, Out>),
    ) -> Task<'a, f32, Out> {
        let Self { ref geometry, input, padding, pads_with_zero, .. } = *self;
        let code = Code::default();
        Task { geometry, input, code, padding, pads_with_zero, pixels, channels, output, epilogue }
    }
}

// Out of line, the steps are the same code for many pairs of types, and get merged.
impl<In: Element, Out: Element> Staged<'_, In, Out> {
    pub(super) fn compute(&self, mut tile: OutputTile<'_, Out>, mut scratch: Scratch<'_>) {
        if let (
            Phase { driver: Driver::Winograd(winograd), widening, .. },
            Placement::Forward(geometry),
        ) = (&self.conv.phases[0], &self.placement)
        {
            return winograd.compute(self, (geometry, widening), tile, scratch);
        }
        let [_, height, width, _] = self.placement.output_shape(0);
        for rectangle in rectangles([height, width], tile.pixels.clone()) {
            if let Some(bias) = &self.conv.bias_of_gaps {
                self.fill_with_bias(&mut tile, &rectangle, bias, scratch.reborrow());
            }
            for phase in self.conv.phases.iter() {
                self.conv.staging.pieces(
                    &self.placement,
                    phase,
                    &rectangle,
                    &mut |piece, under| {
                        self.compute_piece(&mut tile, phase, (piece, under), scratch.reborrow());
                    },
                );
            }
        }
    }

    #[inline(never)]
    fn compute_piece(
        &self,
        tile: &mut OutputTile<'_, Out>,
        phase: &Phase,
        (piece, under): (Piece, Under<'_>),
        mut scratch: Scratch<'_>,
    ) {
        let (kernels, channels) = (self.conv.backend.kernels(), tile.channels.clone());
        let mut scratch = scratch.reborrow();
        let words = self.words(phase, under, &channels, &mut scratch);
        let first = words.image * piece.len();

        // Tiles can end their own sums. Each run is a pass over the weights, so it must be long.
        if let Driver::Gemm(gemm) = &phase.driver
            && const { size_of::<Out>() != 2 }
            && gemm.can_end_as::<Out>()
            && piece.runs().all(|(_, rows)| rows.len() >= piece.len().min(SHORTEST_RUN))
            && let Some(epilogue) = self.conv.ending.epilogue(channels.clone(), None)
        {
            for (run, rows) in piece.runs() {
                let (mut scratch, run) = (scratch.reborrow(), (run, rows.len()));

                let residual = self.residual(run, &channels, &mut scratch);
                tile.write(&kernels.transpose, run, scratch, |output, scratch| {
                    let pixels = first + rows.start..first + rows.end;
                    let ending = (output, Epilogue { residual, ..epilogue });
                    gemm.compute(words.task(pixels, channels.clone(), ending), scratch);
                });
            }
            return;
        }

        let mut sums = scratch.take_matrix(piece.len(), channels.len());
        let ending = (sums.reborrow(), Epilogue::NONE);
        let task = words.task(first..first + piece.len(), channels.clone(), ending);
        phase.driver.compute(task, scratch.reborrow());
        // Integers that were summed in f32 become the i32 that every int8 ending takes.
        if let Widening::Float(_) = phase.widening {
            for row in 0..sums.rows() {
                for (sum, channel) in sums.row(row).iter_mut().zip(channels.clone()) {
                    let bias = self.conv.late_biases.as_ref().map_or(0, |biases| biases[channel]);
                    *sum = f32::from_bits((*sum as i32 + bias).cast_unsigned());
                }
            }
        }
        self.end(tile, piece, sums.as_const(), scratch);
    }

    /// The input of a piece as the driver reads it: where it lies, or staged in `scratch`.
    #[inline(never)]
    fn words<'s>(
        &'s self,
        phase: &Phase,
        under: Under<'_>,
        channels: &Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> Words<'s> {
        let in_place = In::if_f32(self.input).filter(|_| !phase.driver.wants_window());
        if let Some(input) = in_place.and_then(|input| input.parts()) {
            let [y, x] = [(0, &under.geometry.y), (1, &under.geometry.x)]
                .map(|(index, axis)| under.stretches[index].axis(axis, under.phases[index]));
            let (geometry, image) = (Geometry { y, x, ..*under.geometry }, under.image);
            let padding = bytemuck::cast_slice(self.conv.convolver.padding());
            let pads_with_zero = self.conv.pads_with_zero;
            return Words { geometry, image, input, padding, pads_with_zero };
        }
        let (geometry, window) =
            under.stage(self.conv, self.input, &phase.widening, channels, scratch);
        // A staged window has its padding in it, so any long enough slice stands in for that.
        Words {
            geometry,
            image: 0,
            input: Parts::One(window),
            padding: window.data,
            pads_with_zero: false,
        }
    }

    /// The residual of a run of pixels.
    fn residual<'s>(
        &'s self,
        run: (PixelRun, usize),
        channels: &Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> Option<Matrix<'s, Out>> {
        let kernels = &self.conv.backend.kernels().transpose;
        self.residual.map(|residual| residual.pixels(kernels, run, channels.clone(), scratch))
    }

    /// Ends the sums of a piece, and puts the results in their places in the tile.
    fn end(
        &self,
        tile: &mut OutputTile<'_, Out>,
        piece: Piece,
        sums: Matrix<'_, f32>,
        mut scratch: Scratch<'_>,
    ) {
        for (run, rows) in piece.runs() {
            self.end_run(tile, run, sums.pick_rows(rows.start, 1, rows.len()), scratch.reborrow());
        }
    }

    /// The same for a run of pixels, each of which has a row of `sums`.
    #[inline(never)]
    pub(super) fn end_run(
        &self,
        tile: &mut OutputTile<'_, Out>,
        run: PixelRun,
        sums: Matrix<'_, f32>,
        mut scratch: Scratch<'_>,
    ) {
        let (kernels, channels, run) =
            (self.conv.backend.kernels(), tile.channels.clone(), (run, sums.rows()));
        let mut scratch = scratch.reborrow();
        let residual = self.residual(run, &channels, &mut scratch);
        tile.write(&kernels.transpose, run, scratch, |output, _| {
            self.conv.ending.apply(kernels, (sums, channels), residual, output)
        });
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
                let piece = Piece::new(
                    &self.placement,
                    rectangle.image,
                    [y, x].map(|first| Embedding { first, step: 1 }),
                    [1, count],
                );
                self.end(tile, piece, Matrix::repeat(bias, count), scratch.reborrow());
            }
        }
    }
}
