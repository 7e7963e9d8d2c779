//! Any bytes of the right length unpack, pack back to themselves, and plan as their weights do.

use bytemuck::Zeroable;
use isolane::pack::{self, DepthwiseLayout};
use isolane::{
    Backend, ByteElement, Conv2d, Conv2dBuilder, Quantization, Result, Tensor, TensorBuf, Weights,
    f16, reference,
};

use crate::description::{Description, kernel};
use crate::draw::{Draw, product_within};
use crate::run::{MOST_ELEMENTS, assert_gives, tensor};
use crate::values::Value;

/// The bytes at the start that make the choices. The rest are the parameters.
pub(crate) const CHOICES: usize = 48;

pub fn check(bytes: &[u8]) {
    let (choices, packed) = bytes.split_at(CHOICES.min(bytes.len()));
    let draw = &mut Draw(choices);
    match draw.below(4) {
        0 => of_type::<f32>(draw, packed),
        1 => of_type::<f16>(draw, packed),
        2 => of_type::<u8>(draw, packed),
        _ => of_type::<i8>(draw, packed),
    };
}

/// A type of weight, and the layer that is made of it.
trait Weight: pack::Element {
    type In: Value;
    type Out: Value;

    fn plan(layer: &Conv2dBuilder, packed: &[u8]) -> Result<Conv2d<Self::In, Self::Out>>;

    fn reference(
        layer: &Conv2dBuilder,
        parameters: (Weights<'_, Self>, &[Self::Bias]),
        input: Tensor<'_, Self::In>,
    ) -> Result<TensorBuf<Self::Out>>;
}

impl Weight for f32 {
    type In = Self;
    type Out = Self;

    fn plan(layer: &Conv2dBuilder, packed: &[u8]) -> Result<Conv2d> {
        layer.plan_packed(packed)
    }

    fn reference(
        layer: &Conv2dBuilder,
        (weights, bias): (Weights<'_>, &[Self]),
        input: Tensor<'_>,
    ) -> Result<TensorBuf> {
        reference::conv2d(layer, weights, Some(bias), input, None)
    }
}

impl Weight for f16 {
    type In = Self;
    type Out = Self;

    fn plan(layer: &Conv2dBuilder, packed: &[u8]) -> Result<Conv2d<Self>> {
        layer.plan_packed_f16(packed)
    }

    fn reference(
        layer: &Conv2dBuilder,
        (weights, bias): (Weights<'_, Self>, &[Self]),
        input: Tensor<'_, Self>,
    ) -> Result<TensorBuf<Self>> {
        let bias: Vec<_> = bias.iter().map(|bias| bias.to_f32()).collect();
        reference::conv2d_f16(layer, weights, Some(&bias), input, None)
    }
}

trait Byte: ByteElement + pack::Element<Bias = i32> {}

impl Byte for u8 {}
impl Byte for i8 {}

impl<W: Byte> Weight for W {
    type In = u8;
    type Out = i32;

    fn plan(layer: &Conv2dBuilder, packed: &[u8]) -> Result<Conv2d<u8, i32>> {
        layer.plan_packed_int8::<_, _, W>(packed, &Quantization::unscaled())
    }

    fn reference(
        layer: &Conv2dBuilder,
        (weights, bias): (Weights<'_, W>, &[i32]),
        input: Tensor<'_, u8>,
    ) -> Result<TensorBuf<i32>> {
        reference::conv2d_int8(layer, weights, Some(bias), &Quantization::unscaled(), input, None)
    }
}

fn of_type<W: Weight>(draw: &mut Draw<'_>, bytes: &[u8]) -> Option<()> {
    let (kernel, groups) = (kernel(draw), draw.size(72));
    let channels = groups.wrapping_mul(draw.pick(&[1, 1, 1, 2]));
    let layer = Description::new(kernel, groups, groups, channels).builder;
    let layout = DepthwiseLayout::<W>::new(kernel, channels).ok();
    let len = layout.map(|layout| layout.packed_len());
    assert!(len == Some(bytes.len()) || W::plan(&layer, bytes).is_err());

    // Repeating the bytes gives them the right length, which the fuzzer would rarely hit.
    let (layout, len) = layout.zip(len.filter(|&len| len <= MOST_ELEMENTS))?;
    let packed: Vec<_> = bytes.iter().copied().cycle().chain([0].repeat(len)).take(len).collect();
    let (weights, bias) = round_trip(layout, &packed, kernel[0] * kernel[1] * channels, channels)?;
    if draw.one_in(2) {
        let strides = [draw.size(240).wrapping_mul(draw.size(8)), draw.size(240)];
        let reach = |axis: usize| strides[axis].saturating_mul(kernel[axis] - 1);
        let span = reach(0).saturating_add(reach(1)).saturating_add(channels);
        let strided = layout.strides(strides[0], strides[1]);
        round_trip(strided, &packed, span.min(MOST_ELEMENTS), channels);
    }

    let shape = [1, kernel[0] + draw.below(3), kernel[1] + draw.below(6), groups];
    product_within(&[shape[1], shape[2], weights.len()], 1 << 22)?;
    let input = tensor(draw, shape)?;
    let layer = layer.backend(draw.backend());
    let expected = W::reference(&layer, (Weights::hwio(&weights), &bias), input.view());
    match (W::plan(&layer, &packed), expected) {
        (Ok(plan), Ok(expected)) => assert_gives(draw, &plan, (&input, None), &expected, &layer),
        (plan, expected) => assert_eq!(plan.is_err(), expected.is_err(), "{layer:?}"),
    }
    Some(())
}

/// The weights and biases in `packed`, if they can be unpacked into arrays of these lengths.
fn round_trip<W: Weight>(
    layout: DepthwiseLayout<W>,
    packed: &[u8],
    len: usize,
    channels: usize,
) -> Option<(Vec<W>, Vec<W::Bias>)> {
    let (mut weights, mut bias) = (vec![W::zeroed(); len], vec![Zeroable::zeroed(); channels]);
    let unpacked = layout.unpack(packed, &mut weights, &mut bias);
    // Strides that overlap can be packed from, though not unpacked into.
    for backend in Backend::variants() {
        let again = layout.backend(backend).pack(&weights, Some(&bias));
        assert!(unpacked.is_err() || again.is_ok_and(|again| again == packed), "{backend:?}");
    }
    unpacked.ok().map(|()| (weights, bias))
}
