use isolane::PadMode::{self, Constant, Edge, Reflect};
use isolane::pad::View;
use isolane::{Error, Nchw, Result, Tensor};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::guarded::{self, Guarded};
use crate::{refused, seeded};

const VALUE: i32 = -5;
const MODES: [PadMode; 3] = [Constant, Edge, Reflect];

/// Pads a list as the rule is written: the low side, then the high side of that result.
pub(crate) fn pad_list<T: Clone>(
    list: &[T],
    mode: PadMode,
    [low, high]: [isize; 2],
    value: &T,
) -> Option<Vec<T>> {
    let len = list.len().cast_signed();
    if len + low < 0 || len + high < 0 || len + low + high < 0 {
        return None;
    }
    let mut list = list.to_vec();
    for amount in [low, high] {
        let count = amount.unsigned_abs();
        let front = match mode {
            _ if amount <= 0 => {
                list.drain(..count);
                Vec::new()
            }
            Edge => vec![list.first()?.clone(); count],
            Reflect => list.get(1..=count)?.iter().rev().cloned().collect(),
            _ => vec![value.clone(); count],
        };
        list.splice(..0, front);
        list.reverse();
    }
    Some(list)
}

/// Pads a dense tensor one axis after another, building every intermediate tensor.
fn model(
    mut data: Vec<i32>,
    shape: &[usize],
    mode: PadMode,
    amounts: &[[isize; 2]],
) -> Option<(Vec<i32>, Vec<usize>)> {
    let mut shape = shape.to_vec();
    for (axis, &amounts) in amounts.iter().enumerate() {
        let (len, cell) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        shape[axis] = pad_list(&vec![(); len], mode, amounts, &())?.len();
        let mut padded = Vec::new();
        for outer in 0..shape[..axis].iter().product() {
            let cells: Vec<_> =
                (0..len).map(|i| &data[(outer * len + i) * cell..][..cell]).collect();
            padded.extend(pad_list(&cells, mode, amounts, &&vec![VALUE; cell][..])?.concat());
        }
        data = padded;
    }
    Some((data, shape))
}

/// Every index of a shape, in row-major order.
fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |flat: usize| {
        let index = |axis| flat / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        (0..shape.len()).map(index).collect()
    })
}

/// Compares the view and its copy with the model, on a source whose values are their own offsets.
fn check(shape: &[usize], strides: &[usize], mode: PadMode, amounts: &[[isize; 2]]) -> Result<()> {
    let offset = |index: Vec<usize>| index.iter().zip(strides).map(|(i, by)| i * by).sum::<usize>();
    let dense: Vec<_> = indices(shape).map(|index| offset(index) as i32).collect();
    let data: Vec<_> = (0..dense.iter().max().map_or(0, |last| last + 1)).collect();
    let data = Guarded::new(&data, guarded::Edge::End);
    let padded = View::strided(&data, shape, strides)?.pad(mode, amounts);
    let case = format!("{shape:?} by {strides:?}, {mode:?} {amounts:?}");
    let Some((expected, expected_shape)) = model(dense, shape, mode, amounts) else {
        assert!(padded.is_err(), "{case}");
        return Ok(());
    };
    let padded = padded?.value(VALUE);
    assert_eq!(padded.shape(), expected_shape, "{case}");
    let mut output = Guarded::new(&vec![i32::MIN; padded.len()], guarded::Edge::End);
    padded.copy_to(&mut output)?;
    assert!(*output == *expected, "{case}");
    assert!(copies_as(|x| x as u8, &data, [shape, strides], mode, amounts, &expected)?, "{case}");
    assert!(
        copies_as(|x| [x as i16; 3], &data, [shape, strides], mode, amounts, &expected)?,
        "{case}"
    );
    assert!(indices(padded.shape()).map(|at| padded.get(&at).unwrap()).eq(expected), "{case}");
    Ok(())
}

/// The size of an element decides how a copy is cut up.
fn copies_as<T: Copy + Default + PartialEq>(
    convert: fn(i32) -> T,
    data: &[i32],
    [shape, strides]: [&[usize]; 2],
    mode: PadMode,
    amounts: &[[isize; 2]],
    expected: &[i32],
) -> Result<bool> {
    let data: Vec<_> = data.iter().copied().map(convert).collect();
    let padded = View::strided(&data, shape, strides)?.pad(mode, amounts)?.value(convert(VALUE));
    let mut output = vec![convert(77); padded.len()];
    padded.copy_to(&mut output)?;
    Ok(output.into_iter().eq(expected.iter().copied().map(convert)))
}

fn row_major(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

fn line(data: &[i32], mode: PadMode, amounts: [isize; 2]) -> Result<Vec<i32>> {
    View::new(data, &[data.len()])?.pad_axis(mode, 0, amounts)?.value(5).to_vec()
}

#[test]
fn documented_examples() -> Result<()> {
    assert_eq!(line(&[1, 2, 3], Reflect, [2, 4])?, [3, 2, 1, 2, 3, 2, 1, 2, 3]);
    assert_eq!(line(&[1, 2, 3, 4], Reflect, [3, -3])?, [4, 3, 2, 1]);
    assert_eq!(line(&[1, 2, 3, 4], Edge, [1, -4])?, [1]);
    assert_eq!(line(&[1, 2, 3, 4], Constant, [-1, 2])?, [2, 3, 4, 5, 5]);
    refused(
        line(&[1, 2, 3], Reflect, [0, 3]),
        "reflect padding is 3 on axis 0, but must be less than its length 3",
    );
    refused(
        line(&[1, 2, 3], Reflect, [4, 2]),
        "reflect padding is 4 on axis 0, but must be less than its length 3",
    );
    refused(
        line(&[1, 2, 3, 4], Edge, [-4, 1]),
        "edge padding of 1 needs an element to repeat, but axis 0 is empty there",
    );
    Ok(())
}

#[test]
fn every_short_line_equals_the_model() -> Result<()> {
    for (len, mode) in (0..5).flat_map(|len| MODES.map(|mode| (len, mode))) {
        for (low, high) in (-5..6).flat_map(|low| (-5..9).map(move |high| (low, high))) {
            check(&[len], &[1], mode, &[[low, high]])?;
        }
    }
    Ok(())
}

#[test]
fn images_of_several_bands_equal_the_model() -> Result<()> {
    let none = [0, 0];
    for mode in MODES {
        for (side, channels) in [(7, 150), (14, 30), (70, 3), (30, 40)] {
            for sides in [[1, 1], [3, 2], [-1, 5]] {
                let (nhwc, nchw) = ([1, side, side, channels], [2, channels, side, side]);
                check(&nhwc, &row_major(&nhwc), mode, &[none, sides, sides, none])?;
                check(&nchw, &row_major(&nchw), mode, &[none, none, sides, sides])?;
            }
        }
    }
    Ok(())
}

fn amounts() -> impl Strategy<Value = [isize; 2]> {
    prop_oneof![Just([0, 0]), [-1..3_isize, -1..3], [-3..6_isize, -3..6]]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_rank_equals_the_model(
        axes in vec((0..8_usize, amounts(), proptest::option::weighted(0.2, 0..40_usize)), 0..5),
        mode in proptest::sample::select(&MODES[..]),
    ) {
        let (shape, amounts): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.0, axis.1)).unzip();
        let strides = axes.iter().zip(row_major(&shape)).map(|(axis, dense)| axis.2.unwrap_or(dense));
        check(&shape, &strides.collect::<Vec<_>>(), mode, &amounts)?;
    }
}

#[test]
fn tensors_of_any_element_type_convert() -> Result<()> {
    let words = ["a", "b", "c", "d"];
    let second = View::from(Tensor::nhwc(&words, [1, 1, 2, 2])?.channels(1..2)?);
    assert_eq!(second.pad_axis(Constant, 2, [1, 0])?.to_vec()?, ["", "b", "d"]);
    let planes = View::from(Nchw::new(&words, [1, 2, 1, 2])?);
    assert_eq!(planes.pad_axis(Edge, 3, [0, 1])?.to_vec()?, ["a", "b", "b", "c", "d", "d"]);
    assert_eq!(View::new(&[(); 2], &[2])?.pad(Edge, &[[1, 1]])?.to_vec()?.len(), 4);
    Ok(())
}

#[test]
fn extreme_sizes_work_or_are_refused() -> Result<()> {
    let (view, most) = (View::new(&[1, 2, 3, 4], &[2, 2])?, isize::MAX);
    let huge = view.pad(Edge, &[[most / 4, 0], [0, 0]])?;
    assert_eq!(huge.get(&[huge.shape()[0] - 1, 0])?, 3);
    assert!(matches!(huge.to_vec(), Err(Error::Overflow { .. })));
    assert!(matches!(view.pad(Edge, &[[most, most], [0, 0]]), Err(Error::Overflow { .. })));
    assert!(matches!(view.pad(Edge, &[[most / 2, 0]; 2]), Err(Error::Overflow { .. })));
    assert!(matches!(view.pad(Edge, &[[isize::MIN; 2]; 2]), Err(Error::CropTooLarge { .. })));
    assert!(matches!(View::strided(&[1], &[3], &[usize::MAX]), Err(Error::Overflow { .. })));

    let deep = View::new(&[7], &vec![1; 100_000])?;
    assert_eq!(deep.pad_axis(Constant, 500, [1, 0])?.to_vec()?, [0, 7]);
    let empty =
        View::<u8>::strided(&[], &[3, 0], &[usize::MAX; 2])?.pad_axis(Constant, 1, [1, 0])?;
    assert_eq!((empty.get(&[2, 0])?, empty.to_vec()?), (0, vec![0; 3]));
    Ok(())
}

#[test]
fn each_fault_has_its_own_error() -> Result<()> {
    let view = View::new(&[0; 6], &[2, 3])?;
    refused(
        view.pad(Edge, &[[1, 1]]),
        "the padding has 1 (low, high) pairs, but the tensor's rank needs 2",
    );
    refused(
        view.pad_axis(Edge, 2, [1, 1]),
        "the axis is 2, but must be less than the tensor's rank 2",
    );
    for [low, high] in [[-4, 2], [2, -4], [-2, -2]] {
        let message = format!("padding ({low}, {high}) crops more than the 3 elements of axis 1");
        refused(view.pad_axis(Constant, 1, [low, high]), &message);
    }
    refused(View::new(&[0; 5], &[2, 3]), "the tensor's data has length 5, but must have length 6");
    refused(
        View::strided(&[0], &[1], &[]),
        "the list of strides has length 0, but must have length 1",
    );
    refused(
        View::strided(&[0; 4], &[3], &[2]),
        "the length of the tensor's data is 4, but must be at least 5",
    );

    let padded = view.pad_axis(Edge, 0, [1, 0])?;
    refused(padded.get(&[0]), "the list of indices has length 1, but must have length 2");
    refused(padded.get(&[0, 3]), "the index is 3, but must be less than 3");
    refused(padded.copy_to(&mut [0; 6]), "the output has length 6, but must have length 9");
    Ok(())
}
