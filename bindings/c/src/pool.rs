//! isolane's own threads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use isolane::{KeepWarm, WorkerPool};

use crate::call::{destroy, handle};
use crate::status::{Failure, Status, enter};

pub(crate) struct Pool {
    /// They borrow `workers`, so they come first and are dropped first.
    guards: Mutex<Vec<KeepWarm<'static>>>,
    /// Unlike a `Box`, it stays validly borrowed while the `Pool` moves.
    pub(crate) workers: Arc<WorkerPool>,
}

impl Pool {
    fn guards(&self) -> MutexGuard<'_, Vec<KeepWarm<'static>>> {
        self.guards.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool_create(
    threads: usize,
    pool: *mut *mut Pool,
) -> Status {
    enter(|call| {
        // SAFETY: the caller keeps the header's rules for pointers.
        let pool = unsafe { call.out_handle("pool", pool) }?;
        pool.give(Pool { guards: Mutex::default(), workers: WorkerPool::new(threads)?.into() });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool_destroy(pool: *mut Pool) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(pool) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool_keep_warm(pool: *mut Pool) -> Status {
    enter(|_| {
        // SAFETY: the handle is live, and keeps the guard no longer than it keeps `workers`.
        let pool: &'static Pool = unsafe { handle("pool", pool) }?;
        pool.guards().push(pool.workers.keep_warm());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool_let_cool(pool: *mut Pool) -> Status {
    enter(|_| {
        // SAFETY: the caller keeps the header's rules for pointers.
        let guard = unsafe { handle("pool", pool) }?.guards().pop();
        let needed = "kept warm by an earlier isolane_pool_keep_warm";
        guard.map(drop).ok_or_else(|| Failure::argument("pool", "cool", needed))
    })
}
