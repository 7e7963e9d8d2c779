//! Comparisons, signs and exponents in a `v128`.

use core::arch::wasm32::*;

use super::vector::{F32x4, Fma};
use crate::simd::elementary::Elementary;
use crate::simd::floats::lanewise;
use crate::simd::integers::split_bits;

impl<F: Fma> Elementary for F32x4<F> {
    lanewise! {
        mul_add(a, b, c) = F::add_product(c, a, b);
        if_less(a, b, yes, no) = v128_bitselect(yes, no, f32x4_lt(a, b));
        if_equal(a, b, yes, no) = v128_bitselect(yes, no, f32x4_eq(a, b));
        magnitude(a) = f32x4_abs(a);
        times_sign_of(a, b) = v128_xor(a, v128_and(b, u32x4_splat(1 << 31)));
        least(a, b) = f32x4_min(a, b);
        greatest(a, b) = f32x4_max(a, b);
        sqrt(a) = f32x4_sqrt(a);
    }

    #[cfg_attr(optimized, inline(always))]
    fn any_less(self, bound: Self) -> bool {
        v128_any_true(f32x4_lt(self.0, bound.0))
    }

    #[cfg_attr(optimized, inline(always))]
    fn mantissa_and_exponent(self, lowest: Self) -> [Self; 2] {
        split_bits(self, lowest)
    }

    #[cfg_attr(optimized, inline(always))]
    fn exchange(self, distance: usize) -> Self {
        Self::from(match distance {
            2 => i32x4_shuffle::<2, 3, 0, 1>(self.0, self.0),
            _ => i32x4_shuffle::<1, 0, 3, 2>(self.0, self.0),
        })
    }
}
