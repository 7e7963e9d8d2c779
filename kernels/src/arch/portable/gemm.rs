//! Integer GEMM in plain Rust, on pairs of `i16`.

use crate::ops::gemm::tile::Strip;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::format::Int8;

pub(crate) const LANES: usize = 4;

/// Computes a strip a row at a time, and finishes its sums in `V`.
///
/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from `Gemm::run` for this tile.
#[inline(always)]
pub(crate) unsafe fn strip<V: Vector, const ROWS: usize, const VECTORS: usize>(strip: &Strip) {
    const { assert!(ROWS == 1 && V::LANES <= LANES) };
    let (columns, lanes) = strip.placement::<VECTORS>(LANES);
    let count = if let Lanes::First(count) = lanes { count } else { LANES };
    for row in 0..strip.tiles {
        let sink = strip.sink.skip(row);
        let output = sink.first_row::<i32>();
        // SAFETY: as in the generic tile, whose loops these are.
        unsafe {
            let mut sums = [[0_i32; LANES]; VECTORS];
            for v in 0..VECTORS {
                let start = if strip.bias.is_null() {
                    output.add(columns[v])
                } else {
                    strip.bias.add(v * LANES).cast::<i32>()
                };
                start.copy_to_nonoverlapping(sums[v].as_mut_ptr(), count);
            }
            let mut weights = strip.weights.cast::<[[[i16; 2]; LANES]; VECTORS]>();
            for slot in (0..strip.lines).map(|line| line * strip.pitch) {
                let inputs =
                    (*strip.pointers.add(slot + row)).add(strip.input_offset).cast::<[i16; 2]>();
                for k in 0..*strip.widths.add(slot) {
                    let [x0, x1] = (*inputs.add(k)).map(i32::from);
                    for (sum, &[w0, w1]) in
                        sums.as_flattened_mut().iter_mut().zip((*weights).as_flattened())
                    {
                        *sum =
                            sum.wrapping_add(x0 * i32::from(w0)).wrapping_add(x1 * i32::from(w1));
                    }
                    weights = weights.add(1);
                }
            }
            for v in 0..VECTORS {
                if !strip.finishes {
                    output.add(columns[v]).copy_from_nonoverlapping(sums[v].as_ptr(), count);
                    continue;
                }
                // Bytes fill whole vectors.
                for lane in (0..LANES).step_by(V::LANES) {
                    let sum = [[V::load_i32(sums[v].as_ptr().add(lane))]];
                    sink.finish::<_, Int8, 1, 1>(sum, [columns[v] + lane], Lanes::All);
                }
            }
        }
    }
}
