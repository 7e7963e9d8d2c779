//! Computes a 3-D layer on the 2-D kernels, which then walk through the depth instead of down.
//!
//! For one output row of each slice, the *lines* of a copy are the rows under it in the first slice,
//! then those in the second, and so on. The window of each slice is a stretch of those lines, in the
//! order of the sum. For the next output row all windows move on by a line, and each slice's new row
//! takes the place of the next slice's oldest. So an input is copied only once.
//!
//! ```text
//! for each block of slices, rows and columns, for each cut of the channels:
//!     for each row:
//!         copy the new input rows of each slice, and compute that row of each slice
//! ```

use std::ops::Range;

use isolane_kernels::depthwise::{Block, Border, Lattice};
use isolane_kernels::{AnyMatrixMut, Cuts, Matrix};

use super::reading::border;
use super::{Depthwise, Room};
use crate::base::memory::{LINE_WORDS, dense_matrix};
use crate::tensor::geometry::{Axis, Rectangle, Strands, Stretch, rectangles};
use crate::tensor::{Stack, Target, WindowedInput};

/// The words in a copy, and its most channels and outputs across. Memory delivers whole rows best, and
/// more slices share more inputs: on Zen 3, 25% faster than a third of the words, 32 and 32.
const WORDS: usize = 168 << 10;
const CHANNELS: usize = 128;
const COLUMNS: usize = 64;

/// The outputs that share a copy.
struct Brick<'a> {
    volume: usize,
    /// Along the depth, down and across.
    axes: [&'a Axis; 3],
    stretches: [&'a Stretch; 3],
    /// The steps of the walks through the depth and across that are copied. The others are zeros.
    live: [Range<usize>; 2],
}

impl Depthwise {
    /// Makes room for the copy that a stack of rows needs, which holds a window at least.
    pub(crate) fn expect_stacks(&mut self) {
        let widest = self.channels.min(CHANNELS + LINE_WORDS);
        self.brick_len = WORDS.max((self.kernel[0] * (self.kernel[1] | 1)).saturating_mul(widest));
    }

    /// `input` is this stack of rows, whose windows down a slice are `y`.
    pub(super) fn compute_stacked(
        &self,
        (input, stack, y): (&WindowedInput<'_>, &Stack<'_>, &Axis),
        (mut target, weights): (Target<'_>, Matrix<'_, f32>),
        room: &mut Room<'_>,
    ) {
        let axes @ [z, _, x] = [&stack.z, y, &input.geometry.x];
        let (strands, has_zeros) = (axes.map(Strands::of), border(input) == Ok(Border::Zeros));
        let cuts = Cuts::at_most(target.channels.len(), LINE_WORDS, CHANNELS);
        let pixels = room.copy.len() / (cuts.longest() * stack.pixels.element().size());
        // Rows are as long as leaves room for two windows.
        let length = strands[2].outputs_within((pixels / (2 * self.kernel[0])).saturating_sub(1));
        let length = length.min(x.output).min(COLUMNS).min(self.byte_block[1]);
        let lines = pixels / (strands[2].inputs_under(length) | 1);

        for Rectangle { rows, columns, .. } in input.geometry.rectangles(target.pixels.clone()) {
            for Rectangle { image: volume, rows: slices, columns: rows } in
                rectangles([z.output, y.output], rows)
            {
                // The lines that the slices leave are for the windows to move through.
                let most = strands[0].outputs_within((lines - lines / 3) / y.taps);
                for deep in strands[0].stretches(z, slices, most) {
                    let most = (lines - deep.inputs.count * y.taps) / new_rows(y) + 1;
                    for down in strands[1].stretches(y, rows.clone(), most) {
                        for across in strands[2].stretches(x, columns.clone(), length) {
                            let live = [&deep.inputs, &across.inputs].map(|walk| match has_zeros {
                                true => walk.inside.clone(),
                                false => 0..walk.count,
                            });
                            let stretches = [&deep, &down, &across];
                            let brick = &Brick { volume, axes, stretches, live };
                            for cut in cuts.iter() {
                                let first = target.channels.start;
                                let channels = first + cut.start..first + cut.end;
                                let part = target.part(target.pixels.clone(), channels);
                                self.compute_brick((input, stack), brick, (part, weights), room);
                            }
                        }
                    }
                }
            }
        }
    }

    fn compute_brick(
        &self,
        (input, stack): (&WindowedInput<'_>, &Stack<'_>),
        brick: &Brick<'_>,
        (mut target, weights): (Target<'_>, Matrix<'_, f32>),
        room: &mut Room<'_>,
    ) {
        let Brick { volume, axes: axes @ [z, y, x], stretches: [deep, down, across], ref live } =
            *brick;
        let (strands, channels) = (axes.map(Strands::of), target.channels.clone());
        let (size, element) = ([live[0].len() * y.taps, live[1].len()], stack.pixels.element());
        // An odd number of pixels keeps the lines out of each other's cache sets.
        let (pitch, lines) = (size[1] | 1, size[0] + (down.count - 1) * new_rows(y));
        let mut copy = dense_matrix(room.copy, element, [lines * pitch, channels.len()]);
        let kernels = self.backend.kernels().depthwise_for(element).for_channels(channels.len());

        for index in 0..down.count {
            let (row, first) =
                (down.first + index * strands[1].period, index * new_rows(y) * pitch);
            let mut copy = copy.reborrow().pick_rows(first, 1, size[0] * pitch);
            let kept = if index == 0 { 0 } else { y.taps - new_rows(y) };
            self.copy_rows(
                (input, brick),
                (row, kept..y.taps),
                &channels,
                (copy.reborrow(), pitch),
            );
            let block = Block {
                input: copy.into_const(),
                inputs: Lattice { first: 0, size, steps: [pitch, 1] },
                margins: [live[0].start * y.taps, live[1].start],
                border: Border::Zeros,
                code: self.code,
                kernel: self.kernel,
                stride: [strands[0].stride.saturating_mul(y.taps), strands[2].stride],
                backwards: false,
                // No tile of two rows takes such a kernel. Those for crowds have as many sums.
                crowded: true,
                bias: &self.biases[channels.clone()],
                weights: weights.pick_columns(channels.clone()),
                bytes: None,
                most_channels: 2 * channels.len(),
                outputs: Lattice {
                    first: ((volume * z.output + deep.first) * y.output + row) * x.output
                        + across.first
                        - target.pixels.start,
                    size: [deep.count, across.count],
                    steps: [
                        strands[0].period.saturating_mul(y.output * x.output),
                        strands[2].period,
                    ],
                },
                epilogue: target.epilogue,
                output: target.output.reborrow(),
            };
            kernels.run(block, room.ring);
        }
    }

    /// Copies what some `taps` of an output row read in each slice, to lines `pitch` pixels apart.
    fn copy_rows(
        &self,
        (input, brick): (&WindowedInput<'_>, &Brick<'_>),
        (row, taps): (usize, Range<usize>),
        channels: &Range<usize>,
        (mut copy, pitch): (AnyMatrixMut<'_>, usize),
    ) {
        let Brick { volume, axes: [z, y, x], stretches: [deep, _, across], ref live } = *brick;
        let first = across.inputs.position(live[1].start.min(across.inputs.count - 1));
        let walk = x.walk(first, across.inputs.step, live[1].len());
        let source = input.source(channels.start / self.multiplier);
        for (index, step) in live[0].clone().enumerate() {
            let slice = z.source(deep.inputs.position(step));
            for tap in taps.clone() {
                let place = slice.zip(y.source(y.position(row, tap)));
                let row = place
                    .map(|(deep, down)| ((volume * z.input + deep) * y.input + down) * x.input);
                let line = copy.reborrow().pick_rows((index * y.taps + tap) * pitch, 1, pitch);
                self.copy_line((&input.geometry, source), (row, &walk), channels.start, line);
            }
        }
    }
}

/// The input rows under an output row that the one before it in its strand does not have.
fn new_rows(y: &Axis) -> usize {
    Strands::of(y).stride.min(y.taps)
}
