//! Plans as bytes. `docs/saved-plans.md` gives the format.
//!
//! The bytes hold the packed weights as they are, once, and a packing that says where each weight
//! lies. A back end that wants the same packing copies them, and any other can read them.

mod codes;
mod description;
mod envelope;
mod layer;
mod untyped;
mod volume;
mod wire;

use crate::ops::block::AnyBlock;
use crate::ops::conv::AnyConv2d;
use crate::{Backend, Block, Conv2d, Element, Result};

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
        envelope::save(&self.plan)
    }

    /// The number of bytes that [`Self::save`] gives.
    pub fn saved_len(&self) -> usize {
        self.plan.saved_len()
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
        self.plan.save_into(bytes)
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
        AnyConv2d::load_on(bytes, [In::TYPE, Out::TYPE], backend).map(AnyConv2d::typed)
    }

    /// Whether it was loaded from weights that its back end could not use as they were. Saving it
    /// again then gives bytes that load faster here.
    ///
    /// Depthwise weights are few and are saved alike on every back end, so they never count.
    pub fn was_repacked(&self) -> bool {
        self.plan.was_repacked()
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
        envelope::save(&self.plan)
    }

    /// The number of bytes that [`Self::save`] gives.
    pub fn saved_len(&self) -> usize {
        self.plan.saved_len()
    }

    /// As [`Self::save`], into exactly [`Self::saved_len`] bytes.
    pub fn save_into(&self, bytes: &mut [u8]) -> Result<()> {
        self.plan.save_into(bytes)
    }

    /// Loads the bytes of [`Self::save`] on [`Backend::selected`]. See [`Conv2d::load`].
    pub fn load(bytes: &[u8]) -> Result<Self> {
        Self::load_on(bytes, Backend::selected()?)
    }

    /// As [`Self::load`], on the given back end.
    pub fn load_on(bytes: &[u8], backend: Backend) -> Result<Self> {
        AnyBlock::load_on(bytes, T::TYPE, backend).map(Self::of)
    }

    /// Whether any of its layers [was repacked](Conv2d::was_repacked).
    pub fn was_repacked(&self) -> bool {
        self.plan.was_repacked()
    }
}
