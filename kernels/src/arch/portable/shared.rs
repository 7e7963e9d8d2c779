//! The kernels that need no vector, and so serve every form of `portable`.

use super::TUNING;
use crate::ops::codec::Codecs;
use crate::ops::copy::{self, Transpose};
use crate::ops::interleave::{self, Interleave};

codecs!([] f32);
kernel!([] copy_rows(job: &copy::Job) = copy::rows::copy(job, TUNING.microkernels.long_row));
kernel!([] gather(job: &copy::Job, offsets: &[[usize; 2]], bytes: usize)
    = copy::pattern::gather(job, offsets, bytes));
kernel!([] interleave_3x3(job: &interleave::Job) = interleave::square::<3>(job));
kernel!([] interleave_5x5(job: &interleave::Job) = interleave::square::<5>(job));

pub(crate) const CODECS: Codecs = codecs::KERNELS;

pub(crate) const TRANSPOSE: Transpose = Transpose {
    by_size: [copy::scalar::<u8>, copy::scalar::<u16>, copy::scalar::<u32>, copy::scalar::<u64>],
    copy_rows,
    gather,
};

pub(crate) const INTERLEAVE: Interleave =
    Interleave { size_3x3: interleave_3x3, size_5x5: interleave_5x5 };
