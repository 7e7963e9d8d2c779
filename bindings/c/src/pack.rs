//! Depthwise parameters in 16-byte lanes.

use std::ffi::c_void;

use isolane::pack::{DepthwiseLayout, Element};
use isolane::untyped::ElementType;

use crate::fields::{growable, load};
use crate::status::{Failure, Result, Status, enter};
use crate::tensor::TYPES;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct PackParams {
    pub(crate) size: usize,
    pub(crate) kernel: [usize; 2],
    pub(crate) channels: usize,
    pub(crate) strides: [usize; 2],
}
growable!(PackParams, first ended with strides: [usize; 2]);

unsafe fn layout<T: Element>(params: *const PackParams) -> Result<DepthwiseLayout<T>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let PackParams { kernel, channels, strides, .. } = unsafe { load("params", params) }?;
    let layout = DepthwiseLayout::new(kernel, channels)?;
    Ok(if strides == [0, 0] { layout } else { layout.strides(strides[0], strides[1]) })
}

/// Evaluates `$body` with the layout for a type. Packing moves bits, so only their number matters.
macro_rules! with_layout {
    ($params:ident, $type:ident, |$layout:ident| $body:expr) => {
        match TYPES.get("type", $type)? {
            ElementType::F32 | ElementType::I32 => layout::<u32>($params).and_then(|$layout| $body),
            ElementType::F16 => layout::<u16>($params).and_then(|$layout| $body),
            ElementType::U8 | ElementType::I8 => layout::<u8>($params).and_then(|$layout| $body),
            ElementType::I16 => {
                Err(Failure::unsupported("type", "ISOLANE_TYPE_I16", "one that weights can have"))
            }
        }
    };
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_depthwise_packed_bytes(
    params: *const PackParams,
    element: i32,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let len = with_layout!(params, element, |layout| Ok(layout.packed_len()))?;
        call.out("bytes", bytes).map(|bytes| bytes.set(len))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_depthwise_pack(
    params: *const PackParams,
    element: i32,
    weights: *const c_void,
    weights_len: usize,
    bias: *const c_void,
    bias_len: usize,
    packed: *mut c_void,
    packed_bytes: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        with_layout!(params, element, |layout| Ok(layout.pack_into(
            call.slice("weights", weights.cast(), weights_len)?,
            call.optional_slice("bias", bias.cast(), bias_len)?,
            call.slice_mut("packed", packed.cast(), packed_bytes)?,
        )?))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_depthwise_unpack(
    params: *const PackParams,
    element: i32,
    packed: *const c_void,
    packed_bytes: usize,
    weights: *mut c_void,
    weights_len: usize,
    bias: *mut c_void,
    bias_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        with_layout!(params, element, |layout| Ok(layout.unpack(
            call.slice("packed", packed.cast(), packed_bytes)?,
            call.slice_mut("weights", weights.cast(), weights_len)?,
            call.slice_mut("bias", bias.cast(), bias_len)?,
        )?))
    })
}
