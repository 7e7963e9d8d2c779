//! The shuffles that transposes need, on registers of one and two lanes.

use core::arch::x86_64::*;

use crate::ops::copy::shuffle::Register;
use crate::ops::interleave::LANE;

#[derive(Clone, Copy)]
pub(super) struct TwoLanes(__m256i);

impl Register for TwoLanes {
    const LANES: usize = 2;

    type Narrow = OneLane;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { _mm256_loadu_si256(source.cast()) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut u8) {
        // SAFETY: passed on to the caller.
        unsafe { _mm256_storeu_si256(target.cast(), self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_apart(source: *const u8, step: usize) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { _mm256_loadu2_m128i(source.add(step).cast(), source.cast()) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_apart(self, target: *mut u8, step: usize) {
        // SAFETY: passed on to the caller.
        unsafe { _mm256_storeu2_m128i(target.add(step).cast(), target.cast(), self.0) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn zip(self, other: Self, size: usize) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: `self` proves the CPU's features.
        let (low, high) = unsafe {
            match size {
                1 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
                2 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
            }
        };
        [Self(low), Self(high)]
    }

    /// The indices are constants, so the compiler folds the masks and picks cheaper shuffles.
    #[cfg_attr(optimized, inline(always))]
    fn look_up<const COUNT: usize>(table: [Self; COUNT], indices: &[u8; LANE]) -> Self {
        // SAFETY: the table proves the CPU's features, and the load reads one whole array.
        unsafe {
            let indices = _mm256_broadcastsi128_si256(_mm_loadu_si128(indices.as_ptr().cast()));
            let mut picked = _mm256_shuffle_epi8(table[0].0, indices);
            for part in 1..COUNT {
                let reached = _mm256_cmpgt_epi8(indices, _mm256_set1_epi8((part * LANE - 1) as i8));
                let bytes = _mm256_shuffle_epi8(table[part].0, indices);
                picked = _mm256_blendv_epi8(picked, bytes, reached);
            }
            Self(picked)
        }
    }
}

/// The low lane of a register. The high lane is never stored.
#[derive(Clone, Copy)]
pub(super) struct OneLane(TwoLanes);

impl Register for OneLane {
    const LANES: usize = 1;

    type Narrow = Self;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        Self(TwoLanes(unsafe { _mm256_zextsi128_si256(_mm_loadu_si128(source.cast())) }))
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut u8) {
        // SAFETY: passed on to the caller.
        unsafe { _mm_storeu_si128(target.cast(), _mm256_castsi256_si128(self.0.0)) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn zip(self, other: Self, size: usize) -> [Self; 2] {
        self.0.zip(other.0, size).map(Self)
    }

    #[cfg_attr(optimized, inline(always))]
    fn look_up<const COUNT: usize>(table: [Self; COUNT], indices: &[u8; LANE]) -> Self {
        Self(TwoLanes::look_up(table.map(|lane| lane.0), indices))
    }
}
