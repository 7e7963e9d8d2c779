//! How an output is divided among threads.

use isolane_kernels::{Cuts, Tiles};

/// Below this many multiply-adds a worker costs more than it saves. It is about 5 microseconds of
/// AVX2 on Zen 3, where a fork and join on a warm rayon pool takes about 2.
const LEAST_WORK_PER_WORKER: usize = 250_000;

/// Extra tiles let a worker take over from one that is slow or late, but each starts with cold
/// caches, so they are made only if each still has this much work.
const LEAST_WORK_PER_SPARE_TILE: usize = 2_000_000;
const MOST_TILES_PER_WORKER: usize = 4;

pub(crate) const MOST_WORKERS: usize = Tiles::<()>::MAX / MOST_TILES_PER_WORKER;

/// What a driver tells the scheduler about its output, a matrix of pixels by channels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    /// Tiles start at multiples of these pixels and channels.
    pub(crate) granules: [usize; 2],
    /// Whether to divide the channels first. Each worker then reads all inputs and some weights.
    pub(crate) channels_first: bool,
    /// The time for one output, in multiply-adds at full speed.
    pub(crate) work_per_output: usize,
}

impl Split {
    /// The split of a matrix of channels by pixels.
    pub(crate) fn transposed(self) -> Self {
        let [pixels, channels] = self.granules;
        Self { granules: [channels, pixels], channels_first: !self.channels_first, ..self }
    }

    /// The workers worth using, and the cuts of the pixels and of the channels.
    pub(super) fn plan(&self, size: [usize; 2], threads: usize) -> (usize, [Cuts; 2]) {
        let work = (size[0] * size[1]).saturating_mul(self.work_per_output);
        let workers = threads.min(work / LEAST_WORK_PER_WORKER).max(1);
        let each = (work / workers / LEAST_WORK_PER_SPARE_TILE).clamp(1, MOST_TILES_PER_WORKER);
        let tiles = if workers == 1 { 1 } else { workers * each };

        // Of the grids with at most that many tiles, take the first whose largest tile is smallest,
        // give or take a little: the order of the search is the driver's preference.
        let (first, second) = if self.channels_first { (1, 0) } else { (0, 1) };
        let cut = |axis: usize, parts| Cuts::new(size[axis], self.granules[axis], parts);
        let mut best = (usize::MAX, [cut(0, 1), cut(1, 1)]);
        for parts in (1..=tiles).filter(|&parts| tiles.is_multiple_of(parts)) {
            let mut cuts = best.1;
            (cuts[first], cuts[second]) = (cut(first, tiles / parts), cut(second, parts));
            let largest = cuts[0].longest() * cuts[1].longest();
            if largest + largest / 8 < best.0 {
                best = (largest, cuts);
            }
        }
        (workers.min(best.1[0].count() * best.1[1].count()), best.1)
    }
}
