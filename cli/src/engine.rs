//! The back end and the threads that a command works with.

use std::num::NonZero;
use std::thread::available_parallelism;

use anyhow::{Context as _, Result, ensure};
use isolane::{Backend, Context, CurrentRayonPool};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// More would take long to start, and no layer has work for them.
const MOST_THREADS: usize = 1024;

/// The options that every command takes.
#[derive(Debug, clap::Args)]
pub(crate) struct EngineOptions {
    /// The kernels to use, as `info` lists them [default: $ISOLANE_BACKEND, or the fastest]
    #[arg(long, value_name = "NAME", display_order = 100)]
    pub(crate) backend: Option<String>,

    /// Threads to run on [default: every core; 1 for `bench`; 1, 2 and 7 for `check`]
    #[arg(long, value_name = "N", value_parser = thread_count, display_order = 100)]
    pub(crate) threads: Option<usize>,
}

impl EngineOptions {
    pub(crate) fn backend(&self) -> Result<Backend> {
        match &self.backend {
            Some(name) => Ok(Backend::by_name(name)?),
            None => Backend::selected().context("ISOLANE_BACKEND"),
        }
    }

    pub(crate) fn threads_or_all(&self) -> usize {
        self.threads.unwrap_or_else(|| available_parallelism().map_or(1, NonZero::get))
    }
}

pub(crate) fn thread_count(text: &str) -> Result<usize> {
    let count = text.parse().unwrap_or(0);
    ensure!((1..=MOST_THREADS).contains(&count), "must be a number from 1 to {MOST_THREADS}");
    Ok(count)
}

/// The calling thread alone, or a pool.
pub struct Threads(Option<ThreadPool>);

impl Threads {
    /// Starts the threads.
    pub fn new(count: usize) -> Result<Self> {
        let pool = (count > 1).then(|| ThreadPoolBuilder::new().num_threads(count).build());
        Ok(Self(pool.transpose().with_context(|| format!("cannot start {count} threads"))?))
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, ThreadPool::current_num_threads)
    }

    /// Calls `work` with a context for these threads. It runs inside the pool, so that no layer
    /// pays for entering it.
    pub fn install<R: Send>(&self, work: impl FnOnce(Context<'static>) -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(|| work(Context::new().threads(&CurrentRayonPool))),
            None => work(Context::new()),
        }
    }
}
