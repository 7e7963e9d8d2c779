//! Drives the GEMM kernels over the convolver's matrix.
//!
//! ```text
//! for each block of pixels:                    their inputs and sums stay in L2
//!     for each stretch of the sum:             one table of pointers
//!         for each group, for each panel:      its weights stay in L1 or L2
//!             for each tile of pixels
//! ```

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::gemm::{Gemm as Kernels, Panels, Product};
use isolane_kernels::{Cuts, Line, Matrix, RowTable};

use super::Conv2dBuilder;
use super::driver::Task;
use crate::convolver::Columns;
use crate::exec::{Scratch, Split};
use crate::geometry::Source;
use crate::memory::{Aligned, L2_BUDGET};
use crate::{Backend, Result, Tensor};

/// The most steps in one stretch of the sum. A panel this deep leaves L1, but on Zen 3 streaming it
/// from L2 costs less than storing and reloading the sums: 1152 beats 384 by 1 to 4%.
const MOST_STEPS: usize = 1152;

/// The most pixels in a block. Each block costs a table and a call for each panel, which layers
/// with 16 to 32 steps notice: 384 beats 96 by 4 to 8% on Zen 3.
const MOST_PIXELS: usize = 384;

/// The most runs in one stretch of the sum, which bounds the table.
const MOST_LINES: usize = 32;

/// With fewer channels than this, the taps of a kernel row are read as one run.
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
    /// The length of a kernel row, if its taps can lie side by side in the input.
    joined_row: Option<usize>,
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

        let kernel_row = width * inputs;
        let joins = layer.groups == 1 && !layer.transposed && inputs < FEW_CHANNELS && width > 1;
        let joined_row = (joins && layer.window.dilation[1] == 1 && kernel_row <= MOST_STEPS)
            .then_some(kernel_row);
        let granule = joined_row.unwrap_or(if inputs <= MOST_STEPS { inputs } else { 16 });
        let stretch = Cuts::at_most(depth, granule, MOST_STEPS).longest();
        // Neighbouring windows overlap, so a block reads about two pixels of input for each output.
        let input_bytes = stretch.min(2 * inputs) * size_of::<f32>();
        let border_bytes = joined_row.map_or(0, |_| stretch * size_of::<f32>());
        let block_pixels = (L2_BUDGET / input_bytes.max(border_bytes)).min(MOST_PIXELS);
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
            joined_row,
        })
    }

    /// Whether every sum is done in one go, and so needs no room among the outputs.
    pub(super) fn sums_at_once(&self) -> bool {
        let depth = self.panels.depth();
        depth <= self.stretch && depth / self.group_inputs <= MOST_LINES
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

    /// Room for the kernel rows that reach into the padding.
    fn border_len(&self) -> usize {
        self.joined_row.map_or(0, |_| self.longest_block() * self.stretch)
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        Scratch::bytes::<usize>(self.table_slots()) + Scratch::bytes::<f32>(self.border_len())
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

    /// Integer sums get the epilogue if `Out` is a byte, which needs [`Self::sums_at_once`].
    pub(super) fn compute<Out: Pod>(&self, mut task: Task<'_, f32, Out>, mut scratch: Scratch<'_>) {
        let slots = scratch.take(self.table_slots());
        let borders = scratch.take(self.border_len());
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
                self.compute_block(task.part(pixels.clone(), first..end), slots, borders);
                first = end;
            }
        }
    }

    fn compute_block<Out: Pod>(
        &self,
        mut task: Task<'_, f32, Out>,
        slots: &mut [usize],
        borders: &mut [f32],
    ) {
        let (outputs, bias_len) = (self.panels.columns(), self.biases.len() / self.groups);
        let groups = task.channels.start / outputs..task.channels.end.div_ceil(outputs);
        let (inputs, depth) = (self.group_inputs, self.panels.depth());
        let (geometry, input, padding) = (*task.geometry, task.input, task.padding);
        let mut step = 0;
        while step < depth {
            let (channels, range) = (
                groups.start * inputs..(groups.start + 1) * inputs,
                step..depth.min(step + self.stretch),
            );
            let columns = Columns { geometry, input, padding, channels, rounded: inputs, range };
            let table = self.table(&columns, task.pixels.clone(), slots, borders);
            for group in groups.clone() {
                let channels = task.channels.start.max(group * outputs)
                    ..task.channels.end.min((group + 1) * outputs);
                let Task { channels, output, epilogue, .. } =
                    task.part(task.pixels.clone(), channels);
                self.kernels.run(Product {
                    inputs: &table,
                    input_offset: (group - groups.start) * self.group_inputs,
                    panels: self.panels,
                    weights: &cast_slice(&self.weights)[group * self.group_bytes..]
                        [..self.group_bytes],
                    biases: &self.biases[group * bias_len..][..bias_len],
                    prefetch: size_of_val(&*self.weights) > L2_BUDGET / 4,
                    first_step: step,
                    first_column: channels.start - group * outputs,
                    output,
                    epilogue: self.kernels.finishes_as::<Out>().then_some(epilogue),
                });
            }
            step += table.total_width();
        }
    }

    /// The table of some rows of `columns`, for as many of those as fit.
    fn table<'t>(
        &self,
        columns: &Columns<'t>,
        pixels: Range<usize>,
        slots: &'t mut [usize],
        mut borders: &'t mut [f32],
    ) -> RowTable<'t, f32> {
        let mut table = RowTable::new(slots, pixels.len());
        let dense =
            columns.input.single().filter(|input| input.pixel_stride() == self.group_inputs);
        if let Some((row_len, input)) = self.joined_row.zip(dense) {
            for ky in (columns.range.start / row_len..columns.range.end / row_len).take(MOST_LINES)
            {
                table.push_line(row_len, |line| {
                    join_kernel_row(columns, input, pixels.clone(), ky, &mut borders, line)
                });
            }
        } else {
            for tap in columns.blocks(pixels.clone()).take(MOST_LINES) {
                table.push_line(tap.read(), |line| tap.spans(|span| line.push(span)));
            }
        }
        table
    }
}

/// Points `line` at kernel row `ky` of each pixel's window, as one run of a dense input. A run that
/// reaches into the padding is put together in `borders`.
fn join_kernel_row<'a>(
    columns: &Columns<'a>,
    input: Tensor<'a>,
    pixels: Range<usize>,
    ky: usize,
    borders: &mut &'a mut [f32],
    line: &mut Line<'_, 'a, f32>,
) {
    let (geometry, channels) = (&columns.geometry, input.shape()[3]);
    let source = Source { pixels: input.pixels, padding: columns.padding };
    let (across, len) = (&geometry.x, geometry.x.taps * channels);
    let mut assemble = |row: Option<usize>, x: usize| -> &'a [f32] {
        let run = borders.split_off_mut(..len).expect("the plan sized its scratch");
        for (kx, target) in run.chunks_exact_mut(channels).enumerate() {
            target
                .copy_from_slice(&geometry.pixel(source, row, across.position(x, kx))[..channels]);
        }
        run
    };
    for rectangle in geometry.rectangles(pixels) {
        let Range { start, end } = rectangle.columns;
        let (first_tap, last_tap) =
            (across.under_tap(start..end, 0), across.under_tap(start..end, across.taps - 1));
        let inside =
            start + first_tap.inside.start..start + last_tap.inside.end.max(first_tap.inside.start);
        for y in rectangle.rows {
            let row = geometry.input_row(rectangle.image, geometry.y.position(y, ky));
            let Some(first_pixel) = row else {
                line.push(Matrix::repeat(assemble(None, start), end - start));
                continue;
            };
            (start..inside.start).for_each(|x| line.push(Matrix::repeat(assemble(row, x), 1)));
            if !inside.is_empty() {
                let first = first_pixel + across.position(inside.start, 0).unsigned_abs();
                let stride = across.stride.saturating_mul(channels);
                line.push(Matrix::new(&input.data[first * channels..], inside.len(), len, stride));
            }
            (inside.end..end).for_each(|x| line.push(Matrix::repeat(assemble(row, x), 1)));
        }
    }
}
