//! A 3-D layer, and its check against the reference in each type.

use isolane::{
    Activation, Algorithm, Backend, Context, Conv2d, Conv3d, Conv3dBuilder, Depth, Element,
    PadMode, Padding, Quantization, Result, Tensor, TensorMut, Volume, VolumeBuf, VolumeMut,
    WeightLayout, Weights, f16, reference,
};

use crate::backends::tested;
use crate::case::{InTurn, noise};
use crate::guarded::{Edge, Guarded};

#[derive(Clone, Copy, Debug)]
pub(super) enum Pads {
    Same,
    /// `[front, top, left, back, bottom, right]`.
    Explicit([isize; 6]),
}

impl Pads {
    /// `depth` with its padding, and that of the height and width.
    pub(super) fn split(self, depth: Depth) -> (Depth, Padding) {
        match self {
            Self::Same => (depth.same_padding(), Padding::Same),
            Self::Explicit([front, top, left, back, bottom, right]) => {
                (depth.padding(front, back), Padding::Explicit([top, left, bottom, right]))
            }
        }
    }
}

/// Printing it gives all that is needed to replay a failure.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layer {
    pub(super) input: [usize; 5],
    pub(super) outputs: usize,
    pub(super) groups: usize,
    pub(super) kernel: [usize; 3],
    pub(super) stride: [usize; 3],
    pub(super) dilation: [usize; 3],
    pub(super) pads: Pads,
    pub(super) padding: (PadMode, f32),
    /// The output padding of a transposed layer.
    pub(super) transposed: Option<[usize; 3]>,
    pub(super) layout: WeightLayout,
    pub(super) algorithm: Algorithm,
    pub(super) activation: Activation,
    pub(super) residual: bool,
    /// Unused elements between the pixels of every tensor.
    pub(super) gap: usize,
    pub(super) seed: u64,
}

impl Layer {
    pub(super) fn dense(input: [usize; 5], kernel: [usize; 3], outputs: usize) -> Self {
        Self {
            input,
            outputs,
            groups: 1,
            kernel,
            stride: [1; 3],
            dilation: [1; 3],
            pads: Pads::Same,
            padding: (PadMode::Constant, 0.0),
            transposed: None,
            layout: WeightLayout::Hwio,
            algorithm: Algorithm::Direct,
            activation: Activation::None,
            residual: false,
            gap: 0,
            seed: 1,
        }
    }

    pub(super) fn depthwise(input: [usize; 5], kernel: [usize; 3]) -> Self {
        Self { groups: input[4], ..Self::dense(input, kernel, input[4]) }
    }

    pub(super) fn described(&self, backend: Backend) -> Conv3dBuilder {
        let plane = |[_, height, width]: [usize; 3]| [height, width];
        let depth = Depth::new(self.kernel[0]).stride(self.stride[0]).dilation(self.dilation[0]);
        let (depth, padding) = self.pads.split(depth);
        let layer = Conv2d::builder(plane(self.kernel), self.input[4], self.outputs)
            .groups(self.groups)
            .stride(plane(self.stride))
            .dilation(plane(self.dilation))
            .padding(padding)
            .pad_mode(self.padding.0)
            .pad_value(self.padding.1)
            .algorithm(self.algorithm)
            .activation(self.activation)
            .backend(backend);
        match self.transposed {
            Some(extra) => {
                layer.transposed(plane(extra)).with_depth(depth.output_padding(extra[0]))
            }
            None => layer.with_depth(depth),
        }
    }

    /// Those of the input, the weights and the bias.
    pub(super) fn lengths(&self) -> [usize; 3] {
        let taps: usize = self.kernel.iter().product();
        [
            self.input.iter().product(),
            taps * self.input[4] / self.groups * self.outputs,
            self.outputs,
        ]
    }

    /// An error if the layer is not valid, or does not fit the input.
    pub(super) fn output_shape(&self) -> Result<[usize; 5]> {
        let [batch, depth, height, width, _] = self.input;
        let narrow =
            Self { input: [batch, depth, height, width, 1], outputs: 1, groups: 1, ..*self };
        let weights = vec![0.0; narrow.lengths()[1]];
        let conv = narrow.described(Backend::fastest()).plan(Weights::hwio(&weights), None)?;
        let [batch, depth, height, width, _] = conv.output_shape(narrow.input)?;
        Ok([batch, depth, height, width, self.outputs])
    }

    /// Seeded values of this length, which differ for each `stream`.
    fn values<T>(&self, len: usize, stream: u64, convert: fn(f32) -> T) -> Vec<T> {
        noise(len, self.seed + stream).into_iter().map(convert).collect()
    }

    pub(super) fn check_f32(&self) {
        let [weights, bias] = [1, 2].map(|it| self.values(self.lengths()[it], it as u64, |x| x));
        let (weights, bias) = (Weights::new(&weights, self.layout), Some(&bias[..]));
        self.check(
            |value| value,
            |layer| layer.plan(weights, bias),
            |layer, input, residual| reference::conv3d(layer, weights, bias, input, residual),
        );
    }

    pub(super) fn check_f16(&self) {
        let weights = self.values(self.lengths()[1], 1, f16::from_f32);
        let weights = Weights::new(&weights, self.layout);
        self.check(
            f16::from_f32,
            |layer| layer.plan_f16(weights, None),
            |layer, input, residual| reference::conv3d_f16(layer, weights, None, input, residual),
        );
    }

    pub(super) fn check_int8(&self) {
        let weights = self.values(self.lengths()[1], 1, |value| value.to_bits() as i8);
        let bias = self.values(self.outputs, 2, |value| (value * 999.0) as i32);
        let (weights, bias) = (Weights::new(&weights, self.layout), Some(&bias[..]));
        let (zero, weight_zero) = (100, [self.seed as i32 / 2 % 2 * 5]);
        let quantization = Quantization::scaled(&[7e-4])
            .input_zero_point(zero)
            .weight_zero_points(&weight_zero)
            .output_zero_point(120)
            .pad_value(zero + self.padding.1 as i32)
            .residual(0.25, 128);
        let quantization = &match self.activation {
            Activation::Silu => quantization.activation(Activation::Silu, 0.05),
            _ => quantization,
        };
        Self { padding: (self.padding.0, 0.0), activation: Activation::None, ..*self }.check(
            |value| value.to_bits() as u8,
            |layer| layer.plan_int8(weights, bias, quantization),
            |layer, input, residual| {
                reference::conv3d_int8(layer, weights, bias, quantization, input, residual)
            },
        );
    }

    pub(super) fn check_int16(&self) {
        let weights = self.values(self.lengths()[1], 1, |value| value.to_bits() as i8);
        let bias = self.values(self.outputs, 2, |value| (value * 1e6) as i64);
        let (weights, bias) = (Weights::new(&weights, self.layout), Some(&bias[..]));
        let quantization = &Quantization::tensorflow_lite(1.0, &[4e-4], 1.0);
        let padding = (self.padding.0, 0.0);
        Self { padding, activation: Activation::None, residual: false, ..*self }.check(
            |value| value.to_bits() as i16,
            |layer| layer.plan_int16(weights, bias, quantization),
            |layer, input, _| reference::conv3d_int16(layer, weights, bias, quantization, input),
        );
    }

    /// Runs on every back end between inaccessible pages, as planned there and as saved on the last.
    fn check<T: Element>(
        &self,
        convert: fn(f32) -> T,
        plan: impl Fn(&Conv3dBuilder) -> Result<Conv3d<T>>,
        reference: impl Fn(&Conv3dBuilder, Volume<'_, T>, Option<Volume<'_, T>>) -> Result<VolumeBuf<T>>,
    ) {
        let (shape, edge) =
            (self.output_shape().unwrap(), [Edge::Start, Edge::End][self.seed as usize % 2]);
        let seeded = |shape: [usize; 5], stream| {
            let len = shape[..4].iter().product::<usize>() * (shape[4] + self.gap) - self.gap;
            Guarded::new(&self.values(len, stream, convert), edge)
        };
        let (input, residual) = (seeded(self.input, 3), seeded(shape, 4));
        let input = self.view(&input, self.input);
        let residual = self.residual.then(|| self.view(&residual, shape));

        let last = self.described(tested().last().unwrap());
        let (results, mut expected) =
            (reference(&last, input, residual).unwrap(), seeded(shape, 5));
        for (pixel, results) in
            expected.chunks_mut(self.outputs + self.gap).zip(results.data().chunks(self.outputs))
        {
            pixel[..self.outputs].copy_from_slice(results);
        }
        let saved = plan(&last).unwrap().save().unwrap();
        for backend in tested() {
            for conv in [plan(&self.described(backend)), Conv3d::load_on(&saved, backend)] {
                let (conv, mut values) = (conv.unwrap(), seeded(shape, 5));
                let output =
                    TensorMut::nhwc_strided(&mut values, slices(shape), shape[4] + self.gap);
                let output = VolumeMut::of_slices(output.unwrap(), shape[1]).unwrap();
                let mut workspace = vec![0xa5; conv.workspace_size(2)];
                let context = &mut Context::new().threads(&InTurn(2)).workspace(&mut workspace);
                match residual {
                    Some(residual) => {
                        conv.run_with_residual(input, residual, output, context).unwrap()
                    }
                    None => conv.run_into(input, output, context).unwrap(),
                }
                let [got, needed] =
                    [&values, &expected].map(|it| bytemuck::cast_slice::<T, u8>(it));
                assert!(got == needed, "{self:?} differs with {}", conv.kernel_name());
            }
        }
    }

    fn view<'a, T: Copy>(&self, values: &'a [T], shape: [usize; 5]) -> Volume<'a, T> {
        let slices = Tensor::nhwc_strided(values, slices(shape), shape[4] + self.gap).unwrap();
        Volume::of_slices(slices, shape[1]).unwrap()
    }
}

fn slices([batch, depth, height, width, channels]: [usize; 5]) -> [usize; 4] {
    [batch * depth, height, width, channels]
}
