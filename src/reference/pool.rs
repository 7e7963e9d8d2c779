//! The contract for pooling.

use bytemuck::cast;
use isolane_kernels::float_env;

use super::{pixel_at, round};
use crate::geometry::Axis;
use crate::pool::PoolKind;
use crate::{Element, PadMode, Pool2d, Result, Tensor, TensorBuf, f16};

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
