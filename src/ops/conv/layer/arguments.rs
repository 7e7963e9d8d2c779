//! Checks weights, biases and quantizations against a layer, for planning and for the reference.

use isolane_kernels::ElementType;

use super::Conv2dBuilder;
use crate::base::element::levels;
use crate::base::error::has_length;
use crate::weights::{AnyWeights, Filter, SumRanges};
use crate::{Activation, Error, Quantization, Result};

impl Conv2dBuilder {
    /// Checks the description, and float parameters against it.
    pub(crate) fn float_filter<'a>(
        &self,
        weights: AnyWeights<'a>,
        bias: Option<&[f32]>,
    ) -> Result<Filter<'a>> {
        let filter = self.filter(weights)?;
        weights.check_finite()?;
        has_length("the bias", bias.map_or(self.outputs, <[f32]>::len), self.outputs)?;
        Ok(filter)
    }

    /// Checks the description, and int8 parameters for this input and output against it.
    pub(crate) fn integer_filter<'a>(
        &self,
        [input, output]: [ElementType; 2],
        (weights, bias): (AnyWeights<'a>, Option<&[i32]>),
        quantization: &Quantization<'a>,
    ) -> Result<(Filter<'a>, SumRanges)> {
        let filter = self.filter(weights)?.less(quantization.weight_zero_points);
        has_length("the bias", bias.map_or(self.outputs, <[i32]>::len), self.outputs)?;
        self.check_quantization([input, weights.element, output], quantization)?;
        let inputs = levels(input).map(|level| level - quantization.input_zero_point);
        let ranges = SumRanges::new(&filter, inputs)?;
        for (channel, sums) in ranges.channels.iter().enumerate() {
            // Sums wrap around, so the products need not fit if their bias brings them back.
            let beyond = |bias: i64| sums.iter().find(|&sum| i32::try_from(bias + sum).is_err());
            if let (Some(&got), Some(_)) =
                (beyond(0), beyond(bias.map_or(0, |bias| bias[channel].into())))
            {
                return Err(Error::SumOverflow { channel, got });
            }
        }
        Ok((filter, ranges))
    }

    /// Checks a quantization for these input, weight and output types, and refuses the options that
    /// only floats can have.
    pub(crate) fn check_quantization(
        &self,
        types: [ElementType; 3],
        quantization: &Quantization<'_>,
    ) -> Result<()> {
        quantization.validate(types, self.outputs)?;
        if self.activation != Activation::None {
            let (got, needed) = (
                format!("{:?}", self.activation),
                "none for int8, whose quantization has the clamp",
            );
            return Err(Error::unsupported("the activation", got, needed));
        }
        if self.pad_value != 0.0 {
            let needed = "0 for int8, whose quantization has the padding value";
            return Err(Error::unsupported("the float padding value", self.pad_value, needed));
        }
        if self.transposed && quantization.padding() != quantization.input_zero_point {
            let needed = "the input's zero point in a transposed layer";
            return Err(Error::unsupported("the padding value", quantization.padding(), needed));
        }
        Ok(())
    }

    pub(super) fn filter<'a>(&self, weights: AnyWeights<'a>) -> Result<Filter<'a>> {
        has_length("the weight array", weights.len(), self.validate()?)?;
        Ok(Filter::new(weights, self.filter_shape(), self.transposed))
    }
}
