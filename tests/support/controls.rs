//! Runs code under floating-point controls that no library should expect.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_abi = "eabihf"))]
pub(crate) use shielded::with_odd_controls;

/// The contract asks for the defaults on other architectures.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_abi = "eabihf")))]
pub(crate) fn with_odd_controls<R>(mut work: impl FnMut() -> R) -> R {
    work()
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_abi = "eabihf"))]
mod shielded {
    use std::arch::asm;
    use std::hint::black_box;

    /// Flush-to-zero, denormals-are-zero and rounding towards zero, with no exception raised yet.
    const ODD: usize = if cfg!(target_arch = "x86_64") { 0xffc0 } else { 0x1c0_0000 };

    /// Sets the controls, and returns the old ones. Except on aarch64 they include the status flags.
    fn swap_controls(new: usize) -> usize {
        let mut old = 0;
        // SAFETY: `with_odd_controls` runs only opaque calls between two swaps.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new);
            #[cfg(target_arch = "aarch64")]
            asm!("mrs {}, fpcr", "msr fpcr, {}", inout(reg) old, in(reg) new);
            // The top bits are the result of the latest comparison.
            #[cfg(target_arch = "arm")]
            asm!("vmrs {0}, fpscr", "bic {0}, {0}, #0xf0000000", "vmsr fpscr, {1}", inout(reg) old, in(reg) new);
        }
        old
    }

    pub(crate) fn with_odd_controls<R>(mut work: impl FnMut() -> R) -> R {
        let old = swap_controls(ODD);
        let result = black_box(&mut work as &mut dyn FnMut() -> R)();
        assert_eq!(swap_controls(old), ODD, "the thread did not get its flags back");
        result
    }

    #[test]
    fn the_odd_controls_take_effect() {
        let old = swap_controls(ODD);
        let product =
            black_box(&(|| black_box(1e-20_f32) * black_box(1e-20_f32)) as &dyn Fn() -> f32)();
        swap_controls(old);
        assert_eq!(product.to_bits(), 0);
    }
}
