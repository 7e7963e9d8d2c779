//! The words that the depthwise kernels for bytes multiply.

use core::arch::aarch64::*;

use super::vector::F32x4;
use crate::ops::depthwise::words::{Levels, Words};
use crate::simd::floats::Vector;
use crate::view::Code;

/// Words stay f32: Arm's cores have twice as many units for `fmla` as for `smlal`.
impl Words for F32x4 {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn widen([line, _]: [*const u8; 2], code: Code, target: *mut f32) {
        // SAFETY: the caller vouches for the group.
        unsafe {
            let bytes = veorq_u8(vld1q_u8(line), vdupq_n_u8(code.flip));
            let zero = vdupq_n_u8(code.zero);
            let halves =
                [vsubl_u8(vget_low_u8(bytes), vget_low_u8(zero)), vsubl_high_u8(bytes, zero)];
            for (half, values) in halves.into_iter().enumerate() {
                let values = vreinterpretq_s16_u16(values);
                vst1q_f32(target.add(8 * half), vcvtq_f32_s32(vmovl_s16(vget_low_s16(values))));
                vst1q_f32(target.add(8 * half + 4), vcvtq_f32_s32(vmovl_high_s16(values)));
            }
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn add_words(self, inputs: Self, weights: Self) -> Self {
        self.add_product(inputs, weights).fence()
    }

    /// Every conversion saturates, so the clamp can wait until there are bytes.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn narrow(pixels: [&[Self]; 2], targets: [*mut u8; 2], levels: Levels) {
        // SAFETY: the caller vouches for the groups.
        unsafe {
            let span = vdupq_n_u8(levels.span());
            let lowest = vdupq_n_u8(levels.lowest());
            for (pixel, target) in pixels.into_iter().zip(targets) {
                let [first, second] = [0, 2].map(|v| {
                    let low = vqmovn_s32(vcvtnq_s32_f32(pixel[v].0));
                    let both = vqmovn_high_s32(low, vcvtnq_s32_f32(pixel[v + 1].0));
                    vqsubq_s16(both, vdupq_n_s16(levels.low))
                });
                let bytes = vqmovun_high_s16(vqmovun_s16(first), second);
                vst1q_u8(target, vaddq_u8(vminq_u8(bytes, span), lowest));
            }
        }
    }
}
