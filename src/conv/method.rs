//! How a phase is computed. That is settled before any weight is packed, so that a saved plan can
//! see whether its own would do.

use std::iter;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::gemm::Gemm as Kernels;
use isolane_kernels::winograd::Winograd as Transforms;

use super::depthwise::Depthwise;
use super::driver::Driver;
use super::gemm::Gemm;
use super::layout::{Form, Layout};
use super::widening::Widening;
use super::winograd::Winograd;
use super::{Conv2dBuilder, Phase};
use crate::geometry::{PhaseTaps, taps};
use crate::memory::filled;
use crate::{Backend, Result};

/// Matrix products, with or without Winograd's transforms around them.
pub(super) struct Method {
    /// The layer that the driver sees, which counts its inputs in words.
    pub(super) words: Conv2dBuilder,
    /// With the start of their names.
    pub(super) kernels: (&'static Kernels, &'static str),
    pub(super) transforms: Option<&'static Transforms>,
    widening: Widening,
    pub(super) layout: Layout,
}

impl Method {
    pub(super) fn new(
        (words, widening): (Conv2dBuilder, Widening),
        kernels: (&'static Kernels, &'static str),
        transforms: Option<&'static Transforms>,
        form: Form,
    ) -> Result<Self> {
        let (inputs, outputs) = (words.inputs / words.groups, words.outputs / words.groups);
        let layout = if transforms.is_some() {
            let slices = Winograd::slices(kernels.0, outputs);
            Layout::of_panels((&words, form), kernels.0, inputs, slices.iter())
        } else {
            let rows = words.window.taps() * inputs;
            Layout::of_panels((&words, form), kernels.0, rows, iter::once(0..outputs))
        }?;
        Ok(Self { words, kernels, transforms, widening, layout })
    }

    /// The phase of a driver that has packed its weights.
    pub(super) fn phase(self, taps: [PhaseTaps; 2], driver: Driver) -> Phase {
        Phase { taps, driver, widening: self.widening, layout: self.layout, plain: Vec::new() }
    }

    /// The phase whose packed weights `fill` writes, over zeros. `bias` takes a channel.
    pub(super) fn filled(
        self,
        taps: [PhaseTaps; 2],
        bias: &dyn Fn(usize) -> f32,
        fill: &mut dyn FnMut(&Layout, &mut [u8]) -> Result<()>,
    ) -> Result<Phase> {
        let Layout { form, len, .. } = self.layout;
        let mut fill =
            |words: &mut [u32]| fill(&self.layout, &mut cast_slice_mut(words)[..len * form.size]);
        let driver = if let Some(transforms) = self.transforms {
            let mut winograd = Winograd::blank(&self.words, transforms, self.kernels, bias)?;
            fill(&mut winograd.weights)?;
            Driver::Winograd(winograd)
        } else {
            let mut gemm = match form.size * form.bundle {
                2 => Gemm::blank::<u16>(&self.words, self.kernels),
                _ => Gemm::blank::<u32>(&self.words, self.kernels),
            }?;
            fill(&mut gemm.weights)?;
            let (panels, len) = (gemm.panels.of_biases(), gemm.biases.len() / self.words.groups);
            for (group, biases) in gemm.biases.chunks_exact_mut(len).enumerate() {
                panels.pack(biases, |_, columns, target| {
                    let channels = columns.map(|output| group * panels.columns() + output);
                    target.iter_mut().zip(channels).for_each(|(to, channel)| *to = bias(channel));
                });
            }
            Driver::Gemm(gemm)
        };
        Ok(self.phase(taps, driver))
    }
}

impl Phase {
    /// A depthwise phase. Its weights are few, so it keeps them for saving, as `weight` gives them
    /// for a tap, a group and an output of that group. The driver gets them through `convert`.
    pub(super) fn depthwise<W: Pod, Packed: Pod>(
        (layer, phase_taps): (&Conv2dBuilder, [PhaseTaps; 2]),
        (backend, widening): (Backend, Widening),
        weight: impl Fn([usize; 2], usize, usize) -> W,
        convert: impl Fn(W) -> Packed,
        bias: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let layout = Layout::of_depthwise(layer, size_of::<W>());
        let words = layout.len.div_ceil(size_of::<u32>() / size_of::<W>());
        let mut plain = filled("the weights", 0, words)?;
        let rows = cast_slice_mut(&mut plain).chunks_exact_mut(layer.outputs);
        for (tap, row) in taps(layer.window.kernel).zip(rows) {
            for (group, row) in row.chunks_exact_mut(layout.group_pitch).enumerate() {
                (0..).zip(row).for_each(|(output, value)| *value = weight(tap, group, output));
            }
        }
        let packed = |tap, group, _, output| convert(weight(tap, group, output));
        let driver = Driver::Depthwise(Depthwise::new(layer, backend, packed, bias)?);
        Ok(Self { taps: phase_taps, driver, widening, layout, plain })
    }

    /// The buffer that its layout describes.
    pub(super) fn weights(&self) -> &[u8] {
        let words: &[u32] = match &self.driver {
            Driver::Gemm(gemm) => &gemm.weights,
            Driver::Winograd(winograd) => &winograd.weights,
            Driver::Depthwise(_) => &self.plain,
        };
        &cast_slice(words)[..self.layout.len * self.layout.form.size]
    }
}
