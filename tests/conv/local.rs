//! Locally connected layers from plain arrays.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use isolane::{
    Activation, Algorithm, Backend, Context, Conv2d, Conv2dBuilder, Input, LocalConv2d, NchwMut,
    PadMode, Padding, Result, Tensor, TensorBuf, TensorMut, ThreadPool, WeightLayout, Weights,
    Window, reference,
};
use proptest::prelude::*;

use crate::backends;
use crate::case::{MARKER, assert_same_bits, noise, seeded, spread};
use crate::guarded::{Edge, Guarded};
use crate::memory::allocations_in;
use crate::threads::Spawner;

/// A layer with data.
struct Sample {
    layer: Conv2dBuilder,
    layout: WeightLayout,
    shape: [usize; 4],
    input: Vec<f32>,
    weights: Vec<f32>,
    bias: Vec<f32>,
    residual: Vec<f32>,
    output_shape: [usize; 4],
}

impl Sample {
    /// With these kernels, strides and dilations, and a bias for each output channel.
    fn new(
        shape @ [batch, height, width, inputs]: [usize; 4],
        [kernel, stride, dilation]: [[usize; 2]; 3],
        padding: Padding,
        outputs: usize,
    ) -> Result<Self> {
        let window = Window::new(kernel).stride(stride).dilation(dilation).padding(padding);
        let [rows, columns] = window.output_size([height, width])?;
        let layer = Conv2d::builder(kernel, inputs, outputs).stride(stride).dilation(dilation);
        Ok(Self {
            layer: layer.padding(padding),
            layout: WeightLayout::Hwio,
            shape,
            input: noise(shape.iter().product(), 1),
            weights: noise(rows * columns * kernel[0] * kernel[1] * inputs * outputs, 2),
            bias: noise(outputs, 3),
            residual: noise(batch * rows * columns * outputs, 4),
            output_shape: [batch, rows, columns, outputs],
        })
    }

    fn same(shape: [usize; 4], kernel: [usize; 2], outputs: usize) -> Self {
        Self::new(shape, [kernel, [1; 2], [1; 2]], Padding::Same, outputs).unwrap()
    }

    fn with_a_bias_for_each_output(self) -> Self {
        Self { bias: noise(self.output_shape[1..].iter().product(), 5), ..self }
    }

    fn weights(&self) -> Weights<'_> {
        Weights::new(&self.weights, self.layout)
    }

    fn tensors(&self) -> [Tensor<'_>; 2] {
        [(&self.input, self.shape), (&self.residual, self.output_shape)]
            .map(|(values, shape)| Tensor::nhwc(values, shape).unwrap())
    }

    fn plan(&self, backend: Backend) -> Result<LocalConv2d> {
        let size = [self.shape[1], self.shape[2]];
        self.layer.backend(backend).plan_local(size, self.weights(), Some(&self.bias))
    }

    fn reference(&self) -> Result<TensorBuf> {
        let [input, residual] = self.tensors();
        reference::local_conv2d(
            &self.layer,
            self.weights(),
            Some(&self.bias),
            input,
            Some(residual),
        )
    }

    /// Runs against guard pages, in a workspace of NaNs, into an output with gaps.
    fn check(&self, conv: &LocalConv2d, pool: &dyn ThreadPool, expected: &TensorBuf) {
        let (shape @ [.., channels], what) =
            (self.output_shape, (self.layer, self.shape, conv.backend()));
        let needed = spread(expected.data(), channels, 1);
        let mut workspace =
            Guarded::new(&vec![0xff; conv.workspace_size(pool.threads())], Edge::End);
        let (input, mut output) = (
            Guarded::new(&self.input, Edge::End),
            Guarded::new(&vec![MARKER; needed.len()], Edge::End),
        );
        conv.run_with_residual(
            Tensor::nhwc(&input, self.shape).unwrap(),
            self.tensors()[1],
            TensorMut::nhwc_strided(&mut output, shape, channels + 1).unwrap(),
            &mut Context::new().threads(pool).workspace(&mut workspace),
        )
        .unwrap();
        assert_same_bits(&output, &needed, &what);
    }

    /// The same with every tensor in NCHW.
    fn check_planes(&self, conv: &LocalConv2d, pool: &dyn ThreadPool, expected: &TensorBuf) {
        let planes = |tensor: Tensor<'_>| {
            let ([batch, height, width, channels], len) =
                (tensor.shape(), tensor.shape().iter().product());
            let (mut values, shape) = (vec![0.0; len], [batch, channels, height, width]);
            tensor.copy_to_nchw(NchwMut::new(&mut values, shape).unwrap()).unwrap();
            (values, shape)
        };
        let ([input, residual], (needed, shape)) =
            (self.tensors().map(planes), planes(expected.view()));
        let [input, residual] =
            [&input, &residual].map(|(values, shape)| isolane::Nchw::new(values, *shape).unwrap());
        let (mut output, context) = (vec![MARKER; needed.len()], &mut Context::new().threads(pool));
        conv.run_with_residual(input, residual, NchwMut::new(&mut output, shape).unwrap(), context)
            .unwrap();
        assert_same_bits(&output, &needed, &(self.layer, self.shape));
    }

    fn check_everywhere(&self) {
        let expected = self.reference().unwrap();
        for backend in backends::tested() {
            self.check(&self.plan(backend).unwrap(), &Spawner(1), &expected);
        }
    }
}

/// Real threads that cost nothing to start, and the most that were asked for.
struct Eager(usize, AtomicUsize);

impl ThreadPool for Eager {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        self.1.fetch_max(workers, Relaxed);
        Spawner(self.0).run(workers, work);
    }

    fn overhead(&self) -> Duration {
        Duration::ZERO
    }
}

/// Every width of the last panel, with every count of steps in the last round of the banks.
#[test]
fn tiles_of_every_width_equal_the_reference() {
    for len in 2..=130 {
        let (batch, inputs) = (1 + len % 3, 1 + len % 7);
        for (shape, outputs, across) in
            [([batch, 1, 2, inputs], len, "channels"), ([batch, 1, len, inputs], 1, "pixels")]
        {
            let sample = Sample::same(shape, [1, 1], outputs);
            let name = sample.plan(Backend::fastest()).unwrap().kernel_name();
            assert!(name.contains(across), "{name}");
            sample.check_everywhere();
        }
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_layer_equals_the_reference(
        shape in [1..4_usize, 1..9, 1..24, 1..4],
        window in [[1..5_usize, 1..5], [1..4, 1..4], [1..5, 1..5]],
        pads in [-1..4_isize, -1..4, -1..4, -1..4],
        outputs in prop::sample::select(vec![1, 2, 3, 9]),
        pad_mode in prop::sample::select(vec![PadMode::Constant, PadMode::Edge, PadMode::Reflect]),
        layout in prop::sample::select(vec![WeightLayout::Hwio, WeightLayout::Oihw, WeightLayout::Ohwi]),
        activation in prop::sample::select(vec![Activation::None, Activation::Relu6, Activation::Silu]),
        has_own_biases: bool,
    ) {
        let sample = Sample::new(shape, window, Padding::Explicit(pads), outputs);
        prop_assume!(sample.is_ok());
        let sample = sample.unwrap();
        let layer = sample.layer.pad_mode(pad_mode).pad_value(0.375).activation(activation);
        let sample = Sample { layer, layout, ..sample };
        let sample = if has_own_biases { sample.with_a_bias_for_each_output() } else { sample };
        let (expected, conv) = (sample.reference(), sample.plan(Backend::fastest()));
        prop_assert_eq!(expected.as_ref().err(), conv.as_ref().err());
        prop_assume!(conv.is_ok());
        sample.check_everywhere();
        sample.check_planes(&conv.unwrap(), &Spawner(1), &expected.unwrap());
    }
}

#[test]
fn one_filter_everywhere_has_the_bits_of_the_convolution() -> Result<()> {
    for outputs in [1, 3, 8, 37] {
        let window = [[3, 2], [1, 2], [2, 1]];
        let mut sample = Sample::new([2, 5, 21, 3], window, Padding::Same, outputs)?;
        sample.layer = sample.layer.algorithm(Algorithm::Direct).activation(Activation::Gelu);
        sample.input[40..43].copy_from_slice(&[f32::NAN, f32::INFINITY, -0.0]);
        let filter = noise(3 * 2 * 3 * outputs, 6);
        sample.weights = filter.repeat(sample.weights.len() / filter.len());
        let conv = sample.layer.plan(Weights::hwio(&filter), Some(&sample.bias))?;
        let ([input, residual], mut expected) =
            (sample.tensors(), TensorBuf::zeros(sample.output_shape)?);
        conv.run_with_residual(input, residual, &mut expected, &mut Context::new())?;
        sample.check(&sample.plan(Backend::fastest())?, &Spawner(1), &expected);
    }
    Ok(())
}

#[test]
fn strips_passes_and_threads_change_no_bit() {
    for sample in [
        Sample::same([1, 4, 150, 96], [3, 1], 1).with_a_bias_for_each_output(),
        Sample::same([1, 1, 700, 48], [1, 3], 2),
        Sample::same([2, 5, 31, 1], [1, 1], 1000).with_a_bias_for_each_output(),
        Sample::same([19, 9, 9, 2], [3, 3], 9),
        Sample::new([1, 5, 7, 12], [[5, 7], [1; 2], [1; 2]], Padding::Valid, 300).unwrap(),
    ] {
        let (expected, conv) =
            (sample.reference().unwrap(), sample.plan(Backend::fastest()).unwrap());
        for threads in [1, 2, 7] {
            let pool = Eager(threads, 0.into());
            sample.check(&conv, &pool, &expected);
            assert!(threads == 1 || pool.1.load(Relaxed) > 1, "{:?} is not split", sample.shape);
        }
        sample.check_planes(&conv, &Eager(3, 0.into()), &expected);
    }
}

#[test]
fn a_concatenation_is_read_and_a_lent_workspace_is_all_that_a_run_needs() -> Result<()> {
    let sample = Sample::same([2, 4, 13, 5], [3, 3], 2);
    let ([input, residual], conv) = (sample.tensors(), sample.plan(Backend::fastest())?);
    let parts = [input.channels(0..2)?, input.channels(2..5)?];
    let (input, mut output) = (Input::concat(&parts)?, TensorBuf::zeros(sample.output_shape)?);
    let mut workspace = vec![0; conv.workspace_size(1)];
    let context = &mut Context::new().workspace(&mut workspace);
    let run = || conv.run_with_residual(input, residual, &mut output, context).unwrap();
    assert_eq!(allocations_in(run), 0);
    assert_same_bits(output.data(), sample.reference()?.data(), &"the concatenation");
    assert_eq!(conv.run(Tensor::nhwc(&[], [0, 4, 13, 5])?)?.shape(), [0, 4, 13, 2]);
    Ok(())
}

#[test]
fn a_vast_stride_or_dilation_needs_no_more_workspace() -> Result<()> {
    let far = 1 << 24;
    let pads = Padding::Explicit([0, 0, 2 * far, 2 * far]);
    let [stride, dilation] = [far.unsigned_abs(); 2].map(|far| [far; 2]);
    for window in [[[2, 2], stride, [1, 1]], [[3, 3], [1, 1], dilation]] {
        let sample = Sample::new([1, 3, 4, 2], window, pads, 2)?;
        assert!(sample.plan(Backend::fastest())?.workspace_size(1) < 1 << 16);
        sample.check_everywhere();
    }
    Ok(())
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    #[track_caller]
    fn refused<T>(result: Result<T>, words: &str) {
        let message = result.err().expect(words).to_string();
        assert!(message.contains(words), "`{message}` should contain `{words}`");
    }

    let (layer, mut values) = (Conv2d::builder([1, 2], 2, 2), [1.0; 16]);
    let plan = |layer: Conv2dBuilder, size| layer.plan_local(size, Weights::hwio(&values), None);
    refused(plan(layer, [2, 3]), "length 16, but must have length 32");
    refused(plan(layer, [1, 1]), "the kernel's width is 2");
    refused(plan(layer, [0, 3]), "the height is 0");
    refused(plan(layer, [1 << 15, usize::MAX >> 18]), "overflows");
    refused(plan(layer.groups(2), [1, 3]), "the group count is 2");
    refused(plan(layer.transposed([0, 0]), [1, 3]), "transposed");
    refused(plan(layer.algorithm(Algorithm::Winograd2x2), [1, 3]), "the algorithm is Winograd2x2");
    refused(plan(layer.activation(Activation::Clamp(1.0, 0.0)), [1, 3]), "the clamp");
    refused(
        layer.plan_local([1, 3], Weights::hwio(&values), Some(&[0.0; 3])),
        "the bias has length 3",
    );

    let (conv, input) = (plan(layer, [1, 3])?, Tensor::nhwc(&[0.0; 6], [1, 1, 3, 2])?);
    let (mut output, context) = (TensorBuf::zeros([1, 1, 2, 2])?, &mut Context::new());
    refused(
        conv.run(&output),
        "the input has shape [1, 1, 2, 2], but must have shape [1, 1, 3, 2]",
    );
    refused(
        conv.run_into(input, &mut TensorBuf::zeros([2, 1, 2, 2])?, context),
        "the output has shape",
    );
    refused(conv.run_with_residual(input, input, &mut output, context), "the residual has shape");
    refused(
        conv.run_into(input, &mut output, &mut Context::new().workspace(&mut [])),
        "the workspace",
    );

    values[5] = f32::INFINITY;
    refused(layer.plan_local([1, 3], Weights::hwio(&values), None), "weights[5] is inf");
    Ok(())
}
