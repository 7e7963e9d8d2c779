//! One convolution over several [ranks], for images too large for one machine.
//!
//! Each rank holds a *band* of the input, which is the same rows of every image, and computes a
//! band of the output. Together those have the bits that one process would give.
//!
//! ```
//! use isolane::bands::{BandedConv, Error};
//! use isolane::pad::Partition;
//! use isolane::{Context, Conv2d, Padding, Weights, ranks};
//!
//! let image = [1.0, 2.0, 3.0, 4.0];
//! let bands = ranks::on_threads(2, |ranks| {
//!     let layer = Conv2d::builder([3, 1], 1, 1).padding(Padding::Same);
//!     let conv = layer.plan(Weights::hwio(&[100.0, 10.0, 1.0]), None)?;
//!     let banded = BandedConv::new(ranks, &conv, [1, 4, 1, 1], &Partition::even(4, 2)?)?;
//!
//!     let mut sums = [0.0; 2];
//!     banded.run(&image[banded.input_rows()], &mut sums, &mut Context::new())?;
//!     Ok::<_, Error>(sums)
//! });
//! assert_eq!(bands, [Ok([12.0, 123.0]), Ok([234.0, 340.0])]);
//! ```
//!
//! An output row belongs to the rank that owns the middle row of its window, with padding owned as
//! in [`Placement::Edge`](crate::pad::Placement::Edge). So a layer that keeps the height keeps the
//! bands too. A rank receives just the rows that its taps read, from whichever ranks have them, and
//! copies only those of its own that lie under a window with one of them. With a Winograd
//! algorithm, a tile that two bands share is computed by both, so the halo covers whole tiles.

mod division;
mod halo;
mod reach;

use std::any::type_name;
use std::ops::Range;

use crate::error::{below, equal, has_length};
use crate::memory::filled;
use crate::pad::Partition;
use crate::ranks::{self, Communicator, agree, same_everywhere};
use crate::{Context, Conv2d, Conv2dBuilder, Element, Tensor, TensorMut};
use division::{Piece, Share};
use halo::{Band, Halo};
use reach::Reach;

/// The result of a collective call on bands.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. With several ranks, all get the same [`Error::Ranks`], whose message
/// tells the cause.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// An argument does not fit the layer, or memory ran out.
    #[error(transparent)]
    Argument(#[from] crate::Error),

    /// A rank failed, or ranks disagree.
    #[error(transparent)]
    Ranks(#[from] ranks::Error),

    /// A partition has unassigned rows, or gives a rank more than one band.
    #[error("rows {rows:?} of the partition must belong to a later rank than those above them")]
    #[non_exhaustive]
    NotBands { rows: Range<usize> },

    /// A rank was given another argument than rank 0.
    #[error("{name} is {got}, but must be as on rank 0: {needed}")]
    #[non_exhaustive]
    Differs { name: &'static str, got: String, needed: String },
}

/// A plan on an input whose rows are divided among ranks. The [module](self) has an example.
#[derive(Debug)]
pub struct BandedConv<'a, R, In = f32, Out = In> {
    ranks: R,
    conv: &'a Conv2d<In, Out>,
    reach: Reach,
    input: Band,
    output: Band,
    /// One for each rank.
    shares: Vec<Share>,
    output_partition: Partition,
    /// Shows in a run that all ranks are at the same layer.
    fingerprint: u64,
}

impl<'a, R: Communicator, In: Element, Out: Element> BandedConv<'a, R, In, Out> {
    /// Lays `conv` on a whole input of `[batch, height, width, channels]`, whose `rows` are divided
    /// among `ranks` in order. Collective.
    ///
    /// All ranks must give the same layer, shape and partition, and that is checked. Their back
    /// ends may differ. They must also have planned with the same weights, bias and quantization,
    /// which are not compared.
    ///
    /// Refuses a shape that [`Conv2d::output_shape`] does, and a partition that is not as long as
    /// the height, with one owner for each rank and one band for each owner.
    pub fn new(
        ranks: R,
        conv: &'a Conv2d<In, Out>,
        shape: [usize; 4],
        rows: &Partition,
    ) -> Result<Self> {
        // A partition with more runs than this is refused below, however long it is.
        let runs: Vec<_> = rows.runs().take(ranks.size().saturating_add(1)).collect();
        let arguments = [
            ("the input's shape", format!("{shape:?}")),
            ("the partition", format!("{runs:?}")),
            ("the element type", format!("{} to {}", type_name::<In>(), type_name::<Out>())),
            ("the layer", format!("{:?}", Conv2dBuilder { backend: None, ..conv.layer })),
        ];
        for (name, text) in &arguments {
            same_as_on_first(&ranks, name, text)?;
        }
        let divide = || -> Result<_> {
            equal("the partition's number of owners", rows.owners(), ranks.size())?;
            below("the rank", ranks.rank(), ranks.size())?;
            equal("the partition's length", rows.len(), shape[1])?;
            let reach = Reach::new(&conv.layer, shape)?;
            let shares = Share::all(&reach, rows)?;
            let lens: Vec<_> = shares.iter().map(|share| share.output.len()).collect();
            Ok((reach, shares, conv.output_shape(shape)?, Partition::from_lens(&lens)?))
        };
        let (reach, shares, output_shape, output_partition) = agree(&ranks, divide())?;
        let bytes = arguments.iter().flat_map(|(_, text)| text.bytes());
        let fingerprint = bytes.fold(0_u64, |hash, byte| hash.wrapping_mul(257) ^ u64::from(byte));
        let ours = shares[ranks.rank()].clone();
        let input = Band { shape, rows: ours.input };
        let output = Band { shape: output_shape, rows: ours.output };
        Ok(Self { ranks, conv, reach, input, output, shares, output_partition, fingerprint })
    }

    /// The `[batch, height, width, channels]` of the whole output.
    pub fn output_shape(&self) -> [usize; 4] {
        self.output.shape
    }

    /// Who gets which rows of the output. It can be the partition of the next layer's input.
    pub fn output_partition(&self) -> &Partition {
        &self.output_partition
    }

    /// This rank's rows of the input. There may be none.
    pub fn input_rows(&self) -> Range<usize> {
        self.input.rows.clone()
    }

    /// This rank's rows of the output and the residual. There may be none, even if it has input
    /// rows.
    pub fn output_rows(&self) -> Range<usize> {
        self.output.rows.clone()
    }

    /// Exchanges the halo and computes this rank's rows. Collective.
    ///
    /// A band is a dense `[batch, its rows, width, channels]` array, so it is empty on a rank
    /// without rows, and any other length is refused. Room for the halo is allocated here. After an
    /// error, an output may be partly written.
    pub fn run(&self, input: &[In], output: &mut [Out], context: &mut Context<'_>) -> Result<()> {
        self.execute(input, None, output, context)
    }

    /// As [`Self::run`], adding `residual`, which is divided as the output is, before the
    /// activation.
    pub fn run_with_residual(
        &self,
        input: &[In],
        residual: &[Out],
        output: &mut [Out],
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.execute(input, Some(residual), output, context)
    }

    fn execute(
        &self,
        input: &[In],
        residual: Option<&[Out]>,
        output: &mut [Out],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let call = [
            ("the fingerprint of the layer that is run", self.fingerprint),
            ("the number of residuals", residual.is_some().into()),
        ];
        same_everywhere(&self.ranks, &call)?;
        let check = || -> Result<_> {
            has_length("the input's band", input.len(), self.input.len())?;
            has_length("the output's band", output.len(), self.output.len())?;
            has_length("the residual's band", residual.unwrap_or(output).len(), output.len())?;
            Ok(())
        };
        // Packing walks the neighbours' rows too, so they must be known to exist.
        agree(&self.ranks, check())?;
        let prepare = || -> Result<_> {
            let pieces: Vec<_> = self.shares[self.ranks.rank()].pieces(&self.reach).collect();
            Ok((self.pack_halo(input, &pieces)?, pieces))
        };
        let (mut halo, pieces) = agree(&self.ranks, prepare())?;

        let mut compute = || -> Result<()> {
            halo.exchange(&self.ranks)?;
            for piece in &pieces {
                for image in 0..self.output.shape[0] {
                    let rows = self.output.locate(image, &piece.outputs);
                    let ends = (residual.map(|band| &band[rows.clone()]), &mut output[rows]);
                    self.compute_piece(piece, halo.strip(image, piece)?, ends, context)?;
                }
            }
            Ok(())
        };
        agree(&self.ranks, compute())
    }

    /// Computes a piece of one image, given the residual and the output of just its own rows.
    fn compute_piece(
        &self,
        piece: &Piece,
        strip: Tensor<'_, In>,
        (residual, output): (Option<&[Out]>, &mut [Out]),
        context: &mut Context<'_>,
    ) -> crate::Result<()> {
        let (placement, shape) =
            (self.reach.on_strip(&piece.computed)?, self.output.shape_of(&piece.computed));
        let mut run = |residual: Option<&[Out]>, output: &mut [Out]| {
            let residual = residual.map(|rows| Tensor::nhwc(rows, shape)).transpose()?;
            let output = TensorMut::nhwc(output, shape)?.into();
            self.conv.execute(placement, strip.into(), residual.map(Into::into), output, context)
        };
        if piece.computed == piece.outputs {
            return run(residual, output);
        }

        let tiles = Band { shape, rows: piece.computed.clone() };
        let own = tiles.locate(0, &piece.outputs);
        let widened = |rows: &[Out]| -> crate::Result<_> {
            let mut all = filled("the rows of shared tiles", Out::default(), tiles.len())?;
            all[own.clone()].copy_from_slice(rows);
            Ok(all)
        };
        let mut computed = widened(output)?;
        run(residual.map(widened).transpose()?.as_deref(), &mut computed)?;
        output.copy_from_slice(&computed[own]);
        Ok(())
    }

    fn pack_halo<'b>(&'b self, input: &'b [In], pieces: &[Piece]) -> crate::Result<Halo<'b, In>> {
        let assembled = pieces.iter().filter(|piece| !piece.in_place);
        let tallest = assembled.map(|piece| piece.strip.len()).max().unwrap_or(0);
        let mut halo = Halo::new(&self.input, input, tallest)?;
        let (rank, ours) = (self.ranks.rank(), &self.shares[self.ranks.rank()]);
        for (peer, theirs) in self.shares.iter().enumerate().filter(|&(peer, _)| peer != rank) {
            halo.lend(peer, theirs.needs_from(ours, &self.reach)?)?;
            halo.borrow(peer, ours.needs_from(theirs, &self.reach)?)?;
        }
        Ok(halo)
    }
}

/// Checks that every rank has the `text` of rank 0. Collective.
fn same_as_on_first(ranks: &impl Communicator, name: &'static str, text: &str) -> Result<()> {
    let first = ranks::broadcast_text(ranks, 0, text.to_owned())?;
    let differs = || Error::Differs { name, got: text.to_owned(), needed: first.clone() };
    agree(ranks, if first == text { Ok(()) } else { Err(differs()) })
}
