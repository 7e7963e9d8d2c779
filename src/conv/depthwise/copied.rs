//! Copies the inputs that the kernels cannot read well where they lie: those with a border that the
//! kernels lack, those that a depth multiplier repeats, and those that crowd the cache.

use bytemuck::Pod;
use isolane_kernels::depthwise::{Border, Lattice};
use isolane_kernels::{Cuts, Matrix, MatrixMut};

use super::{Depthwise, Inputs, LINE, Patch, Room};
use crate::conv::driver::Task;
use crate::geometry::Source;

/// The output channels whose inputs are copied at a time.
const CHANNELS: usize = 32;

impl Depthwise {
    /// Room for the inputs of a block. The last cut of the channels may be a granule wider.
    pub(super) fn copy_len(&self) -> usize {
        let [lines, entries] =
            [0, 1].map(|axis| self.phases[axis].inputs_under(self.copied_block[axis]));
        lines.saturating_mul(entries | 1).saturating_mul(self.channels.min(CHANNELS + LINE))
    }

    pub(super) fn compute_copied<In: Pod, Out: Pod>(
        &self,
        task: &mut Task<'_, In, Out>,
        patch: Patch<'_>,
        room: &mut Room<'_, In>,
    ) {
        let (geometry, multiplier) = (task.geometry, self.multiplier);
        let walks = [&patch.rows.inputs, &patch.columns.inputs];
        // Zeros are not copied, since the kernels skip them.
        let has_zeros = task.border() == Some(Border::Zeros);
        let live = walks.map(|walk| match has_zeros {
            true => walk.inside.clone(),
            false => 0..walk.count,
        });
        let size = [live[0].len(), live[1].len()];
        // An odd number of pixels keeps the lines out of each other's cache sets.
        let pitch = size[1] | 1;
        let across = geometry.x.walk(
            walks[1].position(live[1].start.min(walks[1].count - 1)),
            walks[1].step,
            size[1],
        );

        for channels in Cuts::at_most(task.channels.len(), LINE, CHANNELS).iter() {
            let (first, width) = (task.channels.start + channels.start, channels.len());
            let source = Source::new(&task.input, task.padding, first / multiplier);
            for (index, line) in live[0].clone().enumerate() {
                let mut pixel = index * pitch;
                let row = geometry.input_row(patch.image, walks[0].position(line));
                geometry.spans(source, row, &across, |span| {
                    let (count, target) = (span.rows(), &mut room.copy[pixel * width..]);
                    if multiplier == 1 {
                        let target = MatrixMut::new(target, count, width, width);
                        self.backend.kernels().transpose.copy(span.pick_columns(0..width), target);
                    } else {
                        for (row, target) in (0..count).zip(target.chunks_exact_mut(width)) {
                            repeat_channels(span.row(row), multiplier, first % multiplier, target);
                        }
                    }
                    pixel += count;
                });
            }
            let inputs = Inputs {
                matrix: Matrix::new(room.copy, size[0] * pitch, width, width),
                lattice: Lattice { first: 0, size, steps: [pitch, 1] },
                live: live.clone(),
                border: Border::Zeros,
                crowded: false,
            };
            let part = &mut task.part(task.pixels.clone(), first..first + width);
            self.run_kernel(part, patch, inputs, room.ring);
        }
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
