//! What the CPU can do.

#[cfg(any(x86_kernels, neon_kernels))]
macro_rules! known_features {
    ($detected:ident: $($name:tt),*) => {
        /// The features that matter to kernels on this architecture, by their Rust names.
        pub const FEATURES: &[&str] = &[$($name),*];

        /// Whether the CPU has `feature`. A name outside [`FEATURES`] counts as absent.
        pub fn has(feature: &str) -> bool {
            match feature {
                $(
                    #[cfg(feature = "std")]
                    $name => std::arch::$detected!($name),
                    #[cfg(not(feature = "std"))]
                    $name => cfg!(target_feature = $name),
                )*
                _ => false,
            }
        }
    };
}

#[cfg(x86_kernels)]
known_features!(is_x86_feature_detected:
    "sse2", "avx", "avx2", "fma", "f16c", "avxvnni",
    "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni"
);

#[cfg(neon_kernels)]
known_features!(is_aarch64_feature_detected: "neon", "fp16", "dotprod", "i8mm");

/// The features that matter to kernels on this architecture: none.
#[cfg(not(any(x86_kernels, neon_kernels)))]
pub const FEATURES: &[&str] = &[];

/// Whether the CPU has `feature`. A name outside [`FEATURES`] counts as absent.
#[cfg(not(any(x86_kernels, neon_kernels)))]
pub fn has(_feature: &str) -> bool {
    false
}
