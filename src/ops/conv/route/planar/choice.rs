//! Models whether a layer is faster with its vectors across pixels than across channels.
//!
//! Times are cycles for one output pixel. No bit depends on them.

use super::{Planar, cell_of};
use crate::{Backend, Conv2dBuilder};

/// The sums in a typical depthwise tile, and its loads for each tap.
const DEPTHWISE_TILE: [usize; 2] = [8, 4];

/// The model leaves out the halos of small pieces. On Skylake-SP, its narrow wins were losses.
const MARGIN: f32 = 1.25;

impl Planar {
    /// Whether a valid layer should take this route.
    pub(crate) fn suits(layer: &Conv2dBuilder, backend: Backend) -> bool {
        let kernels = &backend.kernels().planar;
        let has_cells = !layer.transposed || layer.window.dilation == [1, 1] && !layer.has_gaps();
        let is_narrow = 2 * layer.filter_shape().outputs <= kernels.lanes();
        // Idle pixels waste no more than the idle channels of many phases.
        let fills_lanes = layer.size_hint.is_none_or(|size| area(size) >= kernels.granule() as f32)
            || area(cell_of(layer)) >= kernels.lanes() as f32;
        // A piece has a tile of pixels in all channels, which must not far outweigh the weights.
        let is_small = layer.inputs.max(layer.outputs) <= backend.tuning().planar.most_channels
            || layer.groups == 1 && layer.window.taps() >= kernels.granule();
        let can = layer.tile().is_none() && has_cells && is_narrow && fills_lanes && is_small;
        can && MARGIN * across_pixels(layer, backend) < across_channels(layer, backend)
    }
}

fn area([height, width]: [usize; 2]) -> f32 {
    height as f32 * width as f32
}

/// The taps that reach an output.
fn taps(layer: &Conv2dBuilder) -> f32 {
    area(layer.window.kernel) / area(cell_of(layer))
}

fn across_pixels(layer: &Conv2dBuilder, backend: Backend) -> f32 {
    let (shape, kernels) = (layer.filter_shape(), &backend.kernels().planar);
    let phases = if shape.groups == 1 { cell_of(layer)[1] } else { 1 };
    let rows = phases.saturating_mul(shape.outputs).min(kernels.most_rows());
    let vectors = kernels.granule() / kernels.lanes();
    // Inputs are not aligned, so each costs two loads.
    let of_tile = backend.core().cycles(kernels.lanes(), rows * vectors, [2 * vectors, rows]);
    let products = taps(layer) * area([layer.inputs, shape.outputs]);
    let summing = products * of_tile / (rows * kernels.granule()) as f32;

    let (staged, idle) = match layer.transposed {
        true => (1.0 / area(cell_of(layer)), 0.0),
        false => (area(layer.window.stride).min(taps(layer)), idle_lanes(layer, kernels.granule())),
    };
    let transposed = staged * layer.inputs as f32 + layer.outputs as f32;
    summing * (1.0 + idle) + transposed * backend.tuning().planar.cycles_per_transposed
}

/// Those for each lane that is used, if the size is known: each row of a plane has a halo, and the
/// last tile is half empty.
fn idle_lanes(layer: &Conv2dBuilder, granule: usize) -> f32 {
    let (window, Some(size)) = (layer.window, layer.size_hint) else { return 0.0 };
    let strand = [0, 1].map(|axis| {
        size[axis].div_ceil(window.stride[axis]).div_ceil(window.dilation[axis]).max(1)
    });
    let halo = (window.kernel[1] - 1) / window.stride[1];
    (area([strand[0], halo]) + granule as f32 / 2.0) / area(strand)
}

fn across_channels(layer: &Conv2dBuilder, backend: Backend) -> f32 {
    let (shape, taps, core, tuning) =
        (layer.filter_shape(), taps(layer), backend.core(), backend.tuning());
    let finishing = tuning.planar.cycles_per_output_vector;
    if layer.is_depthwise() {
        let (lanes, [sums, loads]) =
            (backend.kernels().depthwise.for_channels(layer.outputs).lanes(), DEPTHWISE_TILE);
        let of_tap = core.cycles(lanes, sums, [loads, 0]) / sums as f32;
        return layer.outputs.div_ceil(lanes) as f32 * (taps * of_tap + finishing);
    }
    let gemm = backend.kernels().gemm.for_columns(shape.outputs, core);
    let of_tap = shape.inputs as f32 * gemm.cycles_per_step(shape.outputs, core);
    let joins_taps = shape.groups == 1 && shape.inputs < tuning.gemm.few_channels;
    let lines = if joins_taps { taps.min(shape.kernel[0] as f32) } else { taps };
    shape.groups as f32 * (taps * of_tap + lines * tuning.planar.cycles_per_line + finishing)
}
