//! The named algorithms, and how `Auto` picks one.
//!
//! For floats the choice decides bits, so it may not depend on the machine. Its figures were fitted
//! on Zen 3, and unlike a `Tuning` they serve every back end.

use isolane_kernels::ElementType;

use super::Conv2dBuilder;
use crate::base::limits;
use crate::tensor::geometry::{Decomposition, Strands};
use crate::{Error, Padding, Result, Window};

/// A method of computing a convolution. Each keeps its output bits in every later release.
///
/// The Winograd algorithms take kernels of any size but 1x1, with any dilation, groups and padding.
/// Planning refuses them for a transposed layer, a stride above 8, and a kernel that falls into more
/// than 64 parts of 3x3. [`reference`](crate::reference) gives their operations. In int8 all
/// algorithms give the same exact sums, and one that could not is passed over for [`Self::Direct`].
///
/// ```
/// use isolane::{Algorithm, Conv2d, Padding, Weights};
///
/// let weights = vec![0.5; 3 * 3 * 64 * 64];
/// let layer = Conv2d::builder([3, 3], 64, 64).padding(Padding::Same);
/// let on = |size| layer.size_hint(size).plan(Weights::hwio(&weights), None);
/// assert_eq!(on([56, 56])?.algorithm(), Algorithm::Winograd4x4);
/// assert_eq!(on([1, 1])?.algorithm(), Algorithm::Direct);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Chosen at planning from the layer's description and its
    /// [size hint](Conv2dBuilder::size_hint) alone, so alike on every machine. A later release may
    /// choose differently. With f16 weights it is [`Self::Direct`], unless the tensors are f16
    /// too and there is a hint.
    #[default]
    Auto,
    /// One fused multiply-add for each tap and input channel, in the order that
    /// [`reference`](crate::reference) gives.
    Direct,
    /// Winograd's F(2, 3) along each axis that has several taps. A 3x3 kernel takes 4/9 of the
    /// multiplications, and 16/9 of the weights.
    Winograd2x2,
    /// Likewise F(4, 3). A 3x3 kernel takes a quarter of the multiplications, and four times the
    /// weights. A 1-D kernel of 7 taps takes 4/7, and 16/7.
    Winograd4x4,
}

/// With fewer rows than this, a product waits for its weights. On Zen 3, memory delivers an f32 in
/// the time of 16 multiply-adds.
const FEWEST_ROWS: u128 = 16;

/// The multiply-adds that take as long as transforming one channel at one position.
const TRANSFORM_COST: u128 = 12;

/// With more transformed inputs than this in a tile, a block of them leaves L2, and they take twice
/// as long. Fitted on Zen 4.
const CACHED_TILE: u128 = 16 << 10;

/// The multiply-adds that take as long as starting one product.
const CALL_COST: u128 = 2500;

/// With fewer channels in a group, Winograd's products are too small to pay for their calls.
pub(super) const FEWEST_CHANNELS: usize = 16;

/// The same among several groups, for any kernel but 3x3 at stride 1. On Skylake-SP, 7x7 kernels in
/// groups of 16 and 32 took over twice as long as with the direct algorithm.
const FEWEST_GROUPED_CHANNELS: usize = 64;

/// How fast a CPU multiplies integers. Their bits are the same with every algorithm.
#[derive(Clone, Copy)]
pub(crate) struct IntegerSpeed {
    /// The direct algorithm multiplies so many times as fast as Winograd's do.
    pub(crate) times: u128,
    /// The sums that one of its pipes adds to at once.
    pub(crate) lanes: u128,
}

impl IntegerSpeed {
    /// [`FEWEST_ROWS`] for Winograd's `i16`. On Zen 5, memory delivers one in the time of 34
    /// multiply-adds, so in a whole model a 14x14 layer takes 1.4 times as long in 4x4 tiles as in 2x2.
    fn fewest_rows(self) -> u128 {
        FEWEST_ROWS.max(self.times * self.lanes)
    }
}

impl Algorithm {
    /// The outputs along each side of a tile, if it has tiles.
    pub(crate) fn tile(self) -> Option<usize> {
        match self {
            Self::Auto | Self::Direct => None,
            Self::Winograd2x2 => Some(2),
            Self::Winograd4x4 => Some(4),
        }
    }
}

impl Conv2dBuilder {
    /// The kernel of this layer, whose window is valid, for Winograd's tiles of this side.
    pub(crate) fn decomposition(&self, side: usize) -> Result<Decomposition> {
        if self.transposed || self.window.kernel == [1, 1] {
            let needed = "Auto or Direct in a layer that is transposed or has a 1x1 kernel";
            return Err(Error::unsupported(
                "the algorithm",
                format!("{:?}", self.algorithm),
                needed,
            ));
        }
        let tile = Decomposition::new(side, &self.window);
        limits::TRIPLES
            .check(("the number of 3x3 parts in a kernel for Winograd", tile.pair_count()))?;
        let stride = self.window.stride[0].max(self.window.stride[1]);
        limits::WINOGRAD_STRIDE.check(("the stride for Winograd", stride))?;
        Ok(tile)
    }

    /// That of this valid layer, if it names one of Winograd's algorithms.
    pub(crate) fn tile(&self) -> Option<Decomposition> {
        self.algorithm.tile().map(|side| Decomposition::new(side, &self.window))
    }

    /// With its algorithm resolved, since transformed weights could not stay compressed.
    pub(crate) fn for_compressed_weights(&self) -> Result<Self> {
        if self.algorithm.tile().is_none() {
            return Ok(self.algorithm(Algorithm::Direct));
        }
        let needed = "Auto or Direct with compressed weights";
        Err(Error::unsupported("the algorithm", format!("{:?}", self.algorithm), needed))
    }

    pub(super) fn check_algorithm(&self) -> Result<()> {
        self.algorithm.tile().map_or(Ok(()), |side| self.decomposition(side).map(drop))
    }

    /// Why `Auto` does not weigh Winograd's algorithms for this valid layer, if it does not.
    fn rules_out_winograd(&self, is_int8: bool) -> Option<&'static str> {
        let Ok(tile) = self.decomposition(2) else {
            return Some("Winograd needs a kernel of several taps that is not transposed or vast");
        };
        let is_square = tile.is_square() && self.window.stride == [1, 1];
        let fewest =
            if is_square || self.groups == 1 { FEWEST_CHANNELS } else { FEWEST_GROUPED_CHANNELS };
        if is_int8 && !is_square {
            Some("in int8, Winograd needs a 3x3 kernel at stride 1")
        } else if self.inputs.min(self.outputs) / self.groups < fewest {
            Some("a group has too few channels for Winograd to pay")
        } else if !is_square && self.size_hint.is_none() {
            // Such layers are often run on short chunks of a stream, whose bits should not differ.
            Some("without a size hint, Auto takes Winograd only for a 3x3 kernel at stride 1")
        } else {
            None
        }
    }

    /// Why this valid layer gets none of Winograd's algorithms, if it gets none.
    pub(crate) fn why_direct(&self, is_int8: bool) -> &'static str {
        self.rules_out_winograd(is_int8).unwrap_or(
            "Direct was named, or Auto prefers it to Winograd for f16 weights or a small image",
        )
    }

    /// This valid layer with the algorithm that such float tensors and weights get.
    pub(crate) fn resolved(&self, [tensors, weights]: [ElementType; 2]) -> Self {
        // Winograd's weights are f32, so f16 ones grow eightfold. Those beside f32 tensors were
        // chosen only to save memory.
        let is_worth_it =
            weights == ElementType::F32 || weights == tensors && self.size_hint.is_some();
        let stays_small = self.algorithm == Algorithm::Auto && !is_worth_it;
        self.algorithm(if stays_small { Algorithm::Direct } else { self.ranked(None)[0] })
    }

    /// The algorithms that suit this valid layer in int8, the fastest first.
    pub(crate) fn algorithms(&self, speed: IntegerSpeed) -> [Algorithm; 3] {
        match self.tile() {
            Some(tile) if !tile.is_square() => [Algorithm::Direct; 3],
            _ => self.ranked(Some(speed)),
        }
    }

    fn ranked(&self, int8: Option<IntegerSpeed>) -> [Algorithm; 3] {
        match self.algorithm {
            Algorithm::Auto if self.rules_out_winograd(int8.is_some()).is_none() => {
                let mut all = [Algorithm::Direct, Algorithm::Winograd2x2, Algorithm::Winograd4x4];
                all.sort_by_key(|&algorithm| self.algorithm(algorithm).cost(int8));
                all
            }
            Algorithm::Auto => [Algorithm::Direct; 3],
            named => [named, Algorithm::Direct, Algorithm::Direct],
        }
    }

    /// The time for one group of one image, in multiply-adds.
    fn cost(&self, int8: Option<IntegerSpeed>) -> u128 {
        let [inputs, outputs] = [self.inputs, self.outputs].map(|all| (all / self.groups) as u128);
        let Window { kernel, stride, dilation, padding } = self.window;
        let (weights, taps) = (inputs * outputs, self.window.taps() as u128);
        // Networks halve their images as they double their channels, from 56 pixels at 64.
        let usual = (56 * 64 / inputs.min(outputs)).max(7);
        // The outputs along each axis, and the strands among them.
        let axes = [0, 1].map(|axis| {
            let period = Strands::new(kernel[axis], stride[axis], dilation[axis]).period as u128;
            let hinted = self.size_hint.map(|size| size[axis].div_ceil(stride[axis]) as u128);
            // Past this, size changes nothing.
            (hinted.unwrap_or(usual * period).min(1 << 20), period)
        });
        let both = |of_axis: &dyn Fn(usize, u128, u128) -> u128| -> u128 {
            (0..2).map(|axis| of_axis(axis, axes[axis].0, axes[axis].1)).product()
        };
        let pixels = both(&|_, len, _| len);

        match (self.tile(), int8) {
            (Some(tile), _) => {
                // Each strand of a dilation has tiles of its own.
                let tiles = both(&|axis, len, step| {
                    let span = tile.outputs()[axis] as u128 * step;
                    len / span * step + step.min(len % span)
                });
                let [products, positions] =
                    [tile.grid(), tile.positions()].map(|[y, x]| (y * x) as u128);
                let staged = tile.pair_count() as u128 * inputs;
                let spills = !tile.is_square() && staged * positions > CACHED_TILE;
                let transforms =
                    tiles * TRANSFORM_COST * (staged * (1 + u128::from(spills)) + outputs);
                let fewest_rows = int8.map_or(FEWEST_ROWS, IntegerSpeed::fewest_rows);
                let cost = products * weights * tiles.max(fewest_rows)
                    + positions * (transforms + CALL_COST);
                // Other kernels save less, so their larger weights often cost more than that.
                if tile.is_square() { cost } else { cost + cost / 8 }
            }
            // Integers are staged, and multiplied, a strand at a time.
            (None, Some(IntegerSpeed { times, .. })) => {
                taps * weights * pixels.max(both(&|_, len, step| len.min(step)) * FEWEST_ROWS)
                    / times
            }
            // Floats skip the taps that a dilation takes far into the padding.
            (None, None) if padding != Padding::Valid => {
                let met = both(&|axis, len, step| {
                    len + (kernel[axis] as u128 - 1) * len.saturating_sub(step - 1)
                });
                weights * met.max(taps * FEWEST_ROWS)
            }
            (None, None) => taps * weights * pixels.max(FEWEST_ROWS),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_dot_product_needs_more_tiles_to_pay_for_larger_weights() {
        let pick = |side: usize, [times, lanes]: [u128; 2]| {
            let layer = Conv2dBuilder::new([3, 3], 256, 256).size_hint([side; 2]);
            layer.algorithms(IntegerSpeed { times, lanes })[0]
        };
        let [skylake, zen_4, zen_5] = [[1, 16], [2, 8], [2, 16]];
        assert_eq!(pick(14, skylake), Algorithm::Winograd4x4);
        assert_eq!(pick(14, zen_4), Algorithm::Winograd4x4);
        assert_eq!(pick(14, zen_5), Algorithm::Winograd2x2);
        assert_eq!(pick(28, zen_5), Algorithm::Winograd4x4);
    }
}
