//! Locally connected layers.

use isolane_kernels::float_env;

use super::{activate, fma, round, window};
use crate::base::error::has_shape;
use crate::ops::conv::Placement;
use crate::{Conv2dBuilder, Result, Tensor, TensorBuf, Weights};

/// What [`Conv2dBuilder::plan_local`] gives for the size of `input`: the rule of a direct
/// convolution, with each output pixel's own filter.
///
/// It refuses the layers and operands that a plan does.
///
/// ```
/// use isolane::{Conv2d, Tensor, Weights, reference};
///
/// let (layer, weights) = (Conv2d::builder([1, 1], 1, 1), Weights::hwio(&[10.0, 100.0]));
/// let input = Tensor::nhwc(&[1.0, 2.0], [1, 1, 2, 1])?;
/// assert_eq!(reference::local_conv2d(&layer, weights, None, input, None)?.data(), [10.0, 200.0]);
/// # Ok::<(), isolane::Error>(())
/// ```
pub fn local_conv2d(
    layer: &Conv2dBuilder,
    weights: Weights<'_>,
    bias: Option<&[f32]>,
    input: Tensor<'_>,
    residual: Option<Tensor<'_>>,
) -> Result<TensorBuf> {
    float_env::with_defaults(|| {
        layer.local_layer([input.shape()[1], input.shape()[2]], weights, bias)?;
        let placement = Placement::new(layer, input.shape())?;
        let mut output = TensorBuf::zeros(placement.output_shape(layer.outputs))?;
        if let Some(residual) = residual {
            has_shape("the residual", residual.shape(), output.shape())?;
        }
        let (taps, inputs, outputs) = (layer.window.taps(), layer.inputs, layer.outputs);
        let strides = weights.layout.strides(taps, inputs, outputs);
        let filters = weights.values.chunks_exact(taps * inputs * outputs).cycle();
        let pixels = output.data_mut().chunks_exact_mut(outputs).zip(filters);
        for (index, (pixel, filter)) in pixels.enumerate() {
            for (channel, result) in pixel.iter_mut().enumerate() {
                let mut acc =
                    bias.map_or(0.0, |bias| bias[(index * outputs + channel) % bias.len()]);
                for (tap, (_, values)) in window(layer, &placement, input, index).enumerate() {
                    for member in 0..inputs {
                        let value = values.map_or(layer.pad_value, |values| values[member]);
                        let weight =
                            filter[tap * strides[0] + member * strides[1] + channel * strides[2]];
                        acc = fma(value, weight, acc);
                    }
                }
                let sum =
                    residual.map_or(acc, |residual| acc + residual.pixels.row(index)[channel]);
                *result = round(activate(layer.activation, sum));
            }
        }
        Ok(output)
    })
}
