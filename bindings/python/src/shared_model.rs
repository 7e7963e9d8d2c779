//! A model that any number of Python's threads may run at once, and forked children too.

use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use isolane::{Context, ThreadPool, WorkerPool};
use isolane_graph::{ArrayBuf, ArrayView, Model, Result, Runner};
use pyo3::Python;

pub(crate) struct SharedModel {
    pub(crate) model: Model,
    resources: Mutex<Resources>,
}

struct Resources {
    /// The process that has the pool's threads.
    process: u32,
    pool: Arc<WorkerPool>,
    idle: Vec<Caller>,
}

/// The memory of one run at a time.
struct Caller {
    runner: Runner,
    /// Borrows from `pool`, and so is declared and dropped before it.
    context: Context<'static>,
    pool: Arc<WorkerPool>,
}

impl Resources {
    fn new(threads: usize) -> Result<Self> {
        let pool = Arc::new(WorkerPool::new(threads)?);
        Ok(Self { process: process::id(), pool, idle: Vec::new() })
    }
}

impl Caller {
    fn new(model: &Model, pool: Arc<WorkerPool>) -> Self {
        // SAFETY: the pool stays in place while its `Arc` lives, and the context never leaves the
        // struct that holds that.
        let context = Context::new().threads(unsafe { &*Arc::as_ptr(&pool) });
        Self { runner: model.runner(), context, pool }
    }
}

impl SharedModel {
    pub(crate) fn new(model: Model, threads: usize) -> Result<Self> {
        Ok(Self { model, resources: Mutex::new(Resources::new(threads)?) })
    }

    /// Releases the GIL meanwhile.
    pub(crate) fn run(
        &self,
        py: Python<'_>,
        inputs: &[(&str, ArrayView<'_>)],
        seed: u64,
    ) -> Result<Vec<ArrayBuf>> {
        let mut caller = self.caller(py)?;
        let outputs = py.detach(|| {
            let _warm = caller.pool.keep_warm();
            caller.runner.set_seed(seed);
            let mut outputs = caller.runner.run(inputs, &mut caller.context)?;
            outputs.iter_mut().for_each(ArrayBuf::make_nans_alike);
            Ok(outputs)
        });
        self.resources(py).idle.push(caller);
        outputs
    }

    fn caller(&self, py: Python<'_>) -> Result<Caller> {
        let mut resources = self.resources(py);
        if resources.process != process::id() {
            *resources = Resources::new(resources.pool.threads())?;
        }
        let idle = resources.idle.pop();
        Ok(idle.unwrap_or_else(|| Caller::new(&self.model, resources.pool.clone())))
    }

    /// Takes proof of the GIL, which a thread that forks holds too. So no child finds them locked.
    fn resources(&self, _: Python<'_>) -> MutexGuard<'_, Resources> {
        self.resources.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
