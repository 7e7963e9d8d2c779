//! The contract for int16.

use isolane_kernels::{ElementType, float_env};

use super::window;
use crate::ops::conv::Placement;
use crate::{Conv2dBuilder, Quantization, Result, Tensor, TensorBuf, Weights};

/// What [`Conv2dBuilder::plan_int16`] gives.
///
/// ```text
/// sum = bias + sum(x * w)                                   exact
/// y = clamp((sum * multiplier + 2^(shift - 1)) >> shift)    the multiplier has 15 bits
/// ```
///
/// It refuses the layers and operands that a plan does.
///
/// ```
/// use isolane::{Conv2d, Quantization, Tensor, Weights, reference};
///
/// let (layer, weights) = (Conv2d::builder([1, 1], 1, 1), Weights::hwio(&[1]));
/// let halving = Quantization::tensorflow_lite(1.0, &[0.5], 1.0);
/// let input = Tensor::nwc(&[5, -5], [1, 2, 1])?;
/// assert_eq!(reference::conv2d_int16(&layer, weights, None, &halving, input)?.data(), [3, -2]);
/// # Ok::<(), isolane::Error>(())
/// ```
pub fn conv2d_int16(
    layer: &Conv2dBuilder,
    weights: Weights<'_, i8>,
    bias: Option<&[i64]>,
    quantization: &Quantization<'_>,
    input: Tensor<'_, i16>,
) -> Result<TensorBuf<i16>> {
    let (filter, _) = layer.int16_filter(weights.into(), bias)?;
    let factors = float_env::with_defaults(|| quantization.int16_factors(layer.outputs))?;
    let [low, high] = quantization.bounds(ElementType::I16).map(i64::from);
    let placement = Placement::new(layer, input.shape())?;
    let mut output = TensorBuf::zeros(placement.output_shape(layer.outputs))?;
    let (inputs, outputs) = (layer.inputs / layer.groups, layer.outputs / layer.groups);
    for (index, pixel) in output.data_mut().chunks_exact_mut(layer.outputs).enumerate() {
        for (channel, result) in pixel.iter_mut().enumerate() {
            let (group, mut sum) = (channel / outputs, bias.map_or(0, |bias| bias[channel]));
            for (tap, values) in window(layer, &placement, input, index) {
                let values = values.map_or(&[][..], |values| &values[group * inputs..][..inputs]);
                for (member, &value) in values.iter().enumerate() {
                    let weight =
                        weights.values[filter.index(tap, group, member, channel % outputs)];
                    sum += i64::from(value) * i64::from(weight);
                }
            }
            let (multiplier, shift) = factors[channel];
            let ties_up = (sum * i64::from(multiplier) + (1 << (shift - 1))) >> shift;
            *result = ties_up.clamp(low, high) as i16;
        }
    }
    Ok(output)
}
