//! Runs a driver over the tiles of an output, on the caller's threads and memory.

mod scratch;
mod split;
mod threads;
mod worker_pool;

use std::fmt;
use std::time::Duration;

use isolane_kernels::{Cuts, MatrixMut, Tile, Tiles, float_env};

pub(crate) use scratch::Scratch;
pub(crate) use split::Split;
#[cfg(feature = "rayon")]
pub use threads::CurrentRayonPool;
pub use threads::ThreadPool;
pub use worker_pool::{KeepWarm, WorkerPool};

use crate::Result;
use crate::error::at_least;
use crate::memory::{Aligned, CACHE_LINE, misalignment};

/// The threads and the workspace that layers run with. One context can serve a whole network.
///
/// By default a layer runs on the calling thread, and the context allocates a workspace of its own
/// and keeps it for the next layer. Neither choice changes any output.
///
/// ```
/// use isolane::{Context, Conv2d, Tensor, TensorMut, Weights};
///
/// let conv = Conv2d::builder([1, 1], 2, 1).plan(Weights::hwio(&[1.0, 10.0]), None)?;
/// let mut workspace = vec![0; conv.workspace_size(1)];
/// let mut context = Context::new().workspace(&mut workspace);
///
/// let mut output = [0.0];
/// let input = Tensor::nhwc(&[2.0, 3.0], [1, 1, 1, 2])?;
/// conv.run_into(input, TensorMut::nhwc(&mut output, [1, 1, 1, 1])?, &mut context)?;
/// assert_eq!(output, [32.0]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Context<'a> {
    pool: Option<&'a dyn ThreadPool>,
    lent: Option<&'a mut [u8]>,
    owned: Aligned<u8>,
    /// The threads that the latest layer had room for.
    served: usize,
    /// The latest division of an output, for the tests of its evenness.
    #[cfg(test)]
    division: Option<(Split, split::Division)>,
}

impl<'a> Context<'a> {
    /// One thread, and a workspace that grows on demand.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs on `pool`: a [`WorkerPool`], an engine's own, or with the `rayon` feature a
    /// `rayon::ThreadPool`.
    pub fn threads(self, pool: &'a dyn ThreadPool) -> Self {
        Self { pool: Some(pool), served: 0, ..self }
    }

    /// Works in `bytes` and allocates nothing. They may hold anything and have any alignment.
    /// [`Conv2d::workspace_size`](crate::Conv2d::workspace_size) tells how many are enough. A
    /// layer that needs more refuses to run.
    pub fn workspace(self, bytes: &'a mut [u8]) -> Self {
        Self { lent: Some(bytes), served: 0, ..self }
    }

    /// Calls `compute` once for each tile of `output`, with `scratch` bytes of its own and with the
    /// default floating-point controls.
    pub(crate) fn for_each_tile<T: Copy + Send + Sync>(
        &mut self,
        output: MatrixMut<'_, T>,
        split: Split,
        scratch: usize,
        compute: &(dyn Fn(Tile<'_, T>, Scratch<'_>) + Sync),
    ) -> Result<()> {
        let (pool, threads) = (self.pool, self.usable_threads(scratch));
        let overhead = pool.map_or(Duration::ZERO, ThreadPool::overhead);
        let division = split.divide([output.rows(), output.columns()], threads, overhead);
        #[cfg(test)]
        self.division.replace((split, division));
        let split::Division { workers, cuts: [rows, columns] } = division;
        let workspace = self.bytes(scratch, threads, workers)?;
        let tiles = &Tiles::new(output, rows, columns);

        // A worker starts on its own stretch of tiles, which it probably had in the previous layer.
        // The closures hold copies, since each reference is one more cache miss for a worker.
        let drain = move |worker: usize, scratch: &mut [u8]| {
            let first = worker * tiles.count() / workers;
            let mine =
                (first..tiles.count()).chain((0..first).rev()).filter_map(|i| tiles.claim(i));
            float_env::with_defaults(|| mine.for_each(|tile| compute(tile, Scratch(scratch))));
        };
        if let Some(pool) = pool.filter(|_| workers > 1) {
            let shares = MatrixMut::new(workspace, workers, scratch, scratch);
            let shares =
                &Tiles::new(shares, Cuts::new(workers, 1, workers), Cuts::new(scratch, 1, 1));
            pool.run(workers, &move |worker| {
                if let Some(share) = shares.claim(worker) {
                    drain(worker, share.matrix.into_row(0));
                }
            });
        }
        drain(0, workspace);
        Ok(())
    }

    /// The pool's threads. If it has outgrown a lent workspace, the count that last fitted: a run may
    /// take several passes, and must not be refused after the first has written.
    pub(crate) fn usable_threads(&self, share: usize) -> usize {
        let threads = self.pool.map_or(1, ThreadPool::threads).clamp(1, split::MOST_WORKERS);
        let fits =
            self.lent.as_ref().is_none_or(|lent| lent.len() >= workspace_size(share, threads));
        if fits || self.served == 0 { threads } else { threads.min(self.served) }
    }

    /// Sets `len` bytes of the `threads` shares aside. The context that is returned has the rest,
    /// and the same pool.
    pub(crate) fn set_aside(
        &mut self,
        len: usize,
        share: usize,
        threads: usize,
    ) -> Result<(Scratch<'_>, Context<'_>)> {
        let pool = self.pool;
        let (aside, rest) = self.bytes(share, threads, threads)?.split_at_mut(len);
        Ok((Scratch(aside), Context { pool, lent: Some(rest), served: threads, ..Context::new() }))
    }

    /// Aligned room for `workers` shares. A lent workspace must have one for every thread, so that
    /// whether it is enough does not depend on the image's size.
    fn bytes(&mut self, share: usize, threads: usize, workers: usize) -> Result<&mut [u8]> {
        let len = share.saturating_mul(workers);
        if let Some(lent) = &mut self.lent {
            at_least("the workspace's length", lent.len(), workspace_size(share, threads))?;
            self.served = threads;
            let start = misalignment(lent).min(lent.len());
            return Ok(&mut lent[start..][..len]);
        }
        if self.owned.len() < len {
            // Freeing the old one first leaves room for the new.
            self.owned = Aligned::default();
            self.owned = Aligned::filled("the workspace", 0, len)?;
        }
        Ok(&mut self.owned[..len])
    }
}

/// The bytes that give each of `threads` an aligned `share`.
pub(crate) fn workspace_size(share: usize, threads: usize) -> usize {
    let alignment = if share == 0 { 0 } else { CACHE_LINE };
    share.saturating_mul(threads.clamp(1, split::MOST_WORKERS)).saturating_add(alignment)
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("threads", &self.pool.map_or(1, ThreadPool::threads))
            .field("lent_bytes", &self.lent.as_deref().map(<[u8]>::len))
            .finish_non_exhaustive()
    }
}
