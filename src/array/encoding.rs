//! The types of an array's elements, and the conversions between them and the values that drivers hold.

use std::fmt;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use isolane_kernels::elementwise::ScaledCode;
use isolane_kernels::{Code, ElementType, Kernels, Matrix, MatrixMut};

use crate::base::error::{in_range, scales_divide};
use crate::{Error, Result};

/// The type of an array's elements. A truth value is a `u8`, and any but 0 is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the Rust type of that name")]
pub enum DataType {
    F32,
    F16,
    U8,
    I8,
    I32,
    I64,
}

/// What an array can hold: `f32`, [`f16`](struct@f16), `u8`, `i8`, `i32` or `i64`.
///
/// No other type can implement it.
#[expect(private_bounds, reason = "with a public bound, other crates could implement it")]
pub trait Number: Pod + Send + Sync + Sealed {
    /// This type as a value.
    const DATA_TYPE: DataType;
}

trait Sealed {}

macro_rules! numbers {
    ($($type:ty: $name:ident),+) => {
        $(impl Sealed for $type {}
        impl Number for $type {
            const DATA_TYPE: DataType = DataType::$name;
        })+

        impl DataType {
            /// The bytes in an element.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$name => size_of::<$type>(),)+
                }
            }
        }

        impl fmt::Display for DataType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$name => stringify!($type),)+
                })
            }
        }
    };
}

numbers!(f32: F32, f16: F16, u8: U8, i8: I8, i32: I32, i64: I64);

impl DataType {
    /// The lowest and the highest value, if it is an integer type.
    pub(crate) fn range(self) -> Option<[i64; 2]> {
        match self {
            Self::F32 | Self::F16 => None,
            Self::U8 => Some([0, 255]),
            Self::I8 => Some([-128, 127]),
            Self::I32 => Some([i32::MIN.into(), i32::MAX.into()]),
            Self::I64 => Some([i64::MIN, i64::MAX]),
        }
    }

    pub(crate) fn is_float(self) -> bool {
        self.range().is_none()
    }

    pub(crate) fn is_byte(self) -> bool {
        self.size() == 1
    }

    /// The type in which drivers hold its values.
    pub(crate) fn held(self) -> Self {
        if self.is_float() { Self::F32 } else { Self::I64 }
    }

    /// The value of this integer type that has the low bits of `value`.
    #[inline]
    pub(crate) fn wrap(self, value: i64) -> i64 {
        match self {
            Self::U8 => (value as u8).into(),
            Self::I8 => (value as i8).into(),
            Self::I32 => (value as i32).into(),
            _ => value,
        }
    }
}

/// What the elements of an array stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Encoding {
    pub(crate) data_type: DataType,
    /// The scale and the zero point of bytes that stand for real numbers.
    pub(crate) quantization: Option<(f32, i32)>,
}

impl From<DataType> for Encoding {
    fn from(data_type: DataType) -> Self {
        Self { data_type, quantization: None }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.quantization {
            Some((scale, zero)) => {
                write!(f, "{} with scale {scale} and zero point {zero}", self.data_type)
            }
            None => self.data_type.fmt(f),
        }
    }
}

impl Encoding {
    pub(super) fn quantized(self, scale: f32, zero_point: i32) -> Result<Self> {
        let Some(range) = self.data_type.range().filter(|_| self.data_type.is_byte()) else {
            return Err(Error::unsupported("the type of a quantized array", self, "u8 or i8"));
        };
        isolane_kernels::float_env::with_defaults(|| scales_divide("scale", &[scale]))?;
        in_range("the zero point", zero_point, range.map(|bound| bound as i32))?;
        Ok(Self { quantization: Some((scale, zero_point)), ..self })
    }

    /// The type of the values that it stands for.
    pub(crate) fn value_type(self) -> DataType {
        if self.quantization.is_some() { DataType::F32 } else { self.data_type }
    }

    /// The scale and the zero point of bytes, which are 1 and 0 unless they are quantized.
    pub(crate) fn levels(self) -> (f32, i32) {
        self.quantization.unwrap_or((1.0, 0))
    }

    /// What bytes stand for, if they are quantized.
    pub(crate) fn scaled_code(self) -> Option<ScaledCode> {
        self.quantization.map(|(scale, _)| ScaledCode { scale, code: self.code() })
    }

    /// What bytes stand for before they are scaled.
    pub(crate) fn code(self) -> Code {
        let element =
            if self.data_type == DataType::I8 { ElementType::I8 } else { ElementType::U8 };
        element.code(self.levels().1)
    }
}

/// Converts between an encoding and the type that holds its values, in either direction.
pub(super) fn convert(
    kernels: &Kernels,
    (from, source): (Encoding, Matrix<'_, u8>),
    (to, target): (Encoding, MatrixMut<'_, u8>),
) {
    fn each<T: Pod, U: Pod>(source: &[u8], target: &mut [u8], convert: impl Fn(T) -> U) {
        let pairs = cast_slice_mut(target).iter_mut().zip(cast_slice(source));
        pairs.for_each(|(target, &source)| *target = convert(source));
    }

    use DataType::*;
    let (source, mut target) = source.joined_with(target);
    for row in 0..source.rows() {
        let (source, target) = (source.row(row), target.row(row));
        match (from.data_type, to.data_type) {
            (F16, F32) => kernels.codecs.decode_f16(cast_slice(source), cast_slice_mut(target)),
            (F32, F16) => kernels.codecs.encode_f16(cast_slice(source), cast_slice_mut(target)),
            (U8 | I8, F32) => kernels.convert.dequantize(
                source,
                from.levels().0,
                from.code(),
                cast_slice_mut(target),
            ),
            (F32, U8 | I8) => {
                kernels.convert.quantize(cast_slice(source), to.levels().0, to.code(), target)
            }
            (U8, I64) => each::<u8, i64>(source, target, i64::from),
            (I8, I64) => each::<i8, i64>(source, target, i64::from),
            (I32, I64) => each::<i32, i64>(source, target, i64::from),
            (I64, U8 | I8) => each(source, target, |value: i64| value as u8),
            (I64, I32) => each(source, target, |value: i64| value as i32),
            _ => unreachable!("{from} is not held as {to}, nor the other way round"),
        }
    }
}

/// Among the bits of f16.
pub(crate) fn clear_negative_zeros(halves: &mut [u16]) {
    halves
        .iter_mut()
        .for_each(|half| *half = if *half == f16::NEG_ZERO.to_bits() { 0 } else { *half });
}
