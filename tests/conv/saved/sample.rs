//! A plan of any type with seeded values, and the reference's output for them.
//!
//! The kept files were made from these values, so they must stay as they are.

use bytemuck::{cast_slice, pod_read_unaligned};
use isolane::{
    Activation, Backend, Block, ByteElement, Context, Conv2d, Element, FloatElement,
    IntegerElement, Quantization, Result, Tensor, TensorBuf, Weights, f16, reference,
};

use crate::case::{Case, noise};
use crate::compressed::{Coded, Form};

/// A `Conv2d` or a `Block`, with its tensors as bytes.
pub(super) trait Plan {
    fn save(&self) -> Vec<u8>;
    fn was_repacked(&self) -> bool;
    /// The back end, algorithm and kernel of each layer.
    fn choices(&self) -> String;
    fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]>;
    fn run(&self, operands: &Operands) -> Result<Vec<u8>>;
}

pub(super) struct Operands {
    pub(super) shape: [usize; 4],
    input: Vec<u8>,
    residual: Option<Vec<u8>>,
}

fn elements<T: Element>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks(size_of::<T>()).map(pod_read_unaligned).collect()
}

macro_rules! plan {
    ([$($generics:tt)+] $type:ty, |$plan:ident| $layers:expr) => {
        impl<$($generics)+> Plan for $type {
            fn save(&self) -> Vec<u8> {
                let mut dirty = vec![0xa5; self.saved_len()];
                self.save_into(&mut dirty).unwrap();
                assert!(dirty == self.save().unwrap());
                dirty
            }

            fn was_repacked(&self) -> bool {
                self.was_repacked()
            }

            fn choices(&self) -> String {
                let $plan = self;
                let all = $layers.map(|conv| (conv.backend(), conv.algorithm(), conv.kernel_name()));
                format!("{:?}", all.collect::<Vec<_>>())
            }

            fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
                self.output_shape(input)
            }

            fn run(&self, operands: &Operands) -> Result<Vec<u8>> {
                let (input, shape) = (elements(&operands.input), self.output_shape(operands.shape)?);
                let input = Tensor::nhwc(&input, operands.shape)?;
                let (mut output, context) = (TensorBuf::zeros(shape)?, &mut Context::new());
                match operands.residual.as_deref().map(elements) {
                    None => self.run_into(input, &mut output, context),
                    Some(residual) => {
                        let residual = Tensor::nhwc(&residual, shape)?;
                        self.run_with_residual(input, residual, &mut output, context)
                    }
                }?;
                Ok(cast_slice(output.data()).to_vec())
            }
        }
    };
}

plan!([In: Element, Out: Element] Conv2d<In, Out>, |conv| [conv].into_iter());
plan!([T: Element] Block<T>, |block| block.layers());

type Reference<In, Out> = dyn Fn(Tensor<'_, In>, Option<Tensor<'_, Out>>) -> TensorBuf<Out>;

/// A layer with its parameters.
pub(super) struct Layer<In, Out = In> {
    case: Case,
    plan: Box<dyn Fn(Backend) -> Conv2d<In, Out>>,
    reference: Box<Reference<In, Out>>,
}

fn weight_count(case: &Case) -> usize {
    case.kernel[0] * case.kernel[1] * case.input[3] / case.groups * case.outputs
}

/// Floats within 2 of zero, or integers of any value.
fn values<T: Element>(len: usize, seed: u64) -> Vec<T> {
    let value = |value: f32| match size_of::<T>() {
        4 => pod_read_unaligned(&value.to_ne_bytes()),
        2 => pod_read_unaligned(&f16::from_f32(value).to_ne_bytes()),
        _ => pod_read_unaligned(&[(value.to_bits() >> 8) as u8]),
    };
    noise(len, seed).into_iter().map(value).collect()
}

fn float_parameters<W: Element>(case: &Case) -> (Vec<W>, Option<Vec<f32>>) {
    (values(weight_count(case), case.seed + 1), case.bias.then(|| noise(case.outputs, case.seed)))
}

pub(super) fn of_f32(case: Case) -> Layer<f32> {
    let plan = move |backend| {
        let (weights, bias) = float_parameters(&case);
        let weights = Weights::new(&weights, case.layout);
        case.layer().backend(backend).plan(weights, bias.as_deref()).unwrap()
    };
    let reference = move |input: Tensor<'_>, residual: Option<Tensor<'_>>| {
        let (weights, bias) = float_parameters(&case);
        let weights = Weights::new(&weights, case.layout);
        reference::conv2d(&case.layer(), weights, bias.as_deref(), input, residual).unwrap()
    };
    Layer { case, plan: Box::new(plan), reference: Box::new(reference) }
}

pub(super) fn of_f16<T: FloatElement>(case: Case) -> Layer<T> {
    let plan = move |backend| {
        let (weights, bias) = float_parameters(&case);
        let weights = Weights::new(&weights, case.layout);
        case.layer().backend(backend).plan_f16(weights, bias.as_deref()).unwrap()
    };
    let reference = move |input: Tensor<'_, T>, residual: Option<Tensor<'_, T>>| {
        let (weights, bias) = float_parameters(&case);
        let weights = Weights::new(&weights, case.layout);
        reference::conv2d_f16(&case.layer(), weights, bias.as_deref(), input, residual).unwrap()
    };
    Layer { case, plan: Box::new(plan), reference: Box::new(reference) }
}

pub(super) fn of_codes(form: Form, case: Case) -> Layer<f32> {
    let bias = move || case.bias.then(|| noise(case.outputs, case.seed));
    let plan = move |backend| {
        let layer = case.layer().backend(backend);
        layer.plan_compressed(Coded::new(form, case).weights(), bias().as_deref()).unwrap()
    };
    let reference = move |input: Tensor<'_>, residual: Option<Tensor<'_>>| {
        let weights = Coded::new(form, case).decoded();
        let weights = Weights::new(&weights, case.layout);
        reference::conv2d(&case.layer(), weights, bias().as_deref(), input, residual).unwrap()
    };
    Layer { case, plan: Box::new(plan), reference: Box::new(reference) }
}

/// A seed that 3 divides gives each channel's weights a zero point, so that they do not fit in
/// bytes. One that 5 divides rounds in fixed point, and one that 7 divides has huge biases.
pub(super) fn of_int8<In, Out, W>(case: Case) -> Layer<In, Out>
where
    In: ByteElement,
    Out: IntegerElement,
    W: ByteElement,
{
    let is_scaled = size_of::<Out>() == 1 && !case.seed.is_multiple_of(5);
    let case = Case { residual: case.residual && is_scaled, ..case };
    let layer = case.layer().activation(Activation::None).pad_value(0.0);
    let plan = move |backend| {
        with_int8::<In, Out, W, _>(&case, |weights, bias, quantization| {
            layer.backend(backend).plan_int8(weights, bias, quantization).unwrap()
        })
    };
    let reference = move |input: Tensor<'_, In>, residual: Option<Tensor<'_, Out>>| {
        with_int8::<In, Out, W, _>(&case, |weights, bias, quantization| {
            reference::conv2d_int8(&layer, weights, bias, quantization, input, residual).unwrap()
        })
    };
    Layer { case, plan: Box::new(plan), reference: Box::new(reference) }
}

fn with_int8<In: ByteElement, Out: IntegerElement, W: ByteElement, R>(
    case: &Case,
    work: impl FnOnce(Weights<'_, W>, Option<&[i32]>, &Quantization<'_>) -> R,
) -> R {
    fn integers<T: IntegerElement>(len: usize, seed: u64) -> Vec<i32> {
        values::<T>(len, seed).into_iter().map(T::into).collect()
    }

    let (Case { seed, outputs, .. }, count) = (*case, weight_count(case));
    let size = if seed % 7 == 0 { 1e8 } else { 1e4 };
    let bias: Vec<_> = noise(outputs, seed).iter().map(|value| (value * size) as i32).collect();
    let zero_points = match seed % 3 {
        0 => integers::<W>(outputs, seed + 2),
        _ => vec![bytemuck::cast::<u8, W>(128).into().max(0)],
    };
    let spread = 100.0 * ((count / outputs) as f32).sqrt() + size / 100.0;
    let scales = noise(if seed % 4 == 0 { 1 } else { outputs }, seed + 3);
    let scales: Vec<_> = scales.iter().map(|value| value.abs() / spread).collect();
    let (of_input, of_output) = (integers::<In>(2, seed + 4), integers::<Out>(2, seed + 5));
    let lowest = integers::<Out>(64, seed).into_iter().min().unwrap();

    let mut quantization = match (size_of::<Out>(), seed % 5, case.activation) {
        (4, ..) => Quantization::unscaled(),
        (_, 0, _) => Quantization::tensorflow_lite(0.3, &scales, 0.7),
        (.., Activation::None) => Quantization::scaled(&scales),
        (.., Activation::Relu | Activation::Relu6 | Activation::Clamp(..)) => {
            Quantization::scaled(&scales).clamp(lowest + 20, lowest + 150)
        }
        (.., curve) => Quantization::scaled(&scales).activation(curve, 0.03),
    };
    quantization = quantization.input_zero_point(of_input[0]).weight_zero_points(&zero_points);
    if size_of::<Out>() == 1 {
        quantization = quantization.output_zero_point(of_output[0]);
    }
    if case.residual {
        quantization = quantization.residual(0.37, of_output[1]);
    }
    if case.pad_value != 0.0 {
        quantization = quantization.pad_value(of_input[1]);
    }
    let weights = values(count, seed + 1);
    work(Weights::new(&weights, case.layout), case.bias.then_some(&bias), &quantization)
}

type Boxed = Box<dyn Plan>;

pub(super) struct Sample {
    pub(super) plan: Box<dyn Fn(Backend) -> Boxed>,
    pub(super) load: fn(&[u8], Backend) -> Result<Boxed>,
    pub(super) operands: Operands,
    pub(super) expected: Vec<u8>,
}

impl<In: Element, Out: Element> Layer<In, Out> {
    /// The residual, if it has one, and the reference's output.
    fn apply(&self, input: Tensor<'_, In>) -> (Option<Vec<u8>>, TensorBuf<Out>) {
        let shape = Case { input: input.shape(), ..self.case }.output_shape().unwrap();
        let residual =
            self.case.residual.then(|| values(shape.iter().product(), self.case.seed + 6));
        let view = residual.as_ref().map(|values| Tensor::nhwc(values, shape).unwrap());
        let output = (self.reference)(input, view);
        (residual.map(|values| cast_slice(&values).to_vec()), output)
    }

    pub(super) fn sample(self) -> Sample {
        let (shape, seed) = (self.case.input, self.case.seed);
        let input = values::<In>(shape.iter().product(), seed + 7);
        let (residual, output) = self.apply(Tensor::nhwc(&input, shape).unwrap());
        Sample {
            plan: Box::new(move |backend| Box::new((self.plan)(backend))),
            load: |bytes, backend| Ok(Box::new(Conv2d::<In, Out>::load_on(bytes, backend)?)),
            operands: Operands { shape, input: cast_slice(&input).to_vec(), residual },
            expected: cast_slice(output.data()).to_vec(),
        }
    }
}

/// The block around `depthwise`, which has an expanding layer if `inputs` says from how many
/// channels.
pub(super) fn block<T: Element>(
    of: fn(Case) -> Layer<T>,
    (inputs, depthwise, outputs): (Option<usize>, Case, usize),
) -> Sample {
    let Case { input: [batch, height, width, hidden], seed, residual, .. } = depthwise;
    let pointwise = |inputs, outputs, seed, residual| {
        of(Case { seed, residual, ..Case::dense([1, 1, 1, inputs], [1, 1], outputs) })
    };
    let expand = inputs.map(|inputs| pointwise(inputs, hidden, seed + 10, false));
    let project = pointwise(depthwise.outputs, outputs, seed + 21, residual);
    let depthwise = of(Case { residual: false, ..depthwise });

    let shape = [batch, height, width, inputs.unwrap_or(hidden)];
    let input = values::<T>(shape.iter().product(), seed + 7);
    let view = Tensor::nhwc(&input, shape).unwrap();
    let expanded = expand.as_ref().map(|expand| expand.apply(view).1);
    let (_, filtered) = depthwise.apply(expanded.as_ref().map_or(view, TensorBuf::view));
    let (residual, output) = project.apply(filtered.view());
    let plan = move |backend| -> Boxed {
        let (depthwise, project) = ((depthwise.plan)(backend), (project.plan)(backend));
        Box::new(match &expand {
            Some(expand) => Block::inverted((expand.plan)(backend), depthwise, project).unwrap(),
            None => Block::separable(depthwise, project).unwrap(),
        })
    };
    Sample {
        plan: Box::new(plan),
        load: |bytes, backend| Ok(Box::new(Block::<T>::load_on(bytes, backend)?)),
        operands: Operands { shape, input: cast_slice(&input).to_vec(), residual },
        expected: cast_slice(output.data()).to_vec(),
    }
}

impl Sample {
    /// Checks that `bytes` load as the very plan that `backend` would make, and says whether they
    /// were repacked.
    #[track_caller]
    pub(super) fn check(&self, bytes: &[u8], backend: Backend) -> bool {
        let (loaded, planned) = ((self.load)(bytes, backend).unwrap(), (self.plan)(backend));
        assert!(loaded.run(&self.operands).unwrap() == self.expected, "{}", loaded.choices());
        assert_eq!(loaded.choices(), planned.choices());
        assert!(loaded.save() == planned.save(), "{}", loaded.choices());
        assert!(!planned.was_repacked());
        loaded.was_repacked()
    }
}
