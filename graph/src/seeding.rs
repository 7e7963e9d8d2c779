//! Makes up the inputs that a user leaves out.

use std::collections::BTreeMap;

use isolane::f16;

use crate::error::{Quoted, error};
use crate::ops::draw;
use crate::{ArrayBuf, Dimension, Element, Model, Port, Result, Type};

/// Small, and a multiple of the strides that networks have.
const OPEN_LENGTH: usize = 64;

type Shapes<'a> = BTreeMap<&'a str, &'a [usize]>;

impl Model {
    /// An array for each input that is not `given`, in its shape in `wanted` if it has one there.
    ///
    /// This is for isolane's own programs, so that they print the same digests. It may change in any release.
    #[doc(hidden)]
    pub fn seeded_inputs(
        &self,
        given: &Shapes<'_>,
        wanted: &Shapes<'_>,
        seed: u64,
    ) -> Result<Vec<(&str, ArrayBuf)>> {
        let mut lengths = Lengths::default();
        for shapes in [given, wanted] {
            for port in self.inputs() {
                shapes.get(port.name()).inspect(|shape| lengths.learn(port, shape));
            }
        }
        let missing =
            self.inputs().zip(0_u64..).filter(|(port, _)| !given.contains_key(port.name()));
        let inputs = missing.map(|(port, index)| {
            let name = port.name();
            let shape =
                wanted.get(name).map_or_else(|| lengths.choose(port), |shape| Ok(shape.to_vec()));
            // Each has a stream of its own, so that giving one input changes no other's values.
            let array = shape.and_then(|shape| seeded(port, &shape, seed ^ index.reverse_bits()));
            Ok((name, array.map_err(|error| error.at(format_args!("input {}", Quoted(name))))?))
        });
        inputs.collect()
    }
}

/// The lengths that named dimensions have been given. Inputs that share a name must agree on its length.
#[derive(Default)]
struct Lengths<'a>(BTreeMap<&'a str, usize>);

impl<'a> Lengths<'a> {
    fn learn(&mut self, port: &'a Port, shape: &[usize]) {
        for (dimension, &len) in port.shape().unwrap_or_default().iter().zip(shape) {
            // Paddle's exporter writes `?` for no name.
            if let Dimension::Open(name) = dimension
                && !matches!(name.as_str(), "" | "?")
            {
                self.0.entry(name).or_insert(len);
            }
        }
    }

    fn choose(&mut self, port: &'a Port) -> Result<Vec<usize>> {
        let refusal = || error!(Invalid, "it may have any shape, so give it an array or a shape");
        let own = port.shape().ok_or_else(refusal)?;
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
fn seeded(port: &Port, shape: &[usize], seed: u64) -> Result<ArrayBuf> {
    let element = port.element_type();
    let mut array = ArrayBuf::zeros(element, shape)?;
    let unit = |index: usize| (draw(seed, index as u64) >> 40) as f32 / (1 << 24) as f32;
    // A lone float is a scale or a speed, which must not be near 0.
    let is_lone = array.bytes().len() == element.size();
    let float = |index| if is_lone { 1.0 } else { unit(index) };
    match element {
        Type::F16 => fill(&mut array, |index| f16::from_f32(float(index))),
        Type::F32 => fill(&mut array, float),
        Type::F64 => fill(&mut array, |index| f64::from(float(index))),
        // Pixels, or quantized values.
        Type::U8 | Type::I8 if !port.name().to_lowercase().contains("mask") => {
            fill(&mut array, |index| (unit(index) * 256.0) as u8);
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

fn fill<T: Element>(array: &mut ArrayBuf, value: impl Fn(usize) -> T) {
    for (index, element) in array.bytes_mut().chunks_exact_mut(size_of::<T>()).enumerate() {
        element.copy_from_slice(bytemuck::bytes_of(&value(index)));
    }
}
