//! One table of kernels for each instruction set. Dispatch, tests and reports all read these.

use crate::codec::Codecs;
use crate::cpu;
use crate::depthwise::Depthwise;
use crate::gemm::Gemm;
use crate::lanes::Interleave;
use crate::pool::Pool;
use crate::transpose::Transpose;

/// The kernels for one instruction set.
///
/// Other crates get a table only from [`Kernels::usable`], so holding any part of one proves that
/// the CPU can run it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Kernels {
    /// The back end that it belongs to. Only `portable` has several tables.
    pub backend: &'static str,
    /// The CPU features that its code is compiled with, separated by commas.
    pub features: &'static str,
    /// Whether fused multiply-add is computed in software.
    pub software_fma: bool,
    /// Indirect GEMM.
    pub gemm: Gemm,
    /// Depthwise convolution.
    pub depthwise: Depthwise,
    /// Pooling.
    pub pool: Pool,
    /// Depthwise packing.
    pub interleave: Interleave,
    /// Weight compression.
    pub codecs: Codecs,
    /// Matrix transposes.
    pub transpose: Transpose,
}

/// The fastest first.
static TABLES: &[&Kernels] = &[
    #[cfg(x86_kernels)]
    &crate::x86::avx512::KERNELS,
    #[cfg(x86_kernels)]
    &crate::x86::avx2::KERNELS,
    #[cfg(neon_kernels)]
    &crate::aarch64::neon::KERNELS,
    #[cfg(x86_kernels)]
    &crate::portable::avx::KERNELS,
    #[cfg(x86_kernels)]
    &crate::portable::sse2::KERNELS,
    &crate::portable::scalar::KERNELS,
];

impl Kernels {
    /// The tables that this CPU can run, the fastest first. The last one runs everywhere.
    pub fn usable() -> impl Iterator<Item = &'static Self> {
        TABLES.iter().copied().filter(|table| table.is_usable())
    }

    /// The back end and features of each table that is built in but that this CPU cannot run.
    pub fn unusable() -> impl Iterator<Item = (&'static str, &'static str)> {
        TABLES
            .iter()
            .filter(|table| !table.is_usable())
            .map(|table| (table.backend, table.features))
    }

    fn is_usable(&self) -> bool {
        self.features.split_terminator(',').all(cpu::has)
    }
}

/// Instantiates the generic kernels for a vector type.
///
/// The one feature list both compiles the entry points and, as `FEATURES`, decides whether the table
/// is usable, so the two cannot disagree.
macro_rules! entry_points {
    ($vector:ty $(, $features:literal)?) => {
        const FEATURES: &str = concat!($($features)?);
        const LANES: usize = <$vector as $crate::vector::Vector>::LANES;

        $(#[target_feature(enable = $features)])?
        unsafe fn f32_gemm<const VECTORS: usize, const ROWS: usize>(strip: &$crate::gemm::tile::Strip) {
            // SAFETY: this function has the same contract.
            unsafe { $crate::gemm::tile::strip::<$vector, ROWS, VECTORS>(strip) }
        }

        $(#[target_feature(enable = $features)])?
        unsafe fn f32_depthwise<
            const WIDTH: usize,
            const STRIDE: usize,
            const NARROW: bool,
            const ROWS: usize,
            const VECTORS: usize,
            const PIXELS: usize,
        >(
            strip: &$crate::depthwise::tile::Strip,
        ) {
            // SAFETY: this function has the same contract.
            unsafe { $crate::depthwise::tile::strip::<$vector, WIDTH, STRIDE, NARROW, ROWS, VECTORS, PIXELS>(strip) }
        }

        $(#[target_feature(enable = $features)])?
        unsafe fn f32_pool<const AVERAGE: bool>(window: &$crate::pool::Window) {
            // SAFETY: this function has the same contract.
            unsafe { $crate::pool::reduce::<$vector, AVERAGE>(window) }
        }

        const POOL: $crate::pool::Pool =
            $crate::pool::Pool { maximum: f32_pool::<false>, average: f32_pool::<true> };
    };
}

/// Lists GEMM tiles as `vectors => [rows]`. Both count up from 1.
macro_rules! gemm_tiles {
    ($($vectors:literal => [$($rows:literal),+]),+ $(,)?) => {
        &[$(&[$(f32_gemm::<$vectors, $rows>),+]),+]
    };
}

/// Lists a depthwise family: the kernel rows that it takes, then its tiles as rows x pixels x
/// vectors, where the pixels count up by one. `narrow` is part of one vector.
macro_rules! depthwise_family {
    (width $width:tt, stride $stride:tt: 1 x $pixels:tt x narrow) => {
        depthwise_family!(@ $width, $stride, true, 1, 1, $pixels)
    };
    (width $width:tt, stride $stride:tt: $rows:tt x $pixels:tt x $vectors:tt) => {
        depthwise_family!(@ $width, $stride, false, $rows, $vectors, $pixels)
    };
    (@ $width:tt, $stride:tt, $narrow:tt, $rows:tt, $vectors:tt, [$($pixels:literal),+]) => {
        $crate::depthwise::Family {
            width: $width,
            stride: $stride,
            rows: $rows,
            vectors: if $narrow { 0 } else { $vectors },
            fewest_pixels: [$($pixels),+][0],
            tiles: &[$(f32_depthwise::<$width, $stride, $narrow, $rows, $vectors, $pixels>),+],
        }
    };
}

pub(crate) use {depthwise_family, entry_points, gemm_tiles};
