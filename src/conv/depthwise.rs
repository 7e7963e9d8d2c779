//! Drives the depthwise kernels.
//!
//! ```text
//! for each block of pixels of one phase:
//!     for each cut of the channels:            its input rows stay in cache
//!         for each row, for each tile of pixels, for each vector of channels
//! ```

mod copied;
mod names;

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::Matrix;
use isolane_kernels::depthwise::{Block, Border, Depthwise as Kernels, Lattice};

use super::Conv2dBuilder;
use super::driver::Task;
use crate::exec::{Scratch, Split};
use crate::geometry::{Axis, Geometry, Phases, Rectangle, Source, Stretch, taps};
use crate::memory::{Aligned, CACHE_LINE, L1_BUDGET, L2_BUDGET};
use crate::{Backend, PadMode, Result};

const LINE: usize = CACHE_LINE / size_of::<f32>();

const SMALL_KERNEL_TAPS: usize = 9;

/// The scratch of a ring of bytes. It leaves some of that unused, so this is all of a small L1.
const RING_BYTES: usize = 32 << 10;

/// An image this large comes from memory, and is read 15% faster in whole pixels on Zen 3.
const UNCACHED_BYTES: usize = 16 << 20;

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
    /// The most output rows and columns in a block of floats, of bytes, and of copied inputs.
    float_block: [usize; 2],
    byte_block: [usize; 2],
    copied_block: [usize; 2],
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
        // From outputs down and across at stride 1.
        let block = |outputs: [usize; 2]| {
            [0, 1].map(|axis| phases[axis].outputs_within(outputs[axis] + window.kernel[axis] - 1))
        };
        let float_block = match window.kernel[0] {
            // Short kernels reread little, and do best on long rows of all channels, if four fit in
            // L2.
            ..=3 => [256, (L2_BUDGET / size_of::<f32>() / 4 / channels).clamp(32, 128)],
            _ => [32, 32],
        };
        let copied_block = match window.kernel {
            // Only borders are copied, and a small workspace is quicker to allocate.
            _ if multiplier == 1 && window.taps() <= SMALL_KERNEL_TAPS => [8, 16],
            [1, _] => [4, 256],
            _ => [32, 32],
        };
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
            float_block: block(float_block),
            byte_block: block([128, 128]),
            copied_block: block(copied_block),
        })
    }

    /// Whether the kernels that convert in their loads and stores suit it.
    pub(super) fn can_convert(&self) -> bool {
        self.multiplier == 1 && self.channels >= self.backend.kernels().depthwise.lanes()
    }

    /// Whether a tile's floats fall into too few L1 sets, in an image of this size whose pixels
    /// lie `stride` elements apart.
    fn is_crowded<In>(&self, stride: usize, [height, width]: [usize; 2]) -> bool {
        let bytes = stride.wrapping_mul(size_of::<In>());
        let across = bytes.wrapping_mul(self.phases[1].spacing);
        let down = bytes.wrapping_mul(width).wrapping_mul(self.phases[0].spacing);
        // Each is the least that was worth avoiding on Zen 3.
        let period = match (self.copies_crowds(), self.phases[1].stride) {
            (false, 1) => 2048,
            (true, 1) if height.saturating_mul(width) >= 128 => 512,
            _ => 1024,
        };
        let is_crowded =
            across.is_multiple_of(period) || self.kernel[0] > 7 && down.is_multiple_of(2048);
        self.multiplier == 1 && size_of::<In>() > 1 && is_crowded
    }

    /// Small kernels meet a crowd with tiles that take whole cache lines. Beside a large one, a
    /// copy is cheap.
    fn copies_crowds(&self) -> bool {
        self.kernel[0] * self.kernel[1] > SMALL_KERNEL_TAPS
    }

    /// Room for f16 weights, widened for the time of a task.
    fn widened_len(&self) -> usize {
        if self.halves { 2 * self.weights.len() } else { 0 }
    }

    /// Room for a ring of bytes.
    fn ring_len(&self) -> usize {
        let Some(ring) = self.backend.depthwise_for::<u8>().ring(self.channels) else { return 0 };
        let columns = self.byte_block[1].max(self.copied_block[1]);
        let least = ring.least_scratch(self.kernel, self.phases[1].stride, columns);
        least.max(RING_BYTES / size_of::<u32>())
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        [self.widened_len(), self.copy_len(), self.ring_len()]
            .map(Scratch::bytes::<f32>)
            .into_iter()
            .fold(0, usize::saturating_add)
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
        let weights = self.weights_of(task.channels.clone(), scratch.take(self.widened_len()));
        let ring = scratch.take(if size_of::<In>() == 1 { self.ring_len() } else { 0 });
        let room = &mut Room { ring, copy: scratch.take(self.copy_len()) };
        // The channels of each part of the input in turn.
        let mut first = task.channels.start;
        while first < task.channels.end {
            let (_, held) = task.input.holding(first / self.multiplier);
            let end = task.channels.end.min(held.end * self.multiplier);
            let part = &mut task.part(task.pixels.clone(), first..end);
            for rectangle in part.geometry.rectangles(part.pixels.clone()) {
                self.compute_rectangle(part, rectangle, weights, room);
            }
            first = end;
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

    /// Reads the inputs in place wherever that is possible and fast.
    fn compute_rectangle<In: Pod, Out: Pod>(
        &self,
        task: &mut Task<'_, In, Out>,
        whole: Rectangle,
        weights: Matrix<'_, f32>,
        room: &mut Room<'_, In>,
    ) {
        let (geometry, first) = (task.geometry, task.channels.start / self.multiplier);
        let input = Source::new(&task.input, task.padding, first).pixels;
        let crowded = self.is_crowded::<In>(input.stride(), [geometry.y.input, geometry.x.input]);
        let copies_all = self.multiplier > 1 || crowded && self.copies_crowds();
        let kernels = self.backend.depthwise_for::<In>();
        let border =
            task.border().filter(|&border| kernels.takes(border, self.kernel, task.channels.len()));
        // Without one, the patches that are read in place meet no border.
        let source = (input, border.unwrap_or(Border::Zeros));
        let phases = [&geometry.y, &geometry.x].map(Phases::of);
        let mut compute = |task: &mut Task<'_, In, Out>, rows, columns: Range<usize>, copies| {
            let block = match size_of::<In>() {
                _ if copies => self.copied_block,
                1 => self.byte_block,
                _ => self.float_block,
            };
            for rows in phases[0].stretches(&geometry.y, rows, block[0]) {
                for columns in phases[1].stretches(&geometry.x, columns.clone(), block[1]) {
                    let (image, rows, columns) = (whole.image, &rows, &columns);
                    let patch = Patch { image, phases, rows, columns, weights };
                    match copies {
                        true => self.compute_copied(task, patch, room),
                        false => self.compute_in_place(task, patch, source, crowded, room.ring),
                    }
                }
            }
        };
        if copies_all || border.is_some() {
            return compute(task, whole.rows.clone(), whole.columns.clone(), copies_all);
        }
        let [top, rows, bottom] = borders(&geometry.y, &whole.rows, 2);
        let [left, columns, right] = borders(&geometry.x, &whole.columns, 4);
        for (rows, columns, copies) in [
            (top, whole.columns.clone(), true),
            (rows.clone(), left, true),
            (rows.clone(), columns, false),
            (rows, right, true),
            (bottom, whole.columns.clone(), true),
        ] {
            compute(task, rows, columns, copies);
        }
    }

    fn compute_in_place<In: Pod, Out: Pod>(
        &self,
        task: &mut Task<'_, In, Out>,
        patch: Patch<'_>,
        (matrix, border): (Matrix<'_, In>, Border),
        crowded: bool,
        ring: &mut [u32],
    ) {
        let (geometry, walks) = (task.geometry, [&patch.rows.inputs, &patch.columns.inputs]);
        let [y, x] = walks.map(|walk| match walk.inside.is_empty() {
            true => 0,
            false => walk.position(walk.inside.start).unsigned_abs(),
        });
        let lattice = Lattice {
            first: (patch.image * geometry.y.input + y) * geometry.x.input + x,
            size: walks.map(|walk| walk.inside.len()),
            steps: [walks[0].step.saturating_mul(geometry.x.input), walks[1].step],
        };
        let live = walks.map(|walk| walk.inside.clone());
        self.run_kernel(task, patch, Inputs { matrix, lattice, live, border, crowded }, ring);
    }

    /// Computes a patch of the task.
    fn run_kernel<In: Pod, Out: Pod>(
        &self,
        task: &mut Task<'_, In, Out>,
        Patch { image, phases, rows, columns, weights }: Patch<'_>,
        inputs: Inputs<'_, In>,
        ring: &mut [u32],
    ) {
        let (geometry, kernels) = (task.geometry, self.backend.depthwise_for::<In>());
        // The taps of a transposed layer walk backwards. So does all else, and they meet in order.
        let backwards = geometry.x.dilation < 0;
        let margins = [(0, rows), (1, columns)].map(|(axis, stretch)| match backwards {
            false => inputs.live[axis].start,
            true => stretch.inputs.count - inputs.live[axis].end,
        });
        // A tall kernel reads each row many times, so its rows should stay in L1. At a stride it
        // rereads less, and whole pixels stream better.
        let channel_bytes = (self.kernel[0] + 1) * columns.inputs.count * size_of::<In>();
        let pixel_bytes = task.channels.len() * size_of::<In>();
        let is_uncached =
            (geometry.y.input * geometry.x.input).saturating_mul(pixel_bytes) >= UNCACHED_BYTES;
        let most_channels = match (self.kernel[0], phases[0].stride) {
            _ if is_uncached => task.channels.len() + LINE,
            (..=3, _) => task.channels.len() + LINE,
            (_, 1) => (L1_BUDGET / channel_bytes).max(2 * LINE),
            _ => (L1_BUDGET / channel_bytes).max(5 * LINE),
        };
        let block = Block {
            input: inputs.matrix,
            inputs: inputs.lattice,
            margins,
            border: inputs.border,
            code: task.code,
            kernel: self.kernel,
            stride: phases.map(|phases| phases.stride),
            backwards,
            crowded: inputs.crowded,
            bias: &self.biases[task.channels.clone()],
            weights: weights.pick_columns(task.channels.clone()),
            most_channels,
            outputs: Lattice {
                first: geometry.output_index(image, rows.first, columns.first) - task.pixels.start,
                size: [rows.count, columns.count],
                steps: [phases[0].period.saturating_mul(geometry.x.output), phases[1].period],
            },
            epilogue: task.epilogue,
            output: task.output.reborrow(),
        };
        kernels.run(block, ring);
    }
}

impl Backend {
    /// The depthwise kernels for elements of `T`'s size.
    fn depthwise_for<T>(self) -> &'static Kernels {
        match size_of::<T>() {
            4 => &self.kernels().depthwise,
            2 => &self.kernels().f16_depthwise,
            _ => &self.kernels().int8_depthwise,
        }
    }
}

impl<In, Out> Task<'_, In, Out> {
    /// The padding, if the kernels can make it from the inputs under any one window.
    fn border(&self) -> Option<Border> {
        let is_near = |axis: &Axis| {
            let last = axis.position(axis.output - 1, axis.taps - 1);
            let reach =
                (-axis.origin).max(last - (axis.input.cast_signed() - 1)).max(0).unsigned_abs();
            reach == 0 || axis.dilation == 1 && reach < axis.taps.div_ceil(2).min(axis.input)
        };
        let Geometry { y, x, .. } = self.geometry;
        match y.mode {
            PadMode::Constant => self.pads_with_zero.then_some(Border::Zeros),
            _ if !(is_near(y) && is_near(x)) => None,
            PadMode::Edge => Some(Border::Edge),
            PadMode::Reflect => Some(Border::Reflect),
        }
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

/// Where the kernels find the inputs of a patch.
struct Inputs<'a, In> {
    matrix: Matrix<'a, In>,
    lattice: Lattice,
    /// The steps of the patch's walks that the lattice has. The others are the border.
    live: [Range<usize>; 2],
    border: Border,
    crowded: bool,
}

/// A task's scratch.
struct Room<'a, In> {
    ring: &'a mut [u32],
    copy: &'a mut [In],
}

/// Cuts `outputs` into those that may reach padding before the input, those that reach none, and
/// the rest. A border that exists has `least` outputs if it can, so that it fills a tile.
fn borders(axis: &Axis, outputs: &Range<usize>, least: usize) -> [Range<usize>; 3] {
    let [first, last] = [0, axis.taps - 1].map(|tap| axis.under_tap(outputs.clone(), tap).inside);
    let widened = |len: usize| if len == 0 { 0 } else { len.max(least) };
    let before = widened(first.start.max(last.start)).min(outputs.len());
    let after = widened(outputs.len() - first.end.min(last.end)).min(outputs.len() - before);
    let [start, end] = [outputs.start + before, outputs.end - after];
    [outputs.start..start, start..end, end..outputs.end]
}
