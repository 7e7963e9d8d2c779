//! The GEMM driver's shortcuts, at sizes that reach them.

use isolane::{Activation, PadMode, Padding, Tensor, f16};

use crate::backends::tested;
use crate::case::Case;
use crate::narrow::{check_f16, check_int8};

#[test]
fn a_single_row_takes_several_panels_at_once() {
    for (seed, outputs) in (0..).zip([63, 64, 65, 72, 80, 129, 256, 257, 330, 530]) {
        let case =
            Case { seed, residual: seed % 2 == 0, ..Case::dense([1, 2, 3, 5], [2, 3], outputs) };
        case.check();
        Case { groups: 2, ..Case::dense([1, 1, 1, 6], [3, 1], 2 * outputs).same() }.check();
        check_f16(case, tested(), f16::from_f32);
    }
}

#[test]
fn unpadded_blocks_share_a_table() {
    for (seed, case) in (0..).zip([
        Case::dense([2, 41, 29, 3], [3, 3], 5),
        Case::dense([1, 3, 1300, 2], [2, 5], 3),
        Case { stride: [2, 3], gaps: [1, 0, 0], ..Case::dense([3, 50, 61, 4], [2, 2], 3) },
        Case { groups: 2, dilation: [2, 2], ..Case::dense([40, 9, 11, 4], [3, 2], 6) },
        Case {
            padding: Padding::Explicit([-1, -2, 0, -1]),
            ..Case::dense([2, 30, 30, 2], [1, 1], 9)
        },
    ]) {
        let case = case.across_channels();
        // Few channels are copied first, unless a kernel row is already one run.
        Case { seed, ..case }.check_route(if seed == 2 { "padded copy" } else { "share a table" });
        check_int8::<u8, u8, i8>(Case { seed, ..case }, tested());
    }
}

#[test]
fn first_layers_read_a_padded_input_where_it_lies() {
    let modes = [PadMode::Constant, PadMode::Edge, PadMode::Reflect].into_iter().cycle();
    let stem = Case::dense([2, 90, 47, 3], [3, 3], 16).same();
    let cases = [
        stem,
        Case { stride: [2, 2], residual: true, activation: Activation::HardSwish, ..stem },
        Case { stride: [2, 2], threads: 3, gaps: [0, 1, 2], residual: true, ..stem },
        Case {
            dilation: [2, 1],
            pad_value: 0.5,
            padding: Padding::Explicit([1, 0, -1, 2]),
            ..stem
        },
        Case {
            stride: [6, 6],
            padding: Padding::Explicit([2; 4]),
            ..Case::dense([1, 120, 303, 4], [6, 6], 5)
        },
        Case::dense([1, 60, 40, 4], [1, 3], 17).same(),
    ];
    for (case, pad_mode) in cases.into_iter().zip(modes) {
        let case = Case { pad_mode, ..case }.across_channels();
        let data = case.data();
        // Beside the multiply-adds of `portable`, a copy costs little.
        for backend in tested().filter(|backend| backend.name() != "portable") {
            let input = Tensor::nhwc(&data.input, case.input).unwrap();
            let explanation = case.plan(&data, backend).explain(input).unwrap();
            assert!(explanation.contains("sides are computed again"), "{case:?}\n{explanation}");
        }
        case.check_with(&data);
        check_int8::<u8, u8, i8>(case, tested());
    }
}

#[test]
fn taps_that_read_only_padding_are_skipped() {
    let case = Case { dilation: [7, 9], ..Case::dense([1, 9, 23, 17], [3, 3], 35).same() };
    case.check_route("padding: skipped");
    Case { pad_value: 0.5, ..case }.check_route("padding: read in place");
}

/// Lines of every width, which are the first one shifted, in the leaner loop of each main tile.
#[test]
fn unpadded_windows_share_their_pointers() {
    for (inputs, outputs) in (1..=7).zip([16, 24, 32, 48, 64, 72, 128]) {
        let case = Case { stride: [2, 2], ..Case::dense([1, 5, 51, inputs], [3, 3], outputs) }
            .across_channels();
        case.check_route("none, so blocks share a table");
        crate::narrow::check_f16(case, crate::backends::tested(), isolane::f16::from_f32);
        crate::narrow::check_int8::<u8, u8, i8>(case, crate::backends::tested());
    }
}

#[test]
fn bytes_are_read_in_place_if_they_start_on_a_word() {
    use isolane::{Conv2d, Quantization, Weights, reference};

    let layer = Conv2d::builder([3, 3], 64, 32).stride([2, 2]).padding(Padding::Same);
    let weights = Vec::from_iter((0..9 * 64 * 32).map(|index| (index * 37) as i8));
    let (weights, quantization) =
        (Weights::hwio(&weights), Quantization::scaled(&[2e-4]).input_zero_point(9));
    let words = Vec::from_iter((0..=30 * 16_u32).map(|index| index.wrapping_mul(0x9e37_79b9)));
    for (backend, kernels) in crate::kernels::tables() {
        let conv: Conv2d<u8> =
            layer.backend(backend).plan_int8(weights, None, &quantization).unwrap();
        for offset in 0..4 {
            let input =
                Tensor::nhwc(&bytemuck::cast_slice(&words)[offset..][..30 * 64], [1, 5, 6, 64])
                    .unwrap();
            let expected =
                reference::conv2d_int8::<u8, u8>(&layer, weights, None, &quantization, input, None);
            assert_eq!(conv.run(input).unwrap().data(), expected.unwrap().data(), "{backend}");
            // A matrix unit reads padded windows from a copy.
            let is_in_place = offset == 0
                && kernels.int8_gemms[0].operands.byte_offset() == Some(0)
                && !conv.kernel_name().contains("quads_matrix");
            assert_eq!(
                conv.explain(input).unwrap().contains("GEMM in place"),
                is_in_place,
                "{backend}"
            );
        }
    }
}
