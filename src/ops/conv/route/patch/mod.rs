//! Stages the inputs under some outputs as a dense NHWC patch of 32-bit words, padding included.

mod widening;

use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::convert::Windows;
use isolane_kernels::{AnyMatrix, ElementType, Matrix};
use widening::Run;
pub(crate) use widening::{Bundling, Widening};

use super::job::{Job, Setup};
use crate::base::exec::Scratch;
use crate::base::memory::dense_matrix;
use crate::tensor::geometry::{Axis, Geometry, Strands, Stretch};
use crate::tensor::{AnyTensor, PixelRun, WindowedInput};
use crate::{Conv2dBuilder, PadMode};

/// The inputs under a stretch of rows and a stretch of columns.
#[derive(Clone, Copy)]
pub(super) struct Patch<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) image: usize,
    pub(super) strands: [Strands; 2],
    pub(super) stretches: [&'a Stretch; 2],
}

/// The bytes that staging a patch of at most `pixels` pixels takes. One that is `copied`, as NCHW
/// is, takes room for its elements as they are, too.
pub(super) fn scratch_bytes(
    Setup { layer, input, .. }: &Setup,
    widening: &Widening,
    pixels: usize,
    copied: bool,
) -> usize {
    let copy = if copied { words(layer, &Widening::None, pixels) } else { 0 };
    let widened = match widening {
        Widening::None => 0,
        // A line is rounded up to a multiple of a stride that is no longer than itself.
        _ if matches!(widening.run(), Run::Row { stride: 2.. }) => {
            words(layer, widening, pixels.saturating_mul(2))
        }
        _ => words(layer, widening, pixels),
    };
    Scratch::bytes_of(*input, copy).saturating_add(Scratch::bytes::<f32>(widened))
}

/// The further bytes for the windows of so many outputs, if those are gathered.
pub(super) fn gathered_bytes(layer: &Conv2dBuilder, widening: &Widening, outputs: usize) -> usize {
    match widening.gathered_words(layer) {
        0 => 0,
        words => Scratch::bytes::<u8>(outputs * words * size_of::<u32>() + Windows::SLACK),
    }
}

/// The words for that many pixels, and for a run that starts at the last of them.
fn words(layer: &Conv2dBuilder, widening: &Widening, pixels: usize) -> usize {
    let slack = match widening.run() {
        Run::Window => Windows::SLACK / size_of::<u32>(),
        _ => widening.joined_words(layer),
    };
    widening.words(layer, pixels).saturating_add(slack)
}

impl Patch<'_> {
    /// The windows of just its outputs, on the input where it lies.
    pub(super) fn geometry_in_place(self) -> Geometry {
        let [y, x] = [(0, &self.geometry.y), (1, &self.geometry.x)]
            .map(|(index, axis)| self.stretches[index].axis(axis, self.strands[index]));
        Geometry { y, x, ..*self.geometry }
    }

    /// The patch as one image, on which the windows have no padding or dilation. Only the channels
    /// that `outputs` read are filled.
    pub(super) fn stage<'s>(
        self,
        job: &Job<'_>,
        widening: &Widening,
        outputs: &Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> WindowedInput<'s> {
        let Setup { ref layer, backend, input: element, .. } = *job.setup;
        let shape = layer.filter_shape();
        let channels = outputs.start / shape.outputs * shape.inputs
            ..outputs.end.div_ceil(shape.outputs) * shape.inputs;
        let [down, across] = self.stretches.map(|stretch| &stretch.inputs);
        let pitch = match widening.run() {
            Run::Row { stride } => across.count.next_multiple_of(stride),
            _ => across.count,
        };
        let len = words(layer, widening, down.count * pitch);
        let widen = |source: AnyMatrix<'_>, patch: &mut [f32], place| {
            widening.apply((backend.kernels(), layer), source, patch, place)
        };

        let bytes: &[u8] = if let Some(input) = job.windowed(*self.geometry) {
            let (patch, mut channel) = (scratch.take(len), channels.start);
            while channel < channels.end {
                let source = input.source::<u8>(channel);
                let count = (source.pixels.columns() / element.size()).min(channels.end - channel);
                for line in 0..down.count {
                    let (row, mut pixel) =
                        (input.row([self.image, channel], down.position(line)), line * pitch);
                    self.geometry.spans(source, row, across, |span| {
                        widen(
                            AnyMatrix::new(span, element).pick_columns(0..count),
                            patch,
                            [pixel, channel],
                        );
                        pixel += span.rows();
                    });
                }
                channel += count;
            }
            cast_slice(patch)
        } else if let Widening::None = widening {
            self.transpose(job, channels, scratch).bytes
        } else {
            let pixels = self
                .transpose(job, channels.clone(), scratch)
                .pixels
                .pick_columns(channels.clone());
            let patch = scratch.take(len);
            for line in 0..down.count {
                let pixels = pixels.pick_rows(line * across.count, 1, across.count);
                widen(pixels, patch, [line * pitch, channels.start]);
            }
            cast_slice(patch)
        };

        let (y, x) = (self.dense_axis(0, widening), self.dense_axis(1, widening));
        let (joined, pixel) = (widening.joined_words(layer), widening.words(layer, 1));
        // A run of several taps becomes one pixel.
        let (bytes, [y, x], [columns, step]) = match widening.run() {
            Run::Tap => (bytes, [y, x], [pixel; 2]),
            Run::Row { stride } => {
                let x = Axis { input: pitch / stride, taps: 1, stride: x.stride / stride, ..x };
                (bytes, [y, x], [joined, widening.words(layer, stride)])
            }
            Run::Window => {
                let windows = gather_windows(job.setup, widening, (bytes, [y, x]), scratch);
                let of_windows =
                    |axis: Axis| Axis { input: axis.output, taps: 1, stride: 1, ..axis };
                (windows, [y, x].map(of_windows), [joined; 2])
            }
        };
        let tensor = AnyTensor::new(bytes, ElementType::F32, [y.input * x.input, columns], step);
        WindowedInput::unpadded(Geometry { batch: 1, y, x }, tensor)
    }

    /// Copies some channels of an NCHW input into pixels with room for all of them.
    fn transpose<'s>(
        self,
        job: &Job<'_>,
        channels: Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> AnyTensor<'s> {
        let Setup { ref layer, backend, input: element, ref padding, .. } = *job.setup;
        let (geometry, kernels) = (self.geometry, &backend.kernels().transpose);
        let [down, across] = self.stretches.map(|stretch| &stretch.inputs);
        let size = [down.count * across.count, layer.inputs];
        let bytes = scratch.take(size[0] * size[1] * element.size());
        let mut pixels = dense_matrix(bytes, element, size).pick_columns(channels.clone());
        let padding =
            AnyMatrix::new(Matrix::repeat(padding, 1), element).pick_columns(channels.clone());
        for line in 0..down.count {
            let (row, mut column) = (geometry.input_row(self.image, down.position(line)), 0);
            while column < across.count {
                let is_inside = column == across.inside.start && row.is_some();
                let count = if is_inside { across.inside.len().max(1) } else { 1 };
                let target = pixels.reborrow().pick_rows(line * across.count + column, 1, count);
                match row.zip(geometry.x.source(across.position(column))) {
                    Some((row, x)) => {
                        let run = PixelRun { first: row + x, step: across.step, count };
                        job.input.gather(kernels, run, channels.start, target);
                    }
                    None => kernels.copy(padding.bytes(), target.bytes()),
                }
                column += count;
            }
        }
        AnyTensor::new(bytes, element, size, layer.inputs)
    }

    fn dense_axis(self, index: usize, widening: &Widening) -> Axis {
        let (axis, stretch) = ([&self.geometry.y, &self.geometry.x][index], self.stretches[index]);
        // Integer weights are packed flipped instead.
        let backwards = axis.dilation < 0 && !matches!(widening, Widening::Bundled(_));
        Axis {
            input: stretch.inputs.count,
            output: stretch.count,
            taps: axis.taps,
            origin: if backwards { axis.taps.cast_signed() - 1 } else { 0 },
            stride: self.strands[index].stride,
            dilation: if backwards { -1 } else { 1 },
            mode: PadMode::Constant,
        }
    }
}

/// Each window of a staged patch of bytes with these axes, as one run of words.
fn gather_windows<'s>(
    Setup { layer, backend, .. }: &Setup,
    widening: &Widening,
    (patch, [y, x]): (&[u8], [Axis; 2]),
    scratch: &mut Scratch<'s>,
) -> &'s [u8] {
    let gathered = scratch.take(gathered_bytes(layer, widening, y.output * x.output));
    let line = x.input * layer.inputs;
    let windows = Windows {
        count: x.output,
        rows: y.taps,
        row_len: x.taps * layer.inputs,
        // The stride of a lone window may be anything, and is never taken.
        steps: [line, x.stride.saturating_mul(layer.inputs)],
        pitch: widening.gathered_words(layer) * size_of::<u32>(),
    };
    for row in 0..y.output {
        let target = &mut gathered[row * x.output * windows.pitch..];
        backend.kernels().convert.gather_windows(&patch[row * y.stride * line..], windows, target);
    }
    gathered
}
