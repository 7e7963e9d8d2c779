//! Back ends for 64-bit Arm.

pub(crate) mod neon;
