//! Depthwise layers from NCHW to NCHW, which are computed a channel at a time.

use isolane::{Activation, Padding};

use crate::case::Case;
use crate::layouts::{Form, check};
use crate::narrow::check_f16;

fn check_planes(case: Case) {
    check(case.across_channels(), [&Form::Nchw; 2], true);
}

#[test]
fn tiles_of_every_size_with_every_tail() {
    for size in [3, 5, 7] {
        for width in 2..=35 {
            let case = Case::depthwise([1, 1 + (width + size) % 9, width, 3], [size; 2]).same();
            check_planes(Case { residual: width % 2 == 0, activation: Activation::Relu6, ..case });
        }
    }
}

#[test]
fn padding_of_any_value_and_width() {
    let case = Case { pad_value: -1.5, ..Case::depthwise([2, 6, 19, 2], [3, 3]) };
    for pads in [[0; 4], [2, 0, 0, 2], [-1, -2, 1, 0], [40, 1, 1, 1], [0, 150, 3, 140]] {
        check_planes(Case { padding: Padding::Explicit(pads), ..case });
    }
}

#[test]
fn large_planes_are_cut_into_blocks() {
    for (activation, threads) in
        [(Activation::None, 1), (Activation::HardSwish, 1), (Activation::Silu, 3)]
    {
        for input in [[1, 33, 131, 9], [2, 61, 20, 35], [1, 1, 700, 2]] {
            let case = Case::depthwise(input, [3, 3]).same();
            check_planes(Case { activation, threads, residual: threads > 1, ..case });
        }
    }
}

#[test]
fn f16_weights_are_widened() {
    // This seed picks NCHW.
    let case = Case { seed: 3, ..Case::depthwise([1, 9, 21, 5], [5, 5]).same().across_channels() };
    check_f16(case, crate::backends::tested(), |value| value);
}
