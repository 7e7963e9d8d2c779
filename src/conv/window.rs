//! Stages the inputs under a piece as a dense NHWC window of 32-bit words, padding included.

use std::ops::Range;

use isolane_kernels::{Matrix, MatrixMut};

use super::widening::{Packing, Widening};
use super::{Conv2d, Conv2dBuilder};
use crate::exec::Scratch;
use crate::geometry::{Axis, Geometry, Phases, Source, Stretch};
use crate::operand::PixelRun;
use crate::{Element, Input, PadMode, Tensor};

/// The inputs under a piece.
#[derive(Clone, Copy)]
pub(super) struct Under<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) image: usize,
    pub(super) phases: [Phases; 2],
    pub(super) stretches: [&'a Stretch; 2],
}

/// The bytes that staging a window of at most `pixels` pixels takes. One that is `copied`, as NCHW
/// is, takes room for its elements as they are, too.
pub(super) fn scratch_bytes<In>(
    layer: &Conv2dBuilder,
    widening: &Widening,
    pixels: usize,
    copied: bool,
) -> usize {
    let copy = if copied { Scratch::bytes::<In>(words(layer, &Widening::None, pixels)) } else { 0 };
    // A line is rounded up to a multiple of a stride that is no longer than itself.
    let pixels = if joined_stride(widening).is_some_and(|stride| stride > 1) {
        pixels.saturating_mul(2)
    } else {
        pixels
    };
    let widened = if let Widening::None = widening {
        0
    } else {
        Scratch::bytes::<f32>(words(layer, widening, pixels))
    };
    copy.saturating_add(widened)
}

fn joined_stride(widening: &Widening) -> Option<usize> {
    if let Widening::Packed(Packing { joined_stride, .. }) = *widening {
        joined_stride
    } else {
        None
    }
}

/// The words for that many pixels, and for a joined kernel row that starts at the last of them.
fn words(layer: &Conv2dBuilder, widening: &Widening, pixels: usize) -> usize {
    widening.words(layer, pixels).saturating_add(widening.words(layer, layer.window.kernel[1]))
}

impl Under<'_> {
    /// The window, and the unpadded, undilated geometry of the piece on it. Only the channels that
    /// `outputs` read are filled.
    pub(super) fn stage<'s, In: Element, Out>(
        self,
        conv: &Conv2d<In, Out>,
        input: Input<'_, In>,
        widening: &Widening,
        outputs: &Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> (Geometry, Tensor<'s>) {
        let (layer, kernels) = (&conv.layer, conv.backend.kernels());
        let (per_input, per_output) = (layer.inputs / layer.groups, layer.outputs / layer.groups);
        let channels =
            outputs.start / per_output * per_input..outputs.end.div_ceil(per_output) * per_input;
        let [down, across] = self.stretches.map(|stretch| &stretch.inputs);
        let pitch = across.count.next_multiple_of(joined_stride(widening).unwrap_or(1));
        let widen = |source: Matrix<'_, In>, window: &mut [f32], place| {
            widening.apply((kernels, layer), source, window, place)
        };

        let window: &[f32] = if let Some(parts) = input.parts() {
            let window = scratch.take(words(layer, widening, down.count * pitch));
            let mut channel = channels.start;
            while channel < channels.end {
                let source = Source::new(&parts, conv.convolver.padding(), channel);
                let count = source.pixels.columns().min(channels.end - channel);
                for line in 0..down.count {
                    let (row, mut pixel) =
                        (self.geometry.input_row(self.image, down.position(line)), line * pitch);
                    self.geometry.spans(source, row, across, |span| {
                        widen(span.pick_columns(0..count), window, [pixel, channel]);
                        pixel += span.rows();
                    });
                }
                channel += count;
            }
            window
        } else {
            let transposed = self.transpose(conv, input, channels.clone(), scratch);
            if let Widening::None = widening {
                bytemuck::cast_slice(transposed)
            } else {
                let window = scratch.take(words(layer, widening, down.count * pitch));
                for (line, pixels) in
                    transposed.chunks_exact(across.count * layer.inputs).enumerate()
                {
                    let pixels = Matrix::new(pixels, across.count, layer.inputs, layer.inputs);
                    widen(
                        pixels.pick_columns(channels.clone()),
                        window,
                        [line * pitch, channels.start],
                    );
                }
                window
            }
        };

        let (y, mut x) = (self.dense_axis(0, widening), self.dense_axis(1, widening));
        let (mut run, mut step) = (1, 1);
        if let Some(stride) = joined_stride(widening) {
            // Each window's kernel row is one pixel, which overlaps the next.
            (run, step) = (x.taps, stride);
            x = Axis { input: pitch / stride, taps: 1, stride: 1, ..x };
        }
        let shape = [1, y.input, x.input, widening.words(layer, run)];
        (
            Geometry { batch: 1, y, x },
            Tensor::from_valid(window, shape, widening.words(layer, step)),
        )
    }

    /// Copies some channels of an NCHW input into a window with room for all of them.
    fn transpose<'s, In: Element, Out>(
        self,
        conv: &Conv2d<In, Out>,
        input: Input<'_, In>,
        channels: Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> &'s [In] {
        let (geometry, kernels, inputs) =
            (self.geometry, &conv.backend.kernels().transpose, conv.layer.inputs);
        let [down, across] = self.stretches.map(|stretch| &stretch.inputs);
        let window = scratch.take(down.count * across.count * inputs);
        for (step, line) in window.chunks_exact_mut(across.count * inputs).enumerate() {
            let mut line =
                MatrixMut::new(line, across.count, inputs, inputs).pick_columns(channels.clone());
            let row = geometry.input_row(self.image, down.position(step));
            let mut column = 0;
            while column < across.count {
                let count = if column == across.inside.start && row.is_some() {
                    across.inside.len().max(1)
                } else {
                    1
                };
                match row.zip(geometry.x.source(across.position(column))) {
                    Some((row, x)) => {
                        let run = PixelRun { first: row + x, step: across.step };
                        input.gather(
                            kernels,
                            run,
                            channels.start,
                            line.reborrow().pick_rows(column, 1, count),
                        );
                    }
                    None => line
                        .row(column)
                        .copy_from_slice(&conv.convolver.padding()[channels.clone()]),
                }
                column += count;
            }
        }
        window
    }

    fn dense_axis(self, index: usize, widening: &Widening) -> Axis {
        let (axis, stretch) = ([&self.geometry.y, &self.geometry.x][index], self.stretches[index]);
        // Integer weights are packed flipped instead.
        let backwards = axis.dilation < 0 && !matches!(widening, Widening::Packed(_));
        Axis {
            input: stretch.inputs.count,
            output: stretch.count,
            taps: axis.taps,
            origin: if backwards { axis.taps.cast_signed() - 1 } else { 0 },
            stride: self.phases[index].stride,
            dilation: if backwards { -1 } else { 1 },
            mode: PadMode::Constant,
        }
    }
}
