//! Gathers the short rows of a first layer's windows, so that no step of its sums is part padding.

/// Rows are copied in whole chunks, and each overwrites what the one before it wrote too much.
const CHUNK: usize = 16;

/// Windows that lie side by side. All figures but the counts are bytes.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    /// How many there are.
    pub count: usize,
    /// The rows in each.
    pub rows: usize,
    /// The length of a row.
    pub row_len: usize,
    /// In the source, from a row to the next, and from a window to the next.
    pub steps: [usize; 2],
    /// From a window to the next in the target.
    pub pitch: usize,
}

impl Windows {
    /// The bytes that the source and the target need after the last window.
    pub const SLACK: usize = CHUNK;
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn gather(source: &[u8], windows: Windows, target: &mut [u8]) {
    let Windows { count, rows, row_len, steps: [down, across], pitch } = windows;
    let end = |down: usize, across: usize| {
        let last_row = (rows - 1).saturating_mul(down).saturating_add(row_len);
        (count - 1).saturating_mul(across).saturating_add(last_row).saturating_add(CHUNK)
    };
    assert!(count > 0 && rows > 0);
    assert!(end(down, across) <= source.len() && end(row_len, pitch) <= target.len());

    let mut copy = |rows: usize, chunks: usize| {
        let (mut from, mut to) = (source.as_ptr(), target.as_mut_ptr());
        for _ in 0..count {
            for row in 0..rows {
                // SAFETY: the chunks end less than one after their row, as asserted above.
                unsafe {
                    let from = from.add(row * down).cast::<[u8; CHUNK]>();
                    let to = to.add(row * row_len).cast::<[u8; CHUNK]>();
                    (0..chunks).for_each(|chunk| to.add(chunk).write(from.add(chunk).read()));
                }
            }
            (from, to) = (from.wrapping_add(across), to.wrapping_add(pitch));
        }
    };
    // Constants unroll the loops for the usual kernels.
    match (rows, row_len.div_ceil(CHUNK)) {
        (3, 1) => copy(3, 1),
        (rows, 1) => copy(rows, 1),
        (rows, 2) => copy(rows, 2),
        (rows, chunks) => copy(rows, chunks),
    }
}
