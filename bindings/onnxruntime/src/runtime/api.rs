//! The runtime's table of functions.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::{ptr, slice};

use ort_sys::{OrtApi, OrtApiBase};

use super::abi;

/// Never a reference, since the table of version 23 is shorter than this type.
pub(crate) static TABLE: AtomicPtr<OrtApi> = AtomicPtr::new(ptr::null_mut());
static MINOR_VERSION: AtomicU32 = AtomicU32::new(0);

/// Must succeed before anything else here is used. Fails if the runtime is too old.
///
/// # Safety
///
/// `base` must be the runtime's, which must stay loaded while we are called.
pub(crate) unsafe fn connect(base: *const OrtApiBase) -> Connection {
    // SAFETY: the caller vouches for `base`, whose version is a static string.
    let (table, version) =
        unsafe { (((*base).GetApi)(abi::VERSION), text(((*base).GetVersionString)())) };
    if table.is_null() {
        return Connection::TooOld;
    }
    match TABLE.compare_exchange(ptr::null_mut(), table.cast_mut(), AcqRel, Acquire) {
        Err(earlier) if !ptr::eq(earlier, table) => Connection::Taken,
        _ => {
            let minor = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
            MINOR_VERSION.store(minor.unwrap_or(abi::VERSION), Relaxed);
            Connection::Made
        }
    }
}

pub(crate) enum Connection {
    Made,
    TooOld,
    /// By another copy of the runtime in this process.
    Taken,
}

/// Such as 23, for 1.23.2.
pub(crate) fn minor_version() -> u32 {
    MINOR_VERSION.load(Relaxed)
}

/// The runtime's function of that name.
macro_rules! function {
    ($name:ident) => {
        (*$crate::runtime::TABLE.load(std::sync::atomic::Ordering::Acquire)).$name
    };
}

pub(crate) use function;

pub(crate) fn provider_api() -> &'static abi::ProviderApi {
    // SAFETY: we are connected, and this table is static too.
    unsafe { &*function!(GetEpApi)().cast() }
}

/// Null gives the empty string.
///
/// # Safety
///
/// Any other pointer must be to a C string.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// # Safety
///
/// As [`slice::from_raw_parts`], but an empty one may be null.
pub(crate) unsafe fn slice_of<'a, T>(first: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller vouches for it.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(first, len) } }
}
