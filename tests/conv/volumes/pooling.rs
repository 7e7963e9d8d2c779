//! Pooling in three dimensions.

use isolane::{Context, Depth, Element, Pool2d, Tensor, Volume, VolumeBuf, Window, f16, reference};
use proptest::prelude::*;
use proptest::sample::select;

use super::layer::Pads;
use crate::backends::tested;
use crate::case::{InTurn, noise, seeded};
use crate::guarded::{Edge, Guarded};

fn check<T: Element>((pool, depth): (Pool2d, Depth), shape: [usize; 5], convert: fn(f32) -> T) {
    let values: Vec<T> = noise(shape.iter().product(), 1).into_iter().map(convert).collect();
    let values = Guarded::new(&values, Edge::End);
    let input = Volume::ndhwc(&values, shape).unwrap();
    let expected = reference::pool3d(&pool.with_depth(depth), input).unwrap();
    for (backend, threads) in tested().flat_map(|backend| [(backend, 1), (backend, 3)]) {
        let (turns, mut output) = (InTurn(threads), VolumeBuf::zeros(expected.shape()).unwrap());
        let pool = pool.backend(backend).with_depth(depth);
        pool.run_into(input, &mut output, &mut Context::new().threads(&turns)).unwrap();
        // As text, every NaN is alike and the zeros differ.
        let [got, needed] = [&output, &expected].map(|it| format!("{:?}", it.data()));
        assert!(got == needed, "{pool:?} differs on {shape:?}");
    }
}

fn check_every_type((pool, depth): (Pool2d, Depth), shape: [usize; 5]) {
    check((pool, depth), shape, |value| value);
    check((pool, depth), shape, f16::from_f32);
    check((pool.zero_point(7), depth), shape, |value| value.to_bits() as u8);
    check((pool.tensorflow_lite_rounding(), depth), shape, |value| value.to_bits() as i8);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn pools_equal_the_reference(
        kind in select(&[Pool2d::max, Pool2d::average, Pool2d::average_with_padding][..]),
        [kernel, stride, dilation] in [3_usize, 3, 2].map(|most| [1..=most, 1..=most, 1..=most]),
        pads in prop_oneof![Just(Pads::Same), [const { -1..3_isize }; 6].prop_map(Pads::Explicit)],
        ceil_mode: bool,
        shape in (1..3_usize, 2..6_usize, 2..5_usize, 3..14_usize, select(&[1_usize, 3, 19])),
    ) {
        let (depth, padding) = pads.split(Depth::new(kernel[0]).stride(stride[0]).dilation(dilation[0]));
        let [kernel, stride, dilation] = [kernel, stride, dilation].map(|all| [all[1], all[2]]);
        let window = Window::new(kernel).stride(stride).dilation(dilation).padding(padding);
        let pool = kind(window).ceil_mode(ceil_mode);
        prop_assume!(pool.with_depth(depth).output_shape(shape.into()).is_ok());
        check_every_type((pool, depth), shape.into());
    }
}

#[test]
fn a_large_window_is_a_long_sum_through_the_depth() {
    let (shape, pool) = ([1, 19, 30, 31, 2], Pool2d::global_average());
    check_every_type((pool, Depth::new(19)), shape);

    let values = noise(shape.iter().product(), 1);
    let whole =
        pool.with_depth(Depth::new(19)).run(Volume::ndhwc(&values, shape).unwrap()).unwrap();
    let flat = pool.run(Tensor::nhwc(&values, [1, 19 * 30, 31, 2]).unwrap()).unwrap();
    assert_eq!(whole.data(), flat.data());
}

#[test]
fn padding_in_depth_counts_only_if_asked() {
    let (input, window) =
        (Volume::ndhwc(&[2.0, 4.0, 9.0], [1, 3, 1, 1, 1]).unwrap(), Window::new([1, 1]));
    let depth = Depth::new(2).stride(2).padding(0, 1);
    let of = |pool: Pool2d, depth| pool.with_depth(depth).run(input).unwrap().data().to_vec();
    assert_eq!(of(Pool2d::max(window), depth), [4.0, 9.0]);
    assert_eq!(of(Pool2d::average(window), depth), [3.0, 9.0]);
    assert_eq!(of(Pool2d::average_with_padding(window), depth), [3.0, 4.5]);
    let overhanging = Pool2d::average_with_padding(window).ceil_mode(true);
    assert_eq!(of(overhanging, depth.padding(0, 0)), [3.0, 9.0]);
}
