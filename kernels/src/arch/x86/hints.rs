//! The hints that all the vectors of x86 share.

use core::arch::asm;
use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

#[cfg_attr(optimized, inline(always))]
pub(super) fn prefetch(address: *const u8) {
    // SAFETY: SSE is part of the target, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// A jump that does nothing. Without a second taken branch, a loop that runs only a few times can
/// be 8% slower on Zen 3, depending on its address. The time goes at its exit, as if that were
/// mispredicted.
#[cfg_attr(optimized, inline(always))]
pub(super) fn taken_branch() {
    // SAFETY: it continues at the end of the template, and changes nothing.
    unsafe { asm!("jmp 2f", "int3", "2:", options(nomem, nostack, preserves_flags)) }
}
