//! Repeats work to find its best time.

use std::time::{Duration, Instant};

use anyhow::Result;

/// The fastest of at least three calls, which go on for `budget` after one call to warm up.
pub(crate) fn fastest(budget: Duration, mut call: impl FnMut() -> Result<()>) -> Result<Duration> {
    call()?;
    let (start, mut best, mut calls) = (Instant::now(), Duration::MAX, 0_u64);
    while calls < 3 || start.elapsed() < budget {
        let before = Instant::now();
        call()?;
        best = best.min(before.elapsed());
        calls += 1;
    }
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
