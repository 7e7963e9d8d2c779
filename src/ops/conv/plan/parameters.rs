//! What a plan keeps of its arguments besides packed weights, so that it can be saved.

use std::sync::Arc;

use crate::base::memory::from_fn;
use crate::weights::{PackedCodes, Reach};
use crate::{Quantization, Result};

#[derive(Clone, Debug)]
pub(crate) struct Parameters {
    /// As sums: f32, or the bits of i32. An i64 has two, the low half first.
    pub(crate) biases: Vec<f32>,
    /// Present if the sums are integers.
    pub(crate) integer: Option<IntegerParameters>,
    /// Present if the weights are compressed. They are then saved instead of any that the route has.
    pub(crate) codes: Option<Arc<PackedCodes>>,
}

/// A [`Quantization`] that owns its scales, for weights whose zero points have been taken off.
#[derive(Clone, Debug)]
pub(crate) struct IntegerParameters {
    /// Has no scales.
    options: Quantization<'static>,
    scales: Vec<f32>,
    pub(crate) reach: Reach,
}

impl IntegerParameters {
    pub(crate) fn new(quantization: &Quantization<'_>, reach: Reach) -> Result<Self> {
        let (rounding, scales) = (quantization.rounding, quantization.rounding.scales());
        let options = Quantization {
            rounding: rounding.with_scales(&[]),
            input_zero_point: quantization.input_zero_point,
            weight_zero_points: &[0],
            output_zero_point: quantization.output_zero_point,
            pad_value: quantization.pad_value,
            clamp: quantization.clamp,
            residual: quantization.residual,
            activation: quantization.activation,
        };
        let scales = from_fn("the scales", scales.len(), |channel| scales[channel])?;
        Ok(Self { options, scales, reach })
    }

    pub(crate) fn quantization(&self) -> Quantization<'_> {
        Quantization { rounding: self.options.rounding.with_scales(&self.scales), ..self.options }
    }
}
