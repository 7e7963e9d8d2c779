//! Copies between strided matrices. A call to `memcpy` costs more than a short row does, so the
//! width of the moves is chosen once for all rows.

use super::Job;

/// Rows of `long_row` bytes or more go to `memcpy`.
///
/// # Safety
/// `job` must come from [`super::Transpose::copy`].
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn copy(job: &Job, long_row: usize) {
    let job = *job;
    // SAFETY: no move is wider than a row, or starts too late to fit in it.
    unsafe {
        match job.columns {
            1 => short::<1>(job),
            2..4 => short::<2>(job),
            4..8 => short::<4>(job),
            8..16 => short::<8>(job),
            16..32 => short::<16>(job),
            32..64 => short::<32>(job),
            64..=128 => short::<64>(job),
            129.. if job.columns < long_row => long(job),
            _ => (0..job.rows).for_each(|row| move_bytes(&job, row, 0, job.columns)),
        }
    }
}

/// Rows of `MOVE` to `2 * MOVE` bytes take one move, or two that may overlap.
#[cfg_attr(optimized, inline(always))]
unsafe fn short<const MOVE: usize>(job: Job) {
    // SAFETY: both moves lie within a row.
    unsafe {
        if job.columns == MOVE {
            (0..job.rows).for_each(|row| move_bytes(&job, row, 0, MOVE));
        } else {
            for row in 0..job.rows {
                move_bytes(&job, row, 0, MOVE);
                move_bytes(&job, row, job.columns - MOVE, MOVE);
            }
        }
    }
}

/// Rows of more than 128 bytes: aligned stores, between a first and a last move that overlap them.
#[cfg_attr(optimized, inline(always))]
unsafe fn long(job: Job) {
    let last = job.columns - 64;
    for row in 0..job.rows {
        let mut start = 32 - (job.target.addr() + row * job.target_stride) % 32;
        // SAFETY: every move starts early enough to lie within the row.
        unsafe {
            move_bytes(&job, row, 0, 32);
            while start < last {
                move_bytes(&job, row, start, 64);
                start += 64;
            }
            move_bytes(&job, row, last, 64);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn move_bytes(job: &Job, row: usize, start: usize, len: usize) {
    // SAFETY: the caller has these bytes in both views. The copy is untyped, so the bytes between
    // an element's fields may be uninitialized.
    unsafe {
        let source = job.source.add(row * job.source_stride + start);
        job.target.add(row * job.target_stride + start).copy_from_nonoverlapping(source, len);
    }
}
