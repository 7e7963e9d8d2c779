//! Depthwise convolution that finds the input of each tap and output in a [`RowTable`].
//!
//! No two outputs share a load, so it is for inputs that lie on no lattice, or whose windows do not
//! overlap. In return it has almost nothing to set up.

use super::Depthwise;
use crate::ops::epilogue::{Epilogue, Sink};
use crate::simd::CACHE_LINE;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::format::Format;
use crate::simd::schedule::unroll;
use crate::view::{AnyMatrixMut, Code, Matrix, RowTable};

/// The outputs and the vectors in a tile. On Zen 3, 2x4 and 1x8 were as fast with three taps, and
/// slower with many.
const ROWS: usize = 4;
const VECTORS: usize = 2;

/// Some outputs of a depthwise convolution.
#[derive(Debug)]
pub struct Tabled<'a> {
    /// One line, whose entries are the bytes of pixels of the output's type.
    pub inputs: &'a RowTable<'a, u8>,
    /// The entries from one tap's input to the next one's, and from one output's to the next one's.
    pub steps: [usize; 2],
    /// The bytes from the last tap's input for one output to that for the next. It is only a hint.
    pub lookahead: usize,
    /// What int8 inputs stand for.
    pub code: Code,
    /// A bias for each channel.
    pub bias: &'a [f32],
    /// As in a [`Block`](super::Block).
    pub weights: Matrix<'a, f32>,
    /// A row for each output and a column for each channel, of which there is at least a vector.
    pub output: AnyMatrixMut<'a>,
    /// Applied to each sum. It has no curve.
    pub epilogue: Epilogue<'a>,
}

/// A [`Tabled`] whose views have been checked against each other.
pub(crate) struct Job<'a> {
    inputs: *const *const u8,
    steps: [usize; 2],
    lookahead: usize,
    outputs: usize,
    code: Code,
    bias: &'a [f32],
    weights: Matrix<'a, f32>,
    sink: Sink,
}

impl Depthwise {
    /// Computes every output.
    pub fn run_tabled(&self, tabled: Tabled<'_>) {
        let Tabled { inputs, steps, lookahead, code, bias, weights, output, epilogue } = tabled;
        let (outputs, channels, size) = (output.rows(), output.columns(), output.element().size());
        assert!(channels >= self.lanes && [bias.len(), weights.columns()] == [channels; 2]);
        assert!(outputs > 0 && weights.rows() > 0 && inputs.lines() == 1);
        let last = (weights.rows() - 1).saturating_mul(steps[0]);
        assert!(last.saturating_add((outputs - 1).saturating_mul(steps[1])) < inputs.entries());
        let bits = inputs.addresses(0).iter().fold(0, |bits, address| bits | address);
        assert!(bits & (size - 1) == 0 && inputs.least_width() >= channels * size);
        assert!(epilogue.curve.is_none());
        let (inputs, sink) = (inputs.pointers(), Sink::new(self.storage, output, epilogue));
        // SAFETY: owning `self` proves the CPU's features, and the assertions keep the job inside
        // every view.
        unsafe {
            (self.tabled)(&Job { inputs, steps, lookahead, outputs, code, bias, weights, sink })
        }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `job` must come from [`Depthwise::run_tabled`] for `F`.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn outputs<V: Vector, F: Format>(job: &Job<'_>) {
    let (count, mut first) = (job.outputs, 0);
    // SAFETY: passed on to the caller, for outputs that exist.
    unsafe {
        while const { !V::STAYS_SMALL } && first + ROWS <= count {
            strip::<V, F, ROWS>(job, first);
            first += ROWS;
        }
        for first in first..count {
            strip::<V, F, 1>(job, first);
        }
    }
}

/// Computes all channels of `N` outputs. The last vectors step back to end with them.
#[cfg_attr(optimized, inline(always))]
unsafe fn strip<V: Vector, F: Format, const N: usize>(job: &Job<'_>, first: usize) {
    let Job { inputs, steps, lookahead, code, bias, weights, sink, .. } = *job;
    let (sink, size, last) = (sink.skip(first), size_of::<F::Element>(), bias.len() - V::LANES);
    // SAFETY: the table has these entries, and the pixels, the weights and the sink these channels.
    unsafe {
        let first_entry = inputs.add(first * steps[1]);
        let last_entry = first_entry.add((weights.rows() - 1) * steps[0]);
        for channel in (0..bias.len()).step_by(VECTORS * V::LANES) {
            let columns: [usize; VECTORS] = [channel.min(last), (channel + V::LANES).min(last)];
            let mut sums = [[V::splat(0.0); VECTORS]; N];
            for v in 0..VECTORS {
                let bias = V::load(bias.as_ptr().add(columns[v]));
                unroll!(ROW in 0..N, at most 4 => { sums[ROW][v] = bias });
            }
            let (mut entry, mut tap) = (first_entry, weights.as_ptr());
            for _ in 0..weights.rows() {
                let factors = [V::load(tap.add(columns[0])), V::load(tap.add(columns[1]))];
                unroll!(ROW in 0..N, at most 4 => {
                    let pixel = (*entry.add(ROW * steps[1])).cast::<F::Element>();
                    for v in 0..VECTORS {
                        let input = F::load_all(pixel.add(columns[v]), code);
                        sums[ROW][v] = sums[ROW][v].add_product(input, factors[v]);
                    }
                });
                (entry, tap) = (entry.wrapping_add(steps[0]), tap.wrapping_add(weights.stride()));
            }
            // The newest inputs and the outputs are the least likely to be cached: 20% on Zen 3.
            if (channel * size).is_multiple_of(CACHE_LINE) {
                let ahead = |row: *const u8, stride: usize| {
                    V::prefetch(
                        row.wrapping_add(stride.wrapping_mul(N)).wrapping_add(channel * size),
                    );
                };
                unroll!(ROW in 0..N, at most 4 => {
                    ahead(*last_entry.add(ROW * steps[1]), lookahead);
                    ahead(sink.skip(ROW).output, sink.strides[0]);
                });
            }
            sink.finish::<V, F, N, VECTORS>(sums, columns, Lanes::All);
        }
    }
}
