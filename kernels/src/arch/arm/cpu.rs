//! What the CPU can do.

pub use crate::arch::unknown::{caches, core};

/// The features that matter to kernels on this architecture, by their Rust names.
pub const FEATURES: &[&str] = &["vfp4"];

/// Whether the CPU has `feature`. A name outside [`FEATURES`] counts as absent.
pub fn has(feature: &str) -> bool {
    feature == "vfp4" && has_vfp4()
}

/// Stable Rust has no macro that asks on this architecture.
#[cfg(all(feature = "std", target_os = "linux"))]
fn has_vfp4() -> bool {
    use core::ffi::c_ulong;

    const AT_HWCAP: c_ulong = 16;
    const HWCAP_VFPV4: c_ulong = 1 << 16;
    // SAFETY: every C library for Linux has this function, which takes any number.
    unsafe extern "C" {
        safe fn getauxval(kind: c_ulong) -> c_ulong;
    }
    getauxval(AT_HWCAP) & HWCAP_VFPV4 != 0
}

#[cfg(not(all(feature = "std", target_os = "linux")))]
fn has_vfp4() -> bool {
    false
}
