//! The operators, a folder for each family.

pub(crate) mod block;
mod call;
pub(crate) mod conv;
pub(crate) mod elementwise;
pub(crate) mod epilogue;
mod lines;
pub(crate) mod local;
pub(crate) mod matmul;
pub(crate) mod movement;
pub(crate) mod normalize;
pub(crate) mod operator;
pub(crate) mod pool;
pub(crate) mod quantize;
pub(crate) mod reduce;
pub(crate) mod resize;
