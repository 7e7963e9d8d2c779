//! A fingerprint of a run's outputs.

use bytemuck::Pod;
use isolane::f16;
use sha2::{Digest, Sha256};

use crate::array::swap_if_big_endian;
use crate::{ArrayBuf, ArrayView, Type};

/// The SHA-256, in hexadecimal, of these arrays' elements in order. They are taken as little-endian
/// bytes, with every NaN made the same, since a NaN's sign and payload may differ between CPUs.
pub fn digest<'a>(arrays: impl IntoIterator<Item = impl Into<ArrayView<'a>>>) -> String {
    const PIECE: usize = 4096;
    let (mut hasher, mut room) = (Sha256::new(), [0_u64; PIECE / size_of::<u64>()]);
    for array in arrays.into_iter().map(Into::into) {
        for bytes in array.bytes().chunks(PIECE) {
            let piece = &mut bytemuck::cast_slice_mut(&mut room)[..bytes.len()];
            piece.copy_from_slice(bytes);
            make_nans_alike(piece, array.element_type());
            swap_if_big_endian(piece, array.element_type());
            hasher.update(piece);
        }
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl ArrayBuf {
    /// Gives every NaN the same bits, so that all its bytes are the same on every CPU.
    pub fn make_nans_alike(&mut self) {
        let element = self.element_type();
        make_nans_alike(self.bytes_mut(), element);
    }
}

fn make_nans_alike(bytes: &mut [u8], element: Type) {
    fn replace<T: Pod>(bytes: &mut [u8], is_nan: impl Fn(T) -> bool, nan: T) {
        for value in bytemuck::cast_slice_mut::<_, T>(bytes) {
            *value = if is_nan(*value) { nan } else { *value };
        }
    }
    match element {
        Type::F16 => replace(bytes, f16::is_nan, f16::from_bits(0x7e00)),
        Type::F32 => replace(bytes, f32::is_nan, f32::from_bits(0x7fc0_0000)),
        Type::F64 => replace(bytes, f64::is_nan, f64::from_bits(0x7ff8 << 48)),
        _ => {}
    }
}
