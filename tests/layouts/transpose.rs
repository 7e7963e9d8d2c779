use std::fmt::Debug;

use bytemuck::Pod;
use isolane::{Nchw, NchwMut, Tensor, TensorMut};
use isolane_kernels::{Kernels, Matrix, MatrixMut};
use proptest::prelude::*;

use crate::guarded::{Edge, Guarded};
use crate::{refused, seeded};

/// Values with no pattern that a misplaced byte could hide in.
fn scrambled<T: Pod>(len: usize, salt: u32) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    let mut state = salt;
    for byte in bytemuck::cast_slice_mut::<T, u8>(&mut values) {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        *byte = (state >> 24) as u8;
    }
    values
}

/// Runs every back end on buffers that touch inaccessible pages.
fn check<T: Pod + PartialEq + Debug>(
    transposed: bool,
    [rows, columns]: [usize; 2],
    gaps: [usize; 2],
) {
    let [height, width] = if transposed { [columns, rows] } else { [rows, columns] };
    let (source_stride, target_stride) = (columns + gaps[0], width + gaps[1]);
    let source = scrambled::<T>((rows * source_stride).saturating_sub(gaps[0]), 1);
    let before = scrambled::<T>((height * target_stride).saturating_sub(gaps[1]), 2);
    let mut expected = before.clone();
    for row in 0..rows {
        for column in 0..columns {
            let [y, x] = if transposed { [column, row] } else { [row, column] };
            expected[y * target_stride + x] = source[row * source_stride + column];
        }
    }
    for edge in [Edge::Start, Edge::End] {
        let (source, mut target) = (Guarded::new(&source, edge), Guarded::new(&before, edge));
        for kernels in Kernels::variants().filter(|kernels| {
            crate::backends::tested().any(|tested| tested.name() == kernels.backend)
        }) {
            target.copy_from_slice(&before);
            let from = Matrix::new(&source, rows, columns, source_stride);
            let to = MatrixMut::new(&mut target, height, width, target_stride);
            if transposed {
                kernels.transpose.run(from, to);
            } else {
                kernels.transpose.copy(from, to);
            }
            let (backend, size) = (kernels.backend, size_of::<T>());
            assert!(
                *target == *expected,
                "{backend}: {rows}x{columns}x{size} bytes, gaps {gaps:?}"
            );
        }
    }
}

const GAPS: [[usize; 2]; 3] = [[0, 0], [1, 0], [0, 3]];

#[test]
fn transposes_of_every_size_leave_gaps_alone() {
    let sizes = [0, 1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 32, 33, 49, 128];
    let several_bands = [[515, 17], [35, 384], [131, 128]];
    for size in
        sizes.into_iter().flat_map(|rows| sizes.map(|columns| [rows, columns])).chain(several_bands)
    {
        for gaps in GAPS {
            check::<u8>(true, size, gaps);
            check::<u16>(true, size, gaps);
            check::<[u8; 3]>(true, size, gaps);
            check::<u32>(true, size, gaps);
            check::<u64>(true, size, gaps);
        }
    }
}

#[test]
fn copies_of_every_width_leave_gaps_alone() {
    for columns in (0..200).chain([255, 256, 257, 5000, 90_000]) {
        for (rows, gaps) in [(0, GAPS[0]), (1, GAPS[1]), (2, GAPS[0]), (3, GAPS[1]), (9, GAPS[2])] {
            check::<u8>(false, [rows, columns], gaps);
            check::<[u8; 3]>(false, [rows, columns], gaps);
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn nchw_follows_its_index_rule(shape in [1..3_usize, 1..9, 1..9, 1..20], gap in 0..3_usize) {
        let [batch, height, width, channels] = shape;
        let (area, stride, nchw) = (height * width, channels + gap, [batch, channels, height, width]);
        let planes = scrambled::<u32>(batch * area * channels, 3);
        let mut pixels = scrambled::<u32>(batch * area * stride, 4);
        let mut expected = pixels.clone();
        for (index, &value) in planes.iter().enumerate() {
            let (image, channel) = (index / area / channels, index / area % channels);
            expected[(image * area + index % area) * stride + channel] = value;
        }
        Nchw::new(&planes, nchw)?.copy_to_nhwc(TensorMut::nhwc_strided(&mut pixels, shape, stride)?)?;
        prop_assert_eq!(&pixels, &expected);

        let mut back = vec![0; planes.len()];
        Tensor::nhwc_strided(&pixels, shape, stride)?.copy_to_nchw(NchwMut::new(&mut back, nchw)?)?;
        prop_assert_eq!(back, planes);
    }
}

#[test]
fn nchw_refuses_bad_shapes() -> isolane::Result<()> {
    let (data, mut output) = ([0; 6], [0; 6]);
    refused(Nchw::new(&data, [1, 0, 2, 3]), "the channel count is 0, but must be at least 1");
    refused(
        NchwMut::new(&mut output, [1, 2, 2, 2]),
        "the tensor's data has length 6, but must have length 8",
    );
    let shape = [1, 3, 1, 2];
    refused(
        Nchw::new(&data, shape)?.copy_to_nhwc(TensorMut::nhwc(&mut output, shape)?),
        "the output has shape [1, 3, 1, 2], but must have shape [1, 1, 2, 3]",
    );
    refused(
        Tensor::nhwc(&data, shape)?.copy_to_nchw(NchwMut::new(&mut output, shape)?),
        "the output has shape [1, 3, 1, 2], but must have shape [1, 2, 3, 1]",
    );
    Ok(())
}
