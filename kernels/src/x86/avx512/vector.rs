//! Sixteen `f32` lanes in a ZMM register.

use core::arch::asm;
use core::arch::x86_64::*;

use crate::vector::{Vector, lanewise};

#[derive(Clone, Copy)]
pub(crate) struct F32x16(__m512);

impl Vector for F32x16 {
    const LANES: usize = 16;

    /// A broadcast from memory is a plain load, so the values stay there.
    type Quad = *const f32;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { _mm512_loadu_ps(source) })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { _mm512_storeu_ps(target, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: the caller vouches for the CPU and for `count` elements. Masked lanes never fault.
        Self(unsafe { _mm512_maskz_loadu_ps(first_lanes(count), source) })
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: the caller vouches for `count` elements. Masked lanes are not touched.
        unsafe { _mm512_mask_storeu_ps(target, first_lanes(count), self.0) }
    }

    #[inline(always)]
    unsafe fn load_quad(source: *const f32) -> Self::Quad {
        source
    }

    #[inline(always)]
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self {
        // SAFETY: the caller vouches for the CPU and the quad.
        unsafe { Self::splat(*quad.add(LANE as usize)) }
    }

    lanewise! {
        add_product(sum, a, b) = vfmadd231ps(sum, a, b);
        add(a, b) = _mm512_add_ps(a, b);
        div(a, b) = _mm512_div_ps(a, b);
        // `vmaxps` and `vminps` return their second operand if either is a NaN.
        at_least(a, low) = _mm512_max_ps(low, a);
        at_most(a, high) = _mm512_min_ps(high, a);
        // So a NaN in `a` stays. One in `b` is kept by the mask.
        maximum(a, b) = _mm512_mask_max_ps(b, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(b, b), b, a);
    }
}

/// The mask of the first `count <= 16` lanes.
#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1_u32 << count) - 1) as __mmask16
}

/// In assembly, so that each sum stays in its register and each load where it is written.
#[inline]
#[target_feature(enable = "avx512f")]
fn vfmadd231ps(mut sum: __m512, a: __m512, b: __m512) -> __m512 {
    // SAFETY: the instruction is enabled, and touches only its operands and MXCSR's status flags.
    unsafe {
        asm!("vfmadd231ps {}, {}, {}", inout(zmm_reg) sum, in(zmm_reg) a, in(zmm_reg) b, options(nomem, nostack));
    }
    sum
}
