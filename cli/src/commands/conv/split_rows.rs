//! `isolane conv --split-rows`: each rank reads and computes a band, and rank 0 writes them all.
//!
//! Whatever can fail on one rank alone goes through [`agree`] before the next collective call.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use isolane::bands::BandedConv;
use isolane::pad::Partition;
use isolane::ranks::{Communicator, same_everywhere};
use isolane::{Context, Conv2d, Nchw, NchwMut, Tensor, TensorMut, WorkerPool};

use super::plan::with_conv;
use super::{Layout, Options};
use crate::files::npy::{self, NpyFile};
use crate::files::scalar::Stored;
use crate::job::agree;
use crate::memory::array;

/// The most values of another rank that rank 0 holds at a time.
const PIECE_LEN: usize = 1 << 18;

pub(super) fn convolve(options: &Options, ranks: &dyn Communicator) -> Result<()> {
    let open = || {
        options.check_output()?;
        let file = NpyFile::open(&options.input)?;
        let (plan, shape) = options.plan(&file.header)?;
        Ok((file, shape, plan, Partition::even(shape[1], ranks.size())?))
    };
    let (file, shape, plan, rows) = agree(ranks, open())?;
    with_conv!(plan, |conv| convolve_bands(options, ranks, conv, file, shape, &rows))
}

fn convolve_bands<In: Stored, Out: Stored>(
    options: &Options,
    ranks: &dyn Communicator,
    conv: &Conv2d<In, Out>,
    mut file: NpyFile,
    shape: [usize; 4],
    rows: &Partition,
) -> Result<()> {
    let layout = options.layout;
    same_everywhere(
        ranks,
        &[
            ("the choice of --layout", layout as u64),
            ("the input's type", In::SCALAR as u64),
            ("the output's type", Out::SCALAR as u64),
            ("the count of --residual files", options.residual.is_some().into()),
        ],
    )?;
    let banded = BandedConv::new(ranks, conv, shape, rows)?;
    let dimensions = file.header.shape.len();
    let file_shape = layout.file_shape(banded.output_shape(), dimensions);
    let output_band = band_shape(banded.output_shape(), &banded.output_rows());

    let open_residual = |path| {
        let file = NpyFile::open(path)?;
        file.header.check_shape(&file_shape).map(|()| file)
    };
    let mut residual = agree(ranks, options.residual.as_deref().map(open_residual).transpose())?;
    same_values(ranks, "the digest of --input", Some(&mut file))?;
    same_values(ranks, "the digest of --residual", residual.as_mut())?;

    let read_residual = |file| read_band(file, layout, banded.output_shape(), banded.output_rows());
    let prepare = || {
        Ok((
            read_band(file, layout, shape, banded.input_rows())?,
            residual.map(read_residual).transpose()?,
            array("the output's band", &output_band, |_| Out::default())?,
            WorkerPool::new(options.engine.threads_or_all())?,
        ))
    };
    let (input, residual, mut output, pool) = agree(ranks, prepare())?;
    let context = &mut Context::new().threads(&pool);
    match residual {
        Some(residual) => banded.run_with_residual(&input, &residual, &mut output, context)?,
        None => banded.run(&input, &mut output, context)?,
    }
    drop(input);

    write_bands(options, ranks, (output, output_band), &file_shape, banded.output_partition())
}

/// Writes the output from every rank's NHWC band, which has those `rows`.
pub(super) fn write_bands<T: Stored>(
    options: &Options,
    ranks: &dyn Communicator,
    (band, shape): (Vec<T>, [usize; 4]),
    file_shape: &[usize],
    rows: &Partition,
) -> Result<()> {
    let output = agree(ranks, in_file_order(band, options.layout, shape))?;
    let pieces = pieces(file_shape, options.layout.row_axis(file_shape.len()), rows);
    let written = match ranks.rank() {
        0 => write(&options.output, file_shape, &output, pieces, ranks),
        _ => hand_over(&output, pieces, ranks),
    };
    agree(ranks, written)
}

/// Refuses ranks that opened different copies of an image, as their bands would make a mixture.
pub(super) fn same_values(
    ranks: &dyn Communicator,
    name: &'static str,
    file: Option<&mut NpyFile>,
) -> Result<()> {
    let Some(file) = file.filter(|_| ranks.size() > 1) else { return Ok(()) };
    let digest = agree(ranks, file.digest())?;
    Ok(same_everywhere(ranks, &[(name, digest)])?)
}

pub(super) fn band_shape(
    [batch, _, width, channels]: [usize; 4],
    rows: &Range<usize>,
) -> [usize; 4] {
    [batch, rows.len(), width, channels]
}

/// Those rows of an array of `shape`, in NHWC order.
pub(super) fn read_band<T: Stored>(
    mut file: NpyFile,
    layout: Layout,
    shape: [usize; 4],
    rows: Range<usize>,
) -> Result<Vec<T>> {
    let (axis, shape) = (layout.row_axis(file.header.shape.len()), band_shape(shape, &rows));
    let values = T::read(&file.read_part(axis, rows)?)?;
    if matches!(layout, Layout::Nhwc) || values.is_empty() {
        return Ok(values);
    }
    let mut pixels = array("a band", &shape, |_| T::default())?;
    Nchw::new(&values, layout.arrange(shape))?
        .copy_to_nhwc(TensorMut::nhwc(&mut pixels, shape)?)?;
    Ok(pixels)
}

fn in_file_order<T: Stored>(band: Vec<T>, layout: Layout, shape: [usize; 4]) -> Result<Vec<T>> {
    if matches!(layout, Layout::Nhwc) || band.is_empty() {
        return Ok(band);
    }
    let mut planes = array("a band", &shape, |_| T::default())?;
    Tensor::nhwc(&band, shape)?.copy_to_nchw(NchwMut::new(&mut planes, layout.arrange(shape))?)?;
    Ok(planes)
}

/// Values that follow each other both in the file and in the band of the rank that has them.
struct Piece {
    rank: usize,
    values: Range<usize>,
}

/// The whole file, in order.
fn pieces(shape: &[usize], row_axis: usize, rows: &Partition) -> impl Iterator<Item = Piece> {
    let row_len: usize = shape[row_axis + 1..].iter().product();
    (0..shape[..row_axis].iter().product()).flat_map(move |plane: usize| {
        let bands = rows.runs().filter_map(move |(rows, rank)| Some((rank?, rows.len() * row_len)));
        bands.flat_map(move |(rank, len)| {
            let end = (plane + 1) * len;
            let starts = (end - len..end).step_by(PIECE_LEN);
            starts.map(move |start| Piece { rank, values: start..end.min(start + PIECE_LEN) })
        })
    })
}

/// Asks for one piece at a time, so that they cannot pile up in MPI's buffers.
fn write<T: Stored>(
    path: &Path,
    shape: &[usize],
    band: &[T],
    pieces: impl Iterator<Item = Piece>,
    ranks: &dyn Communicator,
) -> Result<()> {
    let mut fetched = pieces.map(|Piece { rank, values }| {
        if rank == 0 {
            return Ok(band[values].to_vec());
        }
        let mut words = vec![[0; size_of::<u32>()]; values.len()];
        ranks.exchange(&[(rank, &[0])], &mut [(rank, words.as_flattened_mut())])?;
        Ok(words.into_iter().map(u32::from_le_bytes).map(T::from_word).collect())
    });
    let staged = npy::stage_pieces(path, shape, &mut fetched);
    // After a failure the other ranks still wait to be asked.
    fetched.for_each(drop);
    staged?.commit()
}

fn hand_over<T: Stored>(
    band: &[T],
    pieces: impl Iterator<Item = Piece>,
    ranks: &dyn Communicator,
) -> Result<()> {
    for piece in pieces.filter(|piece| piece.rank == ranks.rank()) {
        let words: Vec<_> =
            band[piece.values].iter().map(|value| value.to_word().to_le_bytes()).collect();
        ranks.exchange(&[], &mut [(0, &mut [0])])?;
        ranks.exchange(&[(0, words.as_flattened())], &mut [])?;
    }
    Ok(())
}
