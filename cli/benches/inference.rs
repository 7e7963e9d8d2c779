//! Each class of layer in the built-in suite, and both sample networks.
//!
//! An element of throughput is a floating-point operation, so Gelem/s reads as GFLOP/s.
#![allow(missing_docs, reason = "criterion's macros define a public function")]

use std::collections::BTreeSet;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use criterion::{criterion_group, criterion_main};
use isolane::Backend;
use isolane_cli::engine::Threads;
use isolane_cli::network::{Graph, Model, Network};
use isolane_cli::suite;

fn measure(group: &mut BenchmarkGroup<'_, WallTime>, name: &str, graph: &Graph, threads: usize) {
    let threads = Threads::new(threads).unwrap();
    let mut network = Network::plan(graph, Backend::selected().unwrap()).unwrap();
    let input = graph.seeded_input().unwrap();
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(graph.flops() as u64));
    group.bench_function(name, |bencher| {
        threads.install(|mut context| bencher.iter(|| network.run(&input, &mut context).unwrap()));
    });
}

fn layers(criterion: &mut Criterion) {
    let layers = suite::built_in();
    for class in layers.iter().map(|layer| &layer.class).collect::<BTreeSet<_>>() {
        let mut group = criterion.benchmark_group(class);
        for layer in layers.iter().filter(|layer| layer.class == *class) {
            measure(&mut group, &layer.name, &layer.graph().unwrap(), 1);
        }
    }
}

fn networks(criterion: &mut Criterion) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut group = criterion.benchmark_group("network");
    group.measurement_time(Duration::from_secs(3));
    for model in Model::ALL {
        let graph = model.as_peers_run_it().unwrap();
        for threads in BTreeSet::from([1, cores]) {
            measure(&mut group, &format!("{}/{threads}", model.name()), &graph, threads);
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
        .sample_size(20)
        .nresamples(10_000);
    targets = layers, networks
}
criterion_main!(benches);
