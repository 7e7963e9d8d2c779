//! The cases of `isolane check` for locally connected layers.

use anyhow::Result;
use isolane::{
    Activation, Backend, Conv2d, Conv2dBuilder, Padding, Tensor, TensorBuf, Weights, reference,
};

use super::Subject;
use crate::engine::Threads;
use crate::network::digest;
use crate::seeded::Seeded;

const INPUTS: usize = 3;

struct LocalLayer {
    layer: Conv2dBuilder,
    shape: [usize; 4],
    input: Vec<f32>,
    weights: Vec<f32>,
    bias: Vec<f32>,
}

/// One whose vectors run across channels and one across pixels, both with tails.
pub(super) fn subjects() -> [(String, Box<dyn Subject>); 2] {
    [("many", [5, 7], 77), ("few", [9, 77], 3)].map(|(name, [height, width], outputs)| {
        let (mut seeded, shape) = (Seeded::new(0), [3, height, width, INPUTS]);
        let mut values = |len| (0..len).map(|_| seeded.centred(1.0)).collect();
        let layer = Conv2d::builder([3, 3], INPUTS, outputs).padding(Padding::Same);
        let subject = LocalLayer {
            layer: layer.activation(Activation::Relu),
            shape,
            input: values(shape.iter().product()),
            weights: values(height * width * 3 * 3 * INPUTS * outputs),
            bias: values(outputs),
        };
        (format!("locally connected, {name} outputs"), Box::new(subject) as _)
    })
}

impl Subject for LocalLayer {
    fn digests(&self, backend: Backend, pools: &[Threads]) -> Result<Vec<String>> {
        let (size, weights) = ([self.shape[1], self.shape[2]], Weights::hwio(&self.weights));
        let conv = self.layer.backend(backend).plan_local(size, weights, Some(&self.bias))?;
        let input = Tensor::nhwc(&self.input, self.shape)?;
        let on = |threads: &Threads| {
            let mut output = TensorBuf::zeros(conv.output_shape(self.shape)?)?;
            threads.install(|mut context| conv.run_into(input, &mut output, &mut context))?;
            Ok(digest(output.data()))
        };
        pools.iter().map(on).collect()
    }

    fn reference_digest(&self) -> Result<String> {
        let (weights, input) =
            (Weights::hwio(&self.weights), Tensor::nhwc(&self.input, self.shape)?);
        Ok(digest(
            reference::local_conv2d(&self.layer, weights, Some(&self.bias), input, None)?.data(),
        ))
    }
}
