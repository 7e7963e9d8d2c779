//! PetaVision's `.pvp` weight files, in one process or over many ranks.
//!
//! A file is a series of timestamped [`Frame`]s. Each holds all the weights of one connection, as
//! f32 or in 8 bits, in the row-major order `[arbor][y][x][f][py][px][pf]`.
//!
//! - A [`Geometry`] describes the connection. The file does not record all of it.
//! - A [`Part`] says which of its weights one rank holds, and how they lie in a slice.
//! - A [`WeightFile`] reads and writes such slices. [`Options`] opens one on many ranks.
//! - A [`Filter`] is a shared frame as a convolution sees it. A [`CompressedFilter`] keeps its 8 bits.
//! - A [`LocalLayer`] runs non-shared weights, whole or one rank's part of them.
//!
//! As in PetaVision, and unlike elsewhere in this crate, sizes are given **x first**.
//!
//! ```
//! use isolane::pvp::{Encoding, Geometry, Part, WeightFile};
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("weights.pvp");
//!
//! // 3x3 kernels from 8x8 neurons with 2 features to 8x8 neurons with 4.
//! let geometry = Geometry::shared([8, 8, 2], [8, 8, 4], [3, 3])?;
//! let part = Part::whole(geometry)?;
//! let weights = part.values_from(|at| at.element as f32)?;
//!
//! let mut draft = WeightFile::create(&path)?;
//! draft.append(&part, &weights, 0.5, Encoding::F32)?;
//! draft.commit()?;
//!
//! let file = WeightFile::open(&path)?;
//! assert_eq!(file.decode(-1)?, weights);
//! let conv = file.read_filter(-1, geometry, 0)?.plan()?;
//! assert_eq!(conv.output_shape([1, 8, 8, 2])?, [1, 8, 8, 4]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chunks;
mod compressed;
mod convert;
mod error;
mod file;
mod filter;
mod fit;
mod frame;
mod geometry;
mod grid;
mod header;
mod local;
mod options;
mod part;
mod read;
mod records;
mod shape;
mod staging;
mod store;
mod write;

pub use compressed::CompressedFilter;
pub use convert::Conversion;
pub use error::{Error, Result};
pub use file::{Draft, WeightFile};
pub use filter::Filter;
pub use frame::{Encoding, Frame};
pub use geometry::Geometry;
pub use grid::Grid;
pub use local::LocalLayer;
pub use options::Options;
pub use part::{Part, Position};
pub use staging::discard_drafts;
