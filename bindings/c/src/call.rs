//! Turns the caller's pointers into references, after checking all that can be checked.
//!
//! Every `unsafe fn` here asks the same of its caller: a pointer that is not null points to what
//! its type and length say, and no other thread changes that until the entry point returns.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::path::Path;
use std::{ptr, slice};

use crate::status::{Failure, Result, enter};

/// Only a model's run can have more arrays than this until it is sealed. A fixed list keeps the
/// other runs from allocating.
const MOST_ARRAYS: usize = 8;

/// The memory that one call has borrowed. What it writes may overlap nothing else.
pub(crate) struct Call {
    loans: [Loan; MOST_ARRAYS],
    count: usize,
    further_loans: Vec<Loan>,
    is_sealed: bool,
}

#[derive(Default)]
struct Loan {
    name: &'static str,
    addresses: Range<usize>,
    written: bool,
}

/// A checked place for a result, which need not be initialized.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) fn set(&self, value: T) {
        // SAFETY: `Call::out` checked the pointer, and that nothing else in the call covers it.
        unsafe { self.0.write(value) }
    }
}

impl<T> Out<*mut T> {
    /// Gives the caller a new handle, for [`destroy`] to take back.
    pub(crate) fn give(self, object: T) {
        self.set(Box::into_raw(Box::new(object)));
    }
}

impl Call {
    pub(crate) fn new() -> Self {
        Self { loans: Default::default(), count: 0, further_loans: Vec::new(), is_sealed: false }
    }

    /// Says that nothing more will be borrowed for writing. Any number of arrays can then be read,
    /// since they need only be checked and not remembered.
    pub(crate) fn seal(&mut self) {
        self.is_sealed = true;
    }

    /// An array to read. An empty one may be null.
    pub(crate) unsafe fn slice<'a, T>(
        &mut self,
        name: &'static str,
        data: *const T,
        len: usize,
    ) -> Result<&'a [T]> {
        if len == 0 {
            return Ok(&[]);
        }
        self.borrow(name, data, len, false)?;
        // SAFETY: it is not null, is aligned, fits in memory, and this call does not write to it.
        Ok(unsafe { slice::from_raw_parts(data, len) })
    }

    /// As [`Self::slice`], but null with a length of 0 means that there is none.
    pub(crate) unsafe fn optional_slice<'a, T>(
        &mut self,
        name: &'static str,
        data: *const T,
        len: usize,
    ) -> Result<Option<&'a [T]>> {
        // SAFETY: the caller promises the same.
        (!data.is_null() || len > 0).then(|| unsafe { self.slice(name, data, len) }).transpose()
    }

    /// An array to write. An empty one may be null.
    pub(crate) unsafe fn slice_mut<'a, T>(
        &mut self,
        name: &'static str,
        data: *mut T,
        len: usize,
    ) -> Result<&'a mut [T]> {
        if len == 0 {
            return Ok(&mut []);
        }
        self.borrow(name, data, len, true)?;
        // SAFETY: it is not null, is aligned, fits in memory, and this call has no other view.
        Ok(unsafe { slice::from_raw_parts_mut(data, len) })
    }

    pub(crate) unsafe fn out<T>(&mut self, name: &'static str, place: *mut T) -> Result<Out<T>> {
        self.borrow(name, place, 1, true)?;
        Ok(Out(place))
    }

    /// The place for a new handle, which holds null until [`Out::give`].
    pub(crate) unsafe fn out_handle<T>(
        &mut self,
        name: &'static str,
        place: *mut *mut T,
    ) -> Result<Out<*mut T>> {
        // SAFETY: the caller promises the same.
        let out = unsafe { self.out(name, place) }?;
        out.set(ptr::null_mut());
        Ok(out)
    }

    fn borrow<T>(
        &mut self,
        name: &'static str,
        data: *const T,
        len: usize,
        written: bool,
    ) -> Result<()> {
        check_pointer(name, data)?;
        let start = data.addr();
        let bytes = len.checked_mul(size_of::<T>()).and_then(|bytes| isize::try_from(bytes).ok());
        let end = bytes.and_then(|bytes| start.checked_add_signed(bytes)).ok_or_else(|| {
            Failure::argument(format_args!("the length of {name}"), len, "one that fits in memory")
        })?;
        let loans = self.loans[..self.count].iter().chain(&self.further_loans);
        for Loan { name: other, addresses, written: other_written } in loans {
            if (written || *other_written) && start < addresses.end && addresses.start < end {
                let got = format_args!("at {start:#x}..{end:#x}");
                let Range { start, end } = addresses;
                let needed =
                    format_args!("apart from {other}, which overlaps it at {start:#x}..{end:#x}");
                return Err(Failure::argument(name, got, needed));
            }
        }
        assert!(!(written && self.is_sealed), "{name} is borrowed too late");
        if !self.is_sealed {
            let loan = Loan { name, addresses: start..end, written };
            match self.loans.get_mut(self.count) {
                Some(place) => (*place, self.count) = (loan, self.count + 1),
                None => self.further_loans.push(loan),
            }
        }
        Ok(())
    }
}

pub(crate) fn check_pointer<T>(name: &str, pointer: *const T) -> Result<()> {
    if pointer.is_null() {
        return Err(Failure::argument(name, "NULL", "a valid pointer"));
    }
    if !pointer.is_aligned() {
        let needed = format_args!("aligned to {} bytes", align_of::<T>());
        return Err(Failure::argument(name, format_args!("{pointer:p}"), needed));
    }
    Ok(())
}

/// A copy of a struct that never grows.
pub(crate) unsafe fn read<T: Copy>(name: &str, pointer: *const T) -> Result<T> {
    // SAFETY: the caller promises the same.
    unsafe { handle(name, pointer) }.copied()
}

pub(crate) unsafe fn handle<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    check_pointer(name, pointer)?;
    // SAFETY: it is not null, so the caller promises that it is live.
    Ok(unsafe { &*pointer })
}

pub(crate) unsafe fn handle_mut<'a, T>(name: &str, pointer: *mut T) -> Result<&'a mut T> {
    check_pointer(name, pointer)?;
    // SAFETY: it is not null, so the caller promises that it is live and in no other call.
    Ok(unsafe { &mut *pointer })
}

/// The whole of a destroying entry point. Null is ignored.
pub(crate) unsafe fn destroy<T>(pointer: *mut T) {
    enter(|_| {
        if !pointer.is_null() {
            check_pointer("the handle", pointer)?;
            // SAFETY: a handle comes from `Out::give`, and the caller is done with it.
            drop(unsafe { Box::from_raw(pointer) });
        }
        Ok(())
    });
}

pub(crate) unsafe fn string<'a>(name: &str, pointer: *const c_char) -> Result<&'a CStr> {
    check_pointer(name, pointer)?;
    // SAFETY: it is not null, so the caller promises that it ends in a zero byte.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller promises the same.
    let bytes = unsafe { string(name, pointer) }?;
    bytes.to_str().map_err(|_| Failure::argument(name, format_args!("{bytes:?}"), "UTF-8"))
}

pub(crate) unsafe fn file_name<'a>(name: &str, path: *const c_char) -> Result<&'a Path> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let path = unsafe { string(name, path) }?;
    #[cfg(unix)]
    let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes());
    #[cfg(not(unix))]
    let path =
        path.to_str().map_err(|_| Failure::argument(name, path.to_string_lossy(), "UTF-8"))?;
    Ok(Path::new(path))
}
