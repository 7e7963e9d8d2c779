//! The caller's threads and workspace, and how an output is divided among them.

mod context;
mod scratch;
pub(crate) mod split;
mod threads;
mod worker_pool;

pub use context::Context;
pub(crate) use context::workspace_size;
pub(crate) use scratch::Scratch;
pub(crate) use split::Split;
#[cfg(feature = "rayon")]
pub use threads::CurrentRayonPool;
pub use threads::ThreadPool;
pub use worker_pool::{KeepWarm, WorkerPool};

/// Calls `work` with the default floating-point controls, and then gives the thread its own back.
///
/// Every layer and operator does this itself. It is for an engine's own arithmetic between them, which
/// flush-to-zero or another rounding mode would otherwise change.
///
/// ```
/// let halved = isolane::with_default_float_controls(|| f32::MIN_POSITIVE / 2.0);
/// assert!(halved.is_subnormal());
/// ```
pub fn with_default_float_controls<R>(work: impl FnOnce() -> R) -> R {
    isolane_kernels::float_env::with_defaults(work)
}

/// Tells the child of a `fork` from its parent. WebAssembly has neither, and asking there panics.
pub(crate) fn process_id() -> u32 {
    if cfg!(target_family = "wasm") { 0 } else { std::process::id() }
}
