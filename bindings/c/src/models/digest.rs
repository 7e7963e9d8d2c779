//! A fingerprint of arrays.

use std::ffi::c_char;

use super::dense::{readable, view_all};
use crate::operators::array::RawArray;
use crate::status::{Status, c_string, enter};

/// Its hexadecimal digits, and the zero that ends them.
pub(crate) const DIGEST_BYTES: usize = 65;

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_digest(
    arrays: *const *const RawArray,
    count: usize,
    digest: *mut c_char,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let digest = call.slice_mut("digest", digest.cast::<u8>(), DIGEST_BYTES)?;
        call.seal();
        let arrays = view_all(call, "arrays", (arrays, count), readable)?;
        digest.copy_from_slice(c_string(&isolane_graph::digest(arrays)).as_bytes_with_nul());
        Ok(())
    })
}
