//! Failures, which cross the border as the runtime's statuses.

use std::ffi::CString;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use isolane_graph::ErrorKind;
use ort_sys::{OrtErrorCode, OrtStatusPtr};

use super::{function, text};

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    code: OrtErrorCode,
    message: String,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { code: OrtErrorCode::ORT_FAIL, message: message.to_string() }
    }

    pub(crate) fn argument(message: impl Display) -> Self {
        Self { code: OrtErrorCode::ORT_INVALID_ARGUMENT, ..Self::new(message) }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// None is `ORT_EP_FAIL`, after which Python's runtime would go on without the plug-in.
impl From<isolane_graph::Error> for Failure {
    fn from(error: isolane_graph::Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid => Self::argument(error),
            _ => Self::new(error),
        }
    }
}

pub(super) fn c_message(message: impl Display) -> CString {
    CString::new(format!("isolane: {message}").replace('\0', "\\0")).unwrap_or_default()
}

/// # Safety
///
/// The runtime must have just returned the status, which this frees.
pub(crate) unsafe fn check(status: OrtStatusPtr) -> Result<()> {
    if status.0.is_null() {
        return Ok(());
    }
    // SAFETY: the status is live until it is released, and its message is copied before.
    unsafe {
        let message = text(function!(GetErrorMessage)(status.0));
        function!(ReleaseStatus)(status.0);
        Err(Failure::new(message))
    }
}

/// Calls a function whose last parameter receives a number, a flag or a pointer, and gives that.
macro_rules! get {
    ($name:ident($($argument:expr),*)) => {{
        let mut result = std::mem::zeroed();
        let status = $crate::runtime::function!($name)($($argument,)* &raw mut result);
        $crate::runtime::check(status).map(|()| result)
    }};
}

/// The same for an enumeration, as a number: a newer runtime may have more variants than Rust's type.
macro_rules! get_code {
    ($name:ident($($argument:expr),*)) => {{
        let mut code = 0_i32;
        let status = $crate::runtime::function!($name)($($argument,)* (&raw mut code).cast());
        $crate::runtime::check(status).map(|()| code)
    }};
}

pub(crate) use {get, get_code};

/// Runs the body of a callback, so that no panic reaches the runtime.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> OrtStatusPtr {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Failure::new(format_args!("internal error: {cause}")))
    });
    match outcome {
        Ok(()) => OrtStatusPtr(ptr::null_mut()),
        // SAFETY: the runtime copies the message.
        Err(failure) => unsafe {
            function!(CreateStatus)(failure.code, c_message(&failure).as_ptr())
        },
    }
}
