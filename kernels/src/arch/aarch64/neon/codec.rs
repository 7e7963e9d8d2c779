//! The codecs' lanes in a NEON register.
//!
//! `fmin` and `fmax` pass a NaN on, and `fminnm` a signalling one, so bounds compare and select.

use core::arch::aarch64::*;
use core::mem::transmute;

use crate::ops::codec::CodecVector;
use crate::simd::floats::lanewise;

#[derive(Clone, Copy)]
pub(super) struct Neon(float32x4_t);

impl CodecVector for Neon {
    const LANES: usize = 4;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { vdupq_n_f32(value) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { vld1q_f32(source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_u8(source: *const u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe {
            let bytes = vcreate_u8(source.cast::<u32>().read_unaligned().into());
            vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes))))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i8(source: *const i8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe {
            let bytes = vcreate_s8(source.cast::<u32>().read_unaligned().into());
            vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(bytes))))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { vcvt_f32_f16(transmute::<uint16x4_t, float16x4_t>(vld1_u16(source))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { vst1q_f32(target, self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_u8(self, target: *mut u8) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { target.cast::<u32>().write_unaligned(low_bytes(vcvtq_s32_f32(self.0))) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_i8(self, target: *mut i8) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { target.cast::<u32>().write_unaligned(low_bytes(vcvtnq_s32_f32(self.0))) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: the caller vouches for the CPU and the elements.
        unsafe { vst1_u16(target, transmute::<float16x4_t, uint16x4_t>(vcvt_f16_f32(self.0))) }
    }

    lanewise! {
        add(a, b) = vaddq_f32(a, b);
        sub(a, b) = vsubq_f32(a, b);
        mul(a, b) = vmulq_f32(a, b);
        div(a, b) = vdivq_f32(a, b);
        lesser_or(a, bound) = vbslq_f32(vcltq_f32(a, bound), a, bound);
        greater_or(a, bound) = vbslq_f32(vcgtq_f32(a, bound), a, bound);
        nan_if_either(a, b) = vmaxq_f32(a, b);
        abs(a) = vabsq_f32(a);
    }
}

/// The lowest byte of each lane.
#[inline]
#[target_feature(enable = "neon")]
fn low_bytes(lanes: int32x4_t) -> u32 {
    let words = vmovn_s32(lanes);
    vget_lane_u32::<0>(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(words, words))))
}
