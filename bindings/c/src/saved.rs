//! Layers and blocks as bytes.

use std::ffi::{c_char, c_void};

use isolane::Backend;
use isolane::untyped::{AnyBlock, AnyConv2d, ElementType};

use crate::backend;
use crate::call::{Call, handle};
use crate::conv::Conv;
use crate::status::{Failure, Result, Status, enter};
use crate::tensor::{TYPES, type_name};

/// Checks that a layer can have this input and output.
pub(crate) fn check_pair(types @ [input, output]: [ElementType; 2]) -> Result<()> {
    let is_pair = match input {
        ElementType::F32 | ElementType::F16 | ElementType::I16 => output == input,
        ElementType::U8 | ElementType::I8 => output.is_byte() || output == ElementType::I32,
        ElementType::I32 => false,
    };
    if !is_pair {
        let [input, output] = types.map(type_name);
        let (name, got) = ("(input_type, output_type)", format!("({input}, {output})"));
        return Err(Failure::unsupported(name, got, "a pair that a layer can be planned with"));
    }
    Ok(())
}

fn load_conv(bytes: &[u8], types: [ElementType; 2], backend: Backend) -> Result<(Conv, bool)> {
    check_pair(types)?;
    let plan = AnyConv2d::load_on(bytes, types, backend)?;
    let repacked = plan.was_repacked();
    Ok((plan.into(), repacked))
}

fn load_block(bytes: &[u8], element: ElementType, backend: Backend) -> Result<(AnyBlock, bool)> {
    if element == ElementType::I32 {
        return Err(Failure::unsupported("type", type_name(element), "another in a block"));
    }
    let block = AnyBlock::load_on(bytes, element, backend)?;
    let repacked = block.was_repacked();
    Ok((block, repacked))
}

/// The body of a loading entry point. `load` also tells whether it repacked.
pub(crate) unsafe fn give_loaded<T>(
    call: &mut Call,
    (data, bytes): (*const c_void, usize),
    (backend, repacked): (*const c_char, *mut i32),
    (name, place): (&'static str, *mut *mut T),
    load: impl FnOnce(&[u8], Backend) -> Result<(T, bool)>,
) -> Result<()> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let place = call.out_handle(name, place)?;
        let repacked = (!repacked.is_null()).then(|| call.out("repacked", repacked)).transpose()?;
        let data = call.slice("data", data.cast(), bytes)?;
        let (loaded, was_repacked) = load(data, backend::by_name(backend)?)?;
        if let Some(repacked) = repacked {
            repacked.set(was_repacked.into());
        }
        place.give(loaded);
        Ok(())
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv2d_saved_bytes(
    conv: *const Conv,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let len = handle("conv", conv)?.plan.saved_len();
        call.out("bytes", bytes).map(|bytes| bytes.set(len))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv2d_save(
    conv: *const Conv,
    data: *mut c_void,
    bytes: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let data = call.slice_mut("data", data.cast(), bytes)?;
        Ok(handle("conv", conv)?.plan.save_into(data)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv2d_load(
    data: *const c_void,
    bytes: usize,
    input_type: i32,
    output_type: i32,
    backend: *const c_char,
    repacked: *mut i32,
    conv: *mut *mut Conv,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        give_loaded(call, (data, bytes), (backend, repacked), ("conv", conv), |data, backend| {
            let input = TYPES.get("input_type", input_type)?;
            load_conv(data, [input, TYPES.get("output_type", output_type)?], backend)
        })
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_saved_bytes(
    block: *const AnyBlock,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let len = handle("block", block)?.saved_len();
        call.out("bytes", bytes).map(|bytes| bytes.set(len))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_save(
    block: *const AnyBlock,
    data: *mut c_void,
    bytes: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let data = call.slice_mut("data", data.cast(), bytes)?;
        Ok(handle("block", block)?.save_into(data)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_load(
    data: *const c_void,
    bytes: usize,
    element: i32,
    backend: *const c_char,
    repacked: *mut i32,
    block: *mut *mut AnyBlock,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        give_loaded(call, (data, bytes), (backend, repacked), ("block", block), |data, backend| {
            load_block(data, TYPES.get("type", element)?, backend)
        })
    })
}
