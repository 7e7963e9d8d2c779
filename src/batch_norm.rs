//! Folds a batch norm into the convolution before it.

use isolane_kernels::float_env;

use crate::error::{all_finite, divisible, has_length, nonzero};
use crate::memory::filled;
use crate::{Error, Result, WeightLayout};

/// The inference-time parameters of a batch norm, one of each for every output channel.
///
/// ```
/// use isolane::{BatchNorm, WeightLayout};
///
/// let norm = BatchNorm::new(&[6.0], &[1.0], &[2.0], &[3.0], 1.0);
/// let (weights, bias) = norm.fold(&[1.0, 2.0], WeightLayout::Oihw, None)?;
/// assert_eq!((weights, bias), (vec![3.0, 6.0], vec![-5.0]));
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct BatchNorm<'a> {
    scale: &'a [f32],
    offset: &'a [f32],
    mean: &'a [f32],
    variance: &'a [f32],
    epsilon: f32,
}

impl<'a> BatchNorm<'a> {
    /// `y = (x - mean) / sqrt(variance + epsilon) * scale + offset`. The order is ONNX's.
    pub fn new(
        scale: &'a [f32],
        offset: &'a [f32],
        mean: &'a [f32],
        variance: &'a [f32],
        epsilon: f32,
    ) -> Self {
        Self { scale, offset, mean, variance, epsilon }
    }

    /// The weights, in the same layout, and the bias of one layer that does the work of both.
    ///
    /// The layout's `O` must be all the output channels, which rules out grouped transposed layers,
    /// and [`WeightLayout::Iohw`] is refused because it hides the kernel's size.
    ///
    /// Each operation is rounded to f32, and none is fused:
    ///
    /// ```text
    /// factor  = scale / sqrt(variance + epsilon)
    /// weight' = weight * factor
    /// bias'   = (bias - mean) * factor + offset
    /// ```
    pub fn fold(
        &self,
        weights: &[f32],
        layout: WeightLayout,
        bias: Option<&[f32]>,
    ) -> Result<(Vec<f32>, Vec<f32>)> {
        let channels = ("the batch norm's channel count", self.scale.len());
        let count = ("the number of weights", weights.len());
        if layout == WeightLayout::Iohw {
            let needed = "Hwio, Oihw or Ohwi for folding";
            return Err(Error::unsupported("the weight layout", format!("{layout:?}"), needed));
        }
        nonzero(&[channels, count])?;
        divisible(count, channels)?;
        let arrays = [
            ("scale", self.scale),
            ("offset", self.offset),
            ("mean", self.mean),
            ("variance", self.variance),
        ];
        for (name, values) in arrays.into_iter().chain(bias.map(|bias| ("bias", bias))) {
            has_length(name, values.len(), channels.1)?;
            all_finite(name, values)?;
        }
        float_env::with_defaults(|| self.fold_checked(weights, layout, bias))
    }

    fn fold_checked(
        &self,
        weights: &[f32],
        layout: WeightLayout,
        bias: Option<&[f32]>,
    ) -> Result<(Vec<f32>, Vec<f32>)> {
        let channels = self.scale.len();
        let mut factors = filled("the batch norm", 0.0, channels)?;
        let mut folded_bias = filled("the bias", 0.0, channels)?;
        for index in 0..channels {
            let variance = self.variance[index] + self.epsilon;
            if variance.is_nan() || variance <= 0.0 {
                return Err(Error::Variance { index, got: variance });
            }
            factors[index] = self.scale[index] / variance.sqrt();
            let centred = bias.map_or(0.0, |bias| bias[index]) - self.mean[index];
            folded_bias[index] = centred * factors[index] + self.offset[index];
        }

        let [.., run] = layout.strides(1, weights.len() / channels, channels);
        let mut folded = filled("the weights", 0.0, weights.len())?;
        for ((folded, weights), factor) in
            folded.chunks_mut(run).zip(weights.chunks(run)).zip(factors.iter().cycle())
        {
            folded.iter_mut().zip(weights).for_each(|(folded, weight)| *folded = weight * factor);
        }
        Ok((folded, folded_bias))
    }
}
