//! The kinds of kernel that compute an ordinary layer directly.

use std::ops::Range;

use isolane_kernels::curve::Curve;
use isolane_kernels::{Cuts, ElementType};

use super::depthwise::Depthwise;
use super::int16_depthwise::Int16Depthwise;
use crate::base::exec::{Scratch, Split};
use crate::base::memory::LINE_WORDS;
use crate::gemm::Gemm;
use crate::ops::conv::route::job::Setup;
use crate::ops::conv::route::patch::Widening;
use crate::tensor::geometry::PhaseTaps;
use crate::tensor::{Target, WindowedInput};
use crate::weights::PackedWeights;

/// Some taps of the kernel, the driver that has their weights, and how it needs a staged input.
#[derive(Debug)]
pub(crate) struct Phase {
    pub(crate) taps: [PhaseTaps; 2],
    pub(crate) driver: Driver,
    pub(crate) widening: Widening,
}

/// Packed weights, and the loops that run an ordinary layer from NHWC to NHWC with them.
#[derive(Debug)]
pub(crate) enum Driver {
    Gemm(Gemm),
    Depthwise(Depthwise),
    Int16Depthwise(Int16Depthwise),
}

impl Phase {
    /// Why its kernels cannot read the layer's input and write its output where they lie.
    pub(super) fn cannot_run_in_place(&self, setup: &Setup) -> Option<&'static str> {
        match &self.driver {
            _ if setup.input == ElementType::F32 => None,
            Driver::Depthwise(depthwise) => depthwise.cannot_convert(),
            Driver::Int16Depthwise(_) => Some("its kernel makes no padding"),
            Driver::Gemm(_) if !self.widening.changes_nothing(&setup.layer) => {
                Some("GEMM reads each input many times, so it is converted once")
            }
            Driver::Gemm(gemm) if gemm.finishes_as(setup.output) => None,
            Driver::Gemm(_) => Some("its tiles cannot finish the sums as the output's type"),
        }
    }
}

impl Driver {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Gemm(_) => "GEMM",
            Self::Depthwise(_) | Self::Int16Depthwise(_) => "depthwise",
        }
    }

    pub(crate) fn weights(&self) -> Option<&PackedWeights> {
        match self {
            Self::Gemm(gemm) => gemm.weights.packed(),
            Self::Depthwise(depthwise) => depthwise.plain_weights.packed(),
            Self::Int16Depthwise(depthwise) => Some(&depthwise.weights),
        }
    }

    /// Whether even an f32 NHWC input is best copied into a patch.
    pub(super) fn joins_taps(&self) -> bool {
        matches!(self, Self::Gemm(gemm) if gemm.joins_taps)
    }

    /// The layer's curve, unless its kernels apply that themselves to this input.
    #[inline]
    pub(super) fn leftover_curve(&self, setup: &Setup, input: &WindowedInput<'_>) -> Option<Curve> {
        setup.epilogue.curve().map(|scaled| scaled.curve).filter(|&curve| match self {
            Self::Gemm(gemm) => !gemm.takes_curve(curve),
            Self::Depthwise(depthwise) => !depthwise.takes_curve(curve, input, setup.output),
            Self::Int16Depthwise(_) => true,
        })
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        match self {
            Self::Gemm(gemm) => gemm.scratch_bytes(),
            Self::Depthwise(depthwise) => depthwise.scratch_bytes(),
            Self::Int16Depthwise(depthwise) => depthwise.scratch_bytes(),
        }
    }

    /// How to divide an output of this `[batch, height, width, channels]`.
    pub(super) fn split(&self, output @ [batch, height, width, _]: [usize; 4]) -> Split {
        match self {
            Self::Gemm(gemm) => gemm.split(batch * height * width),
            Self::Depthwise(depthwise) => depthwise.split(output),
            Self::Int16Depthwise(depthwise) => depthwise.split(),
        }
    }

    /// Cuts a tile's channels into ranges that it can compute apart, none over twice `most`.
    pub(super) fn cuts(
        &self,
        channels: Range<usize>,
        most: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let [outer, inner] = match self {
            Self::Gemm(gemm) => gemm.channel_granules(),
            Self::Depthwise(_) | Self::Int16Depthwise(_) => [LINE_WORDS; 2],
        };
        let cut = |Range { start, end }, granule, most| {
            let parts = Cuts::at_most(end - start, granule, most).iter();
            parts.map(move |part| start + part.start..start + part.end)
        };
        // Only a single group can be too long after the first cut.
        cut(channels, outer, most).flat_map(move |part| {
            let most = if part.len() > 2 * most { most } else { 2 * most + inner };
            cut(part, inner, most)
        })
    }

    pub(super) fn compute(
        &self,
        input: &WindowedInput<'_>,
        target: Target<'_>,
        scratch: Scratch<'_>,
    ) {
        match self {
            Self::Gemm(gemm) => gemm.compute(input, target, scratch),
            Self::Depthwise(depthwise) => depthwise.compute(input, target, scratch),
            Self::Int16Depthwise(depthwise) => {
                depthwise.compute((input, 0..depthwise.taps()), target, scratch)
            }
        }
    }
}
