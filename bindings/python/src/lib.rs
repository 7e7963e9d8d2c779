//! `isolane._native`: the functions under the Python package. `_native.pyi` has their signatures.

mod arrays;
mod functions;
mod shared_model;

use std::panic::catch_unwind;
use std::ptr;

use isolane_graph::ErrorKind;
use pyo3::exceptions::{PyMemoryError, PyNotImplementedError, PyOSError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

fn exception(error: impl Into<isolane_graph::Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Io => PyOSError::new_err(message),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

static mut DEFINITION: ffi::PyModuleDef = ffi::PyModuleDef {
    m_base: ffi::PyModuleDef_HEAD_INIT,
    m_name: c"isolane._native".as_ptr(),
    m_doc: ptr::null(),
    // It has global state, and so does not support subinterpreters.
    m_size: -1,
    m_methods: ptr::null_mut(),
    m_slots: ptr::null_mut(),
    m_traverse: None,
    m_clear: None,
    m_free: None,
};

/// Makes the module. Returns null if that fails.
///
/// # Safety
///
/// Only Python's importer may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PyInit__native() -> *mut ffi::PyObject {
    let create = |py: Python<'_>| -> PyResult<_> {
        // SAFETY: only the interpreter touches the definition, under the GIL. It returns a new
        // reference, or null with an exception set.
        let module =
            unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyModule_Create(&raw mut DEFINITION)) }?;
        functions::add_all(&module)?;
        Ok(module.into_ptr())
    };
    catch_unwind(|| Python::attach(|py| create(py).map_err(|error| error.restore(py)).ok()))
        .ok()
        .flatten()
        .unwrap_or(ptr::null_mut())
}
