//! The GEMM microkernel for a single row, as in a fully connected layer at batch 1.
//!
//! One panel's sums are too few to hide the latency of a multiply-add, so this takes several panels
//! side by side.

use super::step::{F32Weights, Step};
use super::tile::{Strip, load_row};
use crate::simd::floats::{Lanes, Vector};

/// The panels in a tile: eight sums on AVX2, which fill Zen 3's FMA units. Not measured.
pub(crate) const PANELS: usize = 4;

/// Computes the first row of a strip, and the same row for the next `PANELS - 1` panels.
///
/// # Safety
/// The CPU must have the features of `V` and `S`, and `strip` must come from [`super::Gemm::run`]
/// for that many full panels of `VECTORS` vectors, and for the whole sum.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<V: Vector, S: Step<V>, const VECTORS: usize>(strip: &Strip) {
    let width = VECTORS * V::LANES;
    // SAFETY: `run` checked that the table has a row, and that the weights, the biases and the sink
    // have these columns.
    unsafe {
        let mut sums = [[V::splat(0.0); VECTORS]; PANELS];
        for panel in 0..PANELS {
            sums[panel] = load_row::<V, F32Weights, VECTORS>(strip.bias.add(panel * width));
        }
        let mut weights = strip.weights.cast::<S::Weight>();
        for slot in (0..strip.lines).map(|line| line * strip.pitch) {
            let inputs = (*strip.pointers.add(slot)).add(strip.input_offset);
            for k in 0..*strip.widths.add(slot) {
                let input = S::prepare(V::load_lone(inputs, k));
                for panel in 0..PANELS {
                    let row = load_row::<V, S, VECTORS>(weights.add(panel * width * strip.depth));
                    S::add_lane::<0, VECTORS>(&mut sums[panel], row, input);
                }
                weights = weights.add(width);
            }
        }
        for panel in 0..PANELS {
            let columns =
                core::array::from_fn(|v| strip.first_column + panel * width + v * V::LANES);
            strip.finish_or_store::<V, S::Sums, 1, VECTORS>(
                &strip.sink,
                [sums[panel]],
                (columns, Lanes::All),
            );
        }
    }
}
