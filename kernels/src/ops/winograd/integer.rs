//! The exact transforms: inputs as pairs of `i16`, and products as `i32` that wrap around.
//!
//! The weights are scaled up to integers, so each output is a multiple of the true sum, modulo 2^32.
//! Inputs lie within 255 of zero, and no transform makes them more than 100 times larger.

use super::tile::Transform;
use crate::simd::integers::{Integers, Integers32};

/// F(2, 3) at 0, 1, -1 and infinity. It gives 4 times each sum.
pub(crate) struct Two;

/// F(4, 3) at 0, 1, -1, 2, -2 and infinity. It gives 9 x 64 times each sum.
pub(crate) struct Four;

/// Multiplying by this divides a multiple of 9, modulo 2^32.
const INVERSE_OF_9: u32 = 0x38e3_8e39;
const _: () = assert!(INVERSE_OF_9.wrapping_mul(9) == 1);

/// A vector whose operators work on lanes of `BITS` bits.
#[derive(Clone, Copy)]
struct Ring<V, const BITS: u32>(V);

impl<V: Integers<BITS>, const BITS: u32> Ring<V, BITS> {
    #[cfg_attr(optimized, inline(always))]
    fn all<const N: usize>(vectors: [V; N]) -> [Self; N] {
        let mut rings = [Self(vectors[0]); N];
        for i in 1..N {
            rings[i] = Self(vectors[i]);
        }
        rings
    }

    #[cfg_attr(optimized, inline(always))]
    fn doubled(self) -> Self {
        self + self
    }

    #[cfg_attr(optimized, inline(always))]
    fn quadrupled(self) -> Self {
        Self(self.0.shifted_left::<2>())
    }
}

impl<V: Integers<BITS>, const BITS: u32> core::ops::Add for Ring<V, BITS> {
    type Output = Self;

    #[cfg_attr(optimized, inline(always))]
    fn add(self, other: Self) -> Self {
        Self(self.0.plus(other.0))
    }
}

impl<V: Integers<BITS>, const BITS: u32> core::ops::Sub for Ring<V, BITS> {
    type Output = Self;

    #[cfg_attr(optimized, inline(always))]
    fn sub(self, other: Self) -> Self {
        Self(self.0.minus(other.0))
    }
}

impl<V: Integers32> Transform<V, 4> for Two {
    #[cfg_attr(optimized, inline(always))]
    fn of_inputs(inputs: [V; 4]) -> [V; 4] {
        let [d0, d1, d2, d3] = Ring::<V, 16>::all(inputs);
        [(d2 - d0).0, (d2 + d1).0, (d2 - d1).0, (d3 - d1).0]
    }

    #[cfg_attr(optimized, inline(always))]
    fn of_products(products: [V; 4]) -> [V; 4] {
        let [m0, m1, m2, m3] = Ring::<V, 32>::all(products);
        [(m0 + m1 + m2).0, (m1 - m2 + m3).0, m0.0, m0.0]
    }

    #[cfg_attr(optimized, inline(always))]
    fn with_bias(value: V, bias: V) -> V {
        Integers::<32>::plus(value.shifted_right::<2>(), bias)
    }
}

impl<V: Integers32> Transform<V, 6> for Four {
    #[cfg_attr(optimized, inline(always))]
    fn of_inputs(inputs: [V; 6]) -> [V; 6] {
        let [d0, d1, d2, d3, d4, d5] = Ring::<V, 16>::all(inputs);
        let (a0, a1, a2, a3) = (d2 - d0, d3 - d1, d4 - d2, d5 - d3);
        let (b1, b2) = (d3 - d1.quadrupled(), d4 - d2.quadrupled());
        [
            (a2 - a0.quadrupled()).0,
            (b2 + b1).0,
            (b2 - b1).0,
            (a2 + a1.doubled()).0,
            (a2 - a1.doubled()).0,
            (a3 - a1.quadrupled()).0,
        ]
    }

    /// The last product lacks a factor of 4, which its weights have no room for.
    #[cfg_attr(optimized, inline(always))]
    fn of_products(products: [V; 6]) -> [V; 6] {
        let [m0, m1, m2, m3, m4, m5] = Ring::<V, 32>::all(products);
        let (even_1, odd_1, even_2, odd_2) = (m1 + m2, m1 - m2, m3 + m4, (m3 - m4).doubled());
        [
            (m0 + even_1 + even_2).0,
            (odd_1 + odd_2).0,
            (even_1 + even_2.quadrupled()).0,
            (odd_1 + (odd_2 + m5).quadrupled()).0,
            m0.0,
            m0.0,
        ]
    }

    #[cfg_attr(optimized, inline(always))]
    fn with_bias(value: V, bias: V) -> V {
        let inverse = value.constant(f32::from_bits(INVERSE_OF_9));
        Integers::<32>::plus(value.times(inverse).shifted_right::<6>(), bias)
    }
}
