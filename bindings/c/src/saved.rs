//! Layers and blocks as bytes.

use std::ffi::{c_char, c_void};

use isolane::{Backend, Block, Conv2d};

use crate::backend;
use crate::block::{Fused, with_block};
use crate::call::{Call, handle};
use crate::conv::Conv;
use crate::plan::{Plan, with_conv};
use crate::status::{Failure, Result, Status, enter};
use crate::tensor::{TYPES, Type};

fn load_conv(bytes: &[u8], types: [Type; 2], backend: Backend) -> Result<(Conv, bool)> {
    let plan = match types {
        [Type::F32, Type::F32] => Plan::F32(Conv2d::load_on(bytes, backend)?),
        [Type::F16, Type::F16] => Plan::F16(Conv2d::load_on(bytes, backend)?),
        [Type::U8, Type::U8] => Plan::U8(Conv2d::load_on(bytes, backend)?),
        [Type::I8, Type::I8] => Plan::I8(Conv2d::load_on(bytes, backend)?),
        [Type::U8, Type::I8] => Plan::U8ToI8(Conv2d::load_on(bytes, backend)?),
        [Type::I8, Type::U8] => Plan::I8ToU8(Conv2d::load_on(bytes, backend)?),
        [Type::U8, Type::I32] => Plan::U8ToI32(Conv2d::load_on(bytes, backend)?),
        [Type::I8, Type::I32] => Plan::I8ToI32(Conv2d::load_on(bytes, backend)?),
        [input, output] => {
            let (name, got) = ("(input_type, output_type)", format!("({input}, {output})"));
            return Err(Failure::unsupported(name, got, "a pair that a layer can be planned with"));
        }
    };
    let repacked = with_conv!(&plan, |conv| conv.was_repacked());
    Ok((plan.into(), repacked))
}

fn load_block(bytes: &[u8], element: Type, backend: Backend) -> Result<(Fused, bool)> {
    let fused = match element {
        Type::F32 => Fused::F32(Block::load_on(bytes, backend)?),
        Type::F16 => Fused::F16(Block::load_on(bytes, backend)?),
        Type::U8 => Fused::U8(Block::load_on(bytes, backend)?),
        Type::I8 => Fused::I8(Block::load_on(bytes, backend)?),
        other => return Err(Failure::unsupported("type", other, "F32, F16, U8 or I8 in a block")),
    };
    let repacked = with_block!(&fused, |block| block.was_repacked());
    Ok((fused, repacked))
}

/// The body of a loading entry point. `load` also tells whether it repacked.
unsafe fn give_loaded<T>(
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
        let len = with_conv!(&handle("conv", conv)?.plan, |conv| conv.saved_len());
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
        Ok(with_conv!(&handle("conv", conv)?.plan, |conv| conv.save_into(data))?)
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
    block: *const Fused,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let len = with_block!(handle("block", block)?, |block| block.saved_len());
        call.out("bytes", bytes).map(|bytes| bytes.set(len))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_save(
    block: *const Fused,
    data: *mut c_void,
    bytes: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let data = call.slice_mut("data", data.cast(), bytes)?;
        Ok(with_block!(handle("block", block)?, |block| block.save_into(data))?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_load(
    data: *const c_void,
    bytes: usize,
    element: i32,
    backend: *const c_char,
    repacked: *mut i32,
    block: *mut *mut Fused,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        give_loaded(call, (data, bytes), (backend, repacked), ("block", block), |data, backend| {
            load_block(data, TYPES.get("type", element)?, backend)
        })
    })
}
