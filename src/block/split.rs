//! How a block's output is divided among threads.

use super::layers::Layers;
use crate::exec::Split;
use crate::geometry::Geometry;
use crate::{Conv2d, Element};

/// The rows under two tiles are expanded by both. Spare tiles are worth that only in an image that
/// is this many times as tall.
const OVERLAPS_FOR_SPARE_TILES: usize = 128;

/// The multiply-adds that give even two workers no spare tile, and are enough for dozens.
const WORK_WITHOUT_SPARE_TILES: usize = 7_500_000;

/// `geometry` is that of the depthwise layer. A tile has all channels, since each of them needs
/// the whole hidden tensor.
pub(super) fn of<T: Element>(layers: &Layers<T>, geometry: &Geometry) -> Split {
    let (outputs, rows) = (layers.project.layer.outputs, geometry.batch * geometry.y.output);
    let mut work = work_per_pixel(layers);
    if rows / OVERLAPS_FOR_SPARE_TILES < overlap(layers).div_ceil(geometry.y.stride) {
        work = work.min(WORK_WITHOUT_SPARE_TILES / geometry.output_pixels());
    }
    // Whole rows share the most inputs, but a signal may have just one.
    let pixels = if rows >= 4 { geometry.x.output } else { 8 };
    let work_per_output = (work / outputs).max(1);
    Split { granules: [pixels, outputs], channels_first: false, work_per_output }
}

/// The expanded rows that two neighbouring rows of the output have in common.
fn overlap<T: Element>(layers: &Layers<T>) -> usize {
    let window = layers.depthwise.layer.window;
    layers.expand.as_ref().map_or(0, |_| window.extent(0).saturating_sub(window.stride[0]))
}

/// The multiply-adds for one output pixel.
fn work_per_pixel<T: Element>(layers: &Layers<T>) -> usize {
    let work = |Conv2d { layer, .. }: &Conv2d<T>| {
        layer.window.taps() * (layer.inputs / layer.groups) * layer.outputs
    };
    let window = layers.depthwise.layer.window;
    let [down, across] = [0, 1].map(|axis| window.stride[axis].min(window.kernel[axis]));
    let expanding = layers.expand.as_ref().map_or(0, work).saturating_mul(down * across);
    expanding.saturating_add(work(&layers.depthwise) + work(&layers.project))
}
