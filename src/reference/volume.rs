//! The contract for 3-D convolution. Each algorithm is a 2-D one on a rearranged input.
//!
//! | algorithm | is that of a 2-D layer on |
//! |---|---|
//! | direct | each window, whose slices lie below each other: the sum takes kz, then ky, kx and the input channel |
//! | Winograd | the slices under each output slice, whose channels follow each other in each group |

use isolane_kernels::float_env;

use super::{conv2d, conv2d_f16, conv2d_int8, conv2d_int16, pixel_at};
use crate::base::element::rounded;
use crate::base::error::{has_length, product};
use crate::base::memory::from_fn;
use crate::ops::conv::VolumePlacement;
use crate::tensor::geometry::position;
use crate::tensor::has_volume_shape;
use crate::weights::Filter;
use crate::{
    ByteElement, Conv2dBuilder, Conv3dBuilder, Element, FloatElement, IntegerElement, Quantization,
    Result, Tensor, TensorBuf, Volume, VolumeBuf, Weights, f16,
};

/// What [`Conv3dBuilder::plan`] gives. A direct sum takes kz, then ky, then kx, then the input
/// channel. Winograd's algorithms take kz as a part of the input channel, outside the one of the
/// volume.
///
/// It refuses the layers and operands that a plan does.
///
/// ```
/// use isolane::{Conv2d, Depth, Volume, Weights, reference};
///
/// let layer = Conv2d::builder([1, 2], 1, 1).with_depth(Depth::new(2));
/// let input = Volume::ndhwc(&[16777216.0, 1.0, -16777216.0, 1.0], [1, 2, 1, 2, 1])?;
/// let output = reference::conv3d(&layer, Weights::hwio(&[1.0; 4]), None, input, None)?;
/// assert_eq!(output.data(), [1.0]);
/// # Ok::<(), isolane::Error>(())
/// ```
pub fn conv3d(
    layer: &Conv3dBuilder,
    weights: Weights<'_>,
    bias: Option<&[f32]>,
    input: Volume<'_>,
    residual: Option<Volume<'_>>,
) -> Result<VolumeBuf> {
    floats(layer, weights, (input, residual), |layer, weights, input, residual| {
        conv2d(layer, weights, bias, input, residual)
    })
}

/// What [`Conv3dBuilder::plan_f16`] gives. See [`conv3d`] and [`conv2d_f16`].
pub fn conv3d_f16<T: FloatElement>(
    layer: &Conv3dBuilder,
    weights: Weights<'_, f16>,
    bias: Option<&[f32]>,
    input: Volume<'_, T>,
    residual: Option<Volume<'_, T>>,
) -> Result<VolumeBuf<T>> {
    floats(layer, weights, (input, residual), |layer, weights, input, residual| {
        conv2d_f16(layer, weights, bias, input, residual)
    })
}

/// What [`Conv3dBuilder::plan_int8`] gives. See [`conv2d_int8`].
pub fn conv3d_int8<In: ByteElement, Out: IntegerElement>(
    layer: &Conv3dBuilder,
    weights: Weights<'_, impl ByteElement>,
    bias: Option<&[i32]>,
    quantization: &Quantization<'_>,
    input: Volume<'_, In>,
    residual: Option<Volume<'_, Out>>,
) -> Result<VolumeBuf<Out>> {
    layer.validate()?;
    let padding = In::from_low_bits(quantization.padding().cast_unsigned());
    let (windows, layer_2d) = (windows(layer, input, padding)?, layer.of_one_window());
    as_volumes(layer.place(input.shape())?.1, [1, 1], residual, |residual| {
        conv2d_int8(&layer_2d, weights, bias, quantization, windows.view(), residual)
    })
}

/// What [`Conv3dBuilder::plan_int16`] gives. See [`conv2d_int16`].
pub fn conv3d_int16(
    layer: &Conv3dBuilder,
    weights: Weights<'_, i8>,
    bias: Option<&[i64]>,
    quantization: &Quantization<'_>,
    input: Volume<'_, i16>,
) -> Result<VolumeBuf<i16>> {
    layer.validate()?;
    let (windows, layer_2d) = (windows(layer, input, 0)?, layer.of_one_window());
    as_volumes(layer.place(input.shape())?.1, [1, 1], None, |_| {
        conv2d_int16(&layer_2d, weights, bias, quantization, windows.view())
    })
}

fn floats<T: Element, W: Element>(
    layer: &Conv3dBuilder,
    weights: Weights<'_, W>,
    (input, residual): (Volume<'_, T>, Option<Volume<'_, T>>),
    convolve: impl FnOnce(
        &Conv2dBuilder,
        Weights<'_, W>,
        Tensor<'_, T>,
        Option<Tensor<'_, T>>,
    ) -> Result<TensorBuf<T>>,
) -> Result<VolumeBuf<T>> {
    layer.validate()?;
    let (layer, shape) = (layer.resolved([T::TYPE, W::TYPE]), layer.place(input.shape())?.1);
    let padding = float_env::with_defaults(|| rounded(layer.plane.pad_value));
    if layer.plane.algorithm.tile().is_none() {
        let windows = windows(&layer, input, padding)?;
        return as_volumes(shape, [1, 1], residual, |residual| {
            convolve(&layer.of_one_window(), weights, windows.view(), residual)
        });
    }
    let (weights, slices) =
        (with_slices_as_inputs(&layer, weights)?, slices(&layer, input, padding)?);
    as_volumes(shape, [shape[2], shape[3]], residual, |residual| {
        let layer = layer.with_channels(layer.depth.taps());
        convolve(&layer, Weights::hwio(&weights), slices.view(), residual)
    })
}

/// The volumes of this shape whose pixels `convolve` gives as images of this size.
fn as_volumes<T: Element>(
    shape @ [batch, depth, height, width, channels]: [usize; 5],
    [down, across]: [usize; 2],
    residual: Option<Volume<'_, T>>,
    convolve: impl FnOnce(Option<Tensor<'_, T>>) -> Result<TensorBuf<T>>,
) -> Result<VolumeBuf<T>> {
    residual
        .map_or(Ok(()), |residual| has_volume_shape("the residual", residual.shape(), shape))?;
    let images = [batch * depth * height * width / (down * across), down, across, channels];
    let residual = residual.map(|residual| residual.slices());
    let result =
        convolve(residual.map(|it| Tensor::from_valid(it.data, images, it.pixel_stride())))?;
    let mut output = VolumeBuf::zeros(shape)?;
    output.data_mut().copy_from_slice(result.data());
    Ok(output)
}

/// The input that a tap of an output meets along an axis, if it meets one.
fn source(placement: &VolumePlacement, axis: usize, [output, tap]: [usize; 2]) -> Option<usize> {
    match placement {
        VolumePlacement::Forward(axes) => axes[axis].source(axes[axis].position(output, tap)),
        VolumePlacement::Transposed(axes) => axes[axis].source(output, tap),
    }
}

/// An image for each output pixel, of what its taps meet. A transposed layer reads that backwards,
/// and its `padding` adds nothing to a sum.
fn windows<T: Element>(
    layer: &Conv3dBuilder,
    input: Volume<'_, T>,
    padding: T,
) -> Result<TensorBuf<T>> {
    let (placement, [batch, depth, height, width, _]) = layer.place(input.shape())?;
    let (kernel, channels) = (layer.plane.window.kernel, layer.plane.inputs);
    let [rows, columns] = layer.of_one_window().window.kernel;
    let mut windows = TensorBuf::zeros([batch * depth * height * width, rows, columns, channels])?;
    for (index, pixel) in windows.data_mut().chunks_exact_mut(channels).enumerate() {
        let (output, tap) = (index / (rows * columns), index % (rows * columns));
        let tap =
            position(kernel, if layer.plane.transposed { rows * columns - 1 - tap } else { tap });
        let [slice, y, x] = position([height, width], output);
        let place = [slice % depth, y, x];
        match [0, 1, 2].map(|axis| source(&placement, axis, [place[axis], tap[axis]])) {
            [Some(z), Some(y), Some(x)] => {
                let image = slice / depth * input.shape()[1] + z;
                pixel.copy_from_slice(pixel_at(input.slices(), [image, y, x]));
            }
            _ => pixel.fill(padding),
        }
    }
    Ok(windows)
}

/// An image for each output slice, whose channels are `[group][kz][input]`.
fn slices<T: Element>(
    layer: &Conv3dBuilder,
    input: Volume<'_, T>,
    padding: T,
) -> Result<TensorBuf<T>> {
    let (placement, [batch, depth, ..]) = layer.place(input.shape())?;
    let ([_, input_depth, height, width, channels], taps) = (input.shape(), layer.depth.taps());
    let inputs = channels / layer.plane.groups;
    let mut slices = TensorBuf::zeros([batch * depth, height, width, taps * channels])?;
    for (index, part) in slices.data_mut().chunks_exact_mut(inputs).enumerate() {
        let [pixel, group, kz] = position([layer.plane.groups, taps], index);
        let [slice, y, x] = position([height, width], pixel);
        match source(&placement, 0, [slice % depth, kz]) {
            Some(z) => {
                let pixel = pixel_at(input.slices(), [slice / depth * input_depth + z, y, x]);
                part.copy_from_slice(&pixel[group * inputs..][..inputs]);
            }
            None => part.fill(padding),
        }
    }
    Ok(slices)
}

/// The weights as `[ky][kx][kz][input][output]`.
fn with_slices_as_inputs<W: Element>(
    layer: &Conv3dBuilder,
    weights: Weights<'_, W>,
) -> Result<Vec<W>> {
    let (shape, [height, width]) =
        (layer.of_one_window().filter_shape(), layer.plane.window.kernel);
    let count = product("the number of weights", &[shape.taps(), shape.inputs, shape.channels()])?;
    has_length("the weight array", weights.values.len(), count)?;
    let filter = Filter::new(weights.into(), shape, false);
    from_fn("the weights", count, |index| {
        let [rest, group, output] = position([shape.groups, shape.outputs], index);
        let [tap, kz, input] = position([layer.depth.taps(), shape.inputs], rest);
        weights.values[filter.index([kz * height + tap / width, tap % width], group, input, output)]
    })
}
