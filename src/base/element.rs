//! The types that tensors and weights can have.

use std::fmt::Debug;

use bytemuck::Pod;
use half::f16;
use isolane_kernels::ElementType;

/// What a convolution can read or write: `f32`, [`f16`](struct@f16), `u8`, `i8`, `i16`, and as an
/// output `i32`.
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
    const TYPE: ElementType;

    /// The value whose low bits these are.
    fn from_low_bits(bits: u32) -> Self;
}

macro_rules! elements {
    ($($type:ty: $name:ident, $($kind:ident)*, |$bits:ident| $value:expr;)+) => {$(
        impl Sealed for $type {
            const TYPE: ElementType = ElementType::$name;

            fn from_low_bits($bits: u32) -> Self {
                $value
            }
        }
        impl Element for $type {}
        $(impl $kind for $type {})*
    )+};
}

elements! {
    f32: F32, FloatElement, |bits| Self::from_bits(bits);
    f16: F16, FloatElement, |bits| Self::from_bits(bits as u16);
    u8: U8, IntegerElement ByteElement, |bits| bits as u8;
    i8: I8, IntegerElement ByteElement, |bits| bits as i8;
    i16: I16, , |bits| bits as i16;
    i32: I32, IntegerElement, |bits| bits as i32;
}

/// `T` as a value.
pub const fn element_type<T: Element>() -> ElementType {
    T::TYPE
}

/// The bits of `value` as a float of that type, rounded to nearest even.
pub(crate) fn float_bits(element: ElementType, value: f32) -> u32 {
    match element {
        ElementType::F16 => f16::from_f32(value).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// `value` as a float of type `T`, rounded to nearest even.
pub(crate) fn rounded<T: Element>(value: f32) -> T {
    T::from_low_bits(float_bits(T::TYPE, value))
}

/// The zero points that a type can have. A float's is 0.
pub(crate) fn levels(element: ElementType) -> [i32; 2] {
    element.range().unwrap_or([0, 0])
}

/// Gives each of `elements` of that type the low `bits`.
pub(crate) fn fill(elements: &mut [u8], element: ElementType, bits: u32) {
    let (bytes, size) = (bits.to_ne_bytes(), element.size());
    let low = if cfg!(target_endian = "big") { &bytes[4 - size..] } else { &bytes[..size] };
    elements.chunks_exact_mut(size).for_each(|each| each.copy_from_slice(low));
}
