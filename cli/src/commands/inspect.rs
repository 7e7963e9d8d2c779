//! `isolane inspect`: what a model takes, gives and does.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use isolane_graph::onnx::{self, Survey};
use isolane_graph::{Dimension, Model, Port, StepInfo};
use serde_json::{Value, json};

use super::planning::{PlanningOptions, numerics_name};
use crate::engine::EngineOptions;
use crate::text::print_table;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// An ONNX file or a saved model
    #[arg(value_name = "MODEL", required_unless_present = "operators")]
    file: Option<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Print the manual's table of ONNX operators
    #[arg(long, hide = true, exclusive = true)]
    operators: bool,

    #[command(flatten)]
    planning: PlanningOptions,

    #[command(flatten)]
    engine: EngineOptions,
}

struct Report<'a> {
    inputs: Vec<&'a Port>,
    outputs: Vec<&'a Port>,
    /// A saved model has none.
    survey: Option<&'a Survey>,
    model: &'a Result<Model>,
}

impl Options {
    pub(super) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        match &self.file {
            Some(path) => self.inspect(path, out),
            None => print_operators(out),
        }
    }

    fn inspect(&self, path: &Path, out: &mut dyn Write) -> Result<()> {
        // It is read twice. Loading says what is wrong with an absent file or a folder.
        let is_stream = path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        ensure!(!is_stream, "{}: it must be a regular file to be inspected", path.display());
        let model = self.planning.plan(path, self.engine.backend()?);
        // What stops a survey has stopped loading too, and is reported there.
        let survey = onnx::survey(path).ok().flatten();
        let (inputs, outputs) = match (&model, &survey) {
            (Ok(model), _) => (model.inputs().collect(), model.outputs().collect()),
            (_, Some(survey)) => (survey.inputs.iter().collect(), survey.outputs.iter().collect()),
            (_, None) => return model.map(drop),
        };
        let report = Report { inputs, outputs, survey: survey.as_ref(), model: &model };
        let printed = if self.json { report.print_json(out) } else { report.print_tables(out) };
        // A failure must reach the exit status even if nobody reads the report.
        model.and(printed)
    }
}

impl Report<'_> {
    fn print_json(&self, out: &mut dyn Write) -> Result<()> {
        let ports = |ports: &[&Port]| ports.iter().copied().map(port_json).collect::<Value>();
        let model = self.model.as_ref().ok();
        let report = json!({
            "format": if self.survey.is_some() { "onnx" } else { "saved" },
            "opset": self.survey.map(|survey| survey.opset),
            "inputs": ports(&self.inputs),
            "outputs": ports(&self.outputs),
            "operators": self.survey.map(|survey| &survey.operators),
            "unsupported": self.survey.map_or(&[][..], |survey| &survey.unsupported),
            "backend": model.map(|model| model.backend().name()),
            "numerics": model.map(numerics_name),
            "plan": model.map(|model| model.steps().map(|step| step_json(&step)).collect::<Value>()),
            "error": self.model.as_ref().err().map(|error| format!("{error:#}")),
        });
        Ok(writeln!(out, "{report}")?)
    }

    fn print_tables(&self, out: &mut dyn Write) -> Result<()> {
        match self.survey {
            Some(survey) => writeln!(out, "ONNX, opset {}", survey.opset)?,
            None => writeln!(out, "a saved model")?,
        }
        for (heading, ports) in [("input", &self.inputs), ("output", &self.outputs)] {
            let rows = ports.iter().map(|port| [port.name().to_owned(), port.to_string()]);
            print_table(out, ([heading, "type and shape"], 0), rows)?;
        }
        if let Some(Survey { operators, unsupported, .. }) = self.survey {
            let rows = operators.iter().map(|(name, count)| [count.to_string(), name.clone()]);
            print_table(out, (["nodes", "operator"], 1), rows)?;
            if !unsupported.is_empty() {
                print_table(
                    out,
                    (["unsupported"], 0),
                    unsupported.iter().map(|name| [name.clone()]),
                )?;
            }
        }
        let Ok(model) = self.model else { return Ok(()) };
        writeln!(
            out,
            "\nthe plan for back end {}, with {} numerics",
            model.backend(),
            numerics_name(model)
        )?;
        let rows = model.steps().enumerate().map(|(index, step)| {
            let shape = step.usual_shape.map_or("?".to_owned(), |shape| format!("{shape:?}"));
            let detail = match step.follows_from_shapes {
                true => format!("(only when shapes change) {}", step.detail),
                false => step.detail,
            };
            [index.to_string(), step.operation, shape, step.node, detail]
        });
        Ok(print_table(out, (["step", "operation", "usual shape", "node", "detail"], 1), rows)?)
    }
}

/// An open dimension is its name, or null.
fn port_json(port: &Port) -> Value {
    let dimension = |dimension: &Dimension| match dimension {
        Dimension::Fixed(len) => json!(len),
        Dimension::Open(name) => json!(Some(name).filter(|name| !name.is_empty())),
    };
    let shape = port.shape().map(|shape| shape.iter().map(dimension).collect::<Value>());
    json!({ "name": port.name(), "type": port.element_type().to_string(), "shape": shape })
}

pub(super) fn step_json(step: &StepInfo) -> Value {
    json!({
        "node": step.node,
        "operation": step.operation,
        "detail": step.detail,
        "usual_shape": step.usual_shape,
        "follows_from_shapes": step.follows_from_shapes,
    })
}

fn print_operators(out: &mut dyn Write) -> Result<()> {
    writeln!(out, "| operator | from opset | not supported |\n|---|---|---|")?;
    for (name, opset, lacks) in onnx::operators() {
        writeln!(out, "| {name} | {opset} | {} |", lacks.replace('|', "\\|"))?;
    }
    Ok(())
}
