//! One table of kernels for each instruction set. Dispatch, tests and reports all read these.

use super::tuning::Tuning;
use crate::ops::codec::Codecs;
use crate::ops::compressed::Decoder;
use crate::ops::convert::Convert;
use crate::ops::copy::Transpose;
use crate::ops::depthwise::Depthwise;
use crate::ops::elementwise::Elementwise;
use crate::ops::gemm::{Gemm, IntegerGemm};
use crate::ops::int16::Int16;
use crate::ops::interleave::Interleave;
use crate::ops::lines::Lines;
use crate::ops::local::Local;
use crate::ops::planar::Planar;
use crate::ops::planewise::Planewise;
use crate::ops::pool::Pool;
use crate::ops::resample::Resample;
use crate::ops::winograd::Winograd;
use crate::view::{ElementType, Storage};

/// The kernels for one instruction set.
///
/// Other crates get a table only from [`Kernels::usable`] or [`Kernels::variants`], so holding any
/// part of one proves that the CPU can run it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Kernels {
    /// The back end that it belongs to. Only `portable` has several tables.
    pub backend: &'static str,
    /// The CPU features that its code is compiled with, separated by commas.
    pub features: &'static str,
    /// Whether fused multiply-add is computed in software.
    pub software_fma: bool,
    /// How drivers should block and divide their work for it.
    pub tuning: Tuning,
    /// Indirect GEMM.
    pub gemm: Gemm,
    /// The same with f16 weights.
    pub f16_gemm: Gemm,
    /// Integer GEMM. The last takes pairs, which hold any int8 operands. One before it keeps the
    /// weights as bytes.
    pub int8_gemms: &'static [IntegerGemm],
    /// Compressed weights, for each width of [`Self::gemm`].
    pub decoders: &'static [Decoder],
    /// Depthwise convolution.
    pub depthwise: Depthwise,
    /// The same from f16 to f16.
    pub f16_depthwise: Depthwise,
    /// The same from int8 to int8.
    pub int8_depthwise: Depthwise,
    /// Winograd's transforms in f32, for every shape of tile.
    pub winograd: &'static [Winograd],
    /// The same for 2 x 2 and 4 x 4 around the integer GEMM on pairs, where that is vectorized.
    pub int8_winograd: Option<&'static [Winograd]>,
    /// Products whose vectors run across pixels.
    pub planar: Planar,
    /// Depthwise convolution in f32 from NCHW to NCHW, for some sizes of window.
    pub planewise: &'static [Planewise],
    /// Conversions before and after a GEMM.
    pub convert: Convert,
    /// What layers of `i16` need besides GEMM.
    pub int16: Int16,
    /// Pooling.
    pub pool: Pool,
    /// Locally connected layers.
    pub local: Local,
    /// The operators on arrays.
    pub arrays: Arrays,
    /// Depthwise packing.
    pub interleave: Interleave,
    /// Weight compression.
    pub codecs: Codecs,
    /// Matrix transposes.
    pub transpose: Transpose,
}

/// What the operators on arrays need besides GEMM and copies.
#[derive(Debug)]
#[non_exhaustive]
pub struct Arrays {
    /// Functions and arithmetic.
    pub elementwise: Elementwise,
    /// Reductions, softmax and norms.
    pub lines: Lines,
    /// Resizing.
    pub resample: Resample,
}

impl Kernels {
    /// The depthwise kernels that read and write such elements.
    #[inline]
    pub fn depthwise_for(&self, element: ElementType) -> &Depthwise {
        match element.storage() {
            Storage::Words => &self.depthwise,
            Storage::Halves => &self.f16_depthwise,
            Storage::Bytes => &self.int8_depthwise,
        }
    }

    /// The decoder whose vectors have the lanes of some f32 kernels.
    pub fn decoder_for(&self, kernels: &Gemm) -> &'static Decoder {
        self.decoders.iter().find(|each| each.lanes == kernels.lanes()).expect("no such width")
    }

    /// Winograd's transforms in f32 for tiles of these outputs, each 1 or the same 2 or 4.
    pub fn winograd_for(&self, outputs: [usize; 2]) -> &Winograd {
        self.winograd.iter().find(|each| each.outputs == outputs).expect("no such tile")
    }

    /// This table with other integer kernels, which borrow its tuning. Their `features` must start
    /// with this table's.
    pub(crate) const fn extended(
        self,
        backend: &'static str,
        features: &'static str,
        int8_gemms: &'static [IntegerGemm],
    ) -> Self {
        let mut index = 0;
        while index < self.features.len() {
            assert!(features.as_bytes()[index] == self.features.as_bytes()[index]);
            index += 1;
        }
        assert!(index == features.len() || features.as_bytes()[index] == b',');
        let tuning = Tuning { measured_on: None, ..self.tuning };
        Self { backend, features, int8_gemms, tuning, ..self }
    }
}
