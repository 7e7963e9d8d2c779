//! Transforms a kernel into a weight for each product of a tile.

use isolane_kernels::winograd::POINTS;

use super::filter::FilterShape;
use super::reach::Reach;
use crate::tensor::geometry::{Decomposition, Triple, Triples, taps};

/// The most positions along a side of a tile.
pub(crate) const SIDE: usize = 6;

/// A weight for each position, in the top left corner if tiles are smaller.
pub(crate) type Transformed<T> = [[T; SIDE]; SIDE];

/// Where a triple is evaluated.
#[derive(Clone, Copy)]
enum Point {
    /// For an axis without a transform, whose one tap is the triple's first.
    First,
    At(f64),
    Infinity,
}

impl Point {
    #[inline(always)]
    fn of(self, [g0, g1, g2]: [f64; 3]) -> f64 {
        match self {
            Self::First => g0,
            Self::At(point) => g0 + point * g1 + point * point * g2,
            Self::Infinity => g2,
        }
    }
}

/// Each point of an axis, and what a triple's value there is divided by.
fn points(axis: Triples) -> [(Point, f64); SIDE] {
    use Point::{At, First, Infinity};
    let ([a, b], last) = (POINTS.map(f64::from), (Infinity, 1.0));
    // A point's divisor is the product of its distances from the others.
    let (of_a, of_b) = (2.0 * a * a * (a * a - b * b), 2.0 * b * b * (b * b - a * a));
    match axis.outputs {
        1 => [(First, 1.0); SIDE],
        2 => [(At(0.0), -1.0), (At(1.0), 2.0), (At(-1.0), 2.0), last, last, last],
        _ => [
            (At(0.0), a * a * b * b),
            (At(a), of_a),
            (At(-a), of_a),
            (At(b), of_b),
            (At(-b), of_b),
            last,
        ],
    }
}

/// The kernel's tap at a place in a pair of triples, if there is one.
fn tap_at(axes: [Triples; 2], pair: &[Triple; 2], place: [usize; 2]) -> Option<[usize; 2]> {
    let tap = |axis: usize| {
        let Triple { first, count, ref positions } = pair[axis];
        let index = place[axis].checked_sub(positions.start).filter(|&index| index < count)?;
        Some(first + index * axes[axis].stride)
    };
    Some([tap(0)?, tap(1)?])
}

/// The f32 weights of a pair of triples, worked out in f64 from the `weight` of each tap: down the
/// columns, and then along the rows.
pub(crate) fn of_floats(
    Decomposition { axes, .. }: Decomposition,
    pair: &[Triple; 2],
    weight: impl Fn([usize; 2]) -> f32,
) -> Transformed<f32> {
    let at = |y, x| tap_at(axes, pair, [y, x]).map_or(0.0, |tap| f64::from(weight(tap)));
    let (columns, across) = ([0, 1, 2].map(|x| [at(0, x), at(1, x), at(2, x)]), points(axes[1]));
    points(axes[0]).map(|(down, first)| {
        let row = columns.map(|column| down.of(column));
        across.map(|(point, second)| (point.of(row) / (first * second)) as f32)
    })
}

/// [`of_floats`] of many kernels that are `width` taps wide, in loops that the compiler can vectorize.
/// `kernels` has a line of `len` for each tap, and `lines` gets one for each of the decomposition's `products`.
pub(super) fn transform_floats(
    (decomposition, width): (Decomposition, usize),
    products: &[([usize; 2], usize)],
    (kernels, len): (&[f32], usize),
    lines: &mut [f32],
) {
    const MOST: usize = FilterShape::FAN_OUTPUTS;
    let axes = decomposition.axes;
    let ([down, across], mut row) = (axes.map(points), [[0.0; MOST]; 3]);
    for (number, pair) in decomposition.pairs().enumerate() {
        let line_at = |y, x| match tap_at(axes, &pair, [y, x]) {
            Some([y, x]) => &kernels[(y * width + x) * len..][..len],
            None => &[0.0; MOST][..len],
        };
        let mut held = None;
        for (line, &([y, x], owner)) in lines.chunks_exact_mut(len).zip(products) {
            if owner != number {
                continue;
            }
            let ((first_point, first), (point, second)) = (down[y], across[x]);
            if held.replace(y) != Some(y) {
                for (x, values) in row.iter_mut().enumerate() {
                    let column = line_at(0, x).iter().zip(line_at(1, x)).zip(line_at(2, x));
                    for (value, ((&g0, &g1), &g2)) in values.iter_mut().zip(column) {
                        *value = first_point.of([g0.into(), g1.into(), g2.into()]);
                    }
                }
            }
            let triples = row[0].iter().zip(&row[1]).zip(&row[2]);
            for (weight, ((&g0, &g1), &g2)) in line.iter_mut().zip(triples) {
                *weight = (point.of([g0, g1, g2]) / (first * second)) as f32;
            }
        }
    }
}

/// Transforms many 3x3 kernels of integers in place, with `spare` as long as `lines` or longer. The
/// results fit in `i16` if [`is_exact`] holds.
pub(super) fn transform_integers(side: usize, lines: &mut [i32], spare: &mut [i32]) {
    // The powers of each point, times a factor that stands for the division.
    let rows: &[[i16; 3]] = if side == 2 {
        &[[-2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]
    } else {
        &[[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 6]]
    };
    // In `i16`, even the oldest vectors can multiply.
    let times = |factor: i16, weight: i32| factor.wrapping_mul(weight as i16);
    let along_axis = |source: &[i32], target: &mut [i32]| {
        let len = source.len() / 3;
        let [g0, g1, g2] = [0, 1, 2].map(|tap| &source[tap * len..][..len]);
        for (&[a, b, c], target) in rows.iter().zip(target.chunks_exact_mut(len)) {
            for (((value, &g0), &g1), &g2) in target.iter_mut().zip(g0).zip(g1).zip(g2) {
                *value = times(a, g0).wrapping_add(times(b, g1)).wrapping_add(times(c, g2)).into();
            }
        }
    };
    let len = lines.len() / rows.len().pow(2);
    along_axis(&lines[..9 * len], spare);
    for (source, target) in
        spare.chunks_exact(3 * len).zip(lines.chunks_exact_mut(rows.len() * len))
    {
        along_axis(source, target);
    }
}

/// Undoes [`transform_integers`], and returns the lines of the taps. Saved plans rely on these
/// factors for good.
pub(super) fn restore_integers(side: usize, lines: &mut [i32]) -> &[i32] {
    // Constant factors divide in vectors.
    fn undo<const FIRST: i32, const SECOND: i32, const LAST: i32>(lines: &mut [i32]) {
        let (first, rest) = lines.split_at_mut(lines.len() / 3);
        let (second, last) = rest.split_at_mut(first.len());
        for ((g0, g1), g2) in first.iter_mut().zip(second).zip(last) {
            (*g0, *g2) = (*g0 / FIRST, *g2 / LAST);
            *g1 = (*g1 / SECOND).wrapping_sub(*g0).wrapping_sub(*g2);
        }
    }

    // The positions that are first, second or last along each axis are enough.
    let len = lines.len() / (side + 2).pow(2);
    for (tap, [y, x]) in taps([3, 3]).enumerate() {
        let position = [0, 1, side + 1][y] * (side + 2) + [0, 1, side + 1][x];
        lines.copy_within(position * len..(position + 1) * len, tap * len);
    }
    let undo = if side == 2 { undo::<-2, 1, 2> } else { undo::<6, -4, 6> };
    let lines = &mut lines[..9 * len];
    undo(lines);
    lines.chunks_exact_mut(3 * len).for_each(undo);
    lines
}

/// Whether integer tiles of that side give the true sums. The results carry a power of two, which
/// must not push them out of i32.
pub(crate) fn is_exact(side: usize, reach: Reach) -> bool {
    if side == 2 { reach.sum < 1 << 29 } else { reach.sum < 1 << 25 && reach.fits_bytes }
}
