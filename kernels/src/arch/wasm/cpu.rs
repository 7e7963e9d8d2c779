//! What the host can do.

pub use crate::arch::unknown::{caches, core};

/// The features that matter to kernels on this architecture, by their Rust names.
pub const FEATURES: &[&str] = &["simd128", "relaxed-simd"];

/// Whether the host has `feature`. A name outside [`FEATURES`] counts as absent, and so does relaxed
/// SIMD if its multiply-add is not the contract's.
pub fn has(feature: &str) -> bool {
    match feature {
        "simd128" => true,
        #[cfg(target_feature = "relaxed-simd")]
        "relaxed-simd" => super::relaxed::is_exact(),
        _ => false,
    }
}
