//! Replacements for candle-nn's convolution layers, which run on [isolane]'s CPU kernels.
//!
//! They take the same configurations and [`VarBuilder`](candle_nn::VarBuilder), so most models
//! change only their imports.
//!
//! ```
//! use candle_core::{DType, Device, Module, Tensor};
//! use candle_nn::{Conv2dConfig, VarBuilder};
//! use isolane_candle::{Activation, conv2d};
//!
//! let vb = VarBuilder::zeros(DType::F32, &Device::Cpu);
//! let config = Conv2dConfig { padding: 1, groups: 32, ..Default::default() };
//! let conv = conv2d(32, 32, 3, config, vb.pp("depthwise"))?.with_activation(Activation::Relu6);
//! let output = conv.forward(&Tensor::ones((1, 32, 14, 14), DType::F32, &Device::Cpu)?)?;
//! assert_eq!(output.dims(), [1, 32, 14, 14]);
//! # Ok::<(), candle_core::Error>(())
//! ```
//!
//! # Layout
//!
//! Shapes are candle's, `[batch, channels, height, width]`, but an output is a view of
//! channels-last storage, which the next layer reads in place. candle's own operations accept such
//! a view, but most are slow on it. [`Conv2d::absorb_bn`], [`Conv2d::with_activation`],
//! [`Conv2d::forward_with_residual`], [`Pool2d`] and [`channels_last`] keep the layout.
//!
//! # Limits
//!
//! Tensors must be f32 or f16, and on the CPU. There are no gradients: `backward` through a layer
//! returns [`BackwardNotSupported`](candle_core::Error::BackwardNotSupported).
//!
//! # Threads
//!
//! Layers run on the current rayon pool, as candle's do. Run a network inside one
//! [`Device::with_context`](candle_core::Device::with_context), or every layer pays for waking it.

mod constructors;
mod input;
mod layer;
mod layers;
mod output;
mod plan;
mod pool;

pub use constructors::{
    conv_transpose1d, conv_transpose1d_no_bias, conv_transpose2d, conv_transpose2d_no_bias, conv1d,
    conv1d_no_bias, conv2d, conv2d_no_bias,
};
pub use isolane::Activation;
pub use layers::{Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d};
pub use output::channels_last;
pub use pool::Pool2d;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
