//! The layers of real networks give even work to many threads.

use std::time::Duration;

use isolane_kernels::Cuts;

use super::{Division, Split};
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

    /// The outputs that fall to the busiest of `threads`, when whoever is free takes the next tile.
    fn heaviest_load(&mut self, threads: usize) -> usize {
        let (_, Division { workers, cuts: [rows, columns] }) = self.division(Claims(threads, 0));
        assert!(workers <= threads);
        let mut loads = vec![0; workers];
        for rows in rows.iter() {
            for columns in columns.iter() {
                *loads.iter_mut().min().unwrap() += rows.len() * columns.len();
            }
        }
        assert_eq!(loads.iter().sum::<usize>(), self.output.data().len());
        loads.into_iter().max().unwrap()
    }
}

fn layers(backend: Backend) -> impl Iterator<Item = Layer> {
    let lines = include_str!("../../../cli/layers.csv").lines().skip(1);
    lines.map(move |line| Layer::parse(line, backend))
}

#[test]
fn no_grid_is_much_more_even_than_the_chosen_one() {
    for mut layer in layers(Backend::fastest()) {
        let [_, height, width, channels] = layer.output.shape();
        let (Split { granules, .. }, _) = layer.division(Claims(1, 0));
        for threads in 2..=64 {
            let largest_tile = |parts| {
                Cuts::new(height * width, granules[0], parts).longest()
                    * Cuts::new(channels, granules[1], threads / parts).longest()
            };
            let least = (1..=threads).map(largest_tile).min().unwrap();
            let load = layer.heaviest_load(threads);
            assert!(load <= least + least / 8, "{} on {threads}: {load} for {least}", layer.name);
        }
    }
}

/// Evenness is an equal share over the heaviest load. The kernels' tiles bound it: AVX2's cut a
/// 7x7x160 output into no more than 8 by 10.
#[test]
fn real_layers_give_even_work_on_avx2() {
    let Ok(backend) = Backend::by_name("avx2") else {
        return eprintln!("skipped: this CPU has no AVX2");
    };
    let mut layers: Vec<_> = layers(backend).collect();
    for (threads, least, least_mean) in
        [(2, 0.93, 0.98), (16, 0.8, 0.92), (17, 0.75, 0.9), (61, 0.6, 0.85), (64, 0.6, 0.88)]
    {
        let (mut worst, mut mean, count) = (1.0_f64, 0.0, layers.len() as f64);
        for layer in &mut layers {
            let share = layer.output.data().len() as f64 / threads as f64;
            let evenness = share / layer.heaviest_load(threads) as f64;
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
    let workers = [0, 500, 2_000, u64::MAX].map(|cost| layer.division(Claims(64, cost)).1.workers);
    assert!(workers.is_sorted_by(|a, b| a > b) && workers[3] == 1, "{workers:?}");
}
