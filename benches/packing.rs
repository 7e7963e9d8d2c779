//! Depthwise packing, beside a memcpy of the same bytes.
#![allow(missing_docs, reason = "criterion's macros define a public function")]

use std::hint::black_box;
use std::time::Duration;

use bytemuck::cast_slice;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use isolane::TensorBuf;
use isolane::pack::{DepthwiseLayout, Element};

/// Layers of MobileNetV2, ShuffleNetV2 (which leaves channels over) and EfficientNet-B0.
const KERNELS_AND_CHANNELS: [(usize, usize); 7] =
    [(3, 144), (3, 116), (3, 384), (3, 960), (5, 240), (5, 672), (5, 1152)];

fn pack<T: Element<Bias = T> + Default>(criterion: &mut Criterion) {
    for (kernel, channels) in KERNELS_AND_CHANNELS {
        let layout = DepthwiseLayout::<T>::new([kernel; 2], channels).unwrap();
        // Both start on a cache line, so that the allocator's luck does not decide the ratio.
        let source = TensorBuf::<T>::zeros([1, 1, 1 + kernel * kernel, channels]).unwrap();
        let mut packed = TensorBuf::<u8>::zeros([1, 1, 1, layout.packed_len()]).unwrap();
        let (bias, weights) = source.data().split_at(channels);
        let packed = packed.data_mut();

        let name = format!("packing/{kernel}x{kernel}x{channels}/{}-byte", size_of::<T>());
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(packed.len() as u64));
        group.bench_function("pack", |bencher| {
            bencher.iter(|| layout.pack_into(black_box(weights), Some(bias), black_box(packed)));
        });
        group.bench_function("memcpy", |bencher| {
            bencher.iter(|| black_box(&mut *packed).copy_from_slice(cast_slice(source.data())));
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .nresamples(10_000);
    targets = pack::<f32>, pack::<u16>
}
criterion_main!(benches);
