//! Comparisons, signs and exponents, one lane at a time.

use super::vector::{Arithmetic, Portable};
use crate::ops::fold::{greatest, least};
use crate::simd::elementary::Elementary;
use crate::simd::floats::Vector;

impl<A: Arithmetic> Portable<A> {
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn each<const N: usize>(
        operands: [Self; N],
        function: impl Fn([f32; N]) -> f32,
    ) -> Self {
        let mut all = [operands[0].lanes(); N];
        for operand in 1..N {
            all[operand] = operands[operand].lanes();
        }
        // SAFETY: the operands prove the CPU's features.
        unsafe { Self::from_fn(|lane| function(core::array::from_fn(|it| all[it][lane]))) }
    }
}

impl<A: Arithmetic> Elementary for Portable<A> {
    #[cfg_attr(optimized, inline(always))]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        addend.add_product(self, factor)
    }

    #[cfg_attr(optimized, inline(always))]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        Self::each([self, bound, then, otherwise], |[a, b, yes, no]| if a < b { yes } else { no })
    }

    #[cfg_attr(optimized, inline(always))]
    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self::each([self, other, then, otherwise], |[a, b, yes, no]| if a == b { yes } else { no })
    }

    #[cfg_attr(optimized, inline(always))]
    fn any_less(self, bound: Self) -> bool {
        let (values, bounds) = (self.lanes(), bound.lanes());
        (0..A::LANES).any(|lane| values[lane] < bounds[lane])
    }

    #[cfg_attr(optimized, inline(always))]
    fn magnitude(self) -> Self {
        Self::each([self], |[a]| a.abs())
    }

    #[cfg_attr(optimized, inline(always))]
    fn times_sign_of(self, other: Self) -> Self {
        Self::each([self, other], |[a, b]| f32::from_bits(a.to_bits() ^ b.to_bits() & 1 << 31))
    }

    #[cfg_attr(optimized, inline(always))]
    fn least(self, other: Self) -> Self {
        Self::each([self, other], |[a, b]| least(a, b))
    }

    #[cfg_attr(optimized, inline(always))]
    fn greatest(self, other: Self) -> Self {
        Self::each([self, other], |[a, b]| greatest(a, b))
    }

    #[cfg_attr(optimized, inline(always))]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[cfg_attr(optimized, inline(always))]
    fn mantissa_and_exponent(self, lowest: Self) -> [Self; 2] {
        fn exponent([value, lowest]: [f32; 2]) -> i32 {
            value.to_bits().wrapping_sub(lowest.to_bits()).cast_signed() >> 23
        }
        let mantissa = |operands: [f32; 2]| {
            f32::from_bits(operands[0].to_bits().wrapping_add_signed(-exponent(operands) << 23))
        };
        [Self::each([self, lowest], mantissa), Self::each([self, lowest], |it| exponent(it) as f32)]
    }

    #[cfg_attr(optimized, inline(always))]
    fn exchange(self, distance: usize) -> Self {
        let lanes = self.lanes();
        // SAFETY: `self` proves the CPU's features.
        unsafe { Self::from_fn(|lane| lanes[lane ^ distance]) }
    }
}
