//! Whole models, and what runs them.

pub(crate) mod dense;
pub(crate) mod digest;
pub(crate) mod model;
pub(crate) mod options;
pub(crate) mod port;
pub(crate) mod runner;
