//! A caller's weights, whatever their type and order.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use isolane_kernels::{AnyMatrix, ElementType, Matrix};

use super::{WeightLayout, Weights};
use crate::base::error::all_finite;
use crate::base::memory::dense_matrix;
use crate::tensor::geometry::{PhaseTaps, taps};
use crate::{Backend, Element, Result, f16};

/// [`Weights`] of any type.
#[derive(Clone, Copy)]
pub struct AnyWeights<'a> {
    bytes: &'a [u8],
    pub(crate) element: ElementType,
    layout: WeightLayout,
}

impl<'a, W: Element> From<Weights<'a, W>> for AnyWeights<'a> {
    fn from(weights: Weights<'a, W>) -> Self {
        Self { bytes: cast_slice(weights.values), element: W::TYPE, layout: weights.layout }
    }
}

impl AnyWeights<'_> {
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.element.size()
    }

    pub(crate) fn check_finite(&self) -> Result<()> {
        match self.element {
            ElementType::F32 => all_finite::<f32>("weights", cast_slice(self.bytes)),
            ElementType::F16 => all_finite::<f16>("weights", cast_slice(self.bytes)),
            ElementType::U8 | ElementType::I8 | ElementType::I16 | ElementType::I32 => Ok(()),
        }
    }
}

/// The size of a filter. Its inputs and outputs are those of one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FilterShape {
    pub(crate) kernel: [usize; 2],
    pub(crate) groups: usize,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
}

/// The weights from one input of a group to some of its outputs. They are passed around as words,
/// `[tap][output]`, which hold the bits of floats or are `i32`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fan {
    pub(crate) group: usize,
    pub(crate) input: usize,
    pub(crate) outputs: Range<usize>,
}

impl FilterShape {
    /// The outputs in a fan. With these, weights in any order are read in whole cache lines.
    pub(super) const FAN_OUTPUTS: usize = 64;

    pub(crate) fn taps(&self) -> usize {
        self.kernel[0] * self.kernel[1]
    }

    /// The outputs of all groups.
    pub(crate) fn channels(&self) -> usize {
        self.groups * self.outputs
    }

    /// The outputs in the widest fan.
    pub(crate) fn widest_fan(&self) -> usize {
        self.outputs.min(Self::FAN_OUTPUTS)
    }

    /// Fans that cover the filter, in an order that depends on nothing else.
    pub(crate) fn fans(self) -> impl Iterator<Item = Fan> {
        (0..self.groups).flat_map(move |group| {
            (0..self.outputs).step_by(Self::FAN_OUTPUTS).flat_map(move |first| {
                let end = self.outputs.min(first + Self::FAN_OUTPUTS);
                (0..self.inputs).map(move |input| Fan { group, input, outputs: first..end })
            })
        })
    }

    /// A fan's outputs, counted through all groups.
    pub(crate) fn channels_of(&self, fan: &Fan) -> Range<usize> {
        fan.group * self.outputs + fan.outputs.start..fan.group * self.outputs + fan.outputs.end
    }
}

/// Weights that are known to be as many as their shape has.
#[derive(Clone, Copy)]
pub(crate) struct Filter<'a> {
    weights: AnyWeights<'a>,
    pub(crate) shape: FilterShape,
    /// What is taken off integers: one value, or one for each channel.
    zero_points: &'a [i32],
    first: usize,
    /// The elements between neighbouring kernel rows, kernel columns, groups, inputs and outputs.
    strides: [usize; 5],
}

impl<'a> Filter<'a> {
    pub(crate) fn new(weights: AnyWeights<'a>, shape: FilterShape, transposed: bool) -> Self {
        // One channel dimension spans all groups, and the other just one.
        let FilterShape { kernel, groups, inputs, outputs } = shape;
        let stored =
            if transposed { [groups * inputs, outputs] } else { [inputs, groups * outputs] };
        let [tap, input, output] = weights.layout.strides(shape.taps(), stored[0], stored[1]);
        let group = if transposed { inputs * input } else { outputs * output };
        let strides = [kernel[1] * tap, tap, group, input, output];
        Self { weights, shape, zero_points: &[0], first: 0, strides }
    }

    pub(crate) fn less(self, zero_points: &'a [i32]) -> Self {
        Self { zero_points, ..self }
    }

    pub(crate) fn element(&self) -> ElementType {
        self.weights.element
    }

    /// The filter that just these taps make.
    pub(crate) fn phase(mut self, taps: [PhaseTaps; 2]) -> Self {
        for (stride, taps) in self.strides.iter_mut().zip(taps) {
            self.first += taps.first * *stride;
            *stride = stride.saturating_mul(taps.step);
        }
        self.shape.kernel = taps.map(|taps| taps.count);
        self
    }

    /// Where the caller has the weight from one of a group's inputs to one of its outputs.
    #[inline]
    pub(crate) fn index(
        &self,
        tap: [usize; 2],
        group: usize,
        input: usize,
        output: usize,
    ) -> usize {
        let [a, b, c, d, e] = self.strides;
        self.first + tap[0] * a + tap[1] * b + group * c + input * d + output * e
    }

    pub(crate) fn reader(self) -> FanReader<'a> {
        let has_zero_points = self.zero_points.iter().any(|&zero_point| zero_point != 0);
        FanReader { filter: self, has_zero_points, held: None, block: [0; FanReader::BLOCK_WORDS] }
    }

    fn read(&self, fan: &Fan, words: &mut [u32]) {
        match self.element() {
            ElementType::F32 | ElementType::I32 => self.gather(fan, words, |bits: u32| bits),
            ElementType::F16 => self.gather(fan, words, |bits: u16| bits.into()),
            ElementType::U8 => self.gather(fan, words, |value: u8| value.into()),
            ElementType::I8 => self.gather(fan, words, |value: i8| value as u32),
            ElementType::I16 => self.gather(fan, words, |value: i16| value as u32),
        }
    }

    fn gather<T: bytemuck::Pod>(&self, fan: &Fan, words: &mut [u32], widen: impl Fn(T) -> u32) {
        let values: &[T] = cast_slice(self.weights.bytes);
        for (tap, row) in taps(self.shape.kernel).zip(words.chunks_exact_mut(fan.outputs.len())) {
            let values = &values[self.index(tap, fan.group, fan.input, fan.outputs.start)..];
            match self.strides[4] {
                1 => row.iter_mut().zip(values).for_each(|(word, &value)| *word = widen(value)),
                step => (0..).zip(row).for_each(|(n, word)| *word = widen(values[n * step])),
            }
        }
    }
}

/// Reads a filter's fans, which is fastest in the order of [`FilterShape::fans`].
///
/// In OIHW a fan's outputs lie far apart, and often in one set of the cache. So the weights of several
/// inputs are transposed at once.
pub(crate) struct FanReader<'a> {
    filter: Filter<'a>,
    has_zero_points: bool,
    /// The first of the fans that `block` holds.
    held: Option<Fan>,
    block: [u32; FanReader::BLOCK_WORDS],
}

impl FanReader<'_> {
    const BLOCK_WORDS: usize = 4096;

    /// Writes a fan to the start of `words`.
    pub(crate) fn read(&mut self, fan: &Fan, words: &mut [u32]) {
        if self.read_transposed(fan, words).is_none() {
            self.filter.read(fan, words);
        }
        let Filter { shape, zero_points, .. } = self.filter;
        if self.has_zero_points {
            for row in words.chunks_exact_mut(fan.outputs.len()).take(shape.taps()) {
                for (word, channel) in row.iter_mut().zip(shape.channels_of(fan)) {
                    *word = word.wrapping_sub(of_channel(zero_points, channel).cast_unsigned());
                }
            }
        }
    }

    /// Unless the taps of each input and output do not lie together, or are too many.
    fn read_transposed(&mut self, fan: &Fan, words: &mut [u32]) -> Option<()> {
        let filter @ Filter { weights, shape, strides: [down, across, _, input, output], .. } =
            self.filter;
        let (size, width) = (weights.element.size(), fan.outputs.len());
        let span = filter.index(shape.kernel.map(|taps| taps - 1), 0, 0, 0) - filter.first + 1;
        let most = size_of_val(&self.block) / FilterShape::FAN_OUTPUTS / size / input;
        if span > input || output < input * shape.inputs || most == 0 || width == 1 {
            return None;
        }
        let first = Fan { input: fan.input - fan.input % most, ..fan.clone() };
        let block: &mut [u8] = cast_slice_mut(&mut self.block);
        if self.held.as_ref() != Some(&first) {
            let columns = ((shape.inputs - first.input).min(most) - 1) * input + span;
            let start = filter.index([0, 0], fan.group, first.input, fan.outputs.start) * size;
            let source = Matrix::new(&weights.bytes[start..], width, columns * size, output * size);
            let target = dense_matrix(block, weights.element, [columns, width]);
            Backend::fastest()
                .kernels()
                .transpose
                .run_any(AnyMatrix::new(source, weights.element), target);
        }
        let strides =
            [down.saturating_mul(width), across.saturating_mul(width), 0, input * width, 1];
        let within = Fan { group: 0, input: fan.input - first.input, outputs: 0..width };
        Filter { weights: AnyWeights { bytes: block, ..weights }, first: 0, strides, ..filter }
            .read(&within, words);
        self.held = Some(first);
        Some(())
    }
}

/// A channel's value, from a slice that has one for all or one each.
#[inline]
pub(crate) fn of_channel<T: Copy>(values: &[T], channel: usize) -> T {
    values[channel.min(values.len() - 1)]
}
