//! Any bytes with a correct length and checksum are refused, or are a plan that runs.

use isolane::{Backend, Block, Conv2d, Result, TensorBuf, f16};

use crate::arithmetic::{Layer, for_any_types};
use crate::description::Description;
use crate::draw::{Draw, product_within};
use crate::plan_and_run::fused;
use crate::run::{MOST_ELEMENTS, Plan, assert_gives, tensor};
use crate::values::Value;

/// The bytes at the start that make the choices. The rest are the plan, without its checksum.
const CHOICES: usize = 16;

/// Where a plan records its length.
const LENGTH: std::ops::Range<usize> = 12..20;

pub fn check(bytes: &[u8]) {
    let (choices, body) = bytes.split_at(CHOICES.min(bytes.len()));
    let (draw, mut saved) = (&mut Draw(choices), body.to_vec());
    if let Some(length) = saved.get_mut(LENGTH) {
        length.copy_from_slice(&(body.len() as u64 + 4).to_le_bytes());
    }
    saved.extend(crc32fast::hash(&saved).to_le_bytes());

    let backend = draw.backend();
    macro_rules! load_as {
        ($($type:ty),+) => {$(
            if let Ok(plan) = <$type>::load_on(&saved, backend) {
                <$type>::load(&plan.save().unwrap()).unwrap();
                run(draw, &plan, saved.len());
            }
        )+};
    }
    load_as!(Conv2d<f32>, Conv2d<f16>, Conv2d<u8>, Conv2d<i8>, Conv2d<i8, u8>, Conv2d<u8, i32>);
    load_as!(Block<f32>, Block<f16>, Block<u8>, Block<i8>);
}

/// There is no reference for a forged plan, but its result must not depend on how it is run.
fn run<In: Value, Out: Value>(
    draw: &mut Draw<'_>,
    plan: &dyn Plan<In, Out>,
    saved_len: usize,
) -> Option<()> {
    let [height, width] = [draw.size(14), draw.size(20)];
    let mut shapes = (1..=256).map(|channels| [1, height, width, channels]);
    let (input, shape) = shapes.find_map(|input| Some((input, plan.output_shape(input).ok()?)))?;
    product_within(&shape, MOST_ELEMENTS)?;
    product_within(&[shape[1], shape[2], saved_len], 1 << 22)?;
    let (input, mut output) = (tensor(draw, input)?, TensorBuf::zeros(shape).unwrap());
    let operands = ((&input).into(), None, (&mut output).into());
    plan.execute(operands, &mut isolane::Context::new()).unwrap();
    assert_gives(draw, plan, (&input, None), &output, &"a loaded plan");
    Some(())
}

/// The input for the plan that `choices` describe, if that is valid.
pub(crate) fn seed(choices: &[u8]) -> Option<Vec<u8>> {
    fn conv<L: Layer>(draw: &mut Draw<'_>) -> Result<Vec<u8>> {
        let description = Description::any(draw);
        L::new(draw, &description).plan(draw.backend())?.save()
    }

    fn block<T: Value, L: Layer<In = T, Out = T>>(draw: &mut Draw<'_>) -> Result<Vec<u8>> {
        let layers: Vec<_> = Description::block(draw).iter().map(|one| L::new(draw, one)).collect();
        fused(&layers, Backend::fastest())?.save()
    }

    let draw = &mut Draw(choices);
    let saved = for_any_types!(draw, conv, block).ok()?;
    Some([&[0, 7, 7][..], &[0; CHOICES - 3], &saved[..saved.len() - 4]].concat())
}
