//! Seeded property tests over shapes.

use isolane::{Activation, Algorithm, PadMode, Padding, WeightLayout};
use proptest::prelude::*;
use proptest::sample::select;

use crate::case::{Case, assert_same_bits, noise, seeded};

fn padding() -> impl Strategy<Value = Padding> {
    prop_oneof![
        1 => Just(Padding::Valid),
        2 => Just(Padding::Same),
        4 => prop::array::uniform4(-2_isize..5).prop_map(Padding::Explicit),
    ]
}

/// Groups, and input and output channels in each: dense, grouped and depthwise.
fn channels() -> impl Strategy<Value = (usize, usize, usize)> {
    prop_oneof![
        (Just(1), 1..20_usize, 1..36_usize),
        (2..5_usize, 2..6_usize, 1..12_usize),
        (2..36_usize, Just(1), Just(1)),
        (2..12_usize, Just(1), 2..5_usize),
    ]
}

pub(crate) fn cases() -> impl Strategy<Value = Case> {
    any_cases().prop_filter("the window must fit", |case| case.output_shape().is_ok())
}

pub(crate) fn any_cases() -> impl Strategy<Value = Case> {
    let pair = |values: &'static [usize]| [select(values), select(values)];
    let window = (
        pair(&[1, 1, 2, 3, 3, 3, 4, 5, 7]),
        pair(&[1, 1, 1, 2, 2, 3, 4]),
        pair(&[1, 1, 1, 2, 3, 4]),
        padding(),
    );
    let modes = [
        (PadMode::Constant, 0.0),
        (PadMode::Constant, 0.0),
        (PadMode::Constant, 0.7),
        (PadMode::Edge, 0.0),
        (PadMode::Reflect, 0.0),
    ];
    let options = (
        select(modes.to_vec()),
        select(
            &[WeightLayout::Hwio, WeightLayout::Oihw, WeightLayout::Ohwi, WeightLayout::Iohw][..],
        ),
        select(
            &[Activation::None, Activation::Relu, Activation::Relu6, Activation::Clamp(-0.5, 0.25)]
                [..],
        ),
        any::<[bool; 2]>(),
        prop::array::uniform3(select(&[0_usize, 0, 1, 5][..])),
    );
    ((1..3_usize, 1..10_usize, 1..14_usize), channels(), window, options, 0..1000_u64).prop_map(
        |((batch, height, width), (groups, inputs, outputs), window, options, seed)| {
            let (kernel, stride, dilation, padding) = window;
            let ((pad_mode, pad_value), layout, activation, [bias, residual], gaps) = options;
            let (input, outputs, threads) =
                ([batch, height, width, groups * inputs], groups * outputs, 1);
            Case {
                size_hint: None,
                input,
                outputs,
                groups,
                kernel,
                stride,
                dilation,
                padding,
                pad_mode,
                pad_value,
                transposed: None,
                layout,
                activation,
                algorithm: Algorithm::Direct,
                bias,
                residual,
                gaps,
                threads,
                seed,
            }
        },
    )
}

/// Strides, dilations and pads near the limits of `usize`. Most are refused, which must not panic;
/// these are the ones that leave a small output.
pub(crate) fn extreme_cases() -> impl Strategy<Value = Case> {
    const HALF: usize = isize::MAX as usize;
    let size = || {
        select(
            &[
                1,
                1,
                2,
                3,
                HALF >> (usize::BITS / 2),
                HALF / 8,
                HALF / 4,
                HALF / 3,
                HALF / 2,
                HALF,
                usize::MAX,
            ][..],
        )
    };
    let pad = || {
        (select(&[0, 0, 0, 1, 2, HALF / 8, HALF / 4, HALF / 2, HALF][..]), select(&[1, 1, -1][..]))
    };
    let pads = [pad(), pad(), pad(), pad()]
        .prop_map(|pads| Padding::Explicit(pads.map(|(pad, sign)| pad as isize * sign)));
    let window =
        ([size(), size()], [size(), size()], prop_oneof![pads, Just(Padding::Same)], any::<bool>());
    let with_window = |(case, (stride, dilation, padding, transposed)): (Case, (_, _, _, bool))| {
        let case =
            Case { kernel: case.kernel.map(|taps| taps.min(3)), stride, dilation, padding, ..case };
        let input = [case.input[0], case.input[1] % 2 + 1, case.input[2] % 3 + 1, case.input[3]];
        match transposed {
            true => Case {
                input,
                transposed: Some([0, 1]),
                pad_mode: PadMode::Constant,
                pad_value: 0.0,
                ..case
            },
            false => Case { input, ..case },
        }
    };
    let is_small =
        |case: &Case| case.output_shape().is_ok_and(|[_, height, width, _]| height * width < 200);
    (any_cases(), window).prop_map(with_window).prop_filter("the output must be small", is_small)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_back_end_equals_the_reference(case in cases()) {
        case.check();
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn special_values_land_in_the_same_places(case in cases()) {
        let specials = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1e-42, -1e-45, f32::MAX];
        let mut data = case.data();
        let dice = noise(data.input.len(), case.seed + 9);
        for (value, die) in data.input.iter_mut().zip(dice) {
            // Sums of subnormals, with an occasional special value.
            *value = specials.get(die.to_bits() as usize % 128).copied().unwrap_or(*value * 1e-38);
        }
        data.bias = None;
        case.check_with(&data);
    }

    #[test]
    fn an_image_does_not_depend_on_its_batch(case in cases()) {
        let [_, height, width, channels] = case.input;
        let single = Case { input: [1, height, width, channels], residual: false, ..case };
        let mut data = single.data();
        let alone = single.check_with(&data);
        data.input = [noise(data.input.len(), 77), data.input].concat();
        let both = Case { input: [2, height, width, channels], ..single }.check_with(&data);
        assert_same_bits(&both[alone.len()..], &alone, &case);
    }
}
