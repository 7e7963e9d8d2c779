//! Seeded tensors, and how far apart two results are.

use candle_core::{DType, Device, Result, Shape, Tensor};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};

/// Of the largest output.
pub(crate) const TOLERANCE: f32 = 1e-4;

/// Values between `low` and `high`, from a linear congruential generator. candle's own cannot be
/// seeded on the CPU.
pub(crate) fn uniform(seed: u64, shape: impl Into<Shape>, low: f32, high: f32) -> Result<Tensor> {
    let (shape, mut state) = (shape.into(), seed);
    let mut values = vec![0.0; shape.elem_count()];
    for value in &mut values {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        *value = low + (high - low) * (state >> 40) as f32 / (1 << 24) as f32;
    }
    Tensor::from_vec(values, shape, &Device::Cpu)
}

/// Parameters that depend only on their names, and keep a deep network's activations in range.
pub(crate) fn seeded_parameters() -> VarBuilder<'static> {
    VarBuilder::from_backend(Box::new(Seeded), DType::F32, Device::Cpu)
}

struct Seeded;

impl SimpleBackend for Seeded {
    fn get(&self, shape: Shape, name: &str, _: Init, dtype: DType, _: &Device) -> Result<Tensor> {
        let seed = name.bytes().fold(0_u64, |seed, byte| seed.wrapping_mul(257) ^ u64::from(byte));
        let (low, high) = if shape.rank() > 1 {
            let bound = (6.0 * shape.dims()[0] as f32 / shape.elem_count() as f32).sqrt();
            (-bound, bound)
        } else if name.ends_with("weight") || name.ends_with("running_var") {
            (0.5, 1.5)
        } else {
            (-0.1, 0.1)
        };
        uniform(seed, shape, low, high)?.to_dtype(dtype)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        candle_core::bail!("the seeded parameter {name} needs a shape")
    }

    fn contains_tensor(&self, _: &str) -> bool {
        true
    }
}

/// The largest difference, as a fraction of the largest expected value. NaN if either has one.
pub(crate) fn relative_error(got: &Tensor, expected: &Tensor) -> Result<f32> {
    let largest = |tensor: &Tensor| -> Result<f32> {
        let values = tensor.flatten_all()?.to_vec1::<f32>()?;
        Ok(values.into_iter().map(f32::abs).max_by(f32::total_cmp).unwrap_or(0.0))
    };
    let (got, expected) = (got.to_dtype(DType::F32)?, expected.to_dtype(DType::F32)?);
    Ok(largest(&(got - &expected)?)? / largest(&expected)?.max(f32::MIN_POSITIVE))
}
