//! The plan of a two-dimensional convolution.

mod algorithm;
mod builder;
mod depthwise;
mod driver;
mod ending;
mod execute;
mod filter;
mod gemm;
mod integer_filter;
pub(crate) mod layout;
mod method;
mod one_dimension;
mod parameters;
mod part;
mod pieces;
mod placement;
mod plan_float;
mod plan_int8;
pub(crate) mod restore;
mod runs;
mod staged;
mod widening;
mod window;
pub(crate) mod winograd;

use std::marker::PhantomData;
use std::sync::Arc;

pub use algorithm::Algorithm;
pub use builder::Conv2dBuilder;
pub(crate) use filter::Filter;
pub(crate) use integer_filter::{Extent, IntegerFilter};
pub use one_dimension::Conv1dBuilder;
pub(crate) use parameters::{IntegerParameters, Parameters};
pub(crate) use placement::Placement;

use crate::convolver::Convolver;
use crate::exec;
use crate::geometry::PhaseTaps;
use crate::memory::from_fn;
use crate::{Backend, Context, Element, Input, Output, Result, TensorBuf, Window};
use driver::Driver;
use ending::Ending;
use layout::Layout;
use pieces::Staging;
use widening::Widening;

/// A planned convolution. Its clones share its packed weights. It runs on any batch and image size, in any
/// layout that [`Input`] and [`Output`] have.
///
/// It reads tensors of `In`, and writes tensors of `Out`. A fully connected layer is a 1x1
/// convolution of a `[batch, 1, 1, features]` tensor.
///
/// The [crate](crate) has an example.
#[derive(Clone, Debug)]
pub struct Conv2d<In = f32, Out = In> {
    pub(crate) layer: Conv2dBuilder,
    backend: Backend,
    convolver: Convolver<In>,
    /// Whether the padding value adds nothing to a sum.
    pads_with_zero: bool,
    /// One, unless the layer is transposed. The first has the most taps.
    /// In a `Vec`, since moving them to a slice would allocate without a way to fail.
    phases: Arc<Vec<Phase>>,
    /// The biases as sums, if a transposed layer has outputs that no tap reaches.
    bias_of_gaps: Option<Vec<f32>>,
    /// Integer biases that are too large to start an f32 sum with.
    late_biases: Option<Vec<i32>>,
    staging: Staging,
    ending: Ending,
    pub(crate) parameters: Parameters,
    /// Whether it was loaded from weights in another layout.
    pub(crate) repacked: bool,
    output: PhantomData<Out>,
}

/// What planning decides from the element types, besides the drivers.
struct Arithmetic<In> {
    padding: In,
    pads_with_zero: bool,
    parameters: Parameters,
    late_biases: Option<Vec<i32>>,
    ending: Ending,
}

/// Some taps of the kernel, the driver that has their weights, and how it needs its input.
#[derive(Clone, Debug)]
struct Phase {
    taps: [PhaseTaps; 2],
    driver: Driver,
    widening: Widening,
    /// Of the driver's weights, or of `plain`.
    layout: Layout,
    /// The weights of a depthwise driver, in words that keep every kind aligned.
    plain: Vec<u32>,
}

impl Conv2dBuilder {
    /// Each phase of a valid layer as an ordinary layer, and its taps.
    pub(crate) fn phases(&self) -> impl Iterator<Item = (Self, [PhaseTaps; 2])> {
        let [rows, columns] = [0, 1].map(|axis| self.spread().phase_taps(axis));
        rows.flat_map(move |row| columns.clone().map(move |column| [row, column])).map(|taps| {
            let of_phase =
                Window::new(taps.map(|taps| taps.count)).dilation(taps.map(|taps| taps.dilation));
            (Self { window: if self.transposed { of_phase } else { self.window }, ..*self }, taps)
        })
    }

    /// The window whose phases the layer has. At stride 1 there is a single one, with all the taps.
    fn spread(&self) -> Window {
        if self.transposed { self.window } else { self.window.stride([1, 1]) }
    }
}

impl Conv2d {
    /// Starts to describe a layer with a kernel of `[height, width]`.
    pub fn builder(
        kernel: [usize; 2],
        input_channels: usize,
        output_channels: usize,
    ) -> Conv2dBuilder {
        Conv2dBuilder::new(kernel, input_channels, output_channels)
    }

    /// Starts to describe a one-dimensional layer, which is a layer of height 1.
    pub fn builder_1d(
        kernel: usize,
        input_channels: usize,
        output_channels: usize,
    ) -> Conv1dBuilder {
        Conv1dBuilder(Self::builder([1, kernel], input_channels, output_channels))
    }
}

impl<In: Element, Out: Element> Conv2d<In, Out> {
    /// The plan of a valid layer, from all its phases.
    fn new(
        layer: &Conv2dBuilder,
        backend: Backend,
        arithmetic: Arithmetic<In>,
        phases: Vec<Phase>,
    ) -> Result<Self> {
        let Arithmetic { padding, pads_with_zero, parameters, late_biases, ending } = arithmetic;
        let spread = layer.spread();
        let has_gaps = [0, 1].map(|axis| spread.phase_taps(axis).len()) != spread.stride;
        let biases = || from_fn("the bias", layer.outputs, |channel| parameters.biases[channel]);
        Ok(Self {
            layer: *layer,
            backend,
            convolver: Convolver::new(layer.window, layer.inputs, padding)?,
            pads_with_zero,
            phases: phases.into(),
            bias_of_gaps: has_gaps.then(biases).transpose()?,
            late_biases,
            staging: Staging::new(layer),
            ending,
            parameters,
            repacked: false,
            output: PhantomData,
        })
    }

    /// The weights of each phase, in this machine's byte order, and their layout.
    pub(crate) fn weights(&self) -> impl Iterator<Item = (&[u8], &Layout)> {
        self.phases.iter().map(|phase| (phase.weights(), &phase.layout))
    }

    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The algorithm whose bits it gives, which is never [`Algorithm::Auto`]. An int8 layer may
    /// reach them by another, which [`Self::kernel_name`] shows.
    pub fn algorithm(&self) -> Algorithm {
        // Int8 leaves `Auto` open, since each CPU may reach the direct sums in its own way.
        if self.layer.algorithm == Algorithm::Auto {
            Algorithm::Direct
        } else {
            self.layer.algorithm
        }
    }

    /// The name of the kernel that does most of its work. It may change in any release.
    pub fn kernel_name(&self) -> String {
        match &self.phases[0].driver {
            Driver::Gemm(gemm) => gemm.kernel_name(self.backend),
            Driver::Winograd(winograd) => winograd.kernel_name(self.backend),
            Driver::Depthwise(depthwise) if self.runs_in_place() => depthwise.kernel_name::<In>(),
            Driver::Depthwise(depthwise) => depthwise.kernel_name::<f32>(),
        }
    }

    /// The `[batch, height, width, channels]` of the output, for an input of that shape.
    ///
    /// Refuses a shape that has a 0 in it or another channel count than the layer's, an image that
    /// the padded window does not fit or that is too small for its [`PadMode`](crate::PadMode), and
    /// pads that crop a transposed layer's whole output.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        Ok(Placement::new(&self.layer, input)?.output_shape(self.layer.outputs))
    }

    /// The bytes of workspace that are enough for `threads` threads, any input and any layout.
    /// Most of them are for NCHW, and other runs never touch those.
    pub fn workspace_size(&self, threads: usize) -> usize {
        exec::workspace_size(self.staged_scratch_bytes(true), threads)
    }

    /// Runs on the calling thread and returns a new NHWC tensor.
    ///
    /// Refuses what [`Self::output_shape`] does. The [crate](crate) has an example.
    pub fn run<'a>(&self, input: impl Into<Input<'a, In>>) -> Result<TensorBuf<Out>> {
        let input = input.into();
        let mut output = TensorBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, &mut output, &mut Context::new())?;
        Ok(output)
    }

    /// Runs into `output`, which must have the [`Self::output_shape`].
    ///
    /// Refuses what that does, and a lent workspace that is too small. [`Context`] has an example.
    pub fn run_into<'a>(
        &self,
        input: impl Into<Input<'a, In>>,
        output: impl Into<Output<'a, Out>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let input = input.into();
        self.execute(
            Placement::new(&self.layer, input.shape())?,
            input,
            None,
            output.into(),
            context,
        )
    }

    /// As [`Self::run_into`], adding `residual` to the sums before the activation.
    ///
    /// It must have the output's shape, and an int8 layer must have been planned with
    /// [`Quantization::residual`](crate::Quantization::residual).
    ///
    /// ```
    /// use isolane::{Activation, Context, Conv2d, Tensor, TensorBuf, Weights};
    ///
    /// let layer = Conv2d::builder([1, 1], 1, 1).activation(Activation::Relu);
    /// let conv = layer.plan(Weights::hwio(&[10.0]), None)?;
    /// let input = Tensor::nhwc(&[-1.0, 2.0], [1, 1, 2, 1])?;
    /// let mut output = TensorBuf::zeros(input.shape())?;
    /// conv.run_with_residual(input, input, &mut output, &mut Context::new())?;
    /// assert_eq!(output.data(), [0.0, 22.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn run_with_residual<'a>(
        &self,
        input: impl Into<Input<'a, In>>,
        residual: impl Into<Input<'a, Out>>,
        output: impl Into<Output<'a, Out>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (input, residual) = (input.into(), Some(residual.into()));
        self.execute(
            Placement::new(&self.layer, input.shape())?,
            input,
            residual,
            output.into(),
            context,
        )
    }
}
