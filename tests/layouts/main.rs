//! Padding, partitions, sliced rows and NCHW, each against a literal model of its rules.

#[cfg(feature = "ndarray")]
mod arrays;
#[path = "../support/backends.rs"]
mod backends;
#[path = "../support/guarded.rs"]
mod guarded;
mod pad;
mod partition;
mod sliced;
mod transpose;

use std::fmt::Debug;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

#[track_caller]
fn refused<T: Debug>(result: isolane::Result<T>, message: &str) {
    assert_eq!(result.unwrap_err().to_string(), message);
}
