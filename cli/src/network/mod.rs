//! The sample networks and benchmarked layers: a [`Graph`] describes one, and a [`Network`] is its plan.

mod graph;
mod lowering;
mod models;
mod planned;
mod pool;
mod precision;
mod prepare;
mod quantize;

pub use graph::Graph;
pub(crate) use graph::{ConvSpec, Kind, Parameters, Value};
use isolane::reference::canonical_bits;
pub use models::Model;
pub use planned::Network;
pub(crate) use pool::PoolSpec;
pub use precision::Precision;
pub(crate) use prepare::prepare;
use sha2::{Digest, Sha256};

/// The SHA-256, in hexadecimal, of the values' little-endian bits with every NaN made the same.
pub(crate) fn digest(values: &[f32]) -> String {
    let mut hasher = Sha256::new();
    values.iter().for_each(|&value| hasher.update(canonical_bits(value).to_le_bytes()));
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
