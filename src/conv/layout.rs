//! Says where each weight lies in a packed buffer, in terms that outlast any one way of packing.
//!
//! Saved plans hold these fields, so their meaning is fixed for good: see `docs/saved-plans.md`.

use std::ops::Range;

use isolane_kernels::gemm::Gemm as Kernels;

use super::Conv2dBuilder;
use crate::error::{damaged, product};
use crate::geometry::taps;
use crate::{Result, memory};

/// The weights of one phase. Two buffers of the same layer and layout are interchangeable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) form: Form,
    /// The elements between neighbouring groups.
    pub(crate) group_pitch: usize,
    /// The elements in the buffer.
    pub(crate) len: usize,
    /// A group's outputs, in order. A run may repeat the end of the one before it.
    pub(crate) runs: Vec<Run>,
}

/// What the elements are, and how the steps of a sum make up rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Form {
    /// The bytes in an element: f32 or f16, or `i16` or `i8` with the zero point taken off.
    pub(crate) size: usize,
    /// The side of Winograd's tile, whose positions then stand in for the taps, or 0.
    pub(crate) tile: usize,
    /// Whether both axes of the kernel are flipped.
    pub(crate) flipped: bool,
    /// The steps between neighbouring taps, down and across.
    pub(crate) tap_steps: [usize; 2],
    /// The steps in a row.
    pub(crate) bundle: usize,
    /// The outputs that lie side by side, before their next step in the row.
    pub(crate) block: usize,
}

/// Some outputs whose rows are equally spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) first: usize,
    pub(crate) count: usize,
    pub(crate) offset: usize,
    pub(crate) row_pitch: usize,
    pub(crate) tap_pitch: usize,
}

/// The weights from one tap and one input to all the outputs of a group.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub(crate) tap: [usize; 2],
    pub(crate) group: usize,
    pub(crate) input: usize,
}

impl Form {
    /// A row for each tap and input, in that order.
    pub(super) fn of_taps(layer: &Conv2dBuilder, size: usize) -> Self {
        let inputs = layer.inputs / layer.groups;
        let tap_steps = [layer.window.kernel[1] * inputs, inputs];
        Self { size, tile: 0, flipped: false, tap_steps, bundle: 1, block: 1 }
    }

    /// A matrix for each position of a tile, with a row for each input.
    pub(super) fn of_tile(tile: usize, size: usize) -> Self {
        Self { size, tile, flipped: false, tap_steps: [0, 0], bundle: 1, block: 1 }
    }

    /// The taps, or the positions, down and across.
    fn grid(&self, layer: &Conv2dBuilder) -> [usize; 2] {
        if self.tile == 0 { layer.window.kernel } else { [self.tile + 2; 2] }
    }
}

impl Layout {
    /// The HWIO weights of a depthwise layer.
    pub(super) fn of_depthwise(layer: &Conv2dBuilder, size: usize) -> Self {
        let (row_pitch, count) = (layer.outputs, layer.outputs / layer.groups);
        Self {
            form: Form::of_taps(layer, size),
            group_pitch: count,
            len: layer.window.taps() * row_pitch,
            runs: vec![Run { first: 0, count, offset: 0, row_pitch, tap_pitch: 0 }],
        }
    }

    /// For each group, slice of its outputs and position, a matrix of `rows` rows in the panels of
    /// `kernels`.
    pub(super) fn of_panels(
        (layer, form): (&Conv2dBuilder, Form),
        kernels: &Kernels,
        rows: usize,
        slices: impl Iterator<Item = Range<usize>>,
    ) -> Result<Self> {
        let (lanes, bundle) = (kernels.lanes(), form.bundle);
        let positions = if form.tile == 0 { 1 } else { (form.tile + 2).pow(2) };
        let padded = (layer.outputs / layer.groups).next_multiple_of(lanes);
        let len = product("the packed weights", &[layer.groups, padded, positions, rows, bundle])?;
        let mut layout = Self { form, group_pitch: len / layer.groups, len, runs: Vec::new() };
        for slice in slices {
            let matrix = slice.len().next_multiple_of(lanes) * rows * bundle;
            let tap_pitch = if form.tile == 0 { 0 } else { matrix };
            let (mut first, mut offset) = (slice.start, slice.start * positions * rows * bundle);
            while first < slice.end {
                let [_, width] = kernels.main_tile(slice.end - first);
                let run = Run { first, count: width, offset, row_pitch: width * bundle, tap_pitch };
                if first + width <= slice.end {
                    layout.push(run)?;
                } else {
                    // The last vector steps back, as far as the slice lets it.
                    let (body, count) = (width - lanes, lanes.min(slice.len()));
                    if body > 0 {
                        layout.push(Run { count: body, ..run })?;
                    }
                    let offset = offset + body * bundle;
                    layout.push(Run { first: slice.end - count, count, offset, ..run })?;
                }
                (first, offset) = (first + width, offset + rows * run.row_pitch);
            }
        }
        Ok(layout)
    }

    pub(crate) fn push(&mut self, run: Run) -> Result<()> {
        memory::push("the weights' layout", &mut self.runs, run)
    }

    /// The elements of the buffer, less its gaps and repeats.
    pub(super) fn weight_count(&self, layer: &Conv2dBuilder) -> Result<usize> {
        let [height, width] = self.form.grid(layer);
        product(
            "the number of weights",
            &[height, width, layer.inputs / layer.groups, layer.outputs],
        )
    }

    /// Checks that it has a place inside the buffer for every weight of a valid `layer`.
    pub(crate) fn validate(&self, layer: &Conv2dBuilder) -> Result<()> {
        let Form { tile, tap_steps: [down, across], bundle, block, .. } = self.form;
        if tile != 0 && !(matches!(tile, 2 | 4) && layer.window.kernel == [3, 3]) {
            return Err(damaged("the weights' tile", tile, "0, or 2 or 4 for a 3x3 kernel"));
        }
        if bundle == 0 || block == 0 {
            return Err(damaged("the weights' bundle or block", 0, "at least 1"));
        }
        let [height, width] = self.form.grid(layer);
        let (inputs, outputs) = (layer.inputs / layer.groups, layer.outputs / layer.groups);
        // Runs could overlap in the buffer, and let a few bytes claim a layer of any size.
        let weights = self.weight_count(layer)?;
        if self.len < weights {
            return Err(damaged("the number of weights", self.len, format!("at least {weights}")));
        }

        let sum = |terms: &[(usize, usize)]| {
            terms.iter().fold(0_usize, |sum, &(a, b)| sum.saturating_add(a.saturating_mul(b)))
        };
        let last_step = sum(&[(height - 1, down), (width - 1, across), (inputs - 1, 1)]);
        let mut covered = 0;
        for run in &self.runs {
            let end = run.first.saturating_add(run.count);
            if run.first > covered || end <= covered {
                let got = format!("{:?}", run.first..end);
                return Err(damaged("a run of outputs", got, format!("one that has {covered}")));
            }
            let last = sum(&[
                (layer.groups - 1, self.group_pitch),
                (run.offset, 1),
                (height * width - 1, run.tap_pitch),
                (last_step / bundle, run.row_pitch),
                (bundle - 1, block),
                ((run.count - 1) / block * block, bundle),
                (block.min(run.count) - 1, 1),
            ]);
            if last >= self.len || last_step == usize::MAX {
                let needed = format!("less than {}", self.len);
                return Err(damaged("the index of a run's last weight", last, needed));
            }
            covered = end;
        }
        if covered != outputs {
            return Err(damaged("the number of outputs in runs", covered, outputs));
        }
        Ok(())
    }

    /// The first line of each group and input, for work that takes all its taps at once.
    pub(super) fn kernels(layer: &Conv2dBuilder) -> impl Iterator<Item = Line> + use<> {
        let inputs = layer.inputs / layer.groups;
        (0..layer.groups)
            .flat_map(move |group| (0..inputs).map(move |input| Line { tap: [0, 0], group, input }))
    }

    /// All the lines that it holds.
    pub(crate) fn lines(&self, layer: &Conv2dBuilder) -> impl Iterator<Item = Line> + use<> {
        let (grid, inputs) = (self.form.grid(layer), layer.inputs / layer.groups);
        (0..layer.groups).flat_map(move |group| {
            taps(grid).flat_map(move |tap| (0..inputs).map(move |input| Line { tap, group, input }))
        })
    }

    /// Gives `visit` each span of a line's outputs that are equally spaced, the index of its first,
    /// and the spacing.
    #[inline]
    pub(crate) fn spans(
        &self,
        layer: &Conv2dBuilder,
        Line { tap, group, input }: Line,
        mut visit: impl FnMut(Range<usize>, usize, usize),
    ) {
        let (Form { flipped, tap_steps, bundle, block, .. }, grid) =
            (self.form, self.form.grid(layer));
        let [y, x] = if flipped { [grid[0] - 1 - tap[0], grid[1] - 1 - tap[1]] } else { tap };
        let step = y * tap_steps[0] + x * tap_steps[1] + input;
        let (row, start) = (step / bundle, group * self.group_pitch + step % bundle * block);
        for run in &self.runs {
            let start =
                start + run.offset + (y * grid[1] + x) * run.tap_pitch + row * run.row_pitch;
            if bundle == 1 || block == 1 {
                visit(run.first..run.first + run.count, start, bundle);
                continue;
            }
            let mut done = 0;
            while done < run.count {
                let next = done + block.min(run.count - done);
                visit(run.first + done..run.first + next, start + done * bundle, 1);
                done = next;
            }
        }
    }

    /// Decodes a line of `elements` into `target`.
    #[inline]
    pub(super) fn read<E: Copy, T>(
        &self,
        (layer, line): (&Conv2dBuilder, Line),
        elements: &[E],
        target: &mut [T],
        decode: impl Fn(E) -> T,
    ) {
        self.spans(layer, line, |outputs, index, spacing| {
            for (count, value) in target[outputs].iter_mut().enumerate() {
                *value = decode(elements[index + count * spacing]);
            }
        });
    }

    /// Writes a line of integers, which fit in its elements, to the packed `bytes`.
    #[inline(never)]
    pub(super) fn write(
        &self,
        (layer, line): (&Conv2dBuilder, Line),
        values: &[i16],
        bytes: &mut [u8],
    ) {
        self.spans(layer, line, |outputs, index, spacing| {
            let values = values[outputs].iter().enumerate();
            if self.form.size == 1 {
                values.for_each(|(count, &value)| bytes[index + count * spacing] = value as u8);
            } else {
                let pairs = &mut bytes.as_chunks_mut().0[index..];
                values.for_each(|(count, value)| pairs[count * spacing] = value.to_ne_bytes());
            }
        });
    }
}
