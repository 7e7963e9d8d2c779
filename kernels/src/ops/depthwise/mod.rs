//! Depthwise convolution over a grid of input pixels with a [`Border`] around it.
//!
//! The grid holds only the rows and columns that a dilation reaches, so every kernel here is
//! undilated. Vectors run across channels. A [`Family`] of tiles reads its inputs where they lie.
//! Bytes are faster widened once, into a [`Ring`] of rows, unless a [`ByteFamily`] can multiply them
//! as they are.

mod border;
pub(crate) mod bytes;
mod family;
mod ring;
pub(crate) mod square;
pub(crate) mod tabled;
pub(crate) mod tile;
pub(crate) mod words;

use core::ops::Range;

use crate::math::curve::Curve;
use crate::ops::convert::ScaledCurve;
use crate::ops::epilogue::{Epilogue, Sink};
use crate::view::{AnyMatrix, AnyMatrixMut, Code, Matrix, Storage};
pub use border::Border;
pub use bytes::ByteFamily;
pub use family::{Family, Shape};
pub use ring::Ring;
pub use tabled::Tabled;

/// Cuts of the channels are multiples of this, but for the last.
const GRANULE: usize = Ring::GROUP;

/// The depthwise kernels of one back end, for one format of input and output.
#[derive(Debug)]
pub struct Depthwise {
    pub(crate) lanes: usize,
    pub(crate) storage: Storage,
    pub(crate) fuses_hard_swish: bool,
    /// From the most special to the most general.
    pub(crate) families: &'static [Family],
    pub(crate) ring: Option<Ring>,
    pub(crate) bytes: &'static [ByteFamily],
    pub(crate) tabled: unsafe fn(&tabled::Job<'_>),
    pub(crate) narrow: Option<&'static Self>,
}

/// A grid of pixels among the rows of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    /// The matrix row of the top left pixel.
    pub first: usize,
    /// Pixels down and across.
    pub size: [usize; 2],
    /// The matrix rows from a pixel to the next one down, and across.
    pub steps: [usize; 2],
}

impl Lattice {
    /// The matrix row at which a walk starts, and its steps, which may be wrapped negative ones.
    /// Asserts that every pixel is among `rows`.
    #[inline]
    fn walk(self, rows: usize, backwards: bool) -> (usize, [usize; 2]) {
        if self.size.contains(&0) {
            return (0, [0; 2]);
        }
        let [down, across] = [0, 1].map(|i| (self.size[i] - 1).saturating_mul(self.steps[i]));
        let last = self.first.saturating_add(down).saturating_add(across);
        assert!(last < rows, "a lattice lies outside its matrix");
        match backwards {
            false => (self.first, self.steps),
            true => (last, self.steps.map(usize::wrapping_neg)),
        }
    }
}

/// A block of a depthwise convolution.
#[derive(Debug)]
pub struct Block<'a> {
    /// A row for each pixel and a column for each channel.
    pub input: AnyMatrix<'a>,
    /// The pixels that the windows cover. There may be none.
    pub inputs: Lattice,
    /// The pixels down and across from the corner of the first window to the first of `inputs`.
    pub margins: [usize; 2],
    /// What lies there, and after the last of `inputs`.
    pub border: Border,
    /// What int8 inputs stand for.
    pub code: Code,
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// The inputs between neighbouring windows.
    pub stride: [usize; 2],
    /// Whether both lattices are walked from the bottom right pixel back to the top left.
    pub backwards: bool,
    /// As in [`Shape`].
    pub crowded: bool,
    /// A bias for each channel.
    pub bias: &'a [f32],
    /// A row for each tap, counted across and then down, and a column for each channel. For int8
    /// they are integers, and no sum, even without its bias, may pass 2^24.
    pub weights: Matrix<'a, f32>,
    /// Both, as the [`ByteFamily`] of this kernel and stride packs them, if they are bytes.
    pub bytes: Option<&'a [u32]>,
    /// About the most channels that a family computes at a time. A ring's scratch decides its own.
    pub most_channels: usize,
    /// A row for each pixel and a column for each channel.
    pub output: AnyMatrixMut<'a>,
    /// The pixels to compute.
    pub outputs: Lattice,
    /// Applied to each sum. It has a curve only if the kernels [take](Depthwise::takes_curve) that.
    pub epilogue: Epilogue<'a>,
}

/// A block whose views have been checked against each other. Steps are in bytes, and all pointers
/// are to channel 0.
pub(crate) struct Job {
    /// Where the corner of the first window would lie. Only `live` inputs exist.
    corner: *const u8,
    steps: [usize; 2],
    /// The lines and the entries in each that are not the border, counted from the corner.
    live: [Range<usize>; 2],
    border: Border,
    /// The lines and entries under all windows together.
    extent: [usize; 2],
    code: Code,
    kernel: [usize; 2],
    stride: [usize; 2],
    bias: *const f32,
    weights: *const f32,
    tap_stride: usize,
    channels: usize,
    pixels: [usize; 2],
    /// Has a row for each pixel of the first output row.
    sink: Sink,
    curve: Option<ScaledCurve>,
    /// The sink's distance to the next output row.
    down: [usize; 2],
}

impl Job {
    /// Where the input in `line` and `entry` would lie.
    #[inline]
    fn input(&self, line: usize, entry: usize) -> *const u8 {
        let [down, across] = self.steps;
        self.corner.wrapping_add(line.wrapping_mul(down)).wrapping_add(entry.wrapping_mul(across))
    }

    /// The sink of an output row.
    #[inline]
    fn sink(&self, row: usize) -> Sink {
        self.sink.advanced(self.down.map(|down| down.wrapping_mul(row)))
    }
}

impl Depthwise {
    /// These families for bytes, left with what is too narrow for `ring`.
    pub(crate) const fn with_ring(self, ring: Ring, squares: Option<square::Squares>) -> Self {
        assert!(matches!(self.storage, Storage::Bytes));
        Self { ring: Some(Ring { squares, ..ring }), ..self }
    }

    /// These kernels, with others of half the width for channels that fill only those.
    pub(crate) const fn with_narrow(self, narrow: &'static Self) -> Self {
        Self { narrow: Some(narrow), ..self }
    }

    /// These kernels or their narrow ones, whichever suit so many channels.
    #[inline]
    pub fn for_channels(&self, channels: usize) -> &Self {
        self.narrow.filter(|narrow| (narrow.lanes..self.lanes).contains(&channels)).unwrap_or(self)
    }

    /// The channels in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Every family.
    pub fn families(&self) -> &'static [Family] {
        self.families
    }

    /// The first family that takes `shape`.
    pub fn family(&self, shape: Shape) -> &Family {
        let mut families = self.families.iter();
        families.find(|family| family.takes(shape)).expect("the last families take all")
    }

    /// The ring that takes the families' place, if the format has one and `channels` fill a group.
    #[inline]
    pub fn ring(&self, channels: usize) -> Option<&Ring> {
        self.ring.as_ref().filter(|_| channels >= Ring::GROUP)
    }

    /// Every family that multiplies bytes as they are.
    pub fn byte_families(&self) -> &'static [ByteFamily] {
        self.bytes
    }

    /// The one for this kernel and stride, if there is one.
    #[inline]
    pub fn byte_family(&self, kernel: [usize; 2], stride: [usize; 2]) -> Option<&ByteFamily> {
        self.bytes.iter().find(|family| family.window().map(|side| [side; 2]) == [kernel, stride])
    }

    /// Whether it can compute so many channels of such a kernel within `border`.
    #[inline]
    pub fn takes(&self, border: Border, kernel: [usize; 2], channels: usize) -> bool {
        border == Border::Zeros || kernel[0] <= tile::LINE_HOPS && channels >= self.lanes
    }

    /// Whether it can apply this curve to so many channels. A [`Ring`] can apply any.
    #[inline]
    pub fn takes_curve(&self, curve: Curve, channels: usize) -> bool {
        self.ring(channels).is_some()
            || self.fuses_hard_swish && curve == Curve::HardSwish && channels >= self.lanes
    }

    /// Computes a block. Only a [`Ring`] needs `scratch`, and it says how much.
    pub fn run(&self, block: Block<'_>, scratch: &mut [u32]) {
        assert!(block.input.element().storage() == self.storage);
        let Block { input, inputs, margins, kernel, stride, weights, outputs, .. } = block;
        let extent = [0, 1].map(|axis| {
            assert!(outputs.size[axis] > 0 && kernel[axis] > 0 && stride[axis] > 0);
            let reach = (outputs.size[axis] - 1).saturating_mul(stride[axis]);
            let extent = reach.saturating_add(kernel[axis]);
            assert!(margins[axis].saturating_add(inputs.size[axis]) <= extent);
            assert!(isize::try_from(extent).is_ok());
            extent
        });
        assert!(kernel[0].checked_mul(kernel[1]) == Some(weights.rows()));
        let channels = block.output.columns();
        let present = [input.columns(), block.bias.len(), weights.columns()];
        assert!(channels > 0 && present.iter().all(|&columns| channels <= columns));

        let (first_input, steps) = inputs.walk(input.rows(), block.backwards);
        let (first_output, [down, across]) = outputs.walk(block.output.rows(), block.backwards);
        let input = input.bytes();
        let bytes = |rows: usize| rows.wrapping_mul(input.stride());
        let margin =
            (margins[0].wrapping_mul(steps[0])).wrapping_add(margins[1].wrapping_mul(steps[1]));
        let sink = Sink::new(self.storage, block.output, block.epilogue);
        let job = Job {
            corner: input.as_ptr().wrapping_add(bytes(first_input.wrapping_sub(margin))),
            steps: steps.map(bytes),
            live: [0, 1].map(|axis| margins[axis]..margins[axis] + inputs.size[axis]),
            border: block.border,
            extent,
            code: block.code,
            kernel,
            stride,
            bias: block.bias.as_ptr(),
            weights: weights.as_ptr(),
            tap_stride: weights.stride(),
            channels,
            pixels: outputs.size,
            sink: sink.skip(first_output).step_by(across),
            curve: block.epilogue.curve,
            down: sink.distance(down),
        };
        assert!(self.takes(job.border, kernel, channels));
        assert!((0..2).all(|axis| job.border.fills(job.margin(axis), inputs.size[axis])));
        assert!(job.curve.is_none_or(|scaled| self.takes_curve(scaled.curve, channels)));
        if let Some((packed, ring)) =
            block.bytes.zip(self.ring(channels)).filter(|_| !block.backwards)
            && let Some(family) = self.byte_family(kernel, stride).filter(|it| it.takes(&job))
        {
            assert!(packed.len() == family.packed_len(channels));
            // SAFETY: as below.
            return unsafe { family.run(&job, packed, ring.finish) };
        }
        // SAFETY: owning `self` proves the CPU's features, and the assertions keep the job inside
        // every view.
        unsafe {
            match self.ring(channels) {
                Some(ring) => ring.run(&job, scratch),
                None => self.run_families(&job, block.most_channels, block.crowded),
            }
        }
    }
}
