//! The caller's arrays.

use std::ffi::c_void;

use isolane::{Array, ArrayMut, DataType};

use crate::call::Call;
use crate::fields::{Choices, flag, growable, load, unused};
use crate::status::{Failure, Result};

pub(crate) const MOST_AXES: usize = 8;

pub(crate) const DATA_TYPES: Choices<DataType> = Choices(&[
    ("ISOLANE_TYPE_F32", 0, DataType::F32),
    ("ISOLANE_TYPE_F16", 1, DataType::F16),
    ("ISOLANE_TYPE_U8", 2, DataType::U8),
    ("ISOLANE_TYPE_I8", 3, DataType::I8),
    ("ISOLANE_TYPE_I32", 4, DataType::I32),
    ("ISOLANE_TYPE_I64", 5, DataType::I64),
]);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawArray {
    pub(crate) size: usize,
    pub(crate) data: *mut c_void,
    pub(crate) len: usize,
    pub(crate) rank: usize,
    pub(crate) shape: [usize; MOST_AXES],
    pub(crate) strides: [usize; MOST_AXES],
    pub(crate) r#type: i32,
    pub(crate) has_strides: i32,
    pub(crate) scale: f32,
    pub(crate) zero_point: i32,
}
growable!(RawArray, first ended with zero_point: i32);

/// The first `count` of some values, of which the others must be 0.
pub(crate) fn first<'a>(
    (name, count): (&str, usize),
    (list, values): (&str, &'a [usize]),
) -> Result<&'a [usize]> {
    let needed = format_args!("at most {}", values.len());
    let (used, rest) =
        values.split_at_checked(count).ok_or_else(|| Failure::argument(name, count, needed))?;
    rest.iter().try_for_each(|&value| unused(list, value, "past the last axis"))?;
    Ok(used)
}

/// Views the array behind a pointer as `$view`, through that method of a [`Call`].
macro_rules! view {
    ($view:ident, $call:ident.$borrow:ident, $name:ident, $pointer:ident) => {{
        let raw = load($name, $pointer)?;
        let (data_type, [shape, strides], has_strides) =
            raw.describe().map_err(Failure::about($name))?;
        let bytes = $call.$borrow(
            $name,
            raw.data.cast::<u8>(),
            raw.len.saturating_mul(data_type.size()),
        )?;
        let view = $view::from_bytes(bytes, data_type, shape, has_strides.then_some(strides));
        view.and_then(|view| {
            if raw.scale == 0.0 { Ok(view) } else { view.quantized(raw.scale, raw.zero_point) }
        })
        .map_err(Failure::about($name))
    }};
}

impl RawArray {
    fn describe(&self) -> Result<(DataType, [&[usize]; 2], bool)> {
        let has_strides = flag("has_strides", self.has_strides)?;
        if !has_strides {
            unused("strides", self.strides, "without has_strides")?;
        }
        if self.scale == 0.0 {
            unused("zero_point", self.zero_point, "without a scale")?;
        }
        let rank = ("rank", self.rank);
        let (shape, strides) =
            (first(rank, ("shape", &self.shape))?, first(rank, ("strides", &self.strides))?);
        Ok((DATA_TYPES.get("type", self.r#type)?, [shape, strides], has_strides))
    }
}

pub(super) unsafe fn readable<'a>(
    call: &mut Call,
    name: &'static str,
    array: *const RawArray,
) -> Result<Array<'a>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { view!(Array, call.slice, name, array) }
}

pub(super) unsafe fn writable<'a>(
    call: &mut Call,
    name: &'static str,
    array: *const RawArray,
) -> Result<ArrayMut<'a>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { view!(ArrayMut, call.slice_mut, name, array) }
}
