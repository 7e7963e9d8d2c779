//! The threads and the workspace of a run.

use std::any::Any;
use std::ffi::c_void;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use isolane::{Context, ThreadPool, WorkerPool};

use crate::call::{Call, handle};
use crate::fields::{growable, load, unused};
use crate::pool::Pool;
use crate::status::{Failure, Result};

type Task = unsafe extern "C" fn(job: *mut c_void, index: usize);
type ParallelFor = unsafe extern "C" fn(user: *mut c_void, count: usize, Task, job: *mut c_void);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawContext {
    pub(crate) size: usize,
    pub(crate) workspace: *mut c_void,
    pub(crate) workspace_bytes: usize,
    pub(crate) pool: *mut Pool,
    pub(crate) parallel_for: Option<ParallelFor>,
    pub(crate) user: *mut c_void,
    pub(crate) threads: usize,
    pub(crate) overhead_ns: usize,
}
growable!(RawContext, first ended with overhead_ns: usize);

/// Calls `run` with the context that the caller describes. Null is one thread and no workspace.
pub(crate) unsafe fn with_context(
    call: &mut Call,
    raw: *const RawContext,
    run: impl FnOnce(&mut Context<'_>) -> isolane::Result<()>,
) -> Result<()> {
    // SAFETY: passed on to the caller.
    unsafe { with_context_sealed(call, raw, |_, context| Ok(run(context)?)) }
}

/// The same for a `run` that has arrays left to read.
pub(crate) unsafe fn with_context_sealed(
    call: &mut Call,
    raw: *const RawContext,
    run: impl FnOnce(&mut Call, &mut Context<'_>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let (threads, workspace) = unsafe { borrow(call, raw) }?;
    let mut context = match &threads {
        Threads::One => Context::new(),
        Threads::Ours(pool) => Context::new().threads(*pool),
        Threads::Engine(pool) => Context::new().threads(pool),
    };
    if let Some(workspace) = workspace {
        context = context.workspace(workspace);
    }
    call.seal();
    run(call, &mut context)
}

/// A workspace that lasts from run to run, for work whose needs cannot be told in advance.
#[derive(Default)]
pub(crate) struct KeptWorkspace(Context<'static>);

impl KeptWorkspace {
    /// As [`with_context_sealed`], but the caller lends only threads.
    pub(crate) unsafe fn with_context<R>(
        &mut self,
        call: &mut Call,
        raw: *const RawContext,
        run: impl FnOnce(&mut Call, &mut Context<'_>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller keeps the header's rules for pointers.
        let (threads, None) = (unsafe { borrow(call, raw) })? else {
            let needed = "NULL, since a runner keeps its own";
            return Err(Failure::argument("context.workspace", "given", needed));
        };
        let mut context = mem::take(&mut self.0).threads(match &threads {
            Threads::One => &CallingThread,
            Threads::Ours(pool) => *pool,
            Threads::Engine(pool) => pool,
        });
        call.seal();
        let outcome = run(call, &mut context);
        let context = context.threads(&CallingThread);
        // SAFETY: it was lent nothing but the pool, which a static one has replaced.
        self.0 = unsafe { mem::transmute::<Context<'_>, Context<'static>>(context) };
        outcome
    }
}

struct CallingThread;

impl ThreadPool for CallingThread {
    fn threads(&self) -> usize {
        1
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..workers).for_each(work);
    }
}

enum Threads<'a> {
    One,
    Ours(&'a WorkerPool),
    Engine(EnginePool),
}

unsafe fn borrow<'a>(
    call: &mut Call,
    raw: *const RawContext,
) -> Result<(Threads<'a>, Option<&'a mut [u8]>)> {
    if raw.is_null() {
        return Ok((Threads::One, None));
    }
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let raw @ RawContext { workspace, workspace_bytes, pool, .. } = load("context", raw)?;
        let threads = match EnginePool::of(&raw)? {
            Some(engine) => Threads::Engine(engine),
            None if pool.is_null() => Threads::One,
            None => Threads::Ours(&handle("context.pool", pool)?.workers),
        };
        let lent = (!workspace.is_null() || workspace_bytes > 0)
            .then(|| call.slice_mut("context.workspace", workspace.cast(), workspace_bytes));
        Ok((threads, lent.transpose()?))
    }
}

/// The caller's own threads.
struct EnginePool {
    parallel_for: ParallelFor,
    user: *mut c_void,
    threads: usize,
    overhead_ns: usize,
}

// SAFETY: `user` is only handed back, and a layer calls its pool from the thread that runs it.
unsafe impl Sync for EnginePool {}

impl EnginePool {
    fn of(raw: &RawContext) -> Result<Option<Self>> {
        let RawContext { user, threads, overhead_ns, .. } = *raw;
        match raw.parallel_for {
            None => {
                unused("context.threads", threads, "without parallel_for")?;
                unused("context.overhead_ns", overhead_ns, "without parallel_for")?;
                Ok(None)
            }
            Some(_) if !raw.pool.is_null() => {
                Err(Failure::argument("context.pool", "given", "NULL with parallel_for"))
            }
            Some(_) if threads == 0 => {
                Err(Failure::argument("context.threads", 0, "at least 1 with parallel_for"))
            }
            Some(parallel_for) => Ok(Some(Self { parallel_for, user, threads, overhead_ns })),
        }
    }
}

/// One call of `parallel_for`. A panic waits here, since it may not unwind through the engine.
struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    workers: usize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

unsafe extern "C" fn task(job: *mut c_void, index: usize) {
    // SAFETY: the engine passes the pointer that it was given, before `parallel_for` returns.
    let job = unsafe { &*job.cast::<Job<'_>>() };
    if index < job.workers
        && let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| (job.work)(index)))
    {
        *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
    }
}

impl ThreadPool for EnginePool {
    fn threads(&self) -> usize {
        self.threads
    }

    fn overhead(&self) -> Duration {
        Duration::from_nanos(if self.overhead_ns == 0 { 2000 } else { self.overhead_ns as u64 })
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        let job = Job { work, workers, panic: Mutex::new(None) };
        // SAFETY: the header binds the callback to return only when its tasks have.
        unsafe {
            (self.parallel_for)(self.user, workers, task, (&raw const job).cast_mut().cast())
        };
        if let Some(payload) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            panic::resume_unwind(payload);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;
    use crate::status::{Status, enter};

    #[test]
    fn a_panic_on_a_worker_does_not_unwind_through_the_engine() {
        unsafe extern "C" fn in_turn(_: *mut c_void, count: usize, task: Task, job: *mut c_void) {
            // SAFETY: it keeps the callback's rules.
            (0..count).for_each(|index| unsafe { task(job, index) });
        }
        let pool =
            EnginePool { parallel_for: in_turn, user: ptr::null_mut(), threads: 2, overhead_ns: 0 };
        let status = enter(|_| {
            pool.run(2, &|worker| assert_eq!(worker, 0));
            Ok(())
        });
        assert_eq!(status, Status::Internal);
    }
}
