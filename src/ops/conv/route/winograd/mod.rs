//! Drives Winograd's algorithms: a GEMM for each position of a tile, between two transforms.
//!
//! ```text
//! for each block of tiles:
//!     transform their inputs for each pair of triples, staging them unless they are f32 NHWC
//!     for each slice of the output channels:   its products stay in L2
//!         for each product: multiply           the weights stream past once, in order
//!         transform the products, and finish the sums into the output
//! ```

mod compute;
mod tiling;

use std::ops::Range;

use isolane_kernels::gemm::{Gemm, Panels};
use isolane_kernels::winograd::Winograd as Transforms;
use isolane_kernels::{Cuts, RowTable};

use super::job::Setup;
use super::patch::{self, Widening};
use crate::base::exec::{Scratch, Split};
use crate::base::explanation::Explanation;
use crate::base::memory::{Aligned, filled, spaced};
use crate::tensor::geometry::{self, Decomposition, PhaseTaps, Strands, Triple};
use crate::weights::{FilterShape, Form, PackedWeights, Packing};
use crate::{Backend, Result, gemm};

/// The most tiles that a block can list, with those that do not fill the GEMM's tile.
const MOST_TILES: usize = 64;

/// The fewest in a block of a 3-D layer, whose weights often come from memory for each block. On
/// Zen 3, twice as fast as 12 with 256 channels.
const FEWEST_STACKED_TILES: usize = 30;

/// A layer as one weight matrix for each group, slice and product, in that order.
#[derive(Clone, Debug)]
pub(crate) struct Winograd {
    backend: Backend,
    transforms: &'static Transforms,
    gemm: &'static Gemm,
    tile: Decomposition,
    /// Each pair of triples.
    pairs: Vec<[Triple; 2]>,
    /// The position and the pair of each product.
    products: Vec<[usize; 2]>,
    /// Those at which every triple is zero.
    empty_positions: Vec<usize>,
    /// All of them: the layer has one phase.
    taps: [PhaseTaps; 2],
    widening: Widening,
    /// Counts its inputs in words.
    shape: FilterShape,
    /// A group's outputs, in slices of whole panels.
    slices: Cuts,
    pub(super) weights: PackedWeights,
    /// Each group's, and a vector of zeros after them.
    biases: Aligned<f32>,
    /// The inputs past the last window, and the biases of the products.
    zeros: Vec<f32>,
    tiles_per_block: usize,
    tiles_per_row: usize,
    /// The strands down an image.
    period: usize,
}

impl Winograd {
    /// How `gemm` wants weights of this shape and form, which take `words` words of input.
    pub(crate) fn packing(
        (backend, gemm): (Backend, &Gemm),
        weights: (FilterShape, Form),
        words: FilterShape,
    ) -> Result<Packing> {
        Packing::of_panels(weights, gemm, words.inputs, slices(backend, gemm, words.outputs).iter())
    }

    /// `biases` are those of all channels.
    pub(crate) fn new(
        Setup { layer, backend, .. }: &Setup,
        (gemm, transforms): (&'static Gemm, &'static Transforms),
        (shape, taps, widening): (FilterShape, [PhaseTaps; 2], Widening),
        weights: PackedWeights,
        biases: &[f32],
    ) -> Result<Self> {
        let FilterShape { groups, inputs, outputs, .. } = shape;
        let tile = weights.packing.form.tile.expect("the weights are transformed");
        let (padded, slices) = (outputs + transforms.lanes(), slices(*backend, gemm, outputs));
        let (pairs, window, across) =
            (Vec::from_iter(tile.pairs()), layer.window, tile.positions()[1]);
        let products = tile.products().map(|([y, x], pair)| [y * across + x, pair]).collect();
        let positions = geometry::taps(tile.positions()).enumerate();
        let empty_positions = positions
            .filter_map(|(number, at)| tile.pairs_at(at).next().is_none().then_some(number))
            .collect();
        let tile_words = transforms.positions() * pairs.len() * groups * inputs;
        let mut packed = Aligned::filled("the packed biases", 0.0, padded.saturating_mul(groups))?;
        for (packed, biases) in packed.chunks_exact_mut(padded).zip(biases.chunks_exact(outputs)) {
            packed[..outputs].copy_from_slice(biases);
        }
        let tuning = backend.tuning().winograd;
        let words = tuning.budgets_per_block * backend.caches().l2_budget() / size_of::<f32>();
        let [fewest, most] = tuning.tiles_per_block;
        let most = most.min(MOST_TILES - gemm.main_tile(slices.longest())[0]);
        Ok(Self {
            backend: *backend,
            transforms,
            gemm,
            taps,
            widening,
            shape,
            slices,
            weights,
            biases: packed,
            zeros: filled("the padding", 0.0, (groups * inputs).max(padded))?,
            tile,
            pairs,
            products,
            empty_positions,
            tiles_per_block: (words / tile_words).clamp(fewest, most),
            // Tiles that are transformed along one axis are that much smaller.
            tiles_per_row: tuning.tiles_per_row * tile.side.pow(2)
                / tile.outputs().iter().product::<usize>(),
            period: Strands::new(window.kernel[0], window.stride[0], window.dilation[0]).period,
        })
    }

    pub(super) fn expect_stacks(&mut self) {
        self.tiles_per_block = self.tiles_per_block.max(FEWEST_STACKED_TILES);
    }

    /// The panels of each of a slice's matrices, and the words of the weights that they all take.
    fn matrices(&self, group: usize, slice: &Range<usize>) -> (Panels, Range<usize>) {
        let (lanes, words) = (self.gemm.lanes(), self.shape.inputs * self.products.len());
        let first = group * self.shape.outputs.next_multiple_of(lanes);
        let columns = first + slice.start..first + slice.end.next_multiple_of(lanes);
        (
            self.gemm.panels(self.shape.inputs, slice.len()),
            columns.start * words..columns.end * words,
        )
    }

    /// The biases of a slice, and as many more as fill its last vector.
    fn biases_of(&self, group: usize, slice: &Range<usize>) -> &[f32] {
        let first = group * (self.biases.len() / self.shape.groups) + slice.start;
        &self.biases[first..][..slice.len().next_multiple_of(self.transforms.lanes())]
    }

    pub(super) fn kernel_name(&self) -> String {
        let (format, tile) =
            (self.weights.packing.form.format, self.gemm.main_tile(self.slices.longest()));
        gemm::kernel_name(
            (self.backend, self.gemm),
            (format, self.weights.packing.form.bundle),
            Some(self.tile.outputs()),
            tile,
        )
    }

    pub(super) fn explain(&self, lines: &mut Explanation) {
        let ([down, across], tiles, slice) =
            (self.tile.outputs(), self.tiles_per_block, self.slices.longest());
        lines.add("route", format_args!("Winograd {down}x{across}"));
        lines.add("blocking", format_args!("blocks of {tiles} tiles, slices of {slice} channels"));
    }

    pub(super) fn split(&self, [batch, height, width, _]: [usize; 4]) -> Split {
        let [down, across] = self.tile.outputs();
        // A signal may have just one row. Tiles that two workers share are computed twice.
        let pixels = match batch * height {
            1 => (across * self.granule()).min(width),
            _ => down.saturating_mul(self.period).min(height) * width,
        };
        let channels =
            if self.shape.groups > 1 { self.shape.outputs } else { self.slices.part(0).len() };
        Split {
            granules: [pixels, channels],
            // Workers should divide whichever is larger, the weights or the transformed input.
            channels_first: self.shape.outputs * down * across > batch * height * width,
            work_per_output: self.products.len() * self.shape.inputs / (down * across),
            costs: &self.backend.tuning().threads,
        }
    }

    /// The rows of the GEMM's tile, of which a block has a whole number.
    fn granule(&self) -> usize {
        self.gemm.main_tile(self.slices.longest())[0]
    }

    /// The last block also takes the tiles that do not fill a granule.
    fn longest_block(&self) -> usize {
        self.tiles_per_block.max(self.granule()) + self.granule() - 1
    }

    /// The outputs down and across the longest row of tiles.
    fn row_size(&self) -> [usize; 2] {
        let [down, across] = self.tile.outputs();
        [down, across * self.tiles_per_row]
    }

    /// The slots for a table, and the words for a block's transformed inputs, for a slice's
    /// products and for the sums of a row of tiles.
    fn buffer_lens(&self) -> [usize; 4] {
        let ([rows, columns], tiles, pairs) =
            (self.row_size(), self.longest_block(), self.pairs.len());
        let slots = RowTable::<f32>::slots_for(rows + 2, tiles.max(columns + 2));
        let width = self.slices.longest().next_multiple_of(self.transforms.lanes());
        let of_positions = |pitch| spaced(tiles * pitch) * self.transforms.positions();
        let inputs = of_positions(spaced(pairs * self.shape.groups * self.shape.inputs));
        [slots, inputs, of_positions(width), rows * columns * width]
    }

    pub(super) fn scratch_bytes(&self, setup: &Setup, is_input_planar: bool) -> usize {
        let ([slots, words @ ..], size, window) =
            (self.buffer_lens(), self.row_size(), setup.layer.window);
        let [lines, entries] = [0, 1].map(|axis| {
            Strands::new(window.kernel[axis], window.stride[axis], window.dilation[axis])
                .inputs_under(size[axis])
        });
        let pixels = lines.saturating_mul(entries);
        let staging = patch::scratch_bytes(setup, &self.widening, pixels, is_input_planar);
        // For a row of the residual and of the result in NHWC.
        let finishing = 2 * Scratch::bytes_of(setup.output, size[1] * self.slices.longest());
        let buffers = words.map(Scratch::bytes::<f32>).into_iter().chain([staging.max(finishing)]);
        buffers.fold(Scratch::bytes::<usize>(slots), usize::saturating_add)
    }
}

/// The slices of a group that has this many outputs. All but the last have whole panels.
fn slices(backend: Backend, gemm: &Gemm, outputs: usize) -> Cuts {
    let width = backend.tuning().winograd.slice_channels;
    Cuts::new(outputs, width.next_multiple_of(gemm.panels(0, 0).granule()), usize::MAX)
}
