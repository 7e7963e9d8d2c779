//! Picks the weights of one 2-D layer from those of a 3-D one.

use isolane_kernels::ElementType;

use super::Plan;
use crate::base::memory::filled;
use crate::ops::conv::layer::{Conv2dBuilder, Conv3dBuilder, StackedTaps};
use crate::ops::conv::plan::AnyConv2d;
use crate::tensor::geometry::{PhaseTaps, taps};
use crate::weights::{AnyWeights, Filter};
use crate::{Element, Result, Weights, f16};

/// Has `plan` plan a phase of a valid layer, which has these weights.
pub(super) fn plan_phase(
    whole: &Conv3dBuilder,
    (layer, stacked): (Conv2dBuilder, StackedTaps),
    weights: AnyWeights<'_>,
    plan: Plan<'_>,
) -> Result<AnyConv2d> {
    let shape = whole.of_one_window().filter_shape();
    if layer.filter_shape() == shape {
        return plan(&layer, weights);
    }
    let filter = Filter::new(weights, shape, layer.transposed);
    let phase = Phase { layer, stacked, filter, height: whole.plane.window.kernel[0] };
    match weights.element {
        ElementType::F32 | ElementType::I32 => phase.plan::<f32>(plan),
        ElementType::F16 | ElementType::I16 => phase.plan::<f16>(plan),
        ElementType::U8 => phase.plan::<u8>(plan),
        ElementType::I8 => phase.plan::<i8>(plan),
    }
}

struct Phase<'a> {
    layer: Conv2dBuilder,
    stacked: StackedTaps,
    /// That of the 3-D layer, with `height` rows for each slice.
    filter: Filter<'a>,
    height: usize,
}

impl Phase<'_> {
    fn plan<W: Element>(&self, plan: Plan<'_>) -> Result<AnyConv2d> {
        let Self { layer, stacked: StackedTaps { taps: [deep, down], are_rows }, filter, height } =
            *self;
        let (shape, name) = (layer.filter_shape(), "the weights");
        let across = PhaseTaps { first: 0, step: 1, count: shape.kernel[1], dilation: 1 };
        let mut picked = filled(name, W::default(), layer.validate()?)?;
        let mut words = filled(name, 0, down.count * across.count * shape.widest_fan())?;
        // Only says where each weight goes.
        let places = Filter::new(Weights::<W>::hwio(&[]).into(), shape, layer.transposed);

        for slice in 0..deep.count {
            let first = (deep.first + slice * deep.step) * height + down.first;
            let part = filter.phase([PhaseTaps { first, ..down }, across]);
            let [top, first_input] =
                if are_rows { [slice * down.count, 0] } else { [0, slice * part.shape.inputs] };
            let mut reader = part.reader();
            for fan in part.shape.fans() {
                reader.read(&fan, &mut words);
                let rows = words.chunks_exact(fan.outputs.len());
                for ([ky, kx], row) in taps(part.shape.kernel).zip(rows) {
                    let input = first_input + fan.input;
                    let place = places.index([top + ky, kx], fan.group, input, fan.outputs.start);
                    for (weight, &word) in picked[place..].iter_mut().zip(row) {
                        *weight = W::from_low_bits(word);
                    }
                }
            }
        }
        plan(&layer, Weights::hwio(&picked).into())
    }
}
