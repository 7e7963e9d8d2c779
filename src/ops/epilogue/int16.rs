//! How the 64-bit sums of an int16 layer become outputs, as in TensorFlow Lite.

use std::ops::Range;

use isolane_kernels::int16::Rescaling;
use isolane_kernels::{AnyMatrixMut, ElementType, Kernels, Matrix};

use super::quantization::{Quantization, Rounding, fixed_point, multiplier};
use crate::base::element::levels;
use crate::base::error::{in_range, per_channel, scales_divide, scales_multiply};
use crate::base::memory::{collect, from_fn};
use crate::weights::of_channel;
use crate::{Error, Result};

/// TensorFlow Lite defines its rounding for multipliers below 2 to the power of this.
const LARGEST_EXPONENT: i32 = 7;

/// An output is `clamp((offset + sum of products * multiplier) >> shift)`.
#[derive(Clone, Debug)]
pub(crate) struct Int16Scaling {
    /// Each channel's bias times its multiplier, and the half that rounds the shift.
    pub(crate) offsets: Vec<i64>,
    pub(crate) multipliers: Vec<i32>,
    shifts: Vec<u32>,
    clamp: [i16; 2],
    /// Whether a sum of products can leave `i32`.
    pub(crate) carries: bool,
}

impl Int16Scaling {
    /// For the [factors](Quantization::int16_factors) of `quantization`, and biases within 48 bits.
    pub(crate) fn new(
        (quantization, factors): (&Quantization<'_>, &[(i32, u32)]),
        bias: Option<&[i64]>,
        carries: bool,
    ) -> Result<Self> {
        let (name, channels) = ("the multipliers", factors.len());
        let offset = |channel: usize| {
            let (multiplier, shift) = factors[channel];
            bias.map_or(0, |bias| bias[channel]) * i64::from(multiplier) + (1 << (shift - 1))
        };
        Ok(Self {
            offsets: from_fn(name, channels, offset)?,
            multipliers: from_fn(name, channels, |channel| factors[channel].0)?,
            shifts: from_fn(name, channels, |channel| factors[channel].1)?,
            clamp: quantization.bounds(ElementType::I16).map(|bound| bound as i16),
            carries,
        })
    }

    /// Finishes the whole sums of products of some channels.
    pub(super) fn finish(
        &self,
        kernels: &Kernels,
        (sums, channels): (Matrix<'_, i32>, Range<usize>),
        output: AnyMatrixMut<'_>,
    ) {
        let totals = Matrix::repeat(&self.offsets[channels.clone()], sums.rows());
        self.finish_totals(kernels, (sums, totals), channels, output);
    }

    /// The same for the last part of each sum, beside a total of its offset and its other parts.
    pub(crate) fn finish_totals(
        &self,
        kernels: &Kernels,
        (sums, totals): (Matrix<'_, i32>, Matrix<'_, i64>),
        channels: Range<usize>,
        output: AnyMatrixMut<'_>,
    ) {
        let (multipliers, shifts) = (&self.multipliers[channels.clone()], &self.shifts[channels]);
        let steps = Rescaling { totals, multipliers, shifts, clamp: self.clamp };
        kernels.int16.requantize(sums, steps, output.cast());
    }
}

impl Quantization<'_> {
    /// The 15-bit multiplier and the right shift of each channel, if it suits such an int16 layer.
    pub(crate) fn int16_factors(&self, channels: usize) -> Result<Vec<(i32, u32)>> {
        let Rounding::TensorFlowLite { input, weights, output, in_f64: false } = self.rounding
        else {
            let needed = "that of TensorFlow Lite's convolutions for int16";
            return Err(Error::unsupported("the rounding", "another", needed));
        };
        self.check_symmetric(channels)?;
        let range = levels(ElementType::I16);
        let [low, high] = self.clamp.unwrap_or(range);
        in_range("the clamp's high end", high, range)?;
        in_range("the clamp's low end", low, [range[0], high])?;
        scales_multiply("input scale", &[input])?;
        scales_divide("output scale", &[output])?;
        scales_multiply("weight scales", weights)?;
        per_channel("weight scales", weights.len(), channels)?;

        let factor = |index| {
            let scale = of_channel(weights, index);
            let (fraction, exponent) = fixed_point(multiplier(input, scale, output));
            if exponent > LARGEST_EXPONENT {
                let needed = "less than 128 times the output's scale over the input's";
                return Err(Error::Scale { name: "weight scales", index, got: scale, needed });
            }
            Ok((fraction.saturating_add(1 << 15) >> 16, (15 - exponent).cast_unsigned()))
        };
        collect("the multipliers", (0..channels).map(factor))
    }

    /// Checks that it has nothing but scales and a clamp.
    fn check_symmetric(&self, channels: usize) -> Result<()> {
        per_channel("the weights' zero points", self.weight_zero_points.len(), channels)?;
        let of_weights = self.weight_zero_points.iter().map(|&zero| ("a weight zero point", zero));
        let others = [
            ("the input's zero point", self.input_zero_point),
            ("the output's zero point", self.output_zero_point),
            ("the padding value", self.padding()),
        ];
        if let Some((name, got)) = of_weights.chain(others).find(|&(_, value)| value != 0) {
            return Err(Error::unsupported(name, got, "0 for int16"));
        }
        match (self.residual, self.activation) {
            (Some(_), _) => Err(Error::unsupported("the residual", "given", "absent for int16")),
            (_, Some((activation, _))) => Err(Error::unsupported(
                "the activation",
                format!("{activation:?}"),
                "absent for int16",
            )),
            (None, None) => Ok(()),
        }
    }
}
