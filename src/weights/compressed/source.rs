//! A caller's compressed weights, and how they are packed.

use isolane_kernels::compressed::{Blocks, Coding};

use super::PackedCodes;
use crate::base::error::{all_finite, equal, has_length, per_channel};
use crate::base::memory::from_fn;
use crate::codec::{BlockLayout, ValueRange};
use crate::weights::{Filter, FilterShape, of_channel};
use crate::{Error, Result, Weights, bf16};

/// A filter as one of the [codecs](crate::codec) gives it.
///
/// [`Conv2dBuilder::plan_compressed`](crate::Conv2dBuilder::plan_compressed) has an example.
#[derive(Clone, Copy, Debug)]
pub struct CompressedWeights<'a>(Source<'a>);

#[derive(Clone, Copy, Debug)]
enum Source<'a> {
    Bf16(Weights<'a, bf16>),
    Range(Weights<'a, u8>, ValueRange),
    Int8(Weights<'a, i8>, &'a [f32]),
    Blocks {
        layout: BlockLayout,
        codes: &'a [u8],
        scales: &'a [f32],
        zero_points: Option<&'a [u8]>,
    },
}

/// The filter's shape, and whether its layer is transposed.
type Layer = (FilterShape, bool);

impl<'a> CompressedWeights<'a> {
    /// The high halves of f32.
    pub fn bf16(weights: Weights<'a, bf16>) -> Self {
        Self(Source::Bf16(weights))
    }

    /// Codes of the [8-bit range codec](crate::codec::Codec::decode_u8).
    pub fn range(codes: Weights<'a, u8>, range: ValueRange) -> Self {
        Self(Source::Range(codes, range))
    }

    /// Codes of [symmetric int8](crate::codec::Codec::decode_i8), with one scale or one for each output channel.
    pub fn int8(codes: Weights<'a, i8>, scales: &'a [f32]) -> Self {
        Self(Source::Int8(codes, scales))
    }

    /// Codes [in blocks](crate::codec::Codec::decode_blocks). The layout has a row for each output channel, which
    /// is `[kernel height, kernel width, input channels / groups]`, in a transposed layer too.
    pub fn blocks(
        layout: BlockLayout,
        codes: &'a [u8],
        scales: &'a [f32],
        zero_points: Option<&'a [u8]>,
    ) -> Self {
        Self(Source::Blocks { layout, codes, scales, zero_points })
    }

    /// Checks them against a valid layer.
    pub(crate) fn pack(&self, layer @ (shape, _): Layer) -> Result<PackedCodes> {
        let depth = shape.taps() * shape.inputs;
        let blocks = |len: usize, has_zero_points| Blocks {
            len: len.min(depth.next_multiple_of(8)),
            has_zero_points,
        };
        let mut packed = match self.0 {
            Source::Bf16(weights) => {
                gather(layer, Coding::Bf16, weights, |it| it.to_bits().into())?
            }
            Source::Range(codes, range) => {
                let levels = range.levels().map_err(|_| {
                    let got = format!("[{:?}, {:?}]", range.min(), range.max());
                    Error::unsupported(
                        "the range",
                        got,
                        "finite and in order, with a finite difference",
                    )
                })?;
                gather(layer, Coding::Range(levels), codes, u32::from)?
            }
            Source::Int8(codes, scales) => {
                per_channel("the scale array", scales.len(), shape.channels())?;
                all_finite("scales", scales)?;
                let coding = Coding::Bytes(blocks(usize::MAX, false));
                let mut packed =
                    gather(layer, coding, codes, |code| (code.cast_unsigned() ^ 0x80).into())?;
                packed.fill_scales(|_, channel| of_channel(scales, channel));
                packed
            }
            Source::Blocks { layout, codes, scales, zero_points } => {
                equal("the row count of the blocks' layout", layout.rows, shape.channels())?;
                equal("the column count of the blocks' layout", layout.columns, depth)?;
                layout.check(codes, scales, zero_points)?;
                all_finite("scales", scales)?;
                let coding = if layout.bits == 4 { Coding::Nibbles } else { Coding::Bytes };
                let mut packed = PackedCodes::zeroed(
                    shape,
                    coding(blocks(layout.block, zero_points.is_some())),
                )?;
                let words = codes.as_chunks().0;
                let pitch = words.len() / layout.rows;
                packed.fill_words(|row, channel| u32::from_le_bytes(words[channel * pitch + row]));
                let pitch = layout.blocks();
                packed.fill_scales(|block, channel| scales[channel * pitch + block]);
                packed.fill_zero_points(|block, channel| {
                    layout.zero_point(zero_points, [channel, block])
                });
                packed
            }
        };
        packed.blank_spare_codes();
        packed.check_finite()?;
        Ok(packed)
    }
}

/// Packs the words of weights that have an element for each code.
fn gather<T: Copy>(
    (shape, is_transposed): Layer,
    coding: Coding,
    weights: Weights<'_, T>,
    code: impl Fn(T) -> u32,
) -> Result<PackedCodes> {
    let FilterShape { kernel: [_, width], inputs, outputs, .. } = shape;
    let (depth, name) = (shape.taps() * inputs, "the weight array");
    has_length(name, weights.values.len(), depth * shape.channels())?;
    // Only says where each weight lies.
    let places = Filter::new(Weights::<u8>::new(&[], weights.layout).into(), shape, is_transposed);
    let of_steps = from_fn(name, depth, |step| {
        places.index([step / inputs / width, step / inputs % width], 0, step % inputs, 0)
    })?;
    let of_channels =
        from_fn(name, shape.channels(), |it| places.index([0, 0], it / outputs, 0, it % outputs))?;
    let (mut packed, per_word, bits) =
        (PackedCodes::zeroed(shape, coding)?, coding.per_word(), coding.bits());
    packed.fill_words(|row, channel| {
        let values = &weights.values[of_channels[channel]..];
        let steps = &of_steps[row * per_word..depth.min((row + 1) * per_word)];
        steps.iter().rfold(0, |word, &step| word << bits | code(values[step]))
    });
    Ok(packed)
}
