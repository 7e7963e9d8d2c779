//! The names of the depthwise kernels, for people to read.

use isolane_kernels::ElementType;
use isolane_kernels::depthwise::{ByteFamily, Family, Ring, Shape};

use super::Depthwise;
use crate::Backend;

impl Depthwise {
    /// The main kernel for such inputs.
    pub(crate) fn kernel_name(&self, element: ElementType) -> String {
        let (kernel, stride) = (self.kernel, self.strands.map(|strands| strands.stride));
        let (pixels, channels) = ([1 << 12; 2], self.channels);
        let crowded = self.brick_len > 0
            || self.is_crowded(element, channels, [usize::MAX, 1]) && !self.copies_crowds();
        let kernels = self.backend.kernels().depthwise_for(element).for_channels(channels);
        let shape = Shape { kernel, stride, pixels, margin: 0, channels, crowded };
        match (kernels.ring(channels), &self.bytes) {
            (Some(_), Some(bytes)) => bytes_name(self.backend, bytes.family),
            (Some(ring), None) => ring_name(self.backend, ring),
            (None, _) => family_name(self.backend, element, kernels.family(shape)),
        }
    }

    /// All that a back end has.
    pub(crate) fn all_kernel_names(backend: Backend) -> impl Iterator<Item = String> {
        [ElementType::F32, ElementType::F16, ElementType::U8].into_iter().flat_map(move |element| {
            let kernels = backend.kernels().depthwise_for(element);
            let ring = kernels.ring(Ring::GROUP).map(|ring| ring_name(backend, ring));
            let families = kernels.families().iter();
            let bytes = kernels.byte_families().iter().map(move |each| bytes_name(backend, each));
            bytes
                .chain(ring)
                .chain(families.map(move |family| family_name(backend, element, family)))
        })
    }
}

fn family_name(backend: Backend, element: ElementType, family: &Family) -> String {
    let or_any = |value: Option<usize>| value.map_or("n".to_owned(), |value| value.to_string());
    let (width, stride) = (or_any(family.width()), or_any(family.stride()));
    let [rows, pixels, vectors] = family.largest_tile();
    let channels = or_any((vectors > 0).then(|| vectors * family.lanes()));
    let kind = if element.is_byte() { "int8".to_owned() } else { element.to_string() };
    format!("{kind}_depthwise_w{width}_s{stride}_{rows}x{pixels}x{channels}_{backend}")
}

fn ring_name(backend: Backend, ring: &Ring) -> String {
    let words = if ring.lines() > 1 { "pairs" } else { "floats" };
    format!("int8_depthwise_{words}_{}x{}_{backend}", ring.most_pixels(), Ring::GROUP)
}

fn bytes_name(backend: Backend, family: &ByteFamily) -> String {
    let ([size, stride], [rows, pixels, channels]) = (family.window(), family.largest_tile());
    let stacks = if family.lines() > 2 { "quads" } else { "byte_pairs" };
    format!("int8_depthwise_{stacks}_k{size}_s{stride}_{rows}x{pixels}x{channels}_{backend}")
}
