//! The layers of real networks give even work to many threads.

use std::time::Duration;

use isolane_kernels::Cuts;

use super::{Division, LEAST_WORK_PER_WORKER, Split};
use crate::{Algorithm, Backend, Context, Conv2d, Padding, TensorBuf, ThreadPool, Weights};

/// Claims these threads and this overhead in nanoseconds.
struct Claims(usize, u64);

impl ThreadPool for Claims {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, _: usize, _: &(dyn Fn(usize) + Sync)) {}

    fn overhead(&self) -> Duration {
        Duration::from_nanos(self.1)
    }
}

struct Layer {
    name: &'static str,
    conv: Conv2d,
    input: TensorBuf,
    output: TensorBuf,
}

impl Layer {
    fn parse(line: &'static str, backend: Backend) -> Self {
        let fields: Vec<_> = line.split(',').collect();
        let [height, width, inputs, outputs, rows, columns, stride, dilation, groups, pads @ ..] =
            std::array::from_fn::<usize, 13, _>(|index| fields[3 + index].parse().unwrap());
        let conv = Conv2d::builder([rows, columns], inputs, outputs)
            .stride([stride; 2])
            .dilation([dilation; 2])
            .groups(groups)
            .padding(Padding::Explicit(pads.map(|pad| pad.try_into().unwrap())))
            .algorithm(Algorithm::Direct)
            .backend(backend)
            .plan(Weights::hwio(&vec![0.0; rows * columns * inputs / groups * outputs]), None)
            .unwrap();
        let input = TensorBuf::zeros([1, height, width, inputs]).unwrap();
        let output = TensorBuf::zeros(conv.output_shape(input.shape()).unwrap()).unwrap();
        Self { name: fields[0], conv, input, output }
    }

    /// Without a workspace, the run ends as soon as it is divided.
    fn division(&mut self, pool: Claims) -> (Split, Division) {
        let mut context = Context::new().threads(&pool).workspace(&mut []);
        self.conv.run_into(&self.input, &mut self.output, &mut context).unwrap_err();
        context.division.unwrap()
    }

    /// An equal share for each thread that it has enough work for, over the heaviest load when
    /// whoever is free takes the next tile.
    fn evenness(&mut self, threads: usize) -> f64 {
        let (split, Division { workers, cuts: [rows, columns] }) =
            self.division(Claims(threads, 0));
        let outputs = self.output.data().len();
        let wanted = threads.min(outputs * split.work_per_output / LEAST_WORK_PER_WORKER).max(1);
        assert!(workers <= threads);
        let mut loads = vec![0; workers];
        for rows in rows.iter() {
            for columns in columns.iter() {
                *loads.iter_mut().min().unwrap() += rows.len() * columns.len();
            }
        }
        assert_eq!(loads.iter().sum::<usize>(), outputs);
        outputs as f64 / (wanted.max(workers) * loads.into_iter().max().unwrap()) as f64
    }
}

fn layers(backend: Backend) -> impl Iterator<Item = Layer> {
    let lines = include_str!("../../../benches/peers/layers.csv").lines().skip(1);
    lines.map(move |line| Layer::parse(line, backend))
}

#[test]
fn no_grid_is_much_faster_than_the_chosen_one() {
    for mut layer in layers(Backend::fastest()) {
        let [_, height, width, channels] = layer.output.shape();
        for threads in 2..=64 {
            let (split, chosen) = layer.division(Claims(threads, 0));
            let (workers, time) = (chosen.workers, split.time(&chosen));
            for parts in 1..=workers {
                let rows = Cuts::new(height * width, split.granules[0], parts);
                let columns = Cuts::new(channels, split.granules[1], workers / parts);
                let other = split.time(&Division { workers, cuts: [rows, columns] });
                assert!(time <= other + other / 16, "{} on {threads}: {chosen:?}", layer.name);
            }
        }
    }
}

/// The kernels' tiles bound the evenness: AVX2's cut a 7x7x160 output into at most 8 by 10.
#[test]
fn real_layers_give_even_work_on_avx2() {
    let Ok(backend) = Backend::by_name("avx2") else {
        return eprintln!("skipped: this CPU has no AVX2");
    };
    let mut layers: Vec<_> = layers(backend).collect();
    for (threads, least, least_mean) in
        [(2, 0.85, 0.98), (16, 0.75, 0.9), (17, 0.75, 0.9), (61, 0.65, 0.88), (64, 0.65, 0.9)]
    {
        let (mut worst, mut mean, count) = (1.0_f64, 0.0, layers.len() as f64);
        for layer in &mut layers {
            let evenness = layer.evenness(threads);
            assert!(evenness >= least, "{} on {threads}: {evenness:.2}", layer.name);
            (worst, mean) = (worst.min(evenness), mean + evenness / count);
        }
        println!("{threads} threads: mean {mean:.2}, worst {worst:.2}");
        assert!(mean >= least_mean);
    }
}

#[test]
fn a_slower_pool_gets_fewer_workers() {
    let mut layer = layers(Backend::fastest()).find(|layer| layer.name == "mv2_dw3_7_960").unwrap();
    let workers =
        [0, 1_000, 4_000, u64::MAX].map(|cost| layer.division(Claims(64, cost)).1.workers);
    assert!(workers.is_sorted_by(|a, b| a > b) && workers[3] == 1, "{workers:?}");
}
