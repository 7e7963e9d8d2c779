//! The shuffles that transposes need.

use core::arch::aarch64::*;

use crate::ops::copy::shuffle::Register;
use crate::ops::interleave::LANE;

#[derive(Clone, Copy)]
pub(super) struct OneLane(uint8x16_t);

impl Register for OneLane {
    const LANES: usize = 1;

    type Narrow = Self;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { vld1q_u8(source) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut u8) {
        // SAFETY: passed on to the caller.
        unsafe { vst1q_u8(target, self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn zip(self, other: Self, size: usize) -> [Self; 2] {
        macro_rules! zip_as {
            ($from_bytes:ident, $low:ident, $high:ident, $to_bytes:ident) => {{
                let (a, b) = ($from_bytes(self.0), $from_bytes(other.0));
                [Self($to_bytes($low(a, b))), Self($to_bytes($high(a, b)))]
            }};
        }
        // SAFETY: `self` proves the CPU's features.
        unsafe {
            match size {
                1 => [Self(vzip1q_u8(self.0, other.0)), Self(vzip2q_u8(self.0, other.0))],
                2 => zip_as!(vreinterpretq_u16_u8, vzip1q_u16, vzip2q_u16, vreinterpretq_u8_u16),
                4 => zip_as!(vreinterpretq_u32_u8, vzip1q_u32, vzip2q_u32, vreinterpretq_u8_u32),
                _ => zip_as!(vreinterpretq_u64_u8, vzip1q_u64, vzip2q_u64, vreinterpretq_u8_u64),
            }
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn look_up<const COUNT: usize>(table: [Self; COUNT], indices: &[u8; LANE]) -> Self {
        // SAFETY: the table proves the CPU's features, and the load reads one whole array.
        Self(unsafe {
            let indices = vld1q_u8(indices.as_ptr());
            match table[..] {
                [a, b] => vqtbl2q_u8(uint8x16x2_t(a.0, b.0), indices),
                [a, b, c] => vqtbl3q_u8(uint8x16x3_t(a.0, b.0, c.0), indices),
                [a, b, c, d] => vqtbl4q_u8(uint8x16x4_t(a.0, b.0, c.0, d.0), indices),
                _ => unreachable!("a table has two to four registers"),
            }
        })
    }
}
