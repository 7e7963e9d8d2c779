//! The microkernels of [isolane](https://docs.rs/isolane). Internal: nothing here is stable.
//!
//! Each algorithm is written once, over a private vector trait, and instantiated by one table per
//! instruction set. This crate knows nothing of layers, threads, files or allocation.
//!
//! A folder uses only those above it here:
//!
//! | folder | holds |
//! |---|---|
//! | `view` | the checked views and row tables that make a call safe |
//! | `simd` | the vector traits, and the formats that vectors load and store |
//! | `math` | functions of one value, over any vector |
//! | `ops` | each operation's safe interface, and its tiles over any vector |
//! | `arch` | the vectors, tables and tunings of the back ends |
//!
//! Its interface is safe, and rests on three kinds of proof:
//!
//! - a [`Kernels`] value exists only for a CPU that can run them;
//! - a [`Matrix`], [`MatrixMut`] or [`RowTable`] only points at memory that it borrows;
//! - each entry point asserts that those views fit each other before it calls a microkernel.
//!
//! The assertions guard against faults in `isolane`, which turns a user's bad shape into an error
//! long before.

#![no_std]
// A harness for unit tests would compile all the kernels again. `isolane` has their tests.
#![cfg(not(test))]
// Tiles index several register arrays by one constant-bounded counter, which reads as the maths
// does.
#![allow(clippy::needless_range_loop)]
// No architecture uses every generic kernel. Those that only Arm uses say so.
#![cfg_attr(
    not(all(target_arch = "x86_64", target_feature = "sse2")),
    allow(dead_code, unused_imports, unused_macros)
)]

#[cfg(any(feature = "std", test))]
extern crate std;

mod arch;
mod handoff;
mod math;
mod ops;
mod simd;
mod view;

pub use arch::table::Kernels;
pub use arch::{cpu, float_env, tuning};
pub use handoff::Handoff;
pub use ops::epilogue::{Epilogue, Scaling};
pub use ops::{
    codec, compressed, convert, copy as transpose, depthwise, elementwise, fold, gemm, int16,
    interleave as lanes, lines, local, planar, planewise, pool, resample, winograd,
};
pub use simd::CACHE_LINE;
pub use view::{
    AnyMatrix, AnyMatrixMut, Code, Cuts, Divisible, ElementType, Line, MOST_TILES, Matrix,
    MatrixMut, RowTable, Stack, Tile, TileOf, Tiles, unfolded,
};

/// The activations that are more than a clamp.
pub mod curve {
    pub use crate::math::curve::Curve;
}

/// The constants of the functions, which the reference shares.
pub mod functions {
    pub use crate::math::{circular, erf, exp, log, pow, tanh};
}
