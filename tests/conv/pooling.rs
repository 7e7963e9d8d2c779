//! Pooling, against known values and the reference.

use isolane::{Context, PadMode, Padding, Pool2d, Tensor, TensorMut, Window, reference};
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
