//! Any bytes with a correct checksum are refused, or are a model whose bits survive saving.

use isolane_graph::Model;

use crate::model::{assert_survives_saving, options};

/// Where a model records the checksum of all that follows.
const CHECKSUM: std::ops::Range<usize> = 12..16;

pub fn check(bytes: &[u8]) {
    let Some(body) = bytes.get(CHECKSUM.end..) else { return };
    let saved = [&bytes[..CHECKSUM.start], &crc32fast::hash(body).to_le_bytes(), body].concat();
    if let Ok(model) = Model::from_bytes(&saved, &options()) {
        assert_survives_saving(&model);
    }
}
