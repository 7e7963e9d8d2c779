//! Bad input gets an error that names the value, and the output is left untouched.

use isolane::{
    Activation, Backend, BatchNorm, Context, Conv2d, Conv2dBuilder, PadMode, Padding, Pool2d,
    Result, Tensor, TensorMut, Weights, Window,
};

use crate::case::MARKER;

#[track_caller]
pub(crate) fn refused<T>(result: Result<T>, message: &str) {
    let Err(error) = result else { panic!("accepted, but should say: {message}") };
    assert!(error.to_string().contains(message), "says `{error}`, but should say `{message}`");
}

fn plan(layer: Conv2dBuilder, weights: usize) -> Result<Conv2d> {
    layer.plan(Weights::hwio(&vec![1.0; weights]), None)
}

#[test]
fn bad_descriptions() {
    let layer = Conv2d::builder([3, 3], 4, 6);
    refused(plan(Conv2d::builder([0, 3], 4, 6), 0), "the kernel height is 0");
    refused(plan(Conv2d::builder([3, 3], 0, 6), 0), "the input channel count is 0");
    refused(plan(Conv2d::builder([3, 3], 4, 0), 0), "the output channel count is 0");
    refused(plan(layer.stride([1, 0]), 216), "the horizontal stride is 0");
    refused(plan(layer.dilation([0, 1]), 216), "the vertical dilation is 0");
    refused(plan(layer.groups(0), 216), "the group count is 0");
    refused(
        plan(layer.groups(3), 72),
        "input channel count is 4, but must be a multiple of the group count, which is 3",
    );
    refused(plan(layer.groups(4), 54), "the output channel count is 6, but must be a multiple");
    refused(plan(layer.activation(Activation::Clamp(2.0, 1.0)), 216), "the clamp is [2, 1]");
    refused(plan(layer.activation(Activation::Clamp(f32::NAN, 1.0)), 216), "the clamp is [NaN, 1]");
}

#[test]
fn bad_parameters() {
    let layer = Conv2d::builder([1, 3], 1, 1).padding(Padding::Same);
    refused(plan(layer, 4), "the weight array has length 4, but must have length 3");
    refused(
        layer.plan(Weights::hwio(&[1.0; 3]), Some(&[0.0; 2])),
        "the bias has length 2, but must have length 1",
    );
    // Whether padding is multiplied or skipped would show.
    refused(layer.plan(Weights::hwio(&[f32::INFINITY, 1.0, 1.0]), None), "weights[0] is inf");
    refused(layer.plan(Weights::oihw(&[1.0, 1.0, f32::NAN]), None), "weights[2] is NaN");
}

#[test]
fn bad_tensors() {
    refused(Tensor::nhwc(&[0.0; 5], [1, 2, 3, 1]), "has length 5, but must have length 6");
    refused(TensorMut::nhwc(&mut [0.0; 7], [1, 2, 3, 1]), "has length 7, but must have length 6");
    refused(Tensor::<f32>::nhwc(&[], [1, 0, 3, 1]), "the height is 0");
    refused(
        Tensor::nhwc_strided(&[0.0; 9], [1, 1, 3, 3], 2),
        "the pixel stride is 2, but must be at least 3",
    );
    refused(Tensor::nhwc_strided(&[0.0; 10], [1, 1, 3, 3], 4), "is 10, but must be at least 11");
    refused(
        Tensor::nhwc(&[0.0; 3], [1, 1, 1, 3]).unwrap().channels(2..4),
        "is 2..4, but must lie within 0..3",
    );
    refused(
        Tensor::nhwc(&[0.0; 3], [1, 1, 1, 3]).unwrap().channels(2..2),
        "the channel count is 0",
    );
}

#[test]
fn sizes_that_overflow() {
    let (huge, one) = (usize::MAX / 2, Conv2d::builder([1, 1], 1, 1));
    refused(Tensor::nhwc(&[0.0], [huge, 3, 1, 1]), &format!("overflows: {huge} x 3 x 1 x 1"));
    refused(Tensor::nhwc_strided(&[0.0], [1, 1, 4, 1], huge), "the tensor's extent overflows");
    refused(plan(Conv2d::builder([huge, huge], 1, 1), 1), "the kernel's size overflows");
    refused(plan(Conv2d::builder([3, 3], huge, huge), 1), "the number of weights overflows");
    refused(
        plan(Conv2d::builder([3, 3], 1, 1).dilation([huge, 1]), 9),
        "the dilated kernel overflows",
    );
    refused(plan(one.stride([usize::MAX, 1]), 1), "the stride overflows");

    let run =
        |pads| plan(one.padding(Padding::Explicit(pads)), 1)?.run(Tensor::nhwc(&[0.0], [1; 4])?);
    refused(run([isize::MAX; 4]), "the padded length overflows");
    refused(run([isize::MAX / 4; 4]), "the output's size overflows");
    refused(run([isize::MIN; 4]), "crops more than the 1 elements of axis 1");
    // On 32 bits that is only a gibibyte.
    if usize::BITS == 64 {
        refused(run([isize::MAX / 8, 0, 0, 0]), "out of memory");
    }
}

#[test]
fn a_refused_run_leaves_the_output_alone() {
    let layer = Conv2d::builder([1, 5], 1, 1);
    let run = |layer: Conv2dBuilder,
               input: [usize; 4],
               output: [usize; 4],
               residual: [usize; 4],
               workspace: usize| {
        let zeros = [0.0; 64];
        let view = |shape| Tensor::nhwc_strided(&zeros, shape, shape[3]).unwrap();
        let (mut values, mut workspace) = ([MARKER; 64], vec![0; workspace]);
        let output = TensorMut::nhwc_strided(&mut values, output, output[3]).unwrap();
        let context = &mut Context::new().workspace(&mut workspace);
        let result =
            plan(layer, 5).unwrap().run_with_residual(view(input), view(residual), output, context);
        assert_eq!(values == [MARKER; 64], result.is_err());
        result
    };
    let (input, output, plenty) = ([1, 1, 6, 1], [1, 1, 2, 1], 4 << 20);
    run(layer, input, output, output, plenty).unwrap();
    refused(
        run(layer, [1, 1, 2, 1], output, output, plenty),
        "width is 5 with dilation, but the padded input's is only 2",
    );
    refused(
        run(layer, [1, 1, 6, 2], output, output, plenty),
        "the input's channel count is 2, but must be 1",
    );
    refused(
        run(layer, input, [1, 2, 1, 1], output, plenty),
        "output has shape [1, 2, 1, 1], but must have shape [1, 1, 2, 1]",
    );
    refused(run(layer, input, output, input, plenty), "the residual has shape [1, 1, 6, 1]");
    refused(
        run(layer, input, output, output, 10),
        "the workspace's length is 10, but must be at least",
    );
    let mirrored = layer.pad_mode(PadMode::Reflect).padding(Padding::Explicit([0, 6, 0, 0]));
    refused(
        run(mirrored, input, output, output, plenty),
        "reflect padding is 6 on axis 2, but must be less than its length 6",
    );
}

#[test]
fn bad_pools_and_batch_norms() {
    let input = Tensor::nhwc(&[0.0; 4], [1, 2, 2, 1]).unwrap();
    refused(Pool2d::max(Window::new([3, 1])).run(input), "the kernel's height is 3");
    refused(
        Pool2d::average(Window::new([1, 1]).stride([0, 1])).run(input),
        "the vertical stride is 0",
    );
    refused(Pool2d::global_average().output_shape([1, 0, 1, 1]), "the height is 0");

    let fold = |mean: &[f32], variance: &[f32], weights: &[f32]| {
        BatchNorm::new(&[1.0; 2], &[0.0; 2], mean, variance, 0.0).fold(
            &Conv2d::builder([1, 1], 2, 2),
            Weights::oihw(weights),
            None,
        )
    };
    refused(fold(&[0.0], &[1.0; 2], &[1.0; 4]), "mean has length 1, but must have length 2");
    refused(fold(&[0.0, f32::NAN], &[1.0; 2], &[1.0; 4]), "mean[1] is NaN");
    refused(fold(&[0.0; 2], &[1.0, 0.0], &[1.0; 4]), "variance[1] + epsilon is 0");
    refused(
        fold(&[0.0; 2], &[1.0; 2], &[1.0; 3]),
        "the weight array has length 3, but must have length 4",
    );
}

#[test]
fn an_absent_back_end_lists_those_present() {
    let present = Backend::available().map(Backend::name).collect::<Vec<_>>().join(", ");
    assert!(present.ends_with("portable"));
    let foreign = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
    for name in Backend::unavailable().chain([foreign, ""]) {
        refused(
            Backend::by_name(name),
            &format!("`{name}` is not available; this CPU has {present}"),
        );
    }
}
