//! Comparisons, signs and exponents in a ZMM register.

use core::arch::x86_64::*;

use super::vector::F32x16;
use crate::simd::elementary::Elementary;
use crate::simd::floats::lanewise;
use crate::simd::integers::split_bits;

impl Elementary for F32x16 {
    lanewise! {
        mul_add(a, b, c) = _mm512_fmadd_ps(a, b, c);
        if_less(a, b, yes, no) = _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b), no, yes);
        if_equal(a, b, yes, no) = _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b), no, yes);
        magnitude(a) = _mm512_abs_ps(a);
        times_sign_of(a, b) = _mm512_xor_ps(a, _mm512_and_ps(_mm512_set1_ps(-0.0), b));
        // As on AVX2.
        least(a, b) = _mm512_or_ps(_mm512_min_ps(a, b), _mm512_min_ps(b, a));
        greatest(a, b) = _mm512_mask_blend_ps(
            _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(a, b),
            _mm512_and_ps(_mm512_max_ps(a, b), _mm512_max_ps(b, a)),
            _mm512_set1_ps(f32::NAN),
        );
        sqrt(a) = _mm512_sqrt_ps(a);
    }

    #[cfg_attr(optimized, inline(always))]
    fn any_less(self, bound: Self) -> bool {
        // SAFETY: `self` proves the CPU's features.
        unsafe { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, bound.0) != 0 }
    }

    #[cfg_attr(optimized, inline(always))]
    fn mantissa_and_exponent(self, lowest: Self) -> [Self; 2] {
        split_bits(self, lowest)
    }

    #[cfg_attr(optimized, inline(always))]
    fn exchange(self, distance: usize) -> Self {
        // SAFETY: `self` proves the CPU's features.
        Self(unsafe {
            match distance {
                8 => _mm512_shuffle_f32x4::<0b01_00_11_10>(self.0, self.0),
                4 => _mm512_shuffle_f32x4::<0b10_11_00_01>(self.0, self.0),
                2 => _mm512_permute_ps::<0b01_00_11_10>(self.0),
                _ => _mm512_permute_ps::<0b10_11_00_01>(self.0),
            }
        })
    }
}
