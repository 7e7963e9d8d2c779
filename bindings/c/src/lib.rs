//! The C library. `include/isolane.h` documents it, and states the rules for pointers that every
//! `unsafe` here relies on.
//!
//! An entry point does its work inside [`status::enter`], and reaches the caller's memory only
//! through the [`call::Call`] that it is given there. A new function, struct or constant also goes
//! into the header and into the lists of `header.rs`, whose test holds the two together.

mod around;
mod backend;
mod block;
mod call;
mod codec;
mod compressed;
mod context;
mod conv;
mod dynamic;
mod fields;
mod graphs;
#[cfg(all(test, unix))]
mod header;
mod int16;
mod local;
mod models;
mod names;
mod operators;
mod pack;
mod params;
mod plan;
mod pool;
mod pooling;
mod pvp;
mod quantization;
mod quantize;
mod saved;
mod status;
mod stream;
mod tensor;
mod volume;
