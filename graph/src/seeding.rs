//! Makes up the inputs that a user leaves out.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use isolane::f16;
use isolane_graph::{ArrayBuf, Dimension, Element, Port, Type};

use crate::seeded::Seeded;

/// Small, and a multiple of the strides that networks have.
const OPEN_LENGTH: usize = 64;

/// The lengths that named dimensions have been given. Inputs that share a name must agree on its length.
#[derive(Default)]
pub(super) struct Lengths<'a>(BTreeMap<&'a str, usize>);

impl<'a> Lengths<'a> {
    pub(super) fn learn(&mut self, port: &'a Port, shape: &[usize]) {
        for (dimension, &len) in port.shape().unwrap_or_default().iter().zip(shape) {
            // Paddle's exporter writes `?` for no name.
            if let Dimension::Open(name) = dimension
                && !matches!(name.as_str(), "" | "?")
            {
                self.0.entry(name).or_insert(len);
            }
        }
    }

    pub(super) fn choose(&mut self, port: &'a Port) -> Result<Vec<usize>> {
        let own =
            port.shape().context("it may have any shape, so give it an array or a --shape")?;
        let length = |(axis, dimension): (usize, &Dimension)| match dimension {
            Dimension::Fixed(len) => *len,
            Dimension::Open(name) => {
                // A recurrent state is `[layers, batch, width]`.
                let is_state = name.is_empty()
                    && matches!(own, [Dimension::Fixed(2..), _, Dimension::Fixed(_)]);
                let is_batch =
                    axis == 0 && own.len() > 1 || is_state || name.to_lowercase().contains("batch");
                self.0.get(name.as_str()).copied().unwrap_or(if is_batch { 1 } else { OPEN_LENGTH })
            }
        };
        let shape: Vec<_> = own.iter().enumerate().map(length).collect();
        self.learn(port, &shape);
        Ok(shape)
    }
}

/// Values that a model is likely to accept: 1 is a valid token, mask, length and flag.
pub(super) fn seeded(port: &Port, shape: &[usize], mut random: Seeded) -> Result<ArrayBuf> {
    let element = port.element_type();
    let mut array = ArrayBuf::zeros(element, shape)?;
    match element {
        // A lone float is a scale or a speed, which must not be near 0.
        Type::F16 | Type::F32 | Type::F64 if array.bytes().len() == element.size() => {
            fill_floats(&mut array, |_| 1.0)?;
        }
        Type::F16 | Type::F32 | Type::F64 => fill_floats(&mut array, |_| random.unit())?,
        // Pixels, or quantized values.
        Type::U8 | Type::I8 if !port.name().to_lowercase().contains("mask") => {
            fill(&mut array, |_| (random.unit() * 256.0) as u8);
        }
        _ => match element.size() {
            1 => fill(&mut array, |_| 1_u8),
            2 => fill(&mut array, |_| 1_u16),
            4 => fill(&mut array, |_| 1_u32),
            _ => fill(&mut array, |_| 1_u64),
        },
    }
    Ok(array)
}

/// Sets the element at each flat index to `value(index)`, rounded to the array's type.
pub(super) fn fill_floats(array: &mut ArrayBuf, mut value: impl FnMut(usize) -> f32) -> Result<()> {
    match array.element_type() {
        Type::F16 => fill(array, |index| f16::from_f32(value(index))),
        Type::F32 => fill(array, value),
        Type::F64 => fill(array, |index| f64::from(value(index))),
        other => bail!("it takes {other}, but must take floats"),
    }
    Ok(())
}

fn fill<T: Element>(array: &mut ArrayBuf, mut value: impl FnMut(usize) -> T) {
    for (index, element) in array.bytes_mut().chunks_exact_mut(size_of::<T>()).enumerate() {
        element.copy_from_slice(bytemuck::bytes_of(&value(index)));
    }
}
