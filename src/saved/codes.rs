//! The record of compressed weights, which stands in place of a layer's phases.

use isolane_kernels::codec::Levels;
use isolane_kernels::compressed::{Blocks, Coding};

use super::wire::{Reader, Version, Writer};
use crate::base::error::damaged;
use crate::base::memory::swap_if_big_endian;
use crate::weights::PackedCodes;
use crate::{Algorithm, Conv2dBuilder, Result};

/// Where a phase has the size of a weight.
const MARK: u8 = 0;

pub(super) fn write(writer: &mut Writer<'_>, codes: &PackedCodes) {
    let coding = codes.ribbons.coding;
    let (code, levels) = match coding {
        Coding::Bf16 => (0_u8, [0.0; 2]),
        Coding::Range(Levels { min, span }) => (1, [min, span]),
        Coding::Nibbles(_) => (2, [0.0; 2]),
        Coding::Bytes(_) => (3, [0.0; 2]),
    };
    writer.put(([MARK, code], levels));
    writer.put(coding.blocks().map_or((0, false), |it| (it.len, it.has_zero_points)));
    for (bytes, size) in codes.arrays() {
        writer.section(bytes.len(), |to| {
            to.copy_from_slice(bytes);
            swap_if_big_endian(to, size);
        });
    }
}

/// Whether such a record is next.
pub(super) fn follows(reader: &Reader<'_>) -> bool {
    reader.version >= Version::Two && reader.bytes.first() == Some(&MARK)
}

pub(super) fn read(reader: &mut Reader<'_>, layer: &Conv2dBuilder) -> Result<PackedCodes> {
    if layer.algorithm != Algorithm::Direct {
        return Err(damaged(
            "the algorithm",
            format!("{:?}", layer.algorithm),
            "Direct with compressed weights",
        ));
    }
    let name = "the weights' coding";
    let ([_, code], [min, span]): ([u8; 2], [f32; 2]) = reader.get(name)?;
    let (len, has_zero_points): (usize, bool) = reader.get(name)?;
    let blocks = Blocks { len, has_zero_points };
    let codings = [
        Coding::Bf16,
        Coding::Range(Levels { min, span }),
        Coding::Nibbles(blocks),
        Coding::Bytes(blocks),
    ];
    let coding = super::wire::choose(name, code, &codings)?;
    if coding.blocks().is_some() && (len == 0 || !len.is_multiple_of(8)) {
        return Err(damaged("the block's length", len, "a positive multiple of 8"));
    }
    let take = |len, size| reader.take("an array of compressed weights", len, size);
    let codes = PackedCodes::restore(layer.filter_shape(), coding, take)?;
    codes.check_finite().map_err(|_| damaged("a weight", "infinite or NaN", "finite"))?;
    Ok(codes)
}
