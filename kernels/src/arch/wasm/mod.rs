//! The back ends for WebAssembly with SIMD.
//!
//! A host rejects a whole module for one instruction that it lacks, so the target's features decide
//! what is built in.

pub mod cpu;
mod elementary;
mod integers;
#[cfg(target_feature = "relaxed-simd")]
mod relaxed;
mod shuffle;
mod unfused;
mod vector;
mod words;

use super::table::Kernels;
pub(super) use super::unknown::controls;

pub(super) static TABLES: &[&Kernels] = &[
    #[cfg(target_feature = "relaxed-simd")]
    &relaxed::KERNELS,
    &unfused::KERNELS,
];
