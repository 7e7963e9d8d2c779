//! Divides all the images of an output alike, for a driver that takes them together.

use std::ops::Range;

use isolane_kernels::{Stack, TileOf};

use super::{AnyOutput, OutputTile};
use crate::base::exec::{Scratch, Split};
use crate::{Context, Result};

/// The pixels and channels that one worker has claimed in every image.
pub(crate) struct BatchTile<'a> {
    /// Counted within an image.
    pub(crate) pixels: Range<usize>,
    pub(crate) channels: Range<usize>,
    pub(crate) batch: usize,
    /// The pixels of a whole image.
    pub(crate) area: usize,
    is_planar: bool,
    images: Stack<'a>,
}

impl AnyOutput<'_> {
    /// As [`Self::for_each_tile`], but `split` has the pixels of one image as its rows.
    pub(crate) fn for_each_batch_tile(
        self,
        context: &mut Context<'_>,
        split: Split,
        bytes: usize,
        compute: &(dyn Fn(BatchTile<'_>, Scratch<'_>) + Sync),
    ) -> Result<()> {
        let Self { matrix, is_planar, shape: [batch, height, width, _] } = self;
        let split = if is_planar { split.transposed() } else { split };
        context.for_each_tile(Stack::new(matrix, batch), split, bytes, &|tile, scratch| {
            let TileOf { rows, columns, matrix: images } = tile;
            let (pixels, channels) = if is_planar { (columns, rows) } else { (rows, columns) };
            let area = height * width;
            compute(BatchTile { pixels, channels, batch, area, is_planar, images }, scratch);
        })
    }
}

impl BatchTile<'_> {
    /// Its part of one image.
    pub(crate) fn image(&mut self, image: usize) -> OutputTile<'_> {
        OutputTile {
            pixels: image * self.area + self.pixels.start..image * self.area + self.pixels.end,
            channels: self.channels.clone(),
            is_planar: self.is_planar,
            matrix: self.images.matrix(image),
        }
    }
}
