//! Layers so narrow that their vectors run across pixels.

use isolane::{Activation, Backend, Conv2d, PadMode, Padding, Tensor, Weights, f16};
use proptest::prelude::*;

use crate::backends::tested;
use crate::case::{Case, seeded};
use crate::layouts::{check, forms};
use crate::narrow::{check_f16, check_int8};
use crate::properties::any_cases;

/// Those whose vectors have enough lanes to leave some idle.
fn wide() -> impl Iterator<Item = Backend> {
    tested().filter(|backend| backend.name() != "portable")
}

fn assert_planar(case: &Case) {
    let data = case.data();
    for backend in wide() {
        let explanation =
            case.plan(&data, backend).explain(Tensor::nhwc(&data.input, case.input).unwrap());
        assert!(explanation.unwrap().contains("route: planar"), "{case:?} on {backend}");
    }
}

fn transposed(input: [usize; 4], kernel: [usize; 2], stride: [usize; 2], outputs: usize) -> Case {
    Case { stride, transposed: Some([0, 0]), ..Case::dense(input, kernel, outputs) }
}

/// Groups of up to three channels, most of which take this route.
fn cases() -> impl Strategy<Value = Case> {
    let narrow = |(case, [inputs, outputs, groups], is_transposed): (Case, [usize; 3], bool)| {
        let [batch, height, width, _] = case.input;
        let case = Case {
            input: [batch, height, width, inputs * groups],
            outputs: outputs * groups,
            groups,
            ..case
        };
        match is_transposed {
            true => Case {
                transposed: Some([1, 0]),
                dilation: [1, 1],
                pad_mode: PadMode::Constant,
                pad_value: 0.0,
                ..case
            },
            false => case,
        }
    };
    let cases = (any_cases(), [1..4_usize, 1..4_usize, 1..4_usize], any::<bool>()).prop_map(narrow);
    cases.prop_filter("the window must fit", |case| case.output_shape().is_ok())
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn every_layout_and_type_equals_the_reference(
        case in cases(),
        forms in [forms(), forms()],
        planar_output in any::<bool>(),
    ) {
        case.check();
        check(case, forms.each_ref(), planar_output);
        check_f16(case, tested(), f16::from_f32);
        check_int8::<u8, i8, u8>(case, tested());
    }
}

/// The phases of a transposed layer make up the rows of a tile.
#[test]
fn tiles_of_every_size() {
    for stride in 2..=13 {
        let padding = Padding::Explicit([0, stride as isize / 2, 0, 1]);
        let case = transposed([1, 1, 57 + stride, 3], [1, 5 * stride + stride % 3], [1, stride], 1);
        let case = Case { padding, seed: stride as u64, ..case };
        assert_planar(&case);
        case.check();
    }
}

#[test]
fn several_pieces_and_threads() {
    for case in [
        Case::dense([1, 1, 2500, 8], [1, 7], 1).same(),
        Case { dilation: [2, 3], ..Case::dense([2, 50, 61, 4], [5, 5], 1).same() },
        Case { stride: [2, 2], ..Case::dense([1, 90, 101, 1], [7, 7], 1).same() },
        Case { groups: 3, ..transposed([2, 30, 41, 6], [5, 7], [2, 3], 3).same() },
    ] {
        let case = Case { threads: 5, residual: true, activation: Activation::HardSwish, ..case };
        assert_planar(&case);
        case.check();
    }
}

/// An inverse short-time Fourier transform, whose phases have one output each.
#[test]
fn memory_follows_the_weights() {
    let weights = vec![0.5; 258 * 256];
    for backend in wide() {
        let layer = Conv2d::builder([1, 256], 258, 1).stride([1, 64]).transposed([0, 0]);
        let conv = layer.backend(backend).plan(Weights::hwio(&weights), None).unwrap();
        let bytes = size_of_val(&weights[..]);
        assert!(conv.saved_len() < bytes + bytes / 8, "{backend}");
        assert!(conv.workspace_size(1) < 2 * bytes, "{backend}");
    }
}
