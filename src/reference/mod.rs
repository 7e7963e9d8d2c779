//! The arithmetic contract as plain scalar code. It is slow, and every kernel equals it.
//!
//! For each output of a direct f32 convolution:
//!
//! ```text
//! acc = bias                                  (+0 without one)
//! for ky, then kx, then input channel of the group, each ascending:
//!     acc = fma(x, w, acc)                    (one rounding; x is padding outside the input)
//! acc = acc + residual                        (if there is one)
//! acc = activation(acc)
//! a zero is stored as +0
//! ```
//!
//! A transposed convolution sums, in the same order, the taps that land on a real input pixel.
//!
//! A NaN appears in the same places everywhere, but its sign and payload are outside the promise:
//! compare [`canonical_bits`].
//!
//! ```
//! use isolane::{Conv2d, Tensor, Weights, reference};
//!
//! let (layer, weights) = (Conv2d::builder([1, 1], 3, 1), Weights::hwio(&[1.0; 3]));
//! let input = Tensor::nhwc(&[16777216.0, 1.0, -16777216.0], [1, 1, 1, 3])?;
//! assert_eq!(reference::conv2d(&layer, weights, None, input, None)?.data(), [0.0]);
//! assert_eq!(layer.plan(weights, None)?.run(input)?.data(), [0.0]);
//! # Ok::<(), isolane::Error>(())
//! ```

mod activation;
mod functions;
mod int16;
mod local;
mod long_sum;
mod narrow;
mod operators;
mod pool;
mod volume;
mod winograd;

use isolane_kernels::{ElementType, float_env};

pub use int16::conv2d_int16;
pub use local::local_conv2d;
pub use narrow::{conv2d_f16, conv2d_int8};
pub use operators::run;
pub use pool::{pool2d, pool3d};
pub use volume::{conv3d, conv3d_f16, conv3d_int8, conv3d_int16};

use crate::base::element::rounded;
use crate::base::error::has_shape;
use crate::ops::conv::Placement;
use crate::tensor::geometry::{Axis, position, taps};
use crate::{Conv2dBuilder, Element, Result, Tensor, TensorBuf, Weights, f16};
use activation::activate;

/// The bits of `value`, with every NaN mapped to `0x7fc00000`.
pub fn canonical_bits(value: f32) -> u32 {
    if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() }
}

/// What a plan of `layer` gives, with the [`Algorithm`](crate::Algorithm) that it would have.
///
/// It refuses the layers and operands that a plan does. The [module](self) has an example.
pub fn conv2d(
    layer: &Conv2dBuilder,
    weights: Weights<'_>,
    bias: Option<&[f32]>,
    input: Tensor<'_>,
    residual: Option<Tensor<'_>>,
) -> Result<TensorBuf> {
    float_env::with_defaults(|| {
        let filter = layer.float_filter(weights.into(), bias)?;
        let weight =
            |tap, group, input, output| weights.values[filter.index(tap, group, input, output)];
        let placement = Placement::new(layer, input.shape())?;
        let shape = placement.output_shape(layer.outputs);
        let mut output = TensorBuf::zeros(shape)?;
        if let Some(residual) = residual {
            has_shape("the residual", residual.shape(), output.shape())?;
        }
        let bias = |channel: usize| bias.map_or(0.0, |bias| bias[channel]);
        match (layer.resolved([ElementType::F32; 2]).tile(), placement) {
            (Some(tile), Placement::Forward(geometry)) => {
                winograd::sums((layer, tile), weight, (&geometry, input), output.data_mut())?;
                let sums = output.data_mut().iter_mut();
                sums.zip((0..layer.outputs).cycle())
                    .for_each(|(sum, channel)| *sum += bias(channel));
            }
            _ => direct_sums(layer, (weight, bias), (&placement, input), output.data_mut()),
        }
        for (index, pixel) in output.data_mut().chunks_exact_mut(layer.outputs).enumerate() {
            for (channel, acc) in pixel.iter_mut().enumerate() {
                let sum =
                    residual.map_or(*acc, |residual| *acc + residual.pixels.row(index)[channel]);
                *acc = round(activate(layer.activation, sum));
            }
        }
        Ok(output)
    })
}

fn direct_sums(
    layer: &Conv2dBuilder,
    (weight, bias): (impl Fn([usize; 2], usize, usize, usize) -> f32, impl Fn(usize) -> f32),
    (placement, input): (&Placement, Tensor<'_>),
    sums: &mut [f32],
) {
    let (inputs, outputs) = (layer.inputs / layer.groups, layer.outputs / layer.groups);
    for (index, pixel) in sums.chunks_exact_mut(layer.outputs).enumerate() {
        pixel.iter_mut().enumerate().for_each(|(channel, acc)| *acc = bias(channel));
        for (tap, values) in window(layer, placement, input, index) {
            for (group, sums) in pixel.chunks_exact_mut(outputs).enumerate() {
                for member in 0..inputs {
                    let value =
                        values.map_or(layer.pad_value, |values| values[group * inputs + member]);
                    for (output, acc) in sums.iter_mut().enumerate() {
                        *acc = fma(value, weight(tap, group, member, output), *acc);
                    }
                }
            }
        }
    }
}

/// `value` as a float of type `T`, in which a zero is `+0`.
fn round<T: Element>(value: f32) -> T {
    let is_zero =
        if T::TYPE == ElementType::F16 { f16::from_f32(value) == f16::ZERO } else { value == 0.0 };
    rounded(if is_zero { 0.0 } else { value })
}

/// The taps that output pixel `index` sums, in order, each with its input pixel or `None` for the
/// padding value.
fn window<'a, T: Copy>(
    layer: &Conv2dBuilder,
    placement: &Placement,
    input: Tensor<'a, T>,
    index: usize,
) -> impl Iterator<Item = ([usize; 2], Option<&'a [T]>)> {
    let [_, height, width, _] = placement.output_shape(0);
    let [image, y, x] = position([height, width], index);
    taps(layer.window.kernel).filter_map(move |tap @ [ky, kx]| match placement {
        Placement::Forward(geometry) => {
            Some((tap, under_tap(input, image, (&geometry.y, y, ky), (&geometry.x, x, kx))))
        }
        Placement::Transposed { axes, .. } => Some((
            tap,
            Some(pixel_at(input, [image, axes[0].source(y, ky)?, axes[1].source(x, kx)?])),
        )),
    })
}

/// The input pixel under a tap of an output's window, or `None` for the padding value.
fn under_tap<'a, T: Copy>(
    input: Tensor<'a, T>,
    image: usize,
    (down, y, ky): (&Axis, usize, usize),
    (across, x, kx): (&Axis, usize, usize),
) -> Option<&'a [T]> {
    let (row, column) =
        (down.source(down.position(y, ky))?, across.source(across.position(x, kx))?);
    Some(pixel_at(input, [image, row, column]))
}

fn pixel_at<T: Copy>(tensor: Tensor<'_, T>, [image, y, x]: [usize; 3]) -> &[T] {
    let [_, height, width, _] = tensor.shape();
    tensor.pixels.row((image * height + y) * width + x)
}

/// `a * b + c`, rounded once. Without hardware for it, `f32::mul_add` rounds subnormals twice.
#[inline]
fn fma(a: f32, b: f32, c: f32) -> f32 {
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    // The second rounding can go wrong only from a tie between two f32, whose low bits are zero.
    if sum.to_bits() << 36 != 0 || !sum.is_finite() {
        return sum as f32;
    }
    let (large, small) =
        if product.abs() >= addend.abs() { (product, addend) } else { (addend, product) };
    let lost = small - (sum - large);
    if lost > 0.0 {
        sum.next_up() as f32
    } else if lost < 0.0 {
        sum.next_down() as f32
    } else {
        sum as f32
    }
}
