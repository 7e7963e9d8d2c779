//! Codecs and PetaVision weight files: in one process, on threads as ranks, and under `mpirun`.

#[path = "../support/backends.rs"]
mod backends;
mod broadcast;
#[cfg(unix)]
mod child;
mod codecs;
#[path = "../support/controls.rs"]
mod controls;
mod crossed;
#[path = "../support/crossing.rs"]
mod crossing;
mod faults;
mod files;
mod filters;
mod golden;
mod local;
mod manifests;
mod model;
#[cfg(feature = "mpi")]
mod mpirun;
mod scenarios;

use std::fmt::Display;

use isolane::codec::Rounding;
use isolane::pvp::Encoding;
use proptest::test_runner::{Config, RngSeed};
use sha2::{Digest, Sha256};

const F32: Encoding = Encoding::F32;
const FLOOR: Encoding = Encoding::U8(Rounding::Floor);
const NEAREST: Encoding = Encoding::U8(Rounding::Nearest);

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(104), failure_persistence: None, ..Config::default() }
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[track_caller]
fn assert_refused<T, E: Display>(result: Result<T, E>, words: &str) {
    let Err(error) = result else { panic!("succeeded, but should fail with `{words}`") };
    assert!(error.to_string().contains(words), "`{error}` should contain `{words}`");
}
