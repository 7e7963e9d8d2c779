//! The typed face of an int16 plan.

use super::layer::Conv2dBuilder;
use super::one_dimension::Conv1dBuilder;
use super::plan::AnyConv2d;
use crate::{Conv2d, Quantization, Result, Weights};

impl Conv2dBuilder {
    /// Plans an exact layer of `i16` with weights of `i8`, which TensorFlow Lite calls 16x8. Sums
    /// have 64 bits, and are rounded once.
    ///
    /// `quantization` must be [`Quantization::tensorflow_lite`], with no option but a clamp. A
    /// channel is refused if its `input * weight / output` scale is 128 or more, or if some input
    /// could take its sum out of 48 bits. So are an activation or a padding value on the layer, and
    /// what [`Self::plan`] refuses.
    ///
    /// ```
    /// use isolane::{Conv2d, Quantization, Tensor, Weights};
    ///
    /// let quantization = Quantization::tensorflow_lite(1.0, &[0.25], 1.0);
    /// let layer = Conv2d::builder([1, 1], 2, 1);
    /// let conv = layer.plan_int16(Weights::hwio(&[2, -1]), Some(&[2]), &quantization)?;
    /// assert_eq!(conv.run(Tensor::nhwc(&[30_000, -20_000], [1, 1, 1, 2])?)?.data(), [20_001]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn plan_int16(
        &self,
        weights: Weights<'_, i8>,
        bias: Option<&[i64]>,
        quantization: &Quantization<'_>,
    ) -> Result<Conv2d<i16>> {
        AnyConv2d::int16(self, weights.into(), bias, quantization).map(AnyConv2d::typed)
    }
}

impl Conv1dBuilder {
    /// As [`Conv2dBuilder::plan_int16`].
    pub fn plan_int16(
        &self,
        weights: Weights<'_, i8>,
        bias: Option<&[i64]>,
        quantization: &Quantization<'_>,
    ) -> Result<Conv2d<i16>> {
        Conv2dBuilder::from(*self).plan_int16(weights, bias, quantization)
    }
}
