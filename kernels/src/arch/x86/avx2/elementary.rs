//! Comparisons, signs and exponents in a YMM register.

use core::arch::x86_64::*;

use super::vector::F32x8;
use crate::simd::elementary::Elementary;
use crate::simd::floats::lanewise;
use crate::simd::integers::split_bits;

impl Elementary for F32x8 {
    lanewise! {
        mul_add(a, b, c) = _mm256_fmadd_ps(a, b, c);
        if_less(a, b, yes, no) = _mm256_blendv_ps(no, yes, _mm256_cmp_ps::<_CMP_LT_OQ>(a, b));
        if_equal(a, b, yes, no) = _mm256_blendv_ps(no, yes, _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b));
        magnitude(a) = _mm256_andnot_ps(_mm256_set1_ps(-0.0), a);
        times_sign_of(a, b) = _mm256_xor_ps(a, _mm256_and_ps(_mm256_set1_ps(-0.0), b));
        // For a NaN or two zeros these return their second operand, so both orders give both.
        least(a, b) = _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a));
        greatest(a, b) = _mm256_or_ps(
            _mm256_and_ps(_mm256_max_ps(a, b), _mm256_max_ps(b, a)),
            _mm256_cmp_ps::<_CMP_UNORD_Q>(a, b),
        );
        sqrt(a) = _mm256_sqrt_ps(a);
    }

    #[cfg_attr(optimized, inline(always))]
    fn any_less(self, bound: Self) -> bool {
        // SAFETY: `self` proves the CPU's features.
        unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, bound.0)) != 0 }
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
                4 => _mm256_permute2f128_ps::<1>(self.0, self.0),
                2 => _mm256_permute_ps::<0b01_00_11_10>(self.0),
                _ => _mm256_permute_ps::<0b10_11_00_01>(self.0),
            }
        })
    }
}
