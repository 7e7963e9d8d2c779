//! The exchange that gives each rank the pre neurons around its own.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::LocalLayer;
use crate::base::error::has_shape;
use crate::base::memory::filled;
use crate::pvp::Result;
use crate::pvp::part::Span;
use crate::ranks::{Communicator, agree, same_everywhere};
use crate::{Tensor, TensorBuf};

/// Columns and rows of the pre layer. Those of the margin may lie outside it.
#[derive(Clone, Debug)]
struct Area([Range<i64>; 2]);

/// An area of every image, on its way to or from one other rank.
struct Parcel {
    peer: usize,
    area: Area,
    values: Vec<f32>,
}

impl LocalLayer<'_> {
    /// The input of a plan [`with_margin`](Self::with_margin): this rank's `own` pre neurons, with
    /// those of the other ranks around them, and zeros beyond the layer. Collective.
    ///
    /// `own` is `[batch, ny, nx, nf]` for the neurons of [`Self::pre`]. Refuses another shape, and
    /// ranks that differ in the batch size, the geometry or the grid.
    ///
    /// ```
    /// use isolane::pvp::{Error, Geometry, Grid, LocalLayer, Part};
    /// use isolane::ranks::{self, Communicator};
    /// use isolane::Tensor;
    ///
    /// let geometry = Geometry::non_shared([4, 1, 1], [4, 1, 1], [3, 1])?;
    /// let halves = ranks::on_threads(2, |ranks| {
    ///     let part = Part::new(geometry, Grid::new(1, 2, 1)?, ranks.rank())?;
    ///     let layer = LocalLayer::new(part)?.with_margin();
    ///     let conv = layer.plan(&part.values_from(|_| 1.0)?, 0)?;
    ///
    ///     let [columns, _] = layer.pre();
    ///     let own = Tensor::nhwc(&[1.0, 10.0, 100.0, 1000.0][columns], [1, 1, 2, 1])?;
    ///     Ok::<_, Error>(conv.run(&layer.gather_margin(ranks, own)?)?.data().to_vec())
    /// });
    /// assert_eq!(halves.into_iter().collect::<Result<Vec<_>, _>>()?, [[11.0, 111.0], [1110.0, 1100.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gather_margin(&self, ranks: impl Communicator, own: Tensor<'_>) -> Result<TensorBuf> {
        self.part.check_on(&ranks, None)?;
        let [batch, .., features] = own.shape();
        same_everywhere(&ranks, &[("the batch size", batch as u64)])?;
        let (ours, wanted) = (Area::own(&self.spans), Area::with_margin(&self.spans));

        let prepare = || -> Result<_> {
            has_shape("the input", own.shape(), ours.shape(batch, self.part.shape.grid[2]))?;
            let input = TensorBuf::zeros(wanted.shape(batch, features))?;
            let parcel = |peer, area: Area| -> Result<_> {
                let values =
                    filled("the margin", 0.0, area.shape(batch, features).iter().product())?;
                Ok(Parcel { peer, area, values })
            };
            let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
            for (peer, theirs) in self.neighbours(ranks.rank()) {
                outgoing.push(parcel(peer, ours.overlap(&Area::with_margin(&theirs)))?);
                incoming.push(parcel(peer, wanted.overlap(&Area::own(&theirs)))?);
            }
            Ok((input, outgoing, incoming))
        };
        let (mut input, mut outgoing, mut incoming) = agree(&ranks, prepare())?;

        for Parcel { area, values, .. } in &mut outgoing {
            for (pixel, target) in ours.pixels(area, batch).zip(values.chunks_exact_mut(features)) {
                target.copy_from_slice(own.pixels.row(pixel));
            }
        }
        let sends = outgoing.iter().map(|parcel| (parcel.peer, cast_slice(&parcel.values)));
        let receives =
            incoming.iter_mut().map(|parcel| (parcel.peer, cast_slice_mut(&mut parcel.values)));
        let exchanged = ranks.exchange(&Vec::from_iter(sends), &mut Vec::from_iter(receives));
        agree(&ranks, exchanged)?;

        let data = input.data_mut();
        let mut place = |(pixel, values): (usize, &[f32])| {
            data[pixel * features..][..features].copy_from_slice(values);
        };
        wanted.pixels(&ours, batch).zip(own.pixels()).for_each(&mut place);
        for Parcel { area, values, .. } in &incoming {
            wanted.pixels(area, batch).zip(values.chunks_exact(features)).for_each(&mut place);
        }
        Ok(input)
    }

    /// The other ranks of the same batch copy that have pre neurons in this one's margin.
    fn neighbours(&self, rank: usize) -> impl Iterator<Item = (usize, [Span; 2])> {
        let (cells, columns) = (self.part.grid.cells(), self.part.grid.columns);
        let (first, wanted) = (rank / cells * cells, Area::with_margin(&self.spans));
        (first..first + cells).filter(move |&peer| peer != rank).filter_map(move |peer| {
            let theirs = self.part.of_rank(peer).spans()?;
            // Ranks along an axis on which the pre layer is a broadcast layer have the same neurons.
            let is_aligned = [peer % columns == rank % columns, peer / columns == rank / columns];
            let is_twin =
                |axis: usize| !is_aligned[axis] && theirs[axis].held == self.spans[axis].held;
            let is_near = !wanted.overlap(&Area::own(&theirs)).0.iter().any(Range::is_empty);
            (is_near && !is_twin(0) && !is_twin(1)).then_some((peer, theirs))
        })
    }
}

impl Area {
    fn own(spans: &[Span; 2]) -> Self {
        Self(spans.each_ref().map(Span::pre))
    }

    fn with_margin(spans: &[Span; 2]) -> Self {
        let widened =
            |span: &Span| span.pre().start - span.axis.margin..span.pre().end + span.axis.margin;
        Self(spans.each_ref().map(widened))
    }

    fn overlap(&self, other: &Self) -> Self {
        let (ours, theirs) = (&self.0, &other.0);
        Self([0, 1].map(|axis| {
            ours[axis].start.max(theirs[axis].start)..ours[axis].end.min(theirs[axis].end)
        }))
    }

    fn shape(&self, batch: usize, features: usize) -> [usize; 4] {
        let [width, height] = self.0.each_ref().map(|range| (range.end - range.start) as usize);
        [batch, height, width, features]
    }

    /// In images of this area, the index of each pixel of `part`.
    fn pixels(&self, part: &Self, batch: usize) -> impl Iterator<Item = usize> + use<> {
        let [_, height, width, _] = self.shape(batch, 1);
        let [columns, rows] = [0, 1].map(|axis| {
            let (origin, Range { start, end }) = (self.0[axis].start, &part.0[axis]);
            (start - origin) as usize..(end - origin) as usize
        });
        let rows = (0..batch).flat_map(move |image| rows.clone().map(move |y| image * height + y));
        rows.flat_map(move |row| columns.clone().map(move |x| row * width + x))
    }
}
