//! Resizing. What the primitive lacks, antialiasing and cropping, is a weighted sum of gathered values.

use isolane::{Coordinates, Interpolation, Reduction, Unary};

use super::{Call, Expression};
use crate::ops::{Aspect, Resize};
use crate::{Type, limits};

/// Where an output lies in the input.
#[derive(Clone, Copy, PartialEq)]
enum Transform {
    Plain(Coordinates),
    /// Half a pixel further on than by half pixels, so that its floor is their nearest.
    Shifted,
    Crop,
}

/// As ONNX Runtime has it before opset 11: the nearest is the lower one when enlarging, and else the higher.
fn resize_simply<'a>(call: &'a Call, scales: Expression<'a>) -> Expression<'a> {
    let by = |interpolation, x, scales| {
        let resize = Resize {
            interpolation,
            coordinates: Coordinates::Asymmetric,
            axes: None,
            aspect: Aspect::Stretch,
        };
        call.apply(resize, &[x, scales])
    };
    match call.choice("mode", &[("nearest", false), ("linear", true), ("bilinear", true)]) {
        true => by(Interpolation::Linear, call.input(0), scales),
        false => by(
            Interpolation::Floor,
            by(Interpolation::Ceil, call.input(0), scales.min(1)),
            scales.max(1),
        ),
    }
}

pub(super) fn upsample(call: &Call) -> Expression<'_> {
    resize_simply(
        call,
        if call.opset < 9 {
            call.float_list(call.needs("scales", call.floats("scales")))
        } else {
            call.input(1)
        },
    )
}

pub(super) fn resize(call: &Call) -> Expression<'_> {
    if call.opset < 11 {
        return resize_simply(call, call.input(1));
    }
    // These concern `tf_crop_and_resize` alone.
    let (_region, ()) = (call.optional(1), call.pass_over(&["extrapolation_value"]));
    let nearest = [
        ("round_prefer_floor", Interpolation::NearestTiesDown),
        ("round_prefer_ceil", Interpolation::NearestTiesUp),
        ("floor", Interpolation::Floor),
        ("ceil", Interpolation::Ceil),
    ];
    let cubic = if call.flag("exclude_outside", false) {
        Interpolation::CubicInside
    } else {
        Interpolation::Cubic
    };
    let modes = [
        ("nearest", call.choice("nearest_mode", &nearest)),
        ("linear", Interpolation::Linear),
        ("cubic", cubic(call.float("cubic_coeff_a", -0.75))),
    ];
    let transforms = [
        ("half_pixel", Transform::Plain(Coordinates::HalfPixel)),
        ("half_pixel_symmetric", Transform::Plain(Coordinates::HalfPixelSymmetric)),
        ("pytorch_half_pixel", Transform::Plain(Coordinates::PytorchHalfPixel)),
        ("align_corners", Transform::Plain(Coordinates::AlignCorners)),
        ("asymmetric", Transform::Plain(Coordinates::Asymmetric)),
        ("tf_half_pixel_for_nn", Transform::Shifted),
        ("tf_crop_and_resize", Transform::Crop),
    ];
    let aspects = [
        ("stretch", Aspect::Stretch),
        ("not_larger", Aspect::NotLarger),
        ("not_smaller", Aspect::NotSmaller),
    ];
    let mode = call.choice("mode", &modes);
    let transform = call.choice("coordinate_transformation_mode", &transforms);
    let (interpolation, coordinates) = match transform {
        Transform::Plain(coordinates) => (mode, coordinates),
        Transform::Crop => (mode, Coordinates::HalfPixel),
        Transform::Shifted => {
            call.supports(mode == Interpolation::Floor, "`tf_half_pixel_for_nn` without `floor`");
            (Interpolation::NearestTiesUp, Coordinates::HalfPixel)
        }
    };
    let resize = Resize {
        interpolation,
        coordinates,
        axes: call.integers("axes").map(<[_]>::to_vec),
        aspect: call.choice("keep_aspect_ratio_policy", &aspects),
    };
    let [scales, sizes] =
        [2, 3].map(|index| call.optional(index).filter(|list| list.count() != Some(0)));
    let list = sizes.or(scales).unwrap_or_else(|| call.input(2));
    match (transform, call.flag("antialias", false) && resize.blends()) {
        (Transform::Crop, _) => filtered(call, &resize, list, Some(call.input(1))),
        (_, true) => filtered(call, &resize, list, None),
        _ => call.apply(resize, &[call.input(0), list]),
    }
}

/// Along the node's axes, or else the last two.
fn filtered<'a>(
    call: &'a Call,
    resize: &Resize,
    list: Expression<'a>,
    region: Option<Expression<'a>>,
) -> Expression<'a> {
    let (x, has_scales) = (call.input(0), list.element().is_float());
    call.supports(resize.blends(), "cropping by the nearest pixel");
    call.supports(x.element().is_float(), "blending integers");
    call.supports(
        resize.aspect == Aspect::Stretch,
        "keeping the aspect while cropping or antialiasing",
    );
    call.supports(region.is_none() || !has_scales, "cropping by scales");
    let is_centred =
        matches!(resize.coordinates, Coordinates::HalfPixel | Coordinates::PytorchHalfPixel);
    call.supports(is_centred, "antialiasing without half pixels");
    let rank = x.known_rank() as i64;
    let axes = resize.axes.clone().unwrap_or_else(|| (0..rank).collect());
    let (count, fixed) = (axes.len() as i64, if resize.axes.is_some() { 0 } else { rank - 2 });
    // The primitive checks the list, and says what lengths it gives.
    let outline =
        call.apply(Resize { interpolation: Interpolation::Floor, ..resize.clone() }, &[x, list]);

    let along = |x: Expression<'a>, (index, axis): (i64, i64)| {
        let axis = axis.rem_euclid(rank.max(1));
        let [old, new] = [x, outline].map(|it| it.length(axis).cast(Type::F64));
        let scale = if has_scales { list.pick(0, index).cast(Type::F64) } else { new / old };
        let [start, end] = [0, 1].map(|side| {
            region.map_or(call.number(side, Type::F64), |it| {
                it.pick(0, side * count + index).cast(Type::F64)
            })
        });
        if index < fixed {
            let stays = scale.equals(1) & start.equals(0) & end.equals(1);
            return x.require(
                stays,
                "cropping or antialiasing is not supported before the last two axes",
            );
        }
        let places = match (region, resize.coordinates) {
            (Some(_), _) => new.above(1).select(
                new.positions() * (end - start) * (old - 1) / (new - 1) + start * (old - 1),
                (start + end) * (old - 1) * 0.5,
            ),
            (_, Coordinates::HalfPixel) => (new.positions() + 0.5) / scale - 0.5,
            _ => new.above(1).select((new.positions() + 0.5) / scale - 0.5, 0),
        };
        let sharpness =
            if call.flag("antialias", false) { scale.min(1) } else { call.number(1, Type::F64) };
        let blended = blend(x, axis, places, (resize.interpolation, sharpness));
        if region.is_none() {
            return blended;
        }
        let is_outside = (places.below(0) | places.above(old - 1)).along(axis, x);
        is_outside.select(f64::from(call.float("extrapolation_value", 0.0)), blended)
    };
    x.widened(|x| (0..).zip(axes.into_iter().take(limits::AXES)).fold(x, along))
}

/// The values at fractional places along an axis, by a filter that is wider the lower its sharpness.
fn blend<'a>(
    x: Expression<'a>,
    axis: i64,
    places: Expression<'a>,
    (filter, sharpness): (Interpolation, Expression<'a>),
) -> Expression<'a> {
    let (call, places) = (x.call, places.unsqueeze(&[1]));
    let radius = if filter == Interpolation::Linear { 1.0 } else { 2.0 };
    let reach = (sharpness.reciprocal() * radius).map(Unary::Ceil);
    let taps = places.map(Unary::Floor) + (reach * 2.0).positions() - reach + 1.0;
    let (gap, inside) =
        ((taps - places).abs() * sharpness, taps.max(0).min(x.length(axis).cast(Type::F64) - 1));
    let cubic = |a: f64| {
        let near = (gap * (a + 2.0) - (a + 3.0)) * gap * gap + 1.0;
        let far = (((gap - 5.0) * gap + 8.0) * gap - 4.0) * a;
        gap.at_most(1).select(near, gap.below(2).select(far, 0))
    };
    let weights = match filter {
        Interpolation::Cubic(a) => cubic(a.into()),
        Interpolation::CubicInside(a) => taps.equals(inside).select(cubic(a.into()), 0),
        _ if call.flag("exclude_outside", false) => {
            taps.equals(inside).select((-gap + 1.0).max(0), 0)
        }
        _ => (-gap + 1.0).max(0),
    };
    let weights = (weights / weights.reduce(Reduction::Sum, call.list(&[1]))).cast(x.element());
    let later: Vec<_> = (2..x.known_rank() as i64 + 1 - axis).collect();
    let terms = x.gather(axis, inside.cast(Type::I64)) * weights.unsqueeze(&later);
    terms.reduce(Reduction::Sum, call.list(&[axis + 1])).squeeze(&[axis + 1])
}
