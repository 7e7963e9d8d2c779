//! Drives the depthwise kernels.
//!
//! ```text
//! for each block of pixels of one strand:
//!     for each cut of the channels:            its input rows stay in cache
//!         for each row, for each tile of pixels, for each vector of channels
//! ```

mod bytes;
mod compute;
mod copied;
mod names;
mod planewise;
mod reading;
mod stacked;
mod tabled;

use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use isolane_kernels::compressed::Destination;
use isolane_kernels::curve::Curve;
use isolane_kernels::depthwise::{Border, Lattice};
use isolane_kernels::{AnyMatrix, Code, ElementType, Matrix};

use self::bytes::Bytes;
pub(super) use self::planewise::Planes;
use crate::base::exec::{Scratch, Split};
use crate::base::memory::{Aligned, LINE_WORDS, spaced};
use crate::tensor::WindowedInput;
use crate::tensor::geometry::{Strands, Stretch};
use crate::weights::{HeldWeights, PhaseCodes, WeightFormat};
use crate::{Backend, Conv2dBuilder, Result};

/// A layer with one input channel in each group.
#[derive(Debug)]
pub(crate) struct Depthwise {
    backend: Backend,
    kernel: [usize; 2],
    strands: [Strands; 2],
    channels: usize,
    multiplier: usize,
    /// What bytes that are read in place stand for.
    code: Code,
    biases: Aligned<f32>,
    /// They are few, so they are kept for saving, in a form that is alike on every back end.
    pub(super) plain_weights: HeldWeights,
    /// A row for each tap, `row_len` weights apart.
    rows: TapRows,
    row_len: usize,
    /// If the back end has such kernels for this layer, and they are exact for its weights.
    bytes: Option<Bytes>,
    /// The most output rows and columns in a block of floats, of bytes, and of copied inputs.
    float_block: [usize; 2],
    byte_block: [usize; 2],
    copied_block: [usize; 2],
    l1_budget: usize,
    /// The words of scratch for a ring of bytes.
    ring_len: usize,
    /// Those for a copy of a stack, if it reads one.
    brick_len: usize,
}

#[derive(Debug)]
enum TapRows {
    F32(Aligned<f32>),
    /// Widened for the time of each call.
    F16(Aligned<u16>),
    /// Decoded likewise.
    Compressed(PhaseCodes),
}

/// The outputs of one call to the kernels, and the weights for them.
#[derive(Clone, Copy)]
struct Area<'a> {
    image: usize,
    strands: [Strands; 2],
    rows: &'a Stretch,
    columns: &'a Stretch,
    weights: Matrix<'a, f32>,
}

/// Where the kernels find the inputs of an area.
struct Inputs<'a> {
    matrix: AnyMatrix<'a>,
    lattice: Lattice,
    /// The steps of the area's walks that the lattice has. The others are the border.
    live: [Range<usize>; 2],
    border: Border,
    crowded: bool,
}

/// A worker's scratch.
struct Room<'a> {
    ring: &'a mut [u32],
    copy: &'a mut [u8],
}

impl Depthwise {
    /// `weights` have the packing of a depthwise layer. Integers are summed as f32, from `biases`.
    pub(crate) fn new(
        (layer, backend): (&Conv2dBuilder, Backend),
        code: Code,
        weights: HeldWeights,
        biases: &[f32],
    ) -> Result<Self> {
        let (window, channels, multiplier) =
            (layer.window, layer.outputs, layer.outputs / layer.inputs);
        // This keeps the taps of a channel in different cache sets.
        let row_len = spaced(channels);
        let size = [window.taps(), channels, row_len];
        let rows = match &weights {
            HeldWeights::Compressed(codes) => TapRows::Compressed(codes.clone()),
            HeldWeights::Packed(plain) => match plain.packing.form.format {
                WeightFormat::F32 => TapRows::F32(spread::<f32, _>(plain.bytes(), size)?),
                WeightFormat::F16 => TapRows::F16(spread::<u16, _>(plain.bytes(), size)?),
                WeightFormat::I16 => TapRows::F32(spread::<i16, _>(plain.bytes(), size)?),
                WeightFormat::I8 => TapRows::F32(spread::<i8, _>(plain.bytes(), size)?),
            },
        };
        let are_integers = weights.packed().is_some_and(|it| !it.packing.form.format.is_float());

        let (tuning, caches) = (backend.tuning().depthwise, backend.caches());
        let strands = [0, 1].map(|axis| {
            Strands::new(window.kernel[axis], window.stride[axis], window.dilation[axis])
        });
        let at_stride = |outputs: [usize; 2]| {
            [0, 1].map(|axis| strands[axis].outputs_within(outputs[axis] + window.kernel[axis] - 1))
        };
        let float_block = if window.kernel[0] <= tuning.short_kernel_rows {
            // Short kernels do best on long rows of all channels, if four fit in L2.
            let (rows, [fewest, most]) = tuning.short_kernel_block;
            [rows, (caches.l2_budget() / size_of::<f32>() / 4 / channels).clamp(fewest, most)]
        } else {
            tuning.tall_kernel_block
        };
        let [of_border, of_row, of_any] = tuning.copied_blocks;
        let copied_block = at_stride(match window.kernel {
            // Only borders are copied, and a small workspace is quicker to allocate.
            _ if multiplier == 1 && window.taps() <= tuning.small_kernel_taps => of_border,
            [1, _] => of_row,
            _ => of_any,
        });
        let byte_block = at_stride(tuning.byte_block);
        // A ring leaves some of its scratch unused, so it is given all of L1.
        let ring_len = backend.kernels().int8_depthwise.ring(channels).map_or(0, |ring| {
            let columns = byte_block[1].max(copied_block[1]);
            ring.least_scratch(window.kernel, strands[1].stride, columns)
                .max(caches.l1 / size_of::<u32>())
        });
        let family = backend
            .kernels()
            .int8_depthwise
            .byte_family(window.kernel, strands.map(|strands| strands.stride));
        let bytes = match (family, &rows) {
            (Some(family), TapRows::F32(rows)) if are_integers => {
                let rows = Matrix::new(rows, window.taps(), channels, row_len);
                Bytes::new(family, (rows, biases), code)?
            }
            _ => None,
        };
        Ok(Self {
            backend,
            bytes,
            kernel: window.kernel,
            strands,
            channels,
            multiplier,
            code,
            biases: spread::<f32, _>(cast_slice(biases), [1, channels, channels])?,
            plain_weights: weights,
            rows,
            row_len,
            float_block: at_stride(float_block),
            byte_block,
            copied_block,
            l1_budget: caches.l1_budget(),
            ring_len,
            brick_len: 0,
        })
    }

    /// Why the kernels that convert in their loads and stores do not suit it.
    pub(super) fn cannot_convert(&self) -> Option<&'static str> {
        if self.multiplier > 1 {
            Some("a depth multiplier is computed in f32")
        } else if self.channels
            < self.backend.kernels().depthwise.for_channels(self.channels).lanes()
        {
            Some("with fewer channels than a vector has, f32 is faster")
        } else {
            None
        }
    }

    /// Whether its kernels for such an output can apply a curve to this input.
    pub(super) fn takes_curve(
        &self,
        curve: Curve,
        input: &WindowedInput<'_>,
        output: ElementType,
    ) -> bool {
        input.parts.single().is_some()
            && self.backend.kernels().depthwise_for(output).takes_curve(curve, self.channels)
    }

    pub(super) fn taps(&self) -> usize {
        self.kernel[0] * self.kernel[1]
    }

    /// Room for widened or decoded weights.
    fn widened_len(&self) -> usize {
        if let TapRows::F32(_) = self.rows { 0 } else { self.taps().saturating_mul(self.row_len) }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        [self.widened_len(), self.copy_len().max(self.patch_len()), self.ring_len]
            .map(Scratch::bytes::<f32>)
            .into_iter()
            .fold(0, usize::saturating_add)
    }

    pub(super) fn split(&self, [batch, height, width, _]: [usize; 4]) -> Split {
        let tuning = self.backend.tuning();
        Split {
            // Whole rows share the most inputs, but a signal may have just one.
            granules: [if batch * height >= 4 { width } else { 8 }, LINE_WORDS],
            channels_first: false,
            work_per_output: self.taps() + tuning.depthwise.work_per_output,
            costs: &tuning.threads,
        }
    }

    /// A row of f32 weights for each tap, in which at least `channels` are filled in.
    fn weights_of<'a>(&'a self, channels: Range<usize>, widened: &'a mut [f32]) -> Matrix<'a, f32> {
        let weights: &[f32] = match &self.rows {
            TapRows::F32(rows) => rows,
            TapRows::F16(rows) => {
                let codecs = &self.backend.kernels().codecs;
                for (halves, row) in
                    rows.chunks_exact(self.row_len).zip(widened.chunks_exact_mut(self.row_len))
                {
                    codecs.decode_f16(&halves[channels.clone()], &mut row[channels.clone()]);
                }
                widened
            }
            TapRows::Compressed(codes) => {
                let destinations = (codes.decoder.vectors(&codes.all.ribbons, channels))
                    .map(|column| Destination { column, offset: column, pitch: self.row_len });
                codes.decode((0, 0..self.taps()), destinations, widened);
                widened
            }
        };
        Matrix::new(weights, self.taps(), self.channels, self.row_len)
    }
}

/// Converts dense rows of `From`, and lays them `pitch` apart.
fn spread<From: Pod + Into<To>, To: Pod>(
    bytes: &[u8],
    [rows, len, pitch]: [usize; 3],
) -> Result<Aligned<To>> {
    let mut spread =
        Aligned::filled("the packed weights", To::zeroed(), rows.saturating_mul(pitch))?;
    for (source, target) in
        cast_slice::<u8, From>(bytes).chunks_exact(len).zip(spread.chunks_exact_mut(pitch))
    {
        target.iter_mut().zip(source).for_each(|(target, &value)| *target = value.into());
    }
    Ok(spread)
}
