//! Names the kernel families that the target can have. Reads the target, never the host's CPU.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(x86_kernels, neon_kernels)");

    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // Soft-float targets lack these baseline features, and get the scalar kernels.
    let has = |feature| target("FEATURE").split(',').any(|name| name == feature);
    match target("ARCH").as_str() {
        "x86_64" if has("sse2") => println!("cargo::rustc-cfg=x86_kernels"),
        "aarch64" if has("neon") && target("ENDIAN") == "little" => {
            println!("cargo::rustc-cfg=neon_kernels");
        }
        _ => {}
    }
}
