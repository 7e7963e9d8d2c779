//! The f32 transforms. Every operation here is part of a named algorithm, and may never change.

use super::tile::Transform;
use crate::simd::floats::Vector;

/// F(4, 3) evaluates at 0, at infinity, and at plus and minus these. They leave less than half the
/// error of the textbook's 1 and 2, and all their powers are exact in f32.
pub const POINTS: [f32; 2] = [0.625, 1.5];

const A: f32 = POINTS[0];
const B: f32 = POINTS[1];

/// F(2, 3), at 0, 1, -1 and infinity.
pub(crate) struct Two;

/// F(4, 3).
pub(crate) struct Four;

impl<V: Vector> Transform<V, 4> for Two {
    #[cfg_attr(optimized, inline(always))]
    fn of_inputs([d0, d1, d2, d3]: [V; 4]) -> [V; 4] {
        [d2.sub(d0), d2.add(d1), d2.sub(d1), d3.sub(d1)]
    }

    #[cfg_attr(optimized, inline(always))]
    fn of_products([m0, m1, m2, m3]: [V; 4]) -> [V; 4] {
        [m0.add(m1).add(m2), m1.sub(m2).add(m3), m0, m0]
    }

    #[cfg_attr(optimized, inline(always))]
    fn with_bias(value: V, bias: V) -> V {
        value.add(bias)
    }
}

impl<V: Vector> Transform<V, 6> for Four {
    #[cfg_attr(optimized, inline(always))]
    fn of_inputs([d0, d1, d2, d3, d4, d5]: [V; 6]) -> [V; 6] {
        let [a0, a1] = [d2.add_multiple(d0, -A * A), d3.add_multiple(d1, -A * A)];
        let [a2, a3] = [d4.add_multiple(d2, -A * A), d5.add_multiple(d3, -A * A)];
        let [b1, b2] = [d3.add_multiple(d1, -B * B), d4.add_multiple(d2, -B * B)];
        [
            a2.add_multiple(a0, -B * B),
            b2.add_multiple(b1, A),
            b2.add_multiple(b1, -A),
            a2.add_multiple(a1, B),
            a2.add_multiple(a1, -B),
            a3.add_multiple(a1, -B * B),
        ]
    }

    #[cfg_attr(optimized, inline(always))]
    fn of_products([m0, m1, m2, m3, m4, m5]: [V; 6]) -> [V; 6] {
        let (even_a, odd_a, even_b, odd_b) = (m1.add(m2), m1.sub(m2), m3.add(m4), m3.sub(m4));
        [
            m0.add(even_a).add(even_b),
            odd_a.mul(m0.constant(A)).add_multiple(odd_b, B),
            even_a.mul(m0.constant(A * A)).add_multiple(even_b, B * B),
            m5.add_multiple(odd_a, A * A * A).add_multiple(odd_b, B * B * B),
            m0,
            m0,
        ]
    }

    #[cfg_attr(optimized, inline(always))]
    fn with_bias(value: V, bias: V) -> V {
        value.add(bias)
    }
}
