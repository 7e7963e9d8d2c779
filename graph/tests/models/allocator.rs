//! An allocator that measures each thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// A larger allocation is counted but refused, so that a failing test spares the machine.
const LARGEST: usize = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    pub(crate) allocations: usize,
    /// In bytes.
    pub(crate) peak: isize,
    held: isize,
}

const NONE: Usage = Usage { allocations: 0, peak: 0, held: 0 };

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(NONE) };
}

/// Whether it is granted.
fn count(layout: Layout) -> bool {
    let Usage { allocations, peak, held } = USAGE.get();
    let held = held.saturating_add_unsigned(layout.size());
    USAGE.set(Usage { allocations: allocations + 1, peak: peak.max(held), held });
    layout.size() <= LARGEST
}

struct Counting;

// SAFETY: every call goes to the system's allocator, or fails.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller.
        if count(layout) { unsafe { System.alloc(layout) } } else { ptr::null_mut() }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller.
        if count(layout) { unsafe { System.alloc_zeroed(layout) } } else { ptr::null_mut() }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let usage = USAGE.get();
        USAGE.set(Usage { held: usage.held.saturating_sub_unsigned(layout.size()), ..usage });
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub(crate) fn measured<T>(work: impl FnOnce() -> T) -> (T, Usage) {
    USAGE.set(NONE);
    (work(), USAGE.get())
}
