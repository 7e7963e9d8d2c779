//! Pooling, against known values and the reference.

use isolane::{
    Context, Element, PadMode, Padding, Pool2d, Tensor, TensorMut, Window, f16, reference,
};
use proptest::prelude::*;

use crate::case::{InTurn, MARKER, assert_same_bits, noise, seeded, spread};
use crate::guarded::{Edge, Guarded};
use crate::properties::cases;

fn check(pool: Pool2d, values: &[f32], shape: [usize; 4], gap: usize) -> Vec<f32> {
    let expected = reference::pool2d(&pool, Tensor::nhwc(values, shape).unwrap()).unwrap();
    let (channels, edge) = (shape[3], if gap == 0 { Edge::End } else { Edge::Start });
    let input = Guarded::new(&spread(values, channels, gap), edge);
    for backend in crate::backends::tested() {
        let mut got =
            Guarded::new(&spread(&vec![MARKER; expected.data().len()], channels, gap), edge);
        let input = Tensor::nhwc_strided(&input, shape, channels + gap).unwrap();
        let output = TensorMut::nhwc_strided(&mut got, expected.shape(), channels + gap).unwrap();
        pool.backend(backend)
            .run_into(input, output, &mut Context::new().threads(&InTurn(7)))
            .unwrap();
        assert_same_bits(&got, &spread(expected.data(), channels, gap), &(backend, pool, shape));
    }
    expected.data().to_vec()
}

/// As [`check`], for the narrow types. Results are compared as printed, so that every NaN is alike.
fn check_narrow<T: Element>(pool: Pool2d, values: &[T], shape: [usize; 4]) -> Vec<T> {
    let input = Guarded::new(values, Edge::End);
    let input = Tensor::nhwc(&input, shape).unwrap();
    let expected = reference::pool2d(&pool, input).unwrap();
    for backend in crate::backends::tested() {
        let mut got = Guarded::new(&vec![values[0]; expected.data().len()], Edge::End);
        let output = TensorMut::nhwc(&mut got, expected.shape()).unwrap();
        pool.backend(backend)
            .run_into(input, output, &mut Context::new().threads(&InTurn(7)))
            .unwrap();
        assert_eq!(
            format!("{:?}", &got[..]),
            format!("{:?}", expected.data()),
            "{backend:?}, {pool:?}"
        );
    }
    expected.data().to_vec()
}

#[test]
fn integers_round_to_even_about_their_zero_point() {
    let (window, shape) =
        (Window::new([1, 2]).padding(Padding::Explicit([0, 2, 0, 1])), [1, 1, 2, 1]);
    let unsigned = |pool: Pool2d| check_narrow(pool.zero_point(5), &[0_u8, 255], shape);
    assert_eq!(unsigned(Pool2d::max(window)), [0, 0, 255, 255]);
    assert_eq!(unsigned(Pool2d::average(window)), [5, 0, 127, 255]);
    assert_eq!(unsigned(Pool2d::average_with_padding(window)), [5, 3, 127, 130]);
    let signed = |pool: Pool2d| check_narrow(pool.zero_point(-4), &[-128_i8, 127], shape);
    assert_eq!(signed(Pool2d::max(window)), [-128, -128, 127, 127]);
    assert_eq!(signed(Pool2d::average(window)), [-4, -128, 0, 127]);
    assert_eq!(signed(Pool2d::average_with_padding(window)), [-4, -66, 0, 62]);
}

#[test]
fn an_integer_sum_that_rounds_upwards_saturates() {
    let shape = [1, 400, 400, 1];
    assert_eq!(check_narrow(Pool2d::global_average(), &vec![255_u8; 160_000], shape), [255]);
}

#[test]
fn halves_are_summed_in_f32() {
    let got = check_narrow(Pool2d::global_average(), &[f16::MAX; 4], [1, 2, 2, 1]);
    assert_eq!(got, [f16::MAX]);
    let tiny = [0x8001, 0, 0].map(f16::from_bits);
    assert_eq!(check_narrow(Pool2d::global_average(), &tiny, [1, 1, 3, 1])[0].to_bits(), 0);
}

#[test]
fn narrow_types_equal_the_reference_for_every_tail() {
    let window = Window::new([2, 3]).stride([2, 2]).padding(Padding::Explicit([2, 1, 0, 1]));
    for channels in (1..=17).chain([73, 147]) {
        let (shape, values) = ([2, 3, 3, channels], noise(18 * channels, 5));
        let halves: Vec<_> = values.iter().map(|&value| f16::from_f32(value)).collect();
        let unsigned: Vec<_> = values.iter().map(|value| value.to_bits() as u8).collect();
        let signed: Vec<_> = unsigned.iter().map(|byte| byte.cast_signed()).collect();
        for pool in [Pool2d::max, Pool2d::average, Pool2d::average_with_padding] {
            check_narrow(pool(window), &halves, shape);
            check_narrow(pool(window).zero_point(201), &unsigned, shape);
            check_narrow(pool(window).zero_point(-77), &signed, shape);
        }
    }
}

#[test]
fn a_wrong_type_or_zero_point_is_refused() {
    fn refusal<T: Element>(zero_point: i32, value: T) -> String {
        let pool = Pool2d::global_average().zero_point(zero_point);
        pool.run(Tensor::nhwc(&[value], [1; 4]).unwrap()).unwrap_err().to_string()
    }
    assert_eq!(refusal(-1, 0_u8), "the zero point is -1, but must lie in 0..=255");
    assert_eq!(refusal(1, 0_f32), "the zero point is 1, but must lie in 0..=0");
    assert!(refusal(0, 0_i32).starts_with("the tensor's type is i32"));
}

#[test]
fn padding_is_left_out_unless_asked_for() {
    let window = Window::new([1, 2]).padding(Padding::Explicit([0, 2, 0, 1]));
    let pool = |pool: fn(Window) -> Pool2d, expected: [f32; 4]| {
        assert_same_bits(&check(pool(window), &[-2.0, -6.0], [1, 1, 2, 1], 0), &expected, &window);
    };
    pool(Pool2d::max, [f32::NEG_INFINITY, -2.0, -2.0, -6.0]);
    pool(Pool2d::average, [f32::NAN, -2.0, -4.0, -6.0]);
    pool(Pool2d::average_with_padding, [0.0, -1.0, -4.0, -3.0]);
}

#[test]
fn nan_wins_and_zero_is_positive_in_every_lane() {
    let pairs = [
        ([f32::NAN, 1.0], f32::NAN),
        ([1.0, -f32::NAN], f32::NAN),
        ([-0.0, -1.0], 0.0),
        ([0.0, -0.0], 0.0),
    ];
    for (channels, (pair, expected)) in
        (1..=17).chain([73]).flat_map(|channels| pairs.map(|pair| (channels, pair)))
    {
        let input = pair.map(|value| vec![value; channels]).concat();
        let got = check(Pool2d::max(Window::new([2, 1])), &input, [1, 2, 1, channels], 0);
        assert_same_bits(&got, &vec![expected; channels], &pair);
    }
}

#[test]
fn a_global_average_sums_in_order_for_every_channel_count() {
    assert_eq!(
        check(Pool2d::global_average(), &[16777216.0, 1.0, -16777216.0, 2.0], [1, 2, 2, 1], 0),
        [0.5]
    );
    for channels in 1..=140 {
        check(
            Pool2d::global_average(),
            &noise(12 * channels, 3),
            [2, 2, 3, channels],
            channels % 2,
        );
    }
}

#[test]
fn threads_change_nothing() {
    let shape = [1, 33, 31, 150];
    let values = noise(shape.iter().product(), 4);
    check(
        Pool2d::max(Window::new([3, 3]).stride([2, 2]).padding(Padding::Same)),
        &values,
        shape,
        0,
    );
    check(Pool2d::global_average(), &values.repeat(2), [1, 66, 31, 150], 1);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_back_end_equals_the_reference(case in cases()) {
        prop_assume!(case.pad_mode == PadMode::Constant);
        let window = Window::new(case.kernel).stride(case.stride).dilation(case.dilation).padding(case.padding);
        for pool in [Pool2d::max, Pool2d::average, Pool2d::average_with_padding] {
            check(pool(window), &case.data().input, case.input, case.gaps[0]);
        }
    }
}
