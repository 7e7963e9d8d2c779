//! `isolane conv`: runs one layer on `.npy` files.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use isolane::{
    Activation, Algorithm, Conv2d, Nchw, NchwMut, PadMode, Padding, TensorBuf, WeightLayout,
    Weights,
};

use crate::engine::{EngineOptions, Threads};
use crate::files::floats::Float;
use crate::files::npy::{self, Npy};

const PAD_MODES: &[(&str, PadMode)] =
    &[("constant", PadMode::Constant), ("edge", PadMode::Edge), ("reflect", PadMode::Reflect)];
const ALGORITHMS: &[(&str, Algorithm)] =
    &[("auto", Algorithm::Auto), ("direct", Algorithm::Direct)];

/// With the axes that hold the height, the width, the inputs and the outputs.
type Axes = (WeightLayout, [usize; 4]);
const WEIGHT_LAYOUTS: &[(&str, Axes)] = &[
    ("hwio", (WeightLayout::Hwio, [0, 1, 2, 3])),
    ("oihw", (WeightLayout::Oihw, [2, 3, 1, 0])),
    ("ohwi", (WeightLayout::Ohwi, [1, 2, 3, 0])),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Four dimensions in the order of --layout, or one image without the batch
    #[arg(long, value_name = "X.npy")]
    input: PathBuf,

    /// Four dimensions, in the order of --weight-layout
    #[arg(long, value_name = "W.npy")]
    weights: PathBuf,

    /// One value for each output channel
    #[arg(long, value_name = "B.npy")]
    bias: Option<PathBuf>,

    /// Added before the clamp; it has the output's shape
    #[arg(long, value_name = "R.npy")]
    residual: Option<PathBuf>,

    /// Where to write the result
    #[arg(long, value_name = "Y.npy")]
    output: PathBuf,

    /// The distance between windows; one number serves both axes
    #[arg(long, value_name = "H,W", default_value = "1,1", value_parser = numbers::<usize, 2>)]
    stride: [usize; 2],

    /// The distance between taps; one number serves both axes
    #[arg(long, value_name = "H,W", default_value = "1,1", value_parser = numbers::<usize, 2>)]
    dilation: [usize; 2],

    /// Four amounts, one for all sides, `same` or `valid`; a negative amount crops
    #[arg(long, value_name = "TOP,LEFT,BOTTOM,RIGHT", default_value = "valid")]
    #[arg(value_parser = padding, allow_hyphen_values = true)]
    pads: Padding,

    /// What the padding is filled with
    #[arg(long, default_value = "constant", value_parser = one_of(PAD_MODES))]
    pad_mode: PadMode,

    /// The constant of --pad-mode constant
    #[arg(long, value_name = "V", default_value = "0", allow_hyphen_values = true)]
    pad_value: f32,

    /// Groups of channels that are convolved apart; the input's channel count for depthwise
    #[arg(long, value_name = "G", default_value = "1")]
    groups: usize,

    /// Bounds of the output, such as 0,6 or 0,inf
    #[arg(long, value_name = "LO,HI", value_parser = clamp, allow_hyphen_values = true)]
    clamp: Option<Activation>,

    /// The method; a named one keeps its bits in every release
    #[arg(long, default_value = "auto", value_parser = one_of(ALGORITHMS))]
    algorithm: Algorithm,

    /// The order of the input's and the output's dimensions
    #[arg(long, value_enum, default_value_t)]
    layout: Layout,

    /// The order of the weights' dimensions; `i` is the input channels of one group
    #[arg(long, default_value = "hwio", value_parser = one_of(WEIGHT_LAYOUTS))]
    weight_layout: Axes,

    #[command(flatten)]
    engine: EngineOptions,
}

impl Options {
    pub(super) fn execute(&self) -> Result<()> {
        let input = Npy::read(&self.input)?;
        if input.float == Float::F16 {
            return Err(input.fault("it holds float16, but must hold float32 or float64"));
        }
        let (tensor, rank) = (self.layout.tensor(&input)?, input.shape.len());
        drop(input);
        let conv = self.plan(tensor.shape()[3])?;

        let mut output = TensorBuf::zeros(conv.output_shape(tensor.shape())?)?;
        let stored_shape = self.layout.arrange(output.shape());
        let file_shape = &stored_shape[4 - rank..];
        let read_residual = |path| self.layout.tensor(&Npy::read(path)?.shaped(file_shape)?);
        let residual = self.residual.as_deref().map(read_residual).transpose()?;
        let (from, to) = (tensor.view(), output.view_mut());
        Threads::new(self.engine.threads_or_all())?.install(|mut context| match &residual {
            Some(residual) => conv.run_with_residual(from, residual.view(), to, &mut context),
            None => conv.run_into(from, to, &mut context),
        })?;
        if let Layout::Nchw = self.layout {
            let mut planes = TensorBuf::zeros(stored_shape)?;
            output.view().copy_to_nchw(NchwMut::new(planes.data_mut(), stored_shape)?)?;
            output = planes;
        }
        npy::stage(&self.output, file_shape, output.data())?.commit()
    }

    fn plan(&self, channels: usize) -> Result<Conv2d> {
        let weights = Npy::read(&self.weights)?;
        if weights.shape.len() != 4 {
            return Err(weights.misshapen("[_, _, _, _], in the order of --weight-layout"));
        }
        let (layout, axes) = self.weight_layout;
        let [height, width, inputs, outputs] = axes.map(|axis| weights.shape[axis]);
        let groups = self.groups;
        // Planning explains a group count that does not divide the channels.
        if channels.is_multiple_of(groups) && channels / groups != inputs {
            return Err(weights.fault(format_args!(
                "shape {:?} as {} has {inputs} input channel(s) a group, but the input has \
                 {channels} in {groups} group(s); check --groups, --layout and --weight-layout",
                weights.shape,
                format!("{layout:?}").to_lowercase(),
            )));
        }
        let read_bias = |path| Npy::read(path)?.shaped(&[outputs])?.to_f32();
        let bias = self.bias.as_deref().map(read_bias).transpose()?;
        Ok(Conv2d::builder([height, width], channels, outputs)
            .stride(self.stride)
            .dilation(self.dilation)
            .padding(self.pads)
            .pad_mode(self.pad_mode)
            .pad_value(self.pad_value)
            .groups(groups)
            .activation(self.clamp.unwrap_or_default())
            .algorithm(self.algorithm)
            .backend(self.engine.backend()?)
            .plan(Weights::new(&weights.to_f32()?, layout), bias.as_deref())?)
    }
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Layout {
    #[default]
    Nhwc,
    Nchw,
}

impl Layout {
    /// An NHWC shape in this order.
    fn arrange(self, [batch, height, width, channels]: [usize; 4]) -> [usize; 4] {
        match self {
            Self::Nhwc => [batch, height, width, channels],
            Self::Nchw => [batch, channels, height, width],
        }
    }

    /// The NHWC form of a file in this order.
    fn tensor(self, file: &Npy) -> Result<TensorBuf> {
        let shape = match *file.shape {
            [batch, a, b, c] => [batch, a, b, c],
            [a, b, c] => [1, a, b, c],
            _ => return Err(file.misshapen("[batch, _, _, _], in the order of --layout")),
        };
        let values = file.to_f32()?;
        let tensor = match self {
            Self::Nhwc => TensorBuf::zeros(shape).map(|mut tensor| {
                tensor.data_mut().copy_from_slice(&values);
                tensor
            }),
            Self::Nchw => Nchw::new(&values, shape).and_then(|planes| planes.to_nhwc()),
        };
        tensor.map_err(|error| file.fault(error))
    }
}

fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).try_map(move |chosen| {
        choices.iter().find(|(name, _)| *name == chosen).map(|(_, value)| *value).ok_or("unknown")
    })
}

/// `N` numbers with commas between, or one that stands for all.
fn numbers<T: FromStr + Copy, const N: usize>(text: &str) -> Result<[T; N]> {
    let values: Option<Vec<T>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    let values = match values.as_deref() {
        Some(&[value]) => Some([value; N]),
        values => values.and_then(|values| values.try_into().ok()),
    };
    values.with_context(|| format!("must be {N} whole numbers with commas between, or one"))
}

fn padding(text: &str) -> Result<Padding> {
    match text.to_ascii_lowercase().as_str() {
        "same" => Ok(Padding::Same),
        "valid" => Ok(Padding::Valid),
        amounts => numbers(amounts).map(Padding::Explicit),
    }
}

fn clamp(text: &str) -> Result<Activation> {
    let bounds = numbers(text).ok().filter(|_| text.contains(','));
    let [low, high] = bounds.context("must be two numbers with a comma between")?;
    Ok(Activation::Clamp(low, high))
}
