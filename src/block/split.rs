//! How a block's output is divided among threads.

use super::layers::Layers;
use crate::exec::Split;
use crate::geometry::Geometry;
use crate::{Conv2d, Element};

/// The rows under two tiles are expanded by both. Spare tiles are worth that only in an image that
/// is this many times as tall.
const OVERLAPS_FOR_SPARE_TILES: usize = 128;

/// The most multiply-adds that a thread is given as one tile.
const WORK_WITHOUT_SPARE_TILES: usize = 3_750_000;

/// Whether the layers are faster apart. With two cores of Zen 3 a 3x3 block is, by 7%, on 7 rows of
/// input, and is 10% slower on 14.
pub(super) fn has_too_few_rows<T: Element>(
    layers: &Layers<T>,
    geometry: &Geometry,
    threads: usize,
) -> bool {
    let rows = (geometry.batch * geometry.y.output).saturating_mul(geometry.y.stride);
    threads > 1 && rows / overlap(layers).max(1) < (7 * threads).div_ceil(2)
}

/// `geometry` is that of the depthwise layer. A tile has all channels, since each of them needs
/// the whole hidden tensor.
pub(super) fn of<T: Element>(layers: &Layers<T>, geometry: &Geometry, threads: usize) -> Split {
    let (outputs, rows) = (layers.project.layer.outputs, geometry.batch * geometry.y.output);
    let mut work = work_per_pixel(layers);
    if rows / OVERLAPS_FOR_SPARE_TILES < overlap(layers).div_ceil(geometry.y.stride) {
        work = work.min(WORK_WITHOUT_SPARE_TILES * threads / geometry.output_pixels());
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
