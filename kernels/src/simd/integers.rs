//! Integer operations on the bits of a [`Vector`].

use super::floats::Vector;

/// Wrapping arithmetic on a vector's bits, as lanes of `BITS` bits.
pub(crate) trait Integers<const BITS: u32>: Vector {
    fn plus(self, other: Self) -> Self;

    fn minus(self, other: Self) -> Self;

    fn shifted_left<const COUNT: i32>(self) -> Self;
}

/// What only `i32` lanes need.
pub(crate) trait Integers32: Integers<16> + Integers<32> {
    fn times(self, other: Self) -> Self;

    /// An arithmetic shift.
    fn shifted_right<const COUNT: i32>(self) -> Self;

    /// Rounds to nearest even.
    fn integers_to_floats(self) -> Self;
}

/// `mantissa_and_exponent` for a register that holds the bits of f32.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn split_bits<V: Integers32>(value: V, lowest: V) -> [V; 2] {
    let exponent = Integers::<32>::minus(value, lowest).shifted_right::<23>();
    let power = Integers::<32>::shifted_left::<23>(exponent);
    [Integers::<32>::minus(value, power), exponent.integers_to_floats()]
}
