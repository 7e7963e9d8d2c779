//! A caller's flush-to-zero and rounding mode change nothing, and are given back.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::arch::asm;
use std::hint::black_box;

use isolane::{
    Backend, BatchNorm, Context, Conv2d, Pool2d, Tensor, TensorBuf, ThreadPool, Weights, Window,
};

use crate::case::{Case, Data, assert_same_bits};
use crate::threads::Spawner;

/// Flush-to-zero, denormals-are-zero and rounding towards zero, with no exception raised yet.
const ODD: u64 = if cfg!(target_arch = "x86_64") { 0xffc0 } else { 0x1c0_0000 };

/// Sets the controls, and returns the old ones. On x86 they include the status flags.
fn swap_controls(new: u64) -> u64 {
    let mut old = 0;
    // SAFETY: `with_odd_controls` runs only opaque calls between two swaps.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new);
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, fpcr", "msr fpcr, {}", inout(reg) old, in(reg) new);
    }
    old
}

fn with_odd_controls<R>(mut work: impl FnMut() -> R) -> R {
    let old = swap_controls(ODD);
    let result = black_box(&mut work as &mut dyn FnMut() -> R)();
    assert_eq!(swap_controls(old), ODD, "the thread did not get its flags back");
    result
}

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
fn the_odd_controls_take_effect() {
    let old = swap_controls(ODD);
    let product =
        black_box(&(|| black_box(1e-20_f32) * black_box(1e-20_f32)) as &dyn Fn() -> f32)();
    swap_controls(old);
    assert_eq!(product.to_bits(), 0);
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
