//! A pool of persistent threads for layers that take microseconds.

use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use isolane_kernels::Handoff;

use super::ThreadPool;
use super::split::MOST_WORKERS;
use crate::base::error::nonzero;
use crate::{Error, Result};

/// A thread that has waited this long offers its core to others between looks.
const YIELD_AFTER: Duration = Duration::from_micros(20);

/// An idle worker parks after this long, about the time that waking it takes. The first park after
/// a call returns at once, so it is asleep after twice this.
const PARK_AFTER: Duration = Duration::from_micros(50);

/// The same under a [`KeepWarm`]. After a longer gap, waking costs under 1% of it.
const PARK_AFTER_WHEN_WARM: Duration = Duration::from_millis(5);

/// A caller that has waited this long for a worker naps between looks, since yielding gives nothing
/// to a thread of lower priority.
const NAP_AFTER: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);

/// isolane's own threads, which are quick enough to share a layer of a few microseconds.
///
/// The calling thread is worker 0, and every other worker is always the same thread, so it finds
/// its part of the previous layer in its cache. A call allocates nothing, and never waits for a
/// worker that has not begun. Idle workers spin for about 100 microseconds and then sleep.
///
/// The pool serves one call at a time. A call that finds it busy, from another thread or from
/// inside the work, runs on its own thread alone. Dropping the pool ends its threads.
///
/// The child of a `fork` inherits the pool without its threads. It may run on it, with the calling
/// thread doing all the work, and may drop it. For more threads it needs a pool of its own.
///
/// ```
/// use isolane::{Context, Conv2d, TensorBuf, Weights, WorkerPool};
///
/// let conv = Conv2d::builder([1, 1], 64, 64).plan(Weights::hwio(&[0.5; 64 * 64]), None)?;
/// let mut input = TensorBuf::zeros([1, 14, 14, 64])?;
/// input.data_mut().fill(1.0);
/// let mut output = TensorBuf::zeros([1, 14, 14, 64])?;
///
/// let pool = WorkerPool::new(2)?;
/// let _warm = pool.keep_warm();
/// conv.run_into(&input, &mut output, &mut Context::new().threads(&pool))?;
/// assert!(output.data().iter().all(|&sum| sum == 32.0));
/// # Ok::<(), isolane::Error>(())
/// ```
pub struct WorkerPool {
    shared: Arc<Shared>,
    /// Worker `n + 1` is helper `n`, and watches seat `n`.
    helpers: Vec<JoinHandle<()>>,
    /// How many of them have a core to spin on.
    spinners: usize,
    /// The process that has the helpers.
    owner: u32,
}

#[derive(Default)]
struct Shared {
    handoff: Handoff<{ MOST_WORKERS - 1 }>,
    /// The live [`KeepWarm`] guards.
    guards: AtomicUsize,
    stopped: AtomicBool,
    /// How many helpers have begun to serve.
    started: AtomicUsize,
}

impl WorkerPool {
    /// A pool of `threads` workers, of which the caller is one. No layer uses more than 256, so
    /// more are not started.
    ///
    /// It is an error if `threads` is 0, or if the system refuses a thread.
    pub fn new(threads: usize) -> Result<Self> {
        Self::start(threads, |worker| thread::Builder::new().name(format!("isolane-{worker}")))
    }

    fn start(threads: usize, builder: impl Fn(usize) -> thread::Builder) -> Result<Self> {
        nonzero(&[("the thread count", threads)])?;
        let helpers = threads.min(MOST_WORKERS) - 1;
        let cores = thread::available_parallelism().map_or(usize::MAX, usize::from);
        let spinners = helpers.min(cores - 1);
        let owner = super::process_id();
        let mut pool = Self { shared: Arc::default(), helpers: Vec::new(), spinners, owner };
        for seat in 0..helpers {
            let shared = Arc::clone(&pool.shared);
            let helper = builder(seat + 1).spawn(move || shared.serve(seat, seat < spinners));
            pool.helpers.push(helper.map_err(|error| Error::Spawn {
                got: threads,
                started: seat + 1,
                reason: error.to_string(),
            })?);
        }
        // A starting thread takes a lock of Rust's runtime, which a `fork` now would leave held.
        while pool.shared.started.load(Acquire) < helpers {
            thread::sleep(NAP);
        }
        Ok(pool)
    }

    /// Wakes the workers, and keeps them awake through gaps of up to 10 milliseconds for as long as
    /// the guard lives. Take it a little before a network's first layer, and drop it after the last.
    pub fn keep_warm(&self) -> KeepWarm<'_> {
        self.shared.guards.fetch_add(1, Relaxed);
        self.wake(self.spinners);
        KeepWarm(self)
    }

    /// For a helper that is awake this is one uncontended exchange. It also makes its next park
    /// return at once and see all that was written before, so no wake-up is lost.
    fn wake(&self, helpers: usize) {
        self.helpers[..helpers].iter().for_each(|helper| helper.thread().unpark());
    }
}

impl ThreadPool for WorkerPool {
    fn threads(&self) -> usize {
        self.helpers.len() + 1
    }

    /// A panic in `work` is passed on to the caller once every call has ended.
    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        if workers == 0 {
            return;
        }
        let panic = Mutex::new(None);
        // The closures hold copies, since each reference is one more cache miss for a helper.
        let first_panic = &panic;
        let attempt = move |worker| {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| work(worker))) {
                first_panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
            }
        };
        let helpers = self.helpers.len().min(workers - 1);
        let own_part = || {
            self.wake(helpers);
            attempt(0);
            (helpers + 1..workers).for_each(attempt);
        };
        let mut wait = Wait::default();
        let pause = || {
            if wait.pause() > NAP_AFTER {
                thread::sleep(NAP);
            }
        };
        if !self.shared.handoff.lend(helpers, &move |seat| attempt(seat + 1), own_part, pause) {
            (0..workers).for_each(attempt);
        }
        if let Some(payload) = panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }

    fn overhead(&self) -> Duration {
        Duration::from_nanos(500)
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        if super::process_id() != self.owner {
            // The handles are of the parent's threads, and may by now stand for new ones of this
            // process. They must be neither joined nor detached.
            self.helpers.drain(..).for_each(mem::forget);
            return;
        }
        self.shared.stopped.store(true, Relaxed);
        self.wake(self.helpers.len());
        // Panics of the work were passed on by `run`.
        mem::take(&mut self.helpers).into_iter().for_each(|helper| drop(helper.join()));
    }
}

impl fmt::Debug for WorkerPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerPool").field("threads", &self.threads()).finish_non_exhaustive()
    }
}

/// Keeps the workers of a pool awake between layers. Made by [`WorkerPool::keep_warm`].
#[derive(Debug)]
#[must_use = "the pool stays warm only while the guard lives"]
pub struct KeepWarm<'a>(&'a WorkerPool);

impl Drop for KeepWarm<'_> {
    fn drop(&mut self) {
        self.0.shared.guards.fetch_sub(1, Relaxed);
    }
}

impl Shared {
    /// The life of a helper. One that has no core of its own would only take time from those at
    /// work if it spun.
    fn serve(&self, seat: usize, spins: bool) {
        self.started.fetch_add(1, Release);
        let mut wait = Wait::default();
        loop {
            if self.handoff.help(seat) {
                wait = Wait::default();
            } else if !spins || self.has_spun_enough(wait.pause()) {
                if self.stopped.load(Relaxed) {
                    return;
                }
                thread::park();
                // Even if it is too late for this layer, another is likely to follow.
                wait = Wait::default();
            }
        }
    }

    /// The flags share a cache line with one that every call writes, so they are read only late.
    fn has_spun_enough(&self, idle: Duration) -> bool {
        idle > PARK_AFTER && (idle > PARK_AFTER_WHEN_WARM || self.guards.load(Relaxed) == 0)
    }
}

/// One stretch of waiting for another thread.
#[derive(Default)]
struct Wait {
    pauses: u32,
    start: Option<Instant>,
    waited: Duration,
}

impl Wait {
    /// A short wait never reads the clock.
    const SPINS_PER_READING: u32 = 32;

    /// Lets a moment pass, and tells about how long the wait has lasted.
    fn pause(&mut self) -> Duration {
        let yields = self.waited > YIELD_AFTER;
        if yields {
            thread::yield_now();
        } else {
            spin_loop();
        }
        self.pauses = self.pauses.wrapping_add(1);
        if yields || self.pauses.is_multiple_of(Self::SPINS_PER_READING) {
            self.waited = self.start.get_or_insert_with(Instant::now).elapsed();
        }
        self.waited
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_thread_is_an_error() {
        let stack = |worker| if worker == 3 { usize::MAX / 4 } else { 1 << 20 };
        let pool = WorkerPool::start(5, |worker| thread::Builder::new().stack_size(stack(worker)));
        assert!(matches!(pool, Err(Error::Spawn { got: 5, started: 3, .. })), "{pool:?}");
    }
}
