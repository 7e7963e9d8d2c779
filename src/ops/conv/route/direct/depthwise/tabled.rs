//! Reads the samples of a stream where they lie, through a row table.

use isolane_kernels::depthwise::Tabled;
use isolane_kernels::{Cuts, ElementType, RowTable};

use super::Depthwise;
use crate::base::exec::Scratch;
use crate::tensor::geometry::{Geometry, Rectangle};
use crate::tensor::{Signals, Target};

/// The outputs in a table: a multiple of any tile's, and fewer if they have very many taps.
fn most_outputs(taps: usize) -> usize {
    if taps <= 256 { 32 } else { 4 }
}

fn slots(taps: usize) -> usize {
    RowTable::<u8>::slots_for(1, taps * most_outputs(taps))
}

impl Depthwise {
    /// The scratch that a table for so many taps takes, besides [`Self::scratch_bytes`].
    pub(crate) fn table_bytes(taps: usize) -> usize {
        Scratch::bytes::<usize>(slots(taps))
    }

    /// Whether so many channels of such elements are best computed from a table.
    pub(crate) fn takes_table(&self, element: ElementType, channels: usize) -> bool {
        let kernels = self.backend.kernels().depthwise_for(element).for_channels(channels);
        // A table's tile widens a byte again for each tap that meets it.
        let shares_bytes = element.is_byte()
            && self.strands[1].spacing == 1
            && self.taps() > self.backend.tuning().depthwise.small_kernel_taps;
        self.multiplier == 1 && channels >= kernels.lanes() && !shares_bytes
    }

    /// The target's epilogue has no curve.
    pub(crate) fn compute_tabled(
        &self,
        (signals, geometry): (&Signals<'_>, &Geometry),
        mut target: Target<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (channels, element) = (target.channels.clone(), target.output.element());
        let kernels = self.backend.kernels().depthwise_for(element).for_channels(channels.len());
        let weights = self.weights_of(channels.clone(), scratch.take(self.widened_len()));
        let (x, slots) = (&geometry.x, scratch.take(slots(self.taps())));
        let bytes = channels.start * element.size()..channels.end * element.size();
        for Rectangle { image, columns, .. } in geometry.rectangles(target.pixels.clone()) {
            for cut in Cuts::at_most(columns.len(), 1, most_outputs(x.taps)).iter() {
                let outputs = columns.start + cut.start..columns.start + cut.end;
                let corner = x.position(outputs.start, 0);
                let under_all = x.position(outputs.end - 1, x.taps - 1).abs_diff(corner) + 1;
                // An entry for each sample is quicker to make than one for each tap of each output.
                let (walks, [step, len], steps) = match under_all < slots.len() {
                    true => (1, [1, under_all], [x.dilation.unsigned_abs(), x.stride]),
                    false => (x.taps, [x.stride, outputs.len()], [outputs.len(), 1]),
                };
                let mut table = RowTable::new(slots, walks * len);
                table.push_line(bytes.len(), |line| {
                    for tap in 0..walks {
                        let walk = x.walk(x.position(outputs.start, tap), step, len);
                        signals.spans((image, x), &walk, |span| {
                            line.push(span.pick_columns(bytes.clone()));
                        });
                    }
                });
                let first = geometry.output_index(image, 0, outputs.start);
                let Target { output, epilogue, .. } =
                    target.part(first..first + outputs.len(), channels.clone());
                kernels.run_tabled(Tabled {
                    inputs: &table,
                    steps,
                    lookahead: x.stride.saturating_mul(signals.padding.len()),
                    code: self.code,
                    bias: &self.biases[channels.clone()],
                    weights: weights.pick_columns(channels.clone()),
                    output,
                    epilogue,
                });
            }
        }
    }
}
