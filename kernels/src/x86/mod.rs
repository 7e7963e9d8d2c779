//! Back ends for x86-64 with hardware FMA.

pub(crate) mod avx2;
pub(crate) mod avx512;
