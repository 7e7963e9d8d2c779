//! Whole models, as a user loads and runs them. Most are written in the notation of [`notation`].

mod allocator;
mod arrays;
#[path = "../../../tests/support/backends.rs"]
mod backends;
mod checks;
#[path = "../../../tests/support/controls.rs"]
mod controls;
#[path = "../../../tests/support/crossing.rs"]
mod crossing;
mod notation;
mod random_graph;

mod bad_models;
mod building;
mod compressed;
mod external_data;
mod functions;
mod int8;
mod limits;
mod opsets;
mod patterns;
mod pitfalls;
mod recorded;
mod runners;
mod same_bits;
mod saved;
mod sizes;
mod volumes;
