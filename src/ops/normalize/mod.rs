//! Softmax and the norms, which pass over each line a few times while it is in the cache.

mod channels;
mod norm;
mod softmax;
mod sweep;

pub use norm::Norm;
pub(crate) use norm::run as run_norm;
pub(crate) use softmax::{run as run_softmax, softmax};
pub(crate) use sweep::lines_in_l1;
