//! Shared weights as the filter of a convolution.

use isolane::pvp::{Filter, Geometry};
use isolane::untyped::ElementType;

use super::file::{ENCODINGS, File, reader, writer};
use super::geometry::{RawGeometry, checked};
use crate::codec::Range;
use crate::fields::{load, store};
use crate::params::Params;
use crate::status::{Failure, Status, enter};
use crate::tensor::{RawWeights, type_name};

/// What [`Filter::builder`] describes, if it takes the geometry. The test below holds the two together.
fn layer(geometry: Geometry) -> Params {
    let (pre, post, patch) = (geometry.pre(), geometry.post(), geometry.patch());
    let spread = [0, 1].map(|axis| (post[axis] / pre[axis]).max(1));
    let transposed = spread != [1, 1];
    let [across, down] = [0, 1].map(|axis| (pre[axis] / post[axis]).max(spread[axis]));
    let pads = if transposed {
        [0, 1].map(|axis| (patch[axis] - spread[axis]) / 2)
    } else {
        geometry.margin()
    };
    let [x, y] = pads.map(usize::cast_signed);
    Params {
        kernel: [1, 0].map(|axis| patch[axis] * (pre[axis] / post[axis]).max(1)),
        input_channels: pre[2],
        output_channels: post[2],
        groups: 1,
        stride: [down, across],
        dilation: [1, 1],
        pads: [y, x, y, x],
        transposed: transposed.into(),
        ..Params::default()
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_read_filter(
    file: *const File,
    frame: isize,
    geometry: *const RawGeometry,
    arbor: usize,
    hwio: *mut f32,
    hwio_len: usize,
    params: *mut Params,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let filter = reader(file)?.read_filter(frame, checked(geometry)?, arbor)?;
        if hwio_len != filter.hwio().len() {
            return Err(Failure::argument("hwio_len", hwio_len, filter.hwio().len()));
        }
        let hwio = call.slice_mut("hwio", hwio, hwio_len)?;
        if !params.is_null() {
            let _ = filter.builder()?;
            store(call, "params", params, layer(filter.geometry()))?;
        }
        hwio.copy_from_slice(filter.hwio());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_read_compressed_filter(
    file: *const File,
    frame: isize,
    geometry: *const RawGeometry,
    arbor: usize,
    hwio: *mut u8,
    hwio_len: usize,
    range: *mut Range,
    params: *mut Params,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let geometry = checked(geometry)?;
        let filter = reader(file)?.read_compressed_filter(frame, geometry, arbor)?;
        if hwio_len != filter.hwio().len() {
            return Err(Failure::argument("hwio_len", hwio_len, filter.hwio().len()));
        }
        let (hwio, range) = (call.slice_mut("hwio", hwio, hwio_len)?, call.out("range", range)?);
        if !params.is_null() {
            let _ = filter.builder()?;
            store(call, "params", params, layer(geometry))?;
        }
        hwio.copy_from_slice(filter.hwio());
        range.set(filter.range().into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_append_filter(
    file: *mut File,
    geometry: *const RawGeometry,
    weights: *const RawWeights,
    timestamp: f64,
    encoding: i32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let weights = load("weights", weights)?;
        let element = weights.element_type()?;
        if element != ElementType::F32 {
            return Err(Failure::unsupported(
                "weights.type",
                type_name(element),
                type_name(ElementType::F32),
            ));
        }
        let Some(weights) = weights.plain(call)? else {
            return Err(Failure::unsupported(
                "weights.layout",
                "ISOLANE_WEIGHTS_PACKED",
                "unpacked",
            ));
        };
        let geometry = checked(geometry)?;
        if geometry.arbors() != 1 {
            return Err(Failure::argument("geometry.arbors", geometry.arbors(), "1 for a filter"));
        }
        let filter = Filter::with_geometry(weights, geometry)?;
        let encoding = ENCODINGS.get("encoding", encoding)?;
        Ok(writer(file)?.append_filter(&filter, timestamp, encoding)?)
    })
}

#[cfg(test)]
mod tests {
    use isolane::pvp::Part;
    use isolane::{Backend, Weights};

    use super::*;

    #[test]
    fn the_params_describe_the_filters_own_layer() {
        let posts_and_patches =
            [([8, 8], [3, 5]), ([4, 2], [3, 2]), ([16, 32], [6, 8]), ([8, 16], [3, 4])];
        for ([nx, ny], patch) in posts_and_patches {
            let geometry = Geometry::shared([8, 8, 2], [nx, ny, 3], patch).unwrap();
            let zeros = Part::whole(geometry).unwrap().zeros().unwrap();
            let filter = Filter::with_geometry(Weights::hwio(&zeros), geometry).unwrap();
            // SAFETY: the back end is null.
            let got = unsafe { layer(geometry).builder() }.unwrap();
            let needed = filter.builder().unwrap().backend(Backend::selected().unwrap());
            assert_eq!(format!("{got:?}"), format!("{needed:?}"));
        }
    }
}
