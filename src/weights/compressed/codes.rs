//! A layer's compressed weights, as kernels read them and as plans are saved.

use std::iter;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::compressed::{Coding, Compressed, Ribbons};

use crate::base::memory::{Aligned, from_fn, swap_if_big_endian};
use crate::weights::FilterShape;
use crate::{Error, Result};

/// The bytes in a word, a scale and a zero point.
const SIZES: [usize; 3] = [4, 4, 1];

/// A matrix for each group, one after the other. A depthwise layer has just one, for all its channels.
#[derive(Debug)]
pub(crate) struct PackedCodes {
    pub(crate) shape: FilterShape,
    pub(crate) ribbons: Ribbons,
    words: Aligned<u32>,
    scales: Aligned<f32>,
    zero_points: Aligned<u8>,
}

fn ribbons_of(shape: FilterShape, coding: Coding) -> Ribbons {
    // With one input in a single group, the two are the same.
    let columns = if shape.inputs == 1 { shape.channels() } else { shape.outputs };
    Ribbons { coding, depth: shape.taps() * shape.inputs, columns }
}

impl PackedCodes {
    pub(super) fn zeroed(shape: FilterShape, coding: Coding) -> Result<Self> {
        fn zeros<T: Pod>(len: usize) -> Result<Aligned<T>> {
            Aligned::filled("the packed weights", T::zeroed(), len + Ribbons::SLACK)
        }

        let ribbons = ribbons_of(shape, coding);
        let [words, scales, zero_points] = ribbons.rows().map(|rows| rows * shape.channels());
        Ok(Self {
            shape,
            ribbons,
            words: zeros(words)?,
            scales: zeros(scales)?,
            zero_points: zeros(zero_points)?,
        })
    }

    /// From the little-endian [arrays](Self::arrays), which `take` gives for their lengths and element sizes.
    pub(crate) fn restore<'a>(
        shape: FilterShape,
        coding: Coding,
        mut take: impl FnMut(usize, usize) -> Result<&'a [u8]>,
    ) -> Result<Self> {
        let rows = ribbons_of(shape, coding).rows();
        let mut next = |array: usize| take(rows[array] * shape.channels(), SIZES[array]);
        let (saved, mut codes) = ([next(0)?, next(1)?, next(2)?], Self::zeroed(shape, coding)?);
        let own = [
            cast_slice_mut(&mut codes.words),
            cast_slice_mut(&mut codes.scales),
            &mut *codes.zero_points,
        ];
        for ((own, saved), size) in own.into_iter().zip(saved).zip(SIZES) {
            own[..saved.len()].copy_from_slice(saved);
            swap_if_big_endian(own, size);
        }
        Ok(codes)
    }

    /// The words, the scales and the zero points, each with the size of its elements.
    pub(crate) fn arrays(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let all = [cast_slice(&self.words), cast_slice(&self.scales), &*self.zero_points];
        all.into_iter()
            .zip(SIZES)
            .map(|(bytes, size)| (&bytes[..bytes.len() - Ribbons::SLACK * size], size))
    }

    /// With all that the weights depend on, alike on every machine.
    pub(crate) fn add_to_checksum(&self, hasher: &mut crc32fast::Hasher) {
        hasher.update(format!("{:?}", self.ribbons.coding).as_bytes());
        let words = self.words.iter().chain(cast_slice(&self.scales));
        words.for_each(|word| hasher.update(&word.to_le_bytes()));
        hasher.update(&self.zero_points);
    }

    #[inline]
    pub(crate) fn matrix(&self, index: usize) -> Compressed<'_> {
        let [words, scales, zero_points] =
            self.ribbons.rows().map(|rows| index * rows * self.ribbons.columns);
        Compressed {
            ribbons: self.ribbons,
            words: &self.words[words..],
            scales: &self.scales[scales..],
            zero_points: &self.zero_points[zero_points..],
        }
    }

    /// `word` takes a row and an output channel, as do the next two.
    pub(super) fn fill_words(&mut self, word: impl Fn(usize, usize) -> u32) {
        fill((self.ribbons, self.shape.channels(), 0), &mut self.words, word);
    }

    pub(super) fn fill_scales(&mut self, scale: impl Fn(usize, usize) -> f32) {
        fill((self.ribbons, self.shape.channels(), 1), &mut self.scales, scale);
    }

    pub(super) fn fill_zero_points(&mut self, zero_point: impl Fn(usize, usize) -> u8) {
        fill((self.ribbons, self.shape.channels(), 2), &mut self.zero_points, zero_point);
    }

    /// Where a channel has its element in a row of the words, the scales or the zero points.
    fn index(&self, array: usize, row: usize, channel: usize) -> usize {
        let (rows, column) = (self.ribbons.rows()[array], channel % self.ribbons.columns);
        (channel - column) * rows + self.ribbons.index(rows, [row, column])
    }

    fn zero_point(&self, step: usize, channel: usize) -> u32 {
        match self.ribbons.coding.blocks() {
            Some(it) if it.has_zero_points => {
                self.zero_points[self.index(2, step / it.len, channel)].into()
            }
            Some(_) => 1 << (self.ribbons.coding.bits() - 1),
            None => 0,
        }
    }

    /// Makes the codes that fill up the last words stand for something finite, since zeros are multiplied by them.
    pub(super) fn blank_spare_codes(&mut self) {
        let Ribbons { coding, depth, .. } = self.ribbons;
        let (row, used) = (depth / coding.per_word(), depth % coding.per_word() * coding.bits());
        for channel in (0..self.shape.channels()).filter(|_| used > 0) {
            let blanks =
                self.zero_point(depth - 1, channel) * (u32::MAX / ((1 << coding.bits()) - 1));
            let index = self.index(0, row, channel);
            self.words[index] = self.words[index] & !(u32::MAX << used) | blanks << used;
        }
    }

    fn weight(&self, step: usize, channel: usize) -> f32 {
        let (coding, per_word) = (self.ribbons.coding, self.ribbons.coding.per_word());
        let word = self.words[self.index(0, step / per_word, channel)];
        let code = word >> (step % per_word * coding.bits()) & ((1 << coding.bits()) - 1);
        match coding {
            Coding::Bf16 => f32::from_bits(code << 16),
            Coding::Range(levels) => code as f32 / 255.0 * levels.span + levels.min,
            Coding::Nibbles(blocks) | Coding::Bytes(blocks) => {
                let scale = self.scales[self.index(1, step / blocks.len, channel)];
                (code as f32 - self.zero_point(step, channel) as f32) * scale
            }
        }
    }

    /// As `[kernel height, kernel width, inputs of a group, output channels]`. This is slow.
    pub(crate) fn decoded(&self) -> Result<Vec<f32>> {
        let channels = self.shape.channels();
        from_fn("the weights", self.ribbons.depth * channels, |it| {
            self.weight(it / channels, it % channels)
        })
    }

    /// Spare codes count too.
    pub(crate) fn check_finite(&self) -> Result<()> {
        const EXPONENT: u32 = 0x7f80;
        let Ribbons { coding, depth, .. } = self.ribbons;
        // Without an early exit these run in vectors.
        let is_certain = match coding {
            Coding::Bf16 => (self.words.iter()).fold(true, |all, word| {
                all & (!word & EXPONENT != 0) & (!word >> 16 & EXPONENT != 0)
            }),
            Coding::Range(levels) => levels.span >= 0.0 && (levels.span + levels.min).is_finite(),
            _ => self.scales.iter().fold(true, |all, scale| all & (scale * 255.0).is_finite()),
        };
        let steps = if is_certain { 0 } else { depth.next_multiple_of(coding.per_word()) };
        for step in 0..steps {
            for channel in 0..self.shape.channels() {
                let (index, got) =
                    (step * self.shape.channels() + channel, self.weight(step, channel));
                if !got.is_finite() {
                    return Err(Error::NotFinite {
                        name: "the decoded weights as HWIO",
                        index,
                        got,
                    });
                }
            }
        }
        Ok(())
    }
}

/// Writes one of the three arrays for so many channels, in order.
fn fill<T>(
    (ribbons, channels, number): (Ribbons, usize, usize),
    mut array: &mut [T],
    element: impl Fn(usize, usize) -> T,
) {
    for first in (0..channels).step_by(ribbons.columns) {
        let at = |column: usize| (column < ribbons.columns).then(|| ribbons.around(column));
        for ribbon in iter::successors(at(0), |ribbon| at(ribbon.end)) {
            for row in 0..ribbons.rows()[number] {
                let (own, rest) = array.split_at_mut(ribbon.len());
                (first + ribbon.start..)
                    .zip(own)
                    .for_each(|(channel, to)| *to = element(row, channel));
                array = rest;
            }
        }
    }
}
