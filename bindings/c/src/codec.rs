//! Weight compression.

use bytemuck::{cast_slice, cast_slice_mut};
use isolane::codec::{ChannelAxis, Codec, Rounding, ValueRange};

use crate::call::read;
use crate::fields::Choices;
use crate::status::{Status, enter};

pub(crate) const ROUNDINGS: Choices<Rounding> = Choices(&[
    ("ISOLANE_ROUNDING_NEAREST", 0, Rounding::Nearest),
    ("ISOLANE_ROUNDING_FLOOR", 1, Rounding::Floor),
]);

pub(crate) const CHANNEL_AXES: Choices<ChannelAxis> = Choices(&[
    ("ISOLANE_CHANNELS_FIRST", 0, ChannelAxis::First),
    ("ISOLANE_CHANNELS_LAST", 1, ChannelAxis::Last),
]);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Range {
    pub(crate) min: f32,
    pub(crate) max: f32,
}

impl From<ValueRange> for Range {
    fn from(range: ValueRange) -> Self {
        Self { min: range.min(), max: range.max() }
    }
}

impl From<Range> for ValueRange {
    fn from(range: Range) -> Self {
        Self::new(range.min, range.max)
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_scan_range(
    values: *const f32,
    values_len: usize,
    range: *mut Range,
    has_nan: *mut i32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice("values", values, values_len)?;
        let (range, has_nan) = (call.out("range", range)?, call.out("has_nan", has_nan)?);
        let found = Codec::new()?.range(values);
        range.set(found.into());
        has_nan.set(found.has_nan().into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_compress_u8(
    values: *const f32,
    values_len: usize,
    rounding: i32,
    codes: *mut u8,
    codes_len: usize,
    range: *mut Range,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice("values", values, values_len)?;
        let rounding = ROUNDINGS.get("rounding", rounding)?;
        let codes = call.slice_mut("codes", codes, codes_len)?;
        call.out("range", range)?.set(Codec::new()?.compress_u8(values, rounding, codes)?.into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_encode_u8(
    values: *const f32,
    values_len: usize,
    range: *const Range,
    rounding: i32,
    codes: *mut u8,
    codes_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let range = read("range", range)?.into();
        let values = call.slice("values", values, values_len)?;
        let rounding = ROUNDINGS.get("rounding", rounding)?;
        let codes = call.slice_mut("codes", codes, codes_len)?;
        Ok(Codec::new()?.encode_u8(values, range, rounding, codes)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_decode_u8(
    codes: *const u8,
    codes_len: usize,
    range: *const Range,
    values: *mut f32,
    values_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let range = read("range", range)?.into();
        let codes = call.slice("codes", codes, codes_len)?;
        let values = call.slice_mut("values", values, values_len)?;
        Ok(Codec::new()?.decode_u8(codes, range, values)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_encode_i8(
    values: *const f32,
    values_len: usize,
    axis: i32,
    codes: *mut i8,
    codes_len: usize,
    scales: *mut f32,
    scales_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice("values", values, values_len)?;
        let codes = call.slice_mut("codes", codes, codes_len)?;
        let scales = call.slice_mut("scales", scales, scales_len)?;
        Ok(Codec::new()?.encode_i8(values, CHANNEL_AXES.get("axis", axis)?, codes, scales)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_decode_i8(
    codes: *const i8,
    codes_len: usize,
    scales: *const f32,
    scales_len: usize,
    axis: i32,
    values: *mut f32,
    values_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let codes = call.slice("codes", codes, codes_len)?;
        let scales = call.slice("scales", scales, scales_len)?;
        let values = call.slice_mut("values", values, values_len)?;
        Ok(Codec::new()?.decode_i8(codes, scales, CHANNEL_AXES.get("axis", axis)?, values)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_encode_f16(
    values: *const f32,
    values_len: usize,
    codes: *mut u16,
    codes_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice("values", values, values_len)?;
        let codes = call.slice_mut("codes", codes, codes_len)?;
        Ok(Codec::new()?.encode_f16(values, cast_slice_mut(codes))?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_decode_f16(
    codes: *const u16,
    codes_len: usize,
    values: *mut f32,
    values_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let codes = call.slice("codes", codes, codes_len)?;
        let values = call.slice_mut("values", values, values_len)?;
        Ok(Codec::new()?.decode_f16(cast_slice(codes), values)?)
    })
}
