//! The record of one layer: its description, its biases, and the weights of each phase.

use super::description::{
    read_integer, read_layer, read_words, write_integer, write_layer, write_words,
};
use super::envelope::Type;
use super::wire::{Reader, Writer};
use crate::conv::Parameters;
use crate::conv::layout::{Form, Layout, Run};
use crate::conv::restore::{SavedPhase, copy_little_endian};
use crate::error::damaged;
use crate::memory::push;
use crate::{Algorithm, Backend, Conv2d, Conv2dBuilder, Element, Result, f16};

pub(super) fn write<In: Element, Out: Element>(writer: &mut Writer<'_>, conv: &Conv2d<In, Out>) {
    write_layer(writer, &conv.layer);
    write_words(writer, &conv.parameters.biases);
    if let Some(integer) = &conv.parameters.integer {
        write_integer(writer, integer);
    }
    for ((layer, _), (weights, layout)) in conv.layer.phases().zip(conv.weights()) {
        write_layout(writer, layout);
        writer.section(weights.len(), |to| copy_little_endian(weights, layout.form.size, to));
        if layout.form.size == 1 {
            let len = layer.outputs * size_of::<i32>();
            writer.section(len, |to| add_up(&layer, layout, weights, to.as_chunks_mut().0));
        }
    }
}

pub(super) fn read<In: Element, Out: Element>(
    reader: &mut Reader<'_>,
    backend: Backend,
) -> Result<Conv2d<In, Out>> {
    let (layer, parameters, phases) = read_parts(reader, Type::of::<In>())?;
    Conv2d::restore(&layer, parameters, &phases, backend)
}

fn read_parts<'a>(
    reader: &mut Reader<'a>,
    input: Type,
) -> Result<(Conv2dBuilder, Parameters, Vec<SavedPhase<'a>>)> {
    let whole = read_layer(reader)?;
    let parameters = Parameters {
        biases: read_words(reader, "the array of biases", whole.outputs)?,
        integer: (!input.is_float()).then(|| read_integer(reader)).transpose()?,
    };
    let mut phases: Vec<SavedPhase<'_>> = Vec::new();
    for (layer, taps) in whole.phases() {
        let layout = read_layout(reader)?;
        check_form(&whole, input, layout.form, phases.first().map(|first| first.layout.form))?;
        let weights = reader.take("the array of weights", layout.len, layout.form.size)?;
        layout.validate(&layer)?;
        if input.is_float() && layout.form.tile == 0 && !are_finite(weights, layout.form.size) {
            return Err(damaged("a weight", "infinite or NaN", "finite"));
        }
        let count = if layout.form.size == 1 { layer.outputs } else { 0 };
        let (sums, _) = reader.take("the array of sums", count, size_of::<i32>())?.as_chunks();
        push("the list of phases", &mut phases, SavedPhase { layer, taps, layout, weights, sums })?;
    }
    Ok((whole, parameters, phases))
}

/// Whether little-endian f32 or f16 are all finite, which direct kernels rely on to skip padding.
fn are_finite(bytes: &[u8], size: usize) -> bool {
    // Without an early exit, these compile to vectors.
    if size == 4 {
        bytes
            .as_chunks()
            .0
            .iter()
            .fold(true, |all, &each| all & f32::from_le_bytes(each).is_finite())
    } else {
        bytes
            .as_chunks()
            .0
            .iter()
            .fold(true, |all, &each| all & f16::from_le_bytes(each).is_finite())
    }
}

/// Checks that a layer with this input can have such weights. `first` is that of an earlier phase.
fn check_form(layer: &Conv2dBuilder, input: Type, form: Form, first: Option<Form>) -> Result<()> {
    let sizes: &[usize] = match (input, form.tile) {
        (Type::F32, 0) => &[4, 2],
        (Type::U8 | Type::I8, 0) => &[2, 1],
        (Type::F32 | Type::F16, 1..) => &[4],
        _ => &[2],
    };
    if !sizes.contains(&form.size) {
        return Err(damaged("the size of a weight", form.size, format!("one of {sizes:?}")));
    }
    if !input.is_float() {
        return Ok(());
    }
    if let Some(first) = first.filter(|first| first.size != form.size) {
        return Err(damaged("the size of a later phase's weights", form.size, first.size));
    }
    if form.bundle > 1 {
        return Err(damaged("the bundle of float weights", form.bundle, 1));
    }
    if layer.algorithm == Algorithm::Auto {
        return Err(damaged("the algorithm", "Auto", "a named one in a float layer"));
    }
    match layer.algorithm.tile().unwrap_or(0) {
        tile if tile == form.tile => Ok(()),
        tile => Err(damaged("the weights' tile", form.tile, tile)),
    }
}

fn write_layout(writer: &mut Writer<'_>, layout: &Layout) {
    let Form { size, tile, flipped, tap_steps, bundle, block } = layout.form;
    writer.put([size, tile, bundle, block].map(|small| small as u8));
    writer.put((flipped, tap_steps));
    writer.put([layout.group_pitch, layout.len, layout.runs.len()]);
    for &Run { first, count, offset, row_pitch, tap_pitch } in &layout.runs {
        writer.put([first, count, offset, row_pitch, tap_pitch]);
    }
}

fn read_layout(reader: &mut Reader<'_>) -> Result<Layout> {
    let name = "the weights' layout";
    let [size, tile, bundle, block] = reader.get::<[u8; 4]>(name)?.map(usize::from);
    let (flipped, tap_steps) = reader.get(name)?;
    let [group_pitch, len, runs] = reader.get(name)?;
    let form = Form { size, tile, flipped, tap_steps, bundle, block };
    let mut layout = Layout { form, group_pitch, len, runs: Vec::new() };
    for _ in 0..runs {
        let [first, count, offset, row_pitch, tap_pitch] = reader.get("a run of outputs")?;
        layout.push(Run { first, count, offset, row_pitch, tap_pitch })?;
    }
    Ok(layout)
}

/// Writes the sum of each channel's weights, which are `i8`.
fn add_up(layer: &Conv2dBuilder, layout: &Layout, weights: &[u8], sums: &mut [[u8; 4]]) {
    sums.fill([0; 4]);
    for line in layout.lines(layer) {
        let sums = &mut sums[line.group * (layer.outputs / layer.groups)..];
        let mut added = 0;
        layout.spans(layer, line, |outputs, index, spacing| {
            for (output, weight) in outputs.zip(weights[index..].iter().step_by(spacing)) {
                // A run may repeat outputs of the one before it.
                if output == added {
                    let sum = i32::from_le_bytes(sums[output]);
                    sums[output] = sum.wrapping_add(weight.cast_signed().into()).to_le_bytes();
                    added += 1;
                }
            }
        });
    }
}
