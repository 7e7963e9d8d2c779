//! Codecs.

/// The kernels of one back end.
#[derive(Debug)]
pub struct Codecs {}

pub(crate) const PORTABLE: Codecs = Codecs {};
