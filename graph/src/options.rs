//! How a model is planned.

use std::collections::BTreeMap;

use isolane::Backend;
use serde::{Deserialize, Serialize};

use crate::{Compression, limits};

/// Whether planning may change a model's arithmetic. Either way, the bits are the same on every CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Numerics {
    /// It may fold constants into weights, recognise patterns and choose Winograd's algorithms. A later
    /// release may do so differently, unless the model was saved.
    #[default]
    Fast,
    /// Each node is computed as it is written, and a file has one result in every later release.
    Literal,
}

/// The options of a [`Model`](crate::Model).
///
/// Its bits may depend on [`Self::numerics`], [`Self::usual_shape`], [`Self::winograd`] and [`Self::compress`].
/// A saved model has had those applied, and takes only the others.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) numerics: Numerics,
    pub(crate) usual_shapes: BTreeMap<String, Vec<usize>>,
    pub(crate) winograd: bool,
    pub(crate) compression: Option<Compression>,
    pub(crate) backend: Option<Backend>,
    pub(crate) memory_limit: u64,
    pub(crate) trip_limit: u64,
    pub(crate) silent_rewrites: bool,
    pub(crate) blocks: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            numerics: Numerics::Fast,
            usual_shapes: BTreeMap::new(),
            winograd: true,
            compression: None,
            backend: None,
            memory_limit: limits::RUN_BYTES,
            trip_limit: limits::TRIPS,
            silent_rewrites: true,
            blocks: true,
        }
    }

    /// Sets the numerics. The default is [`Numerics::Fast`].
    pub fn numerics(self, numerics: Numerics) -> Self {
        Self { numerics, ..self }
    }

    /// Tells the shape that an input with open dimensions usually has, from which fast numerics choose
    /// algorithms. The model still takes other shapes.
    ///
    /// Planning refuses a name that no input has, and a shape that the input does not allow.
    pub fn usual_shape(mut self, input: &str, shape: &[usize]) -> Self {
        self.usual_shapes.insert(input.to_owned(), shape.to_vec());
        self
    }

    /// Sets whether fast numerics may use Winograd's algorithms, whose weights take up to four times the
    /// memory. By default they may.
    pub fn winograd(self, winograd: bool) -> Self {
        Self { winograd, ..self }
    }

    /// Compresses the float weights of convolutions and matrix products, which changes the results. Layers that
    /// are depthwise, have fewer than 2,048 weights, or are transposed and have groups or a depth stay as they are.
    pub fn compress(self, compression: Compression) -> Self {
        Self { compression: Some(compression), ..self }
    }

    /// Forces a back end. The default is [`Backend::selected`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Sets the bytes that a runner may hold for the values between nodes. The default is 16 GiB.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// Sets the trips that all loops of one run may make together. A recurrent layer makes one for each
    /// position of its sequence. The default is 4,194,304.
    pub fn trip_limit(self, trips: u64) -> Self {
        Self { trip_limit: trips, ..self }
    }

    /// Turns off the rewrites that keep every bit, and the reuse of memory.
    ///
    /// This is for isolane's own tests, and may change in any release.
    #[doc(hidden)]
    pub fn without_silent_rewrites(self) -> Self {
        Self { silent_rewrites: false, blocks: false, ..self }
    }

    /// Runs the layers of a block one by one.
    ///
    /// This is for isolane's own command, and may change in any release.
    #[doc(hidden)]
    pub fn without_blocks(self) -> Self {
        Self { blocks: false, ..self }
    }
}
