//! The back ends that a test loops over.

use std::env;

use isolane::Backend;

/// Every variant that this CPU can run, or only the back ends that `ISOLANE_TEST_BACKENDS` names,
/// separated by commas. That saves time in an emulator. A name that the CPU lacks fails the test.
pub(crate) fn tested() -> impl Iterator<Item = Backend> {
    let only: Option<Vec<_>> = env::var("ISOLANE_TEST_BACKENDS")
        .ok()
        .map(|names| names.split(',').map(|name| Backend::by_name(name).unwrap()).collect());
    Backend::variants().filter(move |backend| only.as_ref().is_none_or(|it| it.contains(backend)))
}
