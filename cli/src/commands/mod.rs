//! The commands, one to a file. Each has its `Options`, and writes its report to `out`.

mod bench;
mod serve;

use std::io::Write;

use anyhow::Result;

/// Convolution kernels that give the same bits on every CPU
#[derive(clap::Parser)]
#[command(name = "isolane", version)]
pub(crate) enum Command {
    /// Time layers or networks
    Bench(bench::Options),
}

impl Command {
    pub(crate) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Bench(options) => options.execute(out),
        }
    }
}

/// The type of a network's weights and activations.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Dtype {
    #[default]
    F32,
}

impl Dtype {
    fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
        }
    }
}
