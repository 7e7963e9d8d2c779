//! Runs whole models, with the same output bits on every CPU and thread count.
//!
//! ```no_run
//! use isolane::Context;
//! use isolane_graph::{ArrayView, Model, Options};
//!
//! let model = Model::open("resnet50.onnx", &Options::new())?;
//! let image = vec![0.0_f32; 3 * 224 * 224];
//! let inputs = [("input", ArrayView::new(&image, &[1, 3, 224, 224])?)];
//! let outputs = model.runner().run(&inputs, &mut Context::new())?;
//! let logits = outputs[0].values::<f32>()?;
//! # Ok::<(), isolane_graph::Error>(())
//! ```
//!
//! 1. **Describe** a model with an ONNX file, or build a [`Graph`].
//! 2. **Plan** it. This rewrites the graph and packs its weights. The resulting [`Model`] can be
//!    shared between threads, takes any shapes that its inputs allow, and can be [saved](Model::save).
//! 3. **Run** it with a [`Runner`], which holds one caller's memory. An [`isolane::Context`] lends the
//!    threads.
//!
//! A bad model or argument gives an [`Error`] that names the node and the cause, never a panic.

#![forbid(unsafe_code)]

// Each module uses only those before it. `docs/architecture.md` has the map.
mod error;
mod limits;

mod array;

mod ops;

mod compression;
mod graph;
mod options;

mod rewrite;
mod run;

mod saved;

pub mod onnx;

mod digest;
mod model;
mod seeding;

pub use array::{ArrayBuf, ArrayView, ArrayViewMut, Element, Type};
pub use compression::Compression;
pub use digest::digest;
pub use error::{Error, ErrorKind, Result};
pub use graph::{Dimension, Graph, Node, Port};
pub use model::{Model, Runner, StepInfo};
pub use ops::{Conv, Pool};
pub use options::{Numerics, Options};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
