//! Sine, cosine and arc tangent. The reference shares their constants, and their operations may never
//! change.

use core::f32::consts::{FRAC_2_PI, FRAC_PI_2};

use crate::simd::floats::{MOST_LANES, ROUNDER, Vector};
use crate::simd::several::Several;

/// A quarter turn in three parts.
pub const QUARTER_TURN: [f32; 3] = [FRAC_PI_2, -4.371_139e-8, -1.715_124_5e-15];

/// Above this those parts are too few, and [`reduce_exactly`] takes over.
pub const LARGE: f32 = 65_536.0;

/// `(sin(r) - r) / r^3` in powers of `r^2`, within an eighth of a turn.
pub const SINE: [f32; 3] = [-0.000_195_078_46, 0.008_332_106, -0.166_666_54];

/// `cos(r)` likewise.
pub const COSINE: [f32; 5] = [2.443_12e-5, -0.001_388_730_4, 0.041_666_646, -0.5, 1.0];

/// `(atan(t) - t) / t^3` in powers of `t^2`, up to 1.
pub const ARC_TANGENT: [f32; 8] = [
    0.002_920_328_2,
    -0.016_366_43,
    0.043_209_33,
    -0.075_519_89,
    0.106_658_92,
    -0.142_110_24,
    0.199_937_69,
    -0.333_331_53,
];

/// Their product is a quarter turn to 39 bits, all of which a fused multiply-add uses.
pub const QUARTER_TURN_FACTORS: [f32; 2] = [1.130_71, 1.389_212_4];

/// The quarter turns in a finite `a` above [`LARGE`], modulo 4, and the angle that is left.
///
/// Of the bits of 2 / pi, those that would only add whole turns are left out.
#[inline(never)]
pub fn reduce_exactly(a: f32) -> [f32; 2] {
    const TWO_OVER_PI: [u128; 2] =
        [0xa2f9_836e_4e44_1529_fc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041_fe51_63ab_debb_c561];
    let (mantissa, shift) = (a.to_bits() & 0x7f_ffff | 0x80_0000, 280 - (a.to_bits() >> 23));
    let window = match shift.checked_sub(128) {
        Some(further) => TWO_OVER_PI[0] >> further,
        None => TWO_OVER_PI[0] << (128 - shift) | TWO_OVER_PI[1] >> shift,
    };
    // The top two bits count quarter turns.
    let turns = window.wrapping_mul(mantissa.into());
    let (quarters, rest) = (turns.wrapping_add(1 << 125) >> 126, (turns >> 62) as i64);
    let unit = core::f64::consts::FRAC_PI_2 / (1_u128 << 64) as f64;
    [f32::from(quarters as u8), (rest as f64 * unit) as f32]
}

/// The sine of `|x|` plus so many quarter turns.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn sine<V: Vector, const N: usize>(x: Several<V, N>, quarters: f32) -> Several<V, N> {
    let a = x.magnitude();
    let mut n = a.mul_add(FRAC_2_PI, ROUNDER) - ROUNDER;
    let mut r = a;
    for part in QUARTER_TURN {
        r = n.mul_add(-part, r);
    }
    for i in 0..N {
        if a.0[i].constant(LARGE).any_less(a.0[i]) {
            let mut lanes = [[0.0; MOST_LANES]; 3];
            // SAFETY: `x` proves the CPU's features, and a vector fits in each array.
            unsafe {
                a.0[i].store(lanes[0].as_mut_ptr());
                n.0[i].store(lanes[1].as_mut_ptr());
                r.0[i].store(lanes[2].as_mut_ptr());
                reduce_large_lanes(&mut lanes);
                (n.0[i], r.0[i]) = (V::load(lanes[1].as_ptr()), V::load(lanes[2].as_ptr()));
            }
        }
    }
    let (n, square) = (n + quarters, r * r);
    // From -2 to 2.
    let quadrant = (n.mul_add(0.25, ROUNDER) - ROUNDER).mul_add(-4.0, n);
    let sine = square.polynomial(SINE).mul_add(square * r, r);
    let value = quadrant.magnitude().if_equal(1.0, square.polynomial(COSINE), sine);
    value.times_sign_of(x.constant(1.0) - (quadrant - 0.5).magnitude())
}

#[cold]
fn reduce_large_lanes([angles, quarters, rests]: &mut [[f32; MOST_LANES]; 3]) {
    for lane in (0..MOST_LANES).filter(|&lane| angles[lane] > LARGE && angles[lane].is_finite()) {
        [quarters[lane], rests[lane]] = reduce_exactly(angles[lane]);
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn arc_tangent<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let a = x.magnitude();
    let t = a.at_most(1.0) / a.at_least(1.0);
    let square = t * t;
    let angle = (square.polynomial(ARC_TANGENT) * square).mul_add(t, t);
    let complement = x.constant(QUARTER_TURN_FACTORS[0]).mul_add(QUARTER_TURN_FACTORS[1], -angle);
    x.constant(1.0).if_less(a, complement, angle).times_sign_of(x)
}
