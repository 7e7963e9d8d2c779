//! A network's layers and parameters, before any back end is chosen.

use anyhow::Result;
use isolane::{
    Activation, Algorithm, Backend, Conv2d, Conv2dBuilder, PadMode, Padding, Tensor, TensorBuf,
    Window, reference,
};

use super::Precision;
use super::pool::{PoolSpec, Pooling};
use super::quantize::Levels;
use crate::seeded::Seeded;

const INPUT_SEED: u64 = 1;

/// Layers in the order that they run. The last one gives the result.
pub struct Graph<T: Precision = f32> {
    input: [usize; 4],
    pub(super) nodes: Vec<Node<T>>,
    /// Of the result.
    pub(super) levels: Levels,
}

/// A tensor of a graph.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    /// The node that writes it, or `None` for the graph's input.
    pub(super) node: Option<usize>,
    pub(crate) shape: [usize; 4],
}

pub(super) struct Node<T: Precision = f32> {
    pub(super) operation: Operation<T>,
    pub(super) input: Value,
    pub(super) residual: Option<Value>,
    pub(super) shape: [usize; 4],
    kind: Kind,
    pub(super) activation: Activation,
    flops: f64,
}

pub(super) enum Operation<T: Precision = f32> {
    Conv(Conv2dBuilder, T::Parameters),
    Pool(Pooling),
}

/// OIHW weights and a bias.
pub struct Parameters<W = f32> {
    pub(crate) weights: Vec<W>,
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
    pub(crate) algorithm: Algorithm,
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
            algorithm: Algorithm::Auto,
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
            .algorithm(self.algorithm)
    }

    fn window(&self) -> Window {
        Window::new(self.kernel).stride(self.stride).dilation(self.dilation).padding(self.padding)
    }
}

impl Graph {
    pub(crate) fn new(input: [usize; 4]) -> Self {
        Self { input, nodes: Vec::new(), levels: Levels::PLAIN }
    }

    /// One layer with seeded parameters.
    pub(crate) fn of_layer(input: [usize; 4], spec: ConvSpec) -> Result<Self> {
        let mut graph = Self::new(input);
        graph.conv(graph.input(), spec, |shape| Seeded::new(0).parameters(&spec, shape))?;
        Ok(graph)
    }

    /// An input that is the same on every machine.
    pub fn seeded_input(&self) -> Result<TensorBuf> {
        Seeded::new(INPUT_SEED).tensor(self.input)
    }

    /// Itself and its seeded input in another type.
    pub(crate) fn seeded_as<T: Precision>(
        self,
        backend: Backend,
    ) -> Result<(Graph<T>, TensorBuf<T>)> {
        let input = self.seeded_input()?;
        T::convert(self, &input, backend)
    }

    /// The same structure, with what `convert` makes of each layer's index and operation.
    pub(super) fn convert<T: Precision>(
        self,
        levels: Levels,
        convert: impl Fn(usize, Operation) -> Result<Operation<T>>,
    ) -> Result<Graph<T>> {
        let nodes = self.nodes.into_iter().enumerate().map(|(index, node)| {
            let Node { operation, input, residual, shape, kind, activation, flops } = node;
            let operation = convert(index, operation)?;
            Ok(Node { operation, input, residual, shape, kind, activation, flops })
        });
        Ok(Graph { input: self.input, nodes: nodes.collect::<Result<_>>()?, levels })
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
            operation: Operation::Conv(spec.builder(inputs).size_hint([height, width]), parameters),
            input,
            residual: spec.residual,
            shape: [batch, rows, columns, spec.outputs],
            kind,
            activation: spec.activation,
        }))
    }

    pub(crate) fn pool(&mut self, input: Value, spec: PoolSpec) -> Result<Value> {
        let pool = Pooling { spec, zero_point: 0 };
        Ok(self.push(Node {
            operation: Operation::Pool(pool),
            input,
            residual: None,
            shape: pool.for_reference().output_shape(input.shape)?,
            kind: Kind::Pooling,
            activation: Activation::None,
            flops: 0.0,
        }))
    }

    fn push(&mut self, node: Node) -> Value {
        let value = Value { node: Some(self.nodes.len()), shape: node.shape };
        self.nodes.push(node);
        value
    }
}

impl<T: Precision> Graph<T> {
    pub(crate) fn input(&self) -> Value {
        Value { node: None, shape: self.input }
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
    pub(crate) fn reference(&self, input: Tensor<'_, T>) -> Result<Vec<f32>> {
        T::widen(
            self.reference_trace(input)?.last().expect("a graph has a layer").data(),
            self.levels,
        )
    }

    /// Every layer's output by the scalar reference.
    pub(super) fn reference_trace(&self, input: Tensor<'_, T>) -> Result<Vec<TensorBuf<T>>> {
        let mut outputs: Vec<TensorBuf<T>> = Vec::new();
        for node in &self.nodes {
            let view = |value: Value| value.node.map_or(input, |node| outputs[node].view());
            let (input, residual) = (view(node.input), node.residual.map(view));
            let output = match &node.operation {
                Operation::Conv(layer, parameters) => {
                    T::reference(layer, parameters, input, residual)?
                }
                Operation::Pool(pool) => reference::pool2d(&pool.for_reference(), input)?,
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
