//! Transpose.

/// The kernels of one back end.
#[derive(Debug)]
pub struct Transpose {}

pub(crate) const PORTABLE: Transpose = Transpose {};
