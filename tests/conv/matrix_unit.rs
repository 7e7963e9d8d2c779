//! int8 on a matrix unit: `avx512-amx`, and under AddressSanitizer its model in software.

use isolane::{Activation, Backend, ByteElement, Conv2d, IntegerElement, Quantization, Weights};

use crate::case::Case;
use crate::kernels::tables;
use crate::narrow::check_int8;

fn with_a_unit() -> impl Iterator<Item = Backend> {
    let has_one = tables().filter(|(_, kernels)| {
        kernels.int8_gemms[0].gemm.widths().any(|kernels| kernels.is_matrix_unit())
    });
    has_one.map(|(backend, _)| backend)
}

fn is_on_the_unit(case: Case, backend: Backend) -> bool {
    let taps = case.kernel[0] * case.kernel[1];
    let weights = vec![1_i8; taps * case.input[3] / case.groups * case.outputs];
    let (weights, quantization) = (Weights::hwio(&weights), Quantization::scaled(&[1.0]));
    let conv: Conv2d<u8> = case
        .layer()
        .activation(Activation::None)
        .backend(backend)
        .plan_int8(weights, None, &quantization)
        .unwrap();
    conv.kernel_name().contains("matrix_gemm")
}

/// The seed must give the weights no zero points.
fn check_as<In: ByteElement, Out: IntegerElement>(case: Case) {
    for backend in with_a_unit() {
        assert!(is_on_the_unit(case, backend), "{case:?}");
        check_int8::<In, Out, i8>(case, [backend].into_iter());
    }
}

/// With each kind of epilogue.
fn check(case: Case) {
    check_as::<u8, u8>(Case { seed: 1, ..case });
    check_as::<u8, u8>(Case { seed: 2, residual: true, ..case });
    check_as::<i8, i8>(Case { seed: 5, activation: Activation::Silu, ..case });
    check_as::<u8, i32>(Case { seed: 10, ..case });
}

#[test]
fn bands_of_every_height_meet_panels_of_every_width() {
    for rows in 1..=67 {
        check(Case::dense([1, 1, rows, 128], [1, 1], 15 + rows * 7 % 90));
    }
}

#[test]
fn sums_end_anywhere_in_a_chunk() {
    for inputs in (61..200).step_by(5) {
        check(Case::dense([1, 3, 13, inputs], [1, 1], 40));
    }
}

#[test]
fn uneven_rows_are_read_in_runs_or_gathered() {
    for (width, inputs) in [(3, 64), (7, 20), (14, 64), (17, 32), (35, 128), (40, 68)] {
        let case = Case::dense([2, 5, width, inputs], [3, 3], 48).same();
        check(case);
        check(Case { stride: [2, 2], ..case });
        check(Case { dilation: [2, 3], threads: 3, ..case });
    }
    check(Case { groups: 3, ..Case::dense([1, 6, 19, 192], [2, 3], 96).same() });
}

#[test]
fn large_layers_take_long_sweeps_and_several_blocks_and_tables() {
    check_as::<u8, u8>(Case::dense([1, 1, 35, 1040], [1, 1], 1030));
    check_as::<u8, u8>(Case::dense([1, 70, 61, 48], [1, 1], 17));
    check(Case { groups: 2, ..Case::dense([1, 6, 25, 128], [6, 7], 34) });
}

#[test]
fn a_single_row_is_left_to_the_vectors() {
    for backend in with_a_unit() {
        assert!(!is_on_the_unit(
            Case { size_hint: Some([1, 1]), ..Case::dense([1, 1, 1, 64], [1, 1], 32) },
            backend
        ));
    }
}
