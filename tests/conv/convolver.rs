//! The convolver's blocks, against the definition of its matrix.

use isolane::convolver::Convolver;
use isolane::{PadMode, Tensor, Window};
use proptest::prelude::*;

use crate::case::seeded;
use crate::errors::refused;
use crate::properties::cases;

fn blocks(rounded: usize, columns: std::ops::Range<usize>) -> Vec<(usize, usize, usize)> {
    let convolver = Convolver::new(Window::new([1, 3]), 3, 0).unwrap().rounded(rounded).unwrap();
    let columns = convolver.columns(Tensor::nhwc(&[1; 9], [1, 1, 3, 3]).unwrap(), columns).unwrap();
    let blocks = columns
        .rows(0..1)
        .unwrap()
        .inspect(|block| assert_eq!(block.rows().next().unwrap().len(), block.read()));
    blocks.map(|block| (block.offset(), block.read(), block.width())).collect()
}

#[test]
fn a_range_may_start_and_end_inside_a_tap() {
    assert_eq!(blocks(4, 2..9), [(2, 1, 2), (0, 3, 4), (0, 1, 1)]);
    assert_eq!(blocks(4, 2..2), []);
}

#[test]
fn a_block_may_start_in_the_filler() {
    assert_eq!(blocks(8, 5..10), [(5, 0, 3), (0, 2, 2)]);
}

#[test]
fn ranges_outside_the_matrix_are_refused() {
    let convolver = Convolver::new(Window::new([1, 2]), 2, 0).unwrap();
    let input = Tensor::nhwc(&[1; 6], [1, 1, 3, 2]).unwrap();
    refused(convolver.clone().rounded(1), "is 1, but must be at least 2");
    refused(convolver.columns(input, 1..5), "the column range is 1..5, but must lie within 0..4");
    refused(
        convolver.columns(input.channels(0..1).unwrap(), 0..1),
        "channel count is 1, but must be 2",
    );
    refused(
        convolver.columns(input, 0..4).unwrap().rows(1..3),
        "the row range is 1..3, but must lie within 0..2",
    );
    refused(convolver.columns(input, 0..4).unwrap().rows(1..usize::MAX), "the row range");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn blocks_spell_out_the_matrix(case in cases(), filler in 0..4_usize, cuts in any::<[prop::sample::Index; 4]>()) {
        prop_assume!(case.pad_mode == PadMode::Constant);
        let [_, height, width, channels] = case.input;
        let values: Vec<i32> = (0..).take(case.input.iter().product()).collect();
        let window = Window::new(case.kernel).stride(case.stride).dilation(case.dilation).padding(case.padding);
        let ([out_height, out_width], pads) = (window.output_size([height, width])?, window.pads([height, width])?);
        let rounded = channels + filler;
        let element = |row: usize, column: usize| {
            let (tap, channel) = (column / rounded, column % rounded);
            let at = |axis: usize, output: usize, tap: usize, len: usize| {
                (output * case.stride[axis] + tap * case.dilation[axis]).checked_add_signed(-pads[axis]).filter(|&i| i < len)
            };
            let y = at(0, row / out_width % out_height, tap / case.kernel[1], height);
            let x = at(1, row % out_width, tap % case.kernel[1], width);
            let pixel = y.zip(x).map(|(y, x)| (row / out_width / out_height * height + y) * width + x);
            (channel < channels).then(|| pixel.map_or(-1, |pixel| values[pixel * channels + channel]))
        };

        let convolver = Convolver::new(window, channels, -1)?.rounded(rounded)?;
        let range = |a: usize, b: usize| a.min(b)..a.max(b) + 1;
        let wanted = range(cuts[0].index(convolver.column_count()), cuts[1].index(convolver.column_count()));
        let columns = convolver.columns(Tensor::nhwc(&values, case.input)?, wanted.clone())?;
        let rows = range(cuts[2].index(columns.row_count()), cuts[3].index(columns.row_count()));
        let mut got = vec![Vec::new(); rows.len()];
        for block in columns.rows(rows.clone())? {
            for (got, row) in got.iter_mut().zip(block.rows()) {
                got.extend((0..block.width()).map(|column| row.get(column).copied()));
            }
        }
        let expected: Vec<Vec<_>> = rows.map(|row| wanted.clone().map(|column| element(row, column)).collect()).collect();
        prop_assert_eq!(got, expected);
    }
}
