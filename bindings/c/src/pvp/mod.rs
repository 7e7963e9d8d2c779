//! PetaVision's weight files, in one process.

pub(crate) mod file;
pub(crate) mod filter;
pub(crate) mod geometry;
pub(crate) mod non_shared;
