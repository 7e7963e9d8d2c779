//! Makes a plan from the parts of a saved one.
//!
//! | the saved weights | are |
//! |---|---|
//! | packed as the back end wants them | copied, and checked if there are gaps or repeats |
//! | float, in another packing | moved, since Winograd's have no way back |
//! | int8, in another packing | unpacked and planned again, since the method may differ too |
//! | int8, and depthwise or beside a vast bias | likewise, since that needs each channel's own bounds |
//! | of an int16 layer | likewise |

use bytemuck::{cast_slice, cast_slice_mut};
use isolane_kernels::ElementType;

use super::parameters::{IntegerParameters, Parameters};
use super::{AnyConv2d, float, int8, int16};
use crate::base::error::damaged;
use crate::base::memory::{collect, filled};
use crate::ops::conv::layer::Conv2dBuilder;
use crate::tensor::geometry::taps;
use crate::weights::{Filter, PackedWeights, Packing, StoredWeights};
use crate::{Backend, Result, Weights};

/// The weights of a saved phase, whose packing is valid for it.
pub(crate) struct SavedPhase<'a> {
    pub(crate) packing: Packing,
    /// Little-endian, as are the sums.
    pub(crate) weights: &'a [u8],
    /// Each channel's weights added up, if they are bytes.
    pub(crate) sums: &'a [[u8; 4]],
}

impl SavedPhase<'_> {
    fn stored(&self) -> StoredWeights<'_> {
        StoredWeights { packing: &self.packing, bytes: self.weights, are_saved: true }
    }

    fn pack(&self, packing: Packing) -> Result<PackedWeights> {
        PackedWeights::restore(packing, self.stored(), self.sums)
    }
}

impl AnyConv2d {
    /// `layer` is valid, and the phases are all of its own, with weights that suit the types.
    pub(crate) fn restore(
        (layer, backend): (&Conv2dBuilder, Backend),
        types: [ElementType; 2],
        Parameters { biases, integer, .. }: Parameters,
        saved: &[SavedPhase<'_>],
    ) -> Result<Self> {
        let layer = (&layer.backend(backend), backend);
        let plan = match integer {
            Some(integer) if types[0] == ElementType::I16 => {
                let (weights, biases) =
                    (unpack_integers(layer.0, saved)?, int16::biases_of(&biases)?);
                let parameters = (Weights::hwio(&weights).into(), Some(&*biases));
                int16::plan(layer.0, parameters, &integer.quantization())?
            }
            Some(integer) => restore_int8(layer, types, (biases, integer), saved)?,
            None => {
                let types = (types[0], saved[0].packing.form.format);
                float::plan(layer, types, biases, &mut |phase, _, packing| {
                    saved[phase].pack(packing)
                })?
            }
        };
        let repacked = plan.weights().zip(saved).any(|(own, saved)| own.packing != saved.packing);
        Ok(Self { repacked, ..plan })
    }
}

fn restore_int8(
    (layer, backend): (&Conv2dBuilder, Backend),
    types @ [input, output]: [ElementType; 2],
    (biases, integer): (Vec<f32>, IntegerParameters),
    saved: &[SavedPhase<'_>],
) -> Result<AnyConv2d> {
    let (quantization, reach, whole) =
        (integer.quantization(), integer.reach, cast_slice::<f32, i32>(&biases));
    layer.check_quantization([input, ElementType::I8, output], &quantization)?;
    let code = input.code(quantization.input_zero_point);
    let methods =
        || layer.phases().map(|phase| int8::method(phase, backend, reach, code)).zip(saved);

    let can_saturate =
        |bias: &i32| i32::try_from(reach.sum.saturating_add(bias.unsigned_abs().into())).is_err();
    let mut is_taken_over = !int8::sums_in_f32(layer, reach) && !whole.iter().any(can_saturate);
    for (method, saved) in methods() {
        is_taken_over = is_taken_over && method.packing(backend)? == saved.packing;
    }
    if !is_taken_over {
        let weights = unpack_integers(layer, saved)?;
        return int8::plan(
            layer,
            types,
            (Weights::hwio(&weights).into(), Some(whole)),
            &quantization,
        );
    }
    let phases = methods().map(|(method, saved)| {
        let weights = saved.pack(method.packing(backend)?)?;
        Ok((method, weights))
    });
    let phases = collect("the list of phases", phases)?;
    int8::assemble((layer, backend), types, (biases, None, integer), phases)
}

/// The HWIO weights, less their zero points.
fn unpack_integers(layer: &Conv2dBuilder, saved: &[SavedPhase<'_>]) -> Result<Vec<i32>> {
    let mut weights = filled("the weights", 0_i32, layer.validate()?)?;
    // Only says where each weight goes.
    let places =
        Filter::new(Weights::<i32>::hwio(&[]).into(), layer.filter_shape(), layer.transposed);
    for ((_, phase), saved) in layer.phases().zip(saved) {
        let (places, words) = (places.phase(phase), cast_slice_mut::<i32, u32>(&mut weights));
        saved.stored().for_each_fan(&mut |fan, source| {
            for (tap, row) in taps(places.shape.kernel).zip(source.chunks_exact(fan.outputs.len()))
            {
                let first = places.index(tap, fan.group, fan.input, fan.outputs.start);
                words[first..][..row.len()].copy_from_slice(row);
            }
        })?;
    }
    match weights.iter().map(|weight| weight.unsigned_abs()).max() {
        Some(got @ 256..) => Err(damaged("the magnitude of a weight", got, "at most 255")),
        _ => Ok(weights),
    }
}
