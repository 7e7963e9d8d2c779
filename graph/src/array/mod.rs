//! Elements, layouts and memory: what values are made of.

mod buffer;
mod constant;
mod element;
mod layout;
mod operand;
mod public;

pub(crate) use buffer::{Buffer, zeros};
pub(crate) use constant::{Constant, swap_if_big_endian};
pub(crate) use element::Scalar;
pub use element::{Element, Type};
pub(crate) use layout::{Layout, Shape, axis_index, joint_shape, length};
pub(crate) use operand::{Operand, Target};
pub use public::{ArrayBuf, ArrayView, ArrayViewMut};
