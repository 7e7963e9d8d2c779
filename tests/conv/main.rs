//! Convolution and pooling on every back end, against the reference and against known values.

mod activations;
mod around;
#[path = "../support/backends.rs"]
mod backends;
mod bands;
mod blocks;
mod case;
mod compressed;
#[path = "../support/controls.rs"]
mod controls;
mod convolver;
#[path = "../support/crossing.rs"]
mod crossing;
mod dynamic;
mod empty;
mod errors;
mod float_env;
mod gemm;
#[path = "../support/guarded.rs"]
mod guarded;
mod handoff;
mod int16;
mod kernels;
mod layouts;
mod local;
mod matrix_unit;
mod memory;
mod narrow;
mod packing;
mod pitfalls;
mod planar;
mod planewise;
mod pooling;
mod properties;
mod quantize;
mod recorded;
mod reference;
mod saved;
mod streams;
mod threads;
mod transposed;
mod volumes;
mod weight_orders;
mod winograd;
mod worker_pool;
