//! The types of elements, as values.

use core::fmt;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the Rust type of that name")]
pub enum ElementType {
    F32,
    F16,
    U8,
    I8,
    I32,
    I16,
}

/// How elements lie in memory, which is all that the safety of a kernel depends on. A table with a
/// kernel for each is in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// f32, or the bits of `i32` sums.
    Words,
    /// f16, or `i16`, which the kernels for f16 must not be given.
    Halves,
    /// Quantized values.
    Bytes,
}

impl ElementType {
    /// Its bytes, which are also its alignment.
    #[inline]
    pub const fn size(self) -> usize {
        match self.storage() {
            Storage::Words => 4,
            Storage::Halves => 2,
            Storage::Bytes => 1,
        }
    }

    /// The lowest and the highest value, if it is an integer type.
    pub const fn range(self) -> Option<[i32; 2]> {
        match self {
            Self::F32 | Self::F16 => None,
            Self::U8 => Some([0, 255]),
            Self::I8 => Some([-128, 127]),
            Self::I16 => Some([-32768, 32767]),
            Self::I32 => Some([i32::MIN, i32::MAX]),
        }
    }

    /// Whether it is `F32` or `F16`.
    pub const fn is_float(self) -> bool {
        self.range().is_none()
    }

    /// Whether it is `U8` or `I8`.
    #[inline]
    pub const fn is_byte(self) -> bool {
        matches!(self.storage(), Storage::Bytes)
    }

    /// What its bytes stand for, given a zero point in its range.
    pub const fn code(self, zero_point: i32) -> Code {
        let flip = if matches!(self, Self::I8) { 0x80 } else { 0 };
        Code { flip, zero: zero_point as u8 ^ flip }
    }

    #[inline]
    pub(crate) const fn storage(self) -> Storage {
        match self {
            Self::F32 | Self::I32 => Storage::Words,
            Self::F16 | Self::I16 => Storage::Halves,
            Self::U8 | Self::I8 => Storage::Bytes,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::U8 => "u8",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
        })
    }
}

/// What the bytes of an int8 tensor stand for: `(byte ^ flip) - zero`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// `0x80` for signed bytes, which it makes unsigned, and otherwise 0.
    pub flip: u8,
    /// The zero point, flipped likewise.
    pub zero: u8,
}
