//! Work that is spread over several processes, called ranks.
//!
//! Distributed code talks through a [`Communicator`], so one process and many run the same code:
//!
//! | communicator | ranks |
//! |---|---|
//! | [`OneProcess`] | just this one |
//! | [`on_threads`] | threads of this process, for tests |
//! | `Mpi`, with the feature `mpi` | those of the caller's own MPI communicator |
//!
//! A *collective* call must be made by every rank, in the same order. A rank that returned early
//! would leave the others waiting, so pass whatever can fail on one rank alone through [`agree`]:
//!
//! ```
//! use isolane::ranks::{self, Communicator};
//!
//! let results = ranks::on_threads(3, |ranks| {
//!     let text = if ranks.rank() == 1 { "seven" } else { "7" };
//!     let parsed = text.parse::<u32>().map_err(Box::<dyn std::error::Error>::from);
//!     ranks::agree(ranks, parsed).map_err(|error| error.to_string())
//! });
//! assert_eq!(results, vec![Err("rank 1: invalid digit found in string".to_owned()); 3]);
//! ```

mod agreement;
#[cfg(feature = "mpi")]
mod mpi;
mod threads;

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
pub(crate) use agreement::broadcast_text;
pub use agreement::{agree, same_everywhere};
pub use threads::{ThreadRank, on_threads};

/// Why a collective call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// A step failed on `rank`, and on no lower one. Every rank gets this error.
    #[error("rank {rank}: {message}")]
    #[non_exhaustive]
    Failed { rank: usize, message: String },

    /// Ranks were given different arguments. Every rank gets this error.
    #[error("{name} is {low} on one rank and {high} on another, but must be the same on all")]
    #[non_exhaustive]
    Disagreement { name: &'static str, low: u64, high: u64 },

    /// A message names a rank that is not among the others.
    #[error("the peer is rank {got}, but must be below {size} and not this rank, {rank}")]
    #[non_exhaustive]
    Peer { got: usize, rank: usize, size: usize },

    /// A message did not get through. A [`Communicator`] of your own returns this.
    #[error("the exchange with rank {peer} failed: {reason}")]
    Transport { peer: usize, reason: String },
}

impl Error {
    /// For `map_err`: blames the exchange with `peer`.
    fn transport(peer: usize) -> impl FnOnce(crate::Error) -> Self {
        move |cause| Self::Transport { peer, reason: cause.to_string() }
    }
}

/// Moves bytes between the ranks `0..size`.
///
/// Only [`exchange`](Self::exchange) has to be written for a new transport.
pub trait Communicator {
    /// The number of this rank.
    fn rank(&self) -> usize;

    /// How many ranks there are.
    fn size(&self) -> usize;

    /// Sends each of `sends` to its rank, fills each of `receives` from its rank, and returns when
    /// both are done. Only the ranks named take part.
    ///
    /// All the transfers are under way at once, so ranks may swap with any others in any order.
    /// Those from one rank to another arrive in order. Both ends must give the same length, which
    /// has no limit. An empty slice is no message, and no rank sends to itself.
    ///
    /// The communicators of this crate refuse a peer that is this rank or does not exist.
    /// [`on_threads`] has an example.
    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<(), Error>;

    /// Copies the `bytes` of rank `root` to every other rank. Collective.
    fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<(), Error> {
        if self.rank() != root {
            return self.exchange(&[], &mut [(root, bytes)]);
        }
        let others = (0..self.size()).filter(|&rank| rank != root);
        self.exchange(&others.map(|rank| (rank, &*bytes)).collect::<Vec<_>>(), &mut [])
    }

    /// Replaces each of `values` by its minimum over all ranks. Collective.
    fn all_reduce_min(&self, values: &mut [u64]) -> Result<(), Error> {
        if self.rank() == 0 {
            for rank in 1..self.size() {
                let mut theirs = values.to_vec();
                self.exchange(&[], &mut [(rank, bytemuck::cast_slice_mut(&mut theirs))])?;
                values.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours = theirs.min(*ours));
            }
        } else {
            self.exchange(&[(0, bytemuck::cast_slice(values))], &mut [])?;
        }
        self.broadcast(0, bytemuck::cast_slice_mut(values))
    }
}

impl<C: Communicator + ?Sized> Communicator for &C {
    fn rank(&self) -> usize {
        C::rank(self)
    }

    fn size(&self) -> usize {
        C::size(self)
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<(), Error> {
        C::exchange(self, sends, receives)
    }

    fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<(), Error> {
        C::broadcast(self, root, bytes)
    }

    fn all_reduce_min(&self, values: &mut [u64]) -> Result<(), Error> {
        C::all_reduce_min(self, values)
    }
}

/// The communicator of a process that works alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct OneProcess;

impl Communicator for OneProcess {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<(), Error> {
        check_peers(self, sends, receives)
    }
}

fn check_peers(
    ranks: &dyn Communicator,
    sends: &[(usize, &[u8])],
    receives: &[(usize, &mut [u8])],
) -> Result<(), Error> {
    let (rank, size) = (ranks.rank(), ranks.size());
    let mut peers = sends.iter().map(|send| send.0).chain(receives.iter().map(|receive| receive.0));
    match peers.find(|&peer| peer == rank || peer >= size) {
        Some(got) => Err(Error::Peer { got, rank, size }),
        None => Ok(()),
    }
}

fn check_length(peer: usize, got: usize, needed: usize) -> Result<(), Error> {
    if got == needed {
        return Ok(());
    }
    Err(Error::Transport { peer, reason: format!("it sent {got} bytes, but {needed} are needed") })
}
