//! Walking the convolver's whole matrix in tiles, as a GEMM driver would.
//!
//! An element of throughput is one row of one block: the slice that a microkernel is pointed at.
#![allow(missing_docs, reason = "criterion's macros define a public function")]

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use isolane::convolver::{Columns, Convolver};
use isolane::{PadMode, Padding, TensorBuf, Window};

const TILE_ROWS: usize = 48;

/// Visits every slice, and counts them.
fn walk(columns: &Columns<'_>) -> u64 {
    let (rows, mut slices) = (columns.row_count(), 0);
    for first in (0..rows).step_by(TILE_ROWS) {
        for block in columns.rows(first..rows.min(first + TILE_ROWS)).unwrap() {
            block.rows().for_each(|slice| {
                black_box(slice);
                slices += 1;
            });
        }
    }
    slices
}

fn convolver(criterion: &mut Criterion) {
    let same = |kernel| Window::new([kernel; 2]).padding(Padding::Same);
    let mut group = criterion.benchmark_group("convolver");
    for (name, window, mode, size, channels) in [
        ("1x1_56x56", same(1), PadMode::Constant, 56, 64),
        ("3x3_56x56", same(3), PadMode::Constant, 56, 64),
        ("3x3_56x56_reflect", same(3), PadMode::Reflect, 56, 64),
        ("3x3_28x28_dilated", same(3).dilation([2, 2]), PadMode::Constant, 28, 256),
        ("3x3_7x7", same(3), PadMode::Constant, 7, 512),
        ("7x7_224x224_stride_2", same(7).stride([2, 2]), PadMode::Constant, 224, 3),
    ] {
        let input = TensorBuf::zeros([1, size, size, channels]).unwrap();
        let convolver = Convolver::new(window, channels, 0.0).unwrap().pad_mode(mode);
        let columns = convolver.columns(input.view(), 0..convolver.column_count()).unwrap();
        group.throughput(Throughput::Elements(walk(&columns)));
        group.bench_function(name, |bencher| bencher.iter(|| walk(black_box(&columns))));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20);
    targets = convolver
}
criterion_main!(benches);
