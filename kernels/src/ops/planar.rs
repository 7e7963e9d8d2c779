//! Convolution whose vectors run across pixels, for layers with too few channels to fill them.
//!
//! The input is a plane for each channel, and a tap is an offset within it. Weights are broadcast.
//! Each lane is still one sum, in the contract's order.
//!
//! ```text
//! for each tile of ROWS output channels and VECTORS vectors of pixels:
//!     sums = bias
//!     for each tap, for each input channel:
//!         sums[r][v] += weights[r] * plane[offset + v];  weights advance
//!     store the sums
//! ```

use crate::ops::sizes::Sizes;
use crate::simd::floats::Vector;
use crate::simd::schedule::unroll;
use crate::view::{Matrix, MatrixMut};

/// The vectors across a tile. With one output channel, loads bound it and not latency.
const VECTORS: usize = 4;

/// The planar kernels of one back end.
#[derive(Debug)]
pub struct Planar {
    pub(crate) lanes: usize,
    /// By the output channels.
    pub(crate) tiles: Sizes<unsafe fn(&Strip)>,
}

/// Some output channels that read the same inputs.
#[derive(Debug)]
pub struct Product<'a> {
    /// A row for each input channel.
    pub planes: Matrix<'a, f32>,
    /// For each tap, the column of the planes that it meets for the first sum.
    pub offsets: &'a [usize],
    /// A row for each output channel, which has each tap's weight for each input channel.
    pub weights: Matrix<'a, f32>,
    /// One for each output channel.
    pub biases: &'a [f32],
    /// A row for each output channel, which is a multiple of [`Planar::granule`] long.
    pub sums: MatrixMut<'a, f32>,
}

/// All the pixels of the output channels of one tile. Strides are in words.
pub(crate) struct Strip {
    planes: *const f32,
    plane_stride: usize,
    inputs: usize,
    offsets: *const [usize],
    weights: *const f32,
    weight_stride: usize,
    biases: *const f32,
    sums: *mut f32,
    sum_stride: usize,
    pixels: usize,
}

impl Planar {
    /// The lanes in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The pixels in a tile.
    pub fn granule(&self) -> usize {
        VECTORS * self.lanes
    }

    /// The output channels in the largest tile.
    pub fn most_rows(&self) -> usize {
        self.tiles.most
    }

    /// Computes every sum.
    #[inline]
    pub fn run(&self, Product { planes, offsets, weights, biases, mut sums }: Product<'_>) {
        let (rows, pixels) = (sums.rows(), sums.columns());
        assert!(rows > 0 && weights.rows() == rows && biases.len() == rows);
        assert!(pixels <= planes.columns() && pixels.is_multiple_of(self.granule()));
        assert!(offsets.iter().all(|&offset| offset <= planes.columns() - pixels));
        assert!(offsets.len().saturating_mul(planes.rows()) <= weights.columns());
        let mut strip = Strip {
            planes: planes.as_ptr(),
            plane_stride: planes.stride(),
            inputs: planes.rows(),
            offsets,
            weights: weights.as_ptr(),
            weight_stride: weights.stride(),
            biases: biases.as_ptr(),
            sum_stride: sums.stride(),
            sums: sums.as_mut_ptr(),
            pixels,
        };
        for (count, height) in self.tiles.cover(rows) {
            for _ in 0..count {
                // SAFETY: owning `self` proves the CPU's features. The assertions keep the strip
                // inside every view, and the heights add up to `rows`.
                unsafe { self.tiles.get(height)(&strip) };
                strip.weights =
                    strip.weights.wrapping_add(height.wrapping_mul(strip.weight_stride));
                strip.biases = strip.biases.wrapping_add(height);
                strip.sums = strip.sums.wrapping_add(height.wrapping_mul(strip.sum_stride));
            }
        }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from [`Planar::run`] for these `ROWS`.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<V: Vector, const ROWS: usize>(strip: &Strip) {
    for pixel in (0..strip.pixels).step_by(VECTORS * V::LANES) {
        // SAFETY: passed on to the caller.
        unsafe {
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            for row in 0..ROWS {
                sums[row] = [V::splat(*strip.biases.add(row)); VECTORS];
            }
            let mut weights = strip.weights;
            for &offset in &*strip.offsets {
                let mut plane = strip.planes.wrapping_add(pixel + offset);
                for _ in 0..strip.inputs {
                    let mut inputs = [sums[0][0]; VECTORS];
                    for v in 0..VECTORS {
                        inputs[v] = V::load(plane.add(v * V::LANES));
                    }
                    unroll!(ROW in 0..ROWS, at most 8 => {
                        let weight = V::load_splat(weights, ROW * strip.weight_stride);
                        for v in 0..VECTORS {
                            sums[ROW][v] = sums[ROW][v].add_product(inputs[v], weight);
                        }
                    });
                    (plane, weights) = (plane.wrapping_add(strip.plane_stride), weights.add(1));
                }
            }
            unroll!(ROW in 0..ROWS, at most 8 => {
                for v in 0..VECTORS {
                    sums[ROW][v].store(strip.sums.add(ROW * strip.sum_stride + pixel + v * V::LANES));
                }
            });
        }
    }
}
