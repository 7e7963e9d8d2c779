//! Repeats work to find its best time.

use std::time::{Duration, Instant};

use anyhow::Result;

/// The fastest of at least three calls, which go on for `budget` after one call to warm up.
pub(crate) fn fastest(budget: Duration, mut call: impl FnMut() -> Result<()>) -> Result<Duration> {
    call()?;
    fastest_of(3, budget, call)
}

/// The fastest of at least `fewest` calls, which go on for `budget`.
pub(crate) fn fastest_of(
    fewest: u64,
    budget: Duration,
    mut call: impl FnMut() -> Result<()>,
) -> Result<Duration> {
    let (start, mut best, mut calls) = (Instant::now(), Duration::MAX, 0);
    while calls < fewest || start.elapsed() < budget {
        let before = Instant::now();
        call()?;
        best = best.min(before.elapsed());
        calls += 1;
    }
    Ok(best)
}

/// The times of its parts in the fastest of at least `fewest` calls, which go on for `budget`.
pub(crate) fn parts_of_fastest(
    fewest: u64,
    budget: Duration,
    mut call: impl FnMut() -> Result<Vec<Duration>>,
) -> Result<Vec<Duration>> {
    let mut best = Vec::new();
    fastest_of(fewest, budget, || {
        let times = call()?;
        if best.is_empty() || times.iter().sum::<Duration>() < best.iter().sum() {
            best = times;
        }
        Ok(())
    })?;
    Ok(best)
}

pub(crate) fn gigaflops(flops: f64, time: Duration) -> f64 {
    flops / time.as_nanos().max(1) as f64
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

pub(crate) fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
