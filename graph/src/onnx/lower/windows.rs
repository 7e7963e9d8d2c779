//! Convolutions, pools and sampling by a grid.

use isolane::Reduction;

use super::{Call, Expression, reduce};
use crate::ops::{GatherElements, GridPadding, GridSample, Pads, Pooling, Sampling, Window};
use crate::{Conv, Pool, Type, limits};

/// A list for each spatial axis as a depth, a height and a width. Those that it lacks are `default`.
fn by_axis(call: &Call, name: &str, axes: usize, default: usize) -> Option<[usize; 3]> {
    let (list, mut all) = (call.integers(name)?, [default; 3]);
    // An output's shape may start with its batch and its channels.
    let list = if name == "output_shape" && list.len() == axes + 2 { &list[2..] } else { list };
    let fits = list.len() == axes
        && list.iter().all(|&value| u64::try_from(value).is_ok_and(|it| it <= limits::ELEMENTS));
    call.check(fits, format_args!("`{name}` must have a size for each of {axes} spatial axes"));
    all.iter_mut().rev().zip(list.iter().rev()).for_each(|(slot, &value)| *slot = value as usize);
    Some(all)
}

fn window(call: &Call, axes: usize) -> Window {
    call.supports(matches!(axes, 1..=3), format_args!("a window over {axes} spatial axes"));
    let modes = [
        ("NOTSET", None),
        ("", None),
        ("VALID", None),
        ("SAME_UPPER", Some(true)),
        ("SAME_LOWER", Some(false)),
    ];
    let amounts = call.integers("pads").unwrap_or_default().iter().take(7);
    let amounts: Vec<_> = amounts
        .map(|&amount| amount.clamp(isize::MIN as i64, isize::MAX as i64) as isize)
        .collect();
    let pads = match (call.choice("auto_pad", &modes), &*amounts) {
        (Some(odd_after), _) => Pads::Same { odd_after },
        (_, &[left, right]) if axes == 1 => Pads::Explicit([0, 0, left, 0, 0, right]),
        (_, &[top, left, bottom, right]) if axes == 2 => {
            Pads::Explicit([0, top, left, 0, bottom, right])
        }
        (_, &[front, top, left, back, bottom, right]) if axes == 3 => {
            Pads::Explicit([front, top, left, back, bottom, right])
        }
        _ => {
            call.check(
                amounts.is_empty(),
                format_args!("`pads` must have two amounts for each of {axes} spatial axes"),
            );
            Pads::NONE
        }
    };
    let [stride, dilation] =
        ["strides", "dilations"].map(|name| by_axis(call, name, axes, 1).unwrap_or([1; 3]));
    Window { axes, stride, dilation, pads }
}

/// The options of any kind of convolution.
pub(super) fn options<'a>(call: &'a Call, x: Expression<'a>, weights: Expression<'a>) -> Conv {
    let kernel = call.integers("kernel_shape");
    let axes = kernel.map_or_else(
        || weights.rank().unwrap_or_else(|| x.known_rank()).saturating_sub(2),
        <[_]>::len,
    );
    let shape = call.ask(|graph| graph[weights.node].outline.exact().map(<[_]>::to_vec));
    let fits = kernel.zip(shape).is_none_or(|(kernel, shape)| {
        shape.iter().skip(2).map(|&len| len as i64).eq(kernel.iter().copied())
    });
    call.check(fits, "`kernel_shape` must be that of the weights");
    let groups = call.integer("group").map_or(1, |_| call.size("group") as usize);
    Conv { window: window(call, axes), groups, ..Conv::new(axes) }
}

fn convolve(call: &Call, conv: Conv) -> Expression<'_> {
    call.apply(
        conv,
        &[call.input(0), call.input(1), call.optional(2).unwrap_or(call.number(0, Type::F32))],
    )
}

pub(super) fn conv(call: &Call) -> Expression<'_> {
    convolve(call, options(call, call.input(0), call.input(1)))
}

pub(super) fn conv_transpose(call: &Call) -> Expression<'_> {
    let mut conv = options(call, call.input(0), call.input(1));
    let Window { axes, pads, .. } = conv.window;
    if let Some(size) = by_axis(call, "output_shape", axes, 1) {
        conv.window.pads = Pads::ToSize { size, odd_after: pads == Pads::Same { odd_after: true } };
    }
    conv.transposed = by_axis(call, "output_padding", axes, 0).or(Some([0; 3]));
    convolve(call, conv)
}

pub(super) fn pool(x: Expression<'_>, pooling: Pooling) -> Expression<'_> {
    let call = x.call;
    let axes = call.needs("kernel_shape", call.integers("kernel_shape")).len();
    let counts_padding = pooling == Pooling::Average && call.flag("count_include_pad", false);
    let pooling = if counts_padding { Pooling::AverageWithPadding } else { pooling };
    let window = window(call, axes);
    let pool = Pool::new(pooling, by_axis(call, "kernel_shape", axes, 1), window);
    call.apply(Pool { ceil_mode: call.flag("ceil_mode", false), ..pool }, &[x])
}

pub(super) fn max_pool(call: &Call) -> Vec<Expression<'_>> {
    let (x, is_column_major) = (call.input(0), call.flag("storage_order", false));
    let peaks = pool(x, Pooling::Max);
    if call.wants(1) { vec![peaks, peak_indices(x, peaks, is_column_major)] } else { vec![peaks] }
}

/// Where in the flattened input each window first holds its peak.
fn peak_indices<'a>(
    x: Expression<'a>,
    peaks: Expression<'a>,
    is_column_major: bool,
) -> Expression<'a> {
    let call = x.call;
    let axes = call.integers("kernel_shape").map_or(0, <[_]>::len);
    let (window, kernel) =
        (window(call, axes), by_axis(call, "kernel_shape", axes, 1).unwrap_or([1; 3]));
    let axes = axes.clamp(1, 3) as i64;
    // Along a spatial axis, the places of each window's taps.
    let taps = |spatial: i64| {
        let axis = (3 - axes + spatial) as usize;
        let [size, stride, dilation] =
            [kernel, window.stride, window.dilation].map(|all| call.index(all[axis] as i64));
        let [len, windows] = [x, peaks].map(|it| it.length(2 + spatial));
        let before = match window.pads {
            Pads::Explicit(amounts) => call.index(amounts[axis] as i64),
            pads => {
                let total = ((windows - 1) * stride + (size - 1) * dilation + 1 - len).max(0);
                (total + i64::from(pads != Pads::Same { odd_after: true })) / 2
            }
        };
        let places =
            (windows.positions() * stride - before).unsqueeze(&[1]) + size.positions() * dilation;
        // A tap in the padding repeats the nearest one that is not.
        let [early, late] =
            [-places, places - len + 1].map(|gap| (gap.max(0) + dilation - 1) / dilation);
        // The axes of all windows come before those of their taps.
        let others = (0..2 * axes).filter(|other| other % axes != spatial);
        (places + (early - late) * dilation).unsqueeze(&others.collect::<Vec<_>>())
    };
    let places = (1..axes).fold(taps(0), |outer, axis| outer * x.length(2 + axis) + taps(axis));
    let places = places.flatten(axes, None);
    let values = reduce::for_ranking(x).flatten(2, None).gather(2, places);
    let best = values.reduce(Reduction::ArgMax, call.list(&[-1]));
    let mut place = call.apply(GatherElements(-1), &[places.broadcast(values.shape()), best]);
    if is_column_major {
        let mut rest = place;
        place = call.index(0);
        for len in (0..axes).rev().map(|axis| x.length(2 + axis)) {
            (place, rest) = (place * len + (rest - rest / len * len), rest / len);
        }
    }
    let [batch, channels] = [0, 1].map(|axis| x.length(axis));
    let ones = call.list(&[1; 4][..=axes as usize]);
    let planes = (batch * channels).positions().reshape(&[batch, channels, ones]);
    let starts = (0..axes).fold(planes, |starts, axis| starts * x.length(2 + axis));
    (starts + place).reshape(&[peaks.shape()])
}

pub(super) fn global_pool(x: Expression<'_>, reduction: Reduction) -> Expression<'_> {
    x.reduce(reduction, x.axes_from(2))
}

pub(super) fn grid_sample(call: &Call) -> Expression<'_> {
    let modes = [
        ("linear", Sampling::Linear),
        ("bilinear", Sampling::Linear),
        ("nearest", Sampling::Nearest),
        ("cubic", Sampling::Cubic),
        ("bicubic", Sampling::Cubic),
    ];
    let paddings = [
        ("zeros", GridPadding::Zeros),
        ("border", GridPadding::Border),
        ("reflection", GridPadding::Reflection),
    ];
    let (sampling, padding) = (call.choice("mode", &modes), call.choice("padding_mode", &paddings));
    call.apply(
        GridSample { sampling, padding, aligns_corners: call.flag("align_corners", false) },
        &call.first::<2>(),
    )
}
