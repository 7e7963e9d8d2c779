//! Locally connected layers, in which every sum has weights of its own.
//!
//! Each weight meets one input of an image, so memory bounds the speed. The weights are therefore
//! one stream, in the order of their use and without padding: a last vector that is not full loads
//! the next step's weights too, and its spare lanes are never stored.
//!
//! ```text
//! for each row of the sums, for each panel of VECTORS vectors in it:
//!     for each pair of images:
//!         sums = biases
//!         for each step:
//!             sums[image][v] += weights[v] * inputs[image][offset];  weights advance by the width
//!         store the sums
//! ```

use crate::simd::CACHE_LINE;
use crate::simd::floats::{Lanes, Vector};
use crate::view::{Matrix, MatrixMut};

/// The vectors across a panel.
const VECTORS: usize = 4;

/// The locally connected kernels of one back end.
#[derive(Debug)]
pub struct Local {
    pub(crate) lanes: usize,
    pub(crate) across_channels: unsafe fn(&Job),
    pub(crate) across_pixels: unsafe fn(&Job),
}

/// What the columns of the sums are, along which the vectors run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Across {
    /// A row is a pixel, and its input is broadcast.
    Channels,
    /// A row is an output channel, and each lane has its own input.
    Pixels,
}

/// For each step of a sum, the input that it meets for the first pixel. Each further pixel meets
/// the next.
#[derive(Clone, Copy, Debug)]
pub struct Offsets<'a> {
    each: &'a [usize],
    largest: usize,
}

impl<'a> Offsets<'a> {
    /// Looks through them once, so that no product has to.
    pub fn new(each: &'a [usize]) -> Self {
        Self { each, largest: each.iter().copied().max().unwrap_or(0) }
    }
}

/// The same sums of a few images.
#[derive(Debug)]
pub struct Product<'a> {
    /// Whether the columns are channels or pixels.
    pub across: Across,
    /// A row for each image, with [`Local::slack`] to spare.
    pub inputs: Matrix<'a, f32>,
    /// Columns of `inputs`.
    pub offsets: Offsets<'a>,
    /// For each row of the sums, `[panel][step][column]` and then [`Local::slack`].
    pub weights: Matrix<'a, f32>,
    /// The bytes by which the weights are prefetched.
    pub lookahead: usize,
    /// What the sums of each image start from.
    pub biases: Matrix<'a, f32>,
    /// The rows of each image in turn.
    pub sums: MatrixMut<'a, f32>,
}

/// A checked [`Product`]. Strides are in words.
pub(crate) struct Job {
    first: Panel,
    images: usize,
    rows: usize,
    columns: usize,
    offsets: *const [usize],
    lookahead: usize,
    input_stride: usize,
    weight_stride: usize,
    bias_stride: usize,
    sum_stride: usize,
}

/// Where the operands of some columns of one row start, in the first image.
#[derive(Clone, Copy)]
struct Panel {
    inputs: *const f32,
    weights: *const f32,
    biases: *const f32,
    sums: *mut f32,
}

impl Local {
    /// The columns in a panel, which is a power of two. Only the last of a row may have fewer.
    pub fn panel_width(&self) -> usize {
        VECTORS * self.lanes
    }

    /// The values past the last weight and the last input that may be read, to no effect.
    pub fn slack(&self) -> usize {
        self.lanes - 1
    }

    /// Computes every sum.
    #[inline]
    pub fn run(&self, product: Product<'_>) {
        let Product { across, inputs, offsets, weights, lookahead, biases, mut sums } = product;
        let (images, rows, columns) = (inputs.rows(), biases.rows(), biases.columns());
        let (kernel, pixels) = match across {
            Across::Channels => (self.across_channels, rows),
            Across::Pixels => (self.across_pixels, columns),
        };
        let holds = |len: usize, needed: usize| needed.saturating_add(self.slack()) <= len;
        assert!(images > 0 && images.checked_mul(rows) == Some(sums.rows()));
        assert!(weights.rows() == rows && sums.columns() == columns);
        assert!(holds(weights.columns(), columns.saturating_mul(offsets.each.len())));
        assert!(holds(inputs.columns(), offsets.largest.saturating_add(pixels)));
        let job = Job {
            first: Panel {
                inputs: inputs.as_ptr(),
                weights: weights.as_ptr(),
                biases: biases.as_ptr(),
                sums: sums.as_mut_ptr(),
            },
            images,
            rows,
            columns,
            offsets: offsets.each,
            lookahead,
            input_stride: inputs.stride(),
            weight_stride: weights.stride(),
            bias_stride: biases.stride(),
            sum_stride: sums.stride(),
        };
        // SAFETY: owning `self` proves the CPU's features. The assertions keep the job inside every
        // view, with its last vectors read whole.
        unsafe { kernel(&job) }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `job` must come from [`Local::run`] for this direction.
#[inline(always)]
pub(crate) unsafe fn product<V: Vector, const ACROSS_PIXELS: bool>(job: &Job) {
    let Panel { inputs, weights, biases, sums } = job.first;
    for row in 0..job.rows {
        for column in (0..job.columns).step_by(VECTORS * V::LANES) {
            let width = (job.columns - column).min(VECTORS * V::LANES);
            // SAFETY: the row and the column exist, and the vectors are the fewest for the width.
            unsafe {
                let panel = Panel {
                    inputs: inputs.add(if ACROSS_PIXELS { column } else { row }),
                    weights: weights.add(row * job.weight_stride + column * job.offsets.len()),
                    biases: biases.add(row * job.bias_stride + column),
                    sums: sums.add(row * job.sum_stride + column),
                };
                match width.div_ceil(V::LANES) {
                    1 => tiles::<V, ACROSS_PIXELS, 1>(job, panel, width),
                    2 => tiles::<V, ACROSS_PIXELS, 2>(job, panel, width),
                    3 => tiles::<V, ACROSS_PIXELS, 3>(job, panel, width),
                    _ => tiles::<V, ACROSS_PIXELS, VECTORS>(job, panel, width),
                }
            }
        }
    }
}

/// One panel of every image. Its weights come from memory for the first, and then from the cache.
#[inline(always)]
unsafe fn tiles<V: Vector, const ACROSS_PIXELS: bool, const N: usize>(
    job: &Job,
    panel: Panel,
    width: usize,
) {
    // SAFETY: passed on to the caller, for images that exist.
    unsafe {
        for pair in 0..job.images / 2 {
            tile::<V, ACROSS_PIXELS, N, 2>(job, panel, width, 2 * pair);
        }
        if job.images % 2 == 1 {
            tile::<V, ACROSS_PIXELS, N, 1>(job, panel, width, job.images - 1);
        }
    }
}

#[inline(always)]
unsafe fn tile<V: Vector, const ACROSS_PIXELS: bool, const N: usize, const IMAGES: usize>(
    job: &Job,
    panel: Panel,
    width: usize,
    first_image: usize,
) {
    let last = Lanes::at_most::<V>(width - (N - 1) * V::LANES);
    let lanes = |v: usize| if v == N - 1 { last } else { Lanes::All };
    // SAFETY: passed on to the caller. Only weights and inputs have slack, and only they are read
    // in whole vectors.
    unsafe {
        let mut biases = [V::splat(0.0); N];
        for v in 0..N {
            biases[v] = lanes(v).load(panel.biases.add(v * V::LANES));
        }
        let (mut sums, mut inputs) = ([biases; IMAGES], [panel.inputs; IMAGES]);
        for image in 0..IMAGES {
            inputs[image] = panel.inputs.add((first_image + image) * job.input_stride);
        }

        let mut weights = panel.weights;
        for &offset in &*job.offsets {
            for line in 0..(N * V::LANES * size_of::<f32>()).div_ceil(CACHE_LINE) {
                V::prefetch(weights.cast::<u8>().wrapping_add(job.lookahead + line * CACHE_LINE));
            }
            for v in 0..N {
                let weight = V::load(weights.add(v * V::LANES));
                for image in 0..IMAGES {
                    let input = match ACROSS_PIXELS {
                        true => V::load(inputs[image].add(offset + v * V::LANES)),
                        false => V::load_splat(inputs[image], offset),
                    };
                    sums[image][v] = sums[image][v].add_product(input, weight);
                }
            }
            weights = weights.add(width);
        }

        for image in 0..IMAGES {
            let target = panel.sums.add((first_image + image) * job.rows * job.sum_stride);
            for v in 0..N {
                lanes(v).store(sums[image][v], target.add(v * V::LANES));
            }
        }
    }
}
