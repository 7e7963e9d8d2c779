//! Computes the outputs that a chunk of a stream decides, at a cost that no dilation raises.
//!
//! | the windows | are read |
//! |---|---|
//! | that lie within a long chunk | by the route, where they lie |
//! | of most depthwise layers | through a row table, where they lie |
//! | any others | by the route, from a [copy](copies) |

mod copies;
mod crop;

use isolane_kernels::{ElementType, Epilogue};

use super::Route;
use super::direct::Depthwise;
use super::job::{Job, Operands, Setup};
use crate::base::exec::Scratch;
use crate::ops::conv::layer::Placement;
use crate::tensor::geometry::{Rectangle, rectangles};
use crate::tensor::{AnyInput, AnyTensor, OutputTile, Section, Signals, Target};

/// Routes take a strand at a time. With this many outputs in each, that is worth a call of its own.
const LONG_STRAND: usize = 48;

/// What a stream has of its signals, and the outputs that are due.
pub(crate) struct Chunk<'a> {
    /// On the kept samples and the new ones together.
    pub(crate) placement: Placement,
    /// The kept samples.
    pub(crate) history: [Section<'a>; 2],
    /// The new ones of each signal in turn, and how many each has.
    pub(crate) samples: AnyTensor<'a>,
    pub(crate) len: usize,
}

/// One worker's view of a chunk.
struct Worker<'a> {
    route: &'a Route,
    setup: &'a Setup,
    chunk: &'a Chunk<'a>,
    signals: Signals<'a>,
}

impl Route {
    /// The bytes that each worker needs for any chunk.
    pub(crate) fn chunk_scratch_bytes(&self, setup: &Setup) -> usize {
        let own =
            copies::scratch_bytes(setup).max(Depthwise::table_bytes(setup.layer.window.taps()));
        self.scratch_bytes(setup, None).saturating_add(own)
    }

    /// The tile is NHWC.
    pub(crate) fn compute_chunk(
        &self,
        (setup, chunk): (&Setup, &Chunk<'_>),
        mut tile: OutputTile<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let Chunk { ref placement, history: [older, newer], samples, len } = *chunk;
        let new = Section { rows: samples.pixels.bytes(), first: 0, pitch: len, len };
        let signals = Signals { sections: [older, newer, new], padding: &setup.padding };
        let worker = Worker { route: self, setup, chunk, signals };
        let [_, _, width, _] = placement.output_shape(0);
        let strands = setup.layer.window.dilation[1].saturating_mul(crop::phases(&setup.layer));
        let long = strands.saturating_mul(LONG_STRAND);
        if width < long {
            return worker.compute_scattered(tile, scratch);
        }

        let kept = older.len + newer.len;
        let inner = crop::first_output_from(&setup.layer, placement, kept);
        for Rectangle { image, columns, .. } in rectangles([1, width], tile.pixels.clone()) {
            let is_long = columns.start.max(inner) + long <= columns.end && len > 0;
            let border = if is_long { columns.start.max(inner) } else { columns.end };
            let [start, middle, end] =
                [columns.start, border, columns.end].map(|x| image * width + x);
            if start < middle {
                worker.compute_scattered(tile.of_pixels(start..middle), scratch.reborrow());
            }
            if middle < end {
                let inputs = kept.cast_signed()..(kept + len).cast_signed();
                let placement = crop::cropped(&setup.layer, placement, border..columns.end, inputs);
                let input = samples.pick_pixels(image * len, len);
                worker.compute_alone(
                    (placement, input),
                    tile.of_pixels(middle..end),
                    scratch.reborrow(),
                );
            }
        }
    }
}

impl Worker<'_> {
    /// Computes outputs whose inputs may lie in any section.
    fn compute_scattered(&self, tile: OutputTile<'_>, scratch: Scratch<'_>) {
        let (Setup { backend, epilogue, output, .. }, channels) =
            (self.setup, tile.channels.clone());
        if let (Route::Direct(direct), Placement::Forward(geometry)) =
            (self.route, &self.chunk.placement)
            && let Some(depthwise) = direct.depthwise_in_place()
            && depthwise.takes_table(*output, channels.len())
            && let Ok(epilogue @ Epilogue { curve, .. }) = epilogue.in_tiles(channels.clone(), None)
            && (curve.is_none() || *output == ElementType::F32)
        {
            let (OutputTile { pixels, mut matrix, .. }, epilogue) =
                (tile, Epilogue { curve: None, ..epilogue });
            let target = Target { pixels, channels, output: matrix.reborrow(), epilogue };
            depthwise.compute_tabled((&self.signals, geometry), target, scratch);
            if let Some(scaled) = curve {
                backend.kernels().convert.apply_curve(scaled.curve, matrix.cast());
            }
        } else {
            self.compute_copied(tile, scratch);
        }
    }

    /// Computes a tile as all the outputs of a layer on one signal.
    fn compute_alone(
        &self,
        (placement, input): (Placement, AnyTensor<'_>),
        tile: OutputTile<'_>,
        scratch: Scratch<'_>,
    ) {
        let operands = alone(placement, input);
        let tile = OutputTile { pixels: 0..tile.pixels.len(), ..tile };
        self.route.compute(&Job::new(self.setup, &operands), tile, scratch);
    }
}

/// Those of a run on one signal.
fn alone(placement: Placement, signal: AnyTensor<'_>) -> Operands<'_> {
    let input = AnyInput::of_pixels(signal, [1, 1, signal.pixels.rows()]);
    Operands { placement, input, residual: None, residual_origin: [0; 2], is_output_planar: false }
}
