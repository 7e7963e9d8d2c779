//! Computes one step for a block. Floats are held as f32 and integers as `i64`, whatever their type.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::{Kernels, Matrix, MatrixMut};

use super::streamed::add_product;
use super::{Binary, Program, Step, Unary, Value};
use crate::DataType;
use crate::array::chunks;
use crate::array::encoding::clear_negative_zeros;

/// An integer was divided by 0.
pub(super) struct DivisionByZero;

/// Writes the result of `step`, which may still have more digits than its type. `values` are the
/// earlier ones, by their numbers.
pub(super) fn compute(
    (kernels, program): (&Kernels, &Program<'_>),
    step: Step,
    values: &[&[u8]],
    result: &mut [u8],
) -> Result<(), DivisionByZero> {
    let of = |value: Value| values[program.number(value)];
    let is_float = |value: Value| program.type_of(value).is_float();
    let floats = &kernels.arrays.elementwise;
    if let Step::Binary(Binary::Add, a, b) = step {
        let with_term = |(product, term)| Some((program.deferred_product(product)?, term));
        if let Some(([x, factor], term)) = [(a, b), (b, a)].into_iter().find_map(with_term) {
            let len = result.len() / size_of::<f32>();
            let operands = [x, factor, term].map(|it| Matrix::new(cast_slice(of(it)), 1, len, len));
            add_product(kernels, operands, MatrixMut::new(cast_slice_mut(result), 1, len, len));
            return Ok(());
        }
    }
    match step {
        Step::Unary(unary, a) if is_float(a) => {
            let function = unary.function().expect("the program is valid");
            floats.apply(function, cast_slice(of(a)), cast_slice_mut(result));
        }
        Step::Unary(Unary::Negate, a) => map(of(a), result, i64::wrapping_neg),
        Step::Unary(Unary::Abs, a) => map(of(a), result, i64::wrapping_abs),
        Step::Unary(_, a) => map(of(a), result, i64::signum),
        Step::Binary(binary, a, b) => match binary.arithmetic() {
            Some(arithmetic) if is_float(a) => {
                let (operands, len) = (
                    [a, b].map(|each| Matrix::repeat(cast_slice(of(each)), 1)),
                    result.len() / size_of::<f32>(),
                );
                floats.combine(
                    arithmetic,
                    operands,
                    MatrixMut::new(cast_slice_mut(result), 1, len, len),
                );
            }
            _ if is_float(a) => compare::<f32>(binary, [of(a), of(b)], result),
            _ if binary.compares() => compare::<i64>(binary, [of(a), of(b)], result),
            _ if binary.divides() && cast_slice(of(b)).contains(&0_i64) => {
                return Err(DivisionByZero);
            }
            _ => combine_integers(binary, [of(a), of(b)], result),
        },
        Step::Select(condition, a, b) if is_float(a) => {
            select::<u32>(of(condition), [of(a), of(b)], result)
        }
        Step::Select(condition, a, b) => select::<i64>(of(condition), [of(a), of(b)], result),
        Step::Cast(to, a) => match (is_float(a), to.range()) {
            (true, Some([low, high])) => map(of(a), result, |x: f32| (x as i64).clamp(low, high)),
            (false, None) => map(of(a), result, |x: i64| x as f32),
            _ => result.copy_from_slice(of(a)),
        },
    }
    Ok(())
}

/// Drops the digits that a step's results do not have in their type, as storing and loading them would.
pub(super) fn round(kernels: &Kernels, (step, data_type): (Step, DataType), values: &mut [u8]) {
    match data_type {
        DataType::F32 | DataType::I64 => {}
        DataType::F16 => {
            let (values, mut halves) = (cast_slice_mut::<_, f32>(values), [0; 256]);
            for part in chunks(0..values.len(), halves.len()) {
                let halves = &mut halves[..part.len()];
                kernels.codecs.encode_f16(&values[part.clone()], halves);
                if step.has_one_zero() {
                    clear_negative_zeros(halves);
                }
                kernels.codecs.decode_f16(halves, &mut values[part]);
            }
        }
        _ => cast_slice_mut(values).iter_mut().for_each(|value| *value = data_type.wrap(*value)),
    }
}

fn map<T: Pod, U: Pod>(a: &[u8], result: &mut [u8], function: impl Fn(T) -> U) {
    for (result, &a) in cast_slice_mut(result).iter_mut().zip(cast_slice(a)) {
        *result = function(a);
    }
}

fn zip<T: Pod>([a, b]: [&[u8]; 2], result: &mut [u8], function: impl Fn(T, T) -> i64) {
    for ((result, &a), &b) in
        cast_slice_mut(result).iter_mut().zip(cast_slice(a)).zip(cast_slice(b))
    {
        *result = function(a, b);
    }
}

fn compare<T: Pod + PartialOrd>(binary: Binary, [a, b]: [&[u8]; 2], result: &mut [u8]) {
    let is_greater = matches!(binary, Binary::Greater | Binary::GreaterOrEqual);
    let operands = if is_greater { [b, a] } else { [a, b] };
    match binary {
        Binary::Equal => zip::<T>(operands, result, |a, b| (a == b).into()),
        Binary::NotEqual => zip::<T>(operands, result, |a, b| (a != b).into()),
        Binary::Less | Binary::Greater => zip::<T>(operands, result, |a, b| (a < b).into()),
        _ => zip::<T>(operands, result, |a, b| (a <= b).into()),
    }
}

fn combine_integers(binary: Binary, operands: [&[u8]; 2], result: &mut [u8]) {
    match binary {
        Binary::Add => zip(operands, result, i64::wrapping_add),
        Binary::Subtract => zip(operands, result, i64::wrapping_sub),
        Binary::Multiply => zip(operands, result, i64::wrapping_mul),
        Binary::Divide => zip(operands, result, i64::wrapping_div),
        Binary::Remainder => zip(operands, result, i64::wrapping_rem),
        Binary::Modulo => zip(operands, result, |a: i64, b| match a.wrapping_rem(b) {
            rest if rest != 0 && (rest < 0) != (b < 0) => rest + b,
            rest => rest,
        }),
        Binary::Min => zip(operands, result, i64::min),
        Binary::Max => zip(operands, result, i64::max),
        Binary::And => zip(operands, result, |a: i64, b| a & b),
        Binary::Or => zip(operands, result, |a: i64, b| a | b),
        Binary::Xor => zip(operands, result, |a: i64, b| a ^ b),
        _ => unreachable!("{binary:?} makes no integer of integers"),
    }
}

fn select<T: Pod>(conditions: &[u8], [a, b]: [&[u8]; 2], result: &mut [u8]) {
    let choices = cast_slice::<_, T>(a).iter().zip(cast_slice::<_, T>(b));
    let places = cast_slice_mut::<_, T>(result).iter_mut().zip(cast_slice::<_, i64>(conditions));
    for ((result, &condition), (&a, &b)) in places.zip(choices) {
        *result = if condition != 0 { a } else { b };
    }
}
