//! The types of elements, and one element of any type.

use std::fmt;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane::{DataType, f16};
use serde::{Deserialize, Serialize};

/// The type of an array's elements.
///
/// `f32` is the fastest. `u16`, `i16`, `u32`, `u64` and `f64` are computed an element at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the Rust type of that name")]
pub enum Type {
    /// A byte that is 0 or 1.
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
}

/// The Rust type of each [`Type`] but `Bool`, whose arrays are made from bytes.
///
/// No other type can implement it.
#[expect(private_bounds, reason = "with a public bound, other crates could implement it")]
pub trait Element: Pod + Sealed {
    /// This type as a value.
    const TYPE: Type;
}

trait Sealed {}

/// An element of any type, exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Scalar {
    Integer(i128),
    Float(f64),
}

impl Scalar {
    pub(crate) fn float(self) -> f64 {
        /// This is a library call. In line, LLVM would make it for floats too.
        #[cold]
        #[inline(never)]
        fn of_wide(value: i128) -> f64 {
            value as f64
        }

        match self {
            Self::Integer(value) => {
                i64::try_from(value).map_or_else(|_| of_wide(value), |it| it as f64)
            }
            Self::Float(value) => value,
        }
    }

    /// Saturated.
    pub(crate) fn integer(self) -> i64 {
        match self {
            Self::Integer(value) => value.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            Self::Float(value) => value as i64,
        }
    }

    pub(crate) fn is_true(self) -> bool {
        self.float() != 0.0
    }
}

macro_rules! types {
    ($($name:ident: $type:ident as $variant:ident),+) => {
        $(impl Sealed for $type {}
        impl Element for $type {
            const TYPE: Type = Type::$name;
        })+

        impl Type {
            /// The bytes in an element.
            pub const fn size(self) -> usize {
                match self {
                    Self::Bool => 1,
                    Self::F16 => 2,
                    $(Self::$name => size_of::<$type>(),)+
                }
            }

            /// The element at `index` of whole, aligned elements.
            #[inline]
            pub(crate) fn read(self, bytes: &[u8], index: usize) -> Scalar {
                match self {
                    Self::Bool => Scalar::Integer(bytes[index].into()),
                    Self::F16 => Scalar::Float(cast_slice::<_, f16>(bytes)[index].to_f64_const()),
                    $(Self::$name => Scalar::$variant(cast_slice::<_, $type>(bytes)[index].into()),)+
                }
            }

            /// Stores it by the contract's rules for a cast.
            #[inline]
            pub(crate) fn write(self, bytes: &mut [u8], index: usize, value: Scalar) {
                match self {
                    Self::Bool => bytes[index] = value.is_true().into(),
                    // The other conversion rounds twice on some CPUs.
                    Self::F16 => cast_slice_mut(bytes)[index] = f16::from_f64_const(value.float()),
                    $(Self::$name => cast_slice_mut(bytes)[index] = match value {
                        Scalar::Integer(value) => value as $type,
                        Scalar::Float(value) => value as $type,
                    },)+
                }
            }
        }

        impl fmt::Display for Type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    Self::Bool => "bool",
                    Self::F16 => "f16",
                    $(Self::$name => stringify!($type),)+
                })
            }
        }
    };
}

types!(
    U8: u8 as Integer, I8: i8 as Integer, U16: u16 as Integer, I16: i16 as Integer,
    U32: u32 as Integer, I32: i32 as Integer, U64: u64 as Integer, I64: i64 as Integer,
    F32: f32 as Float, F64: f64 as Float
);

impl Sealed for f16 {}

impl Element for f16 {
    const TYPE: Type = Type::F16;
}

impl Type {
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub(crate) fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub(crate) fn is_byte(self) -> bool {
        matches!(self, Self::U8 | Self::I8)
    }

    /// Whether the library's operators compute with it as a float.
    pub(crate) fn is_native_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    /// Whether the library's operators compute with it.
    pub(crate) fn is_native(self) -> bool {
        !matches!(self, Self::U16 | Self::I16 | Self::U32 | Self::U64 | Self::F64)
    }

    /// The library's type that it is, or else one of its size, as which it can be moved.
    pub(crate) fn carrier(self) -> DataType {
        match self {
            Self::Bool | Self::U8 => DataType::U8,
            Self::I8 => DataType::I8,
            Self::U16 | Self::I16 | Self::F16 => DataType::F16,
            Self::U32 | Self::I32 => DataType::I32,
            Self::F32 => DataType::F32,
            Self::U64 | Self::I64 | Self::F64 => DataType::I64,
        }
    }

    /// Its lowest and its highest value.
    pub(crate) fn bounds(self) -> [Scalar; 2] {
        let bits = 8 * self.size();
        match self {
            Self::Bool => [0, 1].map(Scalar::Integer),
            Self::F16 | Self::F32 | Self::F64 => [-f64::INFINITY, f64::INFINITY].map(Scalar::Float),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => {
                [0, (1 << bits) - 1].map(Scalar::Integer)
            }
            _ => [-1 << (bits - 1), (1 << (bits - 1)) - 1].map(Scalar::Integer),
        }
    }
}
