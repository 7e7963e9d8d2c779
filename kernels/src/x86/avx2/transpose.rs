//! Transpose.

pub(crate) const TRANSPOSE: crate::transpose::Transpose = crate::transpose::PORTABLE;
