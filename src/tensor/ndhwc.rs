//! NDHWC activations: borrowed, mutably borrowed, and owned. Each is a tensor of slices.

use super::{Tensor, TensorBuf, TensorMut};
use crate::base::error::{divisible, nonzero, product};
use crate::{Error, Result};

/// The shape of the slices of a valid `[batch, depth, height, width, channels]` shape.
pub(crate) fn slices_shape(
    [batch, depth, height, width, channels]: [usize; 5],
) -> Result<[usize; 4]> {
    nonzero(&[
        ("the depth", depth),
        ("the height", height),
        ("the width", width),
        ("the channel count", channels),
    ])?;
    product("the volume's size", &[batch.max(1), depth, height, width, channels])?;
    Ok([batch * depth, height, width, channels])
}

/// The shape of the volumes of this depth that such slices make.
pub(crate) fn volume_shape(
    [slices, height, width, channels]: [usize; 4],
    depth: usize,
) -> Result<[usize; 5]> {
    nonzero(&[("the depth", depth)])?;
    divisible(("the number of slices", slices), ("the depth", depth))?;
    Ok([slices / depth, depth, height, width, channels])
}

pub(crate) fn has_volume_shape(
    name: &'static str,
    got: [usize; 5],
    needed: [usize; 5],
) -> Result<()> {
    if got == needed {
        return Ok(());
    }
    Err(Error::array_shape(name, &got, format!("have shape {needed:?}")))
}

/// A view of `[batch, depth, height, width, channels]` values. Only the batch size may be 0.
///
/// ```
/// use isolane::{Tensor, Volume};
///
/// let volume = Volume::ndhwc(&[0.0; 120], [2, 3, 4, 5, 1])?;
/// assert_eq!(volume.slices().shape(), [6, 4, 5, 1]);
///
/// let rgb = Tensor::nhwc(&[0_u8; 32], [2, 2, 2, 4])?.channels(0..3)?;
/// assert_eq!(Volume::of_slices(rgb, 2)?.shape(), [1, 2, 2, 2, 3]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Volume<'a, T = f32> {
    slices: Tensor<'a, T>,
    shape: [usize; 5],
}

impl<'a, T: Copy> Volume<'a, T> {
    /// Views `data`, which must have exactly that many elements.
    pub fn ndhwc(data: &'a [T], shape: [usize; 5]) -> Result<Self> {
        Ok(Self { slices: Tensor::nhwc(data, slices_shape(shape)?)?, shape })
    }

    /// Takes every `depth` images as one volume. Refuses a depth that does not divide their number.
    pub fn of_slices(slices: Tensor<'a, T>, depth: usize) -> Result<Self> {
        Ok(Self { shape: volume_shape(slices.shape(), depth)?, slices })
    }

    /// `[batch, depth, height, width, channels]`.
    pub fn shape(&self) -> [usize; 5] {
        self.shape
    }

    /// The slices of all its volumes, as a batch of images.
    pub fn slices(&self) -> Tensor<'a, T> {
        self.slices
    }
}

/// A mutable [`Volume`].
#[derive(Debug)]
pub struct VolumeMut<'a, T = f32> {
    pub(crate) slices: TensorMut<'a, T>,
    shape: [usize; 5],
}

impl<'a, T: Copy> VolumeMut<'a, T> {
    /// As [`Volume::ndhwc`].
    pub fn ndhwc(data: &'a mut [T], shape: [usize; 5]) -> Result<Self> {
        Ok(Self { slices: TensorMut::nhwc(data, slices_shape(shape)?)?, shape })
    }

    /// As [`Volume::of_slices`].
    pub fn of_slices(slices: TensorMut<'a, T>, depth: usize) -> Result<Self> {
        Ok(Self { shape: volume_shape(slices.shape(), depth)?, slices })
    }

    /// `[batch, depth, height, width, channels]`.
    pub fn shape(&self) -> [usize; 5] {
        self.shape
    }
}

/// An owned, dense [`Volume`]. A reference to one can be given to a layer as its input or output.
#[derive(Clone, Debug)]
pub struct VolumeBuf<T = f32> {
    slices: TensorBuf<T>,
    shape: [usize; 5],
}

impl<T: Copy + Default> VolumeBuf<T> {
    /// Volumes of zeros. Only the batch size may be 0.
    pub fn zeros(shape: [usize; 5]) -> Result<Self> {
        Ok(Self { slices: TensorBuf::zeros(slices_shape(shape)?)?, shape })
    }
}

impl<T: Copy> VolumeBuf<T> {
    /// `[batch, depth, height, width, channels]`.
    pub fn shape(&self) -> [usize; 5] {
        self.shape
    }

    /// Its elements.
    pub fn data(&self) -> &[T] {
        self.slices.data()
    }

    /// Its elements.
    pub fn data_mut(&mut self) -> &mut [T] {
        self.slices.data_mut()
    }

    /// A view to read from.
    pub fn view(&self) -> Volume<'_, T> {
        Volume { slices: self.slices.view(), shape: self.shape }
    }
}

impl<'a, T: Copy> From<&'a VolumeBuf<T>> for Volume<'a, T> {
    fn from(volume: &'a VolumeBuf<T>) -> Self {
        volume.view()
    }
}

impl<'a, T: Copy> From<&'a mut VolumeBuf<T>> for VolumeMut<'a, T> {
    fn from(volume: &'a mut VolumeBuf<T>) -> Self {
        Self { slices: volume.slices.view_mut(), shape: volume.shape }
    }
}
