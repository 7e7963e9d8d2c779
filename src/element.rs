//! The types that tensors and weights can have.

use std::fmt::Debug;

use bytemuck::Pod;
use isolane_kernels::Code;

use crate::{Input, f16};

/// What a convolution can read or write: `f32`, [`f16`](struct@f16), `u8`, `i8`, and as an output
/// `i32`.
///
/// No other type can implement it.
#[expect(private_bounds, reason = "with a public bound, generic callers could use its items")]
pub trait Element: Pod + Default + Debug + Send + Sync + Sealed {}

/// `f32` or [`f16`](struct@f16).
pub trait FloatElement: Element + Into<f32> {}

/// `u8`, `i8` or `i32`: the output of an int8 convolution.
pub trait IntegerElement: Element + Into<i32> {}

/// `u8` or `i8`.
pub trait ByteElement: IntegerElement {}

pub(crate) trait Sealed: Sized {
    /// The lowest and the highest value of an integer type.
    const RANGE: [i32; 2];

    /// The value whose low bits these are.
    fn from_low_bits(bits: u32) -> Self;

    /// The same input, if this type is f32.
    fn if_f32(_: Input<'_, Self>) -> Option<Input<'_, f32>> {
        None
    }
}

macro_rules! elements {
    ($($type:ty: $($kind:ident)+, $range:expr, |$bits:ident| $value:expr $(, $method:item)?;)+) => {$(
        impl Sealed for $type {
            const RANGE: [i32; 2] = $range;

            fn from_low_bits($bits: u32) -> Self {
                $value
            }

            $($method)?
        }
        impl Element for $type {}
        $(impl $kind for $type {})+
    )+};
}

elements! {
    f32: FloatElement, [0, 0], |bits| Self::from_bits(bits),
        fn if_f32(input: Input<'_>) -> Option<Input<'_>> { Some(input) };
    f16: FloatElement, [0, 0], |bits| Self::from_bits(bits as u16);
    u8: IntegerElement ByteElement, [0, 255], |bits| bits as u8;
    i8: IntegerElement ByteElement, [-128, 127], |bits| bits as i8;
    i32: IntegerElement, [i32::MIN, i32::MAX], |bits| bits as i32;
}

/// `value` as a float of type `T`, rounded to nearest even.
pub(crate) fn rounded<T: Element>(value: f32) -> T {
    let is_half = size_of::<T>() == 2;
    T::from_low_bits(if is_half { f16::from_f32(value).to_bits().into() } else { value.to_bits() })
}

/// What the bytes of `T` stand for, given a zero point in its range.
pub(crate) fn code<T: Element>(zero_point: i32) -> Code {
    let flip = if T::RANGE[0] < 0 { 0x80 } else { 0 };
    Code { flip, zero: zero_point as u8 ^ flip }
}
