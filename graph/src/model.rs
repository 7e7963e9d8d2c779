//! A planned model, and what runs it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use isolane::{Backend, Context, with_default_float_controls};

use crate::error::{ensure, error};
use crate::graph::Kind;
use crate::onnx::Contents;
use crate::run::{Inputs, Program, State};
use crate::{
    ArrayBuf, ArrayView, ArrayViewMut, Graph, Numerics, Options, Port, Result, onnx, rewrite, saved,
};

/// A planned model. It never changes, and its clones share everything. The [crate](crate) has an example.
#[derive(Clone)]
pub struct Model(Arc<Planned>);

struct Planned {
    /// As it is saved.
    settled: Graph,
    numerics: Numerics,
    source: Source,
    program: Program,
}

enum Source {
    /// With the files of external data that it was imported from.
    Graph(Vec<PathBuf>),
    Saved,
}

/// Something that a [`Model`] does in a run. All of this is for people, and may change in any release.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepInfo {
    /// The node that it stands for, or the last of several.
    pub node: String,
    /// The kind of work, such as `Layer`.
    pub operation: String,
    /// More about that, such as a kernel's name.
    pub detail: String,
    /// The result's shape when the inputs have their usual shapes, if that is known.
    pub usual_shape: Option<Vec<usize>>,
    /// Whether it is skipped when the inputs' shapes are those of the run before.
    pub follows_from_shapes: bool,
}

impl Model {
    /// Plans a graph.
    pub fn new(graph: Graph, options: &Options) -> Result<Self> {
        Self::plan(graph, Vec::new(), options)
    }

    fn plan(graph: Graph, files: Vec<PathBuf>, options: &Options) -> Result<Self> {
        let backend = backend_of(options)?;
        with_default_float_controls(|| {
            let settled = rewrite::settle(graph, options, backend)?;
            Self::of_settled(settled, (options.numerics, Source::Graph(files)), options)
        })
    }

    /// Loads an ONNX file or a saved model. An ONNX file's external data must lie within its folder.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        match Contents::of(path)? {
            Contents::Saved(bytes) => Self::restore(&bytes, options),
            Contents::Onnx(file) => Self::import(file, Some(path), options),
        }
    }

    /// The same from memory, where there can be no external data. The model keeps no pointer into `bytes`.
    pub fn from_bytes(bytes: &[u8], options: &Options) -> Result<Self> {
        if saved::is_saved(bytes) {
            return Self::restore(bytes, options);
        }
        Self::import(onnx::File::read(bytes, bytes.len() as u64)?, None, options)
    }

    fn import(file: onnx::File, path: Option<&Path>, options: &Options) -> Result<Self> {
        let (graph, files) = with_default_float_controls(|| onnx::import(file, path))?;
        Self::plan(graph, files, options)
    }

    fn restore(bytes: &[u8], options: &Options) -> Result<Self> {
        let backend = backend_of(options)?;
        with_default_float_controls(|| {
            let (graph, numerics) = saved::read(bytes, backend)?;
            Self::of_settled(
                rewrite::pack_products(graph, backend)?,
                (numerics, Source::Saved),
                options,
            )
        })
    }

    fn of_settled(
        settled: Graph,
        (numerics, source): (Numerics, Source),
        options: &Options,
    ) -> Result<Self> {
        let backend = backend_of(options)?;
        let program =
            Program::new(rewrite::finish(settled.clone(), options, backend)?, backend, options)?;
        Ok(Self(Arc::new(Planned { settled, numerics, source, program })))
    }

    /// The model as versioned, checksummed bytes. They load on any machine and in any later release, and
    /// give the same bits there.
    pub fn save(&self) -> Result<Vec<u8>> {
        saved::write(&self.0.settled, self.0.numerics)
    }

    /// Its inputs. Initializers of an ONNX file are not among them.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = &Port> {
        self.0.settled.inputs.iter()
    }

    /// Its outputs, in the order in which a run gives them.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = &Port> {
        self.0.settled.outputs.iter().map(|(port, _)| port)
    }

    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        self.0.program.backend
    }

    /// The numerics that it was planned with.
    pub fn numerics(&self) -> Numerics {
        self.0.numerics
    }

    /// Whether it was loaded from the bytes of [`Self::save`], and so was planned before.
    pub fn was_saved(&self) -> bool {
        matches!(self.0.source, Source::Saved)
    }

    /// The files of external data that its ONNX file named. It needs them no longer.
    pub fn external_files(&self) -> &[PathBuf] {
        if let Source::Graph(files) = &self.0.source { files } else { &[] }
    }

    /// What a run does after all rewrites, in order.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = StepInfo> {
        let Program { graph, steps, .. } = &self.0.program;
        steps.iter().map(|step| {
            let entry = &graph[step.node];
            let (operation, detail) = match &entry.kind {
                Kind::Op(op) => (op.name().to_owned(), op.detail()),
                Kind::Control(control) => (format!("{control:?}"), String::new()),
                _ => ("Input".to_owned(), String::new()),
            };
            StepInfo {
                node: entry.origin.strip_prefix("node ").unwrap_or(&entry.origin).to_owned(),
                operation,
                detail,
                usual_shape: entry.outline.usual().map(<[_]>::to_vec),
                follows_from_shapes: step.is_steady,
            }
        })
    }

    /// What one caller runs it with.
    pub fn runner(&self) -> Runner {
        Runner { model: self.clone(), state: State::new(&self.0.program), seed: 0 }
    }
}

fn backend_of(options: &Options) -> Result<Backend> {
    Ok(options.backend.map_or_else(Backend::selected, Ok)?)
}

/// A [`Model`] with the memory of its runs. Keep it: when the inputs' shapes repeat, a run does no
/// arithmetic on shapes and allocates only its outputs. No run's bits depend on an earlier one.
pub struct Runner {
    model: Model,
    state: State,
    seed: u64,
}

impl Runner {
    /// Its model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Sets the seed of the model's random values, which are the same in each run until it changes. The
    /// default is 0.
    pub fn set_seed(&mut self, seed: u64) {
        self.seed = seed;
    }

    /// Runs on every input, each given once by its name, and returns the [outputs](Model::outputs).
    ///
    /// The context lends its threads. Let it keep a workspace of its own, since the size that a model needs
    /// depends on its inputs.
    pub fn run(
        &mut self,
        inputs: &[(&str, ArrayView<'_>)],
        context: &mut Context<'_>,
    ) -> Result<Vec<ArrayBuf>> {
        self.run_timed(inputs, context, &mut [])
    }

    /// As [`Self::run`], into the caller's arrays. They must have the outputs' types and shapes.
    /// If one has not, those before it may have been written.
    pub fn run_into(
        &mut self,
        inputs: &[(&str, ArrayView<'_>)],
        outputs: &mut [ArrayViewMut<'_>],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (got, needed) = (outputs.len(), self.model.outputs().len());
        ensure!(got == needed, Invalid, "{got} outputs are given, but the model has {needed}");
        let program = (&self.model.0.program, self.seed);
        self.state.run(program, inputs, (context, &mut []), &mut |index, result, engine| {
            let output = &mut outputs[index];
            if (output.0.element, output.0.shape()) != (result.element, result.shape()) {
                return Err(error!(
                    Invalid,
                    "it is {:?}, but its array is {output:?}",
                    ArrayView(*result)
                ));
            }
            engine.copy(result, output.0.reborrow())
        })
    }

    /// As [`Self::run`], and also returns the time of each of the model's [steps](Model::steps).
    /// It fails on `wasm32-unknown-unknown`, which has no clock.
    pub fn profile(
        &mut self,
        inputs: &[(&str, ArrayView<'_>)],
        context: &mut Context<'_>,
    ) -> Result<(Vec<ArrayBuf>, Vec<Duration>)> {
        let has_clock = !cfg!(all(target_family = "wasm", target_os = "unknown"));
        ensure!(has_clock, Unsupported, "this target has no clock to profile with");
        let mut times = vec![Duration::ZERO; self.model.0.program.steps.len()];
        Ok((self.run_timed(inputs, context, &mut times)?, times))
    }

    fn run_timed(
        &mut self,
        inputs: &Inputs<'_>,
        context: &mut Context<'_>,
        times: &mut [Duration],
    ) -> Result<Vec<ArrayBuf>> {
        let (program, mut outputs) =
            (&self.model.0.program, Vec::with_capacity(self.model.outputs().len()));
        let mut bytes = 0;
        self.state.run(
            (program, self.seed),
            inputs,
            (context, times),
            &mut |_, result, engine| {
                bytes += result.layout.count() as u64 * result.element.size() as u64;
                let limit = program.memory_limit;
                ensure!(
                    bytes <= limit,
                    Limit,
                    "the outputs need {bytes} bytes, but may have at most {limit}"
                );
                let mut output = ArrayBuf::zeros(result.element, result.shape())?;
                engine.copy(result, output.view_mut().0).map(|()| outputs.push(output))
            },
        )?;
        Ok(outputs)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.0.settled.inputs)
            .field("outputs", &self.outputs().collect::<Vec<_>>())
            .field("backend", &self.backend())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("model", &self.model)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
