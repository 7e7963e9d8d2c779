//! Drives the depthwise kernels.
//!
//! ```text
//! for each block of pixels of one phase:       one table of pointers
//!     for each block of channels:              its rows stay in cache from one output row to the next
//!         for each row, for each tile of pixels, for each vector of channels
//! ```

use isolane_kernels::depthwise::{Block, Lattice, Shape};
use isolane_kernels::{Cuts, Matrix, RowTable};

use super::driver::Task;
use super::{Conv2dBuilder, Filter};
use crate::exec::{Scratch, Split};
use crate::geometry::{Geometry, Phases, Rectangle, Source, Stretch};
use crate::memory::{Aligned, CACHE_LINE, L1_BUDGET, L2_BUDGET};
use crate::{Backend, PadMode, Result};

const LINE: usize = CACHE_LINE / size_of::<f32>();

/// The output channels whose inputs are repeated at a time, for a depth multiplier.
const REPEATED_CHANNELS: usize = 64;

/// A layer with one input channel in each group.
#[derive(Clone, Debug)]
pub(super) struct Depthwise {
    backend: Backend,
    kernel: [usize; 2],
    phases: [Phases; 2],
    channels: usize,
    multiplier: usize,
    /// A row of biases, then a row for each tap. Rows lie `row_len` apart.
    parameters: Aligned<f32>,
    row_len: usize,
    skips_padding: bool,
    /// The most output rows and columns in a block.
    block: [usize; 2],
}

impl Depthwise {
    pub(super) fn new(layer: &Conv2dBuilder, filter: Filter<'_>, backend: Backend) -> Result<Self> {
        let (window, channels) = (layer.window, layer.outputs);
        let multiplier = layer.outputs / layer.inputs;
        // An odd number of cache lines keeps the taps of a channel in different cache sets.
        let row_len = (channels.div_ceil(LINE) | 1) * LINE;
        let len = row_len.saturating_mul(1 + window.taps());
        let mut parameters = Aligned::filled("the packed weights", 0.0, len)?;
        for (row, values) in parameters.chunks_exact_mut(row_len).enumerate() {
            for (channel, value) in values[..channels].iter_mut().enumerate() {
                *value = row.checked_sub(1).map_or(filter.bias(channel), |tap| {
                    let tap = [tap / window.kernel[1], tap % window.kernel[1]];
                    filter.weight(tap, channel / multiplier, 0, channel % multiplier)
                });
            }
        }

        let phases = [0, 1].map(|axis| {
            Phases::new(window.kernel[axis], window.stride[axis], window.dilation[axis])
        });
        // Outputs down and across, at stride 1.
        let most_outputs = match window.kernel[0] {
            _ if multiplier > 1 => [16, 32],
            // Two-row tiles reread little, and do best on long rows of all channels, if four fit in L2.
            ..=3 => [32, (L2_BUDGET / size_of::<f32>() / 4 / channels).clamp(16, 128)],
            _ => [32, 32],
        };
        let block = [0, 1]
            .map(|axis| phases[axis].outputs_within(most_outputs[axis] + window.kernel[axis] - 1));
        Ok(Self {
            backend,
            kernel: window.kernel,
            phases,
            channels,
            multiplier,
            parameters,
            row_len,
            skips_padding: layer.pad_mode == PadMode::Constant && layer.pad_value == 0.0,
            block,
        })
    }

    pub(super) fn kernel_name(&self) -> String {
        let (kernel, stride) = (self.kernel, self.phases.map(|phases| phases.stride));
        let (pixels, channels) = ([usize::MAX; 2], self.channels);
        let shape = Shape {
            kernel,
            stride,
            pixels,
            channels,
            crowded: self.is_crowded(self.phases[1].spacing, channels),
        };
        self.backend.depthwise_name(self.backend.kernels().depthwise.family(shape))
    }

    /// Whether every `spacing`-th pixel falls into too few L1 sets for a tile's inputs.
    /// Tiles that take whole cache lines then win by up to 60% on Zen 3.
    fn is_crowded(&self, spacing: usize, pixel_stride: usize) -> bool {
        let crowded_bytes = if self.kernel[0] > 3 { 1024 } else { 2048 };
        let bytes = pixel_stride.wrapping_mul(spacing).wrapping_mul(size_of::<f32>());
        self.multiplier == 1 && bytes.is_multiple_of(crowded_bytes)
    }

    /// The most input rows and columns under a block.
    fn table_size(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.phases[axis].inputs_under(self.block[axis]))
    }

    fn table_slots(&self) -> usize {
        let [lines, entries] = self.table_size();
        RowTable::<f32>::slots_for(lines, entries)
    }

    /// Room for a block's inputs with each channel repeated. The last block may be a granule wider.
    fn repeated_len(&self) -> usize {
        let [lines, entries] = self.table_size();
        if self.multiplier > 1 { lines * entries * (REPEATED_CHANNELS + LINE) } else { 0 }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        Scratch::bytes::<usize>(self.table_slots()) + Scratch::bytes::<f32>(self.repeated_len())
    }

    pub(super) fn split(&self, [batch, height, width, _]: [usize; 4]) -> Split {
        // Whole rows share the most inputs, but a signal may have just one.
        let pixel_granule = if batch * height >= 4 { width } else { 8 };
        let work_per_output = self.kernel[0] * self.kernel[1] + 6;
        Split { granules: [pixel_granule, LINE], channels_first: false, work_per_output }
    }

    pub(super) fn compute(&self, mut task: Task<'_>, mut scratch: Scratch<'_>) {
        let mut first = task.channels.start;
        while first < task.channels.end {
            let (_, held) = task.input.holding(first / self.multiplier);
            let end = task.channels.end.min(held.end * self.multiplier);
            self.compute_part(task.part(first..end), scratch.reborrow());
            first = end;
        }
    }

    /// Computes channels whose inputs all lie in one tensor.
    fn compute_part(&self, mut task: Task<'_>, mut scratch: Scratch<'_>) {
        let slots = scratch.take(self.table_slots());
        let repeated = scratch.take(self.repeated_len());
        let geometry = task.geometry;
        let phases = [&geometry.y, &geometry.x].map(Phases::of);
        for Rectangle { image, rows, columns } in geometry.rectangles(task.pixels.clone()) {
            for rows in phases[0].stretches(&geometry.y, rows, self.block[0]) {
                for columns in phases[1].stretches(&geometry.x, columns.clone(), self.block[1]) {
                    let patch = Patch { image, phases, rows: &rows, columns: &columns };
                    if self.multiplier == 1 {
                        self.compute_in_place(&mut task, patch, slots);
                    } else {
                        self.compute_repeated(&mut task, patch, slots, repeated);
                    }
                }
            }
        }
    }

    fn compute_in_place(&self, task: &mut Task<'_>, patch: Patch<'_>, slots: &mut [usize]) {
        let (geometry, across, width) = (task.geometry, &patch.columns.inputs, task.channels.len());
        let source = Source::new(&task.input, task.padding, task.channels.start);
        let mut table = RowTable::new(slots, across.count);
        for row in patch.input_rows(geometry) {
            table.push_line(width, |line| {
                geometry.spans(source, row, across, |span| line.push(span))
            });
        }
        // A tall kernel reads each row many times, so its rows should stay in L1: 15% on Zen 3.
        let channel_bytes = (self.kernel[0] + 1) * across.count * size_of::<f32>();
        let most = if self.kernel[0] > 3 {
            (L1_BUDGET / channel_bytes).max(2 * LINE)
        } else {
            width + LINE
        };
        let crowded = self.is_crowded(across.step, source.pixels.stride());
        self.run_kernel(task, patch, table, Cuts::at_most(width, LINE, most), crowded);
    }

    /// A depth multiplier becomes an ordinary layer once each input channel is repeated.
    fn compute_repeated(
        &self,
        task: &mut Task<'_>,
        patch: Patch<'_>,
        slots: &mut [usize],
        repeated: &mut [f32],
    ) {
        let (geometry, across) = (task.geometry, &patch.columns.inputs);
        for channels in Cuts::at_most(task.channels.len(), LINE, REPEATED_CHANNELS).iter() {
            let (first, width) = (task.channels.start + channels.start, channels.len());
            let source = Source::new(&task.input, task.padding, first / self.multiplier);
            let mut table = RowTable::new(slots, across.count);
            for (row, staged) in
                patch.input_rows(geometry).zip(repeated.chunks_exact_mut(across.count * width))
            {
                for (step, target) in staged.chunks_exact_mut(width).enumerate() {
                    let pixel = geometry.pixel(source, row, across.position(step));
                    repeat_channels(pixel, self.multiplier, first % self.multiplier, target);
                }
                table.push_line(width, |line| {
                    line.push(Matrix::new(staged, across.count, width, width))
                });
            }
            self.run_kernel(
                &mut task.part(first..first + width),
                patch,
                table,
                Cuts::new(width, 1, 1),
                false,
            );
        }
    }

    /// Computes a patch of the task from the table of its inputs, a cut of the channels at a time.
    fn run_kernel(
        &self,
        task: &mut Task<'_>,
        patch: Patch<'_>,
        mut table: RowTable<'_, f32>,
        cuts: Cuts,
        crowded: bool,
    ) {
        let (geometry, Patch { image, phases, rows, columns }) = (task.geometry, patch);
        let mut live_lines =
            if self.skips_padding { rows.inputs.inside.clone() } else { 0..table.lines() };
        // The taps of a transposed layer walk backwards. So does all else, and they meet in order.
        let backwards = geometry.x.dilation < 0;
        if backwards {
            table.reverse();
            live_lines = table.lines() - live_lines.end..table.lines() - live_lines.start;
        }
        let pixels = Lattice {
            first: geometry.output_index(image, rows.first, columns.first) - task.pixels.start,
            size: [rows.count, columns.count],
            steps: [phases[0].period.saturating_mul(geometry.x.output), phases[1].period],
            backwards,
        };
        let taps = self.kernel[0] * self.kernel[1];
        let parameters = Matrix::new(&self.parameters, 1 + taps, self.channels, self.row_len)
            .pick_columns(task.channels.clone());
        for channels in cuts.iter() {
            self.backend.kernels().depthwise.run(Block {
                inputs: &table,
                live_lines: live_lines.clone(),
                kernel: self.kernel,
                stride: phases.map(|phases| phases.stride),
                crowded,
                bias: parameters.row(0),
                weights: parameters.pick_rows(1, 1, taps),
                channels,
                pixels,
                epilogue: task.epilogue,
                output: task.output.reborrow(),
            });
        }
    }
}

/// The pixels of a block.
#[derive(Clone, Copy)]
struct Patch<'a> {
    image: usize,
    phases: [Phases; 2],
    rows: &'a Stretch,
    columns: &'a Stretch,
}

impl Patch<'_> {
    fn input_rows(self, geometry: &Geometry) -> impl Iterator<Item = Option<usize>> {
        let down = &self.rows.inputs;
        (0..down.count).map(move |step| geometry.input_row(self.image, down.position(step)))
    }
}

/// Fills `target` with each value of `source` `times` over, less the first `skip` copies.
fn repeat_channels(source: &[f32], times: usize, skip: usize, target: &mut [f32]) {
    /// With the count known, this compiles to vector shuffles.
    fn repeat<const TIMES: usize>(source: &[f32], target: &mut [f32]) {
        target
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(source)
            .for_each(|(copies, &value)| *copies = [value; TIMES]);
    }

    let (head, rest) = target.split_at_mut(((times - skip) % times).min(target.len()));
    head.fill(source[0]);
    let source = &source[usize::from(skip > 0)..];
    let whole = rest.len() / times;
    let (body, tail) = rest.split_at_mut(whole * times);
    match times {
        2 => repeat::<2>(source, body),
        3 => repeat::<3>(source, body),
        4 => repeat::<4>(source, body),
        8 => repeat::<8>(source, body),
        _ => {
            body.chunks_exact_mut(times).zip(source).for_each(|(copies, &value)| copies.fill(value))
        }
    }
    if !tail.is_empty() {
        tail.fill(source[whole]);
    }
}
