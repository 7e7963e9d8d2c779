//! The border: no panic leaves it, and no floating-point setting enters it.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use isolane::{codec, pvp};
use isolane_kernels::float_env;

use crate::call::Call;
use crate::names::in_c;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub(crate) enum Status {
    Ok = 0,
    Argument = 1,
    Unsupported = 2,
    Resources = 3,
    Io = 4,
    Format = 5,
    Internal = 6,
    Limit = 7,
}

#[derive(Debug)]
pub(crate) struct Failure {
    status: Status,
    message: String,
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// Runs the body of an entry point.
pub(crate) fn enter(body: impl FnOnce(&mut Call) -> Result<()>) -> Status {
    let mut body = Some(body);
    guarded(&mut |call| body.take().map_or(Ok(()), |body| body(call)))
}

/// One copy serves every entry point, which keeps the library small.
#[inline(never)]
fn guarded(body: &mut dyn FnMut(&mut Call) -> Result<()>) -> Status {
    let shielded = AssertUnwindSafe(|| float_env::with_defaults(|| body(&mut Call::new())));
    match panic::catch_unwind(shielded) {
        Ok(Ok(())) => Status::Ok,
        Ok(Err(failure)) => failure.report(),
        Err(payload) => Failure::of_panic(payload.as_ref()).report(),
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no zero byte is left")
}

impl Failure {
    pub(crate) fn argument(name: impl Display, got: impl Display, needed: impl Display) -> Self {
        Self::mismatch(&name, &got, &needed)
    }

    #[cold]
    #[inline(never)]
    fn mismatch(name: &dyn Display, got: &dyn Display, needed: &dyn Display) -> Self {
        let message = format!("{name} is {got}, but must be {needed}");
        Self { status: Status::Argument, message }
    }

    pub(crate) fn unsupported(name: impl Display, got: impl Display, needed: impl Display) -> Self {
        Self { status: Status::Unsupported, ..Self::argument(name, got, needed) }
    }

    pub(crate) fn about<E: Into<Self>>(name: &str) -> impl Fn(E) -> Self {
        move |error| error.into().prefixed(name)
    }

    pub(crate) fn about_entry<E: Into<Self>>(list: &str, index: usize) -> impl Fn(E) -> Self {
        move |error| error.into().prefixed(&format!("{list}[{index}]"))
    }

    #[cold]
    #[inline(never)]
    fn prefixed(self, name: &str) -> Self {
        Self { message: format!("{name}: {}", self.message), ..self }
    }

    fn of_panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Self { status: Status::Internal, message: format!("a bug in isolane: {text}") }
    }

    fn report(self) -> Status {
        // A thread that is exiting may have lost its variable. It still gets the status.
        let _ = LAST_ERROR.try_with(|last| last.replace(Some(c_string(&self.message))));
        self.status
    }
}

impl From<isolane::Error> for Failure {
    #[cold]
    fn from(error: isolane::Error) -> Self {
        use isolane::Error;
        let status = match error {
            Error::OutOfMemory { .. } | Error::Spawn { .. } => Status::Resources,
            Error::Unsupported { .. } => {
                return Self { status: Status::Unsupported, message: in_c(&error.to_string()) };
            }
            Error::Backend { .. } => Status::Unsupported,
            Error::Damaged { .. } | Error::NewerFormat { .. } | Error::SavedType { .. } => {
                Status::Format
            }
            _ => Status::Argument,
        };
        Self { status, message: error.to_string() }
    }
}

impl From<isolane_graph::Error> for Failure {
    #[cold]
    fn from(error: isolane_graph::Error) -> Self {
        use isolane_graph::ErrorKind;
        let status = match error.kind() {
            ErrorKind::Io => Status::Io,
            ErrorKind::Damaged => Status::Format,
            ErrorKind::Unsupported => Status::Unsupported,
            ErrorKind::Limit => Status::Limit,
            ErrorKind::OutOfMemory => Status::Resources,
            _ => Status::Argument,
        };
        Self { status, message: error.to_string() }
    }
}

impl From<codec::Error> for Failure {
    #[cold]
    fn from(error: codec::Error) -> Self {
        match error {
            codec::Error::Argument(error) => error.into(),
            _ => Self { status: Status::Argument, message: error.to_string() },
        }
    }
}

impl From<pvp::Error> for Failure {
    #[cold]
    fn from(error: pvp::Error) -> Self {
        use pvp::Error;
        let status = match error {
            Error::Argument(error) => return error.into(),
            Error::ReadOnly { path, .. } => {
                let needed = "opened with ISOLANE_PVP_EDIT or ISOLANE_PVP_EDIT_COPY to be changed";
                return Self::argument(path.display(), "open for reading", needed);
            }
            Error::Io { .. } => Status::Io,
            Error::MixedAxes { .. } => Status::Unsupported,
            Error::NotWeights { .. }
            | Error::Truncated { .. }
            | Error::Leftover { .. }
            | Error::Header { .. }
            | Error::TornTail { .. }
            | Error::Range { .. } => Status::Format,
            _ => Status::Argument,
        };
        Self { status, message: error.to_string() }
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn isolane_last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|text| text.as_ptr()));
    message.ok().flatten().unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(enter(|_| panic!("tile {}", std::hint::black_box(0))), Status::Internal);
        assert_eq!(LAST_ERROR.take().as_deref(), Some(c"a bug in isolane: tile 0"));
    }
}
