//! Saves and loads 3-D plans: the description, and then the record of each 2-D layer.

use isolane_kernels::ElementType;

use super::description::{read_layer, write_layer};
use super::envelope::{self, Family, Kind, Plan};
use super::layer;
use super::wire::{Field, Reader, Version, Writer};
use crate::ops::conv::{AnyConv2d, AnyConv3d};
use crate::{Backend, Conv3d, Depth, Element, Padding, Result};

impl Field for Depth {
    fn write(self, writer: &mut Writer<'_>) {
        let Self { window, output_padding, size_hint } = self;
        writer.put([window.kernel[0], window.stride[0], window.dilation[0], output_padding]);
        let is_same = window.padding == Padding::Same;
        writer.put((is_same, if is_same { [0; 2] } else { window.pads_of(0, 1) }));
        writer.put(size_hint);
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        let [kernel, stride, dilation, output_padding] = reader.get(name)?;
        let (is_same, [front, back]) = reader.get(name)?;
        let depth = Self::new(kernel).stride(stride).dilation(dilation);
        let depth = if is_same { depth.same_padding() } else { depth.padding(front, back) };
        Ok(Self { output_padding, size_hint: reader.get(name)?, ..depth })
    }
}

impl Plan for AnyConv3d {
    fn kind(&self) -> Kind {
        Kind { family: Family::Volume, types: self.types() }
    }

    fn version(&self) -> Version {
        Version::Two
    }

    fn write_layers(&self, writer: &mut Writer<'_>) {
        write_layer(writer, &self.layer.plane);
        writer.put(self.layer.depth);
        self.phases.iter().for_each(|phase| layer::write(writer, phase));
    }
}

#[allow(missing_docs, reason = "the typed plan describes each")]
impl AnyConv3d {
    pub fn saved_len(&self) -> usize {
        envelope::saved_len(self)
    }

    pub fn save_into(&self, bytes: &mut [u8]) -> Result<()> {
        envelope::save_into(self, bytes)
    }

    pub fn load_on(bytes: &[u8], types: [ElementType; 2], backend: Backend) -> Result<Self> {
        envelope::load((bytes, Kind { family: Family::Volume, types }), |reader| {
            let whole = read_layer(reader)?.with_depth(reader.get("the depth")?);
            Self::restore((&whole, types[0]), || layer::read(reader, types, backend))
        })
    }

    pub fn was_repacked(&self) -> bool {
        self.phases.iter().any(AnyConv2d::was_repacked)
    }
}

impl<In: Element, Out: Element> Conv3d<In, Out> {
    /// The plan as bytes. See [`Conv2d::save`](crate::Conv2d::save).
    ///
    /// ```
    /// use isolane::{Conv2d, Conv3d, Depth, Volume, Weights};
    ///
    /// let layer = Conv2d::builder([1, 1], 1, 1).with_depth(Depth::new(2));
    /// let bytes = layer.plan(Weights::hwio(&[10.0, 1.0]), None)?.save()?;
    ///
    /// let conv: Conv3d = Conv3d::load(&bytes)?;
    /// assert_eq!(conv.run(Volume::ndhwc(&[4.0, 2.0], [1, 2, 1, 1, 1])?)?.data(), [42.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn save(&self) -> Result<Vec<u8>> {
        envelope::save(&self.plan)
    }

    /// As [`Conv2d::load`](crate::Conv2d::load).
    pub fn load(bytes: &[u8]) -> Result<Self> {
        Self::load_on(bytes, Backend::selected()?)
    }

    /// As [`Self::load`], on the given back end.
    pub fn load_on(bytes: &[u8], backend: Backend) -> Result<Self> {
        AnyConv3d::load_on(bytes, [In::TYPE, Out::TYPE], backend).map(Self::of)
    }
}
