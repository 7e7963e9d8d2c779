//! Loading, describing and saving a model.

use std::ffi::{c_char, c_void};

use super::options::{NUMERICS, RawOptions, read_options};
use super::port::{DescribedPort, RawPort};
use crate::backend;
use crate::call::{destroy, file_name, handle};
use crate::fields::{entry, growable, store};
use crate::status::{Failure, Status, enter};

pub(crate) struct Model {
    pub(super) planned: isolane_graph::Model,
    inputs: Vec<DescribedPort>,
    outputs: Vec<DescribedPort>,
}

impl From<isolane_graph::Model> for Model {
    fn from(planned: isolane_graph::Model) -> Self {
        let inputs = planned.inputs().map(DescribedPort::new).collect();
        let outputs = planned.outputs().map(DescribedPort::new).collect();
        Self { planned, inputs, outputs }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct ModelInfo {
    pub(crate) size: usize,
    pub(crate) backend: *const c_char,
    pub(crate) input_count: usize,
    pub(crate) output_count: usize,
    pub(crate) numerics: i32,
    pub(crate) reserved: i32,
}
growable!(ModelInfo, first ended with reserved: i32);

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_open(
    path: *const c_char,
    options: *const RawOptions,
    model: *mut *mut Model,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let model = call.out_handle("model", model)?;
        let (path, options) = (file_name("path", path)?, read_options(call, options)?);
        model.give(isolane_graph::Model::open(path, &options)?.into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_load(
    data: *const c_void,
    bytes: usize,
    options: *const RawOptions,
    model: *mut *mut Model,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let model = call.out_handle("model", model)?;
        let data = call.slice("data", data.cast(), bytes)?;
        model.give(isolane_graph::Model::from_bytes(data, &read_options(call, options)?)?.into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_destroy(model: *mut Model) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(model) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_get_info(
    model: *const Model,
    info: *mut ModelInfo,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let Model { planned, inputs, outputs } = handle("model", model)?;
        let found = ModelInfo {
            size: 0,
            backend: backend::name_of(planned.backend()),
            input_count: inputs.len(),
            output_count: outputs.len(),
            numerics: NUMERICS.of(planned.numerics()).1,
            reserved: 0,
        };
        store(call, "info", info, found)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_get_input(
    model: *const Model,
    index: usize,
    port: *mut RawPort,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        store(call, "port", port, entry(&handle("model", model)?.inputs, index)?.lend())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_get_output(
    model: *const Model,
    index: usize,
    port: *mut RawPort,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        store(call, "port", port, entry(&handle("model", model)?.outputs, index)?.lend())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_saved_bytes(
    model: *const Model,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        call.out("bytes", bytes)?.set(handle("model", model)?.planned.save()?.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_save(
    model: *const Model,
    data: *mut c_void,
    bytes: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let data = call.slice_mut("data", data.cast(), bytes)?;
        let saved = handle("model", model)?.planned.save()?;
        if bytes != saved.len() {
            return Err(Failure::argument("bytes", bytes, saved.len()));
        }
        data.copy_from_slice(&saved);
        Ok(())
    })
}
