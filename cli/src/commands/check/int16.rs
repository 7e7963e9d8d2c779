//! The cases of `isolane check` for layers of int16 with int8 weights.

use anyhow::Result;
use isolane::{
    Backend, Conv2d, Conv2dBuilder, Padding, Quantization, Tensor, TensorBuf, Weights, reference,
};

use super::Subject;
use super::streams::digest_of;
use crate::engine::Threads;
use crate::seeded::Seeded;

struct Int16Layer {
    layer: Conv2dBuilder,
    shape: [usize; 4],
    input: Vec<i16>,
    weights: Vec<i8>,
    bias: Vec<i64>,
}

pub(super) fn subjects() -> Vec<(String, Box<dyn Subject>)> {
    let subject = |(name, [inputs, outputs, groups], stride): (&str, [usize; 3], Option<usize>)| {
        let layer = Conv2d::builder([3, 3], inputs, outputs).groups(groups).padding(Padding::Same);
        let (mut seeded, shape) = (Seeded::new(0), [1, 5, 7, inputs]);
        let subject = Int16Layer {
            layer: stride.map_or(layer, |stride| layer.stride([stride; 2]).transposed([0, 0])),
            shape,
            input: (0..shape.iter().product()).map(|_| seeded.centred(32_769.0) as i16).collect(),
            weights: (0..9 * inputs / groups * outputs)
                .map(|_| seeded.centred(129.0) as i8)
                .collect(),
            bias: (0..outputs).map(|_| seeded.centred(1e7) as i64).collect(),
        };
        (format!("weights on int16, {name}"), Box::new(subject) as Box<dyn Subject>)
    };
    [
        ("dense", [19, 37, 1], None),
        ("sums past 32 bits", [150, 21, 1], None),
        ("depthwise", [43, 43, 43], None),
        ("transposed", [18, 21, 3], Some(2)),
    ]
    .map(subject)
    .into()
}

fn quantization() -> Quantization<'static> {
    Quantization::tensorflow_lite(0.3, &[0.0004], 0.7)
}

impl Subject for Int16Layer {
    fn digests(&self, backend: Backend, pools: &[Threads]) -> Result<Vec<String>> {
        let (layer, weights) = (self.layer.backend(backend), Weights::hwio(&self.weights));
        let conv = layer.plan_int16(weights, Some(&self.bias), &quantization())?;
        let input = Tensor::nhwc(&self.input, self.shape)?;
        let on = |threads: &Threads| {
            let mut output = TensorBuf::zeros(conv.output_shape(self.shape)?)?;
            threads.install(|mut context| conv.run_into(input, &mut output, &mut context))?;
            Ok(digest_of(output.data()))
        };
        pools.iter().map(on).collect()
    }

    fn reference_digest(&self) -> Result<String> {
        let (weights, input) =
            (Weights::hwio(&self.weights), Tensor::nhwc(&self.input, self.shape)?);
        let output = reference::conv2d_int16(
            &self.layer,
            weights,
            Some(&self.bias),
            &quantization(),
            input,
        )?;
        Ok(digest_of(output.data()))
    }
}
