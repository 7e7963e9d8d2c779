//! `isolane run MODEL`: runs an ONNX file or a saved model.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use isolane::Context;
use isolane_graph::{ArrayBuf, Model, Port, digest};
use serde_json::{Value, json};

use super::guesses::{Guesses, scores};
use super::inputs::{self, Inputs, Sources, blame_seeded};
use super::profile::Profile;
use super::{BUDGET, Options};
use crate::commands::planning::{files_of, numerics_name};
use crate::engine::Threads;
use crate::files::clash::keep_apart;
use crate::files::npz;
use crate::text::{print_table, printable};
use crate::timing::{fastest_of, milliseconds, parts_of_fastest};

/// After the first, which also lays out the memory.
const FEWEST_RUNS: u64 = 2;

struct Runs {
    outputs: Vec<ArrayBuf>,
    first: Duration,
    fastest: Duration,
    profile: Option<Profile>,
}

struct Report<'a> {
    path: &'a Path,
    model: &'a Model,
    threads: usize,
    seed: u64,
    loading: Duration,
    inputs: Inputs<'a>,
    runs: Runs,
    best: Option<Guesses>,
}

impl Options {
    pub(super) fn run_model(&self, path: &Path, out: &mut dyn Write) -> Result<()> {
        let name = || path.display().to_string();
        ensure!(
            self.size.is_none() || self.image.is_some(),
            "with a model, --size is only for --image; give a seeded input's shape with --shape"
        );
        let backend = self.engine.backend()?;
        let threads = Threads::new(self.engine.threads_or_all())?;
        let start = Instant::now();
        let model = &self.planning.load(path, backend)?;
        let loading = start.elapsed();
        self.keep_files_apart(path, model)?;
        let sources = Sources {
            archive: self.inputs.as_deref(),
            files: &self.input,
            image: self.image.as_deref(),
            size: self.size,
            shapes: &self.planning.shape,
            seed: self.seed,
        };
        let inputs = Inputs::gather(&sources, (path, model))?;

        let runs = threads.install(|mut context| self.time(model, &inputs, &mut context));
        let mut runs = runs.map_err(|error| blame_seeded(error, &inputs)).with_context(name)?;
        if self.outputs.is_some() {
            runs.outputs.iter_mut().for_each(ArrayBuf::make_nans_alike);
        }
        let mut best = None;
        if self.image.is_some() || self.labels.is_some() {
            let scores = scores(&runs.outputs).with_context(name)?;
            best = Some(Guesses::of_scores(&scores, self.labels.as_deref())?);
        }

        let (threads, seed) = (threads.count(), self.seed);
        let report = Report { path, model, threads, seed, loading, inputs, runs, best };
        if let Some(path) = &self.outputs {
            npz::stage(path, report.outputs())?.commit()?;
        }
        if self.json { report.print_json(out) } else { report.print_tables(out) }
    }

    fn keep_files_apart(&self, path: &Path, model: &Model) -> Result<()> {
        let mut others = vec![
            ("--inputs", self.inputs.as_deref()),
            ("--image", self.image.as_deref()),
            ("--labels", self.labels.as_deref()),
            ("standard output", Some(Path::new("/dev/stdout"))),
        ];
        others
            .extend(self.input.iter().map(|text| ("--input", Some(inputs::split(text, model).1))));
        others.extend(files_of(path, model));
        keep_apart(&others, &[("--outputs", self.outputs.as_deref())])
    }

    fn time(&self, model: &Model, inputs: &Inputs<'_>, context: &mut Context<'_>) -> Result<Runs> {
        let (mut runner, inputs) = (model.runner(), inputs.views());
        runner.set_seed(self.seed);
        let start = Instant::now();
        let (mut outputs, mut times) = match self.profile {
            true => runner.profile(&inputs, context)?,
            false => (runner.run(&inputs, context)?, Vec::new()),
        };
        let first = start.elapsed();
        let mut fastest = first;
        if !self.once {
            let mut views: Vec<_> = outputs.iter_mut().map(ArrayBuf::view_mut).collect();
            fastest = fastest_of(FEWEST_RUNS, BUDGET, || {
                Ok(runner.run_into(&inputs, &mut views, context)?)
            })?;
            if self.profile {
                times = parts_of_fastest(FEWEST_RUNS, BUDGET, || {
                    Ok(runner.profile(&inputs, context)?.1)
                })?;
            }
        }
        Ok(Runs {
            outputs,
            first,
            fastest,
            profile: self.profile.then(|| Profile::new(model, times)),
        })
    }
}

impl Report<'_> {
    fn outputs(&self) -> impl Iterator<Item = (&str, &ArrayBuf)> {
        self.model.outputs().map(Port::name).zip(&self.runs.outputs)
    }

    fn print_json(&self, out: &mut dyn Write) -> Result<()> {
        let describe = |(name, array): (&str, &ArrayBuf)| json!({ "name": name, "type": array.element_type().to_string(), "shape": array.shape() });
        let mut report = json!({
            "backend": self.model.backend().name(),
            "threads": self.threads,
            "numerics": numerics_name(self.model),
            "seed": self.seed,
            "seeded": self.inputs.seeded().map(describe).collect::<Value>(),
            "load_milliseconds": milliseconds(self.loading),
            "first_milliseconds": milliseconds(self.runs.first),
            "milliseconds": milliseconds(self.runs.fastest),
            "outputs": self.outputs().map(describe).collect::<Value>(),
            "digest": digest(&self.runs.outputs),
        });
        if let Some(profile) = &self.runs.profile {
            report["profile"] = profile.to_json();
        }
        if let Some(best) = &self.best {
            report["top5"] = best.to_json();
        }
        Ok(writeln!(out, "{report}")?)
    }

    fn print_tables(&self, out: &mut dyn Write) -> Result<()> {
        let file = printable(&self.path.display().to_string());
        writeln!(out, "{file}, {} numerics", numerics_name(self.model))?;
        writeln!(out, "back end {}, {} thread(s)", self.model.backend(), self.threads)?;
        let describe = |array: &ArrayBuf| format!("{} {:?}", array.element_type(), array.shape());
        let rows = self.inputs.0.iter().map(|input| {
            let note = if input.is_seeded {
                format!("not given: seeded with {}", self.seed)
            } else {
                String::new()
            };
            [input.name.to_owned(), describe(&input.array), note]
        });
        print_table(out, (["input", "type and shape", ""], 0), rows)?;
        let rows = self.outputs().map(|(name, array)| [name.to_owned(), describe(array)]);
        print_table(out, (["output", "type and shape"], 0), rows)?;
        if let Some(profile) = &self.runs.profile {
            profile.print(out)?;
        }
        let times = [
            ("loading", self.loading),
            ("first run", self.runs.first),
            ("fastest run", self.runs.fastest),
        ];
        let rows =
            times.map(|(name, time)| [format!("{:.3}", milliseconds(time)), name.to_owned()]);
        print_table(out, (["ms", ""], 1), rows)?;
        if let Some(best) = &self.best {
            best.print(out)?;
        }
        Ok(writeln!(out, "\ndigest {}", digest(&self.runs.outputs))?)
    }
}
