//! `isolane pvp`: PetaVision weight files.

mod arrays;
mod convert;
mod info;
mod progress;
mod show;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isolane::codec::Rounding;
use isolane::pvp::{self, Frame, WeightFile};

use crate::engine::EngineOptions;
use crate::files::clash::keep_apart;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List a file's frames, with their geometry and ranges
    Info(info::Options),
    /// Write a frame's decoded values to a .npy file, in file order
    Export(arrays::Export),
    /// Store a .npy array as a frame
    Import(arrays::Import),
    /// Decode every frame, take its range anew and encode it
    Convert(convert::Options),
    /// Draw a frame's kernels as a PNG mosaic
    Show(show::Options),
    /// Cut off the torn tail that an interrupted append left
    Trim(Trim),
}

impl Command {
    pub(crate) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Info(options) => options.execute(out),
            Self::Export(options) => options.execute(),
            Self::Import(options) => options.execute(),
            Self::Convert(options) => options.execute(),
            Self::Show(options) => options.execute(out),
            Self::Trim(options) => options.execute(out),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Trim {
    /// The .pvp file, which is changed in place
    file: PathBuf,

    #[command(flatten)]
    engine: EngineOptions,
}

impl Trim {
    fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let mut file = file_options(&self.engine)?.edit(&self.file)?;
        let bytes = file.torn_tail().unwrap_or(0);
        file.trim()?;
        Ok(writeln!(out, "bytes removed: {bytes}; frames kept: {}", file.frame_count())?)
    }
}

fn file_options(engine: &EngineOptions) -> Result<pvp::Options> {
    Ok(pvp::Options::new().backend(engine.backend()?))
}

/// One frame of a file.
#[derive(clap::Args)]
struct FrameOptions {
    /// The .pvp file
    file: PathBuf,

    /// The frame, from 0; -1 is the last
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    frame: isize,

    #[command(flatten)]
    engine: EngineOptions,
}

impl FrameOptions {
    /// For a command that writes a file of another kind to `output`.
    fn open(&self, output: &Path) -> Result<(WeightFile, Frame)> {
        keep_apart(&[("the input", Some(&self.file))], &[("--output", Some(output))])?;
        let file = file_options(&self.engine)?.open(&self.file)?;
        let frame = file.frame(self.frame)?;
        Ok((file, frame))
    }

    /// Follows a success, so that a failure stays one line.
    fn warn_if_torn(&self, file: &WeightFile) {
        if let Some(bytes) = file.torn_tail() {
            crate::complain(&format!("warning: {}: {}", self.file.display(), torn_tail(bytes)));
        }
    }
}

fn torn_tail(bytes: u64) -> String {
    format!(
        "a torn tail of {bytes} bytes follows the last whole frame; `isolane pvp trim` removes it"
    )
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Encoding {
    /// Exact
    F32,
    /// 8 bits, rounded to the nearest level
    U8,
    /// 8 bits, rounded down
    U8Floor,
}

impl From<Encoding> for pvp::Encoding {
    fn from(encoding: Encoding) -> Self {
        match encoding {
            Encoding::F32 => Self::F32,
            Encoding::U8 => Self::U8(Rounding::Nearest),
            Encoding::U8Floor => Self::U8(Rounding::Floor),
        }
    }
}

/// The sizes of the layers, which no file records.
#[derive(clap::Args)]
struct Layers {
    /// The pre layer's size; needed for non-shared weights
    #[arg(long, value_name = "NX,NY", value_parser = pair, requires = "post")]
    pre: Option<[usize; 2]>,

    /// The post layer's size
    #[arg(long, value_name = "NX,NY", value_parser = pair, requires = "pre")]
    post: Option<[usize; 2]>,
}

impl Layers {
    fn sizes(&self) -> Option<([usize; 2], [usize; 2])> {
        self.pre.zip(self.post)
    }
}

pub(crate) fn pair(text: &str) -> Result<[usize; 2]> {
    let number = |text: &str| text.trim().parse().ok().filter(|&number| number > 0);
    let pair =
        text.split_once(',').and_then(|(first, second)| Some([number(first)?, number(second)?]));
    pair.context("must be 2 positive whole numbers with a comma between them")
}

/// Adds the options that would help, which the library cannot know.
fn with_advice(error: pvp::Error) -> anyhow::Error {
    match error {
        pvp::Error::LayersNeeded { .. } => anyhow::anyhow!("{error}, with --pre and --post"),
        pvp::Error::TornTail { .. } => anyhow::anyhow!("{error}, with `isolane pvp trim`"),
        _ => error.into(),
    }
}
