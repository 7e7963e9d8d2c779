//! Saves and loads plans whose element types are values. The typed plans describe each method.

#![allow(missing_docs)]

use isolane_kernels::ElementType;

use super::envelope::{self, Family, Kind, Plan};
use super::layer;
use super::wire::{Version, Writer};
use crate::ops::block::AnyBlock;
use crate::ops::conv::AnyConv2d;
use crate::{Backend, Result};

impl Plan for AnyConv2d {
    fn kind(&self) -> Kind {
        Kind { family: Family::Layer, types: self.types() }
    }

    fn version(&self) -> Version {
        if self.parameters.codes.is_some() || self.types()[0] == ElementType::I16 {
            Version::Two
        } else {
            Version::One
        }
    }

    fn write_layers(&self, writer: &mut Writer<'_>) {
        layer::write(writer, self);
    }
}

impl Plan for AnyBlock {
    fn kind(&self) -> Kind {
        Kind { family: Family::Block, types: [self.element(); 2] }
    }

    fn version(&self) -> Version {
        self.layers().map(Plan::version).fold(Version::One, Ord::max)
    }

    fn write_layers(&self, writer: &mut Writer<'_>) {
        let expands = self.layers().count() == 3;
        writer.put(expands);
        self.layers().for_each(|conv| layer::write(writer, conv));
    }
}

impl AnyConv2d {
    pub fn saved_len(&self) -> usize {
        envelope::saved_len(self)
    }

    pub fn save_into(&self, bytes: &mut [u8]) -> Result<()> {
        envelope::save_into(self, bytes)
    }

    pub fn load_on(bytes: &[u8], types: [ElementType; 2], backend: Backend) -> Result<Self> {
        envelope::load((bytes, Kind { family: Family::Layer, types }), |reader| {
            layer::read(reader, types, backend)
        })
    }

    pub fn was_repacked(&self) -> bool {
        self.repacked
    }
}

impl AnyBlock {
    pub fn saved_len(&self) -> usize {
        envelope::saved_len(self)
    }

    pub fn save_into(&self, bytes: &mut [u8]) -> Result<()> {
        envelope::save_into(self, bytes)
    }

    pub fn load_on(bytes: &[u8], element: ElementType, backend: Backend) -> Result<Self> {
        let types = [element; 2];
        envelope::load((bytes, Kind { family: Family::Block, types }), |reader| {
            let expands: bool = reader.get("the flag for an expanding layer")?;
            let mut next = || layer::read(reader, types, backend);
            Self::new(expands.then(&mut next).transpose()?, next()?, next()?)
        })
    }

    pub fn was_repacked(&self) -> bool {
        self.layers().any(AnyConv2d::was_repacked)
    }
}
