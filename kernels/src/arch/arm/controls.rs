//! The floating-point controls and status flags.

use core::arch::asm;

/// FPSCR, without the result of the latest comparison.
pub(crate) type State = u32;

const COMPARISON: State = 0xf000_0000;
const STATUS_FLAGS: State = 0x0800_009f;

pub(crate) fn with_default_controls(state: State) -> State {
    state & STATUS_FLAGS
}

pub(crate) fn read() -> State {
    let state: State;
    // SAFETY: the target has floating-point registers, and this one is readable in user mode.
    unsafe { asm!("vmrs {}, fpscr", out(reg) state, options(nostack)) };
    state & !COMPARISON
}

pub(crate) fn write(state: State) {
    // Writing FPSCR drains the pipeline.
    if state != read() {
        // SAFETY: the controls are either the defaults or what the thread came with.
        unsafe { asm!("vmsr fpscr, {}", in(reg) state, options(nostack)) };
    }
}
