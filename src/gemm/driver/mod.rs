//! Drives the GEMM kernels.
//!
//! ```text
//! for each block of rows:                      their inputs and sums stay in L2
//!     for each pass of the sum:                one table of pointers
//!         for each group, for each panel:      its weights stay in L1 or L2
//!             for each tile of rows
//! ```
//!
//! Where no window reaches into padding, blocks differ only by an offset, and share one table.

mod decoding;
mod frame;

use std::iter;
use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::curve::Curve;
use isolane_kernels::gemm::{Gemm as Kernels, Panels, Product};
use isolane_kernels::{Cuts, ElementType, RowTable};

use super::convolver;
use super::unpadded::Unpadded;
use crate::base::exec::{Scratch, Split};
use crate::base::explanation::Explanation;
use crate::base::memory::{Aligned, LINE_WORDS};
use crate::tensor::{Target, WindowedInput};
use crate::weights::{FilterShape, Form, HeldWeights, Packing, WeightFormat};
use crate::{Backend, Result};

/// The most lines in a table, which bounds its size.
pub(crate) const MOST_LINES: usize = 32;

/// One packed matrix for each group, and the blocking for them.
#[derive(Clone, Debug)]
pub(crate) struct Gemm {
    backend: Backend,
    kernels: &'static Kernels,
    /// Counts its inputs in 32-bit words.
    shape: FilterShape,
    panels: Panels,
    /// The rows and columns of the tile that does most of the work.
    tile: [usize; 2],
    pub(crate) weights: HeldWeights,
    biases: Aligned<f32>,
    rows_per_block: usize,
    steps_per_pass: usize,
    prefetches: bool,
    /// Whether a kernel row is best read as one line, with no padding: if a tap has few channels,
    /// or if a matrix unit needs evenly spaced rows.
    pub(crate) joins_taps: bool,
}

impl Gemm {
    /// How `kernels` want weights of this shape and form, which take `words` words of input.
    pub(crate) fn packing(
        kernels: &Kernels,
        weights: (FilterShape, Form),
        words: FilterShape,
    ) -> Result<Packing> {
        Packing::of_panels(
            weights,
            kernels,
            words.taps() * words.inputs / kernels.step_words(),
            iter::once(0..words.outputs),
        )
    }

    /// `biases` start the sums of all channels. `taps_are_neighbours` says whether the taps of a
    /// kernel row read neighbouring pixels from left to right, at least in a staged input.
    pub(crate) fn new(
        (backend, kernels): (Backend, &'static Kernels),
        (shape, taps_are_neighbours): (FilterShape, bool),
        weights: HeldWeights,
        biases: &[f32],
    ) -> Result<Self> {
        let bytes = weights.packed().map_or(&[][..], |it| it.bytes());
        let kernels = kernels.for_weights(bytes);
        let (tuning, budget) = (backend.tuning().gemm, backend.caches().l2_budget());
        let FilterShape { kernel: [_, width], groups, inputs, outputs } = shape;
        let panels = kernels.panels(shape.taps() * inputs, outputs);
        let tile = kernels.main_tile(outputs);
        let padded = outputs.next_multiple_of(kernels.lanes());
        let mut packed = Aligned::filled("the packed biases", 0.0, padded.saturating_mul(groups))?;
        for (packed, biases) in packed.chunks_exact_mut(padded).zip(biases.chunks_exact(outputs)) {
            for part in panels.segments() {
                packed[part.panel + part.lane..][..part.columns.len()]
                    .copy_from_slice(&biases[part.columns]);
            }
        }

        let most_steps = match weights {
            HeldWeights::Packed(_) => tuning.steps_per_pass,
            HeldWeights::Compressed(_) => tuning.decoded_steps_per_pass,
        };
        let granule = if inputs <= most_steps { inputs } else { LINE_WORDS };
        let steps_per_pass = match kernels.is_matrix_unit() {
            true => panels.depth(),
            false => Cuts::at_most(panels.depth(), granule, most_steps).longest(),
        };
        // Neighbouring windows overlap, so a block reads about two pixels of input for each output.
        let row_bytes = steps_per_pass.min(2 * inputs) * size_of::<f32>();
        let (most_rows, gains_from_joining) = match kernels.is_matrix_unit() {
            true => (tuning.rows_per_matrix_block, shape.taps() > 1),
            false => (tuning.rows_per_block, inputs < tuning.few_channels && width > 1),
        };
        // Each panel writes only part of a line of bytes, so the lines should wait for the next in L1.
        let half_of_l1 = backend.caches().l1 / 2;
        let most_rows = match tuning.rows_per_l1_block {
            Some(fewest)
                if weights.packed().is_some_and(|it| !it.packing.form.format.is_float())
                    && bytes.len() <= half_of_l1 / 2 =>
            {
                (half_of_l1 / (groups * (inputs * size_of::<u32>() + outputs)))
                    .clamp(fewest, most_rows)
            }
            _ => most_rows,
        };
        Ok(Self {
            backend,
            kernels,
            shape,
            panels,
            tile,
            biases: packed,
            rows_per_block: (budget / row_bytes).clamp(tile[0], most_rows),
            steps_per_pass,
            prefetches: bytes.len() > budget / tuning.prefetch_divisor,
            joins_taps: taps_are_neighbours && groups == 1 && gains_from_joining,
            weights,
        })
    }

    /// Whether it [joins taps](Self::joins_taps), and cannot do so where this input lies.
    pub(crate) fn wants_a_copy_of(&self, input: &WindowedInput<'_>) -> bool {
        let has_joined_rows = |runs: Unpadded<'_>| runs.count() == input.geometry.y.taps;
        self.joins_taps
            && !Unpadded::of(input, self.shape.inputs).is_some_and(has_joined_rows)
            && self.framed(input).is_none()
    }

    /// Whether its tiles can finish their sums as such elements. Only words can hold partial sums.
    pub(crate) fn finishes_as(&self, element: ElementType) -> bool {
        // A run that cannot join taps where they lie is staged, and then can.
        let lines = if self.joins_taps { self.shape.kernel[0] } else { self.shape.taps() };
        let has_one_pass = self.panels.depth() <= self.steps_per_pass && lines <= MOST_LINES;
        self.kernels.finishes_as(element, self.shape.outputs)
            && (has_one_pass || element == ElementType::F32)
    }

    /// Whether its kernels can apply this curve.
    pub(crate) fn takes_curve(&self, curve: Curve) -> bool {
        self.kernels.takes_curve(curve)
    }

    pub(crate) fn kernel_name(&self) -> String {
        let name = |weights| kernel_name((self.backend, self.kernels), weights, None, self.tile);
        match &self.weights {
            HeldWeights::Packed(it) => name((it.packing.form.format, it.packing.form.bundle)),
            HeldWeights::Compressed(it) => {
                format!("{}_to_{}", it.name(), name((WeightFormat::F32, 1)))
            }
        }
    }

    /// `input` is what it reads in place, if it does.
    pub(crate) fn explain(&self, input: Option<&WindowedInput<'_>>, lines: &mut Explanation) {
        let (rows, steps, depth) = (self.rows_per_block, self.steps_per_pass, self.panels.depth());
        lines.add(
            "blocking",
            format_args!("blocks of {rows} pixels, passes of {steps} of {depth} steps"),
        );
        let Some(input) = input else { return };
        let padding = match self.shared_table(input, input.geometry.output_pixels()) {
            Some(_) => "none, so blocks share a table",
            None if self.framed(input).is_some() => {
                "ignored, and then the sides are computed again"
            }
            None if input.pads_with_zero && self.tile[1] > self.kernels.lanes() => "skipped",
            None => "read in place",
        };
        lines.add("padding", padding);
    }

    /// The last block also takes the rows that do not fill a tile.
    fn table_slots(&self) -> usize {
        RowTable::<f32>::slots_for(MOST_LINES, self.rows_per_block + self.tile[0])
    }

    /// The words that its kernels work in.
    fn room(&self) -> usize {
        self.weights
            .compressed()
            .map_or(self.kernels.room(self.panels), |it| self.decoding_room(it))
    }

    /// The length of a group's packed biases.
    fn padded_outputs(&self) -> usize {
        self.shape.outputs.next_multiple_of(self.kernels.lanes())
    }

    fn lookahead(&self) -> usize {
        (self.tile[0] * self.shape.inputs * size_of::<f32>())
            .max(self.backend.tuning().gemm.lookahead)
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        Scratch::bytes::<usize>(self.table_slots())
            .saturating_add(Scratch::bytes::<f32>(self.room()))
    }

    /// Where a target's channels may start and end: among all, and within one group.
    pub(crate) fn channel_granules(&self) -> [usize; 2] {
        let panel = self.panels.granule();
        [if self.shape.groups > 1 { self.shape.outputs } else { panel }, panel]
    }

    /// How to divide an output of this many rows.
    pub(crate) fn split(&self, rows: usize) -> Split {
        Split {
            granules: [self.tile[0], self.channel_granules()[0]],
            // Workers should divide whichever is larger, the weights or the input.
            channels_first: self.shape.taps() * self.shape.outputs > rows,
            work_per_output: self.panels.depth(),
            costs: &self.backend.tuning().threads,
        }
    }

    /// The input is of words. Unless its tiles [finish](Self::finishes_as) sums as the target's
    /// elements, those are words too, and get the sums as they are.
    pub(crate) fn compute(
        &self,
        input: &WindowedInput<'_>,
        target: Target<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let slots = scratch.take(self.table_slots());
        let room = scratch.take(self.room());
        if let Some(runs) = self.shared_table(input, target.pixels.len()) {
            return self.compute_unpadded((runs, input.geometry.x.output), target, (slots, room));
        }
        match self.framed(input) {
            Some(framed) => self.compute_framed(input, framed, target, (slots, room)),
            None => self.compute_by_taps(input, target, (slots, room)),
        }
    }

    /// The steps of a sum.
    pub(crate) fn depth(&self) -> usize {
        self.panels.depth()
    }

    /// The same for only some steps, on an input in one part. Unless they are the first, they are
    /// added to what the target holds.
    pub(crate) fn compute_steps(
        &self,
        (input, steps): (&WindowedInput<'_>, Range<usize>),
        mut target: Target<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (slots, start) = (scratch.take(self.table_slots()), target.pixels.start);
        let room = scratch.take(self.room());
        for block in Cuts::at_most(target.pixels.len(), self.tile[0], self.rows_per_block).iter() {
            let part = target.part(start + block.start..start + block.end, target.channels.clone());
            self.compute_block((input, steps.clone()), part, (slots, room));
        }
    }

    fn compute_by_taps(
        &self,
        input: &WindowedInput<'_>,
        mut target: Target<'_>,
        (slots, room): (&mut [usize], &mut [f32]),
    ) {
        let (FilterShape { inputs, outputs, .. }, start) = (self.shape, target.pixels.start);
        for block in Cuts::at_most(target.pixels.len(), self.tile[0], self.rows_per_block).iter() {
            let mut first = target.channels.start;
            while first < target.channels.end {
                // The groups within one part of the input share tables. One across a border is
                // alone.
                let (_, held) = input.parts.holding(first / outputs * inputs);
                let end = ((held.end / inputs).max(first / outputs + 1) * outputs)
                    .min(target.channels.end);
                let part = target.part(start + block.start..start + block.end, first..end);
                self.compute_block((input, 0..self.depth()), part, (slots, room));
                first = end;
            }
        }
    }

    /// The runs of every window, if one table of them should serve all blocks of so many rows.
    fn shared_table<'a>(&self, input: &'a WindowedInput<'_>, rows: usize) -> Option<Unpadded<'a>> {
        // Passes would not spare so few rows any reading of weights, and only break up its stream.
        let has_few_rows = match &self.weights {
            HeldWeights::Packed(_) => rows <= self.tile[0],
            HeldWeights::Compressed(codes) => codes.is_whole() && rows <= codes.decoder.few_rows(),
        };
        let takes_one_pass =
            self.joins_taps || self.panels.depth() <= self.steps_per_pass || has_few_rows;
        Unpadded::of(input, self.shape.inputs)
            .filter(|runs| takes_one_pass && runs.count() <= MOST_LINES)
    }

    fn compute_block(
        &self,
        (input, steps): (&WindowedInput<'_>, Range<usize>),
        mut target: Target<'_>,
        (slots, room): (&mut [usize], &mut [f32]),
    ) {
        let (inputs, depth) = (self.shape.inputs, steps.end);
        let first_input = target.channels.start / self.shape.outputs * inputs;
        let zeros = if input.pads_with_zero { cast_slice(input.padding) } else { &[][..] };
        let mut step = steps.start;
        while step < depth {
            let (first_step, end) = (step, depth.min(step + self.steps_per_pass));
            let mut table = RowTable::new(slots, target.pixels.len());
            // A tap gives a line for each part of the input that it touches.
            while step < end && table.lines() < MOST_LINES {
                let (tap, channel) = (step / inputs, step % inputs);
                let source = input.source(first_input + channel);
                let width = (end - step).min(inputs - channel).min(source.pixels.columns());
                table.push_line(width, |line| {
                    let pixels = target.pixels.clone();
                    convolver::spans((input, first_input + channel, source), pixels, tap, |span| {
                        line.push(span)
                    });
                });
                step += width;
            }
            self.multiply(&mut target, (&table, 0, zeros), first_step, room);
        }
    }

    /// The output's images are `width` pixels wide.
    fn compute_unpadded(
        &self,
        (runs, width): (Unpadded<'_>, usize),
        mut target: Target<'_>,
        (slots, room): (&mut [usize], &mut [f32]),
    ) {
        let Range { start, end } = target.pixels;
        let first_input = target.channels.start / self.shape.outputs * self.shape.inputs;
        if end - start <= self.rows_per_block {
            return self.multiply(
                &mut target,
                (&runs.table(start..end, slots), first_input, &[]),
                0,
                room,
            );
        }
        let has_rows = width <= self.rows_per_block
            && start.is_multiple_of(width)
            && end.is_multiple_of(width);
        let granule = if has_rows { width } else { self.tile[0] };
        let blocks = Cuts::at_most(end - start, granule, self.rows_per_block).iter();
        let mut blocks = blocks.map(|block| start + block.start..start + block.end).peekable();
        while let Some(model) = blocks.peek().cloned() {
            let (table, shape) = (runs.table(model.clone(), slots), runs.shape(&model));
            while let Some(block) = blocks.next_if(|block| runs.shape(block) == shape) {
                let offset = runs.offset(block.start) - runs.offset(model.start) + first_input;
                self.multiply(
                    &mut target.part(block, target.channels.clone()),
                    (&table, offset, &[]),
                    0,
                    room,
                );
            }
        }
    }

    /// Adds a pass of the sum to each group of a block. The first group's inputs lie `offset` past
    /// the table's pointers, and those among `zeros` may be skipped.
    fn multiply(
        &self,
        target: &mut Target<'_>,
        (table, offset, zeros): (&RowTable<'_, f32>, usize, &[f32]),
        first_step: usize,
        room: &mut [f32],
    ) {
        let (outputs, group_biases) = (self.shape.outputs, self.padded_outputs());
        let finishes = self.kernels.finishes_as(target.output.element(), outputs);
        let Range { start, end } = target.channels;
        for (index, group) in (start / outputs..end.div_ceil(outputs)).enumerate() {
            let channels = start.max(group * outputs)..end.min((group + 1) * outputs);
            let part = target.part(target.pixels.clone(), channels);
            let input_offset = offset + index * self.shape.inputs;
            let weights = match &self.weights {
                HeldWeights::Packed(weights) => weights,
                HeldWeights::Compressed(codes) => {
                    self.multiply_compressed(
                        codes,
                        (part, group),
                        (table, input_offset, zeros),
                        first_step,
                        room,
                    );
                    continue;
                }
            };
            let group_bytes = weights.packing.group_pitch * weights.packing.form.format.size();
            let Target { channels, output, epilogue, .. } = part;
            self.kernels.run(Product {
                inputs: table,
                input_offset,
                zeros,
                panels: self.panels,
                weights: &weights.bytes()[group * group_bytes..][..group_bytes],
                biases: &self.biases[group * group_biases..][..group_biases],
                prefetch: self.prefetches,
                lookahead: self.lookahead(),
                first_step,
                resumes: first_step > 0,
                first_column: channels.start - group * outputs,
                output,
                epilogue: finishes.then_some(epilogue),
                room,
            });
        }
    }
}

/// The name of the kernel with this tile, perhaps between Winograd's transforms. Its weights have
/// that format, and so many make a step.
pub(crate) fn kernel_name(
    (backend, kernels): (Backend, &Kernels),
    weights: (WeightFormat, usize),
    winograd: Option<[usize; 2]>,
    [rows, columns]: [usize; 2],
) -> String {
    let kind = match weights {
        (WeightFormat::F32, _) => "f32",
        (WeightFormat::F16, _) => "f16",
        (WeightFormat::I16, _) => "int8_pairs",
        (WeightFormat::I8, 2) => "int8_byte_pairs",
        (WeightFormat::I8, 4) => "int8_quads",
        (WeightFormat::I8, _) => "int8_octets",
    };
    let algorithm =
        winograd.map_or(String::new(), |[down, across]| format!("_winograd{down}x{across}"));
    let is_narrow = kernels.lanes() < backend.kernels().gemm.lanes();
    let width = if is_narrow { "_narrow" } else { "" };
    let unit = if kernels.is_matrix_unit() { "_matrix" } else { "" };
    format!("{kind}{algorithm}{width}{unit}_gemm_{rows}x{columns}_{backend}")
}
