//! MobileNet's blocks, fused and as separate layers, on one thread and on every core.
#![allow(missing_docs, reason = "criterion's macros define a public function")]

use std::collections::BTreeSet;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use isolane::{
    Block, Context, Conv2d, Conv2dBuilder, Element, Padding, Quantization, TensorBuf, Weights,
    WorkerPool,
};

/// The input's height and width; input, hidden and output channels; and the stride.
const BLOCKS: [(usize, [usize; 3], usize); 7] = [
    (112, [32, 32, 16], 1),
    (112, [16, 96, 24], 2),
    (56, [24, 144, 24], 1),
    (28, [32, 192, 32], 1),
    (14, [96, 576, 96], 1),
    (7, [160, 960, 160], 1),
    (448, [24, 144, 24], 1),
];

/// `plan` is given a layer and the number of its weights.
fn measure<T: Element>(
    criterion: &mut Criterion,
    name: &str,
    plan: fn(Conv2dBuilder, usize) -> Conv2d<T>,
) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut group = criterion.benchmark_group(format!("blocks/{name}"));
    group.sampling_mode(SamplingMode::Flat);
    for (size, [inputs, hidden, outputs], stride) in BLOCKS {
        let pointwise =
            |inputs, outputs| plan(Conv2d::builder([1, 1], inputs, outputs), inputs * outputs);
        let layer = Conv2d::builder([3, 3], hidden, hidden).groups(hidden).stride([stride; 2]);
        let (depthwise, project) =
            (plan(layer.padding(Padding::Same), 9 * hidden), pointwise(hidden, outputs));
        let block = match hidden > inputs {
            true => Block::inverted(pointwise(inputs, hidden), depthwise, project).unwrap(),
            false => Block::separable(depthwise, project).unwrap(),
        };
        let mut tensors = vec![TensorBuf::<T>::zeros([1, size, size, inputs]).unwrap()];
        for conv in block.layers() {
            let shape = conv.output_shape(tensors.last().unwrap().shape()).unwrap();
            tensors.push(TensorBuf::zeros(shape).unwrap());
        }

        for threads in BTreeSet::from([1, cores]) {
            let id =
                |kind| format!("{size}_{inputs}_{hidden}_{outputs}_s{stride}/{threads}/{kind}");
            let pool = WorkerPool::new(threads).unwrap();
            let context = &mut Context::new().threads(&pool);
            group.bench_function(id("fused"), |bencher| {
                let [input, .., output] = &mut tensors[..] else { unreachable!() };
                bencher.iter(|| block.run_into(&*input, &mut *output, context).unwrap());
            });
            group.bench_function(id("separate"), |bencher| {
                bencher.iter(|| {
                    for (index, conv) in block.layers().enumerate() {
                        let [input, output, ..] = &mut tensors[index..] else { unreachable!() };
                        conv.run_into(&*input, output, context).unwrap();
                    }
                });
            });
        }
    }
}

fn blocks(criterion: &mut Criterion) {
    measure(criterion, "f32", |layer, len| {
        layer.plan(Weights::hwio(&vec![0.5; len]), None).unwrap()
    });
    measure::<u8>(criterion, "int8", |layer, len| {
        layer
            .plan_int8(Weights::hwio(&vec![3_i8; len]), None, &Quantization::scaled(&[0.01]))
            .unwrap()
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(200))
        .sample_size(10)
        .nresamples(2_000);
    targets = blocks
}
criterion_main!(benches);
