//! What the fuzz targets do with their bytes. Each `check` panics only if isolane is at fault.

pub mod onnx_model;
pub mod packed;
pub mod plan_and_run;
pub mod saved_model;
pub mod saved_plan;
pub mod seeds;
pub mod weight_file;

mod arithmetic;
mod description;
mod draw;
mod model;
mod run;
mod values;

// The graph's tests write the seeds of whole models.
#[allow(dead_code)]
#[path = "../../graph/tests/models/arrays.rs"]
mod arrays;
#[allow(dead_code)]
#[path = "../../graph/tests/models/notation.rs"]
mod notation;
#[allow(dead_code)]
#[path = "../../graph/tests/models/random_graph.rs"]
mod random_graph;
