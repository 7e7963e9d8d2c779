//! Convolution. Each of these uses only those before it:
//!
//! | | holds |
//! |---|---|
//! | `layer` | the description, and all that follows from it on any machine |
//! | `route` | the ways to run a layer |
//! | `plan` | the choice among them, and the packing of weights for it |
//! | `typed`, `dynamic`, `int16`, `three_dimensions` | the public plans, which add only their element types |
//! | `stream` | a plan on signals that arrive in chunks |

mod batch_norm;
mod dynamic;
mod int16;
mod layer;
mod one_dimension;
mod plan;
mod route;
mod stream;
mod three_dimensions;
mod typed;

pub use batch_norm::BatchNorm;
pub use dynamic::DynamicConv2d;
pub use layer::{Algorithm, Conv2dBuilder, Conv3dBuilder};
pub(crate) use layer::{Placement, VolumePlacement};
pub use one_dimension::Conv1dBuilder;
pub use plan::{AnyConv2d, AnyConv3d, AnyDynamicConv2d, AnyFusion, Fusion};
pub(crate) use plan::{IntegerParameters, Parameters, SavedPhase, check_types};
pub use stream::{AnyStream, Stream};
pub use three_dimensions::Conv3d;
pub use typed::Conv2d;
