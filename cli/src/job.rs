//! Commands that run on all the ranks that `mpirun` started.

use anyhow::{Result, anyhow};
use isolane::ranks::{self, Communicator};

/// Calls `work` on every rank. It must fail on all or on none: rank 0 then says why, and each exits
/// with status 1. `option` is what asked for ranks.
#[cfg(feature = "mpi")]
pub(crate) fn on_ranks(
    option: &str,
    work: impl FnOnce(&dyn Communicator) -> Result<()>,
) -> Result<()> {
    let universe = mpi::initialize().ok_or_else(|| anyhow!("{option} cannot start MPI twice"))?;
    let ranks = ranks::Mpi::new(&universe.world());
    let Err(error) = work(&ranks) else { return Ok(()) };
    // `mpirun` kills the job when the first rank fails, so the line must be out before any can
    // exit.
    if ranks.rank() == 0 {
        crate::complain(&format!("error: {error:#}"));
    }
    let _ = ranks.all_reduce_min(&mut [0]);
    drop((ranks, universe));
    std::process::exit(1)
}

#[cfg(not(feature = "mpi"))]
pub(crate) fn on_ranks(
    option: &str,
    _: impl FnOnce(&dyn Communicator) -> Result<()>,
) -> Result<()> {
    Err(anyhow!("{option} needs MPI, but this program was built without `--features mpi`"))
}

/// [`ranks::agree`], keeping an error's whole chain of causes.
pub(crate) fn agree<T>(ranks: &dyn Communicator, outcome: Result<T>) -> Result<T> {
    ranks::agree(ranks, outcome.map_err(|error| anyhow!("{error:#}")))
}
