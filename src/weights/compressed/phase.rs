//! What a driver sees of compressed weights. All phases of a transposed layer share one copy.

use std::ops::Range;
use std::sync::Arc;

use isolane_kernels::compressed::{Coding, Decoder, Destination};

use super::PackedCodes;
use crate::tensor::geometry::PhaseTaps;
use crate::weights::PackedWeights;

/// The weights of a direct driver.
#[derive(Clone, Debug)]
pub(crate) enum HeldWeights {
    Packed(PackedWeights),
    Compressed(PhaseCodes),
}

impl HeldWeights {
    pub(crate) fn packed(&self) -> Option<&PackedWeights> {
        if let Self::Packed(weights) = self { Some(weights) } else { None }
    }

    pub(crate) fn compressed(&self) -> Option<&PhaseCodes> {
        if let Self::Compressed(codes) = self { Some(codes) } else { None }
    }
}

/// The steps of some taps.
#[derive(Clone, Debug)]
pub(crate) struct PhaseCodes {
    pub(crate) all: Arc<PackedCodes>,
    pub(crate) taps: [PhaseTaps; 2],
    pub(crate) decoder: &'static Decoder,
}

impl PhaseCodes {
    /// Whether it has all taps.
    pub(crate) fn is_whole(&self) -> bool {
        self.taps.map(|taps| taps.count) == self.all.shape.kernel
    }

    /// What kernels' names call them.
    pub(crate) fn name(&self) -> &'static str {
        match self.all.ribbons.coding {
            Coding::Bf16 => "bf16",
            Coding::Range(_) => "range8",
            Coding::Nibbles(_) => "scaled4",
            Coding::Bytes(_) => "scaled8",
        }
    }

    /// Decodes some of its steps of a matrix.
    pub(crate) fn decode(
        &self,
        (matrix, steps): (usize, Range<usize>),
        destinations: impl Iterator<Item = Destination> + Clone,
        target: &mut [f32],
    ) {
        let (matrix, shape, [down, across]) = (&self.all.matrix(matrix), self.all.shape, self.taps);
        if self.is_whole() {
            return self.decoder.decode(matrix, steps, destinations, target);
        }
        let mut step = steps.start;
        while step < steps.end {
            let (tap, input) = (step / shape.inputs, step % shape.inputs);
            let y = down.first + tap / across.count * down.step;
            let x = across.first + tap % across.count * across.step;
            let first = (y * shape.kernel[1] + x) * shape.inputs + input;
            let (len, done) = ((shape.inputs - input).min(steps.end - step), step - steps.start);
            let further =
                |to: Destination| Destination { offset: to.offset + done * to.pitch, ..to };
            self.decoder.decode(
                matrix,
                first..first + len,
                destinations.clone().map(further),
                target,
            );
            step += len;
        }
    }
}
