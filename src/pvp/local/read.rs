//! From a frame straight into each rank's plan, so that no rank holds its weights twice.

use super::{Gatherer, LocalLayer};
use crate::LocalConv2d;
use crate::base::error::addressable;
use crate::base::memory::filled;
use crate::pvp::chunks::{BUFFER, CHUNK, Deal, Runs, Selection, len_of};
use crate::pvp::{Error, Frame, Result, WeightFile};
use crate::ranks::{Communicator, agree, same_everywhere};

impl<R: Communicator> WeightFile<R> {
    /// Plans `layer` with one arbor of a frame. Besides its plan, a rank holds only a few pieces of
    /// the frame at a time.
    ///
    /// Refuses what [`Self::read`] and [`LocalLayer::plan`] do, but the arbor may be any of the
    /// frame's. A shared frame gives each neuron its kernel. [`LocalLayer`] has an example.
    pub fn read_local(
        &self,
        index: isize,
        layer: &LocalLayer<'_>,
        arbor: usize,
    ) -> Result<LocalConv2d> {
        layer.part.check_on(&self.ranks, None)?;
        same_everywhere(&self.ranks, &[("the arbor", arbor as u64)])?;
        let frame = self.frame_for(index, &layer.part)?;
        self.on_root(|_| {
            let (path, got, count) = (self.path.clone(), arbor as i128, frame.arbors() as u64);
            let missing = Error::Missing { path, name: "the arbor", got, count };
            if arbor < frame.arbors() { Ok(()) } else { Err(missing) }
        })?;
        let mut gatherer = agree(&self.ranks, Gatherer::new(layer))?;
        let arbor_len = frame.value_count() / frame.arbors() as u64;
        let source = (&frame, arbor as u64 * arbor_len, arbor_len);
        match frame.is_shared() {
            true => self.gather_kernels(source, layer, &mut gatherer)?,
            false => self.gather_patches(source, layer, &mut gatherer)?,
        }
        Ok(gatherer.finish())
    }

    /// From the `len` values at `start` of a shared frame.
    fn gather_kernels(
        &self,
        (frame, start, len): (&Frame, u64, u64),
        layer: &LocalLayer<'_>,
        gatherer: &mut Gatherer<'_>,
    ) -> Result<()> {
        let mut kernels = self.buffer("the weights", len)?;
        self.decode_into(frame.index().cast_signed(), start, &mut kernels)?;
        let [x, y] = layer.spans.each_ref().map(|span| span.axis);
        let neuron = |[column, row]: [u64; 2]| y.kernel(row) * x.stride as usize + x.kernel(column);
        agree(&self.ranks, gatherer.put_all(&kernels, neuron))
    }

    /// From the `len` values at `start` of a non-shared frame, in chunks of whole patches.
    fn gather_patches(
        &self,
        (frame, start, len): (&Frame, u64, u64),
        LocalLayer { part, .. }: &LocalLayer<'_>,
        gatherer: &mut Gatherer<'_>,
    ) -> Result<()> {
        let ([nx, _, features], patch_len) =
            (part.shape.grid.map(|size| size as u64), part.shape.patch_len());
        let mut buffer =
            self.buffer(BUFFER, (CHUNK as u64).next_multiple_of(patch_len).min(len))?;
        let (most, patch_len) = (buffer.len(), patch_len as usize);
        for chunk in (0..len).step_by(most).map(|first| first..len.min(first + most as u64)) {
            let mut prepare = || -> Result<_> {
                let runs = Runs::new(part, Selection::Held, &chunk)?;
                let Some(store) = &self.store else { return Ok((Deal::awaited(&runs)?, runs)) };
                let values = &mut buffer[..len_of(&chunk)];
                store.read(frame, start + chunk.start, values)?;
                let own = runs.pack(values, |run| run.in_chunk)?;
                Ok((Deal::sent(own, (part, Selection::Held), &chunk, values)?, runs))
            };
            let (deal, runs) = agree(&self.ranks, prepare())?;
            let patches = deal.exchange(&self.ranks)?;
            let records = runs.indices().step_by(patch_len).map(|index| index / patch_len as u64);
            let put =
                records.zip(patches.chunks_exact(patch_len)).try_for_each(|(record, patch)| {
                    let neuron = record / features;
                    gatherer.put([neuron % nx, neuron / nx], (record % features) as usize, patch)
                });
            agree(&self.ranks, put)?;
        }
        Ok(())
    }

    /// `len` zeros on every rank.
    fn buffer(&self, name: &'static str, len: u64) -> Result<Vec<f32>> {
        let values = addressable(name, len.into()).and_then(|len| filled(name, 0.0, len));
        agree(&self.ranks, values.map_err(Error::from))
    }
}
