//! A sample network or a single layer, ready to run.

use std::time::Duration;

use anyhow::Result;
use isolane::reference::canonical_bits;
use isolane::{Backend, Context, Conv2d, TensorBuf};
use isolane_graph::{ArrayView, ArrayViewMut, Runner};

use super::Precision;
use super::graph::Graph;
use super::lowering::{INPUT, Layers, Purpose, layer_of};
use super::quantize::Levels;
use crate::engine::Threads;
use crate::timing::parts_of_fastest;

/// A graph that is planned for one back end, with the memory that it runs in.
pub struct Network<T = f32> {
    layers: Layers<T>,
    route: Route<T>,
    result: TensorBuf<T>,
    /// Of the result.
    levels: Levels,
}

#[allow(clippy::large_enum_variant, reason = "a network has only one")]
enum Route<T> {
    /// A model copies its outputs, which would count against a single layer's time.
    Conv {
        conv: Conv2d<T>,
        adds_input: bool,
    },
    Model(Box<Runner>),
}

impl<T: Precision> Network<T> {
    /// Packs every layer's weights, and plans the whole.
    pub fn plan(graph: &Graph<T>, backend: Backend) -> Result<Self> {
        let layers = Layers::pack(graph, backend)?;
        let route = match layers.lone_conv() {
            Some((conv, adds_input)) => Route::Conv { conv: conv.clone(), adds_input },
            None => Route::Model(Box::new(layers.model(Purpose::Result)?.runner())),
        };
        let shape = graph.nodes.last().map_or(graph.input().shape, |node| node.shape);
        Ok(Self { layers, route, result: TensorBuf::zeros(shape)?, levels: graph.levels })
    }

    /// Runs it, with its blocks fused.
    pub fn run(&mut self, input: &TensorBuf<T>, context: &mut Context<'_>) -> Result<()> {
        let result = &mut self.result;
        match &mut self.route {
            Route::Conv { conv, adds_input: false } => {
                conv.run_into(input.view(), result.view_mut(), context)?
            }
            Route::Conv { conv, adds_input: true } => {
                conv.run_with_residual(input.view(), input.view(), result.view_mut(), context)?;
            }
            Route::Model(runner) => {
                let shape = result.shape();
                let result = ArrayViewMut::new(result.data_mut(), &shape)?;
                runner.run_into(&named(input)?, &mut [result], context)?;
            }
        }
        Ok(())
    }

    /// Each layer's time in the fastest run within `budget`, with no blocks fused. It also leaves the result.
    pub(crate) fn layer_times(
        &mut self,
        input: &TensorBuf<T>,
        budget: Duration,
        context: &mut Context<'_>,
    ) -> Result<Vec<Duration>> {
        let (model, inputs) = (self.layers.model(Purpose::LayerTimes)?, named(input)?);
        let mut runner = model.runner();
        let times = parts_of_fastest(1, budget, || {
            let (outputs, times) = runner.profile(&inputs, context)?;
            self.result.data_mut().copy_from_slice(outputs[0].values()?);
            Ok(times)
        })?;
        Ok(model
            .steps()
            .zip(times)
            .filter_map(|(step, time)| layer_of(&step).and(Some(time)))
            .collect())
    }

    pub(crate) fn has_blocks(&self) -> bool {
        matches!(&self.route, Route::Model(runner) if self.layers.has_blocks(runner.model()))
    }

    /// Runs once, in memory that holds nothing of an earlier run.
    pub(crate) fn run_afresh(
        &mut self,
        threads: &Threads,
        input: &TensorBuf<T>,
    ) -> Result<Vec<f32>> {
        self.result.data_mut().fill(T::POISON);
        if let Route::Model(runner) = &mut self.route {
            **runner = runner.model().runner();
        }
        threads.install(|mut context| self.run(input, &mut context))?;
        self.output()
    }

    /// Whether a run gives exactly the bits of `expected`.
    pub(crate) fn gives(
        &mut self,
        threads: &Threads,
        input: &TensorBuf<T>,
        expected: &[f32],
    ) -> Result<bool> {
        let bits = |value: &f32| canonical_bits(*value);
        Ok(self.run_afresh(threads, input)?.iter().map(bits).eq(expected.iter().map(bits)))
    }

    /// The result of the latest run.
    pub(crate) fn output(&self) -> Result<Vec<f32>> {
        T::widen(self.result.data(), self.levels)
    }

    /// The kernel of a lone layer. A whole network has many.
    pub(crate) fn kernel_name(&self) -> String {
        match &self.route {
            Route::Conv { conv, .. } => conv.kernel_name(),
            Route::Model(_) => "various".to_owned(),
        }
    }

    /// What each convolution and block says of itself.
    pub(crate) fn explain(&self, threads: usize) -> Result<String> {
        match &self.route {
            Route::Conv { .. } => self.layers.explain(0..1, threads),
            Route::Model(runner) => self
                .layers
                .explain(runner.model().steps().filter_map(|step| layer_of(&step)), threads),
        }
    }
}

/// The least and the greatest value of each layer's output. A NaN wins both places.
pub(super) fn ranges(graph: &Graph, input: &TensorBuf, backend: Backend) -> Result<Vec<[f32; 2]>> {
    let model = Layers::pack(graph, backend)?.model(Purpose::Ranges)?;
    let ends = model.runner().run(&named(input)?, &mut Context::new())?;
    ends.chunks(2).map(|ends| Ok([ends[0].values()?[0], ends[1].values()?[0]])).collect()
}

fn named<T: Precision>(input: &TensorBuf<T>) -> Result<[(&'static str, ArrayView<'_>); 1]> {
    Ok([(INPUT, ArrayView::new(input.data(), &input.shape())?)])
}
