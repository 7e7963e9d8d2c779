//! What an architecture's folder can take over, where it has no way to ask the CPU.

#![allow(dead_code, unreachable_pub, reason = "each architecture takes some of them")]

use super::tuning::Caches;
use crate::ops::gemm::Core;

/// The caches of the core that asks, if the CPU tells a program.
pub fn caches() -> Option<Caches> {
    None
}

/// The pipes of this CPU's family.
pub fn core() -> Core {
    Core::FULL_WIDTH
}

/// The floating-point controls and status flags, which stay as they are.
pub(crate) mod controls {
    #[derive(Clone, Copy)]
    pub(crate) struct State;

    pub(crate) fn with_default_controls(state: State) -> State {
        state
    }

    pub(crate) fn read() -> State {
        State
    }

    pub(crate) fn write(_: State) {}
}
