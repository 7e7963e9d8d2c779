//! The `portable` back end: exact on any CPU, with or without a fused multiply-add.
//!
//! It has a *form* for each kind of arithmetic. The one here needs no more than the target promises,
//! and an architecture's folder may add others, for what it detects.

#[macro_use]
mod form;

#[cfg_attr(
    all(
        feature = "std",
        any(
            target_arch = "aarch64",
            target_arch = "powerpc64",
            target_arch = "s390x",
            all(target_arch = "riscv64", target_os = "linux"),
        ),
    ),
    path = "baseline_fused.rs"
)]
mod baseline;
mod double;
mod elementary;
pub(super) mod fused;
pub(super) mod gemm;
pub(super) mod shared;
pub(super) mod soft;
pub(super) mod vector;

use super::table::Kernels;
use super::tuning::Tuning;
use crate::ops::gemm::TileSizes;

pub(super) const KERNELS: Kernels = baseline::KERNELS;

pub(super) const TUNING: Tuning = Tuning::UNMEASURED;

/// Software FMA is bound by arithmetic, so a few small tiles suffice. No others were timed.
pub(super) const SOFT_TILES: TileSizes = TileSizes { rows: &[3, 2, 1], usual_vectors: 2 };

/// They fit in 16 registers of four lanes, and in 32 of one lane if a vector is two of those.
pub(super) const FUSED_TILES: TileSizes = TileSizes { rows: &[4, 4, 3], usual_vectors: 2 };
