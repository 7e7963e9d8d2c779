//! Operators that work on each element alone, and chains of them in one pass over memory.

mod arrangement;
mod driver;
mod operations;
mod program;
mod quantized;
mod steps;
mod streamed;

pub(crate) use driver::{copy, run};
pub use operations::{Binary, Step, Unary, Value};
pub(crate) use program::Program;
