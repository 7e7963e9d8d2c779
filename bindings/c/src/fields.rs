//! Structs that can grow, and the integers in them that stand for choices.

use std::fmt::{Debug, Display};
use std::{mem, ptr, slice};

use crate::call::{Call, check_pointer};
use crate::status::{Failure, Result};

/// A larger `size` was never set, and following it would leave the struct.
const LARGEST_SIZE: usize = 1024;

/// A struct that begins with its size in the caller's header.
///
/// New fields go at the end and leave no padding, and zero in them means what their absence did.
///
/// # Safety
///
/// It is `repr(C)`, begins with a `usize`, has no padding, and any bits are valid in it.
pub(crate) unsafe trait Growable: Copy {
    /// Its size in the release that introduced it.
    const FIRST_SIZE: usize;
}

/// Implements [`Growable`], given the last field of the first release. That never changes.
macro_rules! growable {
    ($type:ty, first ended with $field:ident: $field_type:ty) => {
        // SAFETY: its fields are numbers and nullable pointers, and `header.rs` checks its layout.
        unsafe impl $crate::fields::Growable for $type {
            const FIRST_SIZE: usize =
                std::mem::offset_of!($type, $field) + size_of::<$field_type>();
        }
    };
}
pub(crate) use growable;

unsafe fn size_of_callers<T: Growable>(name: &str, pointer: *const T) -> Result<usize> {
    check_pointer(name, pointer)?;
    // SAFETY: every release's struct begins with its size.
    let size = unsafe { pointer.cast::<usize>().read() };
    if (T::FIRST_SIZE..=LARGEST_SIZE).contains(&size) && size.is_multiple_of(size_of::<u32>()) {
        return Ok(size);
    }
    let needed = format_args!("the struct's sizeof, which is {} in this release", size_of::<T>());
    Err(Failure::argument(format_args!("{name}.size"), size, needed))
}

/// A copy of the caller's struct, with zeros for the fields that an older header lacks.
///
/// # Safety
///
/// `pointer` is null, or points to as many bytes as its first field says.
pub(crate) unsafe fn load<T: Growable>(name: &str, pointer: *const T) -> Result<T> {
    // SAFETY: the caller promises that many bytes.
    let bytes = unsafe { slice::from_raw_parts(pointer.cast(), size_of_callers(name, pointer)?) };
    let (known, newer): (&[u8], _) = bytes.split_at(bytes.len().min(size_of::<T>()));
    if let Some(index) = newer.iter().position(|&byte| byte != 0) {
        let name = format_args!("byte {} of {name}", known.len() + index);
        let needed = "0, since its field is newer than this library";
        return Err(Failure::unsupported(name, newer[index], needed));
    }
    // SAFETY: any bits are a valid `T`, and `known` is no longer than one.
    unsafe {
        let mut value = mem::zeroed::<T>();
        ptr::copy_nonoverlapping(known.as_ptr(), (&raw mut value).cast(), known.len());
        Ok(value)
    }
}

/// Fills in the caller's struct, all but its size, with zeros in the fields of a newer header.
///
/// # Safety
///
/// As for [`load`].
pub(crate) unsafe fn store<T: Growable>(
    call: &mut Call,
    name: &'static str,
    pointer: *mut T,
    value: T,
) -> Result<()> {
    // SAFETY: the caller promises that many bytes, and a `T` has no padding.
    let (target, source) = unsafe {
        let target = call.slice_mut(name, pointer.cast::<u8>(), size_of_callers(name, pointer)?)?;
        (target, slice::from_raw_parts((&raw const value).cast::<u8>(), size_of::<T>()))
    };
    for (index, byte) in target.iter_mut().enumerate().skip(size_of::<usize>()) {
        *byte = source.get(index).copied().unwrap_or(0);
    }
    Ok(())
}

/// The constants of an enumeration: their names in the header, their values, and their meanings.
pub(crate) struct Choices<T: 'static>(pub(crate) &'static [(&'static str, i32, T)]);

impl<T: Copy> Choices<T> {
    pub(crate) fn get(&self, name: impl Display, code: i32) -> Result<T> {
        self.0.iter().find(|choice| choice.1 == code).map(|choice| choice.2).ok_or_else(|| {
            let all: Vec<_> =
                self.0.iter().map(|(name, code, _)| format!("{name} ({code})")).collect();
            Failure::argument(name, code, format_args!("one of {}", all.join(", ")))
        })
    }
}

impl<T: PartialEq> Choices<T> {
    /// The name and the value of the constant that means `meaning`.
    pub(crate) fn of(&self, meaning: T) -> (&'static str, i32) {
        let choice = self.0.iter().find(|choice| choice.2 == meaning);
        choice.map(|choice| (choice.0, choice.1)).expect("every meaning has a constant")
    }
}

pub(crate) fn entry<T>(list: &[T], index: usize) -> Result<&T> {
    list.get(index)
        .ok_or_else(|| Failure::argument("index", index, format_args!("less than {}", list.len())))
}

pub(crate) fn flag(name: &str, value: i32) -> Result<bool> {
    match value {
        0 | 1 => Ok(value == 1),
        _ => Err(Failure::argument(name, value, "0 or 1")),
    }
}

/// Refuses a value that would be ignored: it is a mistake today, and may get a meaning later.
pub(crate) fn unused<T: Debug + Default + PartialEq>(
    name: &str,
    value: T,
    why: &str,
) -> Result<()> {
    if value == T::default() {
        return Ok(());
    }
    Err(Failure::argument(name, format_args!("{value:?}"), format_args!("0 {why}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Grown {
        size: usize,
        old: usize,
        new: usize,
    }
    growable!(Grown, first ended with old: usize);

    #[test]
    fn an_older_caller_has_only_its_own_fields_read_and_written() {
        let size = 2 * size_of::<usize>();
        let mut caller = Grown { size, old: 1, new: 99 };
        // SAFETY: the struct is longer than it says.
        unsafe {
            assert_eq!(load("it", &raw const caller).unwrap(), Grown { size, old: 1, new: 0 });
            store(&mut Call::new(), "it", &raw mut caller, Grown { size: 0, old: 2, new: 3 })
                .unwrap();
        }
        assert_eq!(caller, Grown { size, old: 2, new: 99 });
    }
}
