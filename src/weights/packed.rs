//! Packs weights, and reads them back. Every kind of layer and every loaded plan goes through here.

use bytemuck::{cast_slice, cast_slice_mut};
use isolane_kernels::ElementType;

use super::filter::{Fan, Filter};
use super::packing::{Packing, WeightFormat};
use super::winograd;
use crate::base::error::damaged;
use crate::base::memory::{Aligned, filled, from_fn, swap_if_big_endian};
use crate::{Result, f16};

/// Weights as kernels read them.
#[derive(Clone, Debug)]
pub(crate) struct PackedWeights {
    pub(crate) packing: Packing,
    bytes: Aligned<u8>,
    /// Each channel's weights added up, if they are `I8`.
    pub(crate) sums: Vec<i32>,
}

/// Packed weights that lie elsewhere: in a plan, or in saved bytes. Their packing is valid.
#[derive(Clone, Copy)]
pub(crate) struct StoredWeights<'a> {
    pub(crate) packing: &'a Packing,
    pub(crate) bytes: &'a [u8],
    /// Whether they are little-endian, even on a machine that is not.
    pub(crate) are_saved: bool,
}

impl PackedWeights {
    /// Packs a filter of the packing's shape, transformed if that has a tile.
    pub(crate) fn new(packing: Packing, filter: &Filter<'_>) -> Result<Self> {
        let (form, shape, mut spare) = (packing.form, packing.shape, fan_buffer(&packing)?);
        let mut reader = filter.reader();
        let products: Vec<_> = form.tile.into_iter().flat_map(|tile| tile.products()).collect();
        Self::from_fans(packing, &mut |fan, words| {
            reader.read(fan, words);
            let Some(tile) = form.tile else { return };
            if !form.format.is_float() {
                return winograd::transform_integers(tile.side, cast_slice_mut(words), &mut spare);
            }
            let (len, kernels) = (fan.outputs.len(), cast_slice_mut::<i32, f32>(&mut spare));
            for (value, &word) in kernels.iter_mut().zip(&words[..shape.taps() * len]) {
                *value = float_of(word, filter.element() == ElementType::F16);
            }
            winograd::transform_floats(
                (tile, shape.kernel[1]),
                &products,
                (kernels, len),
                cast_slice_mut(words),
            );
        })
    }

    /// Takes over saved weights of the packing's shape, format and tile. `sums` are theirs.
    pub(crate) fn restore(
        packing: Packing,
        saved: StoredWeights<'_>,
        sums: &[[u8; 4]],
    ) -> Result<Self> {
        let (is_own, size) = (packing == *saved.packing, packing.form.format.size());
        if is_own && packing.len == packing.weight_count()? {
            let mut bytes = Aligned::filled("the packed weights", 0, saved.bytes.len())?;
            bytes.copy_from_slice(saved.bytes);
            swap_if_big_endian(&mut bytes, size);
            let sums =
                from_fn("the sums of the weights", sums.len(), |n| i32::from_le_bytes(sums[n]))?;
            return Ok(Self { packing, bytes, sums });
        }
        let mut packed = Self::from_fans(packing, &mut |fan, words| saved.read(fan, words))?;
        // The kernels multiply the gaps by whatever the workspace holds, and take either repeat.
        swap_if_big_endian(&mut packed.bytes, size);
        if is_own && *packed.bytes != *saved.bytes {
            let (name, needed) =
                ("a gap or a repeat among the weights", "zero, or the weight that it repeats");
            return Err(damaged(name, "another value", needed));
        }
        swap_if_big_endian(&mut packed.bytes, size);
        Ok(packed)
    }

    /// `read` writes each fan, with a word for each tap or position.
    fn from_fans(packing: Packing, read: &mut dyn FnMut(&Fan, &mut [u32])) -> Result<Self> {
        let (shape, format, [height, width]) = (packing.shape, packing.form.format, packing.grid());
        let mut bytes =
            Aligned::filled("the packed weights", 0, packing.len.saturating_mul(format.size()))?;
        let summed = if format == WeightFormat::I8 { shape.channels() } else { 0 };
        let mut sums = filled("the sums of the weights", 0_i32, summed)?;
        let mut buffer = fan_buffer(&packing)?;
        for fan in shape.fans() {
            let words = cast_slice_mut(&mut buffer[..height * width * fan.outputs.len()]);
            read(&fan, words);
            let place = (&packing, &fan);
            match format {
                WeightFormat::F32 => scatter(place, words, &mut bytes, u32::to_ne_bytes),
                WeightFormat::F16 | WeightFormat::I16 => {
                    scatter(place, words, &mut bytes, |word| (word as u16).to_ne_bytes());
                }
                WeightFormat::I8 => {
                    scatter(place, words, &mut bytes, |word| [word as u8]);
                    for row in words.chunks_exact(fan.outputs.len()) {
                        let pairs = sums[shape.channels_of(&fan)].iter_mut().zip(row);
                        pairs.for_each(|(sum, word)| *sum = sum.wrapping_add(word.cast_signed()));
                    }
                }
            }
        }
        Ok(Self { packing, bytes, sums })
    }

    /// The buffer, which starts on a cache line.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn stored(&self) -> StoredWeights<'_> {
        StoredWeights { packing: &self.packing, bytes: &self.bytes, are_saved: false }
    }
}

impl StoredWeights<'_> {
    /// Writes a fan to `words`, as it is packed.
    fn read(&self, fan: &Fan, words: &mut [u32]) {
        match self.packing.form.format {
            WeightFormat::F32 => self.gather(fan, words, u32::from_ne_bytes),
            WeightFormat::F16 => self.gather(fan, words, |bits| u16::from_ne_bytes(bits).into()),
            WeightFormat::I16 => self.gather(fan, words, |bits| i16::from_ne_bytes(bits) as u32),
            WeightFormat::I8 => self.gather(fan, words, |bits| i8::from_ne_bytes(bits) as u32),
        }
    }

    fn gather<const SIZE: usize>(
        &self,
        fan: &Fan,
        words: &mut [u32],
        widen: impl Fn([u8; SIZE]) -> u32,
    ) {
        let elements = self.bytes.as_chunks().0;
        self.packing.spans(fan, |span, index, spacing| {
            for (count, word) in words[span].iter_mut().enumerate() {
                let mut element = elements[index + count * spacing];
                if self.are_saved {
                    swap_if_big_endian(&mut element, SIZE);
                }
                *word = widen(element);
            }
        });
    }

    /// Gives `visit` every fan, in a form that is the same on every back end: integers as their
    /// kernels, and floats as their algorithm fixes them.
    pub(crate) fn for_each_fan(&self, visit: &mut dyn FnMut(&Fan, &[u32])) -> Result<()> {
        let (form, [height, width]) = (self.packing.form, self.packing.grid());
        let mut buffer = fan_buffer(self.packing)?;
        for fan in self.packing.shape.fans() {
            let words = &mut buffer[..height * width * fan.outputs.len()];
            self.read(&fan, cast_slice_mut(words));
            match form.tile.filter(|_| !form.format.is_float()) {
                Some(tile) => visit(&fan, cast_slice(winograd::restore_integers(tile.side, words))),
                None => visit(&fan, cast_slice(words)),
            }
        }
        Ok(())
    }
}

/// The value of a word of a fan of floats.
pub(crate) fn float_of(word: u32, is_f16: bool) -> f32 {
    if is_f16 { f16::from_bits(word as u16).to_f32() } else { f32::from_bits(word) }
}

fn fan_buffer(packing: &Packing) -> Result<Vec<i32>> {
    let [height, width] = packing.grid();
    filled("a fan of weights", 0, height * width * packing.shape.widest_fan())
}

fn scatter<const SIZE: usize>(
    (packing, fan): (&Packing, &Fan),
    words: &[u32],
    bytes: &mut [u8],
    narrow: impl Fn(u32) -> [u8; SIZE],
) {
    let elements = bytes.as_chunks_mut().0;
    packing.spans(fan, |span, index, spacing| {
        let (words, elements) = (&words[span], &mut elements[index..]);
        match spacing {
            1 => elements.iter_mut().zip(words).for_each(|(to, &word)| *to = narrow(word)),
            // With a constant spacing there is no check for each element.
            2 => interleave::<2, _>(elements, words, &narrow),
            4 => interleave::<4, _>(elements, words, &narrow),
            _ => (0..).zip(words).for_each(|(n, &word)| elements[n * spacing] = narrow(word)),
        }
    });
}

fn interleave<const SPACING: usize, T>(
    elements: &mut [T],
    words: &[u32],
    narrow: impl Fn(u32) -> T,
) {
    let Some((&last, others)) = words.split_last() else { return };
    elements[others.len() * SPACING] = narrow(last);
    let bundles = elements.as_chunks_mut::<SPACING>().0;
    bundles.iter_mut().zip(others).for_each(|(bundle, &word)| bundle[0] = narrow(word));
}
