//! Every kernel in the tables, at every tail length. The cases are derived from the tables.

use isolane::{Activation, Backend, PadMode, Padding, Quantization, Tensor, Weights, reference};
use isolane_kernels::Kernels;
use isolane_kernels::curve::Curve;
use isolane_kernels::depthwise::{ByteFamily, Depthwise, Ring, Shape};
use isolane_kernels::gemm::Gemm;

use crate::case::Case;
use crate::narrow::{check_f16, check_int8};

pub(crate) fn tables() -> impl Iterator<Item = (Backend, &'static Kernels)> {
    Backend::unavailable().for_each(|name| println!("skipped: this CPU cannot run {name}"));
    Backend::variants()
        .zip(Kernels::variants())
        .filter(|(backend, _)| crate::backends::tested().any(|tested| tested == *backend))
}

/// Runs a case bare against the end of its buffers, and with a full epilogue against their start.
fn check(backend: Backend, case: Case) {
    let full = Case { residual: true, activation: Activation::Clamp(-1.0, 1.5), seed: 2, ..case };
    for case in [Case { bias: false, ..case }, Case { gaps: [case.gaps[0], 1, 3], ..full }] {
        let data = case.data();
        case.check_on(backend, &data, &case.reference(&data));
    }
}

/// Every tile at every width, for words of at most `per_word` channels.
pub(crate) fn gemm_cases(kernels: &Gemm, per_word: usize) -> Vec<Case> {
    let widest = kernels.main_tiles().map(|[_, columns]| columns).max().unwrap();
    let of_width = |columns| {
        // Over the sweep the depth takes every remainder of the unrolled loop.
        let case = move |rows| {
            Case::dense([1, 1, rows, 1 + (rows + columns) % (9 * per_word)], [1, 1], columns)
                .across_channels()
        };
        let tallest = kernels.widths().map(|each| each.main_tile(columns)[0]).max().unwrap();
        (1..=tallest + 1).map(case)
    };
    (1..=2 * widest + 1).flat_map(of_width).collect()
}

/// Every tile, with every tail of channels, and with each kind of border and none.
pub(crate) fn depthwise_cases(kernels: &Depthwise) -> Vec<Case> {
    let mut cases = family_cases(kernels);
    cases.extend(kernels.ring(Ring::GROUP).into_iter().flat_map(ring_cases));
    cases.extend(kernels.byte_families().iter().flat_map(byte_cases));
    let cases: Vec<_> = cases.into_iter().map(Case::across_channels).collect();
    let padded = cases.iter().enumerate().filter_map(|(index, case)| {
        // The sides take turns, and the output keeps its size.
        let [top, left, bottom, right] = [(0, 1), (1, 2), (0, 3), (1, 5)]
            .map(|(axis, period)| (index / period + 1) % (case.kernel[axis] / 2 + 1));
        let [batch, height, width, channels] = case.input;
        let input = [batch, height - top - bottom, width - left - right, channels];
        let padding = Padding::Explicit([top, left, bottom, right].map(usize::cast_signed));
        (!input.contains(&0)).then_some(Case { input, padding, ..*case })
    });
    let padded = padded.enumerate().flat_map(|(index, case)| {
        let can_reflect = (0..2).all(|axis| case.input[1 + axis] > case.kernel[axis] / 2);
        let pad_mode = if can_reflect && index % 7 < 4 { PadMode::Reflect } else { PadMode::Edge };
        // A quarter of them, out of step with the tile sizes, since emulators run this too.
        let has_twin = (index + index / 16) % 4 == 0;
        [case].into_iter().chain(has_twin.then_some(Case { pad_mode, ..case }))
    });
    padded.chain(cases.iter().copied()).collect()
}

/// Odd and even kernels and strides meet the words of a ring in every alignment.
fn ring_cases(ring: &Ring) -> Vec<Case> {
    let case = |index: usize| {
        let (channels, pixels) =
            (Ring::GROUP + index % (Ring::GROUP + 3), 1 + index % (ring.most_pixels() + 4));
        let (kernel, stride) =
            ([1 + index % 6, 1 + index / 6 % 5], [1 + index / 2 % 3, 1 + index / 7 % 4]);
        let (height, width) = (4 * stride[0] + kernel[0], (pixels - 1) * stride[1] + kernel[1]);
        Case { stride, ..Case::depthwise([1, height, width, channels], kernel) }
    };
    // 3x3 kernels may have tiles of their own.
    let square = |index: usize| {
        let (stride, size) = (1 + index % 2, [1 + index / 2 % 3, 1 + index / 6]);
        let [height, width] = size.map(|pixels| (pixels - 1) * stride + 3);
        let channels = Ring::GROUP + index % (Ring::GROUP + 3);
        Case { stride: [stride; 2], ..Case::depthwise([1, height, width, channels], [3, 3]) }
    };
    (0..180).map(case).chain((0..60).map(square)).collect()
}

/// Each tile alone and several together, on an odd and an even number of rows.
fn byte_cases(family: &ByteFamily) -> Vec<Case> {
    let ([size, stride], [_, widest, _]) = (family.window(), family.largest_tile());
    let case = |index: usize| {
        let size_of = |pixels: usize| (pixels - 1) * stride + size;
        let input = [
            1,
            size_of(1 + index % 5),
            size_of(2 + index / 3),
            Ring::GROUP + index % (Ring::GROUP + 3),
        ];
        Case { stride: [stride; 2], ..Case::depthwise(input, [size; 2]) }
    };
    (0..6 * widest).map(case).collect()
}

fn family_cases(kernels: &Depthwise) -> Vec<Case> {
    let (lanes, mut cases) = (kernels.lanes(), Vec::new());
    for family in kernels.families() {
        let [rows, most_pixels, vectors] = family.largest_tile();
        let channel_counts =
            if vectors == 0 { 2..lanes } else { (vectors * lanes).max(2)..2 * vectors * lanes + 2 };
        let sizes = family.width().map_or(vec![2, 4, 9], |width| vec![width]);
        for (index, channels) in channel_counts.enumerate() {
            let (size, stride) = (sizes[index % sizes.len()], family.stride().unwrap_or(3));
            // Each tile alone, then several together.
            for pixels in (family.fewest_pixels()..=most_pixels)
                .chain([most_pixels + family.fewest_pixels(), 3 * most_pixels])
            {
                let (kernel, stride, crowded) = ([size; 2], [stride; 2], vectors > 1);
                let pixels = [rows, pixels];
                let shape = Shape { kernel, stride, pixels, margin: 0, channels, crowded };
                let chosen = kernels.family(shape);
                assert!(std::ptr::eq(chosen, family), "{shape:?} misses {family:?}");
                let [height, width] = shape.pixels.map(|pixels| (pixels - 1) * stride[0] + size);
                let gaps = [if crowded { 512 - channels } else { 0 }, 0, 0];
                cases.push(Case {
                    stride,
                    gaps,
                    ..Case::depthwise([1, height, width, channels], kernel)
                });
            }
        }
    }
    cases
}

#[test]
fn gemm_tiles_of_every_size() {
    for (backend, kernels) in tables() {
        gemm_cases(&kernels.gemm, 1).into_iter().for_each(|case| check(backend, case));
    }
}

#[test]
fn gemm_tiles_resume_a_long_sum() {
    for (backend, kernels) in tables() {
        for [rows, columns] in kernels.gemm.main_tiles() {
            for (rows, columns) in
                (1..=rows).map(|rows| (rows, (columns + 1 - rows.min(columns)).max(1)))
            {
                // Too many runs for one table.
                check(
                    backend,
                    Case {
                        dilation: [1, 2],
                        ..Case::dense([1, 1, rows + 68, 1], [1, 35], columns).across_channels()
                    },
                );
            }
        }
        // Too many steps for one stretch, unless the rows are those of one tile.
        for rows in [2, 9] {
            check(backend, Case::dense([1, 1, rows, 1201], [1, 1], 19));
        }
    }
}

#[test]
fn depthwise_tiles_of_every_size() {
    for (backend, kernels) in tables() {
        depthwise_cases(&kernels.depthwise).into_iter().for_each(|case| check(backend, case));
    }
}

/// Plain bytes have loads and tiles of their own, and clamps are applied as bytes are packed.
#[test]
fn int8_depthwise_with_every_code_and_clamp() {
    for (backend, kernels) in tables() {
        let cases = depthwise_cases(&kernels.int8_depthwise).into_iter();
        // These seeds give the input zero point 0. The second gives the weights theirs.
        for (case, seed) in cases.zip([22, 42, 58].into_iter().cycle()) {
            let activation = if seed == 58 { Activation::None } else { Activation::Relu };
            let case = Case { seed, activation, ..case };
            check_int8::<u8, u8, i8>(case, [backend].into_iter());
            check_int8::<i8, i8, u8>(case, [backend].into_iter());
        }
    }
}

/// They are finished by a call from the tile, in chunks of pixels.
#[test]
fn int8_depthwise_with_curves() {
    for (backend, kernels) in tables() {
        let cases = depthwise_cases(&kernels.int8_depthwise).into_iter().step_by(7);
        for (index, case) in cases.enumerate() {
            let activation = [Activation::HardSwish, Activation::Silu][index % 2];
            let case =
                Case { seed: [22, 1, 42][index % 3], activation, residual: index % 5 == 0, ..case };
            check_int8::<u8, u8, i8>(case, [backend].into_iter());
        }
    }
}

/// Without a dot product, only a layer of one pixel keeps its weights as bytes.
#[test]
fn int8_rows_with_weights_as_bytes() {
    for (backend, kernels) in tables() {
        for case in gemm_cases(&kernels.int8_gemms[0].gemm, 2).into_iter().step_by(2) {
            check_int8::<u8, u8, i8>(
                Case { size_hint: Some([1, 1]), ..case },
                [backend].into_iter(),
            );
        }
        let layer = isolane::Conv2d::builder([1, 1], 256, 256).size_hint([1, 1]).backend(backend);
        let conv: isolane::Conv2d<u8, i32> = layer
            .plan_int8(Weights::hwio(&[1_i8; 1 << 16]), None, &Quantization::unscaled())
            .unwrap();
        let has_bytes = conv.saved_len() < 3 << 15;
        assert_eq!(has_bytes, kernels.int8_gemms.len() > 1, "{backend}");
    }
}

/// Scaled sums beyond `i32` must saturate upwards, which x86's conversion does not.
#[test]
fn int8_depthwise_with_huge_scales() {
    for (size, scale) in [(3, 1e9), (5, 127.9), (5, 1e9)] {
        let (shape, taps) = ([1, size + 1, size + 4, 40], size * size);
        let layer = isolane::Conv2d::builder([size; 2], 40, 40).groups(40);
        let weights: Vec<i8> =
            (0..taps * 40).map(|i| if i % 2 == 0 { 127 } else { -128 }).collect();
        let scales: Vec<f32> = (0..40).map(|i| if i >= 38 { scale } else { 1e-4 }).collect();
        let quantization = Quantization::scaled(&scales).output_zero_point(100);
        let input = vec![255_u8; shape.iter().product()];
        let (input, weights) = (Tensor::nhwc(&input, shape).unwrap(), Weights::hwio(&weights));
        let expected: isolane::TensorBuf<u8> =
            reference::conv2d_int8(&layer, weights, None, &quantization, input, None).unwrap();
        assert_eq!(expected.data()[38..40], [255, 0]);
        for backend in crate::backends::tested() {
            let conv: isolane::Conv2d<u8> =
                layer.backend(backend).plan_int8(weights, None, &quantization).unwrap();
            assert_eq!(conv.run(input).unwrap().data(), expected.data(), "{backend:?}");
        }
    }
}

/// Borders that are dilated, lopsided or another constant are copied, as are crowded pixels.
#[test]
fn copied_depthwise_inputs() {
    let plain = [
        Case::depthwise([2, 9, 45, 70], [3, 3]).same(),
        Case { stride: [2, 2], ..Case::depthwise([1, 40, 13, 17], [5, 5]).same() },
        Case { dilation: [2, 3], ..Case::depthwise([1, 11, 19, 33], [3, 4]).same() },
        Case::depthwise([1, 1, 300, 20], [1, 11]).same(),
        Case::depthwise([1, 6, 7, 24], [4, 4]).same(),
    ];
    for case in plain {
        let crowded = Case { gaps: [512 - case.input[3], 0, 0], ..case };
        let modes = [PadMode::Edge, PadMode::Reflect].map(|pad_mode| Case { pad_mode, ..case });
        for case in [crowded, Case { pad_value: 0.5, ..case }].into_iter().chain(modes) {
            case.check_route(match case {
                Case { pad_value: 0.5, .. } => "padding: copied, since its value is not zero",
                Case { gaps: [(1..), ..], kernel: [3, 3], .. } => "padding: skipped",
                Case { gaps: [(1..), ..], .. } => "input: copied, since its pixels crowd",
                Case { dilation: [2, 3], .. } | Case { kernel: [4, 4], .. } => {
                    "padding: copied, since it is dilated, or"
                }
                _ => "padding: read in place",
            });
            check_int8::<u8, u8, i8>(Case { seed: 22, ..case }, crate::backends::tested());
        }
    }
}

/// Tall tiles leave the rows at such a border to others, on images of every small height.
#[test]
fn depthwise_borders_on_small_images() {
    for (size, stride) in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (7, 3), (8, 1), (9, 1)] {
        for (height, pad_mode) in
            (1..=size + 4).flat_map(|h| [(h, PadMode::Edge), (h, PadMode::Reflect)])
        {
            if height <= size / 2 && (pad_mode == PadMode::Reflect || size % 2 == 0) {
                continue;
            }
            let plain = Case::depthwise([1, height, 9 * stride + height % 3, 19], [size; 2]);
            let padding = Padding::Explicit([((size - 1) / 2).cast_signed(); 4]);
            let case = Case { stride: [stride; 2], padding, pad_mode, ..plain };
            let is_near = size <= 8 && (size - 1) / 2 < height;
            case.check_route(if is_near { "padding: read in place" } else { "padding: copied" });
            check_int8::<u8, u8, i8>(Case { seed: 22, ..case }, crate::backends::tested());
        }
    }
}

#[test]
fn depth_multipliers() {
    for (inputs, multiplier) in [(2, 2), (41, 2), (29, 3), (19, 4), (15, 5), (11, 8), (2, 70)] {
        let case =
            Case { outputs: inputs * multiplier, ..Case::depthwise([1, 3, 5, inputs], [3, 3]) };
        Case { residual: true, ..case.same() }.check();
    }
}

#[test]
fn layers_larger_than_a_block() {
    let pads = Padding::Explicit([2, 1, 0, 3]);
    Case { padding: pads, ..Case::depthwise([2, 37, 135, 9], [3, 3]) }.check();
    Case { padding: pads, ..Case::depthwise([1, 35, 36, 70], [5, 2]) }.check();
    Case { padding: pads, outputs: 6, ..Case::depthwise([1, 19, 37, 3], [2, 2]) }.check();
    Case { padding: pads, ..Case::dense([2, 21, 23, 3], [3, 3], 5) }.check();
    Case { padding: pads, ..Case::dense([2, 21, 23, 17], [2, 2], 3) }.check();
    Case::dense([1, 36, 4, 2], [35, 3], 3).same().check();
}

#[test]
fn float_tiles_that_fuse_hard_swish() {
    let fusing = tables().filter(|(_, kernels)| kernels.gemm.takes_curve(Curve::HardSwish));
    for (backend, kernels) in fusing {
        let large = Case::dense([1, 1, 49, 8], [1, 1], 80).across_channels();
        let cases = [gemm_cases(&kernels.gemm, 1), depthwise_cases(&kernels.depthwise)].concat();
        for (seed, case) in (0..).zip(cases.into_iter().step_by(5).chain([large])) {
            let case =
                Case { activation: Activation::HardSwish, residual: seed % 3 == 1, seed, ..case };
            let data = case.data();
            case.check_on(backend, &data, &case.reference(&data));
            check_f16(case, [backend].into_iter(), isolane::f16::from_f32);
        }
    }
}
