//! What this library and this CPU are.

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use isolane::Backend;

use crate::call::string;
use crate::fields::{entry, growable, store};
use crate::status::{Result, Status, c_string, enter};

pub(crate) const VERSION: u32 = number(env!("CARGO_PKG_VERSION_MAJOR")) * 1_000_000
    + number(env!("CARGO_PKG_VERSION_MINOR")) * 1000
    + number(env!("CARGO_PKG_VERSION_PATCH"));

const fn number(digits: &str) -> u32 {
    match u32::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("a version is made of numbers"),
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct BackendInfo {
    pub(crate) size: usize,
    pub(crate) name: *const c_char,
    pub(crate) features: *const c_char,
    pub(crate) selected: i32,
    pub(crate) software_fma: i32,
}
growable!(BackendInfo, first ended with software_fma: i32);

/// A back end, with strings that last as long as the library.
struct Described {
    backend: Backend,
    name: CString,
    features: CString,
}

static AVAILABLE: LazyLock<Vec<Described>> = LazyLock::new(|| {
    let describe = |backend: Backend| Described {
        backend,
        name: c_string(backend.name()),
        features: c_string(&backend.features().collect::<Vec<_>>().join(",")),
    };
    Backend::available().map(describe).collect()
});

pub(crate) fn name_of(backend: Backend) -> *const c_char {
    let found = AVAILABLE.iter().find(|known| known.backend == backend);
    found.expect("plans use available back ends").name.as_ptr()
}

/// The back end of that name, or the selected one for null.
pub(crate) unsafe fn by_name(name: *const c_char) -> Result<Backend> {
    if name.is_null() {
        return Ok(Backend::selected()?);
    }
    // SAFETY: the caller keeps the header's rules for pointers.
    Ok(Backend::by_name(&unsafe { string("the back end", name) }?.to_string_lossy())?)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn isolane_version() -> u32 {
    VERSION
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_backend_selected(name: *mut *const c_char) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        call.out("name", name)?.set(name_of(Backend::selected()?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_backend_count(count: *mut usize) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe { call.out("count", count) }.map(|count| count.set(AVAILABLE.len())))
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_backend_get_info(
    index: usize,
    info: *mut BackendInfo,
) -> Status {
    enter(|call| {
        let Described { backend, name, features } = entry(&AVAILABLE, index)?;
        let found = BackendInfo {
            size: 0,
            name: name.as_ptr(),
            features: features.as_ptr(),
            selected: (Backend::selected() == Ok(*backend)).into(),
            software_fma: backend.has_software_fma().into(),
        };
        // SAFETY: the caller keeps the header's rules for pointers.
        unsafe { store(call, "info", info, found) }
    })
}
