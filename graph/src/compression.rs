//! Compresses a float model's weights as it is planned.

use isolane::codec::{BlockLayout, ChannelAxis, Codec, Rounding};
use isolane::{CompressedWeights, Weights};

use crate::Result;
use crate::array::zeros;
use crate::error::error;

/// A form in which layers keep their weights. `docs/compressed-weights.md` compares them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// The high half of each f32, rounded to nearest.
    Bf16,
    /// 8 bits over the range of the whole layer.
    Range8,
    /// 8 bits, with a scale for each output channel.
    Int8,
    /// 4 bits, with a scale and a zero point for so many weights, which are a multiple of 8.
    Int4(usize),
}

impl Compression {
    /// Refuses a block that no layer could have.
    pub(crate) fn check(self) -> Result<()> {
        if let Self::Int4(block) = self {
            BlockLayout::new(4, [1, 1], block)?;
        }
        Ok(())
    }

    /// Lends `take` the compressed form of OHWI weights for so many outputs, which are not 0.
    pub(crate) fn with<R>(
        self,
        codec: Codec,
        (values, outputs): (&[f32], usize),
        take: impl FnOnce(CompressedWeights<'_>) -> Result<R>,
    ) -> Result<R> {
        let (failed, len) =
            (|cause| error!(Invalid, "its weights cannot be compressed: {cause}"), values.len());
        match self {
            Self::Bf16 => {
                let mut codes = zeros(len)?;
                codec.encode_bf16(values, &mut codes).map_err(failed)?;
                take(CompressedWeights::bf16(Weights::ohwi(&codes)))
            }
            Self::Range8 => {
                let mut codes = zeros(len)?;
                let range =
                    codec.compress_u8(values, Rounding::Nearest, &mut codes).map_err(failed)?;
                take(CompressedWeights::range(Weights::ohwi(&codes), range))
            }
            Self::Int8 => {
                let (mut codes, mut scales) = (zeros(len)?, zeros(outputs)?);
                codec
                    .encode_i8(values, ChannelAxis::First, &mut codes, &mut scales)
                    .map_err(failed)?;
                take(CompressedWeights::int8(Weights::ohwi(&codes), &scales))
            }
            Self::Int4(block) => {
                let depth = len / outputs;
                let layout =
                    BlockLayout::new(4, [outputs, depth], block.min(depth.next_multiple_of(8)))?;
                let (mut codes, mut scales) =
                    (zeros(layout.code_bytes())?, zeros(layout.scale_count())?);
                let mut zero_points = zeros(layout.zero_point_bytes())?;
                codec
                    .encode_blocks(values, layout, &mut codes, &mut scales, Some(&mut zero_points))
                    .map_err(failed)?;
                take(CompressedWeights::blocks(layout, &codes, &scales, Some(&zero_points)))
            }
        }
    }
}
