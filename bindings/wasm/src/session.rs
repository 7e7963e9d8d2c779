//! The requests that an instance answers.

use std::collections::BTreeMap;
use std::mem;

use anyhow::{Context as _, Result};
use isolane::Context;
use isolane_graph::{ArrayBuf, Dimension, Model, Numerics, Options, Port, Runner, digest};
use serde::Deserialize;
use serde_json::{Value, json};

type Shapes = BTreeMap<String, Vec<usize>>;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    /// Makes room for a model's file.
    File(usize),
    Load {
        shapes: Shapes,
        literal: bool,
    },
    /// Makes room for inputs of these shapes.
    Inputs(Shapes),
    /// Makes up inputs, as the command does.
    Seed(Shapes),
    Run,
    Digest,
}

#[derive(Default)]
pub(crate) struct Session {
    file: Vec<u8>,
    runner: Option<Runner>,
    context: Context<'static>,
    inputs: Vec<(String, ArrayBuf)>,
    outputs: Vec<ArrayBuf>,
}

impl Session {
    pub(crate) fn answer(&mut self, request: &[u8]) -> Result<Value> {
        match serde_json::from_slice(request)? {
            Request::File(len) => {
                self.file = zeros(len)?;
                Ok(json!({ "address": self.file.as_mut_ptr().expose_provenance() }))
            }
            Request::Load { shapes, literal } => self.load(&shapes, literal),
            Request::Inputs(shapes) => self.make_inputs(|model| {
                let zeros = |(name, shape): (String, Vec<usize>)| {
                    let port = model.inputs().find(|port| port.name() == name);
                    let port = port.with_context(|| format!("{name:?} is not an input"))?;
                    Ok((name, ArrayBuf::zeros(port.element_type(), &shape)?))
                };
                shapes.into_iter().map(zeros).collect()
            }),
            Request::Seed(shapes) => self.make_inputs(|model| {
                let wanted = shapes.iter().map(|(name, shape)| (&**name, &**shape)).collect();
                let seeded = model.seeded_inputs(&BTreeMap::new(), &wanted, 0)?;
                Ok(seeded.into_iter().map(|(name, array)| (name.to_owned(), array)).collect())
            }),
            Request::Run => self.run(),
            Request::Digest => Ok(json!({ "digest": digest(&self.outputs) })),
        }
    }

    fn load(&mut self, shapes: &Shapes, literal: bool) -> Result<Value> {
        let options =
            Options::new().numerics(if literal { Numerics::Literal } else { Numerics::Fast });
        let options =
            shapes.iter().fold(options, |all, (name, shape)| all.usual_shape(name, shape));
        let model = Model::from_bytes(&mem::take(&mut self.file), &options)?;
        self.runner = Some(model.runner());
        Ok(json!({
            "backend": model.backend().name(),
            "inputs": model.inputs().map(describe).collect::<Value>(),
            "outputs": model.outputs().map(describe).collect::<Value>(),
        }))
    }

    fn make_inputs(
        &mut self,
        make: impl FnOnce(&Model) -> Result<Vec<(String, ArrayBuf)>>,
    ) -> Result<Value> {
        self.inputs.clear();
        self.inputs = make(self.runner.as_ref().context("no model is loaded")?.model())?;
        Ok(self.inputs.iter_mut().map(|(name, array)| locate(name, array)).collect())
    }

    fn run(&mut self) -> Result<Value> {
        let runner = self.runner.as_mut().context("no model is loaded")?;
        let inputs: Vec<_> = self.inputs.iter().map(|(name, it)| (&**name, it.view())).collect();
        self.outputs.clear();
        self.outputs = runner.run(&inputs, &mut self.context)?;
        let outputs = runner.model().outputs().zip(&mut self.outputs);
        Ok(outputs.map(|(port, array)| locate(port.name(), array)).collect())
    }
}

pub(crate) fn zeros(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(len)
        .with_context(|| format!("out of memory: no room for {len} bytes"))?;
    bytes.resize(len, 0);
    Ok(bytes)
}

fn describe(port: &Port) -> Value {
    let length = |dimension: &Dimension| match dimension {
        Dimension::Fixed(len) => json!(len),
        Dimension::Open(name) => json!(name),
    };
    let shape = port.shape().map(|shape| shape.iter().map(length).collect::<Value>());
    json!({ "name": port.name(), "type": port.element_type().to_string(), "shape": shape })
}

fn locate(name: &str, array: &mut ArrayBuf) -> Value {
    json!({
        "name": name,
        "type": array.element_type().to_string(),
        "shape": array.shape(),
        "address": array.bytes_mut().as_mut_ptr().expose_provenance(),
    })
}
