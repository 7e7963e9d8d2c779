//! A fingerprint of a run's outputs.

use sha2::{Digest, Sha256};

use crate::array::swap_if_big_endian;
use crate::{ArrayBuf, Type};

/// The SHA-256, in hexadecimal, of these arrays' elements in order. They are taken as little-endian
/// bytes, with every NaN made the same, since a NaN's sign and payload may differ between CPUs.
pub fn digest(arrays: &[ArrayBuf]) -> String {
    const PIECE: usize = 4096;
    let (mut hasher, mut room) = (Sha256::new(), [0_u64; PIECE / size_of::<u64>()]);
    for array in arrays {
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
    let nan: &[u8] = match element {
        Type::F16 => &0x7e00_u16.to_ne_bytes(),
        Type::F32 => &0x7fc0_0000_u32.to_ne_bytes(),
        Type::F64 => &0x7ff8_0000_0000_0000_u64.to_ne_bytes(),
        _ => return,
    };
    for value in bytes.chunks_exact_mut(nan.len()) {
        if element.read(value, 0).float().is_nan() {
            value.copy_from_slice(nan);
        }
    }
}
