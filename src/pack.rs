//! Depthwise parameters in 16-byte lanes: the same little-endian bytes on every machine.
//!
//! This is the layout that Arm Compute Library's depthwise kernels of 2019 consume. With
//! `V = 16 / size of a weight`:
//!
//! - each full group of `V` channels stores its `V` biases, then `V` weights for each tap, across
//!   and then down;
//! - each channel left over stores its bias, then its weights. Nothing is padded.
//!
//! Packing moves bits and does no arithmetic. A missing bias is stored as zero bytes.
//! [`Conv2dBuilder::plan_packed`](crate::Conv2dBuilder::plan_packed) makes a layer of the result.
//!
//! ```
//! use isolane::pack::DepthwiseLayout;
//!
//! let weights: Vec<f32> = (0..45).map(|i| i as f32).collect();
//! let layout = DepthwiseLayout::new([3, 3], 5)?;
//! let packed = layout.pack(&weights, Some(&[0.5; 5]))?;
//! assert_eq!(packed.len(), 200);
//! assert_eq!(packed[164..168], 4_f32.to_le_bytes());
//! # Ok::<(), isolane::Error>(())
//! ```

use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::lanes::{LANE, Taps};

use crate::error::{addressable, at_least, has_length, nonzero, product};
use crate::memory::filled;
use crate::{Backend, Result};

/// A type of 2 or 4 bytes that weights can be packed as. Use `u16` for the bits of any 16-bit float.
pub trait Element: Pod + sealed::Sealed {
    /// The type of the biases that go with such weights.
    type Bias: Pod;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($element:ty),+) => {$(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            type Bias = Self;
        }
    )+};
}

elements!(f32, u32, i32, u16, i16);

/// The size of a depthwise layer's parameters, and where its unpacked weights lie.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct DepthwiseLayout<T = f32> {
    kernel: [usize; 2],
    channels: usize,
    /// `None` for a dense array, whose length must then be exact.
    strides: Option<[usize; 2]>,
    backend: Option<Backend>,
    element: PhantomData<T>,
}

impl<T: Element> DepthwiseLayout<T> {
    const SIZE: usize = size_of::<T>();

    /// The layout of a `[height, width, channels]` array of weights.
    pub fn new(kernel: [usize; 2], channels: usize) -> Result<Self> {
        nonzero(&[
            ("the kernel height", kernel[0]),
            ("the kernel width", kernel[1]),
            ("the channel count", channels),
        ])?;
        let taps = product("the kernel's size", &kernel)?;
        product("the packed size", &[taps + 1, channels, Self::SIZE])?;
        Ok(Self { kernel, channels, strides: None, backend: None, element: PhantomData })
    }

    /// Finds the unpacked weight of `(row, column, channel)` at element
    /// `row * row_stride + column * column_stride + channel`.
    pub fn strides(self, row_stride: usize, column_stride: usize) -> Self {
        Self { strides: Some([row_stride, column_stride]), ..self }
    }

    /// Forces a back end. The default is [`Backend::selected`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// The bytes of the packed parameters.
    pub fn packed_len(&self) -> usize {
        self.rows() * self.channels * Self::SIZE
    }

    /// Packs into a new vector.
    pub fn pack(&self, weights: &[T], bias: Option<&[T::Bias]>) -> Result<Vec<u8>> {
        self.check(weights.len(), bias.map(<[_]>::len), self.packed_len())?;
        let mut packed = filled("the packed parameters", 0, self.packed_len())?;
        self.pack_into(weights, bias, &mut packed)?;
        Ok(packed)
    }

    /// Packs into [`Self::packed_len`] bytes of any alignment.
    pub fn pack_into(
        &self,
        weights: &[T],
        bias: Option<&[T::Bias]>,
        packed: &mut [u8],
    ) -> Result<()> {
        let strides = self.check(weights.len(), bias.map(<[_]>::len), packed.len())?;
        let kernels = &Backend::or_selected(self.backend)?.kernels().interleave;
        let (bytes, bias) = (cast_slice(weights), bias.map(cast_slice));
        let records = self.channels * Self::SIZE / LANE;
        let (groups, leftovers) = packed.split_at_mut(records * LANE * self.rows());
        kernels.run(bias, Taps { bytes, kernel: self.kernel, strides }, records, groups);

        for (index, record) in leftovers.chunks_exact_mut(self.rows() * Self::SIZE).enumerate() {
            let start = records * LANE + index * Self::SIZE;
            let (first, rest) = record.split_at_mut(Self::SIZE);
            first.copy_from_slice(
                bias.map_or(&[0; LANE][..Self::SIZE], |bias| &bias[start..][..Self::SIZE]),
            );
            for (y, row) in rest.chunks_exact_mut(self.kernel[1] * Self::SIZE).enumerate() {
                for (x, weight) in row.chunks_exact_mut(Self::SIZE).enumerate() {
                    weight.copy_from_slice(
                        &bytes[y * strides[0] + x * strides[1] + start..][..Self::SIZE],
                    );
                }
            }
        }
        if cfg!(target_endian = "big") {
            packed.chunks_exact_mut(Self::SIZE).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    /// The inverse of packing. Elements that the strides skip are left as they are.
    pub fn unpack(&self, packed: &[u8], weights: &mut [T], bias: &mut [T::Bias]) -> Result<()> {
        let strides = self.check(weights.len(), Some(bias.len()), packed.len())?;
        self.check_taps_are_apart(strides)?;
        let (weights, bias): (&mut [u8], &mut [u8]) =
            (cast_slice_mut(weights), cast_slice_mut(bias));
        let grouped = self.channels * Self::SIZE / LANE * LANE;
        let mut start = 0;
        while start < bias.len() {
            let width = if start < grouped { LANE } else { Self::SIZE };
            for (row, piece) in
                packed[start * self.rows()..].chunks(width).take(self.rows()).enumerate()
            {
                let target = match row.checked_sub(1) {
                    None => &mut *bias,
                    Some(tap) => {
                        &mut weights[tap / self.kernel[1] * strides[0]
                            + tap % self.kernel[1] * strides[1]..]
                    }
                };
                let target = &mut target[start..][..width];
                target.copy_from_slice(piece);
                if cfg!(target_endian = "big") {
                    target.chunks_exact_mut(Self::SIZE).for_each(<[u8]>::reverse);
                }
            }
            start += width;
        }
        Ok(())
    }

    /// The bias and the taps.
    fn rows(&self) -> usize {
        1 + self.kernel[0] * self.kernel[1]
    }

    /// Checks the lengths, and returns the strides in bytes. One that is never taken is 0.
    fn check(&self, weights: usize, bias: Option<usize>, packed: usize) -> Result<[usize; 2]> {
        has_length("the packed parameters", packed, self.packed_len())?;
        has_length("the bias", bias.unwrap_or(self.channels), self.channels)?;
        let strides = if let Some(strides) = self.strides {
            let reach = |axis: usize| (self.kernel[axis] - 1) as u128 * strides[axis] as u128;
            let span =
                addressable("the weights' extent", reach(0) + reach(1) + self.channels as u128)?;
            at_least("the length of the weight array", weights, span)?;
            strides
        } else {
            has_length("the weight array", weights, (self.rows() - 1) * self.channels)?;
            [self.kernel[1] * self.channels, self.channels]
        };
        Ok([0, 1].map(|axis| if self.kernel[axis] > 1 { strides[axis] * Self::SIZE } else { 0 }))
    }

    /// Taps that share elements would overwrite each other.
    fn check_taps_are_apart(&self, byte_strides: [usize; 2]) -> Result<()> {
        let mut span = self.channels;
        for axis in if byte_strides[1] <= byte_strides[0] { [1, 0] } else { [0, 1] } {
            if self.kernel[axis] > 1 {
                let stride = byte_strides[axis] / Self::SIZE;
                at_least(["the row stride", "the column stride"][axis], stride, span)?;
                span += (self.kernel[axis] - 1) * stride;
            }
        }
        Ok(())
    }
}
