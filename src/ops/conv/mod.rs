//! Convolution. Each of these uses only those before it:
//!
//! | | holds |
//! |---|---|
//! | `layer` | the description, and all that follows from it on any machine |
//! | `route` | the ways to run a layer |
//! | `plan` | the choice among them, and the packing of weights for it |
//! | `typed`, `dynamic`, `int16` | the public plans, which add only their element types |
//! | `stream` | a plan on signals that arrive in chunks |

mod batch_norm;
mod dynamic;
mod int16;
mod layer;
mod one_dimension;
mod plan;
mod route;
mod stream;
mod typed;

pub use batch_norm::BatchNorm;
pub use dynamic::DynamicConv2d;
pub(crate) use layer::Placement;
pub use layer::{Algorithm, Conv2dBuilder};
pub use one_dimension::Conv1dBuilder;
pub use plan::{AnyConv2d, AnyDynamicConv2d, AnyFusion, Fusion};
pub(crate) use plan::{IntegerParameters, Parameters, SavedPhase, check_types};
pub use stream::{AnyStream, Stream};
pub use typed::Conv2d;
