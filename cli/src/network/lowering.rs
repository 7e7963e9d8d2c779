//! Packs a network's layers, and hands them to `isolane-graph`.

use anyhow::Result;
use isolane::{Backend, Block, Conv2d, Reduction, TensorBuf};
use isolane_graph::{Dimension, Element, Model, Node, Numerics, Options, Pool, StepInfo};

use super::Precision;
use super::graph::{Graph, Operation, Value};

/// The name of a lowered network's input.
pub(super) const INPUT: &str = "input";

/// A network's layers with their weights packed for one back end. All its models share them.
pub(super) struct Layers<T> {
    input: [usize; 4],
    backend: Backend,
    layers: Vec<Layer<T>>,
}

struct Layer<T> {
    plan: Plan<T>,
    input: Value,
    residual: Option<Value>,
}

#[allow(clippy::large_enum_variant, reason = "a network has only a few dozen")]
enum Plan<T> {
    Conv(Conv2d<T>),
    Pool(Pool),
}

/// What a model is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The result, as fast as can be.
    Result,
    /// The result, with a step for each layer.
    LayerTimes,
    /// Each layer's least and greatest value, as two outputs.
    Ranges,
}

impl<T: Precision> Layers<T> {
    pub(super) fn pack(graph: &Graph<T>, backend: Backend) -> Result<Self> {
        let layers = graph.nodes.iter().map(|node| {
            let plan = match &node.operation {
                Operation::Conv(layer, parameters) => {
                    let conv = T::plan(&layer.backend(backend), parameters)?;
                    conv.output_shape(node.input.shape)?;
                    Plan::Conv(conv)
                }
                Operation::Pool(pool) => Plan::Pool(pool.for_graph()),
            };
            Ok(Layer { plan, input: node.input, residual: node.residual })
        });
        Ok(Self { input: graph.input().shape, backend, layers: layers.collect::<Result<_>>()? })
    }

    /// The convolution that is all there is, and whether it adds its input as a residual.
    pub(super) fn lone_conv(&self) -> Option<(&Conv2d<T>, bool)> {
        match &self.layers[..] {
            [Layer { plan: Plan::Conv(conv), residual, .. }] => Some((conv, residual.is_some())),
            _ => None,
        }
    }

    /// Its input and its result are NHWC.
    pub(super) fn model(&self, purpose: Purpose) -> Result<Model> {
        let mut graph = isolane_graph::Graph::new();
        let input =
            graph.input(INPUT, <T as Element>::TYPE, Some(&self.input.map(Dimension::from)))?;
        // A graph numbers an image's axes as NCHW. This moves no element.
        let input = graph.permute(input, &[0, 3, 1, 2])?;
        let mut nodes: Vec<Node> = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let node_of = |value: Value| value.node.map_or(input, |node| nodes[node]);
            let (x, residual) = (node_of(layer.input), layer.residual.map(node_of));
            graph.name_next(&index.to_string());
            let node = match &layer.plan {
                Plan::Conv(conv) => graph.layer(x, residual, conv)?,
                Plan::Pool(pool) => graph.pool(x, *pool)?,
            };
            nodes.push(node);
            if purpose == Purpose::Ranges {
                // With whole layers as outputs, all of them would be in memory at once.
                for reduction in [Reduction::Min, Reduction::Max] {
                    let end = graph.reduce(reduction, node, &[0, 1, 2, 3])?;
                    graph.output(&format!("{reduction:?} of {index}"), end)?;
                }
            }
        }
        if purpose != Purpose::Ranges {
            graph.name_next("result");
            let result = graph.permute(nodes.last().copied().unwrap_or(input), &[0, 2, 3, 1])?;
            graph.output("result", result)?;
        }
        let options =
            Options::new().numerics(Numerics::Literal).backend(self.backend).memory_limit(u64::MAX);
        let options = if purpose == Purpose::Result { options } else { options.without_blocks() };
        Ok(Model::new(graph, &options)?)
    }

    /// Whether that model of them runs some as a block.
    pub(super) fn has_blocks(&self, model: &Model) -> bool {
        model.steps().filter_map(|step| layer_of(&step)).count() < self.layers.len()
    }

    /// What each convolution and block says of itself, under the shape of its input. `ends` are the last
    /// layers of the steps.
    pub(super) fn explain(
        &self,
        ends: impl Iterator<Item = usize>,
        threads: usize,
    ) -> Result<String> {
        let (mut text, mut first) = (String::new(), 0);
        for last in ends {
            let layers = &self.layers[std::mem::replace(&mut first, last + 1)..=last];
            let convs = layers.iter().filter_map(|layer| match &layer.plan {
                Plan::Conv(conv) => Some(conv),
                Plan::Pool(_) => None,
            });
            let shape = layers[0].input.shape;
            let lines = match convs.collect::<Vec<_>>()[..] {
                [conv] => conv.explain(&TensorBuf::zeros(shape)?)?,
                [depthwise, project] => {
                    Block::separable(depthwise.clone(), project.clone())?.explain(shape, threads)?
                }
                [expand, depthwise, project] => {
                    Block::inverted(expand.clone(), depthwise.clone(), project.clone())?
                        .explain(shape, threads)?
                }
                _ => continue,
            };
            text += &format!("  on {shape:?}\n");
            text.extend(lines.lines().map(|line| format!("    {line}\n")));
        }
        Ok(text)
    }
}

/// The index of the layer that a step runs, or of a block's last.
pub(super) fn layer_of(step: &StepInfo) -> Option<usize> {
    step.node.trim_matches('`').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network;

    #[test]
    fn mobilenet_has_seventeen_blocks_and_resnet_none() -> Result<()> {
        let mobilenet = [&[1, 2][..], &[3; 16], &[1; 3]].concat();
        for (sample, lengths) in network::Model::ALL.into_iter().zip([mobilenet, vec![1; 23]]) {
            let layers = Layers::pack(&sample.seeded(32)?, Backend::fastest())?;
            let ends = |purpose| -> Result<Vec<_>> {
                Ok(layers.model(purpose)?.steps().filter_map(|step| layer_of(&step)).collect())
            };
            let expected =
                (1..=lengths.len()).map(|steps| lengths[..steps].iter().sum::<usize>() - 1);
            assert_eq!(ends(Purpose::Result)?, Vec::from_iter(expected));
            assert_eq!(ends(Purpose::LayerTimes)?, Vec::from_iter(0..layers.layers.len()));
        }
        Ok(())
    }
}
