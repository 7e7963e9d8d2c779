//! Depthwise convolution from NCHW to NCHW, with vectors along the rows of one channel.
//!
//! ```text
//! for each channel:
//!     copy its inputs into a patch, whose padding is the same for all
//!     for each tile of ROWS rows and VECTORS vectors:
//!         sums = bias
//!         for each line of the patch under it, for each column of the kernel:
//!             load it once, and add it to every row that it belongs to
//!         finish the sums
//! ```

use core::array;
use core::ops::Range;

use crate::ops::epilogue::{Epilogue, Sink};
use crate::simd::CACHE_LINE;
use crate::simd::floats::{Lanes, MOST_LANES, Vector};
use crate::simd::format::F32;
use crate::simd::schedule::{opaque, unroll};
use crate::view::{AnyMatrixMut, Matrix, Storage};

/// The rows of a tile. Not measured.
const TALL: usize = 4;

/// The kernel for one size of square window, at stride 1.
#[derive(Debug)]
pub struct Planewise {
    pub(crate) size: usize,
    pub(crate) kernel: unsafe fn(&Job),
}

/// A rectangle of outputs in some channels. Each matrix of pixels has a row for each channel.
#[derive(Debug)]
pub struct Block<'a> {
    /// From the first input under the windows to the last.
    pub input: Matrix<'a, f32>,
    /// The rows and columns under the windows that are inputs. The others are padding.
    pub live: [Range<usize>; 2],
    /// The value of that.
    pub padding: f32,
    /// A row for each tap, and a column for each channel.
    pub weights: Matrix<'a, f32>,
    /// One for each channel.
    pub biases: &'a [f32],
    /// From the first output to the last.
    pub output: AnyMatrixMut<'a>,
    /// The outputs down and across.
    pub size: [usize; 2],
    /// The pixels in a whole row of the input, and of the output.
    pub widths: [usize; 2],
    /// Applied to each sum. It has no curve.
    pub epilogue: Epilogue<'a>,
}

/// A block whose views have been checked against each other. Strides are in words.
pub(crate) struct Job {
    channels: usize,
    input: *const f32,
    /// From channel to channel, and from row to row.
    input_strides: [usize; 2],
    live: [Range<usize>; 2],
    patch: *mut f32,
    pitch: usize,
    weights: *const f32,
    tap_stride: usize,
    biases: *const f32,
    size: [usize; 2],
    /// Has a row for each channel.
    sink: Sink,
    /// Its distance to the next row of a channel.
    down: [usize; 2],
}

impl Planewise {
    /// The height and width of its window.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The rows of the patch for so many outputs, and the words in each.
    pub fn patch(&self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        let halo = self.size - 1;
        [rows + halo, (columns.max(MOST_LANES) + halo).next_multiple_of(MOST_LANES)]
    }

    /// Computes a block. `scratch` must have room for its [`Self::patch`].
    pub fn run(&self, block: Block<'_>, scratch: &mut [f32]) {
        let Block { input, live, weights, biases, size, widths, epilogue, .. } = block;
        let spans = |[rows, columns]: [usize; 2], width: usize, len: usize| {
            rows > 0
                && columns > 0
                && (rows - 1).saturating_mul(width).saturating_add(columns) == len
        };
        let (channels, live_size) = (biases.len(), [live[0].len(), live[1].len()]);
        assert!(spans(size, widths[1], block.output.columns()) && size[1] <= widths[1]);
        assert!(live_size.contains(&0) || spans(live_size, widths[0], input.columns()));
        assert!((0..2).all(|axis| live[axis].end < size[axis] + self.size));
        assert!([input.rows(), weights.columns(), block.output.rows()] == [channels; 3]);
        assert!(weights.rows() == self.size * self.size && epilogue.curve.is_none());

        let [lines, pitch] = self.patch(size);
        let patch = &mut scratch[..lines.saturating_mul(pitch)];
        patch.fill(block.padding);
        let row_bytes = widths[1].wrapping_mul(size_of::<f32>());
        let job = Job {
            channels,
            input: input.as_ptr(),
            input_strides: [input.stride(), widths[0]],
            live: if live_size.contains(&0) { [0..0, 0..0] } else { live },
            patch: patch.as_mut_ptr(),
            pitch,
            weights: weights.as_ptr(),
            tap_stride: weights.stride(),
            biases: biases.as_ptr(),
            size,
            sink: Sink::new(Storage::Words, block.output, epilogue),
            down: [row_bytes, if epilogue.residual.is_some() { row_bytes } else { 0 }],
        };
        // SAFETY: owning `self` proves the CPU's features, and the assertions keep the job inside
        // every view.
        unsafe { (self.kernel)(&job) }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `job` must come from [`Planewise::run`] for this `SIZE`.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn channels<V: Vector, const SIZE: usize>(job: &Job) {
    let [rows, columns] = job.size;
    let lanes = if columns < V::LANES { Lanes::First(columns) } else { Lanes::All };
    for channel in 0..job.channels {
        let input = job.input.wrapping_add(channel * job.input_strides[0]);
        // SAFETY: the job has this channel, and each tile fits in its rows and columns.
        unsafe {
            copy_to_patch::<V>(job, input);
            let mut weights = [[V::splat(0.0); SIZE]; SIZE];
            for tap in 0..SIZE * SIZE {
                let weight = *job.weights.add(tap * job.tap_stride + channel);
                weights[tap / SIZE][tap % SIZE] = V::splat(weight);
            }
            let plane = Plane {
                job,
                weights,
                bias: V::splat(*job.biases.add(channel)),
                sink: Sink { strides: job.down, ..job.sink.skip(channel) },
                following: input.wrapping_add(job.input_strides[0]),
            };
            match (rows >= TALL, columns > V::LANES) {
                (true, true) => plane.compute::<TALL, 2>(Lanes::All),
                (true, false) => plane.compute::<TALL, 1>(lanes),
                (false, _) => plane.compute::<1, 1>(lanes),
            }
        }
    }
}

/// The last vector of a row steps back to end with it.
#[cfg_attr(optimized, inline(always))]
unsafe fn copy_to_patch<V: Vector>(job: &Job, mut source: *const f32) {
    let [rows, columns] = &job.live;
    let len = columns.len();
    for row in rows.clone() {
        // SAFETY: the input and the patch both have the live pixels.
        unsafe {
            let target = job.patch.add(row * job.pitch + columns.start);
            if let Some(last) = len.checked_sub(V::LANES) {
                for column in (0..last).step_by(V::LANES) {
                    // Or it becomes a call to `memcpy`.
                    V::load(opaque(source.add(column))).store(target.add(column));
                }
                V::load(source.add(last)).store(target.add(last));
            } else {
                V::load_first(source, len).store_first(target, len);
            }
        }
        source = source.wrapping_add(job.input_strides[1]);
    }
}

/// One channel, whose inputs are in the patch.
struct Plane<'a, V, const SIZE: usize> {
    job: &'a Job,
    weights: [[V; SIZE]; SIZE],
    bias: V,
    sink: Sink,
    /// The next channel's inputs, to prefetch.
    following: *const f32,
}

impl<V: Vector, const SIZE: usize> Plane<'_, V, SIZE> {
    /// The last tiles step back to end with the outputs, which must fill one vector of a tile.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn compute<const ROWS: usize, const VECTORS: usize>(&self, lanes: Lanes) {
        let Job { size: [rows, columns], patch, pitch, input_strides: [_, width], .. } = *self.job;
        for top in (0..rows).step_by(ROWS).map(|top| top.min(rows - ROWS)) {
            for left in (0..columns).step_by(VECTORS * V::LANES) {
                let places: [usize; VECTORS] =
                    array::from_fn(|v| (left + v * V::LANES).min(columns.saturating_sub(V::LANES)));
                let mut sums = [[self.bias; VECTORS]; ROWS];
                let mut inputs = places.map(|x| patch.cast_const().wrapping_add(top * pitch + x));
                let mut ahead = self.following.wrapping_add(top * width + left);
                unroll!(LINE in 0..ROWS + SIZE - 1, at most 24 => {
                    if const { LINE < ROWS } {
                        for bytes in (0..VECTORS * size_of::<V>()).step_by(CACHE_LINE) {
                            V::prefetch(ahead.cast::<u8>().wrapping_add(bytes));
                        }
                        ahead = opaque(ahead.wrapping_add(width));
                    }
                    // SAFETY: the patch has whole vectors under every window.
                    unsafe { self.add_line::<LINE, ROWS, VECTORS>(&mut sums, inputs) };
                    inputs = inputs.map(|input| opaque(input.wrapping_add(pitch)));
                });
                // SAFETY: the sink has these rows and columns.
                unsafe { self.sink.skip(top).finish::<V, F32, ROWS, VECTORS>(sums, places, lanes) };
            }
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_line<const LINE: usize, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: &mut [[V; VECTORS]; ROWS],
        inputs: [*const f32; VECTORS],
    ) {
        unroll!(COLUMN in 0..SIZE, at most 8 => {
            let mut values = [self.bias; VECTORS];
            for v in 0..VECTORS {
                // SAFETY: passed on to the caller.
                values[v] = unsafe { V::load(inputs[v].add(COLUMN)) };
            }
            unroll!(ROW in 0..ROWS, at most 4 => {
                if const { LINE.wrapping_sub(ROW) < SIZE } {
                    let weight = self.weights[LINE.wrapping_sub(ROW) % SIZE][COLUMN];
                    for v in 0..VECTORS {
                        sums[ROW][v] = sums[ROW][v].add_product(values[v], weight);
                    }
                }
            });
        });
    }
}
