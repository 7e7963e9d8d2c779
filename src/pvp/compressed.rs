//! An 8-bit frame as the filter of a convolution that keeps its codes.

use super::chunks::ROOT;
use super::error::require;
use super::filter::{into_hwio, layer_of};
use super::{Error, Geometry, Result, WeightFile};
use crate::base::memory::filled;
use crate::codec::ValueRange;
use crate::ranks::{Communicator, agree};
use crate::{CompressedWeights, Conv2d, Conv2dBuilder, Weights};

/// A [`Filter`](super::Filter) whose values are still the frame's bytes.
///
/// ```
/// use isolane::codec::Rounding;
/// use isolane::pvp::{Encoding, Filter, WeightFile};
/// use isolane::{Tensor, Weights};
/// # let folder = tempfile::tempdir()?;
///
/// let filter = Filter::new(Weights::hwio(&[-1.0, 3.0]), [1, 1], [1, 1], 2, 1)?;
/// let mut file = WeightFile::create(folder.path().join("filter.pvp"))?;
/// file.append_filter(&filter, 0.0, Encoding::U8(Rounding::Nearest))?;
///
/// let filter = file.read_compressed_filter(0, filter.geometry(), 0)?;
/// assert_eq!(filter.hwio(), [0, 255]);
/// assert_eq!(filter.plan()?.run(Tensor::nhwc(&[1.0, 10.0], [1, 1, 1, 2])?)?.data(), [29.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct CompressedFilter {
    geometry: Geometry,
    hwio: Vec<u8>,
    range: ValueRange,
}

impl CompressedFilter {
    /// Its codes: `[kernel height, kernel width, pre features, post features]`.
    pub fn hwio(&self) -> &[u8] {
        &self.hwio
    }

    /// The range that they span.
    pub fn range(&self) -> ValueRange {
        self.range
    }

    /// Both, for [`Conv2dBuilder::plan_compressed`].
    pub fn weights(&self) -> CompressedWeights<'_> {
        CompressedWeights::range(Weights::hwio(&self.hwio), self.range)
    }

    /// As [`Filter::builder`](super::Filter::builder).
    pub fn builder(&self) -> Result<Conv2dBuilder> {
        layer_of(self.geometry)
    }

    /// Plans [`Self::builder`] as it is, for f32.
    pub fn plan(&self) -> Result<Conv2d> {
        Ok(self.builder()?.plan_compressed(self.weights(), None)?)
    }
}

impl<R: Communicator> WeightFile<R> {
    /// As [`Self::read_filter`], but decodes nothing. Refuses an f32 frame too.
    pub fn read_compressed_filter(
        &self,
        index: isize,
        geometry: Geometry,
        arbor: usize,
    ) -> Result<CompressedFilter> {
        let (frame, len) = self.frame_of_filter(index, geometry, arbor)?;
        require(frame.is_compressed(), "the frame's encoding", "f32", "8 bits")?;
        let zeros = || agree(&self.ranks, filled("the weights", 0, len).map_err(Error::from));
        let (mut kernels, mut hwio) = (zeros()?, zeros()?);
        self.on_root(|store| store.read_codes(&frame, arbor as u64 * len as u64, &mut kernels))?;
        self.ranks.broadcast(ROOT, &mut kernels)?;
        into_hwio(geometry, &kernels, &mut hwio);
        Ok(CompressedFilter { geometry, hwio, range: frame.range() })
    }
}
