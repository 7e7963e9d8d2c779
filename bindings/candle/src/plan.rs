//! Packed weights, and running them on candle's tensors.

use candle_core::{DType, Error, Result, Tensor, WithDType};
use isolane::{Conv2dBuilder, Element, NchwMut, Output, TensorMut, WeightLayout, Weights, f16};

use crate::input::{Images, nhwc_shape, with_elements};
use crate::output::compute;

/// The tensors of one run, all with four dimensions and of the plan's type.
pub(crate) struct Run<'a> {
    pub(crate) input: &'a Tensor,
    pub(crate) residual: Option<&'a Tensor>,
    /// What the output descends from in candle's graph.
    pub(crate) origin: &'a Tensor,
    pub(crate) contiguous_output: bool,
    /// Whether the caller will drop the height.
    pub(crate) is_sequence: bool,
}

pub(crate) enum Plan {
    F32(isolane::Conv2d),
    F16(isolane::Conv2d<f16>),
}

impl Plan {
    pub(crate) fn new(
        builder: &Conv2dBuilder,
        weight: &Tensor,
        layout: WeightLayout,
        bias: Option<&Tensor>,
    ) -> Result<Self> {
        let bias = bias.map(|bias| bias.to_dtype(DType::F32)?.to_vec1()).transpose()?;
        let bias = bias.as_deref();
        match weight.dtype() {
            DType::F16 => with_elements(weight, |values| {
                let plan = builder.plan_f16(Weights::new(values, layout), bias);
                plan.map(Self::F16).map_err(Error::wrap)
            }),
            _ => with_elements(weight, |values| {
                let plan = builder.plan(Weights::new(values, layout), bias);
                plan.map(Self::F32).map_err(Error::wrap)
            }),
        }
    }

    /// The `[batch, channels, height, width]` of the output.
    pub(crate) fn output_dims(&self, input: &Tensor) -> Result<[usize; 4]> {
        let shape = match self {
            Self::F32(conv) => conv.output_shape(nhwc_shape(input)?),
            Self::F16(conv) => conv.output_shape(nhwc_shape(input)?),
        };
        let [batch, height, width, channels] = shape.map_err(Error::wrap)?;
        Ok([batch, channels, height, width])
    }

    pub(crate) fn run(&self, run: Run<'_>) -> Result<Tensor> {
        match self {
            Self::F32(conv) => run.with(conv),
            Self::F16(conv) => run.with(conv),
        }
    }
}

impl Run<'_> {
    fn with<T: Element + WithDType>(self, conv: &isolane::Conv2d<T>) -> Result<Tensor> {
        let shape = conv.output_shape(nhwc_shape(self.input)?).map_err(Error::wrap)?;
        let [batch, height, width, channels] = shape;
        let input = Images::new(self.input)?;
        let residual = self.residual.map(Images::new).transpose()?;
        // candle 0.11.1 multiplies a dense batch of transposed matrices wrongly, and a sequence
        // with its channels last is such a matrix. A spare pixel after each keeps it off that path.
        let spare =
            self.is_sequence && !self.contiguous_output && batch.min(width).min(channels) > 1;
        let at_once = input.is_one_view() && residual.as_ref().is_none_or(Images::is_one_view);
        let step = if at_once && !spare { batch } else { 1 };
        let stored = match self.contiguous_output {
            true => [batch, channels, height, width],
            false => [batch, height, width + usize::from(spare), channels],
        };

        let output = compute::<T>(stored, step, self.origin, |images, data, context| {
            let data = &mut data[..step * height * width * channels];
            let output = match self.contiguous_output {
                true => NchwMut::new(data, [step, channels, height, width]).map(Output::from),
                false => TensorMut::nhwc(data, [step, height, width, channels]).map(Output::from),
            };
            let output = output.map_err(Error::wrap)?;
            let (input, residual) = (input.lock(), residual.as_ref().map(Images::lock));
            let input = input.view(&images)?;
            match &residual {
                Some(residual) => {
                    conv.run_with_residual(input, residual.view(&images)?, output, context)
                }
                None => conv.run_into(input, output, context),
            }
            .map_err(Error::wrap)
        })?;
        if self.contiguous_output {
            Ok(output)
        } else {
            output.narrow(2, 0, width)?.permute((0, 3, 1, 2))
        }
    }
}
