//! The contract for pooling.

use bytemuck::cast;
use isolane_kernels::{ElementType, float_env};

use super::long_sum::long_sum;
use super::{pixel_at, round};
use crate::base::element::levels;
use crate::base::memory::collect;
use crate::ops::pool::{LONGEST_PLAIN_SUM, PoolKind, Windows};
use crate::tensor::geometry::Axis;
use crate::{Element, Pool2d, Pool3d, Result, Tensor, TensorBuf, Volume, VolumeBuf, f16};

/// What `pool` gives.
///
/// An average of floats adds its window in f32, across and then down, and divides once. Up to 16,384
/// values are added one by one to `+0`, and more as a long sum, which `docs/contract.md` defines. An
/// f16 result is rounded once more, to nearest even. An average of integers is exact until it is
/// rounded.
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
    pool.validate(T::TYPE)?;
    let mut output = TensorBuf::zeros(pool.output_shape(input.shape())?)?;
    let windows = pool.windows(input.shape())?;
    // Each image is a volume of one slice.
    pool_volumes(pool, ((Axis::identity(1), 1), &windows), input, output.data_mut())?;
    Ok(output)
}

/// What `pool` gives: the rule of [`pool2d`], whose window goes across, then down, and then through
/// the depth.
///
/// It refuses what [`Pool3d::run`] does.
pub fn pool3d<T: Element>(pool: &Pool3d, input: Volume<'_, T>) -> Result<VolumeBuf<T>> {
    pool.plane.validate(T::TYPE)?;
    let mut output = VolumeBuf::zeros(pool.output_shape(input.shape())?)?;
    let [slices, windows] = pool.windows(input.shape())?;
    let depth = (slices.geometry.y, slices.ends[0]);
    pool_volumes(&pool.plane, (depth, &windows), input.slices(), output.data_mut())?;
    Ok(output)
}

/// The windows along the depth are `deep`, whose padding ends at `back`.
fn pool_volumes<T: Element>(
    pool: &Pool2d,
    ((deep, back), windows): ((Axis, isize), &Windows),
    input: Tensor<'_, T>,
    output: &mut [T],
) -> Result<()> {
    let axes = [&deep, &windows.geometry.y, &windows.geometry.x];
    let ends = [back, windows.ends[0], windows.ends[1]];
    float_env::with_defaults(|| {
        for (index, pixel) in output.chunks_exact_mut(input.shape()[3]).enumerate() {
            let [image, y, x] = windows.geometry.output_position(index);
            let (front, place) = (image / deep.output * deep.input, [image % deep.output, y, x]);
            let [slices, rows, columns] =
                &[0, 1, 2].map(|axis| under_window(axes[axis], place[axis], ends[axis]));
            let pixels = (slices.clone())
                .flat_map(|z| rows.clone().map(move |y| [front + z, y]))
                .flat_map(|[z, y]| columns.clone().map(move |x| pixel_at(input, [z, y, x])));
            let count = match pool.kind {
                PoolKind::AverageWithPadding => {
                    (0..3).map(|axis| taps_before(axes[axis], place[axis], ends[axis])).product()
                }
                _ => pixels.clone().count(),
            };
            for (channel, result) in pixel.iter_mut().enumerate() {
                let values = pixels.clone().map(|values| widen(values[channel]));
                *result = match T::TYPE.is_float() {
                    true => round(of_floats(pool, values, count)?),
                    false => T::from_low_bits(of_integers(pool, T::TYPE, values, count) as u32),
                };
            }
        }
        Ok(())
    })
}

fn of_floats(
    pool: &Pool2d,
    values: impl Iterator<Item = f32> + Clone,
    count: usize,
) -> Result<f32> {
    let larger = |max: f32, value: f32| if value > max || value.is_nan() { value } else { max };
    Ok(match pool.kind {
        PoolKind::Max => values.fold(f32::NEG_INFINITY, larger),
        _ if values.clone().count() <= LONGEST_PLAIN_SUM => {
            values.fold(0.0, |sum, value| sum + value) / count as f32
        }
        _ => long_sum(&collect("the window", values.map(Ok))?) / count as f32,
    })
}

fn of_integers(
    pool: &Pool2d,
    element: ElementType,
    values: impl Iterator<Item = f32>,
    count: usize,
) -> i128 {
    let (values, zero) = (values.map(|value| value as i128), i128::from(pool.zero_point));
    if pool.kind == PoolKind::Max {
        return values.max().unwrap_or(levels(element)[0].into());
    }
    let (sum, count) = (values.map(|value| value - zero).sum::<i128>(), count.max(1) as i128);
    let (below, twice_the_rest) = (sum.div_euclid(count), 2 * sum.rem_euclid(count));
    let tie_goes_up =
        if pool.rounds_as_tensorflow_lite { below + zero >= 0 } else { below % 2 != 0 };
    zero + below + i128::from(twice_the_rest > count || twice_the_rest == count && tie_goes_up)
}

/// The inputs before `end` that an output's taps land on. It never walks the padding, which may be
/// vast.
fn under_window(axis: &Axis, output: usize, end: isize) -> impl Iterator<Item = usize> + Clone {
    let [first, last] = [0, axis.taps - 1].map(|tap| axis.position(output, tap));
    let dilation = axis.dilation.unsigned_abs();
    (first.max(0)..=last.min(end.min(axis.input.cast_signed()) - 1))
        .filter(move |position| position.abs_diff(first).is_multiple_of(dilation))
        .map(isize::unsigned_abs)
}

/// How many of an output's taps land before `end`.
fn taps_before(axis: &Axis, output: usize, end: isize) -> usize {
    let past = axis.position(output, axis.taps - 1) - (end - 1);
    axis.taps.saturating_sub(past.max(0).unsigned_abs().div_ceil(axis.dilation.unsigned_abs()))
}

/// Exact for every type that can be pooled.
fn widen<T: Element>(value: T) -> f32 {
    match T::TYPE {
        ElementType::F16 => f16::from_bits(cast(value)).to_f32(),
        ElementType::U8 => cast::<T, u8>(value).into(),
        ElementType::I8 => cast::<T, i8>(value).into(),
        ElementType::I16 => cast::<T, i16>(value).into(),
        ElementType::F32 | ElementType::I32 => cast(value),
    }
}
