//! Allocation that fails with a message, for sizes that come from a user.

use anyhow::{Context, Result};

/// An array of that shape, whose element at each flat index is `element(index)`.
pub(crate) fn array<T>(
    name: &str,
    shape: &[usize],
    element: impl FnMut(usize) -> T,
) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let len = element_count(shape)
        .filter(|&len| values.try_reserve_exact(len).is_ok())
        .with_context(|| format!("out of memory: no room for {name} of shape {shape:?}"))?;
    values.extend((0..len).map(element));
    Ok(values)
}

/// `None` if it overflows.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len))
}
