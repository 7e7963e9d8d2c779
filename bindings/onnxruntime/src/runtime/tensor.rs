//! Tensors, their types, and those of one run.

use std::marker::PhantomData;
use std::ptr;

use isolane_graph::{ArrayBuf, ArrayView, Type};
use ort_sys::{OrtKernelContext, OrtTensorTypeAndShapeInfo, OrtValue};

use super::status::get_code;
use super::{Failure, Result, check, function, get, minor_version, slice_of, text};

/// The type that ONNX numbers so, if isolane has it.
pub(crate) fn element_type(code: i32) -> Option<Type> {
    Some(match code {
        1 => Type::F32,
        2 => Type::U8,
        3 => Type::I8,
        4 => Type::U16,
        5 => Type::I16,
        6 => Type::I32,
        7 => Type::I64,
        9 => Type::Bool,
        10 => Type::F16,
        11 => Type::F64,
        12 => Type::U32,
        13 => Type::U64,
        _ => return None,
    })
}

/// What is known of a tensor before a run.
pub(crate) struct TensorType {
    /// ONNX's number for the type.
    pub(crate) code: i32,
    /// Each length, which is negative if it is open, and its name.
    pub(crate) shape: Option<Vec<(i64, String)>>,
}

impl TensorType {
    /// # Safety
    ///
    /// `info` must be live.
    pub(super) unsafe fn read(info: *const OrtTensorTypeAndShapeInfo) -> Result<Self> {
        // SAFETY: there is room for each name, and `HasShape` is read only from a table that has it.
        unsafe {
            let (code, lengths) = code_and_lengths(info)?;
            let mut names = vec![ptr::null(); lengths.len()];
            check(function!(GetSymbolicDimensions)(info, names.as_mut_ptr(), names.len()))?;
            // Version 23 does not tell a scalar from a tensor of unknown rank.
            let has_shape = !lengths.is_empty()
                || (minor_version() >= 24 && function!(TensorTypeAndShape_HasShape)(info));
            let shape = lengths.into_iter().zip(names.into_iter().map(|name| text(name)));
            Ok(Self { code, shape: has_shape.then(|| shape.collect()) })
        }
    }
}

/// # Safety
///
/// `info` must be live.
unsafe fn code_and_lengths(info: *const OrtTensorTypeAndShapeInfo) -> Result<(i32, Vec<i64>)> {
    // SAFETY: there is room for each length.
    unsafe {
        let mut lengths = vec![0; get!(GetDimensionsCount(info))?];
        check(function!(GetDimensions)(info, lengths.as_mut_ptr(), lengths.len()))?;
        Ok((get_code!(GetTensorElementType(info))?, lengths))
    }
}

/// A view of one of the runtime's tensors.
pub(crate) struct Tensor<'a> {
    pub(crate) code: i32,
    pub(crate) array: ArrayView<'a>,
}

impl Tensor<'_> {
    /// # Safety
    ///
    /// `value` must be null, or stay live and unchanged while the result does.
    pub(super) unsafe fn read(value: *const OrtValue) -> Result<Self> {
        if value.is_null() {
            return Err(Failure::new("a tensor has no value"));
        }
        // SAFETY: the value is live, and `info` is ours to release.
        let (code, lengths) = unsafe {
            let info = get!(GetTensorTypeAndShape(value))?;
            let described = code_and_lengths(info);
            function!(ReleaseTensorTypeAndShapeInfo)(info);
            described?
        };
        let element = element_type(code).ok_or_else(|| {
            Failure::new(format_args!("the type numbered {code} is not supported"))
        })?;
        let shape: Vec<_> =
            lengths.iter().map(|&len| len.try_into().unwrap_or(usize::MAX)).collect();
        // SAFETY: a tensor of numbers has that many bytes there.
        let bytes = unsafe {
            slice_of(get!(GetTensorData(value))?.cast(), get!(GetTensorSizeInBytes(value))?)
        };
        Ok(Self { code, array: ArrayView::from_bytes(bytes, element, &shape)? })
    }
}

/// One run of a fused node.
#[derive(Clone, Copy)]
pub(crate) struct KernelContext<'a>(*mut OrtKernelContext, PhantomData<&'a ()>);

impl<'a> KernelContext<'a> {
    /// # Safety
    ///
    /// It must be dropped before the callback that was given `context` returns.
    pub(crate) unsafe fn new(context: *mut OrtKernelContext) -> Self {
        Self(context, PhantomData)
    }

    pub(crate) fn as_ptr(self) -> *const OrtKernelContext {
        self.0
    }

    pub(crate) fn input(self, index: usize) -> Result<ArrayView<'a>> {
        // SAFETY: inputs last as long as the context.
        unsafe { Ok(Tensor::read(get!(KernelContext_GetInput(self.0, index))?)?.array) }
    }

    pub(crate) fn set_output(self, index: usize, array: &ArrayBuf) -> Result<()> {
        let shape: Vec<_> = array.shape().iter().map(|&len| len as i64).collect();
        let bytes = array.bytes();
        // SAFETY: the context is live, and the copy is made only into a tensor of its size.
        unsafe {
            let value = get!(KernelContext_GetOutput(self.0, index, shape.as_ptr(), shape.len()))?;
            if value.is_null() || get!(GetTensorSizeInBytes(value))? != bytes.len() {
                return Err(Failure::new(format_args!("output {index} has no room for {array:?}")));
            }
            if !bytes.is_empty() {
                let target = get!(GetTensorMutableData(value))?.cast::<u8>();
                target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
        }
        Ok(())
    }
}
