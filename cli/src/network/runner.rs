//! Plans a graph and runs it, with no allocation between the first layer and the last.

use std::ops::Range;

use anyhow::Result;
use isolane::reference::canonical_bits;
use isolane::{Backend, Context, Conv2d, Pool2d, Tensor, TensorBuf, TensorMut};

use super::Precision;
use super::arena::{self, Lifetime};
use super::graph::{Graph, Operation, Value};
use super::quantize::Levels;
use crate::engine::Threads;
use crate::memory::array;

const CACHE_LINE: usize = 64;

/// A graph that is planned for one back end, with the memory that it runs in.
pub struct Network<T = f32> {
    steps: Vec<Step<T>>,
    activations: TensorBuf<T>,
    /// Of the result.
    levels: Levels,
    workspace: Vec<u8>,
}

struct Step<T> {
    plan: Plan<T>,
    input: Value,
    residual: Option<Value>,
    shape: [usize; 4],
    /// Of its output, among the activations.
    place: Range<usize>,
}

#[allow(clippy::large_enum_variant, reason = "nearly every step is the large one")]
enum Plan<T> {
    Conv(Conv2d<T>),
    Pool(Pool2d),
}

/// A network on its threads.
pub struct Runner<'a, T = f32> {
    steps: &'a [Step<T>],
    activations: &'a mut [T],
    context: Context<'a>,
}

impl<T: Precision> Network<T> {
    /// Packs every layer's weights and lays out the activations.
    pub fn plan(graph: &Graph<T>, backend: Backend) -> Result<Self> {
        let mut plans = Vec::new();
        let mut lifetimes: Vec<Lifetime> = Vec::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            plans.push(match &node.operation {
                Operation::Conv(layer, parameters) => {
                    let conv = T::plan(&layer.backend(backend), parameters)?;
                    conv.output_shape(node.input.shape)?;
                    Plan::Conv(conv)
                }
                Operation::Pool(pool) => Plan::Pool(pool.backend(backend)),
            });
            lifetimes.push(Lifetime { len: node.shape.iter().product(), last_use: index });
            for source in node.residual.iter().chain([&node.input]).filter_map(|value| value.node) {
                lifetimes[source].last_use = index;
            }
        }

        let places = arena::place(&lifetimes, CACHE_LINE / size_of::<T>());
        let len = places.iter().map(|place| place.end).max().unwrap_or(0);
        let steps = (graph.nodes.iter().zip(plans).zip(places))
            .map(|((node, plan), place)| Step {
                plan,
                input: node.input,
                residual: node.residual,
                shape: node.shape,
                place,
            })
            .collect();
        Ok(Self {
            steps,
            activations: TensorBuf::zeros([1, 1, 1, len])?,
            levels: graph.levels,
            workspace: Vec::new(),
        })
    }

    /// Calls `work` inside the pool, where it may run the network as often as it likes.
    pub fn on<R: Send>(
        &mut self,
        threads: &Threads,
        work: impl FnOnce(&mut Runner<'_, T>) -> Result<R> + Send,
    ) -> Result<R> {
        let bytes = self.convs().map(|conv| conv.workspace_size(threads.count())).max();
        if let Some(bytes) = bytes.filter(|&bytes| bytes > self.workspace.len()) {
            self.workspace = array("the workspace", &[bytes], |_| 0)?;
        }
        threads.install(|context| {
            work(&mut Runner {
                steps: &self.steps,
                activations: self.activations.data_mut(),
                context: context.workspace(&mut self.workspace),
            })
        })
    }

    /// Runs once, over activations that hold nothing of an earlier run.
    pub(crate) fn run_afresh(
        &mut self,
        threads: &Threads,
        input: Tensor<'_, T>,
    ) -> Result<Vec<f32>> {
        self.activations.data_mut().fill(T::POISON);
        self.on(threads, |runner| runner.run(input))?;
        self.output()
    }

    /// Whether a run gives exactly the bits of `expected`.
    pub(crate) fn gives(
        &mut self,
        threads: &Threads,
        input: Tensor<'_, T>,
        expected: &[f32],
    ) -> Result<bool> {
        let bits = |value: &f32| canonical_bits(*value);
        Ok(self.run_afresh(threads, input)?.iter().map(bits).eq(expected.iter().map(bits)))
    }

    /// The result of the latest run.
    pub(crate) fn output(&self) -> Result<Vec<f32>> {
        let place = self.steps.last().map_or(0..0, |step| step.place.clone());
        T::widen(&self.activations.data()[place], self.levels)
    }

    /// The kernel of a lone layer. A whole network has many.
    pub(crate) fn kernel_name(&self) -> String {
        match self.steps.as_slice() {
            [Step { plan: Plan::Conv(conv), .. }] => conv.kernel_name(),
            _ => "various".to_owned(),
        }
    }

    fn convs(&self) -> impl Iterator<Item = &Conv2d<T>> {
        self.steps.iter().filter_map(|step| match &step.plan {
            Plan::Conv(conv) => Some(conv),
            Plan::Pool(_) => None,
        })
    }
}

impl<T: Precision> Runner<'_, T> {
    /// Runs every layer.
    pub fn run(&mut self, input: Tensor<'_, T>) -> Result<()> {
        self.run_observed(input, |_| ())
    }

    /// Runs every layer, and calls `after_layer` with the output of each.
    pub(crate) fn run_observed(
        &mut self,
        input: Tensor<'_, T>,
        mut after_layer: impl FnMut(&[T]),
    ) -> Result<()> {
        for step in self.steps {
            let (below, rest) = self.activations.split_at_mut(step.place.start);
            let (written, above) = rest.split_at_mut(step.place.len());
            let view = |value: Value| {
                let Some(node) = value.node else { return Ok(input) };
                let place = self.steps[node].place.clone();
                let data = match place.start.checked_sub(step.place.end) {
                    Some(start) => &above[start..][..place.len()],
                    None => &below[place],
                };
                Tensor::nhwc(data, value.shape)
            };
            let (input, output) = (view(step.input)?, TensorMut::nhwc(written, step.shape)?);
            let context = &mut self.context;
            match (&step.plan, step.residual) {
                (Plan::Conv(conv), None) => conv.run_into(input, output, context)?,
                (Plan::Conv(conv), Some(residual)) => {
                    conv.run_with_residual(input, view(residual)?, output, context)?;
                }
                (Plan::Pool(pool), _) => pool.run_into(input, output, context)?,
            }
            after_layer(written);
        }
        Ok(())
    }
}
