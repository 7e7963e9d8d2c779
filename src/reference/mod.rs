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
mod narrow;
mod winograd;

use bytemuck::cast;
use isolane_kernels::float_env;

pub use narrow::{conv2d_f16, conv2d_int8};

use crate::conv::{Filter, Placement};
use crate::error::has_shape;
use crate::geometry::{Axis, position, taps};
use crate::pool::PoolKind;
use crate::{Conv2dBuilder, Element, PadMode, Pool2d, Result, Tensor, TensorBuf, Weights, f16};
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
        let filter = layer.float_filter(weights, bias)?;
        let placement = Placement::new(layer, input.shape())?;
        let shape = placement.output_shape(layer.outputs);
        let mut output = TensorBuf::zeros(shape)?;
        if let Some(residual) = residual {
            has_shape("the residual", residual.shape(), output.shape())?;
        }
        let bias = |channel: usize| bias.map_or(0.0, |bias| bias[channel]);
        match (layer.resolved::<f32>().algorithm.tile(), placement) {
            (Some(side), Placement::Forward(geometry)) => {
                winograd::sums((layer, side), filter, (&geometry, input), output.data_mut())?;
                let sums = output.data_mut().iter_mut();
                sums.zip((0..layer.outputs).cycle())
                    .for_each(|(sum, channel)| *sum += bias(channel));
            }
            _ => direct_sums(layer, (filter, bias), (&placement, input), output.data_mut()),
        }
        for (index, pixel) in output.data_mut().chunks_exact_mut(layer.outputs).enumerate() {
            for (channel, acc) in pixel.iter_mut().enumerate() {
                let sum =
                    residual.map_or(*acc, |residual| *acc + residual.pixels.row(index)[channel]);
                *acc = positive_zero(activate(layer.activation, sum));
            }
        }
        Ok(output)
    })
}

fn direct_sums(
    layer: &Conv2dBuilder,
    (filter, bias): (Filter<'_, f32>, impl Fn(usize) -> f32),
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
                        *acc = fma(value, filter.weight(tap, group, member, output), *acc);
                    }
                }
            }
        }
    }
}

/// What `pool` gives. An average adds its window to `+0`, across and then down, and divides once.
///
/// Every type is pooled in f32. An f16 widens exactly, and its result is rounded once, to nearest
/// even. An integer is taken less the zero point; its result is rounded to nearest even, has the
/// zero point added, and saturates. The sums of integers are exact for windows of up to 65,793
/// pixels.
///
/// It refuses what [`Pool2d::run`] does.
///
/// ```
/// use isolane::{Pool2d, Tensor, reference};
///
/// let (pool, input) = (Pool2d::global_average(), Tensor::nhwc(&[2_u8, 3], [1, 1, 2, 1])?);
/// assert_eq!(reference::pool2d(&pool, input)?.data(), [2]);
/// # Ok::<(), isolane::Error>(())
/// ```
pub fn pool2d<T: Element>(pool: &Pool2d, input: Tensor<'_, T>) -> Result<TensorBuf<T>> {
    pool.validate::<T>()?;
    let mut output = TensorBuf::zeros(pool.output_shape(input.shape())?)?;
    let geometry = pool.window(input.shape()).over(input.shape(), PadMode::Constant)?;
    float_env::with_defaults(|| {
        for (index, pixel) in output.data_mut().chunks_exact_mut(input.shape()[3]).enumerate() {
            let [image, y, x] = geometry.output_position(index);
            let (rows, columns) = (under_window(&geometry.y, y), under_window(&geometry.x, x));
            let pixels =
                rows.flat_map(|y| columns.clone().map(move |x| pixel_at(input, [image, y, x])));
            for (channel, result) in pixel.iter_mut().enumerate() {
                let values = pixels.clone().map(|values| widen(values[channel], pool.zero_point));
                let sum = || values.clone().fold(0.0, |sum, value| sum + value);
                let larger =
                    |max: f32, value: f32| if value > max || value.is_nan() { value } else { max };
                let pooled = match pool.kind {
                    PoolKind::Max => values.clone().fold(f32::NEG_INFINITY, larger),
                    PoolKind::Average => sum() / values.clone().count() as f32,
                    PoolKind::AverageWithPadding => {
                        sum() / (geometry.y.taps * geometry.x.taps) as f32
                    }
                };
                *result = round(pooled, pool.zero_point);
            }
        }
    });
    Ok(output)
}

/// The inputs that an output's taps land on. It never walks the padding, which may be vast.
fn under_window(axis: &Axis, output: usize) -> impl Iterator<Item = usize> + Clone {
    let [first, last] = [0, axis.taps - 1].map(|tap| axis.position(output, tap));
    let dilation = axis.dilation.unsigned_abs();
    (first.max(0)..=last.min(axis.input.cast_signed() - 1))
        .filter(move |position| position.abs_diff(first).is_multiple_of(dilation))
        .map(isize::unsigned_abs)
}

fn widen<T: Element>(value: T, zero_point: i32) -> f32 {
    match size_of::<T>() {
        4 => cast(value),
        2 => f16::from_bits(cast(value)).to_f32(),
        _ if T::RANGE[0] < 0 => (i32::from(cast::<T, i8>(value)) - zero_point) as f32,
        _ => (i32::from(cast::<T, u8>(value)) - zero_point) as f32,
    }
}

fn round<T: Element>(value: f32, zero_point: i32) -> T {
    T::from_low_bits(match size_of::<T>() {
        4 => positive_zero(value).to_bits(),
        2 if f16::from_f32(value) == f16::ZERO => 0,
        2 => f16::from_f32(value).to_bits().into(),
        _ => {
            let level = (value.round_ties_even() as i32).saturating_add(zero_point);
            level.clamp(T::RANGE[0], T::RANGE[1]).cast_unsigned()
        }
    })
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

fn positive_zero(value: f32) -> f32 {
    if value == 0.0 { 0.0 } else { value }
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
