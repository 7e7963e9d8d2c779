//! AVX-512 with Intel's matrix unit, as in Sapphire Rapids. Only the GEMM on bytes differs.
//!
//! Rust has no stable target feature for it, so its instructions are all in assembly. The compiler
//! never touches their registers.

use core::arch::asm;

use super::avx512::vector::F32x16;
use super::avx512_vnni::{self, PAIRS, QUADS};
use crate::arch::table::Kernels;
use crate::ops::gemm::matrix::{self, Destination, Job, MatrixUnit, Sums};
use crate::ops::gemm::{Gemm, IntegerGemm};

kernels! { ["avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"] F32x16;
    kernel!(int8_matrix_gemm(job: Job<'_, '_>) = matrix::multiply::<V, Amx>(job, finish));
    kernel!(finish(sums: &Sums, to: &Destination) = matrix::finish::<V>(sums, to));
}

const MATRICES: IntegerGemm = IntegerGemm {
    gemm: QUADS.gemm.with_matrix_unit(&Gemm::of_matrix_unit(int8_matrix_gemm)),
    ..QUADS
};

pub(super) const KERNELS: Kernels = Kernels {
    tuning: avx512_vnni::KERNELS.tuning,
    ..Kernels { features: FEATURES, ..avx512_vnni::KERNELS }.extended(
        "avx512-amx",
        "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,amx-int8",
        &[MATRICES, PAIRS],
    )
};

/// Tiles 0 to 3 hold the sums, 4 and 5 the inputs, and 6 and 7 the weights.
struct Amx;

/// What `ldtilecfg` reads.
#[repr(C, align(64))]
struct Configuration {
    /// The palette, the row at which an interrupted load resumes, and reserved bytes.
    header: [u8; 16],
    row_bytes: [[u16; 8]; 2],
    rows: [[u8; 8]; 2],
}

impl MatrixUnit for Amx {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn configure(rows: usize, steps: usize) {
        let (rows, chunk_bytes, steps) = (rows as u8, 4 * steps as u16, steps as u8);
        let configuration = Configuration {
            header: 1_u128.to_le_bytes(),
            row_bytes: [[64, 64, 64, 64, chunk_bytes, chunk_bytes, 64, 64], [0; 8]],
            rows: [[rows, rows, rows, rows, rows, rows, steps, steps], [0; 8]],
        };
        // SAFETY: the caller vouches for the unit.
        unsafe {
            asm!("ldtilecfg [{}]", in(reg) &configuration, options(readonly, nostack, preserves_flags));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn release() {
        // SAFETY: the caller vouches for the unit.
        unsafe { asm!("tilerelease", options(nomem, nostack, preserves_flags)) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn clear<const BAND: usize, const VECTOR: usize>() {
        // SAFETY: the caller vouches for the unit.
        unsafe {
            asm!("tilezero tmm{}", const 2 * BAND + VECTOR, options(nomem, nostack, preserves_flags));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_inputs<const BAND: usize>(first: *const f32, stride: usize) {
        // SAFETY: the caller vouches for the unit and the rows.
        unsafe {
            asm!(
                "tileloadd tmm{}, [{} + {}]", const 4 + BAND, in(reg) first, in(reg) stride,
                options(readonly, nostack, preserves_flags),
            );
        }
    }

    /// With the hint that they will not be needed soon, which leaves L1 to the inputs.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights<const VECTOR: usize>(first: *const f32, stride: usize) {
        // SAFETY: the caller vouches for the unit and the rows.
        unsafe {
            asm!(
                "tileloaddt1 tmm{}, [{} + {}]", const 6 + VECTOR, in(reg) first, in(reg) stride,
                options(readonly, nostack, preserves_flags),
            );
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn multiply<const BAND: usize, const VECTOR: usize>() {
        // SAFETY: the caller vouches for the unit.
        unsafe {
            asm!(
                "tdpbusd tmm{}, tmm{}, tmm{}",
                const 2 * BAND + VECTOR, const 4 + BAND, const 6 + VECTOR,
                options(nomem, nostack, preserves_flags),
            );
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store<const BAND: usize, const VECTOR: usize>(first: *mut f32, stride: usize) {
        // SAFETY: the caller vouches for the unit and the rows.
        unsafe {
            asm!(
                "tilestored [{} + {}], tmm{}", in(reg) first, in(reg) stride, const 2 * BAND + VECTOR,
                options(nostack, preserves_flags),
            );
        }
    }
}
