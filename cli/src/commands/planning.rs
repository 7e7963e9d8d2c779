//! How `run`, `inspect` and `compile` load a model.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use isolane::Backend;
use isolane_graph::{Compression, Model, Numerics, Options};

use crate::files::clash::Named;
use crate::text::quoted;

/// The options that a model's bits may depend on.
#[derive(clap::Args)]
pub(super) struct PlanningOptions {
    /// `literal` computes each node as it is written, with one result in every release [default: fast]
    #[arg(long, value_enum)]
    numerics: Option<NumericsName>,

    /// An input's usual shape, which guides the choice of algorithms; also that of a seeded input
    #[arg(long, value_name = "NAME=1,3,640,640", value_parser = named_shape)]
    pub(super) shape: Vec<(String, Vec<usize>)>,

    /// Forgo Winograd's algorithms, whose weights take more memory
    #[arg(long)]
    no_winograd: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum NumericsName {
    Fast,
    Literal,
}

impl PlanningOptions {
    /// [`Self::load`], for a command in which `--shape` serves nothing but planning.
    pub(super) fn plan(&self, path: &Path, backend: Backend) -> Result<Model> {
        let (model, name) = (self.load(path, backend)?, path.display());
        let takes_shapes = self.shape.is_empty() || !model.was_saved();
        ensure!(takes_shapes, "{name}: it is planned already, so it takes no --shape");
        Ok(model)
    }

    pub(super) fn load(&self, path: &Path, backend: Backend) -> Result<Model> {
        self.load_compressed(path, backend, None)
    }

    pub(super) fn load_compressed(
        &self,
        path: &Path,
        backend: Backend,
        compression: Option<Compression>,
    ) -> Result<Model> {
        let numerics = self.numerics.map(|name| match name {
            NumericsName::Fast => Numerics::Fast,
            NumericsName::Literal => Numerics::Literal,
        });
        let mut options = Options::new()
            .backend(backend)
            .numerics(numerics.unwrap_or_default())
            .winograd(!self.no_winograd);
        if let Some(compression) = compression {
            options = options.compress(compression);
        }
        let mut names = BTreeSet::new();
        for (name, shape) in &self.shape {
            ensure!(names.insert(name), "--shape is given twice for {}", quoted(name));
            options = options.usual_shape(name, shape);
        }

        let load = || {
            let model = Model::open(path, &options)?;
            // A saved model keeps what it was planned with.
            if numerics.is_some_and(|numerics| numerics != model.numerics()) {
                let own = numerics_name(&model);
                bail!("it was saved with {own} numerics, which --numerics cannot change");
            }
            if self.no_winograd && model.steps().any(|step| step.detail.contains("winograd")) {
                bail!("it was saved with Winograd's algorithms, which --no-winograd cannot undo");
            }
            Ok(model)
        };
        load().with_context(|| path.display().to_string())
    }
}

/// The files that a model was read from, which no output may replace.
pub(super) fn files_of<'a>(path: &'a Path, model: &'a Model) -> Vec<Named<'a>> {
    let external = model.external_files().iter().map(|file| ("the model's data", Some(&**file)));
    [("the model", Some(path))].into_iter().chain(external).collect()
}

/// As `--numerics` spells it.
pub(super) fn numerics_name(model: &Model) -> &'static str {
    if model.numerics() == Numerics::Literal { "literal" } else { "fast" }
}

/// The name may hold `=` and commas. A scalar has no lengths.
fn named_shape(text: &str) -> Result<(String, Vec<usize>)> {
    let parse = || {
        let (name, lengths) = text.rsplit_once('=')?;
        let lengths = lengths.split_terminator(',').map(|len| len.trim().parse().ok());
        Some((name.to_owned(), lengths.collect::<Option<_>>()?))
    };
    parse().context("must be a name, `=`, and whole numbers between commas")
}
