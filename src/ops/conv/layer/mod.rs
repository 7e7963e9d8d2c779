//! The description of a convolution, and its validation.

mod algorithm;
mod arguments;
mod int16;
mod placement;
mod volume;

pub use algorithm::Algorithm;
pub(crate) use algorithm::IntegerSpeed;
pub(crate) use placement::Placement;
pub use volume::Conv3dBuilder;
pub(crate) use volume::{StackedTaps, VolumePlacement};

use crate::base::error::{divisible, nonzero, product};
use crate::base::limits;
use crate::tensor::geometry::PhaseTaps;
use crate::weights::FilterShape;
use crate::{Activation, Backend, Error, PadMode, Padding, Result, Window};

/// Describes a convolution. Made by [`Conv2d::builder`](crate::Conv2d::builder), and checked when it is planned.
///
/// Pairs are `[height, width]`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Conv2dBuilder {
    pub(crate) window: Window,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) groups: usize,
    pub(crate) pad_mode: PadMode,
    pub(crate) pad_value: f32,
    pub(crate) transposed: bool,
    pub(crate) output_padding: [usize; 2],
    pub(crate) activation: Activation,
    pub(crate) algorithm: Algorithm,
    pub(crate) size_hint: Option<[usize; 2]>,
    pub(crate) backend: Option<Backend>,
}

impl Conv2dBuilder {
    pub(crate) fn new(kernel: [usize; 2], inputs: usize, outputs: usize) -> Self {
        Self {
            window: Window::new(kernel),
            inputs,
            outputs,
            groups: 1,
            pad_mode: PadMode::Constant,
            pad_value: 0.0,
            transposed: false,
            output_padding: [0, 0],
            activation: Activation::None,
            algorithm: Algorithm::Auto,
            size_hint: None,
            backend: None,
        }
    }

    /// Sets the distance between neighbouring windows. The default is 1.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { window: self.window.stride(stride), ..self }
    }

    /// Sets the distance between neighbouring taps. The default is 1.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { window: self.window.dilation(dilation), ..self }
    }

    /// Sets how much padding there is. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self { window: self.window.padding(padding), ..self }
    }

    /// Sets what the padding is filled with. The default is a constant.
    pub fn pad_mode(self, pad_mode: PadMode) -> Self {
        Self { pad_mode, ..self }
    }

    /// Sets the constant of [`PadMode::Constant`]. The default is 0.
    pub fn pad_value(self, pad_value: f32) -> Self {
        Self { pad_value, ..self }
    }

    /// Splits the channels into groups that are convolved apart. The default is 1.
    ///
    /// With one group for each input channel the layer is depthwise, and its depth multiplier is
    /// `output channels / input channels`.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Makes it a transposed convolution, with `output_padding` more outputs at the bottom and
    /// right.
    ///
    /// Along each axis, `output[i * stride + k * dilation - pad before] += input[i] * weight[k]`,
    /// as in ONNX. The padding therefore crops the output, and [`Padding::Same`] leaves
    /// `input * stride` of it. There is no padding mode or value. See
    /// [`WeightLayout`](crate::WeightLayout) for groups.
    ///
    /// ```
    /// use isolane::{Conv2d, Tensor, Weights};
    ///
    /// let layer = Conv2d::builder([1, 3], 1, 1).stride([1, 2]).transposed([0, 0]);
    /// let conv = layer.plan(Weights::iohw(&[1.0, 2.0, 3.0]), None)?;
    /// let output = conv.run(Tensor::nhwc(&[1.0, 10.0], [1, 1, 2, 1])?)?;
    /// assert_eq!(output.data(), [1.0, 2.0, 13.0, 20.0, 30.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn transposed(self, output_padding: [usize; 2]) -> Self {
        Self { transposed: true, output_padding, ..self }
    }

    /// Sets the activation. The default is none.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Sets the algorithm. The default is [`Algorithm::Auto`].
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// Tells [`Algorithm::Auto`] the usual `[height, width]` of the whole input. The plan still runs
    /// on any size.
    ///
    /// With `Auto` the hint can change the algorithm, and so the bits. Winograd's tiles start at an
    /// image's first output, so a crop or a streamed chunk then differs from the same pixels of the
    /// whole image. With [`Algorithm::Direct`] neither happens.
    pub fn size_hint(self, size: [usize; 2]) -> Self {
        Self { size_hint: Some(size), ..self }
    }

    /// Forces a back end. The default is [`Backend::selected`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// The number of weights, if the description is valid.
    pub(crate) fn validate(&self) -> Result<usize> {
        let inputs = ("the input channel count", self.inputs);
        let outputs = ("the output channel count", self.outputs);
        let groups = ("the group count", self.groups);
        self.window.validate()?;
        nonzero(&[inputs, outputs, groups])?;
        divisible(inputs, groups)?;
        divisible(outputs, groups)?;
        self.activation.steps()?;
        if self.transposed && self.pad_mode != PadMode::Constant {
            let (name, got) = ("the padding mode", format!("{:?}", self.pad_mode));
            return Err(Error::unsupported(name, got, "Constant in a transposed layer"));
        }
        if self.transposed && self.pad_value != 0.0 {
            let (name, got) = ("the padding value", self.pad_value);
            return Err(Error::unsupported(name, got, "0 in a transposed layer"));
        }
        let [height, width] = self.window.kernel;
        let factors = [height, width, self.inputs / self.groups, self.outputs];
        let weights = product("the number of weights", &factors)?;
        limits::CHANNELS.check(inputs)?;
        limits::CHANNELS.check(outputs)?;
        limits::TAPS.check(("the kernel's height x width", height * width))?;
        self.check_algorithm()?;
        if self.transposed {
            let phases = self.window.phase_taps(0).len() * self.window.phase_taps(1).len();
            limits::PHASES.check(("the number of phases of the transposed stride", phases))?;
        }
        Ok(weights)
    }

    pub(crate) fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.inputs
    }

    pub(crate) fn filter_shape(&self) -> FilterShape {
        let Self { groups, inputs, outputs, .. } = *self;
        FilterShape {
            kernel: self.window.kernel,
            groups,
            inputs: inputs / groups,
            outputs: outputs / groups,
        }
    }

    /// Each phase of a valid layer as an ordinary layer, and its taps. The first has the most.
    pub(crate) fn phases(&self) -> impl Iterator<Item = (Self, [PhaseTaps; 2])> {
        let [rows, columns] = [0, 1].map(|axis| self.spread().phase_taps(axis));
        rows.flat_map(move |row| columns.clone().map(move |column| [row, column])).map(|taps| {
            let of_phase =
                Window::new(taps.map(|taps| taps.count)).dilation(taps.map(|taps| taps.dilation));
            (Self { window: if self.transposed { of_phase } else { self.window }, ..*self }, taps)
        })
    }

    /// Whether it is transposed, and has outputs that belong to no phase.
    pub(crate) fn has_gaps(&self) -> bool {
        [0, 1].map(|axis| self.spread().phase_taps(axis).len()) != self.spread().stride
    }

    /// The window whose phases the layer has. At stride 1 there is a single one, with all the taps.
    fn spread(&self) -> Window {
        if self.transposed { self.window } else { self.window.stride([1, 1]) }
    }
}
