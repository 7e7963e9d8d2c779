//! Makes a plan from the parts of a saved one.
//!
//! | the saved weights | are |
//! |---|---|
//! | depthwise | planned again |
//! | in the layout that the back end wants | copied, and checked if it has gaps or repeats |
//! | float, in another layout | moved a line at a time, since Winograd's have no way back |
//! | int8, in another layout | unpacked and planned again, since the method may differ too |

use bytemuck::cast_slice;
use isolane_kernels::Code;

use super::integer_filter::{IntegerFilter, check_quantization};
use super::layout::{Layout, Line};
use super::plan_int8::IntegerMethod;
use super::widening::Widening;
use super::{Conv2d, Conv2dBuilder, Extent, Parameters, Phase, plan_float, plan_int8, winograd};
use crate::element::code;
use crate::error::damaged;
use crate::geometry::{PhaseTaps, taps};
use crate::memory::{collect, filled};
use crate::{Backend, Element, Result, Weights, f16};

/// The weights of a saved phase, whose layout is valid for its layer.
pub(crate) struct SavedPhase<'a> {
    pub(crate) layer: Conv2dBuilder,
    pub(crate) taps: [PhaseTaps; 2],
    pub(crate) layout: Layout,
    /// Little-endian, as are the sums.
    pub(crate) weights: &'a [u8],
    /// Each channel's weights added up, if they are bytes.
    pub(crate) sums: &'a [[u8; 4]],
}

/// Copies elements of `size` bytes, from this machine's byte order to little-endian or back.
pub(crate) fn copy_little_endian(source: &[u8], size: usize, target: &mut [u8]) {
    target.copy_from_slice(source);
    swap_if_big_endian(target, size);
}

fn swap_if_big_endian(bytes: &mut [u8], size: usize) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
}

/// Copies `count` elements of `size` bytes. Each side has its own spacing, in elements.
fn copy_spaced(
    (source, from): (&[u8], usize),
    (target, to): (&mut [u8], usize),
    count: usize,
    size: usize,
) {
    if from == 1 && to == 1 {
        return target[..count * size].copy_from_slice(&source[..count * size]);
    }
    for (source, target) in source.chunks(from * size).zip(target.chunks_mut(to * size)).take(count)
    {
        target[..size].copy_from_slice(&source[..size]);
    }
}

impl<In: Element, Out: Element> Conv2d<In, Out> {
    /// `layer` is valid, and the phases are all of its own, with weights that suit `In` and `Out`.
    pub(crate) fn restore(
        layer: &Conv2dBuilder,
        parameters: Parameters,
        saved: &[SavedPhase<'_>],
        backend: Backend,
    ) -> Result<Self> {
        let layer = &layer.backend(backend);
        // As a constant, this leaves the other kind of planning out of the binary.
        if const { In::RANGE[1] == 0 } {
            Self::restore_float(layer, parameters.biases, saved, backend)
        } else {
            Self::restore_int8(layer, parameters, saved, backend)
        }
    }

    fn restore_int8(
        layer: &Conv2dBuilder,
        parameters: Parameters,
        saved: &[SavedPhase<'_>],
        backend: Backend,
    ) -> Result<Self> {
        let integer = parameters.integer.as_ref().expect("its sums are integers");
        let (quantization, extent) = (integer.quantization(), integer.extent);
        check_quantization::<In, i8, Out>(layer, &quantization)?;
        let biases: &[i32] = cast_slice(&parameters.biases);
        let code = code::<In>(quantization.input_zero_point);
        let Some(phases) = integer_phases(layer, saved, (backend, extent, code), biases)? else {
            let weights = unpack_integers(layer, saved)?;
            let weights = Weights::hwio(&weights);
            let filter =
                IntegerFilter::of_centered::<In, Out>(layer, weights, biases, &quantization)?;
            let repacked = !plan_int8::sums_in_f32(layer, filter.extent);
            return Ok(Self { repacked, ..plan_int8::plan_filter(layer, filter, &quantization)? });
        };
        plan_int8::assemble(layer, backend, parameters, false, phases)
    }

    fn restore_float(
        layer: &Conv2dBuilder,
        biases: Vec<f32>,
        saved: &[SavedPhase<'_>],
        backend: Backend,
    ) -> Result<Self> {
        let size = saved[0].layout.form.size;
        if plan_float::is_depthwise(layer) {
            return if size == 2 {
                let weights = unpack(layer, saved, f16::from_le_bytes)?;
                plan_float::plan(layer, Weights::hwio(&weights), Some(&biases))
            } else {
                let weights = unpack(layer, saved, f32::from_le_bytes)?;
                plan_float::plan(layer, Weights::hwio(&weights), Some(&biases))
            };
        }
        let (phases, repacked) =
            float_phases(saved, (backend, plan_float::widening::<In>()), &biases)?;
        Ok(Self { repacked, ..plan_float::assemble(layer, backend, biases, phases)? })
    }
}

/// The phases of a float layer that is not depthwise, and whether any was repacked.
fn float_phases(
    saved: &[SavedPhase<'_>],
    input: (Backend, Widening),
    biases: &[f32],
) -> Result<(Vec<Phase>, bool)> {
    let mut repacked = false;
    let phases = saved.iter().map(|saved| {
        let method = plan_float::method(&saved.layer, input, saved.layout.form.size)?;
        repacked |= method.layout != saved.layout;
        method.filled(saved.taps, &|channel| biases[channel], &mut |layout, target| {
            saved.write(layout, target)
        })
    });
    Ok((collect("the list of phases", phases)?, repacked))
}

/// The phases of an int8 layer, if the back end wants all its weights as they were saved.
fn integer_phases(
    layer: &Conv2dBuilder,
    saved: &[SavedPhase<'_>],
    (backend, extent, code): (Backend, Extent, Code),
    biases: &[i32],
) -> Result<Option<Vec<Phase>>> {
    let method = |saved: &SavedPhase<'_>| IntegerMethod::new(&saved.layer, backend, extent, code);
    let mut fits = !plan_int8::sums_in_f32(layer, extent);
    for saved in saved {
        fits = fits && method(saved)?.method.layout == saved.layout;
    }
    let phases = saved.iter().map(|saved| {
        let chosen = method(saved)?;
        let sum = |channel: usize| i32::from_le_bytes(saved.sums[channel]);
        let bias = chosen.biases(|channel| biases[channel], sum);
        chosen.method.filled(saved.taps, &bias, &mut |layout, target| saved.write(layout, target))
    });
    fits.then(|| collect("the list of phases", phases)).transpose()
}

impl SavedPhase<'_> {
    /// Writes the weights over the zeros of `target`, in `layout`.
    fn write(&self, layout: &Layout, target: &mut [u8]) -> Result<()> {
        let (layer, size, is_own) = (&self.layer, layout.form.size, *layout == self.layout);
        if is_own && layout.len == layout.weight_count(layer)? {
            copy_little_endian(self.weights, size, target);
            return Ok(());
        }
        let mut values = filled("a line of weights", 0, layer.outputs / layer.groups * size)?;
        for line in layout.lines(layer) {
            self.layout.spans(layer, line, |outputs, index, spacing| {
                let (source, span) =
                    (&self.weights[index * size..], &mut values[outputs.start * size..]);
                copy_spaced((source, spacing), (span, 1), outputs.len(), size);
            });
            layout.spans(layer, line, |outputs, index, spacing| {
                let (span, target) = (&values[outputs.start * size..], &mut target[index * size..]);
                copy_spaced((span, 1), (target, spacing), outputs.len(), size);
            });
        }
        // The kernels multiply the gaps by whatever the workspace holds, and take either repeat.
        if is_own && target != self.weights {
            return Err(damaged(
                "a gap or a repeat among the weights",
                "another value",
                "zero, or the weight that it repeats",
            ));
        }
        swap_if_big_endian(target, size);
        Ok(())
    }

    /// The place of a line among the HWIO weights of the whole layer.
    fn place<'w, W>(&self, whole: &Conv2dBuilder, line: Line, weights: &'w mut [W]) -> &'w mut [W] {
        let (Line { tap, group, input }, groups) = (line, whole.groups);
        let (inputs, outputs) = (whole.inputs / groups, whole.outputs / groups);
        let [ky, kx] = [0, 1].map(|axis| self.taps[axis].first + tap[axis] * self.taps[axis].step);
        let line = if whole.transposed { group * inputs + input } else { input * groups + group };
        let tap = ky * whole.window.kernel[1] + kx;
        &mut weights[(tap * whole.inputs + line) * outputs..][..outputs]
    }

    /// Decodes weights that are not transformed into the HWIO weights of the whole layer.
    fn unpack<const SIZE: usize, W>(
        &self,
        whole: &Conv2dBuilder,
        weights: &mut [W],
        decode: impl Fn([u8; SIZE]) -> W,
    ) {
        for line in self.layout.lines(&self.layer) {
            let target = self.place(whole, line, weights);
            self.layout.read((&self.layer, line), self.weights.as_chunks().0, target, &decode);
        }
    }

    /// The same for integers that are transformed. Nine of their positions give the kernel back.
    fn unpack_transformed(&self, whole: &Conv2dBuilder, weights: &mut [i16]) -> Result<()> {
        let (layer, tile) = (&self.layer, self.layout.form.tile);
        let outputs = layer.outputs / layer.groups;
        let mut lines = filled("a line of weights", 0, outputs.saturating_mul(9))?;
        for first in Layout::kernels(layer) {
            for (tap, target) in taps([3, 3]).zip(lines.chunks_exact_mut(outputs)) {
                let line = Line { tap: tap.map(|index| [0, 1, tile + 1][index]), ..first };
                let elements = self.weights.as_chunks().0;
                self.layout.read((layer, line), elements, target, i16::from_le_bytes);
            }
            winograd::weights::to_integers(tile, &mut lines);
            for (tap, source) in taps([3, 3]).zip(lines.chunks_exact(outputs)) {
                self.place(whole, Line { tap, ..first }, weights).copy_from_slice(source);
            }
        }
        Ok(())
    }
}

/// Zeros for all the weights of a valid layer.
fn blank<W: Copy + Default>(layer: &Conv2dBuilder) -> Result<Vec<W>> {
    filled("the weights", W::default(), layer.validate()?)
}

fn unpack<const SIZE: usize, W: Copy + Default>(
    layer: &Conv2dBuilder,
    saved: &[SavedPhase<'_>],
    decode: impl Fn([u8; SIZE]) -> W,
) -> Result<Vec<W>> {
    let mut weights = blank(layer)?;
    saved.iter().for_each(|saved| saved.unpack(layer, &mut weights, &decode));
    Ok(weights)
}

/// The HWIO weights, less their zero points.
fn unpack_integers(layer: &Conv2dBuilder, saved: &[SavedPhase<'_>]) -> Result<Vec<i16>> {
    let mut weights = blank(layer)?;
    for saved in saved {
        match saved.layout.form {
            form if form.tile > 0 => saved.unpack_transformed(layer, &mut weights)?,
            form if form.size == 2 => saved.unpack(layer, &mut weights, i16::from_le_bytes),
            _ => saved.unpack(layer, &mut weights, |byte| i8::from_le_bytes(byte).into()),
        }
    }
    match weights.iter().map(|weight| weight.unsigned_abs()).max() {
        Some(got @ 256..) => Err(damaged("the magnitude of a weight", got, "at most 255")),
        _ => Ok(weights),
    }
}
