//! Four `f32` lanes in a NEON register.

use core::arch::aarch64::*;
use core::arch::asm;
use core::mem::transmute;

use super::rounding;
use crate::simd::floats::{ByteRange, INTEGER_BASE, Vector, lanewise};

#[derive(Clone, Copy)]
pub(crate) struct F32x4(pub(crate) float32x4_t);

impl Vector for F32x4 {
    const LANES: usize = 4;
    const LARGE_TILE: usize = 16;
    const SHARES_PIPES: bool = true;

    /// `fmla` can take one factor from a lane, so one load serves four steps of a sum.
    type Quad = float32x4_t;

    type Bits = uint32x4_t;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: NEON is part of the target.
        Self(unsafe { vdupq_n_f32(value) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the elements.
        Self(unsafe { vld1q_f32(source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the elements.
        unsafe { vst1q_f32(target, self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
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

    #[cfg_attr(optimized, inline(always))]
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

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_f16(source: *const u16) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { vcvt_f32_f16(transmute::<uint16x4_t, float16x4_t>(vld1_u16(source))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_f16(self, target: *mut u16) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let halves = transmute::<float16x4_t, uint16x4_t>(vcvt_f16_f32(self.0));
            vst1_u16(target, vbic_u16(halves, vceq_u16(halves, vdup_n_u16(0x8000))));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_i32(source: *const i32) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe { vcvtq_f32_s32(vld1q_s32(source)) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_bits(source: *const u32, shift: i32, set: u32) -> Self::Bits {
        // SAFETY: the caller vouches for the elements.
        unsafe { vorrq_u32(vshlq_u32(vld1q_u32(source), vdupq_n_s32(shift)), vdupq_n_u32(set)) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn of_bits(bits: Self::Bits, keep: u32) -> Self {
        // SAFETY: NEON is part of the target.
        Self(unsafe { vreinterpretq_f32_u32(vandq_u32(bits, vdupq_n_u32(keep))) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_above_base(source: *const u8, flip: u8) -> Self {
        // SAFETY: the caller vouches for the CPU and the elements.
        Self(unsafe {
            let bytes = vreinterpretq_u8_u32(vsetq_lane_u32::<0>(
                source.cast::<u32>().read_unaligned(),
                vdupq_n_u32(0),
            ));
            let spread = vqtbl1q_u8(
                bytes,
                transmute::<[u32; 4], uint8x16_t>([
                    0xffff_ff00,
                    0xffff_ff01,
                    0xffff_ff02,
                    0xffff_ff03,
                ]),
            );
            vreinterpretq_f32_u32(veorq_u32(
                vreinterpretq_u32_u8(spread),
                vdupq_n_u32(INTEGER_BASE.to_bits() | u32::from(flip)),
            ))
        })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_rounded(self, target: *mut u8, offset: u8) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let low_bytes =
                vqtbl1_u8(vreinterpretq_u8_s32(vcvtnq_s32_f32(self.0)), vcreate_u8(0x0c08_0400));
            let bytes = vreinterpret_u32_u8(vadd_u8(low_bytes, vdup_n_u8(offset)));
            target.cast::<u32>().write_unaligned(vget_lane_u32::<0>(bytes));
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_tile_rounded<const ROWS: usize, const VECTORS: usize>(
        tile: [[Self; VECTORS]; ROWS],
        rows: (*mut u8, usize),
        columns: [usize; VECTORS],
        range: &ByteRange,
    ) {
        let mut registers = [[tile[0][0].0; VECTORS]; ROWS];
        for r in 0..ROWS {
            for v in 0..VECTORS {
                registers[r][v] = tile[r][v].0;
            }
        }
        // SAFETY: passed on to the caller.
        unsafe { rounding::store_tile(registers, rows, columns, range) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_quad(source: *const f32, index: usize) -> Self::Quad {
        // SAFETY: the caller vouches for the elements.
        unsafe { vld1q_f32(source.add(index)) }
    }

    /// In assembly, because LLVM would broadcast it, which takes a turn from the multipliers.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_lone(source: *const f32, index: usize) -> Self::Quad {
        let quad;
        // SAFETY: the caller vouches for the element.
        unsafe {
            asm!(
                "ldr {:s}, [{}, {}, lsl #2]",
                out(vreg) quad, in(reg) source, in(reg) index,
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        quad
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self {
        // SAFETY: NEON is part of the target.
        Self(unsafe { vdupq_laneq_f32::<LANE>(quad) })
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        // SAFETY: a prefetch never faults, and has no effect that a program can see.
        unsafe {
            asm!(
                "prfm pldl2keep, [{}]",
                in(reg) address.addr(), options(nomem, nostack, preserves_flags),
            );
        }
    }

    lanewise! {
        add_product(sum, a, b) = vfmaq_f32(sum, a, b);
        add(a, b) = vaddq_f32(a, b);
        sub(a, b) = vsubq_f32(a, b);
        mul(a, b) = vmulq_f32(a, b);
        div(a, b) = vdivq_f32(a, b);
        low_bits_as_exponent(a) = vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a)));
        // `fmax` and `fmin` return a NaN if either operand is one.
        at_least(a, low) = vmaxq_f32(a, low);
        at_most(a, high) = vminq_f32(a, high);
        maximum(a, b) = vmaxq_f32(a, b);
    }

    #[cfg_attr(optimized, inline(always))]
    fn fence(mut self) -> Self {
        // SAFETY: the template holds no instruction.
        unsafe { asm!("/* {:v} */", inout(vreg) self.0, options(nomem, nostack, preserves_flags)) };
        self
    }
}
