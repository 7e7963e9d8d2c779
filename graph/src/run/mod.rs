//! Runs a planned graph.

mod flow;
mod memory;
mod program;
mod state;

pub(crate) use program::Program;
pub(crate) use state::{Inputs, State};
