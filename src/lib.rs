//! Kernels for inference engines, with the same output bits on every CPU and thread
//! count.
//!
//! ```
//! use isolane::{Activation, Conv2d, Padding, Tensor, Weights};
//!
//! let (weights, bias, input) = (vec![0.5; 3 * 3 * 32], vec![1.0; 32], vec![1.0; 112 * 112 * 32]);
//! let conv = Conv2d::builder([3, 3], 32, 32)
//!     .groups(32)
//!     .padding(Padding::Same)
//!     .activation(Activation::Relu6)
//!     .plan(Weights::hwio(&weights), Some(&bias))?;
//! let output = conv.run(Tensor::nhwc(&input, [1, 112, 112, 32])?)?;
//! assert_eq!(output.data()[0], 3.0);
//! # Ok::<(), isolane::Error>(())
//! ```
//!
//! A convolution takes three steps:
//!
//! 1. **Describe** a layer with a [`Conv2dBuilder`].
//! 2. **Plan** it. This validates the layer, picks kernels for a [`Backend`] and packs the weights.
//!    The resulting [`Conv2d`] can be shared between threads, and takes any image size.
//! 3. **Run** it on [`Tensor`] views. A [`Context`] lends the threads and the workspace.
//!
//! The [`reference`](mod@reference) module states the arithmetic that every kernel must equal.
//!
//! # Where to look
//!
//! | for | see |
//! |---|---|
//! | f16 and int8 layers | [`Conv2dBuilder::plan_f16`], [`Quantization`], [`DynamicConv2d`] |
//! | weights that stay compressed | [`Conv2dBuilder::plan_compressed`] |
//! | transposed and one-dimensional layers | [`Conv2dBuilder::transposed`], [`Conv1dBuilder`] |
//! | three-dimensional layers | [`Depth`], [`Conv3d`], [`Pool3d`] |
//! | int16 layers, and signals that arrive in chunks | [`Conv2dBuilder::plan_int16`], [`Stream`] |
//! | NCHW, channel slices and concatenations | [`Input`], [`Output`] |
//! | fusing | [`Activation`], [`Conv2d::run_with_residual`], [`Fusion`], [`BatchNorm`], [`Block`] |
//! | a filter for each output pixel | [`LocalConv2d`] |
//! | pooling | [`Pool2d`] |
//! | matrix products, attention, softmax, norms, elementwise arithmetic, resizing | [`Operator`], on [`Array`]s |
//! | threads | [`WorkerPool`], [`ThreadPool`] |
//! | several processes | [`ranks`], [`bands`] |
//! | storing plans | [`Conv2d::save`], [`Conv2d::load`] |
//! | storing weights | [`codec`], [`pack`], [`pvp`] |
//!
//! Pairs are `[height, width]`, and shapes `[batch, height, width, channels]`, unless an item says
//! otherwise.
//!
//! # Errors
//!
//! A bad argument gives an [`Error`], never a panic, and each item tells what it refuses. Besides,
//! any call that returns a [`Result`] fails if a size is too large or memory runs out, and any that
//! uses the default back end if [`Backend::selected`] does.
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `rayon` (default) | [`ThreadPool`] for rayon's pools, and `CurrentRayonPool` |
//! | `mpi` | `ranks::Mpi`, for communicators of `mpi` 0.8 |
//! | `ndarray` | conversions to and from the views of `ndarray` 0.17, which never copy |

#![deny(unsafe_code)]

// Each folder uses only those before it. `docs/architecture.md` has the map.
mod base;

mod array;
mod tensor;

mod weights;

mod gemm;

mod ops;

pub mod ranks;

pub mod bands;
pub mod pvp;
pub mod reference;
mod saved;

pub use array::{Array, ArrayMut, DataType, Number};
pub use base::backend::Backend;
pub use base::element::{ByteElement, Element, FloatElement, IntegerElement};
pub use base::error::{Error, Result};
#[cfg(feature = "rayon")]
pub use base::exec::CurrentRayonPool;
pub use base::exec::{Context, KeepWarm, ThreadPool, WorkerPool, with_default_float_controls};
pub use gemm::convolver;
/// The brain float of the `half` crate: the high half of an f32.
pub use half::bf16;
/// The 16-bit float of the `half` crate.
pub use half::f16;
pub use ops::block::Block;
pub use ops::conv::{
    Algorithm, BatchNorm, Conv1dBuilder, Conv2d, Conv2dBuilder, Conv3d, Conv3dBuilder,
    DynamicConv2d, Fusion, Stream,
};
pub use ops::elementwise::{Binary, Step, Unary, Value};
pub use ops::epilogue::{Activation, Quantization};
pub use ops::local::LocalConv2d;
pub use ops::matmul::{MatMul, PackedMatrix};
pub use ops::movement::DepthOrder;
pub use ops::normalize::Norm;
pub use ops::operator::Operator;
pub use ops::pool::{Pool2d, Pool3d};
pub use ops::quantize::{dequantize, quantize};
pub use ops::reduce::Reduction;
pub use ops::resize::{Coordinates, Interpolation, Resize};
pub use tensor::geometry::{Depth, Padding, Window};
pub use tensor::pad::PadMode;
pub use tensor::{Input, Nchw, NchwMut, Output, Tensor, TensorBuf, TensorMut, pad, sliced};
pub use tensor::{Volume, VolumeBuf, VolumeMut};
pub use weights::{CompressedWeights, WeightLayout, Weights, codec, pack};

/// Plans and operands whose element types are values, which the typed ones wrap.
///
/// This is for isolane's own command and C library, and may change in any release.
#[doc(hidden)]
pub mod untyped {
    pub use isolane_kernels::ElementType;

    pub use crate::base::element::element_type;
    pub use crate::ops::block::AnyBlock;
    pub use crate::ops::conv::{AnyConv2d, AnyConv3d, AnyDynamicConv2d, AnyFusion, AnyStream};
    pub use crate::tensor::{AnyInput, AnyOutput};
    pub use crate::weights::AnyWeights;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/operators.md")]
struct OperatorsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/volumes.md")]
struct VolumesPage;
