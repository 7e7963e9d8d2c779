//! Drives the depthwise kernels.
//!
//! ```text
//! for each block of pixels of one phase:       one table of pointers
//!     for each block of channels:              its rows stay in cache from one output row to the next
//!         for each row, for each tile of pixels, for each vector of channels
//! ```

use std::ops::Range;

use isolane_kernels::depthwise::{Block, Lattice, Shape};
use isolane_kernels::{Cuts, Matrix, RowTable};

use super::{Conv2dBuilder, Filter, Task};
use crate::exec::{Scratch, Split};
use crate::geometry::{Geometry, Phases, Stretch};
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
        // An odd number of cache lines keeps the taps of a channel in different cache sets.
        let row_len = (channels.div_ceil(LINE) | 1) * LINE;
        let len = row_len.saturating_mul(1 + window.taps());
        let mut parameters = Aligned::filled("the packed weights", 0.0, len)?;
        for (row, values) in parameters.chunks_exact_mut(row_len).enumerate() {
            for (channel, value) in values[..channels].iter_mut().enumerate() {
                *value = row
                    .checked_sub(1)
                    .map_or(filter.bias(channel), |tap| filter.weight(tap, 0, channel));
            }
        }

        let phases = [0, 1].map(|axis| {
            Phases::new(window.kernel[axis], window.stride[axis], window.dilation[axis])
        });
        let multiplier = layer.outputs / layer.inputs;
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
        let shape = Shape { kernel, stride, pixels, channels, crowded: self.is_crowded(channels) };
        self.backend.depthwise_name(self.backend.kernels().depthwise.family(shape))
    }

    /// Whether the pixels of a phase, `pixel_stride` elements apart, fall into too few L1 sets for a
    /// tile's inputs. Tiles that take whole cache lines then win by up to 60% on Zen 3.
    fn is_crowded(&self, pixel_stride: usize) -> bool {
        let crowded_bytes = if self.kernel[0] > 3 { 1024 } else { 2048 };
        let bytes =
            pixel_stride.wrapping_mul(self.phases[1].spacing).wrapping_mul(size_of::<f32>());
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

    pub(super) fn split(&self, geometry: &Geometry) -> Split {
        // Whole rows share the most inputs, but a signal may have just one.
        let rows = geometry.batch * geometry.y.output;
        let pixel_granule = if rows >= 4 { geometry.x.output } else { 8 };
        let work_per_output = self.kernel[0] * self.kernel[1] + 6;
        Split { granules: [pixel_granule, LINE], channels_first: false, work_per_output }
    }

    pub(super) fn compute(&self, mut task: Task<'_>, mut scratch: Scratch<'_>) {
        let slots = scratch.take(self.table_slots());
        let repeated = scratch.take(self.repeated_len());
        let geometry = task.geometry;
        for rectangle in geometry.rectangles(task.pixels.clone()) {
            for rows in self.phases[0].stretches(&geometry.y, rectangle.rows.clone(), self.block[0])
            {
                for columns in
                    self.phases[1].stretches(&geometry.x, rectangle.columns.clone(), self.block[1])
                {
                    let patch = Patch { image: rectangle.image, rows: &rows, columns: &columns };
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
        let (geometry, source) = (task.geometry, task.source.skip_channels(task.channels.start));
        let mut table = RowTable::new(slots, patch.columns.inputs.count);
        for row in patch.input_rows(geometry) {
            table.push_line(task.channels.len(), |line| {
                geometry.spans(source, row, &patch.columns.inputs, |span| line.push(span));
            });
        }
        // A tall kernel reads each row many times, so its rows should stay in L1: 15% on Zen 3.
        let column_bytes = (self.kernel[0] + 1) * table.entries() * size_of::<f32>();
        let most_channels = if self.kernel[0] > 3 {
            (L1_BUDGET / column_bytes).max(2 * LINE)
        } else {
            task.channels.len() + LINE
        };
        for channels in Cuts::at_most(task.channels.len(), LINE, most_channels).iter() {
            self.run_kernel(task, patch, &table, channels.start, channels);
        }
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
            let source = task.source.skip_channels(first / self.multiplier);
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
            self.run_kernel(task, patch, &table, 0, channels);
        }
    }

    /// Computes `channels` of the task, whose inputs lie `input_offset` into the table's entries.
    fn run_kernel(
        &self,
        task: &mut Task<'_>,
        Patch { image, rows, columns }: Patch<'_>,
        table: &RowTable<'_, f32>,
        input_offset: usize,
        channels: Range<usize>,
    ) {
        let parameters = Matrix::new(
            &self.parameters,
            1 + self.kernel[0] * self.kernel[1],
            self.channels,
            self.row_len,
        )
        .pick_columns(task.channels.clone())
        .pick_columns(channels.start - input_offset..channels.end);
        let all_pixels = 0..task.pixels.len();
        let outputs = channels.start - input_offset..channels.end;
        self.backend.kernels().depthwise.run(Block {
            inputs: table,
            live_lines: if self.skips_padding {
                rows.inputs.inside.clone()
            } else {
                0..table.lines()
            },
            kernel: self.kernel,
            stride: self.phases.map(|phases| phases.stride),
            crowded: self.is_crowded(task.input.pixel_stride()),
            bias: parameters.row(0),
            weights: parameters.pick_rows(1, 1, parameters.rows() - 1),
            channels: input_offset..input_offset + channels.len(),
            pixels: Lattice {
                first: task.geometry.output_index(image, rows.first, columns.first)
                    - task.pixels.start,
                size: [rows.count, columns.count],
                steps: [
                    self.phases[0].period.saturating_mul(task.geometry.x.output),
                    self.phases[1].period,
                ],
            },
            epilogue: task.epilogue.block(all_pixels.clone(), outputs.clone()),
            output: task.output.block(all_pixels, outputs),
        });
    }
}

/// The pixels of a block.
#[derive(Clone, Copy)]
struct Patch<'a> {
    image: usize,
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
