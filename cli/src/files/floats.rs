//! The floating-point types that files store.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Float {
    F16,
    Bf16,
    F32,
    F64,
}

impl Float {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The bits of element `index` of `bytes`.
    pub(crate) fn bits(self, bytes: &[u8], index: usize, big_endian: bool) -> u64 {
        let bytes = bytes[index * self.size()..][..self.size()].iter();
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) }
    }

    /// Exact, but for f64, which is rounded to nearest even.
    pub(crate) fn to_f32(self, bits: u64) -> f32 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f32(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f32(),
            Self::F32 => f32::from_bits(bits as u32),
            Self::F64 => f64::from_bits(bits) as f32,
        }
    }
}
