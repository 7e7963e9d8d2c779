//! Plans as bytes. `docs/saved-plans.md` gives the format.
//!
//! The bytes hold the packed weights as they are, once, and a layout that says where each weight
//! lies. A back end that wants the same layout copies them, and any other can read them.

mod description;
mod envelope;
mod layer;
mod wire;

use crate::{Backend, Block, Conv2d, Element, Result};
use envelope::{Kind, Plan};
use wire::Writer;

impl<In: Element, Out: Element> Plan for Conv2d<In, Out> {
    fn kind() -> Kind {
        Kind::conv::<In, Out>()
    }

    fn write_layers(&self, writer: &mut Writer<'_>) {
        layer::write(writer, self);
    }
}

impl<T: Element> Plan for Block<T> {
    fn kind() -> Kind {
        Kind::block::<T>()
    }

    fn write_layers(&self, writer: &mut Writer<'_>) {
        let expands = self.layers().count() == 3;
        writer.put(expands);
        self.layers().for_each(|conv| layer::write(writer, conv));
    }
}

impl<In: Element, Out: Element> Conv2d<In, Out> {
    /// The plan as versioned, checksummed bytes, which are little more than its packed weights.
    /// They load on any machine and in any later release, with the same algorithm and results.
    ///
    /// ```
    /// use isolane::{Conv2d, Tensor, Weights};
    ///
    /// let bytes = Conv2d::builder([1, 1], 2, 1).plan(Weights::hwio(&[10.0, 1.0]), None)?.save()?;
    ///
    /// let conv: Conv2d = Conv2d::load(&bytes)?;
    /// assert!(!conv.was_repacked());
    /// assert_eq!(conv.run(Tensor::nhwc(&[4.0, 2.0], [1, 1, 1, 2])?)?.data(), [42.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn save(&self) -> Result<Vec<u8>> {
        envelope::save(self)
    }

    /// The number of bytes that [`Self::save`] gives.
    pub fn saved_len(&self) -> usize {
        envelope::saved_len(self)
    }

    /// As [`Self::save`], into exactly [`Self::saved_len`] bytes.
    ///
    /// ```
    /// use isolane::{Conv2d, Weights};
    ///
    /// let conv = Conv2d::builder([1, 1], 1, 1).plan(Weights::hwio(&[1.0]), None)?;
    /// let mut bytes = vec![0; conv.saved_len()];
    /// conv.save_into(&mut bytes)?;
    /// assert_eq!(bytes, conv.save()?);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn save_into(&self, bytes: &mut [u8]) -> Result<()> {
        envelope::save_into(self, bytes)
    }

    /// Loads the bytes of [`Self::save`] on [`Backend::selected`]. They need no alignment, and the
    /// plan keeps no pointer into them.
    ///
    /// Bytes that are damaged, of a newer format or of another type are refused.
    ///
    /// ```
    /// use isolane::{Conv2d, Error, Weights};
    ///
    /// let bytes = Conv2d::builder([1, 1], 1, 1).plan(Weights::hwio(&[1.0]), None)?.save()?;
    /// assert!(Conv2d::<f32>::load(&bytes).is_ok());
    /// assert!(matches!(Conv2d::<f32>::load(&bytes[..99]), Err(Error::Damaged { .. })));
    /// assert!(matches!(Conv2d::<u8>::load(&bytes), Err(Error::SavedType { .. })));
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn load(bytes: &[u8]) -> Result<Self> {
        Self::load_on(bytes, Backend::selected()?)
    }

    /// As [`Self::load`], on the given back end.
    ///
    /// ```
    /// use isolane::{Backend, Conv2d, Weights};
    ///
    /// let bytes = Conv2d::builder([1, 1], 1, 1).plan(Weights::hwio(&[1.0]), None)?.save()?;
    /// let conv: Conv2d = Conv2d::load_on(&bytes, Backend::by_name("portable")?)?;
    /// assert_eq!(conv.backend().name(), "portable");
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn load_on(bytes: &[u8], backend: Backend) -> Result<Self> {
        envelope::load(bytes, |reader| layer::read(reader, backend))
    }

    /// Whether it was loaded from weights that its back end could not use as they were. Saving it
    /// again then gives bytes that load faster here.
    ///
    /// Depthwise weights are few and are saved alike on every back end, so they never count.
    pub fn was_repacked(&self) -> bool {
        self.repacked
    }
}

impl<T: Element> Block<T> {
    /// The block with all its layers as bytes. See [`Conv2d::save`].
    ///
    /// ```
    /// use isolane::{Block, Conv2d, Tensor, Weights};
    ///
    /// let depthwise = Conv2d::builder([1, 1], 2, 2).groups(2);
    /// let depthwise = depthwise.plan(Weights::hwio(&[2.0; 2]), None)?;
    /// let project = Conv2d::builder([1, 1], 2, 1).plan(Weights::hwio(&[10.0, 1.0]), None)?;
    /// let bytes = Block::separable(depthwise, project)?.save()?;
    ///
    /// let block: Block = Block::load(&bytes)?;
    /// assert_eq!(block.run(Tensor::nhwc(&[2.0, 1.0], [1, 1, 1, 2])?)?.data(), [42.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn save(&self) -> Result<Vec<u8>> {
        envelope::save(self)
    }

    /// The number of bytes that [`Self::save`] gives.
    pub fn saved_len(&self) -> usize {
        envelope::saved_len(self)
    }

    /// As [`Self::save`], into exactly [`Self::saved_len`] bytes.
    pub fn save_into(&self, bytes: &mut [u8]) -> Result<()> {
        envelope::save_into(self, bytes)
    }

    /// Loads the bytes of [`Self::save`] on [`Backend::selected`]. See [`Conv2d::load`].
    pub fn load(bytes: &[u8]) -> Result<Self> {
        Self::load_on(bytes, Backend::selected()?)
    }

    /// As [`Self::load`], on the given back end.
    pub fn load_on(bytes: &[u8], backend: Backend) -> Result<Self> {
        envelope::load(bytes, |reader| {
            let expands = reader.get("the flag for an expanding layer")?;
            let mut next = || layer::read(reader, backend);
            match expands {
                true => Self::inverted(next()?, next()?, next()?),
                false => Self::separable(next()?, next()?),
            }
        })
    }

    /// Whether any of its layers [was repacked](Conv2d::was_repacked).
    pub fn was_repacked(&self) -> bool {
        self.layers().any(Conv2d::was_repacked)
    }
}
