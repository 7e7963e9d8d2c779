//! Fits a picture to a classifier's input.

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use isolane::f16;
use isolane_graph::{ArrayBuf, Dimension, Port, Type};

use crate::files::picture::Picture;
use crate::network::{Model, prepare};

const COLOURS: usize = 3;

/// `shape` and `size` are those of the options.
pub(super) fn as_input(
    picture: &Picture,
    port: &Port,
    shape: Option<&[usize]>,
    size: Option<usize>,
) -> Result<ArrayBuf> {
    let fixed = |dimension: &Dimension| match dimension {
        Dimension::Fixed(len) => Some(*len),
        Dimension::Open(_) => None,
    };
    let known: Vec<_> = match shape {
        Some(shape) => shape.iter().copied().map(Some).collect(),
        None => port.shape().unwrap_or_default().iter().map(fixed).collect(),
    };
    let (is_planar, sides) = match known[..] {
        [None | Some(1), Some(COLOURS), height, width] => (true, [height, width]),
        [None | Some(1), height, width, Some(COLOURS)] => (false, [height, width]),
        _ => bail!(
            "it is {port}, but --image needs shape [1, 3, H, W] or [1, H, W, 3], which --shape can give"
        ),
    };
    let sides @ [height, width] = sides.map(|len| len.or(size).unwrap_or(Model::USUAL_SIZE));
    ensure!(!sides.contains(&0), "it has no pixels");
    if let Some(size) = size {
        ensure!(sides == [size; 2], "it is {height} high and {width} wide, but --size is {size}");
    }

    let shape = if is_planar { [1, COLOURS, height, width] } else { [1, height, width, COLOURS] };
    let mut array = ArrayBuf::zeros(port.element_type(), &shape)?;
    let (prepared, pixels) = (prepare(picture, sides)?, height * width);
    let source = |index| if is_planar { index % pixels * COLOURS + index / pixels } else { index };
    let values = (0..pixels * COLOURS).map(|index| prepared.data()[source(index)]);
    match port.element_type() {
        Type::F16 => fill(&mut array, values.map(f16::from_f32)),
        Type::F32 => fill(&mut array, values),
        Type::F64 => fill(&mut array, values.map(f64::from)),
        other => bail!("it takes {other}, but must take floats"),
    }
    Ok(array)
}

fn fill<T: Pod>(array: &mut ArrayBuf, values: impl Iterator<Item = T>) {
    let elements = bytemuck::cast_slice_mut(array.bytes_mut());
    elements.iter_mut().zip(values).for_each(|(element, value)| *element = value);
}
