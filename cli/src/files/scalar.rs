//! The element types of `.npy` files.

use anyhow::{Context, Result};
use isolane::reference::canonical_bits;
use isolane::{Element, f16};
use isolane_graph::Type;

use super::floats::Float;
use super::npy::Npy;

/// Each with NumPy's name for it, and its type string when little-endian.
const TYPES: [(Type, &str, &str); 12] = [
    (Type::Bool, "bool", "|b1"),
    (Type::U8, "uint8", "|u1"),
    (Type::I8, "int8", "|i1"),
    (Type::U16, "uint16", "<u2"),
    (Type::I16, "int16", "<i2"),
    (Type::U32, "uint32", "<u4"),
    (Type::I32, "int32", "<i4"),
    (Type::U64, "uint64", "<u8"),
    (Type::I64, "int64", "<i8"),
    (Type::F16, "float16", "<f2"),
    (Type::F32, "float32", "<f4"),
    (Type::F64, "float64", "<f8"),
];

/// The type that a type string names, in any byte order.
pub(super) fn parse(type_string: &str) -> Option<Type> {
    TYPES.iter().find(|entry| entry.2.get(1..) == type_string.get(1..)).map(|entry| entry.0)
}

pub(super) fn numpy_name(scalar: Type) -> &'static str {
    TYPES.iter().find(|entry| entry.0 == scalar).map_or("another type", |entry| entry.1)
}

pub(super) fn type_string(scalar: Type) -> Result<&'static str> {
    let entry = TYPES.iter().find(|entry| entry.0 == scalar);
    entry.map(|entry| entry.2).with_context(|| format!("NumPy has no type for {scalar}"))
}

pub(crate) fn float(scalar: Type) -> Option<Float> {
    match scalar {
        Type::F16 => Some(Float::F16),
        Type::F32 => Some(Float::F32),
        Type::F64 => Some(Float::F64),
        _ => None,
    }
}

/// A tensor's element, as a file stores it.
pub(crate) trait Stored: Element {
    const SCALAR: Type;

    /// The value whose low bits these are.
    fn from_word(word: u32) -> Self;

    /// Its bits, with every NaN made the same.
    fn to_word(self) -> u32;

    /// The values of an array of this type. Any float serves as f32.
    fn read(array: &Npy) -> Result<Vec<Self>> {
        if array.scalar != Self::SCALAR {
            return Err(array.mistyped(numpy_name(Self::SCALAR)));
        }
        array.elements(|bits| Self::from_word(bits as u32))
    }
}

impl Stored for f32 {
    const SCALAR: Type = Type::F32;

    fn from_word(word: u32) -> Self {
        Self::from_bits(word)
    }

    fn to_word(self) -> u32 {
        canonical_bits(self)
    }

    fn read(array: &Npy) -> Result<Vec<Self>> {
        array.to_f32()
    }
}

impl Stored for f16 {
    const SCALAR: Type = Type::F16;

    fn from_word(word: u32) -> Self {
        Self::from_bits(word as u16)
    }

    fn to_word(self) -> u32 {
        if self.is_nan() { 0x7e00 } else { self.to_bits().into() }
    }
}

macro_rules! integers {
    ($($type:ty: $scalar:ident),+) => {$(
        impl Stored for $type {
            const SCALAR: Type = Type::$scalar;

            fn from_word(word: u32) -> Self {
                word as Self
            }

            fn to_word(self) -> u32 {
                self as u32
            }
        }
    )+};
}

integers!(u8: U8, i8: I8, i32: I32);
