//! A caller's flush-to-zero and rounding mode change nothing, and are given back.

use isolane::{
    Backend, BatchNorm, Context, Conv2d, Pool2d, Tensor, TensorBuf, ThreadPool, Weights, Window,
};

use crate::case::{Case, Data, assert_same_bits};
use crate::controls::with_odd_controls;
use crate::threads::Spawner;

struct OddWorkers;

impl ThreadPool for OddWorkers {
    fn threads(&self) -> usize {
        3
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        Spawner(3).run(workers, &|index| with_odd_controls(|| work(index)));
    }
}

#[test]
fn convolution_ignores_the_callers_controls() {
    for case in
        [Case::dense([1, 12, 12, 20], [3, 3], 40), Case::depthwise([1, 24, 24, 110], [3, 3])]
    {
        let tiny = |values: Vec<f32>| values.iter().map(|value| value * 1e-20).collect();
        let Data { input, weights, .. } = case.data();
        let data = Data { input: tiny(input), weights: tiny(weights), bias: None, residual: None };
        let (input, expected) =
            (Tensor::nhwc(&data.input, case.input).unwrap(), case.reference(&data));
        assert!(expected.data().iter().any(|value| value.is_subnormal()));
        for backend in Backend::available() {
            let conv = with_odd_controls(|| case.plan(&data, backend));
            assert_same_bits(
                with_odd_controls(|| conv.run(input).unwrap()).data(),
                expected.data(),
                &backend,
            );
            let mut output = TensorBuf::zeros(expected.shape()).unwrap();
            conv.run_into(input, output.view_mut(), &mut Context::new().threads(&OddWorkers))
                .unwrap();
            assert_same_bits(output.data(), expected.data(), &backend);
        }
    }
}

#[test]
fn pooling_and_folding_ignore_them_too() {
    let input = Tensor::nhwc(&[1e-40, 2e-40, 1e-41], [1, 1, 3, 1]).unwrap();
    for pool in [Pool2d::global_average(), Pool2d::max(Window::new([1, 3]))] {
        let (odd, plain) =
            (with_odd_controls(|| pool.run(input).unwrap()), pool.run(input).unwrap());
        assert_same_bits(odd.data(), plain.data(), &pool);
    }
    let norm = BatchNorm::new(&[1e-20], &[0.1], &[0.7], &[3.0], 1e-5);
    let layer = Conv2d::builder([1, 1], 1, 1);
    let fold = || norm.fold(&layer, Weights::hwio(&[1e-20]), None).unwrap();
    assert_eq!(with_odd_controls(fold), fold());
}

#[test]
fn a_dynamic_layer_ignores_them_too() {
    let (weights, input) = ([3_i8], [107_u8; 64]);
    let input = Tensor::nhwc(&input, [1, 8, 8, 1]).unwrap();
    let expected = [300.0 * (1e-22_f32 * 1e-20); 64];
    assert!(expected[0].is_subnormal());
    for backend in Backend::available() {
        let layer = Conv2d::builder([1, 1], 1, 1).backend(backend);
        let mut output = TensorBuf::zeros(input.shape()).unwrap();
        with_odd_controls(|| {
            let conv = layer.plan_dynamic(Weights::hwio(&weights), (&[1e-20], &[0]), None).unwrap();
            conv.run_into(input, (1e-22, 7), &mut output, &mut Context::new().threads(&OddWorkers))
        })
        .unwrap();
        assert_same_bits(output.data(), &expected, &backend);
    }
}
