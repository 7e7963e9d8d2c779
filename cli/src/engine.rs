//! The back end and the threads that a command works with.

use std::num::NonZero;
use std::thread::available_parallelism;

use anyhow::{Context as _, Result, ensure};
use isolane::{Backend, Context, WorkerPool};

/// No layer has work for more.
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

/// The calling thread, and the pool's threads that help it.
pub struct Threads {
    count: usize,
    pool: WorkerPool,
}

impl Threads {
    /// Starts the threads.
    pub fn new(count: usize) -> Result<Self> {
        Ok(Self { count, pool: WorkerPool::new(count)? })
    }

    /// How many were asked for.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `work` on this thread, with a context for all of them. They stay awake meanwhile, so
    /// that no layer pays for waking them.
    pub fn install<'a, R>(&'a self, work: impl FnOnce(Context<'a>) -> R) -> R {
        let _warm = self.pool.keep_warm();
        work(Context::new().threads(&self.pool))
    }
}
