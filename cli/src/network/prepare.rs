//! Turns a picture into a classifier's input, as timm evaluates `resnet18.a1_in1k`.
//!
//! 1. The shorter side is resized to `floor(size / 0.95)`: across and then down, with Pillow's
//!    antialiased bicubic filter, its weights found in f64 and applied in fixed point. For an
//!    input that is not square, it is the side that leaves less to crop.
//! 2. The central pixels are kept.
//! 3. Each sample becomes `(sample / 255 - mean) / deviation`, every step rounded to f32.

use anyhow::Result;
use isolane::TensorBuf;

use crate::files::picture::Picture;
use crate::memory::array;

const CROP_SHARE: f64 = 0.95;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
const FRACTION_BITS: u32 = 22;

/// `size` is `[height, width]`.
pub(crate) fn prepare(picture: &Picture, size: [usize; 2]) -> Result<TensorBuf> {
    let ([rows, columns], [height, width]) = (size, picture.size);
    let mut input = TensorBuf::zeros([1, rows, columns, 3])?;
    let least = size.map(|len| (len as f64 / CROP_SHARE).floor());
    let tight = usize::from(least[1] * height as f64 > least[0] * width as f64);
    let [down, across] = [0, 1].map(|axis| {
        let len = picture.size[axis];
        let resized = (least[tight] * len as f64 / picture.size[tight] as f64).floor();
        let first = ((resized - size[axis] as f64) / 2.0).round_ties_even();
        (0..size[axis]).map(|i| Taps::new(len, resized, first + i as f64)).collect::<Vec<_>>()
    });

    let narrowed = array("the resized picture", &[height, columns], |index| {
        across[index % columns].apply(|x| picture.pixels[index / columns * width + x])
    })?;
    for (index, values) in input.data_mut().as_chunks_mut::<3>().0.iter_mut().enumerate() {
        let pixel = down[index / columns].apply(|y| narrowed[y * columns + index % columns]);
        *values = [0, 1, 2].map(|c| (f32::from(pixel[c]) / 255.0 - MEAN[c]) / DEVIATION[c]);
    }
    Ok(input)
}

/// The source pixels along one axis that make one resized pixel.
struct Taps {
    first: usize,
    weights: Vec<i64>,
}

impl Taps {
    fn new(len: usize, resized_len: f64, position: f64) -> Self {
        let scale = len as f64 / resized_len;
        let (centre, stretch) = ((position + 0.5) * scale, scale.max(1.0));
        let first = (centre - 2.0 * stretch + 0.5) as usize;
        let end = ((centre + 2.0 * stretch + 0.5) as usize).min(len);
        let weights = (first..end).map(|i| bicubic((i as f64 - centre + 0.5) * (1.0 / stretch)));
        let total: f64 = weights.clone().sum();
        let fixed = |weight: f64| (weight / total * f64::from(1 << FRACTION_BITS)).round() as i64;
        Self { first, weights: weights.map(fixed).collect() }
    }

    fn apply(&self, pixel_at: impl Fn(usize) -> [u8; 3]) -> [u8; 3] {
        let mut sums = [1_i64 << (FRACTION_BITS - 1); 3];
        for (index, weight) in (self.first..).zip(&self.weights) {
            let pixel = pixel_at(index);
            sums = [0, 1, 2].map(|c| sums[c] + weight * i64::from(pixel[c]));
        }
        sums.map(|sum| (sum >> FRACTION_BITS).clamp(0, 255) as u8)
    }
}

/// Keys' cubic, with `a = -0.5`.
fn bicubic(distance: f64) -> f64 {
    match distance.abs() {
        x @ ..1.0 => (1.5 * x - 2.5) * x * x + 1.0,
        x @ ..2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::digest;

    /// The digests are of what Pillow and NumPy make of the same pictures.
    #[test]
    fn equals_pillow_when_shrinking_and_enlarging() -> Result<()> {
        for ([height, width], expected) in
            [([75, 131], "1088f467330e7589"), ([9, 5], "bd33a74c7a4973ee")]
        {
            let pixels = (0..height * width).map(|i| [i * 7, i * i, i / 3].map(|v| v as u8));
            let picture = Picture { size: [height, width], pixels: pixels.collect() };
            assert_eq!(digest(prepare(&picture, [24; 2])?.data())[..16], *expected);
        }
        Ok(())
    }
}
