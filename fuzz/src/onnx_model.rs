//! Any bytes are refused, or are a model whose bits survive saving and the silent rewrites.

use isolane_graph::{Model, Numerics};

use crate::model::{assert_agree, assert_survives_saving, options};

pub fn check(bytes: &[u8]) {
    let numerics = if bytes.len().is_multiple_of(4) { Numerics::Literal } else { Numerics::Fast };
    let options = options().numerics(numerics);
    let Ok(model) = Model::from_bytes(bytes, &options) else { return };
    assert_survives_saving(&model);
    if let Ok(plain) = Model::from_bytes(bytes, &options.without_silent_rewrites()) {
        assert_agree(&model, &plain);
    }
}
