//! A right operand that is packed once.

use isolane_kernels::unfolded::{UnfoldedMut, Unfolding};

use crate::array::encoding::Encoding;
use crate::array::{Reader, Writer};
use crate::base::error::nonzero;
use crate::base::exec::Scratch;
use crate::base::memory::{Aligned, filled};
use crate::gemm::slabs::{SLAB, Slabs};
use crate::{Array, ArrayMut, Backend, DataType, Error, Result};

/// The weights of a matrix product, copied into the order in which kernels read them.
///
/// They keep their type, so f16 stays half the size. [`MatMul`](crate::MatMul) has an example.
#[derive(Clone, Debug)]
pub struct PackedMatrix {
    pub(super) slabs: Slabs,
    pub(super) packed: Aligned<u32>,
    /// For bytes, the sum of each packed column.
    pub(super) column_sums: Vec<i32>,
    pub(crate) encoding: Encoding,
    shape: [usize; 2],
}

impl PackedMatrix {
    /// Packs a matrix of `f32`, `f16`, `u8` or `i8`, with any strides, for [`Backend::selected`].
    ///
    /// Refuses another type, a rank other than 2, and a matrix without rows.
    pub fn new(matrix: Array<'_>) -> Result<Self> {
        Self::for_backend(Backend::selected()?, matrix)
    }

    /// The same for a given back end, on which its products then always run.
    pub fn for_backend(backend: Backend, matrix: Array<'_>) -> Result<Self> {
        let (&[depth, columns], data_type) = (matrix.shape(), matrix.data_type()) else {
            return Err(Error::array_shape("the matrix", matrix.shape(), "have 2 axes".to_owned()));
        };
        if matches!(data_type, DataType::I32 | DataType::I64) {
            return Err(Error::unsupported(
                "the matrix",
                format!("of {data_type}"),
                "of f32, f16, u8 or i8",
            ));
        }
        nonzero(&[("the number of rows", depth)])?;
        let slabs = Slabs::new(backend, data_type, [depth, columns]);
        let mut packed = Aligned::filled("the packed matrix", 0, slabs.packed_len(columns))?;
        let mut column_sums =
            filled("the sums of columns", 0, if data_type.is_byte() { columns } else { 0 })?;
        let mut scratch = Aligned::filled("the workspace", 0, slabs.packing_bytes(columns))?;
        let source = Reader::new(backend.kernels(), &matrix.unquantized(), [&[0], &[1]]);
        slabs.pack(
            &source,
            (0, 0..columns),
            (&mut packed, &mut column_sums),
            Scratch::new(&mut scratch),
        );
        let slabs = slabs.settled_for(&packed);
        Ok(Self { slabs, packed, column_sums, encoding: matrix.encoding, shape: [depth, columns] })
    }

    /// Its rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Writes the matrix that was packed. Bytes come back as they were, whatever either view's scale
    /// and zero point.
    ///
    /// Refuses an output of another type or shape.
    pub fn unpack_into(&self, output: ArrayMut<'_>) -> Result<()> {
        let ([depth, columns], data_type) = (self.shape, self.encoding.data_type);
        if output.shape() != self.shape {
            let needed = format!("have shape {:?}", self.shape);
            return Err(Error::array_shape("the output", output.shape(), needed));
        }
        if output.data_type() != data_type {
            let got = format!("of {} for a matrix of {data_type}", output.data_type());
            return Err(Error::unsupported("the output", got, "of the matrix's type"));
        }
        let room = if data_type.is_byte() { depth * columns.min(SLAB) } else { 0 };
        let axes = [0, 1].map(|axis| output.layout.flattened(&[axis]));
        let mut output = Writer {
            tile: [0..depth, 0..columns],
            view: UnfoldedMut::new(
                output.bytes,
                Unfolding { axes, element_size: data_type.size() },
            ),
            encoding: data_type.into(),
            has_one_zero: false,
            kernels: self.slabs.backend.kernels(),
        };
        self.slabs.unpack(&self.packed, &mut output, &mut filled("the workspace", 0, room)?);
        Ok(())
    }
}
