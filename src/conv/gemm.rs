//! Drives the GEMM kernels over the convolver's matrix.
//!
//! ```text
//! for each block of pixels:                    their inputs and sums stay in L2
//!     for each stretch of the sum:             one table of pointers
//!         for each group, for each panel:      its weights stay in L1 or L2
//!             for each tile of pixels
//! ```
//!
//! Where no window reaches into padding, blocks differ only by an offset, and share one table.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::gemm::{Gemm as Kernels, Panels, Product};
use isolane_kernels::{Cuts, RowTable};

use super::Conv2dBuilder;
use super::driver::Task;
use super::runs::Runs;
use crate::convolver::Columns;
use crate::exec::{Scratch, Split};
use crate::geometry::Geometry;
use crate::memory::{Aligned, L2_BUDGET};
use crate::operand::Parts;
use crate::{Backend, Result};

/// The most steps in one stretch of the sum. A panel this deep leaves L1, but on Zen 3 streaming it
/// from L2 costs less than storing and reloading the sums: 1152 beats 384 by 1 to 4%.
const MOST_STEPS: usize = 1152;

/// The most pixels in a block. Each block costs a table and a call for each panel, which layers
/// with 16 to 32 steps notice: 384 beats 96 by 4 to 8% on Zen 3.
const MOST_PIXELS: usize = 384;

/// The most runs in one stretch of the sum, which bounds the table.
const MOST_LINES: usize = 32;

/// With fewer channels than this, one tap is too short a run.
const FEW_CHANNELS: usize = 16;

/// A layer as one weight matrix for each group.
#[derive(Clone, Debug)]
pub(super) struct Gemm {
    kernels: &'static Kernels,
    /// The start of their names.
    kind: &'static str,
    group_inputs: usize,
    groups: usize,
    pub(super) panels: Panels,
    /// Each group's panels, in words that keep every kind of weight aligned.
    pub(super) weights: Aligned<u32>,
    group_bytes: usize,
    pub(super) biases: Aligned<f32>,
    /// The most pixels in a block.
    block_pixels: usize,
    /// The most steps in a stretch of the sum.
    stretch: usize,
    has_short_taps: bool,
}

impl Gemm {
    /// `weight` takes a tap, a group, and an input and an output of that group. `bias` takes a
    /// channel.
    pub(super) fn new<W: Pod>(
        layer: &Conv2dBuilder,
        kernels: (&'static Kernels, &'static str),
        weight: impl Fn([usize; 2], usize, usize, usize) -> W,
        bias: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let mut gemm = Self::blank::<W>(layer, kernels)?;
        let (panels, inputs, width) = (gemm.panels, gemm.group_inputs, layer.window.kernel[1]);
        let bias_len = gemm.biases.len() / gemm.groups;
        let weights =
            cast_slice_mut(&mut gemm.weights).chunks_exact_mut(gemm.group_bytes / size_of::<W>());
        for (group, (weights, biases)) in
            weights.zip(gemm.biases.chunks_exact_mut(bias_len)).enumerate()
        {
            panels.pack(weights, |step, columns, target| {
                let (tap, input) = ([step / inputs / width, step / inputs % width], step % inputs);
                for (value, output) in target.iter_mut().zip(columns) {
                    *value = weight(tap, group, input, output);
                }
            });
            panels.of_biases().pack(biases, |_, columns, target| {
                for (value, output) in target.iter_mut().zip(columns) {
                    *value = bias(group * panels.columns() + output);
                }
            });
        }
        Ok(gemm)
    }

    /// The driver for weights of type `W`, all of them zero.
    pub(super) fn blank<W>(
        layer: &Conv2dBuilder,
        (kernels, kind): (&'static Kernels, &'static str),
    ) -> Result<Self> {
        let (inputs, outputs) = (layer.inputs / layer.groups, layer.outputs / layer.groups);
        let (depth, width) = (layer.window.taps() * inputs, layer.window.kernel[1]);
        let panels = kernels.panels(depth, outputs);
        let [group_len, bias_len] =
            [panels, panels.of_biases()].map(|panels| panels.packed_len().unwrap_or(usize::MAX));
        let group_bytes = group_len.saturating_mul(size_of::<W>());
        let words = group_bytes.saturating_mul(layer.groups).div_ceil(size_of::<u32>());
        let weights = Aligned::filled("the packed weights", 0, words)?;
        let biases =
            Aligned::filled("the packed biases", 0.0, bias_len.saturating_mul(layer.groups))?;

        let is_plain = layer.groups == 1 && !layer.transposed && layer.window.dilation[1] == 1;
        let has_short_taps = is_plain && inputs < FEW_CHANNELS && width > 1;
        let granule = if inputs <= MOST_STEPS { inputs } else { 16 };
        let stretch = Cuts::at_most(depth, granule, MOST_STEPS).longest();
        // Neighbouring windows overlap, so a block reads about two pixels of input for each output.
        let input_bytes = stretch.min(2 * inputs) * size_of::<f32>();
        let block_pixels = (L2_BUDGET / input_bytes).min(MOST_PIXELS);
        let (group_inputs, groups) = (inputs, layer.groups);
        Ok(Self {
            kernels,
            kind,
            group_inputs,
            groups,
            panels,
            weights,
            group_bytes,
            biases,
            block_pixels,
            stretch,
            has_short_taps,
        })
    }

    /// Whether its input is best copied into a dense window, padding included. Each kernel row is
    /// then one run.
    pub(super) fn wants_window(&self) -> bool {
        self.has_short_taps
    }

    /// Whether it should have such a window for this input, which may be one already.
    pub(super) fn wants_window_of(&self, geometry: &Geometry, input: Parts<'_, f32>) -> bool {
        let has_joined_rows = |runs: Runs<'_>| runs.count() == geometry.y.taps;
        self.has_short_taps
            && !Runs::of(geometry, input, self.group_inputs).is_some_and(has_joined_rows)
    }

    /// Whether its tiles can end their sums as `Out`. Narrower elements cannot hold partial sums.
    pub(super) fn can_end_as<Out: Pod>(&self) -> bool {
        let depth = self.panels.depth();
        let sums_at_once = depth <= self.stretch && depth / self.group_inputs <= MOST_LINES;
        self.kernels.finishes_as::<Out>(self.panels.columns())
            && (size_of::<Out>() == 4 || sums_at_once)
    }

    pub(super) fn kernel_name(&self, backend: Backend) -> String {
        backend.gemm_name(self.kind, self.tile())
    }

    fn tile(&self) -> [usize; 2] {
        self.kernels.main_tile(self.panels.columns())
    }

    /// The last block also takes the pixels that do not fill a tile.
    fn longest_block(&self) -> usize {
        self.block_pixels + self.tile()[0]
    }

    fn table_slots(&self) -> usize {
        RowTable::<f32>::slots_for(MOST_LINES, self.longest_block())
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        Scratch::bytes::<usize>(self.table_slots())
    }

    pub(super) fn split(&self, [batch, height, width, _]: [usize; 4]) -> Split {
        let outputs = self.panels.columns();
        let channel_granule = if self.groups > 1 { outputs } else { self.panels.granule() };
        // Workers should divide whichever is larger, the weights or the input.
        let channels_first =
            self.panels.depth() / self.group_inputs * outputs > batch * height * width;
        Split {
            granules: [self.tile()[0], channel_granule],
            channels_first,
            work_per_output: self.panels.depth(),
        }
    }

    /// Unless it [can end](Self::can_end_as) its sums as `Out`, that must be f32 and gets them raw.
    pub(super) fn compute<Out: Pod>(&self, mut task: Task<'_, f32, Out>, mut scratch: Scratch<'_>) {
        let slots = scratch.take(self.table_slots());
        if let Some(runs) = Runs::of(task.geometry, task.input, self.group_inputs)
            && runs.count() <= MOST_LINES
            && (self.has_short_taps
                || self.panels.depth() <= self.stretch
                || task.pixels.len() == 1)
        {
            return self.compute_unpadded(task, runs, slots);
        }
        let (inputs, outputs) = (self.group_inputs, self.panels.columns());
        for block in Cuts::at_most(task.pixels.len(), self.tile()[0], self.block_pixels).iter() {
            let pixels = task.pixels.start + block.start..task.pixels.start + block.end;
            let mut first = task.channels.start;
            while first < task.channels.end {
                // The groups within one part of the input share tables. One across a border is
                // alone.
                let (_, held) = task.input.holding(first / outputs * inputs);
                let end =
                    ((held.end / inputs).max(first / outputs + 1) * outputs).min(task.channels.end);
                self.compute_block(task.part(pixels.clone(), first..end), slots);
                first = end;
            }
        }
    }

    fn compute_block<Out: Pod>(&self, mut task: Task<'_, f32, Out>, slots: &mut [usize]) {
        let (inputs, depth) = (self.group_inputs, self.panels.depth());
        let (geometry, input, padding) = (*task.geometry, task.input, task.padding);
        let first = task.channels.start / self.panels.columns() * inputs;
        let mut step = 0;
        while step < depth {
            let (channels, range) = (first..first + inputs, step..depth.min(step + self.stretch));
            let columns = Columns { geometry, input, padding, channels, rounded: inputs, range };
            let mut table = RowTable::new(slots, task.pixels.len());
            for tap in columns.blocks(task.pixels.clone()).take(MOST_LINES) {
                table.push_line(tap.read(), |line| tap.spans(|span| line.push(span)));
            }
            self.multiply(&mut task, (&table, 0), step);
            step += table.total_width();
        }
    }

    fn compute_unpadded<Out: Pod>(
        &self,
        mut task: Task<'_, f32, Out>,
        runs: Runs<'_>,
        slots: &mut [usize],
    ) {
        let (Range { start, end }, width) = (task.pixels.clone(), task.geometry.x.output);
        let has_rows =
            width <= self.block_pixels && start.is_multiple_of(width) && end.is_multiple_of(width);
        let granule = if has_rows { width } else { self.tile()[0] };
        let blocks = Cuts::at_most(end - start, granule, self.block_pixels).iter();
        let mut blocks = blocks.map(|block| start + block.start..start + block.end).peekable();
        task.pads_with_zero = false; // There is nothing to skip.
        let first_input = task.channels.start / self.panels.columns() * self.group_inputs;
        while let Some(model) = blocks.peek().cloned() {
            let (table, shape) = (runs.table(model.clone(), slots), runs.shape(&model));
            while let Some(block) = blocks.next_if(|block| runs.shape(block) == shape) {
                let offset = runs.offset(block.start) - runs.offset(model.start) + first_input;
                self.multiply(&mut task.part(block, task.channels.clone()), (&table, offset), 0);
            }
        }
    }

    /// Adds a stretch of the sum to each group of a block. The first group's inputs lie `offset`
    /// past the table's pointers.
    fn multiply<Out: Pod>(
        &self,
        task: &mut Task<'_, f32, Out>,
        (table, offset): (&RowTable<'_, f32>, usize),
        first_step: usize,
    ) {
        let (outputs, bias_len) = (self.panels.columns(), self.biases.len() / self.groups);
        let groups = task.channels.start / outputs..task.channels.end.div_ceil(outputs);
        let zeros = if task.pads_with_zero { task.padding } else { &[] };
        for (index, group) in groups.enumerate() {
            let channels = task.channels.start.max(group * outputs)
                ..task.channels.end.min((group + 1) * outputs);
            let Task { channels, output, epilogue, .. } = task.part(task.pixels.clone(), channels);
            self.kernels.run(Product {
                inputs: table,
                input_offset: offset + index * self.group_inputs,
                zeros,
                panels: self.panels,
                weights: &cast_slice(&self.weights)[group * self.group_bytes..][..self.group_bytes],
                biases: &self.biases[group * bias_len..][..bias_len],
                prefetch: size_of_val(&*self.weights) > L2_BUDGET / 4,
                first_step,
                first_column: channels.start - group * outputs,
                output,
                epilogue: self
                    .kernels
                    .finishes_as::<Out>(self.panels.columns())
                    .then_some(epilogue),
            });
        }
    }
}
