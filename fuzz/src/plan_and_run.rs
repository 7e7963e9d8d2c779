//! Any layer, block or pool either equals the reference on every back end, or is refused by both.

use isolane::{Backend, Block, Conv2d, Pool2d, Result, TensorBuf, reference};

use crate::arithmetic::{Layer, for_any_types};
use crate::description::{Description, window};
use crate::draw::{Draw, product_within};
use crate::run::{MOST_ELEMENTS, MockPool, assert_gives, image, tensor};
use crate::values::{Value, assert_same};

/// The multiply-adds that one reference may take: enough for several threads to share.
const MOST_WORK: usize = 1 << 20;

pub fn check(bytes: &[u8]) {
    let draw = &mut Draw(bytes);
    match draw.below(32) {
        29 => pool::<f32>(draw),
        30 => pool::<isolane::f16>(draw),
        31 => pool::<i8>(draw),
        _ => for_any_types!(draw, conv, block),
    };
}

/// The fastest back end, and one of the others, which are slow.
fn backends(draw: &mut Draw<'_>) -> impl Iterator<Item = Backend> + use<> {
    let other = draw.backend();
    [Backend::fastest()].into_iter().chain((other != Backend::fastest()).then_some(other))
}

fn is_affordable(description: &Description, output: [usize; 4]) -> bool {
    product_within(&output, MOST_ELEMENTS)
        .is_some_and(|len| len.saturating_mul(description.products()) <= MOST_WORK)
}

fn conv<L: Layer>(draw: &mut Draw<'_>) -> Option<()> {
    let description = Description::any(draw);
    let layer = L::new(draw, &description);
    let plans: Result<Vec<_>> = backends(draw).map(|backend| layer.plan(backend)).collect();
    let input = image::<L::In>(draw, description.inputs)?;
    let placed = plans.and_then(|plans| Ok((plans[0].output_shape(input.shape())?, plans)));
    let (shape, plans) = match placed {
        Ok((shape, plans)) => is_affordable(&description, shape).then_some((shape, plans))?,
        Err(error) => {
            assert!(layer.reference(input.view(), None).is_err(), "{error}: {layer:?}");
            return None;
        }
    };
    let residual = if draw.one_in(3) { tensor(draw, shape) } else { None };
    let expected = layer.reference(input.view(), residual.as_ref().map(TensorBuf::view));
    assert!(expected.is_ok() || residual.is_some(), "{expected:?}: {layer:?}");
    let expected = expected.ok()?;
    for plan in plans {
        let what = &(plan.backend(), plan.kernel_name(), &layer);
        assert_gives(draw, &plan, (&input, residual.as_ref()), &expected, what);
    }
    Some(())
}

/// The block that `layers` make.
pub(crate) fn fused<T: Value>(
    layers: &[impl Layer<In = T, Out = T>],
    backend: Backend,
) -> Result<Block<T>> {
    let plan = |index: usize| -> Result<Conv2d<T>> { layers[index].plan(backend) };
    match layers.len() {
        2 => Block::separable(plan(0)?, plan(1)?),
        _ => Block::inverted(plan(0)?, plan(1)?, plan(2)?),
    }
}

fn block<T: Value, L: Layer<In = T, Out = T>>(draw: &mut Draw<'_>) -> Option<()> {
    let descriptions = Description::block(draw);
    let layers: Vec<_> = descriptions.iter().map(|each| L::new(draw, each)).collect();
    let blocks: Result<Vec<_>> = backends(draw).map(|backend| fused(&layers, backend)).collect();
    let (blocks, input) = (blocks.ok()?, image::<T>(draw, descriptions[0].inputs)?);
    let shape = blocks[0].output_shape(input.shape()).ok()?;
    let residual = if draw.one_in(3) { tensor(draw, shape) } else { None };

    let mut expected = input.clone();
    for (index, conv) in blocks[0].layers().enumerate() {
        let shape = conv.output_shape(expected.shape()).unwrap();
        is_affordable(&descriptions[index], shape).then_some(())?;
        let residual = residual.as_ref().filter(|_| index + 1 == layers.len());
        expected = layers[index].reference(expected.view(), residual.map(TensorBuf::view)).ok()?;
    }
    for block in blocks {
        let what = &(block.layers().next().map(Conv2d::backend), &layers);
        assert_gives(draw, &block, (&input, residual.as_ref()), &expected, what);
    }
    Some(())
}

fn pool<T: Value>(draw: &mut Draw<'_>) -> Option<()> {
    let pool = match draw.below(4) {
        0 => Pool2d::max(window(draw)),
        1 => Pool2d::average(window(draw)),
        2 => Pool2d::average_with_padding(window(draw)),
        _ => Pool2d::global_average(),
    };
    let zero_point = if size_of::<T>() == 1 { draw.byte().cast_signed().into() } else { 0 };
    let (pool, channels) = (pool.zero_point(zero_point), draw.size(72));
    let input = image::<T>(draw, channels)?;
    let shape = pool.output_shape(input.shape()).ok()?;
    let mut output = tensor::<T>(draw, shape)?;
    let most_inputs = input.shape()[1] * input.shape()[2];
    product_within(&[output.data().len(), most_inputs], 8 * MOST_WORK)?;
    let (expected, threads) =
        (reference::pool2d(&pool, input.view()).unwrap(), MockPool::new(draw));
    for backend in backends(draw) {
        let context = &mut isolane::Context::new().threads(&threads);
        pool.backend(backend).run_into(input.view(), output.view_mut(), context).unwrap();
        assert_same(output.data(), expected.data(), &(backend, pool, input.shape()));
    }
    Some(())
}
