//! An engine's own threads run a layer, through the `ThreadPool` trait.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use isolane::{Context, Conv2d, Padding, Result, Tensor, TensorBuf, ThreadPool, Weights};

/// Stands for an engine's parallel loop. This one starts its threads anew for each call.
struct EngineThreads {
    count: usize,
    started: AtomicUsize,
}

impl ThreadPool for EngineThreads {
    fn threads(&self) -> usize {
        self.count
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        thread::scope(|scope| {
            for worker in 1..workers {
                self.started.fetch_add(1, Ordering::Relaxed);
                scope.spawn(move || work(worker));
            }
            work(0);
        });
    }

    // Starting a thread is slow, so small layers should stay on the calling one.
    fn overhead(&self) -> Duration {
        Duration::from_micros(30)
    }
}

fn main() -> Result<()> {
    let ramp = |len: usize| (0..len).map(|i| (i % 11) as f32 / 7.0 - 0.6).collect::<Vec<_>>();
    let conv = Conv2d::builder([3, 3], 32, 32)
        .padding(Padding::Same)
        .plan(Weights::hwio(&ramp(3 * 3 * 32 * 32)), None)?;
    let (shape, values) = ([1, 56, 56, 32], ramp(56 * 56 * 32));
    let (input, mut output) = (Tensor::nhwc(&values, shape)?, TensorBuf::zeros(shape)?);

    let threads = EngineThreads { count: 4, started: AtomicUsize::new(0) };
    conv.run_into(input, &mut output, &mut Context::new().threads(&threads))?;

    let started = threads.started.into_inner();
    assert!(started > 0);
    assert_eq!(output.data(), conv.run(input)?.data());
    println!("{started} more threads gave the same output as one");
    Ok(())
}
