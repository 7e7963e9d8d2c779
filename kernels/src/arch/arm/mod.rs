//! The forms of `portable` for 32-bit Arm with hardware floating point.
//!
//! Its NEON always flushes subnormals to zero, so only scalar instructions are exact.

pub(super) mod controls;
pub mod cpu;
mod pairs;
mod vfp4;

use super::portable;
use super::table::Kernels;

pub(super) static TABLES: &[&Kernels] = &[&vfp4::VFP4, &portable::KERNELS];
