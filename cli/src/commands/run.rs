//! `isolane run`: runs a user's model, or else a sample network.

mod guesses;
mod image;
mod inputs;
mod model;
mod profile;
mod sample;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::ArgGroup;
pub(super) use inputs::{Inputs, Sources, blame_seeded};

use super::Dtype;
use super::planning::PlanningOptions;
use crate::engine::EngineOptions;
use crate::network::Model;

/// Runs are repeated until this has passed.
const BUDGET: Duration = Duration::from_millis(250);

/// MobileNetV2 needs about 9 GB at this size.
const LARGEST_SIZE: i64 = 8192;

const OF_MODEL: &str = "With MODEL";
const OF_SAMPLE: &str = "Without MODEL";

#[derive(clap::Args)]
// clap waives `requires` when the required argument conflicts with one that is given.
#[command(group = ArgGroup::new("of_model").multiple(true).requires("file")
    .args(["inputs", "input", "outputs", "seed", "once", "profile", "numerics", "shape", "no_winograd"])
    .conflicts_with_all(["model", "dtype", "weights", "save_input", "save_logits"]))]
pub(crate) struct Options {
    /// An ONNX file or a saved model [default: a sample network]
    #[arg(value_name = "MODEL")]
    file: Option<PathBuf>,

    /// A PNG or JPEG to classify [default: a seeded input]
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,

    /// The names of the classes, one to a line
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,

    /// The height and width of a classifier's input [default: the model's own, or 224]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=LARGEST_SIZE))]
    size: Option<u16>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineOptions,

    /// The sample network [default: mobilenet-v2, or resnet-18 with --weights]
    #[arg(long, value_enum, conflicts_with = "file", help_heading = OF_SAMPLE)]
    model: Option<Model>,

    /// The type of weights and activations; int8 is calibrated on the input
    #[arg(long, value_enum, default_value_t, conflicts_with = "file", help_heading = OF_SAMPLE)]
    dtype: Dtype,

    /// A trained ResNet-18, such as timm/resnet18.a1_in1k [default: seeded weights]
    #[arg(long, value_name = "F.safetensors", conflicts_with = "file", help_heading = OF_SAMPLE)]
    weights: Option<PathBuf>,

    /// Save the network's input, as [1, size, size, 3]
    #[arg(long, value_name = "X.npy", conflicts_with = "file", help_heading = OF_SAMPLE)]
    save_input: Option<PathBuf>,

    /// Save the logits, as [1, classes]
    #[arg(long, value_name = "Y.npy", conflicts_with = "file", help_heading = OF_SAMPLE)]
    save_logits: Option<PathBuf>,

    /// Arrays under the names of the model's inputs; any that is missing is seeded
    #[arg(long, value_name = "X.npz", help_heading = OF_MODEL)]
    inputs: Option<PathBuf>,

    /// One input
    #[arg(long, value_name = "NAME=X.npy", value_parser = inputs::named_file, help_heading = OF_MODEL)]
    input: Vec<String>,

    /// Save the outputs under their names
    #[arg(long, value_name = "Y.npz", help_heading = OF_MODEL)]
    outputs: Option<PathBuf>,

    /// The seed of missing inputs, and of the model's own random values
    #[arg(long, value_name = "N", default_value_t, help_heading = OF_MODEL)]
    seed: u64,

    /// Run once, rather than report the fastest of several runs
    #[arg(long, help_heading = OF_MODEL)]
    once: bool,

    /// Report the time of each node
    #[arg(long, help_heading = OF_MODEL)]
    profile: bool,

    #[command(flatten, next_help_heading = OF_MODEL)]
    planning: PlanningOptions,
}

impl Options {
    pub(super) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        match &self.file {
            Some(path) => self.run_model(path, out),
            None => self.run_sample(out),
        }
    }
}
