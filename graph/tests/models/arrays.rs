//! Arrays from short texts.
//!
//! | Text | Array |
//! |---|---|
//! | `f32[2,2]{1,2,3,4}` | Those values. Too few are repeated |
//! | `f32[2,2]~0,6` | Noise in that range |
//! | `f32[2,2]` | Noise: floats from -1 to 1, any bytes, and wider integers from -99 to 99 |
//! | `3`, `0.5`, `[1,2]`, `[0.5,2.0]` | A number or a list, of `i64` or `f32` |
//!
//! Recorded digests depend on the noise, so it must not change.

use isolane::f16;
use isolane_graph::{ArrayBuf, Type};

/// What the names among lengths and values stand for.
pub(crate) type Bindings<'a> = [(&'a str, usize)];

/// SplitMix64.
pub(crate) struct Noise(pub(crate) u64);

impl Noise {
    pub(crate) fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ bits >> 31) % end as u64) as usize
    }

    pub(crate) fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.below(1 << 24) as f64 / f64::from(1 << 24)
    }
}

pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> + Clone {
    list.trim_matches(['[', ']', '{', '}', '~']).split(',').filter(|item| !item.is_empty())
}

pub(crate) fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

/// The array's type, lengths, and values or range.
pub(crate) fn parts(text: &str) -> (&str, Vec<String>, &str) {
    let element = if text.contains('.') { "f32" } else { "i64" };
    match text.split_once('[') {
        None => (element, Vec::new(), text),
        Some(("", _)) => (element, vec![items(text).count().to_string()], text),
        Some((element, rest)) => {
            let (shape, values) = rest.split_once(']').unwrap();
            (element, items(shape).map(str::to_owned).collect(), values)
        }
    }
}

pub(crate) fn array(text: &str, bindings: &Bindings<'_>, seed: u64) -> ArrayBuf {
    let number = |item: &str| match bindings.iter().find(|(name, _)| *name == item) {
        Some(&(_, value)) => value as f64,
        None => item.parse().unwrap_or_else(|_| panic!("`{item}` in {text} is not a number")),
    };
    let (name, shape, values) = parts(text);
    let shape: Vec<_> = shape.iter().map(|len| number(len) as usize).collect();
    let (listed, mut noise) = (items(values).map(number).collect::<Vec<_>>(), Noise(seed));
    let mut value = |index: usize, [low, high]: [f64; 2]| match *listed {
        [] => noise.between(low, high),
        [low, high] if values.starts_with('~') => noise.between(low, high),
        _ => listed[index % listed.len()],
    };
    macro_rules! filled {
        ($type:ident, $range:expr, $convert:expr) => {{
            let mut array = ArrayBuf::zeros(Type::$type, &shape).unwrap();
            for (index, slot) in array.bytes_mut().chunks_mut(Type::$type.size()).enumerate() {
                slot.copy_from_slice(&$convert(value(index, $range)).to_ne_bytes());
            }
            array
        }};
    }
    match name {
        "f16" => filled!(F16, [-1.0, 1.0], f16::from_f64_const),
        "f32" => filled!(F32, [-1.0, 1.0], |value| value as f32),
        "f64" => filled!(F64, [-1.0, 1.0], |value: f64| value),
        "bool" => filled!(Bool, [0.0, 2.0], |value| value as u8),
        "u8" => filled!(U8, [0.0, 256.0], |value| value as u8),
        "i8" => filled!(I8, [-129.0, 128.0], |value| value as i8),
        "i32" => filled!(I32, [-100.0, 100.0], |value| value as i32),
        "i64" => filled!(I64, [-100.0, 100.0], |value| value as i64),
        _ => panic!("there are no arrays of {name}"),
    }
}

pub(crate) fn numbers(array: &ArrayBuf) -> Vec<f64> {
    macro_rules! read {
        ($type:ty, $convert:expr) => {
            array.values::<$type>().unwrap().iter().copied().map($convert).collect()
        };
    }
    match array.element_type() {
        Type::F16 => read!(f16, f16::to_f64),
        Type::F32 => read!(f32, f64::from),
        Type::F64 => read!(f64, f64::from),
        Type::I8 => read!(i8, f64::from),
        Type::I32 => read!(i32, f64::from),
        Type::I64 => read!(i64, |value| value as f64),
        Type::Bool | Type::U8 => array.bytes().iter().copied().map(f64::from).collect(),
        other => panic!("there are no arrays of {other}"),
    }
}
