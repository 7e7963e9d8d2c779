//! Codes of 4 or 8 bits, with a scale and perhaps a zero point for each block of a row.

use std::iter;

use super::{Codec, Result};
use crate::Error;
use crate::base::error::{all_finite, divisible, has_length, nonzero, product};

/// The sizes of a matrix that is compressed in blocks. Its arrays are those of ONNX Runtime's `MatMulNBits`:
///
/// | array | has for each row |
/// |---|---|
/// | codes | whole blocks, however few columns the last one has |
/// | scales | an f32 for each block |
/// | zero points | a code for each block, up to a whole byte |
///
/// Of two 4-bit codes in a byte, the first is the low one. A code stands for `(code - zero point) * scale`.
/// Without an array of zero points, they are 8 for 4 bits and 128 for 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockLayout {
    pub(crate) bits: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) block: usize,
}

impl BlockLayout {
    /// For codes of so many `bits`, and blocks of so many columns.
    ///
    /// Refuses other bits than 4 and 8, a size of 0, and a block that is not a multiple of 8.
    pub fn new(bits: usize, [rows, columns]: [usize; 2], block: usize) -> crate::Result<Self> {
        if !matches!(bits, 4 | 8) {
            return Err(Error::unsupported("the number of bits in a code", bits, "4 or 8"));
        }
        let length = ("the block's length", block);
        nonzero(&[("the row count", rows), ("the column count", columns), length])?;
        divisible(length, ("the number of 4-bit codes in a word", 8))?;
        product("the number of codes", &[rows, columns.div_ceil(block), block])?;
        Ok(Self { bits, rows, columns, block })
    }

    /// The length of the array of codes.
    pub fn code_bytes(&self) -> usize {
        self.scale_count() * (self.block / 8 * self.bits)
    }

    /// The length of the array of scales.
    pub fn scale_count(&self) -> usize {
        self.rows * self.blocks()
    }

    /// The length of the array of zero points.
    pub fn zero_point_bytes(&self) -> usize {
        self.rows * self.blocks().div_ceil(self.per_byte())
    }

    /// The blocks in a row.
    pub(crate) fn blocks(&self) -> usize {
        self.columns.div_ceil(self.block)
    }

    fn per_byte(&self) -> usize {
        8 / self.bits
    }

    pub(crate) fn check(
        &self,
        codes: &[u8],
        scales: &[f32],
        zero_points: Option<&[u8]>,
    ) -> crate::Result<()> {
        has_length("the code array", codes.len(), self.code_bytes())?;
        has_length("the scale array", scales.len(), self.scale_count())?;
        let needed = self.zero_point_bytes();
        has_length("the zero point array", zero_points.map_or(needed, <[u8]>::len), needed)
    }

    /// That of a block of a row.
    pub(crate) fn zero_point(&self, zero_points: Option<&[u8]>, [row, block]: [usize; 2]) -> u8 {
        zero_points
            .map_or(1 << (self.bits - 1), |all| self.get(all, self.zero_point_index([row, block])))
    }

    fn zero_point_index(&self, [row, block]: [usize; 2]) -> usize {
        row * self.blocks().next_multiple_of(self.per_byte()) + block
    }

    #[inline]
    fn get(&self, codes: &[u8], index: usize) -> u8 {
        if self.bits == 8 { codes[index] } else { codes[index / 2] >> (index % 2 * 4) & 0xf }
    }

    /// Into an array that began as zeros.
    #[inline]
    fn put(&self, codes: &mut [u8], index: usize, code: u8) {
        if self.bits == 8 {
            codes[index] = code
        } else {
            codes[index / 2] |= code << (index % 2 * 4)
        }
    }

    /// The scale and the zero point for some values.
    fn levels(&self, values: &[f32], has_zero_point: bool) -> (f32, f32) {
        let count = (1 << self.bits) as f32;
        let held = |scale: f32| scale.clamp(f32::MIN_POSITIVE, f32::MAX / count);
        let (low, high) = values.iter().fold((0.0, 0.0), |(low, high): (f32, f32), &value| {
            (if value < low { value } else { low }, if value > high { value } else { high })
        });
        if has_zero_point {
            let scale = held(high / (count - 1.0) - low / (count - 1.0));
            return (scale, (-low / scale).round_ties_even().min(count - 1.0));
        }
        // There is one level more below the zero point than above it, which goes to the greatest magnitude.
        let half = count / 2.0;
        (if high > -low { -held(high / half) } else { held(-low / half) }, half)
    }
}

impl Codec {
    /// Quantizes finite `values`, which are the rows of `layout`, with zero points if there is an array for them.
    ///
    /// With zero points, a block's levels span its values and 0. Without, its greatest magnitude gets code 0, so a
    /// scale may be negative. A code is `value / scale`, rounded to nearest even, plus the zero point, and held to
    /// the codes that there are. Refuses arrays of other lengths than the layout's, and then writes nothing.
    ///
    /// ```
    /// use isolane::codec::{BlockLayout, Codec};
    ///
    /// let (codec, layout) = (Codec::new()?, BlockLayout::new(4, [1, 3], 8)?);
    /// let (mut codes, mut scales, mut back) = ([0; 4], [0.0], [0.0; 3]);
    /// codec.encode_blocks(&[-16.0, 2.5, 6.0], layout, &mut codes, &mut scales, None)?;
    /// assert_eq!((codes, scales), ([0x90, 0x8b, 0x88, 0x88], [2.0]));
    /// codec.decode_blocks(&codes, &scales, None, layout, &mut back)?;
    /// assert_eq!(back, [-16.0, 2.0, 6.0]);
    /// # Ok::<(), isolane::codec::Error>(())
    /// ```
    pub fn encode_blocks(
        &self,
        values: &[f32],
        layout: BlockLayout,
        codes: &mut [u8],
        scales: &mut [f32],
        mut zero_points: Option<&mut [u8]>,
    ) -> Result<()> {
        has_length("the value array", values.len(), layout.rows * layout.columns)?;
        layout.check(codes, scales, zero_points.as_deref())?;
        all_finite("values", values)?;
        codes.fill(0);
        zero_points.iter_mut().for_each(|all| all.fill(0));
        let top = ((1 << layout.bits) - 1) as f32;
        self.run(|_| {
            for (row, values) in values.chunks_exact(layout.columns).enumerate() {
                for (block, values) in values.chunks(layout.block).enumerate() {
                    let number = row * layout.blocks() + block;
                    let (scale, zero_point) = layout.levels(values, zero_points.is_some());
                    scales[number] = scale;
                    if let Some(all) = &mut zero_points {
                        layout.put(all, layout.zero_point_index([row, block]), zero_point as u8);
                    }
                    let filled = values.iter().chain(iter::repeat(&0.0)).take(layout.block);
                    for (index, value) in (number * layout.block..).zip(filled) {
                        let code = (value / scale).round_ties_even() + zero_point;
                        layout.put(codes, index, code.clamp(0.0, top) as u8);
                    }
                }
            }
        });
        Ok(())
    }

    /// Decodes to `(code - zero point) * scale`, with one rounding. The scales must be finite.
    ///
    /// Refuses the same lengths as [`Self::encode_blocks`], which has an example.
    pub fn decode_blocks(
        &self,
        codes: &[u8],
        scales: &[f32],
        zero_points: Option<&[u8]>,
        layout: BlockLayout,
        values: &mut [f32],
    ) -> Result<()> {
        has_length("the value array", values.len(), layout.rows * layout.columns)?;
        layout.check(codes, scales, zero_points)?;
        all_finite("scales", scales)?;
        self.run(|_| {
            for (row, values) in values.chunks_exact_mut(layout.columns).enumerate() {
                for (block, values) in values.chunks_mut(layout.block).enumerate() {
                    let number = row * layout.blocks() + block;
                    let zero_point = f32::from(layout.zero_point(zero_points, [row, block]));
                    for (index, value) in (number * layout.block..).zip(values) {
                        *value =
                            (f32::from(layout.get(codes, index)) - zero_point) * scales[number];
                    }
                }
            }
        });
        Ok(())
    }
}
