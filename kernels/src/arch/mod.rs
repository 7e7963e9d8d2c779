//! The back ends: a vector, a table and a tuning for each.

/// Defines an architecture's `FEATURES` and `has`, given its macro in `std::arch`, and a test for
/// each feature that the macro does not know.
macro_rules! known_features {
    ($detected:ident: $($name:tt),* $(; $other:literal if $test:expr)*) => {
        /// The features that matter to kernels on this architecture, by their Rust names.
        pub const FEATURES: &[&str] = &[$($name),* $(, $other)*];

        /// Whether the CPU has `feature`. A name outside [`FEATURES`] counts as absent.
        pub fn has(feature: &str) -> bool {
            match feature {
                $(
                    #[cfg(feature = "std")]
                    $name => std::arch::$detected!($name),
                    #[cfg(not(feature = "std"))]
                    $name => cfg!(target_feature = $name),
                )*
                $($other => $test,)*
                _ => false,
            }
        }
    };
}

#[macro_use]
mod entry;

#[macro_use]
mod portable;

mod detect;
pub mod float_env;
pub(super) mod table;
pub mod tuning;
mod unknown;

// A line for each architecture. Any other target gets `target.rs`, and so does a soft-float one.
#[cfg_attr(all(target_arch = "x86_64", target_feature = "sse2"), path = "x86/mod.rs")]
#[cfg_attr(
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
    path = "aarch64/mod.rs"
)]
#[cfg_attr(all(target_arch = "arm", target_abi = "eabihf"), path = "arm/mod.rs")]
#[cfg_attr(all(target_arch = "wasm32", target_feature = "simd128"), path = "wasm/mod.rs")]
mod target;

pub use target::cpu;
