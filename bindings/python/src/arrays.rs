//! Arrays that cross the border, in either direction without a copy.

use std::slice;

use isolane_graph::{ArrayBuf, ArrayView, Type};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// NumPy's kind and size of each type.
const CODES: [(Type, &str); 12] = [
    (Type::Bool, "b1"),
    (Type::U8, "u1"),
    (Type::I8, "i1"),
    (Type::U16, "u2"),
    (Type::I16, "i2"),
    (Type::U32, "u4"),
    (Type::I32, "i4"),
    (Type::U64, "u8"),
    (Type::I64, "i8"),
    (Type::F16, "f2"),
    (Type::F32, "f4"),
    (Type::F64, "f8"),
];

pub(crate) fn code_of(element: Type) -> PyResult<&'static str> {
    let found = CODES.iter().find(|(known, _)| *known == element).map(|(_, code)| *code);
    found.ok_or_else(|| PyTypeError::new_err(format!("NumPy lacks the type {element}")))
}

/// An array of Python's, which can be neither freed nor resized while this lives.
pub(crate) struct Lent {
    pub(crate) name: String,
    element: Type,
    shape: Vec<usize>,
    bytes: PyBuffer<u8>,
}

impl Lent {
    pub(crate) fn all(arrays: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<Self>> {
        arrays.iter().map(Self::new).collect()
    }

    fn new(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (name, code, shape, bytes): (String, String, _, PyBuffer<u8>) = array.extract()?;
        match CODES.iter().find(|(_, known)| *known == code) {
            Some(&(element, _)) if bytes.is_c_contiguous() => {
                Ok(Self { name, element, shape, bytes })
            }
            _ => Err(PyTypeError::new_err(format!("input `{name}` is no dense array of numbers"))),
        }
    }

    pub(crate) fn view(&self) -> PyResult<ArrayView<'_>> {
        let bytes = match self.bytes.len_bytes() {
            0 => &[],
            // SAFETY: the buffer is contiguous, and held for as long as `self`. As for NumPy's own
            // functions that release the GIL, callers must not write to it meanwhile.
            len => unsafe { slice::from_raw_parts(self.bytes.buf_ptr().cast::<u8>(), len) },
        };
        ArrayView::from_bytes(bytes, self.element, &self.shape)
            .map_err(|error| PyValueError::new_err(format!("input `{}`: {error}", self.name)))
    }
}

/// What owns an array's memory, its address, its type and its shape.
pub(crate) type Given<'py> = (Bound<'py, PyCapsule>, usize, &'static str, Vec<usize>);

pub(crate) fn give(py: Python<'_>, array: ArrayBuf) -> PyResult<Given<'_>> {
    let (code, shape) = (code_of(array.element_type())?, array.shape().to_vec());
    let mut array = Box::new(array);
    let address = array.bytes_mut().as_mut_ptr().expose_provenance();
    Ok((PyCapsule::new_with_value(py, array, c"isolane.Output")?, address, code, shape))
}
