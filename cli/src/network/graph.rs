//! A network's layers and parameters, before any back end is chosen.

use anyhow::Result;
use isolane::{
    Activation, Conv2d, Conv2dBuilder, PadMode, Padding, Pool2d, Tensor, TensorBuf, Weights,
    Window, reference,
};

use crate::seeded::Seeded;

const INPUT_SEED: u64 = 1;

/// Layers in the order that they run. The last one gives the result.
pub struct Graph {
    input: [usize; 4],
    pub(super) nodes: Vec<Node>,
}

/// A tensor of a graph.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    /// The node that writes it, or `None` for the graph's input.
    pub(super) node: Option<usize>,
    pub(crate) shape: [usize; 4],
}

pub(super) struct Node {
    pub(super) operation: Operation,
    pub(super) input: Value,
    pub(super) residual: Option<Value>,
    pub(super) shape: [usize; 4],
    kind: Kind,
    flops: f64,
}

pub(super) enum Operation {
    Conv(Conv2dBuilder, Parameters),
    Pool(Pool2d),
}

/// OIHW weights and a bias.
pub(crate) struct Parameters {
    pub(crate) weights: Vec<f32>,
    pub(crate) bias: Vec<f32>,
}

/// The groups that a network's time is reported in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Stem,
    Depthwise,
    Pointwise,
    Dense,
    Pooling,
    Classifier,
}

/// A convolution, apart from its input. Pairs are `[height, width]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ConvSpec {
    pub(crate) outputs: usize,
    pub(crate) kernel: [usize; 2],
    pub(crate) stride: [usize; 2],
    pub(crate) dilation: [usize; 2],
    pub(crate) groups: usize,
    pub(crate) padding: Padding,
    pub(crate) pad_mode: PadMode,
    pub(crate) activation: Activation,
    pub(crate) residual: Option<Value>,
}

impl ConvSpec {
    /// A dense layer with a square kernel, padded by half of it all round.
    pub(crate) const fn square(outputs: usize, kernel: usize, stride: usize) -> Self {
        Self {
            outputs,
            kernel: [kernel; 2],
            stride: [stride; 2],
            dilation: [1; 2],
            groups: 1,
            padding: Padding::Explicit([kernel.cast_signed() / 2; 4]),
            pad_mode: PadMode::Constant,
            activation: Activation::None,
            residual: None,
        }
    }

    pub(crate) fn builder(&self, inputs: usize) -> Conv2dBuilder {
        Conv2d::builder(self.kernel, inputs, self.outputs)
            .stride(self.stride)
            .dilation(self.dilation)
            .groups(self.groups)
            .padding(self.padding)
            .pad_mode(self.pad_mode)
            .activation(self.activation)
    }

    fn window(&self) -> Window {
        Window::new(self.kernel).stride(self.stride).dilation(self.dilation).padding(self.padding)
    }
}

impl Graph {
    pub(crate) fn new(input: [usize; 4]) -> Self {
        Self { input, nodes: Vec::new() }
    }

    /// One layer with seeded parameters.
    pub(crate) fn of_layer(input: [usize; 4], spec: ConvSpec) -> Result<Self> {
        let mut graph = Self::new(input);
        graph.conv(graph.input(), spec, |shape| Seeded::new(0).parameters(&spec, shape))?;
        Ok(graph)
    }

    pub(crate) fn input(&self) -> Value {
        Value { node: None, shape: self.input }
    }

    /// An input that is the same on every machine.
    pub fn seeded_input(&self) -> Result<TensorBuf> {
        Seeded::new(INPUT_SEED).tensor(self.input)
    }

    /// Appends a convolution. `parameters` is told the OIHW shape of its weights.
    pub(crate) fn conv(
        &mut self,
        input: Value,
        spec: ConvSpec,
        parameters: impl FnOnce([usize; 4]) -> Result<Parameters>,
    ) -> Result<Value> {
        let [batch, height, width, inputs] = input.shape;
        let [rows, columns] = spec.window().output_size([height, width])?;
        // Planning refuses a group count that does not divide the channels.
        let per_group = inputs.checked_div(spec.groups).unwrap_or(0);
        let parameters = parameters([spec.outputs, per_group, spec.kernel[0], spec.kernel[1]])?;
        let kind = match (input.node, spec.kernel) {
            (None, _) => Kind::Stem,
            _ if spec.groups > 1 && spec.groups == inputs => Kind::Depthwise,
            (Some(node), [1, 1]) if self.nodes[node].kind == Kind::Pooling => Kind::Classifier,
            (_, [1, 1]) => Kind::Pointwise,
            _ => Kind::Dense,
        };
        Ok(self.push(Node {
            flops: 2.0 * (batch * rows * columns) as f64 * parameters.weights.len() as f64,
            operation: Operation::Conv(spec.builder(inputs), parameters),
            input,
            residual: spec.residual,
            shape: [batch, rows, columns, spec.outputs],
            kind,
        }))
    }

    pub(crate) fn pool(&mut self, input: Value, pool: Pool2d) -> Result<Value> {
        let (operation, shape) = (Operation::Pool(pool), pool.output_shape(input.shape)?);
        let kind = Kind::Pooling;
        Ok(self.push(Node { operation, input, residual: None, shape, kind, flops: 0.0 }))
    }

    fn push(&mut self, node: Node) -> Value {
        let value = Value { node: Some(self.nodes.len()), shape: node.shape };
        self.nodes.push(node);
        value
    }

    /// Two for each multiply-add of the direct algorithm, taps in the padding included.
    pub fn flops(&self) -> f64 {
        self.costs().map(|(_, flops)| flops).sum()
    }

    /// Each layer's kind and [`Self::flops`].
    pub(crate) fn costs(&self) -> impl Iterator<Item = (Kind, f64)> {
        self.nodes.iter().map(|node| (node.kind, node.flops))
    }

    /// The result by the scalar reference.
    pub(crate) fn reference(&self, input: Tensor<'_>) -> Result<TensorBuf> {
        Ok(self.reference_trace(input)?.pop().expect("a graph has a layer"))
    }

    /// Every layer's output by the scalar reference.
    pub(super) fn reference_trace(&self, input: Tensor<'_>) -> Result<Vec<TensorBuf>> {
        let mut outputs: Vec<TensorBuf> = Vec::new();
        for node in &self.nodes {
            let view = |value: Value| value.node.map_or(input, |node| outputs[node].view());
            let (input, residual) = (view(node.input), node.residual.map(view));
            let output = match &node.operation {
                Operation::Conv(layer, Parameters { weights, bias }) => {
                    reference::conv2d(layer, Weights::oihw(weights), Some(bias), input, residual)?
                }
                Operation::Pool(pool) => reference::pool2d(pool, input)?,
            };
            outputs.push(output);
        }
        Ok(outputs)
    }
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stem => "stem",
            Self::Depthwise => "depthwise",
            Self::Pointwise => "pointwise",
            Self::Dense => "dense",
            Self::Pooling => "pooling",
            Self::Classifier => "classifier",
        }
    }
}
