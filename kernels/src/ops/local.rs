//! Locally connected layers, in which every sum has weights of its own.
//!
//! Each weight meets one input of an image, so memory bounds the speed. The weights therefore lie in
//! the order of their use and without padding: a last vector that is not full loads later weights
//! too, and its spare lanes are never stored. The steps of a sum take turns among [`BANKS`] arrays.
//!
//! ```text
//! for each row of the sums, for each panel of VECTORS vectors in it:
//!     for each pair of images:
//!         sums = biases
//!         for each step:
//!             sums[image][v] += weights[v] * inputs[image][offset]
//!             the step's bank advances by the panel's width
//!         store the sums
//! ```

use crate::simd::CACHE_LINE;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::schedule::unroll;
use crate::view::{AnyMatrix, Matrix, MatrixMut};

/// The vectors across a panel.
const VECTORS: usize = 4;

/// The arrays of weights that are read side by side. A core of Zen 3 draws 17 GB/s from memory over
/// one, 21 over two, 25 over four and 26 over eight. Prefetching them is slower.
pub const BANKS: usize = 4;

/// How many of a sum's `steps` have their weights in `bank`.
#[inline]
pub fn steps_in(bank: usize, steps: usize) -> usize {
    (steps + BANKS - 1 - bank) / BANKS
}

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

/// Memory that is needed soon. A product prefetches it a line at a time among its weights, where it
/// costs the least.
#[derive(Clone, Copy, Debug, Default)]
pub struct Upcoming {
    next: usize,
    end: usize,
}

impl Upcoming {
    /// From the first element of `matrix` to its last.
    #[inline]
    pub fn of(matrix: AnyMatrix<'_>) -> Self {
        let (bytes, next) = (matrix.bytes(), matrix.bytes().as_ptr().addr());
        Self { next, end: next + bytes.rows().saturating_sub(1) * bytes.stride() + bytes.columns() }
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch_line<V: Vector>(&mut self) {
        if self.next < self.end {
            V::prefetch(core::ptr::without_provenance(self.next));
            self.next += CACHE_LINE;
        }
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
    /// Each bank has a row for each row of the sums: `[panel][its steps][column]`, and then
    /// [`Local::slack`].
    pub weights: [Matrix<'a, f32>; BANKS],
    /// What the sums of each image start from.
    pub biases: Matrix<'a, f32>,
    /// The rows of each image in turn.
    pub sums: MatrixMut<'a, f32>,
    /// It changes no result.
    pub upcoming: [Upcoming; 2],
}

/// A checked [`Product`]. Strides are in words.
pub(crate) struct Job {
    first: Panel,
    images: usize,
    rows: usize,
    columns: usize,
    offsets: *const [usize],
    input_stride: usize,
    weight_strides: [usize; BANKS],
    bias_stride: usize,
    sum_stride: usize,
    upcoming: [Upcoming; 2],
}

/// Where the operands of some columns of one row start, in the first image.
#[derive(Clone, Copy)]
struct Panel {
    inputs: *const f32,
    weights: [*const f32; BANKS],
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
        let Product { across, inputs, offsets, weights, biases, mut sums, upcoming } = product;
        let (images, rows, columns) = (inputs.rows(), biases.rows(), biases.columns());
        let (kernel, pixels) = match across {
            Across::Channels => (self.across_channels, rows),
            Across::Pixels => (self.across_pixels, columns),
        };
        let holds = |len: usize, needed: usize| needed.saturating_add(self.slack()) <= len;
        assert!(images > 0 && images.checked_mul(rows) == Some(sums.rows()));
        assert!(sums.columns() == columns);
        for (bank, weights) in weights.iter().enumerate() {
            let needed = columns.saturating_mul(steps_in(bank, offsets.each.len()));
            assert!(weights.rows() == rows && holds(weights.columns(), needed));
        }
        assert!(holds(inputs.columns(), offsets.largest.saturating_add(pixels)));
        let job = Job {
            first: Panel {
                inputs: inputs.as_ptr(),
                weights: weights.map(|bank| bank.as_ptr()),
                biases: biases.as_ptr(),
                sums: sums.as_mut_ptr(),
            },
            images,
            rows,
            columns,
            offsets: offsets.each,
            input_stride: inputs.stride(),
            weight_strides: weights.map(|bank| bank.stride()),
            bias_stride: biases.stride(),
            sum_stride: sums.stride(),
            upcoming,
        };
        // SAFETY: owning `self` proves the CPU's features. The assertions keep the job inside every
        // view, with its last vectors read whole.
        unsafe { kernel(&job) }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `job` must come from [`Local::run`] for this direction.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn product<V: Vector, const ACROSS_PIXELS: bool>(job: &Job) {
    let (Panel { inputs, weights, biases, sums }, upcoming) = (job.first, &mut { job.upcoming });
    for row in 0..job.rows {
        for column in (0..job.columns).step_by(VECTORS * V::LANES) {
            let width = (job.columns - column).min(VECTORS * V::LANES);
            // SAFETY: the row and the column exist, and the vectors are the fewest for the width.
            unsafe {
                let mut weights = weights;
                for bank in 0..BANKS {
                    let before = column * steps_in(bank, job.offsets.len());
                    weights[bank] = weights[bank].add(row * job.weight_strides[bank] + before);
                }
                let panel = Panel {
                    inputs: inputs.add(if ACROSS_PIXELS { column } else { row }),
                    weights,
                    biases: biases.add(row * job.bias_stride + column),
                    sums: sums.add(row * job.sum_stride + column),
                };
                match width.div_ceil(V::LANES) {
                    1 => tiles::<V, ACROSS_PIXELS, 1>(job, panel, width, upcoming),
                    2 => tiles::<V, ACROSS_PIXELS, 2>(job, panel, width, upcoming),
                    3 => tiles::<V, ACROSS_PIXELS, 3>(job, panel, width, upcoming),
                    _ => tiles::<V, ACROSS_PIXELS, VECTORS>(job, panel, width, upcoming),
                }
            }
        }
    }
}

/// One panel of every image. Its weights come from memory for the first, and then from the cache.
#[cfg_attr(optimized, inline(always))]
unsafe fn tiles<V: Vector, const ACROSS_PIXELS: bool, const N: usize>(
    job: &Job,
    panel: Panel,
    width: usize,
    upcoming: &mut [Upcoming; 2],
) {
    // SAFETY: passed on to the caller, for images that exist.
    unsafe {
        for pair in 0..job.images / 2 {
            tile::<V, ACROSS_PIXELS, N, 2>(job, panel, width, 2 * pair, upcoming);
        }
        if job.images % 2 == 1 {
            tile::<V, ACROSS_PIXELS, N, 1>(job, panel, width, job.images - 1, upcoming);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn tile<V: Vector, const ACROSS_PIXELS: bool, const N: usize, const IMAGES: usize>(
    job: &Job,
    panel: Panel,
    width: usize,
    first_image: usize,
    upcoming: &mut [Upcoming; 2],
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

        let ((rounds, rest), mut taken) = ((*job.offsets).as_chunks::<BANKS>(), 0);
        for offsets in rounds {
            upcoming[0].prefetch_line::<V>();
            upcoming[1].prefetch_line::<V>();
            unroll!(BANK in 0..BANKS, at most 4 => {
                let weights = panel.weights[BANK].add(taken);
                step::<V, ACROSS_PIXELS, N, IMAGES>(&mut sums, inputs, offsets[BANK], weights);
            });
            taken += width;
        }
        for (&offset, weights) in rest.iter().zip(panel.weights) {
            step::<V, ACROSS_PIXELS, N, IMAGES>(&mut sums, inputs, offset, weights.add(taken));
        }

        for image in 0..IMAGES {
            let target = panel.sums.add((first_image + image) * job.rows * job.sum_stride);
            for v in 0..N {
                lanes(v).store(sums[image][v], target.add(v * V::LANES));
            }
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn step<V: Vector, const ACROSS_PIXELS: bool, const N: usize, const IMAGES: usize>(
    sums: &mut [[V; N]; IMAGES],
    inputs: [*const f32; IMAGES],
    offset: usize,
    weights: *const f32,
) {
    // SAFETY: passed on to the caller.
    unsafe {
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
    }
}
