//! Buffers that touch an inaccessible page, so that a stray access ends the test.

use std::ops::{Deref, DerefMut};

/// Which end of a buffer touches the page.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Edge {
    Start,
    End,
}

/// A copy of a slice between two inaccessible pages, touching one of them.
#[cfg(unix)]
pub(crate) struct Guarded<T> {
    mapping: *mut libc::c_void,
    mapped: usize,
    values: *mut [T],
}

#[cfg(unix)]
impl<T: Copy> Guarded<T> {
    pub(crate) fn new(values: &[T], edge: Edge) -> Self {
        use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};
        // SAFETY: the values go inside the part of a fresh mapping that is made accessible.
        unsafe {
            let page = usize::try_from(libc::sysconf(libc::_SC_PAGESIZE)).unwrap();
            let (bytes, null) = (size_of_val(values), std::ptr::null_mut());
            let open = bytes.max(1).next_multiple_of(page);
            let mapped = open + 2 * page;
            let mapping = libc::mmap(null, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            assert_ne!(mapping, MAP_FAILED);
            assert_eq!(libc::mprotect(mapping.byte_add(page), open, PROT_READ | PROT_WRITE), 0);
            let offset = match edge {
                Edge::Start => page,
                Edge::End => page + open - bytes,
            };
            let first = mapping.byte_add(offset).cast::<T>();
            first.copy_from_nonoverlapping(values.as_ptr(), values.len());
            Self {
                mapping,
                mapped,
                values: std::ptr::slice_from_raw_parts_mut(first, values.len()),
            }
        }
    }
}

#[cfg(unix)]
impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no borrow of it is left.
        unsafe { libc::munmap(self.mapping, self.mapped) };
    }
}

/// Without `mmap`, a plain copy.
#[cfg(not(unix))]
pub(crate) struct Guarded<T> {
    values: *mut [T],
    _owner: Vec<T>,
}

#[cfg(not(unix))]
impl<T: Copy> Guarded<T> {
    pub(crate) fn new(values: &[T], _: Edge) -> Self {
        let mut owner = values.to_vec();
        Self { values: owner.as_mut_slice(), _owner: owner }
    }
}

impl<T> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the values are initialized, and live as long as `self`.
        unsafe { &*self.values }
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above, and `self` is borrowed exclusively.
        unsafe { &mut *self.values }
    }
}
