//! Layers from a `VarBuilder`. candle's own functions fetch the tensors, so the names, shapes and
//! initial values are the same.

use candle_core::{Result, bail};
use candle_nn::{
    Conv1dConfig, Conv2dConfig, ConvTranspose1dConfig, ConvTranspose2dConfig, VarBuilder,
};

use crate::input::check_format;
use crate::{Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d};

macro_rules! constructors {
    ($($name:ident),+: |$config:ident: $Config:ty| $groups:expr => $Layer:ty) => {$(
        #[doc = concat!("Replaces [`candle_nn::", stringify!($name), "()`].")]
        pub fn $name(
            in_channels: usize,
            out_channels: usize,
            kernel_size: usize,
            $config: $Config,
            vb: VarBuilder,
        ) -> Result<$Layer> {
            check_format("the VarBuilder", vb.device(), vb.dtype())?;
            check_sizes(in_channels, out_channels, kernel_size, $groups)?;
            candle_nn::$name(in_channels, out_channels, kernel_size, $config, vb).map(Into::into)
        }
    )+};
}

constructors!(conv1d, conv1d_no_bias: |config: Conv1dConfig| config.groups => Conv1d);
constructors!(conv2d, conv2d_no_bias: |config: Conv2dConfig| config.groups => Conv2d);
constructors!(conv_transpose1d, conv_transpose1d_no_bias:
    |config: ConvTranspose1dConfig| config.groups => ConvTranspose1d);
constructors!(conv_transpose2d, conv_transpose2d_no_bias:
    |config: ConvTranspose2dConfig| 1 => ConvTranspose2d);

/// candle divides by these, and rounds down where the groups do not fit.
fn check_sizes(inputs: usize, outputs: usize, kernel: usize, groups: usize) -> Result<()> {
    let channels = [("in_channels", inputs), ("out_channels", outputs)];
    for (name, size) in channels.into_iter().chain([("kernel_size", kernel), ("groups", groups)]) {
        if size == 0 {
            bail!("{name} is 0, but must be at least 1");
        }
    }
    for (name, count) in channels {
        if !count.is_multiple_of(groups) {
            bail!("{name} is {count}, but must be a multiple of groups, {groups}");
        }
    }
    Ok(())
}
