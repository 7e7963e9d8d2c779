//! Convolutions of bytes.

use std::sync::Arc;

use isolane::{
    ByteElement, Conv2d, Conv2dBuilder, Conv3d, DynamicConv2d, IntegerElement, Quantization,
};
use serde::{Deserialize, Serialize};

use super::conv::run_once;
use super::window::{tensor, tensor_mut};
use super::{Conv, Described, Host, Layer, Outline, Place, Primitive, exactly, same};
use crate::array::{Operand, Target};
use crate::error::ensure;
use crate::{Element, Result, Type};

/// The exact sums of bytes, as `i32`. The inputs are the array, the weights, an `i32` bias, and the zero
/// points of the first two.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct IntegerConv(pub(crate) Conv);

/// An [`IntegerConv`] of `u8` without a bias, whose weights are packed and whose sums become f32. It has
/// the same inputs.
#[derive(Clone, Debug)]
pub(crate) struct DynamicLayer {
    conv: IntegerConv,
    plan: Arc<DynamicConv2d>,
}

impl IntegerConv {
    /// Packs the last four of its inputs for `layer`, which describes it. `quantization` lacks only their
    /// zero points.
    pub(crate) fn plan(
        &self,
        layer: &Described,
        operands: [&Operand<'_>; 4],
        (quantization, output): (Quantization<'_>, Type),
        host: &mut Host<'_, '_>,
    ) -> Result<Layer> {
        let plan = match (operands[2].element, output) {
            (Type::U8, Type::U8) => Self::plan_as::<u8, u8>,
            (Type::U8, Type::I8) => Self::plan_as::<u8, i8>,
            (Type::U8, _) => Self::plan_as::<u8, i32>,
            (_, Type::U8) => Self::plan_as::<i8, u8>,
            (_, Type::I8) => Self::plan_as::<i8, i8>,
            _ => Self::plan_as::<i8, i32>,
        };
        plan(self, layer, operands, quantization, host)
    }

    fn plan_as<In: ByteElement + Element, Out: IntegerElement + Element>(
        &self,
        &Described { plane: layer, depth }: &Described,
        [weights, bias, input_zero, weight_zeros]: [&Operand<'_>; 4],
        quantization: Quantization<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<Layer> {
        let ([first, second, third, _], engine, conv) =
            (&mut *host.spare, &mut host.engine, &self.0);
        let bias = Some(conv.per_channel([weights, bias], engine, first)?);
        let quantization = quantization
            .input_zero_point(input_zero.scalar()?.integer() as i32)
            .weight_zero_points(conv.per_channel([weights, weight_zeros], engine, second)?);
        if let Some(layer) = depth.map(|depth| layer.with_depth(depth)) {
            let plan: Conv3d<In, Out> = match weights.element {
                Type::U8 => layer.plan_int8(
                    conv.weights::<u8>(weights, engine, third)?,
                    bias,
                    &quantization,
                ),
                _ => layer.plan_int8(
                    conv.weights::<i8>(weights, engine, third)?,
                    bias,
                    &quantization,
                ),
            }?;
            return Ok(plan.into());
        }
        let plan: Conv2d<In, Out> = match weights.element {
            Type::U8 => {
                layer.plan_int8(conv.weights::<u8>(weights, engine, third)?, bias, &quantization)
            }
            _ => layer.plan_int8(conv.weights::<i8>(weights, engine, third)?, bias, &quantization),
        }?;
        Ok(Layer::new(plan, conv.window.axes))
    }

    /// Packs the weights alone, with their zero points.
    pub(crate) fn plan_dynamic(
        &self,
        layer: &Conv2dBuilder,
        [weights, zeros]: [&Operand<'_>; 2],
        host: &mut Host<'_, '_>,
    ) -> Result<DynamicLayer> {
        let ([first, second, ..], engine, conv) = (&mut *host.spare, &mut host.engine, &self.0);
        let levels = (&[1.0][..], conv.per_channel([weights, zeros], engine, first)?);
        let plan = match weights.element {
            Type::U8 => {
                layer.plan_dynamic(conv.weights::<u8>(weights, engine, second)?, levels, None)
            }
            _ => layer.plan_dynamic(conv.weights::<i8>(weights, engine, second)?, levels, None),
        }?;
        Ok(DynamicLayer { conv: *self, plan: Arc::new(plan) })
    }
}

impl Primitive for IntegerConv {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [input, weights, bias, input_zero, weight_zeros] = exactly(inputs)?;
        let are_bytes =
            same(&[input, input_zero])?.is_byte() && same(&[weights, weight_zeros])?.is_byte();
        ensure!(are_bytes, Unsupported, "it takes u8 or i8, not {input} and {weights}");
        same(&[bias, Type::I32])
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        self.0.result_rank(inputs[0])
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        self.0.sums(inputs[0].shape(), inputs[1].shape()).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (layer, operands) =
            (self.0.describe_for(inputs, &host.engine)?, [1, 2, 3, 4].map(|at| &inputs[at]));
        let layer = self.plan(&layer, operands, (Quantization::unscaled(), Type::I32), host)?;
        run_once(&layer, &inputs[..1], output, host)
    }
}

impl Primitive for DynamicLayer {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        self.conv.result_type(inputs).map(|_| Type::F32)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        self.conv.rank(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        self.conv.place(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (axes, zero_point) = (self.conv.0.window.axes, inputs[3].scalar()?.integer() as i32);
        let input = tensor((&inputs[0], axes), &mut host.engine, &mut host.spare[0])?;
        Ok(self.plan.run_into(
            input,
            (1.0, zero_point),
            tensor_mut(output, axes)?,
            host.engine.context,
        )?)
    }
}
