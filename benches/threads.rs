//! What a second thread gains on small layers, with isolane's pool and with rayon's.
//!
//! Each layer runs in a chain that feeds its output back in, so that a worker has to fetch what the
//! other wrote, as in a network. The pools take turns, and each figure is the median of the rounds.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use isolane::{
    Context, Conv2d, CurrentRayonPool, Padding, Result, TensorBuf, ThreadPool, Weights, WorkerPool,
};

const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(4);

/// Microseconds for one call.
fn time(mut call: impl FnMut()) -> f64 {
    (0..8).for_each(|_| call());
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < ROUND {
        (0..8).for_each(|_| call());
        calls += 8;
    }
    start.elapsed().as_secs_f64() * 1e6 / f64::from(calls)
}

struct Pools {
    ours: WorkerPool,
    rayon: rayon::ThreadPool,
}

impl Pools {
    /// The medians of `measure` on one thread, on our pool and inside rayon's, and of the round
    /// trip, which changes whenever a hypervisor moves a core.
    fn compare(&self, mut measure: impl FnMut(&dyn ThreadPool) -> f64 + Send) -> [f64; 4] {
        let alone = WorkerPool::new(1).unwrap();
        let mut round = |_| {
            let (one, warm) = (measure(&alone), self.ours.keep_warm());
            let ours = measure(&self.ours);
            drop(warm);
            [one, ours, self.rayon.install(|| measure(&CurrentRayonPool)), round_trip()]
        };
        let mut rounds: [_; ROUNDS] = std::array::from_fn(&mut round);
        [0, 1, 2, 3].map(|pool| {
            rounds.sort_by(|a, b| a[pool].total_cmp(&b[pool]));
            rounds[ROUNDS / 2][pool]
        })
    }
}

/// A fork and join in which every worker must take part, since each waits for the others.
fn meet(pool: &dyn ThreadPool) {
    let (arrived, workers) = (AtomicUsize::new(0), pool.threads());
    pool.run(workers, &|_| {
        arrived.fetch_add(1, Ordering::Relaxed);
        while arrived.load(Ordering::Relaxed) < workers {
            std::hint::spin_loop();
        }
    });
}

/// Microseconds for one word to go to another core and back, which no pool can beat.
fn round_trip() -> f64 {
    const STOP: usize = 2;
    let ball = AtomicUsize::new(0);
    let await_other_than = |value| loop {
        match ball.load(Ordering::Relaxed) {
            same if same == value => std::hint::spin_loop(),
            other => break other,
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while await_other_than(0) != STOP {
                ball.store(0, Ordering::Relaxed);
            }
        });
        let microseconds = time(|| {
            ball.store(1, Ordering::Relaxed);
            await_other_than(1);
        });
        ball.store(STOP, Ordering::Relaxed);
        microseconds
    })
}

fn main() -> Result<()> {
    if std::thread::available_parallelism().map_or(1, usize::from) < 2 {
        println!("skipped: this needs two cores");
        return Ok(());
    }
    let rayon = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let pools = Pools { ours: WorkerPool::new(2)?, rayon };
    println!("| microseconds | 1 thread | `WorkerPool` | gain | rayon | gain | round trip |");
    println!("|---|---|---|---|---|---|---|");
    let [_, ours, rayon, trip] = pools.compare(|pool| time(|| meet(pool)));
    println!("| fork and join | | {ours:.2} | | {rayon:.2} | | {trip:.2} |");

    for (kind, kernel, size, channels) in [
        ("depthwise", 3, 14, 96),
        ("depthwise", 3, 14, 144),
        ("depthwise", 3, 7, 960),
        ("depthwise", 3, 14, 384),
        ("depthwise", 3, 28, 192),
        ("depthwise", 5, 14, 672),
        ("dense", 1, 14, 48),
        ("dense", 1, 14, 64),
        ("dense", 1, 7, 160),
        ("dense", 1, 28, 64),
        ("dense", 3, 7, 48),
        ("dense", 3, 14, 64),
    ] {
        let groups = if kind == "depthwise" { channels } else { 1 };
        let depth = kernel * kernel * channels / groups;
        let conv = Conv2d::builder([kernel; 2], channels, channels)
            .groups(groups)
            .padding(Padding::Same)
            .plan(
                Weights::hwio(&vec![0.5 / depth as f32; depth * channels]),
                Some(&vec![1.0; channels]),
            )?;
        let shape = [1, size, size, channels];
        let (mut input, mut output) = (TensorBuf::zeros(shape)?, TensorBuf::zeros(shape)?);
        let mut workspace = vec![0; conv.workspace_size(2)];
        let [one, ours, rayon, trip] = pools.compare(|pool| {
            let mut context = Context::new().threads(pool).workspace(&mut workspace);
            time(|| {
                conv.run_into(&input, &mut output, &mut context).unwrap();
                std::mem::swap(&mut input, &mut output);
            })
        });
        let layer = format!("{kind} {kernel}x{kernel}, {size}x{size}x{channels}");
        let [ours, rayon] = [ours, rayon].map(|two| format!("{two:.1} | {:.2}", one / two));
        println!("| {layer} | {one:.1} | {ours} | {rayon} | {trip:.2} |");
    }
    Ok(())
}
