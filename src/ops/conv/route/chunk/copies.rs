//! Copies the inputs of some outputs into one signal, padding included, and runs the route on that.
//!
//! Windows that overlap are copied as the stretch under them all. Others are *gathered* one after the
//! other, which makes a signal with no dilation, whose stride is a whole window.

use std::ops::Range;

use isolane_kernels::{Cuts, Matrix, MatrixMut};

use super::{Worker, alone, crop};
use crate::PadMode;
use crate::base::exec::Scratch;
use crate::ops::conv::layer::Placement;
use crate::ops::conv::route::Route;
use crate::ops::conv::route::job::{Job, Setup};
use crate::tensor::geometry::{Axis, Geometry, Rectangle, Strands, rectangles};
use crate::tensor::{AnyTensor, OutputTile};

/// The most windows in a copy, and the bytes that several may take.
const MOST_WINDOWS: usize = 64;
const MOST_BYTES: usize = 1 << 20;

/// With fewer outputs than this in each signal, a batch is gathered, to share a pass over the weights.
const FEW_OUTPUTS: usize = 8;

/// The bytes of a copy.
pub(super) fn scratch_bytes(setup: &Setup) -> usize {
    Scratch::bytes::<u8>(most_windows(setup).saturating_mul(window_bytes(setup)))
}

/// The most that a window takes in a copy, with the gap after it.
fn window_bytes(setup: &Setup) -> usize {
    (2 * setup.layer.window.taps()).saturating_mul(setup.padding.len())
}

fn most_windows(setup: &Setup) -> usize {
    (MOST_BYTES / window_bytes(setup)).clamp(1, MOST_WINDOWS)
}

/// A worker's scratch.
struct Room<'a> {
    copy: &'a mut [u8],
    most_windows: usize,
    rest: Scratch<'a>,
}

impl Worker<'_> {
    pub(super) fn compute_copied(&self, mut tile: OutputTile<'_>, mut scratch: Scratch<'_>) {
        let (Setup { layer, .. }, placement) = (self.setup, &self.chunk.placement);
        let most_windows = most_windows(self.setup);
        let copy = scratch.take(most_windows * window_bytes(self.setup));
        let room = &mut Room { copy, most_windows, rest: scratch };
        let ([batch, _, width, _], window) = (placement.output_shape(0), layer.window);
        let is_dilated = window.dilation[1] > 1;
        if let Placement::Forward(geometry) = placement
            && (is_dilated
                || window.stride[1] > window.kernel[1]
                || batch > 1 && width < FEW_OUTPUTS)
        {
            let outputs = tile.pixels.clone();
            return self.gather((geometry, outputs), room, |operands, cut, scratch| {
                self.compute_alone(operands, tile.of_pixels(cut), scratch);
            });
        }
        for rectangle in rectangles([1, width], tile.pixels.clone()) {
            if is_dilated {
                self.gather_phases(&mut tile, &rectangle, room);
            } else {
                self.copy_stretches(&mut tile, &rectangle, room);
            }
        }
    }

    /// Computes some outputs of one signal from the stretches under them.
    fn copy_stretches(
        &self,
        tile: &mut OutputTile<'_>,
        &Rectangle { image, ref columns, .. }: &Rectangle,
        room: &mut Room<'_>,
    ) {
        let (Setup { layer, .. }, placement) = (self.setup, &self.chunk.placement);
        let [_, _, width, _] = placement.output_shape(0);
        let len = self.signals.sections.iter().map(|section| section.len).sum();
        let axis = Axis { mode: layer.pad_mode, ..Axis::identity(len) };
        for cut in Cuts::at_most(columns.len(), 1, room.most_windows * crop::phases(layer)).iter() {
            let outputs = columns.start + cut.start..columns.start + cut.end;
            let inputs = crop::inputs_under(layer, placement, &outputs);
            let (walk, mut place) = (axis.walk(inputs.start, 1, inputs.len()), 0);
            self.signals
                .spans((image, &axis), &walk, |span| self.put(span, room.copy, &mut place, 1));

            let part = tile.of_pixels(image * width + outputs.start..image * width + outputs.end);
            let input = self.tensor(room.copy, inputs.len());
            let placement = crop::cropped(layer, placement, outputs, inputs);
            self.compute_alone((placement, input), part, room.rest.reborrow());
        }
    }

    /// Computes some outputs of one signal under a dilated transposed layer, a phase at a time.
    fn gather_phases(&self, tile: &mut OutputTile<'_>, rectangle: &Rectangle, room: &mut Room<'_>) {
        let Route::Direct(direct) = self.route else {
            unreachable!("no other route takes a dilated transposed layer");
        };
        let (placement, image) = (self.chunk.placement, rectangle.image);
        let [_, _, width, _] = placement.output_shape(0);
        // Outputs that no tap reaches read no input.
        let operands = alone(placement, self.chunk.samples);
        direct.fill_gaps(&Job::new(self.setup, &operands), tile, rectangle, room.rest.reborrow());
        for phase in &direct.phases {
            let (geometry, [_, across]) = placement.phase(phase.taps);
            let (Range { start, end }, first) =
                (across.within(&rectangle.columns), geometry.output_index(image, 0, 0));
            self.gather(
                (&geometry, first + start..first + end),
                room,
                |(placement, input), cut, scratch| {
                    let row = image * width + across.first + (cut.start - first) * across.step
                        - tile.pixels.start;
                    let matrix = tile.matrix.reborrow().pick_rows(row, across.step, cut.len());
                    let (pixels, channels) = (0..cut.len(), tile.channels.clone());
                    let all = Rectangle { image: 0, rows: 0..1, columns: pixels.clone() };
                    let part = &mut OutputTile { pixels, channels, is_planar: false, matrix };
                    let operands = alone(placement, input);
                    direct.compute_phase(
                        &Job::new(self.setup, &operands),
                        part,
                        (phase, &all),
                        scratch,
                    );
                },
            );
        }
    }

    /// Has `compute` do some outputs of `geometry`, a cut at a time, from their gathered windows.
    fn gather(
        &self,
        (geometry @ &Geometry { y, x, .. }, outputs): (&Geometry, Range<usize>),
        room: &mut Room<'_>,
        mut compute: impl FnMut((Placement, AnyTensor<'_>), Range<usize>, Scratch<'_>),
    ) {
        // A staged kernel row starts on a word only at multiples of its strand's stride.
        let stride = x.taps.next_multiple_of(Strands::of(&x).stride.min(x.taps));
        // A window keeps the order of its inputs, even if its taps walk backwards.
        let origin = if x.dilation < 0 { x.taps.cast_signed() - 1 } else { 0 };
        let x =
            Axis { origin, stride, dilation: x.dilation.signum(), mode: PadMode::Constant, ..x };
        for cut in
            Cuts::at_most(outputs.len(), 1, room.most_windows).iter().filter(|cut| !cut.is_empty())
        {
            let cut = outputs.start + cut.start..outputs.start + cut.end;
            for tap in 0..x.taps {
                let mut place = x.position(0, tap).unsigned_abs();
                self.signals.under_tap((geometry, cut.clone()), tap, |span| {
                    self.put(span, room.copy, &mut place, stride);
                });
            }
            let x = Axis { input: cut.len() * stride, output: cut.len(), ..x };
            let placement = Placement::Forward(Geometry { batch: 1, y, x });
            compute((placement, self.tensor(room.copy, x.input)), cut, room.rest.reborrow());
        }
    }

    /// Puts some samples into a copy, `step` apart from `place` on, and moves that past them.
    #[inline]
    fn put(&self, span: Matrix<'_, u8>, copy: &mut [u8], place: &mut usize, step: usize) {
        let len = span.columns();
        let target = MatrixMut::new(&mut copy[*place * len..], span.rows(), len, step * len);
        self.setup.backend.kernels().transpose.copy(span, target);
        *place += span.rows() * step;
    }

    fn tensor<'c>(&self, copy: &'c [u8], samples: usize) -> AnyTensor<'c> {
        let Setup { ref layer, input, .. } = *self.setup;
        AnyTensor::new(copy, input, [samples, layer.inputs], layer.inputs)
    }
}
