//! Drives the depthwise kernels.
//!
//! ```text
//! for each block of pixels of one phase:       one table of pointers
//!     for each block of channels:              its input rows stay in cache
//!         for each row, for each tile of pixels, for each vector of channels
//! ```

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::depthwise::{Block, Depthwise as Kernels, Family, Lattice, Shape};
use isolane_kernels::{Cuts, Matrix, RowTable};

use super::Conv2dBuilder;
use super::driver::Task;
use crate::exec::{Scratch, Split};
use crate::geometry::{Geometry, Phases, Rectangle, Source, Stretch, Walk, taps};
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
    biases: Aligned<f32>,
    /// A row for each tap, `row_len` weights apart. They are f32, or f16 if `halves`.
    weights: Aligned<f32>,
    halves: bool,
    row_len: usize,
    /// The most output rows and columns in a block.
    block: [usize; 2],
}

impl Depthwise {
    /// `weight` takes a tap, a group, and an input and an output of that group. `bias` takes a
    /// channel.
    pub(super) fn new<W: Pod>(
        layer: &Conv2dBuilder,
        backend: Backend,
        weight: impl Fn([usize; 2], usize, usize, usize) -> W,
        bias: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let (window, channels) = (layer.window, layer.outputs);
        let multiplier = layer.outputs / layer.inputs;
        // An odd number of cache lines keeps the taps of a channel in different cache sets.
        let row_len = (channels.div_ceil(LINE) | 1) * LINE;
        let words = (row_len / size_of::<f32>() * size_of::<W>()).saturating_mul(window.taps());
        let mut weights = Aligned::filled("the packed weights", 0.0, words)?;
        for (tap, row) in
            taps(window.kernel).zip(cast_slice_mut(&mut weights).chunks_exact_mut(row_len))
        {
            for (channel, value) in row[..channels].iter_mut().enumerate() {
                *value = weight(tap, channel / multiplier, 0, channel % multiplier);
            }
        }
        let mut biases = Aligned::filled("the packed biases", 0.0, channels)?;
        biases.iter_mut().enumerate().for_each(|(channel, value)| *value = bias(channel));

        let phases = [0, 1].map(|axis| {
            Phases::new(window.kernel[axis], window.stride[axis], window.dilation[axis])
        });
        // Outputs down and across, at stride 1.
        let most_outputs = match window.kernel[0] {
            _ if multiplier > 1 => [16, 32],
            // Two-row tiles reread little, and do best on long rows of all channels, if four fit in
            // L2.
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
            biases,
            weights,
            halves: size_of::<W>() == 2,
            row_len,
            block,
        })
    }

    /// Whether the kernels that convert in their loads and stores suit it.
    pub(super) fn can_convert(&self) -> bool {
        self.multiplier == 1 && self.channels >= self.backend.kernels().depthwise.lanes()
    }

    /// The main kernel for inputs of type `In`.
    pub(super) fn kernel_name<In>(&self) -> String {
        let (kernel, stride) = (self.kernel, self.phases.map(|phases| phases.stride));
        let (pixels, channels) = ([usize::MAX; 2], self.channels);
        let crowded = self.is_crowded(self.phases[1].spacing, channels * size_of::<In>());
        let (kernels, kind) = self.backend.depthwise_for::<In>();
        self.backend.depthwise_name(
            kind,
            kernels.family(Shape { kernel, stride, pixels, channels, crowded }),
        )
    }

    /// Whether every `spacing`-th pixel falls into too few L1 sets for a tile's inputs.
    /// Tiles that take whole cache lines then win by up to 60% on Zen 3.
    fn is_crowded(&self, spacing: usize, pixel_bytes: usize) -> bool {
        let crowded_bytes = if self.kernel[0] > 3 { 1024 } else { 2048 };
        self.multiplier == 1 && pixel_bytes.wrapping_mul(spacing).is_multiple_of(crowded_bytes)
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

    /// Room for f16 weights, widened for the time of a task.
    fn widened_len(&self) -> usize {
        if self.halves { 2 * self.weights.len() } else { 0 }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let floats =
            Scratch::bytes::<f32>(self.repeated_len()) + Scratch::bytes::<f32>(self.widened_len());
        Scratch::bytes::<usize>(self.table_slots()) + floats
    }

    pub(super) fn split(&self, [batch, height, width, _]: [usize; 4]) -> Split {
        // Whole rows share the most inputs, but a signal may have just one.
        let pixel_granule = if batch * height >= 4 { width } else { 8 };
        let work_per_output = self.kernel[0] * self.kernel[1] + 6;
        Split { granules: [pixel_granule, LINE], channels_first: false, work_per_output }
    }

    pub(super) fn compute<In: Pod, Out: Pod>(
        &self,
        mut task: Task<'_, In, Out>,
        mut scratch: Scratch<'_>,
    ) {
        let slots = scratch.take(self.table_slots());
        let repeated = scratch.take(self.repeated_len());
        let weights = self.weights_of(task.channels.clone(), scratch.take(self.widened_len()));
        let geometry = task.geometry;
        let phases = [&geometry.y, &geometry.x].map(Phases::of);
        for Rectangle { image, rows, columns } in geometry.rectangles(task.pixels.clone()) {
            for rows in phases[0].stretches(&geometry.y, rows, self.block[0]) {
                for columns in phases[1].stretches(&geometry.x, columns.clone(), self.block[1]) {
                    let patch = Patch { image, phases, rows: &rows, columns: &columns, weights };
                    // The channels of each part of the input in turn.
                    let mut first = task.channels.start;
                    while first < task.channels.end {
                        let (_, held) = task.input.holding(first / self.multiplier);
                        let end = task.channels.end.min(held.end * self.multiplier);
                        let part = &mut task.part(task.pixels.clone(), first..end);
                        match self.multiplier {
                            1 => self.compute_in_place(part, patch, slots),
                            _ => self.compute_repeated(part, patch, slots, repeated),
                        }
                        first = end;
                    }
                }
            }
        }
    }

    /// A row of f32 weights for each tap, in which at least `channels` are filled in.
    fn weights_of<'a>(&'a self, channels: Range<usize>, widened: &'a mut [f32]) -> Matrix<'a, f32> {
        let mut weights = &*self.weights;
        if self.halves {
            for (halves, row) in cast_slice(weights)
                .chunks_exact(self.row_len)
                .zip(widened.chunks_exact_mut(self.row_len))
            {
                self.backend
                    .kernels()
                    .codecs
                    .decode_f16(&halves[channels.clone()], &mut row[channels.clone()]);
            }
            weights = widened;
        }
        Matrix::new(weights, self.kernel[0] * self.kernel[1], self.channels, self.row_len)
    }

    fn compute_in_place<In: Pod, Out: Pod>(
        &self,
        task: &mut Task<'_, In, Out>,
        patch: Patch<'_>,
        slots: &mut [usize],
    ) {
        let (geometry, across, width) = (task.geometry, &patch.columns.inputs, task.channels.len());
        let source = Source::new(&task.input, task.padding, task.channels.start);
        let mut table = RowTable::new(slots, across.count);
        for row in patch.input_rows(geometry) {
            table.push_line(width, |line| {
                geometry.spans(source, row, across, |span| line.push(span))
            });
        }
        // A tall kernel reads each row many times, so its rows should stay in L1: 15% on Zen 3.
        let channel_bytes = (self.kernel[0] + 1) * across.count * size_of::<In>();
        let most = if self.kernel[0] > 3 {
            (L1_BUDGET / channel_bytes).max(2 * LINE)
        } else {
            width + LINE
        };
        let crowded =
            self.is_crowded(across.step, source.pixels.stride().wrapping_mul(size_of::<In>()));
        self.run_kernel(task, patch, table, Cuts::at_most(width, LINE, most), crowded);
    }

    /// A depth multiplier becomes an ordinary layer once each input channel is repeated.
    fn compute_repeated<In: Pod, Out: Pod>(
        &self,
        task: &mut Task<'_, In, Out>,
        patch: Patch<'_>,
        slots: &mut [usize],
        repeated: &mut [In],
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
                &mut task.part(task.pixels.clone(), first..first + width),
                patch,
                table,
                Cuts::new(width, 1, 1),
                false,
            );
        }
    }

    /// Computes a patch of the task from the table of its inputs, a cut of the channels at a time.
    fn run_kernel<In: Pod, Out: Pod>(
        &self,
        task: &mut Task<'_, In, Out>,
        patch: Patch<'_>,
        mut table: RowTable<'_, In>,
        cuts: Cuts,
        crowded: bool,
    ) {
        let (geometry, Patch { image, phases, rows, columns, weights }) = (task.geometry, patch);
        // The taps of a transposed layer walk backwards. So does all else, and they meet in order.
        let backwards = geometry.x.dilation < 0;
        if backwards {
            table.reverse();
        }
        let live =
            [&rows.inputs, &columns.inputs].map(|Walk { count, inside, .. }| match backwards {
                _ if !task.pads_with_zero || geometry.y.mode != PadMode::Constant => 0..*count,
                false => inside.clone(),
                true => count - inside.end..count - inside.start,
            });
        let pixels = Lattice {
            first: geometry.output_index(image, rows.first, columns.first) - task.pixels.start,
            size: [rows.count, columns.count],
            steps: [phases[0].period.saturating_mul(geometry.x.output), phases[1].period],
            backwards,
        };
        for channels in cuts.iter() {
            self.backend.depthwise_for::<In>().0.run(Block {
                code: task.code,
                inputs: &table,
                live: live.clone(),
                kernel: self.kernel,
                stride: phases.map(|phases| phases.stride),
                crowded,
                bias: &self.biases[task.channels.clone()],
                weights: weights.pick_columns(task.channels.clone()),
                channels,
                pixels,
                epilogue: task.epilogue,
                output: task.output.reborrow(),
            });
        }
    }
}

impl Backend {
    /// The names of its depthwise kernels.
    pub(crate) fn depthwise_names(self) -> impl Iterator<Item = String> {
        let depthwise =
            [self.depthwise_for::<f32>(), self.depthwise_for::<u16>(), self.depthwise_for::<u8>()];
        depthwise.into_iter().flat_map(move |(kernels, kind)| {
            kernels.families().iter().map(move |family| self.depthwise_name(kind, family))
        })
    }

    /// The depthwise kernels for elements of `T`'s size, and the start of their names.
    fn depthwise_for<T>(self) -> (&'static Kernels, &'static str) {
        match size_of::<T>() {
            4 => (&self.kernels().depthwise, "f32"),
            2 => (&self.kernels().f16_depthwise, "f16"),
            _ => (&self.kernels().int8_depthwise, "int8"),
        }
    }

    fn depthwise_name(self, kind: &str, family: &Family) -> String {
        let or_any = |value: Option<usize>| value.map_or("n".to_owned(), |value| value.to_string());
        let (width, stride) = (or_any(family.width()), or_any(family.stride()));
        let [rows, pixels, vectors] = family.largest_tile();
        let channels = or_any((vectors > 0).then(|| vectors * self.kernels().depthwise.lanes()));
        format!("{kind}_depthwise_w{width}_s{stride}_{rows}x{pixels}x{channels}_{}", self.name())
    }
}

/// The pixels of a block, and the weights for them.
#[derive(Clone, Copy)]
struct Patch<'a> {
    image: usize,
    phases: [Phases; 2],
    rows: &'a Stretch,
    columns: &'a Stretch,
    weights: Matrix<'a, f32>,
}

impl Patch<'_> {
    fn input_rows(self, geometry: &Geometry) -> impl Iterator<Item = Option<usize>> {
        let down = &self.rows.inputs;
        (0..down.count).map(move |step| geometry.input_row(self.image, down.position(step)))
    }
}

/// Fills `target` with each value of `source` `times` over, less the first `skip` copies.
fn repeat_channels<T: Copy>(source: &[T], times: usize, skip: usize, target: &mut [T]) {
    /// With the count known, this compiles to vector shuffles.
    fn repeat<T: Copy, const TIMES: usize>(source: &[T], target: &mut [T]) {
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
        2 => repeat::<T, 2>(source, body),
        3 => repeat::<T, 3>(source, body),
        4 => repeat::<T, 4>(source, body),
        8 => repeat::<T, 8>(source, body),
        _ => {
            body.chunks_exact_mut(times).zip(source).for_each(|(copies, &value)| copies.fill(value))
        }
    }
    if !tail.is_empty() {
        tail.fill(source[whole]);
    }
}
