//! How an input becomes the 32-bit words that a driver reads from the workspace.

use bytemuck::{cast_slice, cast_slice_mut};
use isolane_kernels::{Code, Kernels, Matrix, MatrixMut};

use super::Conv2dBuilder;
use crate::{Element, Window};

#[derive(Clone, Copy, Debug)]
pub(super) enum Widening {
    /// It is f32 already.
    None,
    /// From f16 to f32.
    Half,
    /// From bytes to f32.
    Float(Code),
    /// From bytes to integers that share words.
    Packed(Packing),
}

/// The layout of a staged int8 window.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    code: Code,
    per_word: usize,
    /// The elements that each group has in a pixel. Those past its channels meet zero weights.
    pub(super) group_channels: usize,
    /// The horizontal stride, if a whole kernel row is read as one run of words. A first layer then
    /// wastes no multiplies on a fourth channel, as long as each window starts on a word.
    pub(super) joined_stride: Option<usize>,
}

impl Packing {
    pub(super) fn new(code: Code, per_word: usize, layer: &Conv2dBuilder, stride: usize) -> Self {
        let inputs = layer.inputs / layer.groups;
        let joined_stride =
            (layer.groups == 1 && stride <= layer.window.kernel[1]).then_some(stride);
        let is_aligned =
            joined_stride.is_some_and(|stride| (stride * inputs).is_multiple_of(per_word));
        let group_channels = if is_aligned { inputs } else { inputs.next_multiple_of(per_word) };
        Self { code, per_word, group_channels, joined_stride }
    }

    /// Pairs of `i16`, with each pixel of each group starting a word.
    pub(super) fn of_pairs(code: Code, layer: &Conv2dBuilder) -> Self {
        let group_channels = (layer.inputs / layer.groups).next_multiple_of(2);
        Self { code, per_word: 2, group_channels, joined_stride: None }
    }

    /// The layer that the driver sees, whose channels are words.
    pub(super) fn layer_of_words(&self, layer: &Conv2dBuilder) -> Conv2dBuilder {
        let [height, width] = layer.window.kernel;
        let (kernel, pixels) =
            if self.joined_stride.is_some() { ([height, 1], width) } else { ([height, width], 1) };
        let inputs = Widening::Packed(*self).words(layer, pixels);
        Conv2dBuilder { window: Window::new(kernel), inputs, transposed: false, ..*layer }
    }
}

impl Widening {
    /// The words that hold `pixels` staged pixels.
    pub(super) fn words(&self, layer: &Conv2dBuilder, pixels: usize) -> usize {
        match self {
            Self::Packed(packing) => pixels
                .saturating_mul(layer.groups * packing.group_channels)
                .div_ceil(packing.per_word),
            _ => pixels.saturating_mul(layer.inputs),
        }
    }

    /// What the inputs of a depthwise kernel stand for, if it reads them where they lie.
    pub(super) fn code(&self) -> Code {
        if let Self::Float(code) = *self { code } else { Code::default() }
    }

    /// Converts each row of `source`, whose channels start at `channel`, to a pixel of `window`,
    /// from number `pixel` on. A layer with several groups is given whole groups, or parts of one.
    #[inline]
    pub(super) fn apply<In: Element>(
        &self,
        (kernels, layer): (&Kernels, &Conv2dBuilder),
        source: Matrix<'_, In>,
        window: &mut [f32],
        [pixel, channel]: [usize; 2],
    ) {
        let (rows, columns) = (source.rows(), source.columns());
        let floats =
            |window| place(window, pixel * layer.inputs + channel, [rows, columns], layer.inputs);
        match *self {
            Self::None => kernels.transpose.copy(source.cast(), floats(window)),
            Self::Half => {
                let (source, mut target) = source.joined_with(floats(window));
                (0..source.rows()).for_each(|row| {
                    kernels.codecs.decode_f16(cast_slice(source.row(row)), target.row(row))
                });
            }
            Self::Float(code) => kernels.convert.to_f32(source.cast(), code, floats(window)),
            Self::Packed(Packing { code, per_word, group_channels, .. }) => {
                let (inputs, stride) = (layer.inputs / layer.groups, layer.groups * group_channels);
                let mut done = 0;
                while done < columns {
                    // Unless groups are padded, all go at once.
                    let (group, member) = ((channel + done) / inputs, (channel + done) % inputs);
                    let count = if group_channels == inputs {
                        columns
                    } else {
                        (inputs - member).min(columns - done)
                    };
                    let (source, first) = (
                        source.pick_columns(done..done + count).cast(),
                        pixel * stride + group * group_channels + member,
                    );
                    match per_word {
                        2 => kernels.convert.to_i16(
                            source,
                            code,
                            place(cast_slice_mut(window), first, [rows, count], stride),
                        ),
                        _ => kernels.convert.to_bytes(
                            source,
                            code,
                            place(cast_slice_mut(window), first, [rows, count], stride),
                        ),
                    }
                    done += count;
                }
            }
        }
    }
}

#[inline]
fn place<T: Copy>(
    window: &mut [T],
    first: usize,
    [rows, columns]: [usize; 2],
    stride: usize,
) -> MatrixMut<'_, T> {
    MatrixMut::new(&mut window[first..], rows, columns, stride)
}
