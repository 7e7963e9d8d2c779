//! From a frame to each rank's slice.

use super::chunks::{BUFFER, CHUNK, Deal, ROOT, Runs, Selection, chunks, len_of};
use super::{Error, Frame, Geometry, Part, Result, WeightFile};
use crate::base::error::addressable;
use crate::base::memory::filled;
use crate::ranks::{Communicator, agree, same_everywhere};

impl<R: Communicator> WeightFile<R> {
    /// Loads this rank's `part` of a frame into `values`, and returns the frame's header.
    ///
    /// The frame must fit the part's geometry, and may have more arbors. A shared frame also fits
    /// non-shared weights, and gives each neuron its kernel. An inactive element is 0 in an f32
    /// frame and the range's minimum in an 8-bit one. A frame that is refused leaves `values`
    /// untouched.
    ///
    /// `values` must have [`Part::value_count`] elements.
    ///
    /// ```
    /// use isolane::pvp::{Encoding, Geometry, Part, WeightFile};
    /// # let folder = tempfile::tempdir()?;
    ///
    /// let mut file = WeightFile::create(folder.path().join("weights.pvp"))?;
    /// file.append(&Part::kernels([1; 7])?, &[0.25], 10.0, Encoding::F32)?;
    ///
    /// let part = Part::whole(Geometry::non_shared([2, 2, 1], [2, 2, 1], [1, 1])?)?;
    /// let mut weights = part.zeros()?;
    /// assert_eq!(file.read(0, &part, &mut weights)?.timestamp(), 10.0);
    /// assert_eq!(weights, [0.25; 4]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn read(&self, index: isize, part: &Part, values: &mut [f32]) -> Result<Frame> {
        part.check_on(&self.ranks, Some(values.len()))?;
        let frame = self.frame_for(index, part)?;
        let is_whole = self.ranks.size() == 1 && values.len() as u64 == part.shape.len();
        match part.geometry {
            Some(geometry) if frame.is_shared() && !geometry.is_shared() => {
                self.spread(&frame, geometry, part, values)?;
            }
            _ if frame.is_shared() || is_whole => self.broadcast(&frame, 0, values)?,
            _ => self.scatter(&frame, part, values)?,
        }
        Ok(frame)
    }

    /// All the values of a frame, in the order of [`Frame::shape`], on every rank. No geometry is
    /// needed.
    ///
    /// Refuses an 8-bit frame whose range is not valid. The [module](super) has an example.
    pub fn decode(&self, index: isize) -> Result<Vec<f32>> {
        let frame = self.frame(index)?;
        let len = addressable("the number of weights", frame.value_count().into());
        let values = len.and_then(|len| filled("the weights", 0.0, len));
        let mut values = agree(&self.ranks, values.map_err(Error::from))?;
        self.decode_into(index, 0, &mut values)?;
        Ok(values)
    }

    /// As [`Self::decode`], but only from value number `start` until `values` is full.
    ///
    /// Refuses to go past the end of the frame.
    pub fn decode_into(&self, index: isize, start: u64, values: &mut [f32]) -> Result<()> {
        let (frame, len) = (self.frame(index)?, values.len() as u64);
        same_everywhere(&self.ranks, &[("the first value", start), ("the number of values", len)])?;
        self.on_root(|_| {
            let (end, count) = (i128::from(start) + i128::from(len), frame.value_count());
            if end > count.into() {
                let (path, name) = (self.path.clone(), "the index of the last value");
                return Err(Error::Missing { path, name, got: end - 1, count });
            }
            frame.check_range(&self.path)
        })?;
        self.broadcast(&frame, start, values)
    }

    /// The header of a frame that can be loaded into `part`.
    pub(super) fn frame_for(&self, index: isize, part: &Part) -> Result<Frame> {
        let frame = self.frame(index)?;
        self.on_root(|_| {
            frame.check_loads_into(&self.path, part).and(frame.check_range(&self.path))
        })?;
        Ok(frame)
    }

    fn broadcast(&self, frame: &Frame, start: u64, values: &mut [f32]) -> Result<()> {
        self.on_root(|store| store.read(frame, start, values))?;
        Ok(self.ranks.broadcast(ROOT, bytemuck::cast_slice_mut(values))?)
    }

    /// Gives each neuron of non-shared weights its kernel from a shared frame.
    fn spread(
        &self,
        frame: &Frame,
        geometry: Geometry,
        part: &Part,
        values: &mut [f32],
    ) -> Result<()> {
        let [kx, ky] = geometry.each_axis(|axis| axis.stride);
        let [arbors, _, _, features, nyp, nxp, nfp] = geometry.shape();
        let kernels = Part::kernels([arbors, ky, kx, features, nyp, nxp, nfp]);
        let mut kernels = agree(&self.ranks, kernels.and_then(|kernels| kernels.zeros()))?;
        self.broadcast(frame, 0, &mut kernels)?;
        blank_beyond_margin(frame, part, values);
        let kernel = |axis: usize, patch: usize| geometry.axes[axis].kernel(patch as u64);
        part.for_each_patch(values, |at, patch| {
            let neuron = (at.arbor * ky + kernel(1, at.y)) * kx + kernel(0, at.x);
            patch.copy_from_slice(
                &kernels[(neuron * features + at.feature) * patch.len()..][..patch.len()],
            );
        });
        Ok(())
    }

    fn scatter(&self, frame: &Frame, part: &Part, values: &mut [f32]) -> Result<()> {
        let len = part.shape.len().min(CHUNK as u64) as usize;
        let mut buffer = agree(&self.ranks, filled(BUFFER, 0.0, len).map_err(Error::from))?;
        blank_beyond_margin(frame, part, values);
        for chunk in chunks(part.shape.len()) {
            let mut prepare = || -> Result<_> {
                let runs = Runs::new(part, Selection::Held, &chunk)?;
                let Some(store) = &self.store else { return Ok((Deal::awaited(&runs)?, runs)) };
                let in_place = runs.as_whole_chunk();
                let target = match &in_place {
                    Some(place) => &mut values[place.clone()],
                    None => &mut buffer[..len_of(&chunk)],
                };
                store.read(frame, chunk.start, target)?;
                let own = match in_place {
                    Some(_) => Vec::new(),
                    None => runs.pack(target, |run| run.in_chunk)?,
                };
                Ok((Deal::sent(own, (part, Selection::Held), &chunk, target)?, runs))
            };
            let (deal, runs) = agree(&self.ranks, prepare())?;
            let packed = deal.exchange(&self.ranks)?;
            if !packed.is_empty() {
                runs.unpack(&packed, values, |run| run.in_slice);
            }
        }
        Ok(())
    }
}

/// Fills the patches that no frame stores, if there are any. The others are overwritten afterwards.
fn blank_beyond_margin(frame: &Frame, part: &Part, values: &mut [f32]) {
    let mut spans = part.spans().into_iter().flatten();
    if spans.any(|span| span.local_len > span.held.end - span.held.start) {
        values.fill(frame.blank());
    }
}
