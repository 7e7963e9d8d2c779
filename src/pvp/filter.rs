//! Shared weights as the filter of a convolution.
//!
//! PetaVision scatters from each pre neuron, and a convolution gathers for each output. One
//! permutation of each axis turns either into the other.

use super::error::require;
use super::geometry::{AXES, Axis};
use super::{Encoding, Error, Frame, Geometry, Part, Result, WeightFile};
use crate::base::error::{divisible, has_length, nonzero};
use crate::ranks::{Communicator, agree};
use crate::{Conv2d, Conv2dBuilder, Padding, Weights};

/// One arbor of shared weights, in HWIO order.
///
/// Its taps are those of a cross-correlation or, if an axis is one-to-many, those of a transposed
/// convolution.
///
/// ```
/// use isolane::pvp::{Encoding, Filter, WeightFile};
/// use isolane::{Activation, Weights};
/// # let folder = tempfile::tempdir()?;
///
/// // A 4x4 filter of stride 2, from 3 channels to 8.
/// let oihw = vec![0.5; 8 * 3 * 4 * 4];
/// let filter = Filter::new(Weights::oihw(&oihw), [4, 4], [2, 2], 3, 8)?;
/// let mut file = WeightFile::create(folder.path().join("filter.pvp"))?;
/// file.append_filter(&filter, 0.0, Encoding::F32)?;
///
/// let geometry = file.frame(0)?.geometry([64, 64], [32, 32])?;
/// let filter = file.read_filter(0, geometry, 0)?;
/// let conv = filter.builder()?.activation(Activation::Relu).plan(filter.weights(), None)?;
/// assert_eq!(conv.output_shape([1, 64, 64, 3])?, [1, 32, 32, 8]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Filter {
    /// Shared, with one arbor.
    part: Part,
    geometry: Geometry,
    hwio: Vec<f32>,
}

impl Filter {
    /// A convolution's filter. As in [`Conv2d::builder`], pairs are `[height, width]`.
    ///
    /// The format can hold it if each stride is a power of two that divides the kernel, and the
    /// kernel is odd where the stride is 1. It implies a padding of `(kernel - stride) / 2`.
    pub fn new(
        weights: Weights<'_>,
        kernel: [usize; 2],
        stride: [usize; 2],
        input_channels: usize,
        output_channels: usize,
    ) -> Result<Self> {
        let names = [
            ("the kernel height", "the vertical stride"),
            ("the kernel width", "the horizontal stride"),
        ];
        for (axis, (kernel_name, stride_name)) in names.into_iter().enumerate() {
            let (kernel, stride) = (kernel[axis], stride[axis]);
            nonzero(&[(kernel_name, kernel)])?;
            require(stride.is_power_of_two(), stride_name, stride, "a power of two")?;
            divisible((kernel_name, kernel), (stride_name, stride))?;
            require(stride > 1 || kernel % 2 == 1, kernel_name, kernel, "odd at stride 1")?;
        }
        let (pre, post) = ([stride[1], stride[0], input_channels], [1, 1, output_channels]);
        let patch = [kernel[1] / stride[1], kernel[0] / stride[0]];
        Self::with_geometry(weights, Geometry::shared(pre, post, patch)?)
    }

    /// The filter of one arbor of a shared `geometry`, which may be one-to-many.
    ///
    /// Refuses a non-shared geometry, and weights that are not as many as one arbor's.
    pub fn with_geometry(weights: Weights<'_>, geometry: Geometry) -> Result<Self> {
        has_length("the weight array", weights.values.len(), Self::part(geometry)?.value_count())?;
        let mut filter = Self::zeros(geometry)?;
        let (inputs, outputs) = (geometry.pre()[2], geometry.post()[2]);
        let strides =
            weights.layout.strides(filter.hwio.len() / (inputs * outputs), inputs, outputs);
        for (row, values) in filter.hwio.chunks_exact_mut(outputs).enumerate() {
            let first = row / inputs * strides[0] + row % inputs * strides[1];
            for (output, value) in values.iter_mut().enumerate() {
                *value = weights.values[first + output * strides[2]];
            }
        }
        Ok(filter)
    }

    fn part(geometry: Geometry) -> Result<Part> {
        require(geometry.is_shared(), "a filter's geometry", "non-shared", "shared")?;
        Part::whole(geometry.with_arbors(1)?)
    }

    fn zeros(geometry: Geometry) -> Result<Self> {
        let part = Self::part(geometry)?;
        Ok(Self { part, geometry: geometry.with_arbors(1)?, hwio: part.zeros()? })
    }

    /// The connection that it belongs to, with one arbor.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// The `[height, width]` of its kernel.
    pub fn kernel(&self) -> [usize; 2] {
        kernel_of(self.geometry)
    }

    /// Its values: `[kernel height, kernel width, pre features, post features]`.
    pub fn hwio(&self) -> &[f32] {
        &self.hwio
    }

    /// Its values, for [`Conv2dBuilder::plan`].
    pub fn weights(&self) -> Weights<'_> {
        Weights::hwio(&self.hwio)
    }

    /// The layer that delivers as PetaVision does with zeros in the halo, to be refined and
    /// planned.
    ///
    /// It is [transposed](Conv2dBuilder::transposed) if an axis is one-to-many, and the other axis
    /// must then not be many-to-one. Otherwise, for an input that has its halo, set the padding to
    /// [`Padding::Valid`].
    pub fn builder(&self) -> Result<Conv2dBuilder> {
        layer_of(self.geometry)
    }

    /// Plans [`Self::builder`] as it is.
    pub fn plan(&self) -> Result<Conv2d> {
        Ok(self.builder()?.plan(self.weights(), None)?)
    }

    /// Its values in file order, for [`WeightFile::append`] and [`WeightFile::rewrite`]. Those of
    /// several filters, joined, are as many arbors.
    pub fn to_kernels(&self) -> Result<Vec<f32>> {
        let (mut kernels, outputs) = (self.part.zeros()?, self.geometry.post()[2]);
        for (start, row) in kernel_starts(self.geometry).zip(self.hwio.chunks_exact(outputs)) {
            kernels[start..][..outputs].copy_from_slice(row);
        }
        Ok(kernels)
    }
}

fn kernel_of(geometry: Geometry) -> [usize; 2] {
    let [width, height] = geometry.each_axis(|axis| axis.patch * axis.stride);
    [height, width]
}

pub(super) fn layer_of(geometry: Geometry) -> Result<Conv2dBuilder> {
    let layer = Conv2d::builder(kernel_of(geometry), geometry.pre()[2], geometry.post()[2]);
    let shrinking = geometry.axes.iter().position(|axis| axis.stride > 1);
    let (layer, pads) = match (is_transposed(geometry), shrinking) {
        (false, _) => (layer, geometry.margin()),
        (true, None) => {
            (layer.transposed([0, 0]), geometry.each_axis(|axis| (axis.patch - axis.spread) / 2))
        }
        (true, Some(axis)) => {
            return Err(Error::MixedAxes { many_to_one: AXES[axis], one_to_many: AXES[1 - axis] });
        }
    };
    let [across, down] = geometry.each_axis(|axis| axis.stride.max(axis.spread));
    let [x, y] = pads.map(usize::cast_signed);
    Ok(layer.stride([down, across]).padding(Padding::Explicit([y, x, y, x])))
}

/// Rearranges an arbor.
pub(super) fn into_hwio<T: Copy>(geometry: Geometry, kernels: &[T], hwio: &mut [T]) {
    let outputs = geometry.post()[2];
    for (start, row) in kernel_starts(geometry).zip(hwio.chunks_exact_mut(outputs)) {
        row.copy_from_slice(&kernels[start..][..outputs]);
    }
}

fn is_transposed(geometry: Geometry) -> bool {
    geometry.axes.iter().any(|axis| axis.spread > 1)
}

/// The kernel and the element of it that a tap is. A transposed layer scatters as PetaVision does.
fn locate(axis: Axis, transposed: bool, tap: usize) -> (usize, usize) {
    if transposed && axis.stride == 1 {
        return (0, tap);
    }
    let tap = tap as i64;
    (
        (tap - axis.margin).rem_euclid(axis.stride) as usize,
        (axis.patch - 1 - tap / axis.stride) as usize,
    )
}

/// For each tap and input in HWIO order, where its outputs start in an arbor.
fn kernel_starts(geometry: Geometry) -> impl Iterator<Item = usize> {
    let [_, ky, kx, inputs, nyp, nxp, outputs] = geometry.shape();
    let (width, transposed) = (nxp * kx, is_transposed(geometry));
    (0..nyp * ky * width).flat_map(move |tap| {
        let (x, px) = locate(geometry.axes[0], transposed, tap % width);
        let (y, py) = locate(geometry.axes[1], transposed, tap / width);
        (0..inputs)
            .map(move |input| ((((y * kx + x) * inputs + input) * nyp + py) * nxp + px) * outputs)
    })
}

impl<R: Communicator> WeightFile<R> {
    /// One arbor of a shared frame, as a [`Filter`] on every rank.
    ///
    /// Refuses a non-shared geometry, a frame that does not fit it, and an arbor that the frame
    /// lacks. [`Filter`] has an example.
    pub fn read_filter(&self, index: isize, geometry: Geometry, arbor: usize) -> Result<Filter> {
        self.frame_of_filter(index, geometry, arbor)?;
        let mut filter = agree(&self.ranks, Filter::zeros(geometry))?;
        let mut kernels = agree(&self.ranks, filter.part.zeros())?;
        self.decode_into(index, arbor as u64 * kernels.len() as u64, &mut kernels)?;
        into_hwio(geometry, &kernels, &mut filter.hwio);
        Ok(filter)
    }

    /// A frame that has this arbor of a shared geometry, and the number of its values.
    pub(super) fn frame_of_filter(
        &self,
        index: isize,
        geometry: Geometry,
        arbor: usize,
    ) -> Result<(Frame, usize)> {
        let needed = geometry.with_arbors(arbor.saturating_add(1));
        let needed = agree(&self.ranks, needed.and_then(Part::whole))?;
        let part = agree(&self.ranks, Filter::part(geometry))?;
        needed.check_on(&self.ranks, None)?;
        Ok((self.frame_for(index, &needed)?, part.value_count()))
    }

    /// [Appends](Self::append) `filter` as a shared frame with one arbor. [`Filter`] has an
    /// example.
    pub fn append_filter(
        &mut self,
        filter: &Filter,
        timestamp: f64,
        encoding: Encoding,
    ) -> Result<()> {
        let kernels = agree(&self.ranks, filter.to_kernels())?;
        self.append(&filter.part, &kernels, timestamp, encoding)
    }
}
