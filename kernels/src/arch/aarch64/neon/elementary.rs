//! Comparisons, signs and exponents in a NEON register.

use core::arch::aarch64::{vreinterpretq_f32_u32 as floats, vreinterpretq_u32_f32 as bits, *};

use super::vector::F32x4;
use crate::simd::elementary::Elementary;
use crate::simd::floats::lanewise;
use crate::simd::integers::split_bits;

impl Elementary for F32x4 {
    lanewise! {
        mul_add(a, b, c) = vfmaq_f32(c, a, b);
        if_less(a, b, yes, no) = vbslq_f32(vcltq_f32(a, b), yes, no);
        if_equal(a, b, yes, no) = vbslq_f32(vceqq_f32(a, b), yes, no);
        magnitude(a) = vabsq_f32(a);
        times_sign_of(a, b) = floats(veorq_u32(bits(a), vandq_u32(bits(b), vdupq_n_u32(1 << 31))));
        least(a, b) = vminq_f32(a, b);
        greatest(a, b) = vmaxq_f32(a, b);
        sqrt(a) = vsqrtq_f32(a);
    }

    #[cfg_attr(optimized, inline(always))]
    fn any_less(self, bound: Self) -> bool {
        // SAFETY: NEON is part of the target.
        unsafe { vmaxvq_u32(vcltq_f32(self.0, bound.0)) != 0 }
    }

    #[cfg_attr(optimized, inline(always))]
    fn mantissa_and_exponent(self, lowest: Self) -> [Self; 2] {
        split_bits(self, lowest)
    }

    #[cfg_attr(optimized, inline(always))]
    fn exchange(self, distance: usize) -> Self {
        // SAFETY: NEON is part of the target.
        Self(unsafe {
            if distance == 2 { vextq_f32::<2>(self.0, self.0) } else { vrev64q_f32(self.0) }
        })
    }
}
