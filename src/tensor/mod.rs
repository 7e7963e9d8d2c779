//! Tensors in every layout, and where windows and padding fall on them.

mod any;
mod batch;
pub(crate) mod geometry;
mod nchw;
#[cfg(feature = "ndarray")]
mod ndarray;
mod nhwc;
mod operand;
pub mod pad;
mod reader;
pub mod sliced;
mod windowed;
mod writer;

pub use any::{AnyInput, AnyOutput};
pub(crate) use any::{AnyTensor, PixelRun};
pub(crate) use batch::BatchTile;
pub use nchw::{Nchw, NchwMut};
pub use nhwc::{Tensor, TensorBuf, TensorMut};
pub(crate) use nhwc::{check_size, pixel_count};
pub use operand::{Input, Output};
pub(crate) use reader::Reader;
pub(crate) use windowed::WindowedInput;
pub(crate) use writer::{OutputTile, Target};
