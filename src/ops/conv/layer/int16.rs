//! Checks the parameters of an int16 layer, for planning and for the reference.

use isolane_kernels::ElementType;

use super::Conv2dBuilder;
use crate::base::element::levels;
use crate::base::error::has_length;
use crate::weights::{AnyWeights, Filter, Reach, SumRanges};
use crate::{Activation, Error, Result};

/// The sums that TensorFlow Lite's rounding is defined for. Times a multiplier, they fit in `i64`.
const SUMS: std::ops::Range<i128> = -(1 << 47)..1 << 47;

impl Conv2dBuilder {
    /// Checks the description, and integer weights and biases for `i16` inputs against it.
    pub(crate) fn int16_filter<'a>(
        &self,
        weights: AnyWeights<'a>,
        bias: Option<&[i64]>,
    ) -> Result<(Filter<'a>, Reach)> {
        let filter = self.filter(weights)?;
        has_length("the bias", bias.map_or(self.outputs, <[i64]>::len), self.outputs)?;
        if self.activation != Activation::None {
            let needed = "none for int16, whose quantization has the clamp";
            return Err(Error::unsupported(
                "the activation",
                format!("{:?}", self.activation),
                needed,
            ));
        }
        if self.pad_value != 0.0 {
            return Err(Error::unsupported("the padding value", self.pad_value, "0 for int16"));
        }
        let SumRanges { channels, reach } = SumRanges::new(&filter, levels(ElementType::I16))?;
        if !reach.fits_bytes {
            return Err(Error::unsupported("a weight", "outside i8", "within it for int16"));
        }
        for (channel, products) in channels.into_iter().enumerate() {
            let bias = i128::from(bias.map_or(0, |bias| bias[channel]));
            let sums = products.map(|products| bias + i128::from(products));
            if let Some(sum) = sums.into_iter().find(|sum| !SUMS.contains(sum)) {
                let got = format!("{sum} in output channel {channel}");
                return Err(Error::unsupported("a possible sum", got, "within 48 bits for int16"));
            }
        }
        Ok((filter, reach))
    }
}
