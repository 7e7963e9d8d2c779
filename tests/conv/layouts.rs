//! Padding modes, concatenation, NCHW and 1-D, each against the plain form of the same layer.

use isolane::pad::View;
use isolane::{
    Backend, Context, Conv2d, Input, Nchw, NchwMut, Output, PadMode, Padding, Tensor, TensorMut,
    Weights, Window,
};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::case::{Case, Data, InTurn, MARKER, assert_same_bits, noise, seeded};
use crate::errors::refused;
use crate::guarded::{Edge, Guarded};
use crate::memory::allocations_in;
use crate::properties::{cases, extreme_cases};
use crate::transposed::transposed_cases;

/// How a tensor is handed over.
#[derive(Clone, Debug)]
pub(crate) enum Form {
    Nchw,
    /// Separate NHWC tensors, cut at these channels.
    Parts(Vec<usize>),
}

const NHWC: Form = Form::Parts(Vec::new());

pub(crate) fn to_planes<T: Copy>(values: &[T], [_, height, width, channels]: [usize; 4]) -> Vec<T> {
    let area = height * width;
    let source =
        |i: usize| (i / area / channels * area + i % area) * channels + i / area % channels;
    (0..values.len()).map(|i| values[source(i)]).collect()
}

fn with_input<R>(
    values: &[f32],
    shape: [usize; 4],
    form: &Form,
    then: impl FnOnce(Input<'_>) -> R,
) -> R {
    let [batch, height, width, channels] = shape;
    let Form::Parts(cuts) = form else {
        let planes = Guarded::new(&to_planes(values, shape), Edge::End);
        return then(Nchw::new(&planes, [batch, channels, height, width]).unwrap().into());
    };
    let mut borders: Vec<usize> =
        cuts.iter().map(|cut| cut % channels).chain([0, channels]).collect();
    borders.sort_unstable();
    borders.dedup();
    let part = |ends: &[usize]| {
        values
            .chunks(channels)
            .flat_map(|pixel| &pixel[ends[0]..ends[1]])
            .copied()
            .collect::<Vec<_>>()
    };
    let parts: Vec<_> =
        borders.windows(2).map(|ends| Guarded::new(&part(ends), Edge::End)).collect();
    let view = |part: &'_ Guarded<f32>| part.len() / (batch * height * width);
    let parts: Vec<_> = parts
        .iter()
        .map(|part| Tensor::nhwc(part, [batch, height, width, view(part)]).unwrap())
        .collect();
    then(Input::concat(&parts).unwrap())
}

/// Checks every back end with the input and the residual in these forms, in a dirty lent workspace.
pub(crate) fn check(case: Case, [input, residual]: [&Form; 2], planar_output: bool) {
    let data = case.data();
    let expected = case.reference(&data);
    let shape @ [batch, height, width, channels] = expected.shape();
    let expected =
        if planar_output { to_planes(expected.data(), shape) } else { expected.data().to_vec() };
    let (pool, mut workspace) = (InTurn(case.threads), Vec::new());
    for backend in crate::backends::tested() {
        let conv = case.plan(&data, backend);
        workspace.resize(conv.workspace_size(case.threads), 0xff);
        let context = &mut Context::new().threads(&pool).workspace(&mut workspace);
        let mut got = Guarded::new(&vec![MARKER; expected.len()], Edge::End);
        let output: Output = match planar_output {
            true => NchwMut::new(&mut got, [batch, channels, height, width]).unwrap().into(),
            false => TensorMut::nhwc(&mut got, shape).unwrap().into(),
        };
        let allocations =
            with_input(&data.input, case.input, input, |input| match &data.residual {
                None => allocations_in(|| conv.run_into(input, output, context).unwrap()),
                Some(values) => with_input(values, shape, residual, |residual| {
                    allocations_in(|| {
                        conv.run_with_residual(input, residual, output, context).unwrap()
                    })
                }),
            });
        assert_same_bits(&got, &expected, &(backend, case, input, residual, planar_output));
        assert_eq!(allocations, 0);
    }
}

pub(crate) fn forms() -> impl Strategy<Value = Form> {
    let cuts = prop::collection::vec(any::<Index>().prop_map(|cut| cut.index(1000)), 0..4);
    prop_oneof![Just(Form::Nchw), cuts.prop_map(Form::Parts)]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_mode_equals_padding_first(case in cases()) {
        let [_, height, width, _] = case.input;
        let window = Window::new(case.kernel).stride(case.stride).dilation(case.dilation).padding(case.padding);
        let [top, left, bottom, right] = window.pads([height, width])?;
        let data = case.data();
        let pads = [[0, 0], [top, bottom], [left, right], [0, 0]];
        let padded = View::new(&data.input, &case.input)?.pad(case.pad_mode, &pads)?.value(case.pad_value);
        let plain = Case { input: padded.shape().try_into()?, padding: Padding::Valid, ..case };
        let expected = plain.reference(&Data { input: padded.to_vec()?, ..case.data() });
        crate::backends::tested().for_each(|backend| case.check_on(backend, &data, &expected));
    }

    #[test]
    fn every_layout_equals_nhwc(
        case in prop_oneof![2 => cases(), 1 => transposed_cases()],
        forms in [forms(), forms()],
        planar_output in any::<bool>(),
    ) {
        check(case, forms.each_ref(), planar_output);
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_layout_holds_at_extreme_sizes(case in extreme_cases(), forms in [forms(), forms()], planar_output in any::<bool>()) {
        check(case, forms.each_ref(), planar_output);
    }
}

#[test]
fn layouts_hold_across_pieces_and_threads() {
    let upsampling = |case: Case| Case { transposed: Some([1, 0]), stride: [2, 2], ..case };
    for case in [
        Case::dense([1, 41, 70, 3], [3, 3], 5).same(),
        Case {
            stride: [2, 3],
            dilation: [3, 2],
            ..Case::depthwise([2, 21, 26, 610], [3, 2]).same()
        },
        Case { groups: 4, ..Case::dense([1, 5, 9, 2400], [1, 2], 12) },
        Case::depthwise([1, 1, 2500, 6], [1, 40]),
        upsampling(Case::dense([1, 15, 21, 3], [3, 4], 270)),
        upsampling(Case::depthwise([1, 17, 40, 110], [4, 1])),
    ] {
        let case = Case { residual: true, threads: 3, ..case };
        check(case, [&Form::Nchw; 2], true);
        check(case, [&Form::Parts(vec![1, 601]), &NHWC], false);
    }
}

#[test]
fn a_sliced_matrix_is_a_concatenation() {
    use isolane::sliced::{Layout, SlicedMut};
    let case = Case::dense([1, 3, 4, 16], [3, 3], 7).same();
    let data = case.data();
    let layout = Layout::new(12, &[10, 4, 2], &[1, 2]).unwrap();
    let mut buffer = vec![MARKER; layout.buffer_len()];
    let mut sliced = SlicedMut::new(&mut buffer, &layout).unwrap();
    sliced.copy_from_dense(&data.input).unwrap();
    let parts = sliced.view().tensors([1, 3, 4]).unwrap();
    let output = case.plan(&data, Backend::fastest()).run(Input::concat(&parts).unwrap()).unwrap();
    assert_same_bits(output.data(), case.reference(&data).data(), &case);
}

#[test]
fn parts_must_agree_in_size() {
    let part = |shape| Tensor::nhwc(&[0.0; 6], shape).unwrap();
    refused(Input::<f32>::concat(&[]), "the number of parts is 0");
    refused(
        Input::concat(&[part([1, 2, 3, 1]), part([1, 2, 1, 3])]),
        "has shape [1, 2, 1, 3], but must have shape [1, 2, 3, 3]",
    );
    let conv = Conv2d::builder([1, 1], 1, 1).plan(Weights::hwio(&[1.0]), None).unwrap();
    refused(
        conv.run(Input::concat(&[part([1, 2, 3, 1]); 2]).unwrap()),
        "channel count is 2, but must be 1",
    );
}

#[test]
fn one_dimension_is_a_height_of_one() {
    let layer = Conv2d::builder_1d(4, 6, 10).stride(2).dilation(3).groups(2);
    let flat = Case {
        groups: 2,
        stride: [1, 2],
        dilation: [1, 3],
        ..Case::dense([2, 1, 19, 6], [1, 4], 10)
    };
    let pads = Padding::Explicit([0, 5, 0, -1]);
    for (layer, case) in [
        (
            layer.padding(5, -1).pad_mode(PadMode::Reflect),
            Case { padding: pads, pad_mode: PadMode::Reflect, ..flat },
        ),
        (layer.same_padding().pad_value(2.0), Case { pad_value: 2.0, ..flat.same() }),
        (layer.transposed(1), Case { transposed: Some([0, 1]), ..flat }),
    ] {
        let data = Data { bias: Some(noise(10, 8)), ..case.data() };
        let conv = layer.plan(Weights::hwio(&data.weights), data.bias.as_deref()).unwrap();
        let planes = to_planes(&data.input, case.input);
        for input in [
            Input::from(Tensor::nwc(&data.input, [2, 19, 6]).unwrap()),
            Nchw::ncw(&planes, [2, 6, 19]).unwrap().into(),
        ] {
            assert_same_bits(conv.run(input).unwrap().data(), case.reference(&data).data(), &case);
        }
    }
}
