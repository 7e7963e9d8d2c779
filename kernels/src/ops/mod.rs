//! The operations, generic over a vector.
//!
//! Each has a struct of function pointers for the tables to fill, safe methods on it that check
//! their arguments, and the tiles that those pointers run.

pub mod codec;
pub mod compressed;
pub mod convert;
pub mod copy;
pub mod depthwise;
pub mod elementwise;
pub(crate) mod epilogue;
pub mod fold;
pub mod gemm;
pub mod int16;
pub mod interleave;
pub mod lines;
pub mod local;
pub mod planar;
pub mod planewise;
pub mod pool;
pub mod resample;
pub(crate) mod sizes;
pub mod winograd;
