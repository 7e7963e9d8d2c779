//! Bounds the sums that an int8 filter can make.

use super::{Filter, FilterShape};
use crate::Result;
use crate::base::memory::filled;

/// So many weights add up within `i32`, even those that a damaged plan restores.
const NARROW_TERMS: usize = 1 << 10;

/// What decides which methods are exact for a filter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    /// The largest magnitude that any channel's products can add up to.
    pub(crate) sum: u64,
    /// Whether every weight, less its zero point, fits in `i8`.
    pub(crate) fits_bytes: bool,
}

/// The lowest and the highest sum of each channel's products.
pub(crate) struct SumRanges {
    pub(crate) channels: Vec<[i64; 2]>,
    pub(crate) reach: Reach,
}

impl SumRanges {
    /// For inputs that, less their zero point, lie in this range.
    pub(crate) fn new(filter: &Filter<'_>, [lowest, highest]: [i32; 2]) -> Result<Self> {
        let shape = filter.shape;
        // First each channel's positive weights added up, and its negative ones.
        let mut channels = filled("the sums of the weights", [0_i64; 2], shape.channels())?;
        let mut words = filled("a fan of weights", 0, shape.taps() * shape.widest_fan())?;
        let (mut reader, mut beyond_bytes) = (filter.reader(), 0);
        // Narrow sums run in vectors. They are emptied into the channels' long before they could overflow.
        let (mut narrow, mut terms) = ([[0_i32; FilterShape::FAN_OUTPUTS]; 2], 0);
        for fan in shape.fans() {
            reader.read(&fan, &mut words);
            let sums = &mut channels[shape.channels_of(&fan)];
            for (tap, row) in words.chunks_exact(sums.len()).take(shape.taps()).enumerate() {
                let [positives, negatives] = &mut narrow;
                for ((positive, negative), word) in positives.iter_mut().zip(negatives).zip(row) {
                    let weight = word.cast_signed();
                    beyond_bytes |= (weight + 128) >> 8;
                    (*positive, *negative) = (*positive + weight.max(0), *negative + weight.min(0));
                }
                terms += 1;
                if terms == NARROW_TERMS || (fan.input + 1, tap + 1) == (shape.inputs, shape.taps())
                {
                    for (output, sums) in sums.iter_mut().enumerate() {
                        *sums = [0, 1].map(|sign| sums[sign] + i64::from(narrow[sign][output]));
                    }
                    (narrow, terms) = ([[0; FilterShape::FAN_OUTPUTS]; 2], 0);
                }
            }
        }
        let fits_bytes = beyond_bytes == 0;
        let (lowest, highest) = (i64::from(lowest), i64::from(highest));
        for sums in &mut channels {
            let [positive, negative] = *sums;
            *sums =
                [lowest * positive + highest * negative, highest * positive + lowest * negative];
        }
        let sum = channels.as_flattened().iter().map(|sum| sum.unsigned_abs()).max().unwrap_or(0);
        Ok(Self { channels, reach: Reach { sum, fits_bytes } })
    }
}
