//! Interleaves rows in 16-byte lanes: the bulk of depthwise packing.
//!
//! Lane `g` of every row goes into record `g`: first the bias's lane, then one for each tap.
//! Biases that are wider than the weights take several lanes of each record.

use core::ptr;

/// The bytes in a lane.
pub const LANE: usize = 16;

pub(crate) type Microkernel = unsafe fn(&Job);

/// The packing kernels of one back end.
#[derive(Debug)]
pub struct Interleave {
    pub(crate) size_3x3: Microkernel,
    pub(crate) size_5x5: Microkernel,
}

/// A kernel's weights, as bytes.
#[derive(Clone, Copy, Debug)]
pub struct Taps<'a> {
    /// From the first weight on.
    pub bytes: &'a [u8],
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// The bytes from a tap to the next one down, and across.
    pub strides: [usize; 2],
}

pub(crate) struct Job {
    pub(crate) records: usize,
    /// Stands still, at zeros, if there is no bias.
    pub(crate) bias: *const u8,
    pub(crate) bias_step: usize,
    pub(crate) weights: *const u8,
    pub(crate) kernel: [usize; 2],
    pub(crate) strides: [usize; 2],
    pub(crate) packed: *mut u8,
}

impl Interleave {
    /// Fills `packed` with `records` records, each with `bias_lanes` lanes of biases, which is 1 or
    /// 4. Without a bias, zeros take its place.
    #[inline]
    pub fn run(
        &self,
        bias: Option<&[u8]>,
        bias_lanes: usize,
        taps: Taps<'_>,
        records: usize,
        packed: &mut [u8],
    ) {
        static ZEROS: [u8; 4 * LANE] = [0; 4 * LANE];
        let Taps { bytes, kernel, strides } = taps;
        let row = records.saturating_mul(LANE);
        let reach = |axis: usize| kernel[axis].saturating_sub(1).saturating_mul(strides[axis]);
        assert!(reach(0).saturating_add(reach(1)).saturating_add(row) <= bytes.len());
        assert!(bias.is_none_or(|bias| row.saturating_mul(bias_lanes) <= bias.len()));
        let rows = kernel[0].saturating_mul(kernel[1]).saturating_add(bias_lanes);
        assert!(row.saturating_mul(rows) == packed.len());

        let (bias, bias_step) =
            bias.map_or((ZEROS.as_ptr(), 0), |bias| (bias.as_ptr(), bias_lanes * LANE));
        let (weights, packed) = (bytes.as_ptr(), packed.as_mut_ptr());
        let microkernel = match (bias_lanes, kernel) {
            (1, [3, 3]) => self.size_3x3,
            (1, [5, 5]) => self.size_5x5,
            (1, _) => any_size::<1>,
            (4, _) => any_size::<4>,
            _ => panic!("a record has 1 or 4 lanes of biases"),
        };
        // SAFETY: owning `self` proves the CPU's features, and the assertions cover every lane.
        unsafe { microkernel(&Job { records, bias, bias_step, weights, kernel, strides, packed }) }
    }
}

/// # Safety
/// `job` must come from [`Interleave::run`], with a square kernel of this size.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn square<const SIZE: usize>(job: &Job) {
    // SAFETY: passed on to the caller.
    unsafe { copy_lanes::<1>(job, [SIZE, SIZE], 0) }
}

unsafe fn any_size<const BIAS_LANES: usize>(job: &Job) {
    // SAFETY: `run` made the job.
    unsafe { copy_lanes::<BIAS_LANES>(job, job.kernel, 0) }
}

/// Writes the records from `first` on, a lane at a time. A lane is one SSE2 or NEON register.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn copy_lanes<const BIAS_LANES: usize>(
    job: &Job,
    kernel: [usize; 2],
    first: usize,
) {
    let &Job { records, bias, bias_step, weights, strides, .. } = job;
    // SAFETY: `run` checked that each source row has `records` lanes, and that they fill `packed`.
    unsafe {
        let mut packed = job.packed.add(first * (BIAS_LANES + kernel[0] * kernel[1]) * LANE);
        for record in first..records {
            ptr::copy_nonoverlapping(bias.add(record * bias_step), packed, BIAS_LANES * LANE);
            packed = packed.add(BIAS_LANES * LANE);
            for y in 0..kernel[0] {
                let row = weights.add(y * strides[0] + record * LANE);
                for x in 0..kernel[1] {
                    ptr::copy_nonoverlapping(row.add(x * strides[1]), packed, LANE);
                    packed = packed.add(LANE);
                }
            }
        }
    }
}
