//! Cuts a target into areas, and calls the kernels on each.

use std::ops::Range;

use isolane_kernels::depthwise::{Block, Border, Lattice};
use isolane_kernels::{AnyMatrix, Matrix};

use super::reading::Reading;
use super::{Area, Depthwise, Inputs, Room};
use crate::base::exec::Scratch;
use crate::base::memory::LINE_WORDS;
use crate::tensor::geometry::{Axis, Geometry, Rectangle, Strands};
use crate::tensor::{Stack, Stacking, Target, WindowedInput};

impl Depthwise {
    pub(crate) fn compute(
        &self,
        input: &WindowedInput<'_>,
        mut target: Target<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let weights = self.weights_of(target.channels.clone(), scratch.take(self.widened_len()));
        let ring = scratch.take(self.ring_len);
        let room = &mut Room { ring, copy: scratch.take(self.copy_len() * size_of::<f32>()) };
        if let Some(stack @ Stack { stacking: Stacking::Rows { y }, .. }) = input.stack() {
            return self.compute_stacked((input, stack, y), (target, weights), room);
        }
        // The channels of each part of the input in turn.
        let mut first = target.channels.start;
        while first < target.channels.end {
            let (pixels, held) = input.parts.holding(first / self.multiplier);
            let pixels = pixels.pick_columns(first / self.multiplier - held.start..held.len());
            let end = target.channels.end.min(held.end * self.multiplier);
            let part = &mut target.part(target.pixels.clone(), first..end);
            for whole in input.geometry.rectangles(part.pixels.clone()) {
                self.compute_rectangle((input, pixels), part, (whole, weights), room);
            }
            first = end;
        }
    }

    /// `pixels` are those of the input, from the target's first channel on.
    fn compute_rectangle(
        &self,
        (input, pixels): (&WindowedInput<'_>, AnyMatrix<'_>),
        target: &mut Target<'_>,
        (whole, weights): (Rectangle, Matrix<'_, f32>),
        room: &mut Room<'_>,
    ) {
        let (reading, crowded) = self.reading(input, pixels, target.channels.len());
        let Geometry { y, x, .. } = &input.geometry;
        let strands = [y, x].map(Strands::of);
        // Inputs are copied unless there is a border to read them with.
        let mut compute = |rows, columns: Range<usize>, border: Option<Border>| {
            let block = border.map_or(self.copied_block, |_| self.block_of(pixels.element()));
            // The gathered windows of a stream lie further apart, so the scratch holds fewer.
            let most_columns = match strands[1].stride > self.strands[1].stride {
                true => strands[1].outputs_within(self.strands[1].inputs_under(block[1])),
                false => block[1],
            };
            for rows in strands[0].stretches(y, rows, block[0]) {
                for columns in strands[1].stretches(x, columns.clone(), most_columns) {
                    let area = Area {
                        image: whole.image,
                        strands,
                        rows: &rows,
                        columns: &columns,
                        weights,
                    };
                    if let Some(border) = border {
                        let inputs = in_place(&input.geometry, area, pixels, (border, crowded));
                        self.run_kernel(&input.geometry, target, (area, inputs), room.ring);
                        continue;
                    }
                    for channels in self.copied_cuts(target.channels.clone()) {
                        let inputs =
                            self.copy((input, pixels.element()), area, channels.clone(), room.copy);
                        let part = &mut target.part(target.pixels.clone(), channels);
                        self.run_kernel(&input.geometry, part, (area, inputs), room.ring);
                    }
                }
            }
        };
        let Rectangle { rows, columns, .. } = whole.clone();
        match reading {
            Reading::InPlace(border) => compute(rows, columns, Some(border)),
            Reading::Copied(_) => compute(rows, columns, None),
            Reading::BorderCopied(_) => {
                let ([top, middle, bottom], [left, centre, right]) =
                    (borders(y, &rows, 2), borders(x, &columns, 4));
                compute(top, columns.clone(), None);
                compute(middle.clone(), left, None);
                // These meet no border.
                compute(middle.clone(), centre, Some(Border::Zeros));
                compute(middle, right, None);
                compute(bottom, columns, None);
            }
        }
    }

    fn run_kernel(
        &self,
        geometry: &Geometry,
        target: &mut Target<'_>,
        (Area { image, strands, rows, columns, weights }, inputs): (Area<'_>, Inputs<'_>),
        ring: &mut [u32],
    ) {
        let (element, tuning) = (inputs.matrix.element(), &self.backend.tuning().depthwise);
        // The taps of a transposed layer walk backwards. So does all else, and they meet in order.
        let backwards = geometry.x.dilation < 0;
        let margins = [(0, rows), (1, columns)].map(|(axis, stretch)| match backwards {
            false => inputs.live[axis].start,
            true => stretch.inputs.count - inputs.live[axis].end,
        });
        // A tall kernel reads each row many times, so its rows should stay in L1. At a stride it
        // rereads less, and whole pixels stream better.
        let pixel_bytes = target.channels.len() * element.size();
        let image_bytes = (geometry.y.input * geometry.x.input).saturating_mul(pixel_bytes);
        let most_channels =
            if image_bytes >= tuning.uncached_bytes || self.kernel[0] <= tuning.short_kernel_rows {
                target.channels.len() + LINE_WORDS
            } else {
                let channel_bytes = (self.kernel[0] + 1) * columns.inputs.count * element.size();
                (self.l1_budget / channel_bytes)
                    .max(tuning.fewest_channels[usize::from(strands[0].stride > 1)])
            };
        let block = Block {
            input: inputs.matrix,
            inputs: inputs.lattice,
            margins,
            border: inputs.border,
            code: self.code,
            kernel: self.kernel,
            stride: strands.map(|strands| strands.stride),
            backwards,
            crowded: inputs.crowded,
            bias: &self.biases[target.channels.clone()],
            weights: weights.pick_columns(target.channels.clone()),
            bytes: self.bytes.as_ref().and_then(|bytes| bytes.of(target.channels.clone())),
            most_channels,
            outputs: Lattice {
                first: geometry.output_index(image, rows.first, columns.first)
                    - target.pixels.start,
                size: [rows.count, columns.count],
                steps: [strands[0].period.saturating_mul(geometry.x.output), strands[1].period],
            },
            epilogue: target.epilogue,
            output: target.output.reborrow(),
        };
        self.backend
            .kernels()
            .depthwise_for(element)
            .for_channels(target.channels.len())
            .run(block, ring);
    }
}

/// The inputs of an area among the rows of `matrix`, where they lie.
fn in_place<'a>(
    geometry: &Geometry,
    area: Area<'_>,
    matrix: AnyMatrix<'a>,
    (border, crowded): (Border, bool),
) -> Inputs<'a> {
    let walks = [&area.rows.inputs, &area.columns.inputs];
    let [y, x] = walks.map(|walk| match walk.inside.is_empty() {
        true => 0,
        false => walk.position(walk.inside.start).unsigned_abs(),
    });
    let lattice = Lattice {
        first: (area.image * geometry.y.input + y) * geometry.x.input + x,
        size: walks.map(|walk| walk.inside.len()),
        steps: [walks[0].step.saturating_mul(geometry.x.input), walks[1].step],
    };
    Inputs { matrix, lattice, live: walks.map(|walk| walk.inside.clone()), border, crowded }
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
