use std::fmt::Debug;

use bytemuck::Pod;
use isolane_kernels::{Kernels, Matrix, MatrixMut};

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

fn check<T: Pod + PartialEq + Debug>([rows, columns]: [usize; 2], gaps: [usize; 2]) {
    let (source_stride, target_stride) = (columns + gaps[0], rows + gaps[1]);
    let source = scrambled::<T>((rows * source_stride).saturating_sub(gaps[0]), 1);
    let before = scrambled::<T>((columns * target_stride).saturating_sub(gaps[1]), 2);
    let mut expected = before.clone();
    for row in 0..rows {
        for column in 0..columns {
            expected[column * target_stride + row] = source[row * source_stride + column];
        }
    }
    for kernels in Kernels::usable() {
        let mut target = before.clone();
        kernels.transpose.run(
            Matrix::new(&source, rows, columns, source_stride),
            MatrixMut::new(&mut target, columns, rows, target_stride),
        );
        let (backend, size) = (kernels.backend, size_of::<T>());
        assert!(*target == *expected, "{backend}: {rows}x{columns} of {size} bytes, gaps {gaps:?}");
    }
}

#[test]
fn every_kernel_transposes_every_size_and_leaves_gaps_alone() {
    let sizes = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 49, 65, 131];
    for size in sizes.into_iter().flat_map(|rows| sizes.map(|columns| [rows, columns])) {
        for gaps in [[0, 0], [1, 0], [0, 3]] {
            check::<u8>(size, gaps);
            check::<u16>(size, gaps);
            check::<[u8; 3]>(size, gaps);
            check::<u32>(size, gaps);
            check::<u64>(size, gaps);
        }
    }
}
