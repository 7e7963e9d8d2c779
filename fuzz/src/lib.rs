//! What the fuzz targets do with their bytes. Each `check` panics only if isolane is at fault.

pub mod packed;
pub mod plan_and_run;
pub mod saved_plan;
pub mod seeds;
pub mod weight_file;

mod arithmetic;
mod description;
mod draw;
mod run;
mod values;
