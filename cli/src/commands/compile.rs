//! `isolane compile`: plans a model and saves it.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::planning::{PlanningOptions, files_of};
use crate::engine::EngineOptions;
use crate::files::clash::keep_apart;
use crate::files::output::Staged;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// An ONNX file
    #[arg(value_name = "MODEL")]
    file: PathBuf,

    /// The saved model, which gives the same bits on any machine and in any later release
    #[arg(long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    planning: PlanningOptions,

    #[command(flatten)]
    engine: EngineOptions,
}

impl Options {
    pub(super) fn execute(&self) -> Result<()> {
        let model = self.planning.plan(&self.file, self.engine.backend()?)?;
        keep_apart(&files_of(&self.file, &model), &[("--output", Some(&self.output))])?;
        let bytes = model.save().with_context(|| self.file.display().to_string())?;
        Staged::new(&self.output, |file| Ok(file.write_all(&bytes)?))?.commit()
    }
}
