//! Four `f32` lanes in a NEON register.

use core::arch::aarch64::*;
use core::arch::asm;

use crate::vector::{Vector, lanewise};

#[derive(Clone, Copy)]
pub(crate) struct F32x4(float32x4_t);

impl Vector for F32x4 {
    const LANES: usize = 4;

    /// `fmla` can take one factor from a lane, so one load serves four steps of a sum.
    type Quad = float32x4_t;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: NEON is part of the target.
        Self(unsafe { vdupq_n_f32(value) })
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the elements.
        Self(unsafe { vld1q_f32(source) })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { vst1q_f32(target, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: each arm reads `count` elements.
        Self(unsafe {
            match count {
                0 => vdupq_n_f32(0.0),
                1 => vld1q_lane_f32::<0>(source, vdupq_n_f32(0.0)),
                2 => vcombine_f32(vld1_f32(source), vdup_n_f32(0.0)),
                3 => vld1q_lane_f32::<2>(
                    source.add(2),
                    vcombine_f32(vld1_f32(source), vdup_n_f32(0.0)),
                ),
                _ => vld1q_f32(source),
            }
        })
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: each arm writes `count` elements.
        unsafe {
            match count {
                0 => {}
                1 => vst1q_lane_f32::<0>(target, self.0),
                2 => vst1_f32(target, vget_low_f32(self.0)),
                3 => {
                    vst1_f32(target, vget_low_f32(self.0));
                    vst1q_lane_f32::<2>(target.add(2), self.0);
                }
                _ => vst1q_f32(target, self.0),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_quad(source: *const f32) -> Self::Quad {
        // SAFETY: the caller vouches for the elements.
        unsafe { vld1q_f32(source) }
    }

    #[inline(always)]
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self {
        // SAFETY: NEON is part of the target.
        Self(unsafe { vdupq_laneq_f32::<LANE>(quad) })
    }

    lanewise! {
        add_product(sum, a, b) = vfmaq_f32(sum, a, b);
        add(a, b) = vaddq_f32(a, b);
        div(a, b) = vdivq_f32(a, b);
        // `fmax` and `fmin` return a NaN if either operand is one.
        at_least(a, low) = vmaxq_f32(a, low);
        at_most(a, high) = vminq_f32(a, high);
        maximum(a, b) = vmaxq_f32(a, b);
    }

    #[inline(always)]
    fn fence(mut self) -> Self {
        // SAFETY: the template holds no instruction.
        unsafe { asm!("/* {:v} */", inout(vreg) self.0, options(nomem, nostack, preserves_flags)) };
        self
    }
}
