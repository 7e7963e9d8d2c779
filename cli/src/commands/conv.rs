//! `isolane conv`: runs one layer on `.npy` files.

mod layout;
mod local;
mod plan;
mod split_rows;
mod weight_file;

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use isolane::ranks::OneProcess;
use isolane::{Activation, Algorithm, Conv2d, PadMode, Padding};

use super::weight_order::WeightOrder;
use crate::engine::{EngineOptions, Threads};
use crate::files::clash::keep_apart;
use crate::files::npy::{self, Npy};
use crate::files::scalar::Stored;
use crate::job;
use crate::memory::array;
use layout::Layout;
use plan::{IntegerOptions, with_conv};
use weight_file::WeightFileOptions;

const PAD_MODES: &[(&str, PadMode)] =
    &[("constant", PadMode::Constant), ("edge", PadMode::Edge), ("reflect", PadMode::Reflect)];
/// Each as it is written, and how it is made of the numbers after its `=`.
type ActivationForm = (&'static str, fn(&[f32]) -> Activation);
const ACTIVATIONS: &[ActivationForm] = &[
    ("relu", |_| Activation::Relu),
    ("relu6", |_| Activation::Relu6),
    ("hard-swish", |_| Activation::HardSwish),
    ("sigmoid", |_| Activation::Sigmoid),
    ("silu", |_| Activation::Silu),
    ("tanh", |_| Activation::Tanh),
    ("gelu", |_| Activation::Gelu),
    ("gelu-tanh", |_| Activation::GeluTanh),
    ("leaky-relu=SLOPE", |values| Activation::LeakyRelu(values[0])),
    ("hard-sigmoid=ALPHA,BETA", |values| Activation::HardSigmoid(values[0], values[1])),
];
const ALGORITHMS: &[(&str, Algorithm)] = &[
    ("auto", Algorithm::Auto),
    ("direct", Algorithm::Direct),
    ("winograd", Algorithm::Winograd4x4),
    ("winograd-2x2", Algorithm::Winograd2x2),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Four dimensions in the order of --layout, or one image without the batch
    #[arg(long, value_name = "X.npy")]
    input: PathBuf,

    /// Four dimensions in the order of --weight-layout, or two for a fully connected layer; a .pvp
    /// file with --post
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

    /// The constant of --pad-mode constant [default: 0, or the input's zero point]
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    pad_value: Option<f32>,

    /// Groups of channels that are convolved apart; the input's channel count for depthwise
    /// [default: 1, or that count for hwcm and 1hwo weights]
    #[arg(long, value_name = "G")]
    groups: Option<usize>,

    /// Run a transposed convolution, whose pads crop the output
    #[arg(long)]
    transposed: bool,

    /// More outputs at the bottom and right of a transposed layer; one number serves both axes
    #[arg(long, value_name = "H,W", default_value = "0,0", value_parser = numbers::<usize, 2>)]
    #[arg(requires = "transposed")]
    output_padding: [usize; 2],

    /// Bounds of the output, such as 0,6 or 0,inf; quantized values for an integer output
    #[arg(long, value_name = "LO,HI", value_parser = clamp, allow_hyphen_values = true)]
    clamp: Option<[f32; 2]>,

    #[arg(long, value_name = "NAME", value_parser = activation, conflicts_with = "clamp")]
    #[arg(help = format!("For floats, in place of --clamp: {}", activation_forms()))]
    activation: Option<Activation>,

    /// The method; a named one keeps its bits in every release
    #[arg(long, default_value = "auto", value_parser = one_of(ALGORITHMS))]
    algorithm: Algorithm,

    /// The order of the input's and the output's dimensions
    #[arg(long, value_enum, default_value_t)]
    layout: Layout,

    /// The order of the weights' dimensions; `i` counts one group, or `o` with --transposed
    #[arg(long, value_enum, default_value_t)]
    weight_layout: WeightOrder,

    /// Give each rank that mpirun started a band of rows; none loads the whole image
    #[arg(long)]
    split_rows: bool,

    #[command(flatten)]
    engine: EngineOptions,

    #[command(flatten)]
    integers: IntegerOptions,

    #[command(flatten)]
    weight_file: WeightFileOptions,
}

impl Options {
    pub(super) fn execute(&self) -> Result<()> {
        if self.split_rows {
            return job::on_ranks("--split-rows", |ranks| {
                match self.non_shared_weights(ranks)? {
                    Some(weights) => local::deliver(self, weights, ranks),
                    None => split_rows::convolve(self, ranks),
                }
            });
        }
        if let Some(weights) = self.non_shared_weights(&OneProcess)? {
            return local::deliver(self, weights, &OneProcess);
        }
        self.check_output()?;
        let file = Npy::read(&self.input)?;
        let (plan, shape) = self.plan(&file)?;
        with_conv!(plan, |conv| self.convolve(conv, file, shape))
    }

    /// The output may replace an image, which is the input or the residual, but no parameters.
    fn check_output(&self) -> Result<()> {
        let parameters = [
            ("--weights", Some(&*self.weights)),
            ("--bias", self.bias.as_deref()),
            ("--scale", self.integers.scale.as_deref()),
            ("--weight-zero-points", self.integers.weight_zero_points.as_deref()),
        ];
        keep_apart(&parameters, &[("--output", Some(&self.output))])
    }

    fn convolve<In: Stored, Out: Stored>(
        &self,
        conv: &Conv2d<In, Out>,
        file: Npy,
        shape: [usize; 4],
    ) -> Result<()> {
        let (layout, dimensions, input) = (self.layout, file.shape.len(), In::read(&file)?);
        drop(file);

        let output_shape = conv.output_shape(shape)?;
        let file_shape = layout.file_shape(output_shape, dimensions);
        let read_residual = |path| Out::read(&Npy::read(path)?.shaped(&file_shape)?);
        let residual = self.residual.as_deref().map(read_residual).transpose()?;
        let mut output = array("the output", &file_shape, |_| Out::default())?;
        let (from, to) = (layout.input(&input, shape)?, layout.output(&mut output, output_shape)?);
        Threads::new(self.engine.threads_or_all())?.install(|mut context| match &residual {
            Some(residual) => conv.run_with_residual(
                from,
                layout.input(residual, output_shape)?,
                to,
                &mut context,
            ),
            None => conv.run_into(from, to, &mut context),
        })?;
        npy::stage(&self.output, &file_shape, &output)?.commit()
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

fn activation(text: &str) -> Result<Activation> {
    fn parts(text: &str) -> (&str, Vec<&str>) {
        text.split_once('=')
            .map_or((text, Vec::new()), |(name, rest)| (name, rest.split(',').collect()))
    }

    let (name, values) = parts(text);
    let fits =
        |(form, _): &&ActivationForm| parts(form).0 == name && parts(form).1.len() == values.len();
    let (_, make) = ACTIVATIONS
        .iter()
        .find(fits)
        .with_context(|| format!("must be one of {}", activation_forms()))?;
    Ok(make(&values.into_iter().map(str::parse).collect::<Result<Vec<_>, _>>()?))
}

fn activation_forms() -> String {
    Vec::from_iter(ACTIVATIONS.iter().map(|(form, _)| *form)).join(", ")
}

fn clamp(text: &str) -> Result<[f32; 2]> {
    let bounds = numbers(text).ok().filter(|_| text.contains(','));
    bounds.context("must be two numbers with a comma between")
}
