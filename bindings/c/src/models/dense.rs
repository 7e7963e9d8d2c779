//! The arrays of models, which are row-major and have more types than those of operators.

use isolane_graph::{ArrayView, ArrayViewMut, Type};
use smallvec::SmallVec;

use crate::call::Call;
use crate::fields::{Choices, load, unused};
use crate::operators::array::{MOST_AXES, RawArray, first};
use crate::status::{Failure, Result};

pub(crate) const MODEL_TYPES: Choices<Type> = Choices(&[
    ("ISOLANE_TYPE_F32", 0, Type::F32),
    ("ISOLANE_TYPE_F16", 1, Type::F16),
    ("ISOLANE_TYPE_U8", 2, Type::U8),
    ("ISOLANE_TYPE_I8", 3, Type::I8),
    ("ISOLANE_TYPE_I32", 4, Type::I32),
    ("ISOLANE_TYPE_I64", 5, Type::I64),
    ("ISOLANE_TYPE_BOOL", 6, Type::Bool),
    ("ISOLANE_TYPE_U16", 7, Type::U16),
    ("ISOLANE_TYPE_I16", 8, Type::I16),
    ("ISOLANE_TYPE_U32", 9, Type::U32),
    ("ISOLANE_TYPE_U64", 10, Type::U64),
    ("ISOLANE_TYPE_F64", 11, Type::F64),
]);

/// Something for each input or output. Most models have so few that a run need not allocate it.
pub(super) type PerPort<T> = SmallVec<[T; 8]>;

/// The caller's list of arrays, and its length.
pub(super) type RawList = (*const *const RawArray, usize);

/// Its type, its shape, and the bytes that it claims to have.
fn describe(raw: &RawArray) -> Result<(Type, &[usize], usize)> {
    const WHY: &str = "for a model";
    unused("has_strides", raw.has_strides, WHY)?;
    unused("strides", raw.strides, WHY)?;
    unused("scale", raw.scale, WHY)?;
    unused("zero_point", raw.zero_point, WHY)?;
    let element = MODEL_TYPES.get("type", raw.r#type)?;
    let shape = first(("rank", raw.rank), ("shape", &raw.shape))?;
    Ok((element, shape, raw.len.saturating_mul(element.size())))
}

pub(crate) unsafe fn readable<'a>(
    call: &mut Call,
    array: *const RawArray,
) -> Result<ArrayView<'a>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let raw = load("array", array)?;
        let (element, shape, bytes) = describe(&raw)?;
        Ok(ArrayView::from_bytes(call.slice("data", raw.data.cast(), bytes)?, element, shape)?)
    }
}

pub(super) unsafe fn writable<'a>(
    call: &mut Call,
    array: *const RawArray,
) -> Result<ArrayViewMut<'a>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let raw = load("array", array)?;
        let (element, shape, bytes) = describe(&raw)?;
        let bytes = call.slice_mut("an output's data", raw.data.cast(), bytes)?;
        Ok(ArrayViewMut::from_bytes(bytes, element, shape)?)
    }
}

/// Each array of a list through `view`, which is [`readable`] or [`writable`].
pub(super) unsafe fn view_all<T>(
    call: &mut Call,
    name: &'static str,
    (arrays, count): RawList,
    view: unsafe fn(&mut Call, *const RawArray) -> Result<T>,
) -> Result<PerPort<T>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let arrays = call.slice(name, arrays, count)?.iter().enumerate();
        arrays
            .map(|(index, &array)| view(call, array).map_err(Failure::about_entry(name, index)))
            .collect()
    }
}

/// What C sees of the library's own array.
pub(super) fn lend(array: ArrayView<'_>) -> RawArray {
    let (element, bytes, shape) = (array.element_type(), array.bytes(), array.shape());
    RawArray {
        size: 0,
        data: bytes.as_ptr().cast_mut().cast(),
        len: bytes.len() / element.size(),
        rank: shape.len(),
        shape: std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(0)),
        strides: [0; MOST_AXES],
        r#type: MODEL_TYPES.of(element).1,
        has_strides: 0,
        scale: 0.0,
        zero_point: 0,
    }
}
