//! Multiplies by compressed weights.
//!
//! ```text
//! for each cut of the columns:
//!     a few whole rows: sum them as the weights are decoded in registers, and let the f32 kernels finish them
//!     any other block:  decode this pass of the panels into the cache, and let the f32 kernels read them
//! ```

use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::compressed::Destination;
use isolane_kernels::gemm::Product;
use isolane_kernels::{Cuts, Matrix, MatrixMut, RowTable};

use super::Gemm;
use crate::tensor::Target;
use crate::weights::PhaseCodes;

impl Gemm {
    /// The columns to decode at a time for so many steps, which fill half of L1.
    fn decoded_columns(&self, codes: &PhaseCodes, steps: usize) -> usize {
        let fitting = self.backend.caches().l1 / 2 / size_of::<f32>() / steps;
        fitting.max(codes.decoder.granule()).max(self.panels.granule())
    }

    /// The words of room for either way.
    pub(super) fn decoding_room(&self, codes: &PhaseCodes) -> usize {
        let (depth, padded) = (self.panels.depth(), self.padded_outputs());
        let steps = if self.joins_taps { depth } else { self.steps_per_pass.min(depth) };
        // Fewer steps take more columns, and the last cut also takes what is left over.
        let widest = self.decoded_columns(codes, steps) + 1 + self.panels.granule();
        let of_panels = steps.saturating_mul(widest.min(padded));
        let of_row = depth.next_multiple_of(codes.all.ribbons.coding.per_word()) + padded;
        of_panels.max(of_row.saturating_mul(codes.decoder.few_rows()))
    }

    /// Adds a pass of the sum to some channels of one group, as [`Self::multiply`] does.
    pub(super) fn multiply_compressed(
        &self,
        codes: &PhaseCodes,
        (mut target, group): (Target<'_>, usize),
        (table, offset, zeros): (&RowTable<'_, f32>, usize, &[f32]),
        first_step: usize,
        room: &mut [f32],
    ) {
        let (outputs, lanes, ribbons) =
            (self.shape.outputs, self.kernels.lanes(), &codes.all.ribbons);
        let (steps, Range { start, end }) =
            (first_step..first_step + table.total_width(), target.channels.clone());
        let columns = start - group * outputs..end - group * outputs;
        let biases = &self.biases[group * self.padded_outputs()..][columns.start..];
        let finishes = steps.end == self.panels.depth()
            && self.kernels.finishes_as(target.output.element(), outputs);
        let (pixels, rows) = (target.pixels.clone(), target.pixels.len());
        let mut run = |[pixels, cut]: [Range<usize>; 2],
                       (table, offset): (&RowTable<'_, f32>, _),
                       weights: &[f32],
                       biases: &[f32]| {
            let Target { output, epilogue, .. } =
                target.part(pixels, start + cut.start..start + cut.end);
            self.kernels.run(Product {
                inputs: table,
                input_offset: offset,
                zeros,
                panels: self.kernels.panels(table.total_width(), cut.len()),
                weights: cast_slice(weights),
                biases: &biases[..cut.len().next_multiple_of(lanes)],
                prefetch: false,
                lookahead: self.lookahead(),
                first_step: 0,
                resumes: first_step > 0,
                first_column: 0,
                output,
                epilogue: finishes.then_some(epilogue),
                room: &mut [],
            });
        };

        if rows <= codes.decoder.few_rows() && steps.len() == ribbons.depth {
            let width = columns.len().next_multiple_of(lanes);
            let depth = ribbons.depth.next_multiple_of(ribbons.coding.per_word());
            let (sums, inputs) = room[..rows * (width + depth)].split_at_mut(rows * width);
            for (row, inputs) in inputs.chunks_exact_mut(depth).enumerate() {
                table.copy_entry(row, offset, inputs);
                inputs[ribbons.depth..].fill(0.0);
                sums[row * width..][..width].copy_from_slice(&biases[..width]);
            }
            codes.decoder.multiply(
                &codes.all.matrix(group),
                Matrix::new(inputs, rows, depth, depth),
                columns.clone(),
                MatrixMut::new(sums, rows, width, width),
            );
            // The sums stand in for the biases of a product without steps.
            for (pixel, sums) in pixels.zip(sums.chunks_exact(width)) {
                let part = [pixel..pixel + 1, 0..columns.len()];
                run(part, (&RowTable::new(&mut [0; 2], 1), 0), &[], sums);
            }
            return;
        }
        let most = self.decoded_columns(codes, steps.len());
        for cut in Cuts::at_most(columns.len(), self.panels.granule(), most).iter() {
            let places = self.kernels.panels(steps.len(), cut.len()).vectors();
            let destinations = (codes
                .decoder
                .vectors(ribbons, columns.start + cut.start..columns.start + cut.end))
            .zip(places)
            .map(|(column, [offset, pitch])| Destination { column, offset, pitch });
            let weights = &mut room[..steps.len() * cut.len().next_multiple_of(lanes)];
            codes.decode((group, steps.clone()), destinations, weights);
            run([pixels.clone(), cut.clone()], (table, offset), weights, &biases[cut.start..]);
        }
    }
}
