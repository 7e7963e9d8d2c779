//! `isolane compile`: plans a model and saves it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use isolane::f16;
use isolane_graph::{ArrayBuf, Compression, Model, Port, Type};
use serde_json::{Value, json};

use super::planning::{PlanningOptions, files_of};
use super::run::{Inputs, Sources, blame_seeded};
use crate::engine::{EngineOptions, Threads};
use crate::files::clash::keep_apart;
use crate::files::output::Staged;
use crate::text::print_table;

const USUAL_BLOCK: u16 = 32;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// An ONNX file
    #[arg(value_name = "MODEL")]
    file: PathBuf,

    /// The saved model, which gives the same bits on any machine and in any later release
    #[arg(long, value_name = "FILE")]
    output: PathBuf,

    /// Compress the layers' weights, and report the size and the change in the outputs
    #[arg(long, value_enum, value_name = "FORM")]
    compress: Option<Form>,

    /// The weights that share a scale in int4, a multiple of 8 [default: 32]
    #[arg(long, value_name = "N", requires = "compress")]
    block: Option<u16>,

    /// The inputs on which the change is measured; any that is missing is seeded
    #[arg(long, value_name = "X.npz", requires = "compress")]
    inputs: Option<PathBuf>,

    /// Print the report as one JSON object
    #[arg(long, requires = "compress")]
    json: bool,

    #[command(flatten)]
    planning: PlanningOptions,

    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    Bf16,
    Range8,
    Int8,
    Int4,
}

/// How an output has changed.
struct Change {
    largest: f64,
    /// The root mean square of the differences, over that of the old values.
    relative: f64,
}

impl Options {
    pub(super) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let model = self.planning.plan(&self.file, self.engine.backend()?)?;
        let mut read = files_of(&self.file, &model);
        let sizes = read.iter().filter_map(|(_, path)| fs::metadata(path.as_ref()?).ok());
        let before: u64 = sizes.map(|metadata| metadata.len()).sum();
        read.push(("--inputs", self.inputs.as_deref()));
        let Some(form) = self.compress else {
            keep_apart(&read, &[("--output", Some(&self.output))])?;
            return self.save(&model).map(drop);
        };
        read.push(("standard output", Some("/dev/stdout".as_ref())));
        keep_apart(&read, &[("--output", Some(&self.output))])?;
        let name = self.file.display();
        ensure!(!model.was_saved(), "{name}: it is planned already, so it takes no --compress");
        let compressed = self.planning.load_compressed(
            &self.file,
            model.backend(),
            Some(self.compression(form)?),
        )?;

        let sources = Sources {
            archive: self.inputs.as_deref(),
            shapes: &self.planning.shape,
            ..Sources::default()
        };
        let (inputs, threads) = (
            Inputs::gather(&sources, (&self.file, &model))?,
            Threads::new(self.engine.threads_or_all())?,
        );
        let run = |model: &Model| {
            let outputs =
                threads.install(|mut context| model.runner().run(&inputs.views(), &mut context));
            outputs
                .map_err(|error| blame_seeded(error.into(), &inputs))
                .with_context(|| name.to_string())
        };
        let (old, new) = (run(&model)?, run(&compressed)?);
        let changes = model
            .outputs()
            .map(Port::name)
            .zip(old.iter().zip(&new).map(|(old, new)| Change::of(old, new)));
        let (after, seeded) =
            (self.save(&compressed)?, Vec::from_iter(inputs.seeded().map(|(name, _)| name)));

        if self.json {
            let describe = |(name, change): (&str, Option<Change>)| {
                let (largest, relative) = change.map(|it| (it.largest, it.relative)).unzip();
                json!({ "name": name, "largest_change": largest, "relative_change": relative })
            };
            let outputs: Value = changes.map(describe).collect();
            let report = json!({ "model_bytes": before, "saved_bytes": after, "seeded": seeded, "outputs": outputs });
            return Ok(writeln!(out, "{report}")?);
        }
        writeln!(out, "{before} bytes have become {after}")?;
        if !seeded.is_empty() {
            writeln!(out, "{} input(s) were seeded; give real ones with --inputs", seeded.len())?;
        }
        let rows = changes.map(|(name, change)| match change {
            Some(it) => [
                format!("{:.3e}", it.largest),
                format!("{:.3}%", 100.0 * it.relative),
                name.to_owned(),
            ],
            None => ["another shape".to_owned(), String::new(), name.to_owned()],
        });
        Ok(print_table(out, (["largest change", "root mean square", "output"], 2), rows)?)
    }

    fn compression(&self, form: Form) -> Result<Compression> {
        ensure!(self.block.is_none() || form == Form::Int4, "--block is only for --compress int4");
        Ok(match form {
            Form::Bf16 => Compression::Bf16,
            Form::Range8 => Compression::Range8,
            Form::Int8 => Compression::Int8,
            Form::Int4 => Compression::Int4(self.block.unwrap_or(USUAL_BLOCK).into()),
        })
    }

    /// Returns the file's length.
    fn save(&self, model: &Model) -> Result<usize> {
        let bytes = model.save().with_context(|| self.file.display().to_string())?;
        Staged::new(&self.output, |file| Ok(file.write_all(&bytes)?))?.commit()?;
        Ok(bytes.len())
    }
}

impl Change {
    /// Unless the shapes differ.
    fn of(old: &ArrayBuf, new: &ArrayBuf) -> Option<Self> {
        let (mut largest, mut changes, mut squares) = (0.0, 0.0, 0.0);
        (old.shape() == new.shape()).then_some(())?;
        for (old, new) in numbers(old).zip(numbers(new)) {
            let change =
                if old == new || old.is_nan() && new.is_nan() { 0.0 } else { (new - old).abs() };
            largest = std::cmp::max_by(largest, change, f64::total_cmp);
            changes += change * change;
            squares += if old.is_finite() { old * old } else { 0.0 };
        }
        Some(Self {
            largest,
            relative: if changes == 0.0 { 0.0 } else { (changes / squares).sqrt() },
        })
    }
}

fn numbers(array: &ArrayBuf) -> impl Iterator<Item = f64> {
    use bytemuck::pod_read_unaligned as read;
    let element = array.element_type();
    array.bytes().chunks_exact(element.size()).map(move |bytes| match element {
        Type::F16 => read::<f16>(bytes).into(),
        Type::F32 => read::<f32>(bytes).into(),
        Type::F64 => read(bytes),
        Type::I8 => read::<i8>(bytes).into(),
        Type::I16 => read::<i16>(bytes).into(),
        Type::I32 => read::<i32>(bytes).into(),
        Type::I64 => read::<i64>(bytes) as f64,
        Type::U16 => read::<u16>(bytes).into(),
        Type::U32 => read::<u32>(bytes).into(),
        Type::U64 => read::<u64>(bytes) as f64,
        _ => bytes[0].into(),
    })
}
