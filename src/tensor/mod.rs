//! Tensors in every layout, and where windows and padding fall on them.

mod any;
mod batch;
pub(crate) mod geometry;
mod nchw;
#[cfg(feature = "ndarray")]
mod ndarray;
mod ndhwc;
mod nhwc;
mod operand;
pub mod pad;
mod reader;
mod signals;
pub mod sliced;
mod stack;
mod windowed;
mod writer;

pub use any::{AnyInput, AnyOutput};
pub(crate) use any::{AnyTensor, PixelRun};
pub(crate) use batch::BatchTile;
pub use nchw::{Nchw, NchwMut};
pub use ndhwc::{Volume, VolumeBuf, VolumeMut};
pub(crate) use ndhwc::{has_volume_shape, slices_shape, volume_shape};
pub use nhwc::{Tensor, TensorBuf, TensorMut};
pub(crate) use nhwc::{check_size, pixel_count};
pub use operand::{Input, Output};
pub(crate) use reader::Reader;
pub(crate) use signals::{Section, Signals};
pub(crate) use stack::{Stack, Stacking};
pub(crate) use windowed::WindowedInput;
pub(crate) use writer::{OutputTile, Target};
