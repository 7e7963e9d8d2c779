//! What the CPU can do.

pub use crate::arch::unknown::{caches, core};

known_features!(is_aarch64_feature_detected: "neon", "fp16", "dotprod", "i8mm");
