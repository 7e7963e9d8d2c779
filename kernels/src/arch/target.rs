//! The architecture of a target that has no folder. Each folder has these same items.

use super::portable;
use super::table::Kernels;
pub(super) use super::unknown::controls;

/// The fastest first. The last one runs on every CPU.
pub(super) static TABLES: &[&Kernels] = &[&portable::KERNELS];

/// What the CPU can do.
pub mod cpu {
    pub use crate::arch::unknown::{caches, core};

    /// The features that matter to kernels on this architecture, by their Rust names.
    pub const FEATURES: &[&str] = &[];

    /// Whether the CPU has `feature`. A name outside [`FEATURES`] counts as absent.
    pub fn has(_feature: &str) -> bool {
        false
    }
}
