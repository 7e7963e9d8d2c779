//! isolane as a plug-in execution provider of ONNX Runtime. `docs/onnxruntime.md` is its manual.
//!
//! The runtime shows a graph to the `provider`, which divides it into `groups`. Each is written as an ONNX
//! model, and so is planned by the importer of any other. A `kernel` then runs it.

// Each module uses only those before it.
mod runtime;

mod groups;
mod protobuf;
mod settings;
mod threads;

mod export;

mod claims;
mod kernel;

mod provider;

mod factory;

pub use factory::{CreateEpFactories, ReleaseEpFactory};
