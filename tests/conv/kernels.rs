//! Every kernel in the tables, at every tail length. The cases are derived from the tables.

use isolane::{Activation, Backend, Padding};
use isolane_kernels::Kernels;
use isolane_kernels::depthwise::{Depthwise, Shape};
use isolane_kernels::gemm::Gemm;

use crate::case::Case;

pub(crate) fn tables() -> impl Iterator<Item = (Backend, &'static Kernels)> {
    Backend::unavailable().for_each(|name| println!("skipped: this CPU cannot run {name}"));
    Backend::variants()
        .zip(Kernels::usable())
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
        };
        (1..=kernels.main_tile(columns)[0] + 1).map(case)
    };
    (1..=2 * widest + 1).flat_map(of_width).collect()
}

/// Every tile of every family, with every tail of channels.
pub(crate) fn depthwise_cases(kernels: &Depthwise) -> Vec<Case> {
    let (lanes, mut cases) = (kernels.lanes(), Vec::new());
    for family in kernels.families() {
        let [rows, most_pixels, vectors] = family.largest_tile();
        let channel_counts =
            if vectors == 0 { 2..lanes } else { (vectors * lanes).max(2)..2 * vectors * lanes + 2 };
        let sizes = family.width().map_or(vec![2, 4, 9], |width| vec![width]);
        for (index, channels) in channel_counts.enumerate() {
            let (size, stride) = (sizes[index % sizes.len()], family.stride().unwrap_or(3));
            // Each tile alone, then two together.
            for pixels in (family.fewest_pixels()..=most_pixels).chain([2 * most_pixels - 1]) {
                let (kernel, stride, crowded) = ([size; 2], [stride; 2], vectors > 1);
                let shape = Shape { kernel, stride, pixels: [rows, pixels], channels, crowded };
                assert!(std::ptr::eq(kernels.family(shape), family), "{shape:?} misses {family:?}");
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
                        ..Case::dense([1, 1, rows + 68, 1], [1, 35], columns)
                    },
                );
            }
        }
        // Too many steps for one stretch.
        check(backend, Case::dense([1, 1, 2, 1201], [1, 1], 19));
    }
}

#[test]
fn depthwise_tiles_of_every_size() {
    for (backend, kernels) in tables() {
        depthwise_cases(&kernels.depthwise).into_iter().for_each(|case| check(backend, case));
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
