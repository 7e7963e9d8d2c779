//! Cuts a staged layer's output into pieces that fit in L2.

use std::ops::Range;

use super::window::Under;
use super::{Conv2dBuilder, Phase, Placement};
use crate::exec::Scratch;
use crate::geometry::{Embedding, Phases, Rectangle};
use crate::memory::L2_BUDGET;
use crate::operand::PixelRun;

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
        let inputs =
            (L2_BUDGET / 2 / size_of::<f32>() / layer.inputs).clamp(3 * outputs, 5 * outputs);
        Self { outputs, inputs: inputs.saturating_add(layer.window.taps()) }
    }

    /// The bytes for a piece's sums, and for its residual and result in NHWC.
    pub(super) fn ending_bytes<Out>(&self, layer: &Conv2dBuilder) -> usize {
        let len = self.outputs.saturating_mul(layer.outputs);
        Scratch::bytes::<Out>(len).saturating_mul(2).saturating_add(Scratch::bytes::<f32>(len))
    }

    /// Visits the pieces of one phase among some output pixels, each with the inputs under it.
    pub(super) fn pieces(
        &self,
        placement: &Placement,
        phase: &Phase,
        rectangle: &Rectangle,
        visit: &mut dyn FnMut(Piece, Under<'_>),
    ) {
        let (geometry, embeddings) = placement.phase(phase.taps);
        let (rows, columns) =
            (embeddings[0].within(&rectangle.rows), embeddings[1].within(&rectangle.columns));
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        let phases = [&geometry.y, &geometry.x].map(Phases::of);
        let grid =
            [rows.len().div_ceil(phases[0].period), columns.len().div_ceil(phases[1].period)];
        let most = self.piece(phases, grid);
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
                let piece =
                    Piece::new(placement, rectangle.image, placed, [down.count, across.count]);
                visit(piece, under);
            }
        }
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

/// A grid of output pixels in one image.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// The top left pixel.
    first: usize,
    size: [usize; 2],
    /// The output pixels from one to the next down, and across.
    steps: [usize; 2],
}

impl Piece {
    pub(super) fn new(
        placement: &Placement,
        image: usize,
        [down, across]: [Embedding; 2],
        size: [usize; 2],
    ) -> Self {
        let [_, height, width, _] = placement.output_shape(0);
        let first = (image * height + down.first) * width + across.first;
        Self { first, size, steps: [down.step.saturating_mul(width), across.step] }
    }

    pub(super) fn len(self) -> usize {
        self.size[0] * self.size[1]
    }

    /// Its pixels in runs, each with its place in the piece.
    pub(super) fn runs(self) -> impl Iterator<Item = (PixelRun, Range<usize>)> {
        let ([rows, columns], [down, step]) = (self.size, self.steps);
        let [runs, len] =
            if down == columns.saturating_mul(step) { [1, self.len()] } else { [rows, columns] };
        (0..runs).map(move |run| {
            (PixelRun { first: self.first + run * down, step }, run * len..(run + 1) * len)
        })
    }
}
