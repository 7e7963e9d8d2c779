//! Drives Winograd's algorithms: a GEMM for each position of a tile, between two transforms.
//!
//! ```text
//! for each block of tiles:
//!     transform their inputs                   staging them first, unless they are f32 NHWC
//!     for each slice of the output channels:   its products stay in L2
//!         for each position: multiply          the weights stream past once, in order
//!         transform the products, and end the sums into the output
//! ```

mod compute;
mod tiling;
pub(crate) mod weights;

use std::ops::Range;

use isolane_kernels::gemm::{Gemm, Panels};
use isolane_kernels::winograd::Winograd as Transforms;
use isolane_kernels::{Cuts, RowTable};

use super::widening::Widening;
use super::{Conv2dBuilder, window};
use crate::exec::{Scratch, Split};
use crate::memory::{Aligned, CACHE_LINE, L2_BUDGET, filled};
use crate::{Backend, Result};
use weights::Transformed;

const LINE: usize = CACHE_LINE / size_of::<f32>();

/// The most tiles in a block, with those that do not fill the GEMM's tile of up to 8 rows.
const MOST_TILES: usize = 64;

/// The most tiles that are transformed at once, which keeps their sums in L1.
const LONGEST_RUN: usize = 8;

/// The output channels in a slice. On Zen 3, 64 beats 32 by 2% in f32 and 5% in int8.
const SLICE: usize = 64;

/// The words of a block's transformed inputs. They may leave L2, since every block also reads all
/// the weights: this beats a quarter of it by 5 to 10% on Zen 3.
const BLOCK_WORDS: usize = L2_BUDGET;

/// A layer as one weight matrix for each group, slice and position, in that order.
#[derive(Clone, Debug)]
pub(super) struct Winograd {
    transforms: &'static Transforms,
    gemm: &'static Gemm,
    /// The start of the kernels' names.
    kind: &'static str,
    groups: usize,
    /// The words of input, and the outputs, in a group.
    depth: usize,
    outputs: usize,
    /// A group's outputs, in slices of whole panels.
    slices: Cuts,
    pub(super) weights: Aligned<u32>,
    /// Each group's, filled up to whole vectors.
    biases: Aligned<f32>,
    /// The inputs past the last window, and the biases of the products.
    zeros: Vec<f32>,
    /// The most tiles in a block.
    block: usize,
    dilation: usize,
}

impl Winograd {
    /// `layer` counts its inputs in words. `weights` takes a group, and a word and an output of
    /// that group. `bias` takes a channel.
    pub(super) fn new(
        layer: &Conv2dBuilder,
        transforms: &'static Transforms,
        kernels: (&'static Gemm, &'static str),
        weights: impl Fn(usize, usize, usize) -> Transformed<u32>,
        bias: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let mut driver = Self::blank(layer, transforms, kernels, bias)?;
        driver.pack(weights)?;
        Ok(driver)
    }

    /// The driver whose weights are all zero.
    pub(super) fn blank(
        layer: &Conv2dBuilder,
        transforms: &'static Transforms,
        (gemm, kind): (&'static Gemm, &'static str),
        bias: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let (groups, positions) = (layer.groups, transforms.positions());
        let (depth, outputs) = (layer.inputs / groups, layer.outputs / groups);
        let padded = outputs.next_multiple_of(gemm.lanes());
        let words = padded.saturating_mul(layer.inputs).saturating_mul(positions);
        let mut driver = Self {
            transforms,
            gemm,
            kind,
            groups,
            depth,
            outputs,
            slices: Self::slices(gemm, outputs),
            weights: Aligned::filled("the packed weights", 0, words)?,
            biases: Aligned::filled("the packed biases", 0.0, padded.saturating_mul(groups))?,
            zeros: filled("the padding", 0.0, layer.inputs.max(2 * slice_width(gemm)))?,
            block: (BLOCK_WORDS / positions / layer.inputs).clamp(12, MOST_TILES - 8),
            dilation: layer.window.dilation[0],
        };
        for (group, biases) in driver.biases.chunks_exact_mut(padded).enumerate() {
            (0..outputs).for_each(|output| biases[output] = bias(group * outputs + output));
        }
        Ok(driver)
    }

    /// The slices of a group that has this many outputs.
    pub(super) fn slices(gemm: &Gemm, outputs: usize) -> Cuts {
        Cuts::new(outputs, slice_width(gemm), usize::MAX)
    }

    fn pack(&mut self, weights: impl Fn(usize, usize, usize) -> Transformed<u32>) -> Result<()> {
        let (side, area) = (self.transforms.outputs() + 2, self.depth * self.slices.longest());
        let mut matrices = filled("the transformed weights", 0, area.saturating_mul(side * side))?;
        for group in 0..self.groups {
            for slice in self.slices.iter() {
                let width = slice.len();
                for (column, output) in slice.clone().enumerate() {
                    for word in 0..self.depth {
                        let rows = weights(group, word, output);
                        let values = rows[..side].iter().flat_map(|row| &row[..side]);
                        for (matrix, &value) in matrices.chunks_exact_mut(area).zip(values) {
                            matrix[word * width + column] = value;
                        }
                    }
                }
                let (panels, place) = self.matrices(group, &slice);
                let packed = self.weights[place]
                    .chunks_exact_mut(self.depth * width.next_multiple_of(self.gemm.lanes()));
                for (packed, matrix) in packed.zip(matrices.chunks_exact(area)) {
                    panels.pack(packed, |word, columns, target| {
                        target.copy_from_slice(&matrix[word * width..][columns]);
                    });
                }
            }
        }
        Ok(())
    }

    /// The layout of each of a slice's matrices, and where they all lie among the weights.
    fn matrices(&self, group: usize, slice: &Range<usize>) -> (Panels, Range<usize>) {
        let (columns, words) =
            (self.padded(group, slice), self.depth * self.transforms.positions());
        (self.gemm.panels(self.depth, slice.len()), columns.start * words..columns.end * words)
    }

    /// A slice's columns, when every group's are filled up to whole vectors.
    fn padded(&self, group: usize, slice: &Range<usize>) -> Range<usize> {
        let first = group * (self.biases.len() / self.groups);
        first + slice.start..first + slice.end.next_multiple_of(self.gemm.lanes())
    }

    pub(super) fn kernel_name(&self, backend: Backend) -> String {
        let kind = format!("{}_winograd{1}x{1}", self.kind, self.transforms.outputs());
        backend.gemm_name(&kind, self.gemm.main_tile(self.slices.longest()))
    }

    pub(super) fn split(&self, [batch, height, width, _]: [usize; 4]) -> Split {
        let (side, positions) = (self.transforms.outputs(), self.transforms.positions());
        let rows = side.saturating_mul(self.dilation).min(height);
        let channels = if self.groups > 1 { self.outputs } else { self.slices.part(0).len() };
        Split {
            granules: [rows * width, channels],
            // Workers should divide whichever is larger, the weights or the transformed input.
            channels_first: self.outputs * side * side > batch * height * width,
            work_per_output: self.depth * positions / (side * side),
        }
    }

    /// The rows of the GEMM's tile, of which a block has a whole number.
    fn granule(&self) -> usize {
        self.gemm.main_tile(self.slices.longest())[0]
    }

    /// The last block also takes the tiles that do not fill a granule.
    fn longest_block(&self) -> usize {
        self.block.max(self.granule()) + self.granule() - 1
    }

    /// The inputs down and across the longest run.
    fn window(&self) -> [usize; 2] {
        [1, LONGEST_RUN].map(|tiles| tiles * self.transforms.outputs() + 2)
    }

    /// The slots for a table, and the words for a block's transformed inputs, for a slice's
    /// products and for a run's sums.
    fn buffer_lens(&self) -> [usize; 4] {
        let ([lines, entries], tiles) = (self.window(), self.longest_block());
        let slots = RowTable::<f32>::slots_for(lines, entries.max(tiles));
        let width = self.slices.longest().next_multiple_of(self.gemm.lanes());
        let of_positions = |pitch| spaced(tiles * pitch) * self.transforms.positions();
        let sums = self.transforms.outputs().pow(2) * LONGEST_RUN * width;
        [slots, of_positions(spaced(self.groups * self.depth)), of_positions(width), sums]
    }

    pub(super) fn scratch_bytes<In, Out>(
        &self,
        layer: &Conv2dBuilder,
        widening: &Widening,
        planar_input: bool,
    ) -> usize {
        let ([slots, words @ ..], [lines, entries]) = (self.buffer_lens(), self.window());
        let staging = window::scratch_bytes::<In>(layer, widening, lines * entries, planar_input);
        // For a row of a run's residual and result in NHWC.
        let ending = 2 * Scratch::bytes::<Out>(entries * self.slices.longest());
        let buffers = words.map(Scratch::bytes::<f32>).into_iter().chain([staging.max(ending)]);
        buffers.fold(Scratch::bytes::<usize>(slots), usize::saturating_add)
    }
}

/// The outputs in an ordinary slice, which has whole panels.
fn slice_width(gemm: &Gemm) -> usize {
    SLICE.next_multiple_of(gemm.panels(0, 0).granule())
}

/// At least `words`, in an odd number of cache lines, so that equally spaced rows use every set.
fn spaced(words: usize) -> usize {
    (words.div_ceil(LINE) | 1) * LINE
}
