//! The commands, one to a file. Each has its `Options`, and writes its report to `out`.

mod bench;
mod check;
mod compile;
mod conv;
mod info;
mod inspect;
mod pack;
mod planning;
mod run;
mod serve;
mod weight_order;

use std::io::Write;

use anyhow::Result;

/// Runs models and layers with the same bits on every CPU
#[derive(clap::Parser)]
#[command(name = "isolane", version)]
pub(crate) enum Command {
    /// Show the CPU's features, back ends and kernels
    Info(info::Options),
    /// Run an ONNX file, a saved model or a sample network
    Run(Box<run::Options>),
    /// Show a model's inputs, outputs, operators and plan
    Inspect(inspect::Options),
    /// Plan a model and save it
    Compile(compile::Options),
    /// Run one layer on .npy files
    Conv(Box<conv::Options>),
    /// Pack depthwise weights into the 16-byte-lane layout
    Pack(pack::Options),
    /// Time layers or networks
    Bench(bench::Options),
    /// Compare every back end with the reference and with recorded digests
    Check(check::Options),
    /// Inspect, convert and draw PetaVision weight files
    #[command(subcommand)]
    Pvp(crate::pvp::Command),
}

impl Command {
    pub(crate) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Info(options) => options.execute(out),
            Self::Run(options) => options.execute(out),
            Self::Inspect(options) => options.execute(out),
            Self::Compile(options) => options.execute(out),
            Self::Conv(options) => options.execute(),
            Self::Pack(options) => options.execute(),
            Self::Bench(options) => options.execute(out),
            Self::Check(options) => options.execute(out),
            Self::Pvp(command) => command.execute(out),
        }
    }
}

/// The type of a network's weights and activations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Dtype {
    #[default]
    F32,
    F16,
    Int8,
}

impl Dtype {
    fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Int8 => "int8",
        }
    }
}
