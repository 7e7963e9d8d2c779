//! Runs a whole model on small inputs, under small limits.

use isolane::{Context, f16};
use isolane_graph::{ArrayBuf, Dimension, Model, Options, Port, Type, digest};

const MOST_ELEMENTS: usize = 4096;
const MOST_INPUTS: usize = 64;

pub(crate) fn options() -> Options {
    Options::new().memory_limit(1 << 16).trip_limit(16)
}

/// Small numbers, with `open` as each open length.
fn input(port: &Port, open: usize) -> Option<ArrayBuf> {
    let len =
        |dimension: &Dimension| if let Dimension::Fixed(len) = *dimension { len } else { open };
    let shape: Vec<_> = port.shape().map_or(vec![open; 2], |shape| shape.iter().map(len).collect());
    let count = shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len));
    count.filter(|&count| count <= MOST_ELEMENTS)?;
    let element = port.element_type();
    let mut array = ArrayBuf::zeros(element, &shape).ok()?;
    for (index, slot) in array.bytes_mut().chunks_mut(element.size()).enumerate() {
        let float = ((index + open) % 7) as f32 * 0.3 - 0.8;
        match element {
            Type::F16 => slot.copy_from_slice(&f16::from_f32(float).to_ne_bytes()),
            Type::F32 => slot.copy_from_slice(&float.to_ne_bytes()),
            Type::F64 => slot.copy_from_slice(&f64::from(float).to_ne_bytes()),
            Type::Bool => slot[0] = ((index + open) % 2) as u8,
            _ => slot[0] = ((index + open) % 3) as u8,
        }
    }
    Some(array)
}

/// For each of a few runs of one runner, its outputs' shapes and digest, if it succeeds.
fn results(model: &Model) -> [Option<String>; 3] {
    let mut runner = model.runner();
    [3, 0, 2].map(|open| {
        let ports = model.inputs().take(MOST_INPUTS);
        let arrays = ports.map(|port| Some((port.name(), input(port, open)?)));
        let arrays = arrays.collect::<Option<Vec<_>>>()?;
        let inputs: Vec<_> = arrays.iter().map(|(name, array)| (*name, array.view())).collect();
        let outputs = runner.run(&inputs, &mut Context::new()).ok()?;
        Some(format!("{outputs:?} {}", digest(&outputs)))
    })
}

/// One may fail where the other does not, since they need different amounts of memory.
pub(crate) fn assert_agree(a: &Model, b: &Model) {
    for (a, b) in results(a).into_iter().zip(results(b)).filter_map(|(a, b)| a.zip(b)) {
        assert_eq!(a, b);
    }
}

pub(crate) fn assert_survives_saving(model: &Model) {
    assert_agree(model, &Model::from_bytes(&model.save().unwrap(), &options()).unwrap());
}
