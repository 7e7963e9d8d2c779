//! Plans the layer of `isolane conv`, in the types that its files have.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use isolane::untyped::{AnyConv2d, AnyWeights, ElementType};
use isolane::{Activation, Conv2d, Conv2dBuilder, Quantization, Weights, f16};
use isolane_graph::Type;

use super::Options;
use crate::files::npy::{Header, Npy};
use crate::files::scalar::Stored;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "For uint8 and int8 inputs")]
pub(super) struct IntegerOptions {
    /// The input that stands for zero
    #[arg(long, value_name = "Z", default_value = "0", allow_negative_numbers = true)]
    input_zero_point: i32,

    /// The weight that stands for zero
    #[arg(long, value_name = "Z", default_value = "0", allow_negative_numbers = true)]
    weight_zero_point: i32,

    /// The same for each output channel, as uint8, int8 or int32
    #[arg(long, value_name = "Z.npy", conflicts_with = "weight_zero_point")]
    pub(super) weight_zero_points: Option<PathBuf>,

    /// What the sums are multiplied by: one value, or one for each output channel [default: write
    /// the int32 sums]
    #[arg(long, value_name = "S.npy")]
    pub(super) scale: Option<PathBuf>,

    /// The output that stands for zero
    #[arg(long, value_name = "Z", default_value = "0", allow_negative_numbers = true)]
    #[arg(requires = "scale")]
    output_zero_point: i32,

    /// The residual's scale over the output's [default: 1]
    #[arg(long, value_name = "S", requires = "residual")]
    residual_scale: Option<f32>,

    /// The residual that stands for zero
    #[arg(long, value_name = "Z", default_value = "0", allow_negative_numbers = true)]
    #[arg(requires = "residual")]
    residual_zero_point: i32,
}

/// Evaluates `$body` with `$conv` as the typed form of one of [`Options::plan`]'s layers, since
/// files are read and written by type.
macro_rules! with_conv {
    ($plan:expr, |$conv:ident| $body:expr) => {{
        use isolane::untyped::ElementType::*;
        match $plan.types() {
            [F32, _] => {
                let $conv = &$plan.typed::<f32, f32>();
                $body
            }
            [F16, _] => {
                let $conv = &$plan.typed::<isolane::f16, isolane::f16>();
                $body
            }
            [U8, U8] => {
                let $conv = &$plan.typed::<u8, u8>();
                $body
            }
            [U8, _] => {
                let $conv = &$plan.typed::<u8, i32>();
                $body
            }
            [_, I8] => {
                let $conv = &$plan.typed::<i8, i8>();
                $body
            }
            _ => {
                let $conv = &$plan.typed::<i8, i32>();
                $body
            }
        }
    }};
}

pub(super) use with_conv;

impl Options {
    /// The layer, and the NHWC shape of its input.
    pub(super) fn plan(&self, input: &Header) -> Result<(AnyConv2d, [usize; 4])> {
        if let Some(post) = self.weight_file.post {
            return self.plan_filter(input, post);
        }
        let is_weight_file = self.weights.extension().is_some_and(|extension| extension == "pvp");
        ensure!(
            !is_weight_file,
            "--post is absent, but must be given for the weights of a .pvp file"
        );
        if !matches!(input.scalar, Type::F16 | Type::F32 | Type::F64 | Type::U8 | Type::I8) {
            return Err(input.mistyped("floats, uint8 or int8"));
        }
        let (shape, weights) = (self.layout.input_shape(input)?, Npy::read(&self.weights)?);
        let order = self.weight_layout;
        let groups = self.groups.unwrap_or(if order.is_depthwise() { shape[3] } else { 1 });
        let (layer, outputs) = self.describe(&weights, shape[3], groups)?;
        let weights = order.arrange(weights, groups, self.transposed)?;
        let layer = layer.size_hint([shape[1], shape[2]]);
        let bias =
            self.bias.as_deref().map(|path| Npy::read(path)?.shaped(&[outputs])).transpose()?;
        let (weights, bias) = (&weights, bias.as_ref());
        let plan = match input.scalar {
            Type::U8 => self.plan_integers(&layer, ElementType::U8, weights, bias)?,
            Type::I8 => self.plan_integers(&layer, ElementType::I8, weights, bias)?,
            _ if self.integers != IntegerOptions::default() => {
                return Err(input.mistyped("uint8 or int8 to take a scale or a zero point"));
            }
            scalar => {
                let clamp = self.clamp.map(|[low, high]| Activation::Clamp(low, high));
                let layer = layer
                    .activation(clamp.or(self.activation).unwrap_or_default())
                    .pad_value(self.pad_value.unwrap_or(0.0));
                let (order, bias) =
                    (self.weight_layout.layout(), bias.map(Npy::to_f32).transpose()?);
                if scalar == Type::F16 {
                    let weights = f16::read(weights)?;
                    AnyConv2d::float(
                        &layer,
                        ElementType::F16,
                        Weights::new(&weights, order).into(),
                        bias.as_deref(),
                    )?
                } else {
                    let weights = weights.to_f32()?;
                    AnyConv2d::float(
                        &layer,
                        ElementType::F32,
                        Weights::new(&weights, order).into(),
                        bias.as_deref(),
                    )?
                }
            }
        };
        Ok((plan, shape))
    }

    /// What all types share, and the count of output channels.
    fn describe(
        &self,
        weights: &Header,
        channels: usize,
        groups: usize,
    ) -> Result<(Conv2dBuilder, usize)> {
        let [height, width, ..] = self.weight_layout.sizes(weights)?;
        let outputs = self.weight_layout.outputs(weights, channels, groups, self.transposed)?;
        let layer = Conv2d::builder([height, width], channels, outputs)
            .stride(self.stride)
            .dilation(self.dilation)
            .padding(self.pads)
            .pad_mode(self.pad_mode)
            .groups(groups)
            .algorithm(self.algorithm)
            .backend(self.engine.backend()?);
        let layer = if self.transposed { layer.transposed(self.output_padding) } else { layer };
        Ok((layer, outputs))
    }

    fn plan_integers(
        &self,
        layer: &Conv2dBuilder,
        input: ElementType,
        weights: &Npy,
        bias: Option<&Npy>,
    ) -> Result<AnyConv2d> {
        let options = &self.integers;
        ensure!(self.activation.is_none(), "--activation is for floats; give integers a --clamp");
        let scales = options.scale.as_deref().map(|path| Npy::read(path)?.to_f32()).transpose()?;
        ensure!(
            scales.is_some() || self.clamp.is_none() && self.residual.is_none(),
            "--scale is absent, but must be given to clamp integers or add a residual to them"
        );
        let weight_zero_points = match &options.weight_zero_points {
            Some(path) => Npy::read(path)?.to_i32()?,
            None => vec![options.weight_zero_point],
        };
        let mut quantization =
            (scales.as_deref().map_or(Quantization::unscaled(), Quantization::scaled))
                .input_zero_point(options.input_zero_point)
                .weight_zero_points(&weight_zero_points)
                .output_zero_point(options.output_zero_point);
        if let Some(value) = self.pad_value {
            quantization = quantization.pad_value(whole("--pad-value", value)?);
        }
        if let Some([low, high]) = self.clamp {
            let lowest = if input == ElementType::I8 { -128 } else { 0 };
            let low = if low == f32::NEG_INFINITY { lowest } else { whole("--clamp", low)? };
            let high = if high == f32::INFINITY { lowest + 255 } else { whole("--clamp", high)? };
            quantization = quantization.clamp(low, high);
        }
        if self.residual.is_some() {
            let scale = options.residual_scale.unwrap_or(1.0);
            quantization = quantization.residual(scale, options.residual_zero_point);
        }
        let (order, bias) = (self.weight_layout.layout(), bias.map(i32::read).transpose()?);
        let types = [input, if scales.is_some() { input } else { ElementType::I32 }];
        let plan = |weights: AnyWeights<'_>| {
            AnyConv2d::int8(layer, types, weights, bias.as_deref(), &quantization)
        };
        Ok(match weights.scalar {
            Type::U8 => plan(Weights::new(&u8::read(weights)?, order).into())?,
            Type::I8 => plan(Weights::new(&i8::read(weights)?, order).into())?,
            _ => return Err(weights.mistyped("uint8 or int8, as the input does")),
        })
    }
}

fn whole(option: &str, value: f32) -> Result<i32> {
    if value.fract() != 0.0 {
        bail!("{option} has {value}, but must have quantized values for an integer input");
    }
    Ok(value as i32)
}
