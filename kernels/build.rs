//! Sets `cfg(optimized)`, on which the kernels make their inlining depend.
//!
//! Unoptimized, each inlined copy of an operation keeps its own stack slots. An AVX-512 tile would
//! take up to 6 MB, which is three times the stack of a thread. `debug_assertions` cannot stand in:
//! optimized builds may have them too, and are slow unless every operation is inlined.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(optimized)");
    if env::var("OPT_LEVEL").as_deref() != Ok("0") {
        println!("cargo::rustc-cfg=optimized");
    }
}
