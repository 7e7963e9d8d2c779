//! The runtime's threads, as a pool.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use isolane::ThreadPool;
use ort_sys::OrtKernelContext;

use crate::runtime::{KernelContext, check, function};

/// A run's context, and how many threads it is taken to have.
type Loan = Option<(*const OrtKernelContext, usize)>;

thread_local! {
    static LOAN: Cell<Loan> = const { Cell::new(None) };
}

/// Whatever the runtime has [lent](lend) to the calling thread. It lends its threads anew for each run, while
/// an [`isolane::Context`] keeps its pool and its workspace from run to run.
pub(crate) struct LentThreads;

pub(crate) fn lend<T>(context: KernelContext<'_>, threads: usize, work: impl FnOnce() -> T) -> T {
    with_loan(Some((context.as_ptr(), threads)), work)
}

fn with_loan<T>(loan: Loan, work: impl FnOnce() -> T) -> T {
    struct Restore(Loan);
    impl Drop for Restore {
        fn drop(&mut self) {
            LOAN.set(self.0);
        }
    }
    let _restore = Restore(LOAN.replace(loan));
    work()
}

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

unsafe extern "C" fn task(job: *mut c_void, index: usize) {
    // SAFETY: the runtime passes the pointer that it was given, before `ParallelFor` returns.
    let job = unsafe { &*job.cast::<Job<'_>>() };
    if let Err(payload) = catch_unwind(AssertUnwindSafe(|| (job.work)(index))) {
        *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
    }
}

impl ThreadPool for LentThreads {
    fn threads(&self) -> usize {
        LOAN.get().map_or(1, |(_, threads)| threads)
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        let Some((context, _)) = LOAN.get() else { return (0..workers).for_each(work) };
        let job = Job { work, panic: Mutex::new(None) };
        let argument = (&raw const job).cast_mut().cast();
        // The runtime's loops must not nest. If this one fails, isolane does what is left itself.
        let _outcome = with_loan(None, || {
            // SAFETY: a lent context is live, and the call returns only when its tasks have.
            unsafe {
                check(function!(KernelContext_ParallelFor)(context, task, workers, 0, argument))
            }
        });
        if let Some(payload) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }
}
