//! An allocator that refuses one chosen allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Smaller allocations are never refused. `docs/limits.md` says which those are.
const LARGE: usize = 32 << 10;

thread_local! {
    /// The large allocations that this thread is granted before one is refused.
    static GRANTED: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Refusing;

// SAFETY: every call goes to the system's allocator, or fails.
unsafe impl GlobalAlloc for Refusing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(granted) = GRANTED.get().filter(|_| layout.size() >= LARGE) {
            GRANTED.set(granted.checked_sub(1));
            if granted == 0 {
                return ptr::null_mut();
            }
        }
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Refusing = Refusing;

/// Refuses large allocation `number` of this thread, and tells whether `work` got that far.
pub(crate) fn refusing<T>(number: usize, work: impl FnOnce() -> T) -> (T, bool) {
    GRANTED.set(Some(number));
    (work(), GRANTED.take().is_none())
}

/// Neither counts nor refuses the allocations of `work`.
pub(crate) fn exempt<T>(work: impl FnOnce() -> T) -> T {
    let (granted, result) = (GRANTED.take(), work());
    GRANTED.set(granted);
    result
}
