//! The record of one layer: its description, its biases, and the weights of each phase.

use isolane_kernels::ElementType;

use super::codes;
use super::description::{
    read_integer, read_layer, read_words, write_integer, write_layer, write_words,
};
use super::wire::{Reader, Writer};
use crate::base::error::damaged;
use crate::base::memory::{push, swap_if_big_endian};
use crate::ops::conv::{AnyConv2d, Parameters, SavedPhase};
use crate::tensor::geometry::Decomposition;
use crate::weights::{Form, Packing, Segment, WeightFormat};
use crate::{Algorithm, Backend, Conv2dBuilder, Result, f16};

pub(super) fn write(writer: &mut Writer<'_>, conv: &AnyConv2d) {
    write_layer(writer, conv.layer());
    write_words(writer, &conv.parameters.biases);
    if let Some(integer) = &conv.parameters.integer {
        write_integer(writer, integer);
    }
    if let Some(codes) = &conv.parameters.codes {
        return codes::write(writer, codes);
    }
    for weights in conv.weights() {
        write_packing(writer, &weights.packing);
        writer.section(weights.bytes().len(), |to| {
            to.copy_from_slice(weights.bytes());
            swap_if_big_endian(to, weights.packing.form.format.size());
        });
        weights.sums.iter().for_each(|&sum| writer.put(sum));
    }
}

pub(super) fn read(
    reader: &mut Reader<'_>,
    types: [ElementType; 2],
    backend: Backend,
) -> Result<AnyConv2d> {
    let (whole, input) = (read_layer(reader)?, types[0]);
    let words_per_bias = if input == ElementType::I16 { 2 } else { 1 };
    let parameters = Parameters {
        biases: read_words(reader, "the array of biases", words_per_bias * whole.outputs)?,
        integer: (!input.is_float()).then(|| read_integer(reader)).transpose()?,
        codes: None,
    };
    if input.is_float() && codes::follows(reader) {
        let codes = codes::read(reader, &whole)?;
        return AnyConv2d::of_codes(
            (&whole.backend(backend), backend),
            input,
            parameters.biases,
            codes,
        );
    }
    let mut phases: Vec<SavedPhase<'_>> = Vec::new();
    for (layer, _) in whole.phases() {
        let packing = read_packing(reader, &layer, input)?;
        let Form { format, tile, .. } = packing.form;
        if input.is_float() {
            check_floats(&whole, packing.form, phases.first().map(|first| first.packing.form))?;
        }
        let weights = reader.take("the array of weights", packing.len, format.size())?;
        packing.validate()?;
        if tile.is_none() && !are_finite(weights, format) {
            return Err(damaged("a weight", "infinite or NaN", "finite"));
        }
        let count = if format == WeightFormat::I8 { layer.outputs } else { 0 };
        let (sums, _) = reader.take("the array of sums", count, size_of::<i32>())?.as_chunks();
        push("the list of phases", &mut phases, SavedPhase { packing, weights, sums })?;
    }
    AnyConv2d::restore((&whole, backend), types, parameters, &phases)
}

/// Whether little-endian weights are all finite, which direct kernels rely on to skip padding.
fn are_finite(bytes: &[u8], format: WeightFormat) -> bool {
    // Without an early exit, this compiles to vectors.
    fn all<const SIZE: usize>(bytes: &[u8], holds: impl Fn([u8; SIZE]) -> bool) -> bool {
        bytes.as_chunks().0.iter().fold(true, |all, &each| all & holds(each))
    }

    match format {
        WeightFormat::F32 => all(bytes, |each| f32::from_le_bytes(each).is_finite()),
        WeightFormat::F16 => all(bytes, |each| f16::from_le_bytes(each).is_finite()),
        WeightFormat::I16 | WeightFormat::I8 => true,
    }
}

/// Checks that a float layer can have such weights. `first` is the form of an earlier phase.
fn check_floats(layer: &Conv2dBuilder, form: Form, first: Option<Form>) -> Result<()> {
    if let Some(first) = first.filter(|first| first.format != form.format) {
        let [got, needed] = [form, first].map(|form| code_of(form.format));
        return Err(damaged("the size of a later phase's weights", got, needed));
    }
    if form.bundle > 1 {
        return Err(damaged("the bundle of float weights", form.bundle, 1));
    }
    if layer.algorithm == Algorithm::Auto {
        return Err(damaged("the algorithm", "Auto", "a named one in a float layer"));
    }
    match [form.tile.map(|tile| tile.side), layer.algorithm.tile()].map(|side| side.unwrap_or(0)) {
        [got, needed] if got != needed => Err(damaged("the weights' tile", got, needed)),
        _ => Ok(()),
    }
}

/// A format is told only by its size and by the layer's input.
fn code_of(format: WeightFormat) -> u8 {
    match format {
        WeightFormat::F32 => 4,
        WeightFormat::F16 | WeightFormat::I16 => 2,
        WeightFormat::I8 => 1,
    }
}

/// The format that `code` stands for, in a layer of this input whose weights may be transformed.
fn format_of(code: u8, input: ElementType, is_transformed: bool) -> Result<WeightFormat> {
    use WeightFormat::*;
    let possible: &[_] = match (input, is_transformed) {
        (ElementType::F32, false) => &[F32, F16],
        (ElementType::F16, false) => &[F16],
        (ElementType::F32 | ElementType::F16, true) => &[F32],
        (_, false) => &[I16, I8],
        (_, true) => &[I16],
    };
    let codes = possible.iter().map(|&format| code_of(format));
    let unknown = || {
        damaged("the size of a weight", code, format!("one of {:?}", Vec::from_iter(codes.clone())))
    };
    codes.clone().position(|each| each == code).map(|index| possible[index]).ok_or_else(unknown)
}

fn write_packing(writer: &mut Writer<'_>, packing: &Packing) {
    let Form { format, tile, flipped, tap_steps, bundle, block } = packing.form;
    writer.put((
        code_of(format),
        [tile.map_or(0, |tile| tile.side), bundle, block].map(|small| small as u8),
    ));
    writer.put((flipped, tap_steps));
    writer.put([packing.group_pitch, packing.len, packing.segments.len()]);
    for &Segment { first, count, offset, row_pitch, tap_pitch } in &packing.segments {
        writer.put([first, count, offset, row_pitch, tap_pitch]);
    }
}

fn read_packing(
    reader: &mut Reader<'_>,
    layer: &Conv2dBuilder,
    input: ElementType,
) -> Result<Packing> {
    let name = "the weights' packing";
    let (code, small): (u8, [u8; 3]) = reader.get(name)?;
    let [side, bundle, block] = small.map(usize::from);
    let format = format_of(code, input, side > 0)?;
    let fits =
        |tile: &Decomposition| matches!(side, 2 | 4) && (input.is_float() || tile.is_square());
    let tile = layer.decomposition(side).ok().filter(fits);
    if side > 0 && tile.is_none() {
        return Err(damaged("the weights' tile", side, "0, or 2 or 4 in a layer that suits it"));
    }
    let (flipped, tap_steps) = reader.get(name)?;
    let [group_pitch, len, count] = reader.get(name)?;
    let mut segments = Vec::new();
    for _ in 0..count {
        let [first, count, offset, row_pitch, tap_pitch] = reader.get("a segment of outputs")?;
        push(name, &mut segments, Segment { first, count, offset, row_pitch, tap_pitch })?;
    }
    let form = Form { format, tile, flipped, tap_steps, bundle, block };
    Ok(Packing { shape: layer.filter_shape(), form, group_pitch, len, segments })
}
