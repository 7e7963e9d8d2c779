//! Shields arithmetic from a caller's flush-to-zero, rounding mode and unmasked exceptions.

use core::hint::black_box;

use super::target::controls;

/// Calls `work` with IEEE 754's default floating-point controls, then gives the thread back the
/// controls and status flags that it had, even if `work` panics.
///
/// On an architecture that has no folder here, the controls are left as they are.
pub fn with_defaults<R>(work: impl FnOnce() -> R) -> R {
    let (mut work, mut result) = (Some(work), None);
    shielded(&mut || result = work.take().map(|work| work()));
    result.expect("`shielded` calls its argument")
}

/// The compiler assumes default controls and moves arithmetic freely across a change of them, so
/// the work stays behind a call that it cannot see into.
#[inline(never)]
fn shielded(work: &mut dyn FnMut()) {
    struct Restore(controls::State);
    impl Drop for Restore {
        fn drop(&mut self) {
            controls::write(self.0);
        }
    }

    let saved = Restore(controls::read());
    controls::write(controls::with_default_controls(saved.0));
    black_box(work)();
}
