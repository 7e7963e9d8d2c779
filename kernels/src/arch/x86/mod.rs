//! The back ends for x86-64.

mod avx;
mod avx2;
mod avx512;
mod avx512_amx;
mod avx512_vnni;
mod avx_vnni;
pub(super) mod controls;
pub mod cpu;
mod fma;
mod hints;
#[cfg(sanitized)]
mod matrix_model;
mod pairs;
mod sse2;

use super::table::Kernels;

pub(super) static TABLES: &[&Kernels] = &[
    &avx512_amx::KERNELS,
    &avx512_vnni::KERNELS,
    &avx512::KERNELS,
    #[cfg(sanitized)]
    &matrix_model::KERNELS,
    &avx_vnni::KERNELS,
    &avx2::KERNELS,
    &fma::KERNELS,
    &avx::KERNELS,
    &sse2::KERNELS,
];
