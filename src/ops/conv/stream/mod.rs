//! A one-dimensional layer on signals that arrive in chunks.
//!
//! A stream keeps the samples that later outputs read, and lays the layer on those and on each new
//! chunk. Padding falls as in any run, since the kept samples start with the signal for as long as a
//! window can reach before it.

mod history;
mod progress;
mod typed;
mod untyped;

pub use typed::Stream;
pub use untyped::AnyStream;
