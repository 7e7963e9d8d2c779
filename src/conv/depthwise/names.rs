//! The names of the depthwise kernels, for people to read.

use isolane_kernels::depthwise::{Family, Ring, Shape};

use super::Depthwise;
use crate::Backend;

impl Depthwise {
    /// The main kernel for inputs of type `In`.
    pub(in crate::conv) fn kernel_name<In>(&self) -> String {
        let (kernel, stride) = (self.kernel, self.phases.map(|phases| phases.stride));
        let (pixels, channels) = ([1 << 12; 2], self.channels);
        let crowded = self.is_crowded::<In>(channels, [usize::MAX, 1]) && !self.copies_crowds();
        let kernels = self.backend.depthwise_for::<In>();
        let shape = Shape { kernel, stride, pixels, margin: 0, channels, crowded };
        match kernels.ring(channels) {
            Some(ring) => self.backend.ring_name(ring),
            None => self.backend.family_name::<In>(kernels.family(shape)),
        }
    }
}

impl Backend {
    /// The names of its depthwise kernels.
    pub(crate) fn depthwise_names(self) -> impl Iterator<Item = String> {
        [self.names_for::<f32>(), self.names_for::<u16>(), self.names_for::<u8>()]
            .into_iter()
            .flatten()
    }

    fn names_for<T>(self) -> Vec<String> {
        let kernels = self.depthwise_for::<T>();
        let families = kernels.families().iter().map(|family| self.family_name::<T>(family));
        kernels
            .ring(Ring::GROUP)
            .map(|ring| self.ring_name(ring))
            .into_iter()
            .chain(families)
            .collect()
    }

    fn family_name<T>(self, family: &Family) -> String {
        let or_any = |value: Option<usize>| value.map_or("n".to_owned(), |value| value.to_string());
        let (width, stride) = (or_any(family.width()), or_any(family.stride()));
        let [rows, pixels, vectors] = family.largest_tile();
        let channels = or_any((vectors > 0).then(|| vectors * self.depthwise_for::<T>().lanes()));
        let kind = match size_of::<T>() {
            4 => "f32",
            2 => "f16",
            _ => "int8",
        };
        format!("{kind}_depthwise_w{width}_s{stride}_{rows}x{pixels}x{channels}_{}", self.name())
    }

    fn ring_name(self, ring: &Ring) -> String {
        let words = if ring.lines() > 1 { "pairs" } else { "floats" };
        format!("int8_depthwise_{words}_{}x{}_{}", ring.most_pixels(), Ring::GROUP, self.name())
    }
}
