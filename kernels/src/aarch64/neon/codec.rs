//! Codecs.

pub(crate) const CODECS: crate::codec::Codecs = crate::codec::PORTABLE;
