//! How an input becomes the 32-bit words that a driver reads from the workspace.

use bytemuck::cast_slice_mut;
use isolane_kernels::gemm::Operands;
use isolane_kernels::{AnyMatrix, Code, ElementType, Kernels, MatrixMut};

use crate::gemm::MOST_LINES;
use crate::tensor::geometry::Strands;
use crate::weights::FilterShape;
use crate::{Backend, Conv2dBuilder};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Widening {
    /// It is f32 already.
    None,
    /// From f16 to f32.
    Half,
    /// From bytes to f32.
    Float(Code),
    /// From bytes or `i16` to integers that share words.
    Bundled(Bundling),
    /// It stays `i16`, and each pixel starts on a word.
    Int16,
}

/// How the integers of a patch share words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bundling {
    code: Code,
    per_word: usize,
    /// The integers that the kernels multiply at a time. Each run is padded to whole such steps.
    per_step: usize,
    /// The elements that each group has in a pixel. Those past its channels meet zero weights.
    group_channels: usize,
    run: Run,
}

/// What the kernels read as one run of words. The longer it is, the fewer products go to padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Run {
    Tap,
    /// A kernel row, where it lies in the patch. Each starts on a word, this many pixels on.
    Row {
        stride: usize,
    },
    /// A whole window, which is gathered from the patch.
    Window,
}

impl Bundling {
    /// For the direct algorithm, on an input of this code.
    pub(crate) fn new(
        code: Code,
        operands: Operands,
        (layer, backend): (&Conv2dBuilder, Backend),
    ) -> Self {
        let (inputs, window) = (layer.inputs / layer.groups, layer.window);
        let code = Code { zero: operands.byte_offset().unwrap_or(code.zero), ..code };
        let (per_word, per_step) = (operands.per_word(), operands.per_step());
        let as_they_lie = Self { code, per_word, per_step, group_channels: inputs, run: Run::Tap };
        if as_they_lie.changes_nothing(layer) && window.taps() <= MOST_LINES {
            return as_they_lie;
        }
        let stride = Strands::new(window.kernel[1], window.stride[1], window.dilation[1]).stride;
        let (run, granule) = match layer.groups == 1 && stride <= window.kernel[1] {
            true if (stride * inputs).is_multiple_of(per_word) => (Run::Row { stride }, 1),
            true => (Run::Row { stride }, per_word),
            false => (Run::Tap, per_step),
        };
        let padded = Self { group_channels: inputs.next_multiple_of(granule), run, ..as_they_lie };
        let gathered = Self { run: Run::Window, ..as_they_lie };
        let [of_padded, of_gathered] = [padded, gathered].map(|each| {
            let words = each.filter_of_words(layer);
            words.taps() * words.inputs
        });
        let is_worth_gathering = layer.groups == 1
            && per_word == size_of::<u32>()
            && of_gathered <= backend.tuning().gemm.gathered_bytes / per_word
            && of_gathered + of_gathered / 8 < of_padded;
        if is_worth_gathering { gathered } else { padded }
    }

    /// Whether the bytes of the input are its words already.
    fn changes_nothing(&self, layer: &Conv2dBuilder) -> bool {
        let keeps_bytes = self.per_word == size_of::<u32>() && self.code.flip == self.code.zero;
        let fills_steps = (layer.inputs / layer.groups).is_multiple_of(self.per_step);
        // The weights of a transposed layer are packed for a patch, in which taps walk forwards.
        keeps_bytes && fills_steps && self.run == Run::Tap && !layer.transposed
    }

    /// Pairs of `i16`, with each pixel of each group starting a word.
    pub(crate) fn of_pairs(code: Code, layer: &Conv2dBuilder) -> Self {
        let group_channels = (layer.inputs / layer.groups).next_multiple_of(2);
        Self { code, per_word: 2, per_step: 2, group_channels, run: Run::Tap }
    }

    /// The filter that the driver sees, whose inputs are words.
    pub(crate) fn filter_of_words(&self, layer: &Conv2dBuilder) -> FilterShape {
        let shape @ FilterShape { kernel: [height, width], .. } = layer.filter_shape();
        let (kernel, pixels) = match self.run {
            Run::Tap => ([height, width], 1),
            Run::Row { .. } => ([height, 1], width),
            Run::Window => ([1, 1], height * width),
        };
        let elements = (pixels * self.group_channels).next_multiple_of(self.per_step);
        FilterShape { kernel, inputs: elements / self.per_word, ..shape }
    }

    /// The integers of a sum between neighbouring taps, down and across.
    pub(crate) fn tap_steps(&self, layer: &Conv2dBuilder) -> [usize; 2] {
        let row = layer.window.kernel[1] * self.group_channels;
        let step = if self.run == Run::Window { 1 } else { self.per_step };
        [row.next_multiple_of(step), self.group_channels]
    }
}

impl Widening {
    /// Whether a driver can read the input where it lies, as words.
    pub(crate) fn changes_nothing(&self, layer: &Conv2dBuilder) -> bool {
        match self {
            Self::None => true,
            Self::Bundled(bundling) => bundling.changes_nothing(layer),
            Self::Half | Self::Float(_) | Self::Int16 => false,
        }
    }

    /// The words that hold `pixels` staged pixels.
    pub(crate) fn words(&self, layer: &Conv2dBuilder, pixels: usize) -> usize {
        match self {
            Self::Bundled(bundling) => pixels
                .saturating_mul(layer.groups * bundling.group_channels)
                .div_ceil(bundling.per_word),
            Self::Int16 => pixels.saturating_mul(layer.inputs.div_ceil(2)),
            _ => pixels.saturating_mul(layer.inputs),
        }
    }

    /// What a driver reads as one run.
    pub(super) fn run(&self) -> Run {
        if let Self::Bundled(bundling) = self { bundling.run } else { Run::Tap }
    }

    /// The words in such a run if it has several taps, and otherwise 0.
    pub(crate) fn joined_words(&self, layer: &Conv2dBuilder) -> usize {
        match self {
            Self::Bundled(it) if it.run != Run::Tap => it.filter_of_words(layer).inputs,
            _ => 0,
        }
    }

    /// The words that each output pixel takes for its gathered window.
    pub(crate) fn gathered_words(&self, layer: &Conv2dBuilder) -> usize {
        if self.run() == Run::Window { self.joined_words(layer) } else { 0 }
    }

    /// Converts each row of `source`, whose channels start at `channel`, to a pixel of `patch`,
    /// from number `pixel` on. A layer with several groups is given whole groups, or parts of one.
    #[inline]
    pub(crate) fn apply(
        &self,
        (kernels, layer): (&Kernels, &Conv2dBuilder),
        source: AnyMatrix<'_>,
        patch: &mut [f32],
        [pixel, channel]: [usize; 2],
    ) {
        let (rows, columns) = (source.rows(), source.columns());
        let floats =
            |patch| place(patch, pixel * layer.inputs + channel, [rows, columns], layer.inputs);
        match *self {
            Self::None => kernels.transpose.copy(source.cast(), floats(patch)),
            Self::Half => {
                let (source, mut target) = source.cast().joined_with(floats(patch));
                (0..source.rows())
                    .for_each(|row| kernels.codecs.decode_f16(source.row(row), target.row(row)));
            }
            Self::Float(code) => kernels.convert.to_f32(source.cast(), code, floats(patch)),
            Self::Int16 => {
                let stride = layer.inputs.next_multiple_of(2);
                let target =
                    place(cast_slice_mut(patch), pixel * stride + channel, [rows, columns], stride);
                kernels.transpose.copy::<i16>(source.cast(), target);
            }
            Self::Bundled(Bundling { code, per_word, group_channels, .. }) => {
                // A first layer's pixels are too short to take one by one.
                if [per_word, group_channels] == [4, 4]
                    && columns == layer.inputs
                    && columns < 4
                    && layer.groups == 1
                    && let Some(bytes) = source.bytes().dense()
                {
                    let words = cast_slice_mut(&mut patch[pixel..]);
                    return kernels.convert.pixels_to_words(bytes, columns, code, words);
                }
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
                        source.pick_columns(done..done + count),
                        pixel * stride + group * group_channels + member,
                    );
                    match per_word {
                        2 if source.element() == ElementType::I16 => kernels.transpose.copy::<i16>(
                            source.cast(),
                            place(cast_slice_mut(patch), first, [rows, count], stride),
                        ),
                        2 => kernels.convert.to_i16(
                            source.cast(),
                            code,
                            place(cast_slice_mut(patch), first, [rows, count], stride),
                        ),
                        _ => kernels.convert.to_bytes(
                            source.cast(),
                            code,
                            place(cast_slice_mut(patch), first, [rows, count], stride),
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
    patch: &mut [T],
    first: usize,
    [rows, columns]: [usize; 2],
    stride: usize,
) -> MatrixMut<'_, T> {
    MatrixMut::new(&mut patch[first..], rows, columns, stride)
}
