//! The shuffles that transposes need.

use core::arch::wasm32::*;

use crate::ops::copy::shuffle::Register;
use crate::ops::interleave::LANE;

#[derive(Clone, Copy)]
pub(super) struct OneLane(v128);

impl Register for OneLane {
    const LANES: usize = 1;

    type Narrow = Self;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { v128_load(source.cast()) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut u8) {
        // SAFETY: passed on to the caller.
        unsafe { v128_store(target.cast(), self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn zip(self, other: Self, size: usize) -> [Self; 2] {
        zip(self.0, other.0, size).map(Self)
    }

    /// A swizzle gives zero for an index that lies in another register.
    #[cfg_attr(optimized, inline(always))]
    fn look_up<const COUNT: usize>(table: [Self; COUNT], indices: &[u8; LANE]) -> Self {
        // SAFETY: the load reads one whole array.
        let indices = unsafe { v128_load(indices.as_ptr().cast()) };
        let mut found = u8x16_splat(0);
        for part in 0..COUNT {
            let own = u8x16_sub(indices, u8x16_splat((part * LANE) as u8));
            found = v128_or(found, u8x16_swizzle(table[part].0, own));
        }
        Self(found)
    }
}

/// As [`Register::zip`].
#[cfg_attr(optimized, inline(always))]
pub(super) fn zip(a: v128, b: v128, size: usize) -> [v128; 2] {
    match size {
        1 => [
            i8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b),
            i8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b),
        ],
        2 => [
            i16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(a, b),
            i16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(a, b),
        ],
        4 => [i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b)],
        _ => [i64x2_shuffle::<0, 2>(a, b), i64x2_shuffle::<1, 3>(a, b)],
    }
}
