//! Weight compression.

use bytemuck::{cast_slice, cast_slice_mut};
use isolane::codec::{BlockLayout, ChannelAxis, Codec, Rounding, ValueRange};

use crate::call::read;
use crate::fields::Choices;
use crate::status::{Result, Status, enter};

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

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_encode_bf16(
    values: *const f32,
    values_len: usize,
    codes: *mut u16,
    codes_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice("values", values, values_len)?;
        let codes = call.slice_mut("codes", codes.cast(), codes_len)?;
        Ok(Codec::new()?.encode_bf16(values, codes)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_decode_bf16(
    codes: *const u16,
    codes_len: usize,
    values: *mut f32,
    values_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let codes = call.slice("codes", codes.cast(), codes_len)?;
        let values = call.slice_mut("values", values, values_len)?;
        Ok(Codec::new()?.decode_bf16(codes, values)?)
    })
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CodeBlocks {
    pub(crate) bits: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) block: usize,
}

unsafe fn layout(blocks: *const CodeBlocks) -> Result<BlockLayout> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let CodeBlocks { bits, rows, columns, block } = unsafe { read("blocks", blocks) }?;
    Ok(BlockLayout::new(bits, [rows, columns], block)?)
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_code_blocks_lengths(
    blocks: *const CodeBlocks,
    codes_len: *mut usize,
    scales_len: *mut usize,
    zero_points_len: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let (layout, codes, scales) = (
            layout(blocks)?,
            call.out("codes_len", codes_len)?,
            call.out("scales_len", scales_len)?,
        );
        call.out("zero_points_len", zero_points_len)?.set(layout.zero_point_bytes());
        codes.set(layout.code_bytes());
        scales.set(layout.scale_count());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_encode_blocks(
    values: *const f32,
    values_len: usize,
    blocks: *const CodeBlocks,
    codes: *mut u8,
    codes_len: usize,
    scales: *mut f32,
    scales_len: usize,
    zero_points: *mut u8,
    zero_points_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let (layout, values) = (layout(blocks)?, call.slice("values", values, values_len)?);
        let codes = call.slice_mut("codes", codes, codes_len)?;
        let scales = call.slice_mut("scales", scales, scales_len)?;
        let is_wanted = !zero_points.is_null() || zero_points_len > 0;
        let zero_points = is_wanted
            .then(|| call.slice_mut("zero_points", zero_points, zero_points_len))
            .transpose()?;
        Ok(Codec::new()?.encode_blocks(values, layout, codes, scales, zero_points)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_decode_blocks(
    codes: *const u8,
    codes_len: usize,
    scales: *const f32,
    scales_len: usize,
    zero_points: *const u8,
    zero_points_len: usize,
    blocks: *const CodeBlocks,
    values: *mut f32,
    values_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let (layout, codes) = (layout(blocks)?, call.slice("codes", codes, codes_len)?);
        let scales = call.slice("scales", scales, scales_len)?;
        let zero_points = call.optional_slice("zero_points", zero_points, zero_points_len)?;
        let values = call.slice_mut("values", values, values_len)?;
        Ok(Codec::new()?.decode_blocks(codes, scales, zero_points, layout, values)?)
    })
}
