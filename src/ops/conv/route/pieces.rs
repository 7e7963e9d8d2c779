//! Cuts a staged layer's output into pieces that fit in L2.

use std::ops::Range;

use isolane_kernels::ElementType;

use crate::base::exec::Scratch;
use crate::ops::conv::layer::Placement;
use crate::ops::conv::route::job::Setup;
use crate::ops::conv::route::patch::{Patch, Widening};
use crate::tensor::PixelRun;
use crate::tensor::geometry::{Embedding, PhaseTaps, Rectangle, Strands};

/// The size of a layer's pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct PieceSize {
    /// The most output pixels.
    pub(super) outputs: usize,
    /// The most input pixels under them.
    pub(super) inputs: usize,
    /// About the most output channels that are summed at a time. A cut may have twice as many.
    pub(super) channels: usize,
}

impl PieceSize {
    pub(super) fn new(Setup { layer, backend, .. }: &Setup, widening: &Widening) -> Self {
        let (tuning, taps) = (backend.tuning().staging, layer.window.taps());
        let words = backend.caches().l2_budget().min(tuning.piece_bytes) / size_of::<f32>();
        // With vastly many inputs and few outputs, the usual fewest would far outweigh the weights.
        let [fewest, most] = tuning.pixels_per_piece;
        let affordable = (fewest * tuning.channels_per_piece / layer.inputs).max(layer.outputs / 4);
        let per_pixel = layer.inputs.max(layer.outputs).max(widening.gathered_words(layer));
        let outputs = (words / per_pixel).clamp(affordable.clamp(1, fewest), most);
        let inputs = match taps {
            1 => outputs,
            _ => (words / 2 / layer.inputs).clamp(3 * outputs, 5 * outputs).saturating_add(taps),
        };
        Self { outputs, inputs, channels: tuning.channels_per_piece }
    }

    /// For the planar kernels, which keep so many planes of sums and take all channels at once.
    pub(super) fn of_planes(
        Setup { layer, backend, .. }: &Setup,
        strands: [Strands; 2],
        planes: usize,
    ) -> Self {
        let (granule, tuning) = (backend.kernels().planar.granule(), backend.tuning().planar);
        let words = backend.caches().l2_budget() / tuning.pieces_per_budget / size_of::<f32>();
        let most = (words / layer.inputs.max(planes)).clamp(granule, tuning.pixels_per_piece);
        let outputs = most / granule * granule;
        // A row of windows must fit, unless they lie far apart.
        let across = strands[1].inputs_under(outputs).min(4 * outputs + strands[1].inputs_under(1));
        let inputs = strands[0]
            .inputs_under(1)
            .saturating_mul(strands[1].inputs_under(granule).min(across))
            .max(across);
        Self { outputs, inputs, channels: planes }
    }

    /// The most sums in a cut, if the layer has so many output channels.
    pub(super) fn cut_len(&self, channels: usize) -> usize {
        self.outputs * channels.min(2 * self.channels)
    }

    /// The bytes for a cut's sums, and for its residual and result in NHWC.
    pub(super) fn finishing_bytes(&self, output: ElementType, channels: usize) -> usize {
        let len = self.cut_len(channels);
        2 * Scratch::bytes_of(output, len) + Scratch::bytes::<f32>(len)
    }

    /// Visits the pieces of one phase among some output pixels, each with the inputs under it.
    pub(super) fn pieces(
        &self,
        placement: &Placement,
        taps: [PhaseTaps; 2],
        rectangle: &Rectangle,
        visit: &mut dyn FnMut(Piece, Patch<'_>),
    ) {
        let (geometry, embeddings) = placement.phase(taps);
        let (rows, columns) =
            (embeddings[0].within(&rectangle.rows), embeddings[1].within(&rectangle.columns));
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        let strands = [&geometry.y, &geometry.x].map(Strands::of);
        let grid =
            [rows.len().div_ceil(strands[0].period), columns.len().div_ceil(strands[1].period)];
        let most = self.piece(strands, grid);
        for down in strands[0].stretches(&geometry.y, rows, most[0]) {
            for across in strands[1].stretches(&geometry.x, columns.clone(), most[1]) {
                let patch = Patch {
                    geometry: &geometry,
                    image: rectangle.image,
                    strands,
                    stretches: [&down, &across],
                };
                let placed = [0, 1].map(|axis| Embedding {
                    first: embeddings[axis].first
                        + patch.stretches[axis].first * embeddings[axis].step,
                    step: embeddings[axis].step.saturating_mul(strands[axis].period),
                });
                let piece =
                    Piece::new(placement, rectangle.image, placed, [down.count, across.count]);
                visit(piece, patch);
            }
        }
    }

    /// The most rows and columns in a piece of a grid of this size. Wide pieces copy fastest, and a
    /// few rows share most of their inputs.
    pub(super) fn piece(&self, strands: [Strands; 2], size: [usize; 2]) -> [usize; 2] {
        let rows =
            size[0].min(4).min(strands[0].outputs_within(self.inputs / strands[1].inputs_under(1)));
        let columns = strands[1].outputs_within(self.inputs / strands[0].inputs_under(rows));
        let columns = columns.min(self.outputs / rows).min(size[1]);
        let rows = strands[0].outputs_within(self.inputs / strands[1].inputs_under(columns));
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
            (
                PixelRun { first: self.first + run * down, step, count: len },
                run * len..(run + 1) * len,
            )
        })
    }
}
