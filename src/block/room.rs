//! How much of an image a worker holds at a time.

use super::layers::Layers;
use crate::Element;
use crate::exec::Scratch;
use crate::geometry::Phases;

/// The bytes of the window and of a band, which share L2 with the weights. On Zen 3, with 512 KiB,
/// 320 and 64 or 400 and 200 KiB are within 2% of these on MobileNetV2.
const WINDOW_BYTES: usize = 256 << 10;
const BAND_BYTES: usize = 96 << 10;

/// Each band reads all the weights, which in wide layers outweigh the pixels: cutting a 14x14 image
/// of 576 channels into four bands costs 12% on Zen 3.
const FEWEST_PIXELS: usize = 14 * 14;

/// Bounds the buffers for the input and the output, which may be wider than the hidden tensor.
const MOST_PIXELS: usize = 2048;

/// The most pixels in a worker's buffers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    /// Of the depthwise layer's input.
    pub(super) window: usize,
    /// Of its output.
    pub(super) band: usize,
}

impl Room {
    pub(super) fn new<T: Element>(layers: &Layers<T>) -> Self {
        let depthwise = &layers.depthwise.layer;
        let pixels = |bytes: usize, channels: usize| {
            (bytes / size_of::<T>() / channels).clamp(FEWEST_PIXELS, MOST_PIXELS)
        };
        let band = pixels(BAND_BYTES, depthwise.outputs);
        // A band of the fewest pixels has a halo around it.
        let window = pixels(WINDOW_BYTES, depthwise.inputs).max(FEWEST_PIXELS * 4 / 3);
        Self { window: window.max(depthwise.window.taps()), band }
    }

    /// The most output columns in a strip of this many rows.
    pub(super) fn columns(&self, [down, across]: [Phases; 2], rows: usize) -> usize {
        // Enough rows for tall tiles, and for most of the window to be new after it has slid.
        let kept = down.inputs_under(1).saturating_sub(down.stride);
        let lines = down.inputs_under(2).max(3 * kept).min(down.inputs_under(rows));
        let lines = lines.min(self.window / across.inputs_under(1));
        across.outputs_within(self.window / lines).min(self.band / rows.min(2))
    }

    /// The most output rows in a band of `columns` outputs over `pitch` inputs.
    pub(super) fn rows(&self, down: Phases, columns: usize, pitch: usize) -> usize {
        let rows = down.outputs_within(self.window / pitch).min(self.band / columns);
        // Depthwise tiles are two rows tall.
        (rows - rows % 2).max(1)
    }

    /// What a worker takes at most.
    pub(super) fn scratch_bytes<T: Element>(&self, layers: &Layers<T>) -> usize {
        let (depthwise, outputs) = (&layers.depthwise.layer, layers.project.layer.outputs);
        let gathered = layers.expand.as_ref().map_or(0, |expand| expand.layer.inputs);
        // A band's residual, its results, and those again on their way to NCHW.
        let bands = [depthwise.outputs, outputs, outputs, outputs].map(|len| (self.band, len));
        [(self.window, depthwise.inputs), (self.window, gathered)]
            .into_iter()
            .chain(bands)
            .map(|(pixels, channels)| Scratch::bytes::<T>(pixels.saturating_mul(channels)))
            .fold(Scratch::bytes::<u8>(Self::workspace_bytes(layers)), usize::saturating_add)
    }

    /// What the layers themselves work in, one after another.
    pub(super) fn workspace_bytes<T: Element>(layers: &Layers<T>) -> usize {
        layers.iter().map(|conv| conv.workspace_size(1)).fold(0, usize::max)
    }
}
