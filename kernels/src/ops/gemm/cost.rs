//! Models the time of a product, to choose the width of its vectors.

use super::{Gemm, matrix};

/// What a family of CPUs can start in a cycle. No choice that rests on it changes a bit.
#[derive(Clone, Copy, Debug)]
pub struct Core {
    /// For people to read.
    pub name: &'static str,
    /// The lanes of one pipe. A longer vector takes several turns in it.
    pub pipe_lanes: usize,
    /// The pipes that multiply and add.
    pub multipliers: usize,
    /// The pipes that load vectors.
    pub loaders: usize,
    /// The cycles from one multiply-add of a sum to the next.
    pub latency: usize,
}

impl Core {
    /// Any CPU whose pipes are as wide as its vectors, as Intel's servers and Zen 5 have them.
    pub const FULL_WIDTH: Self =
        Self { name: "full-width", pipe_lanes: 16, multipliers: 2, loaders: 2, latency: 4 };

    /// It takes a 512-bit vector in two halves, so 256-bit vectors reach the same peak.
    pub const ZEN_4: Self = Self { name: "Zen 4", pipe_lanes: 8, ..Self::FULL_WIDTH };

    /// The cycles for so many multiply-adds into separate sums, loads and broadcasts, all of
    /// vectors with that many lanes.
    pub fn cycles(&self, lanes: usize, sums: usize, [loads, broadcasts]: [usize; 2]) -> f32 {
        let turns = lanes.div_ceil(self.pipe_lanes) as f32;
        let multiplying = turns * sums as f32 / self.multipliers as f32;
        let loading = (turns * loads as f32 + broadcasts as f32) / self.loaders as f32;
        // Loads and multiply-adds overlap well only if one kind leaves slack.
        (multiplying.max(loading) + multiplying.min(loading) / 8.0).max(self.latency as f32)
    }
}

impl Gemm {
    /// These kernels, with others of half the width for matrices that would leave lanes idle.
    pub(crate) const fn with_narrow(self, narrow: &'static Self) -> Self {
        Self { narrow: Some(narrow), ..self }
    }

    /// These kernels, with a matrix unit's for the same operands.
    pub(crate) const fn with_matrix_unit(self, unit: &'static Self) -> Self {
        Self { matrix_unit: Some(unit), ..self }
    }

    /// The matrix unit's kernels, if there are any and they are the faster for an output of so many
    /// rows and columns, whose sums are so many lines of so many steps.
    pub fn matrix_unit_for(
        &self,
        [rows, columns]: [usize; 2],
        [lines, steps]: [usize; 2],
        core: &Core,
    ) -> Option<&Self> {
        let of_vectors = self.for_columns(columns, core).cycles_per_step(columns, core);
        let is_faster = matrix::cycles_per_row([rows, columns], [lines, steps])
            < of_vectors * (lines * steps) as f32;
        self.matrix_unit.filter(|_| is_faster)
    }

    /// These kernels, and then those of half the width and a matrix unit's, if there are any.
    pub fn widths(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.narrow).chain(self.matrix_unit)
    }

    /// The one of those that suits a matrix of so many columns.
    pub fn for_columns(&self, columns: usize, core: &Core) -> &Self {
        let cycles = |kernels: &Self| kernels.cycles_per_step(columns, core);
        // Twice the instructions cost something that the model leaves out.
        let narrow = self.narrow.filter(|narrow| cycles(narrow) * 1.05 < cycles(self));
        narrow.or(self.narrow.filter(|narrow| columns <= narrow.lanes)).unwrap_or(self)
    }

    /// The modelled cycles for one step of the sums of one row.
    pub fn cycles_per_step(&self, columns: usize, core: &Core) -> f32 {
        let of_panel = |vectors: usize| {
            let rows = self.tiles[vectors - 1].most;
            core.cycles(self.lanes, rows * vectors, [vectors, rows]) / rows as f32
        };
        self.panels(0, columns).iter().map(|panel| of_panel(panel.vectors)).sum()
    }
}
