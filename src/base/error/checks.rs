//! The checks that most entry points share.

use std::ops::Range;

use super::{Error, Result};

pub(crate) fn in_range(name: &'static str, got: i32, [low, high]: [i32; 2]) -> Result<()> {
    if (low..=high).contains(&got) {
        Ok(())
    } else {
        Err(Error::OutOfRange { name, got, low, high })
    }
}

pub(crate) fn nonzero(values: &[(&'static str, usize)]) -> Result<()> {
    match values.iter().find(|(_, value)| *value == 0) {
        Some(&(name, _)) => Err(Error::Zero { name }),
        None => Ok(()),
    }
}

pub(crate) fn has_length(name: &'static str, got: usize, needed: usize) -> Result<()> {
    if got == needed { Ok(()) } else { Err(Error::Length { name, got, needed }) }
}

/// Checks a slice that has one value for all channels, or one for each.
pub(crate) fn per_channel(name: &'static str, got: usize, channels: usize) -> Result<()> {
    if got == 1 { Ok(()) } else { has_length(name, got, channels) }
}

pub(crate) fn at_least(name: &'static str, got: usize, needed: usize) -> Result<()> {
    if got >= needed { Ok(()) } else { Err(Error::TooSmall { name, got, needed }) }
}

pub(crate) fn below(name: &'static str, got: usize, limit: usize) -> Result<()> {
    if got < limit { Ok(()) } else { Err(Error::Index { name, got, limit }) }
}

pub(crate) fn equal(name: &'static str, got: usize, needed: usize) -> Result<()> {
    if got == needed { Ok(()) } else { Err(Error::Mismatch { name, got, needed }) }
}

pub(crate) fn has_shape(name: &'static str, got: [usize; 4], needed: [usize; 4]) -> Result<()> {
    if got == needed { Ok(()) } else { Err(Error::Shape { name, got, needed }) }
}

pub(crate) fn within(name: &'static str, got: &Range<usize>, limit: usize) -> Result<()> {
    if got.start <= got.end && got.end <= limit {
        return Ok(());
    }
    Err(Error::Range { name, got: got.clone(), limit })
}

pub(crate) fn divisible(
    (name, got): (&'static str, usize),
    (divisor_name, divisor): (&'static str, usize),
) -> Result<()> {
    if got.is_multiple_of(divisor) {
        return Ok(());
    }
    Err(Error::Indivisible { name, got, divisor_name, divisor })
}

pub(crate) fn all_finite<T: Copy + Into<f32>>(name: &'static str, values: &[T]) -> Result<()> {
    // Without an early exit it runs in vectors.
    if values.iter().fold(true, |all, &value| all & value.into().is_finite()) {
        return Ok(());
    }
    match values.iter().position(|&value| !value.into().is_finite()) {
        Some(index) => Err(Error::NotFinite { name, index, got: values[index].into() }),
        None => Ok(()),
    }
}

/// Checks scales that something is divided by.
pub(crate) fn scales_divide(name: &'static str, scales: &[f32]) -> Result<()> {
    all_scales(name, scales, |scale| scale > 0.0, "positive and finite")
}

/// Checks scales that something is only multiplied by. Converters give a dead channel 0.
pub(crate) fn scales_multiply(name: &'static str, scales: &[f32]) -> Result<()> {
    all_scales(name, scales, |scale| scale >= 0.0, "finite and not negative")
}

fn all_scales(
    name: &'static str,
    scales: &[f32],
    holds: fn(f32) -> bool,
    needed: &'static str,
) -> Result<()> {
    match scales.iter().position(|&scale| !(scale.is_finite() && holds(scale))) {
        Some(index) => Err(Error::Scale { name, index, got: scales[index], needed }),
        None => Ok(()),
    }
}

/// The product of `factors`, if it fits in `isize` as every size and offset must.
#[inline]
pub(crate) fn product(name: &'static str, factors: &[usize]) -> Result<usize> {
    #[cold]
    fn overflow(name: &'static str, factors: &[usize]) -> Error {
        let factors: Vec<_> = factors.iter().map(usize::to_string).collect();
        Error::Overflow { name, got: factors.join(" x ") }
    }

    let product = factors.iter().try_fold(1_usize, |product, &factor| product.checked_mul(factor));
    product
        .filter(|&product| isize::try_from(product).is_ok())
        .ok_or_else(|| overflow(name, factors))
}

/// A size that was worked out in wider arithmetic, if it fits in `isize`.
pub(crate) fn addressable(name: &'static str, size: u128) -> Result<usize> {
    match isize::try_from(size) {
        Ok(size) => Ok(size.unsigned_abs()),
        Err(_) => Err(Error::Overflow { name, got: size.to_string() }),
    }
}
