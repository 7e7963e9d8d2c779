//! Back ends for 64-bit Arm.

pub(crate) mod dotprod;
pub(crate) mod neon;
mod steps;
