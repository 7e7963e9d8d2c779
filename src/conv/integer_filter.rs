//! Validates int8 parameters, and bounds the sums that they can make.

use super::{Conv2dBuilder, Filter};
use crate::error::has_length;
use crate::geometry::{PhaseTaps, taps};
use crate::quantization::of_channel;
use crate::{
    Activation, ByteElement, Element, Error, IntegerElement, Quantization, Result, Weights,
};

/// What decides which methods are exact for a filter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    /// The largest magnitude that any channel's products can add up to.
    pub(crate) reach: u64,
    /// Whether every weight, less its zero point, fits in `i8`.
    pub(crate) fits_bytes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct IntegerFilter<'a, W> {
    filter: Filter<'a, W>,
    zero_points: &'a [i32],
    bias: Option<&'a [i32]>,
    group_outputs: usize,
    pub(super) extent: Extent,
    /// The reach, starting from each channel's bias.
    pub(super) reach_with_bias: u64,
}

impl<'a, W: ByteElement> IntegerFilter<'a, W> {
    /// Checks a layer, and int8 parameters against it.
    pub(crate) fn new<In: ByteElement, Out: IntegerElement>(
        layer: &Conv2dBuilder,
        weights: Weights<'a, W>,
        bias: Option<&'a [i32]>,
        quantization: &Quantization<'a>,
    ) -> Result<Self> {
        Self::checked::<In, W, Out>(layer, weights, bias, quantization)
    }
}

impl<'a> IntegerFilter<'a, i16> {
    /// The same for weights whose zero points have been taken off, and so are 0 in `quantization`.
    pub(super) fn of_centered<In: Element, Out: Element>(
        layer: &Conv2dBuilder,
        weights: Weights<'a, i16>,
        bias: &'a [i32],
        quantization: &Quantization<'a>,
    ) -> Result<Self> {
        Self::checked::<In, i8, Out>(layer, weights, Some(bias), quantization)
    }
}

impl<'a, W: Copy + Into<i32>> IntegerFilter<'a, W> {
    /// The weights' zero points must fit in `Zero`.
    fn checked<In: Element, Zero: Element, Out: Element>(
        layer: &Conv2dBuilder,
        weights: Weights<'a, W>,
        bias: Option<&'a [i32]>,
        quantization: &Quantization<'a>,
    ) -> Result<Self> {
        let mut checked = Self {
            filter: layer.filter(weights)?,
            zero_points: quantization.weight_zero_points,
            bias,
            group_outputs: layer.outputs / layer.groups,
            extent: Extent { reach: 0, fits_bytes: true },
            reach_with_bias: 0,
        };
        has_length("the bias", bias.map_or(layer.outputs, <[i32]>::len), layer.outputs)?;
        check_quantization::<In, Zero, Out>(layer, quantization)?;
        let inputs = In::RANGE.map(|input| i64::from(input - quantization.input_zero_point));
        (0..layer.outputs).try_for_each(|channel| checked.measure(layer, channel, inputs))?;
        Ok(checked)
    }

    /// Takes in a channel's weights, for inputs that lie between `lowest` and `highest`.
    fn measure(
        &mut self,
        layer: &Conv2dBuilder,
        channel: usize,
        [lowest, highest]: [i64; 2],
    ) -> Result<()> {
        let (mut positive, mut negative, mut fits) = (0, 0, true);
        self.of_output(layer, channel).for_each(|weight| {
            fits &= i8::try_from(weight).is_ok();
            positive += i64::from(weight.max(0));
            negative += i64::from(weight.min(0));
        });
        self.extent.fits_bytes &= fits;
        let bias = i64::from(self.bias(channel));
        for sum in [lowest * positive + highest * negative, highest * positive + lowest * negative]
        {
            if i32::try_from(bias + sum).is_err() {
                return Err(Error::SumOverflow { channel, got: bias + sum });
            }
            self.extent.reach = self.extent.reach.max(sum.unsigned_abs());
            self.reach_with_bias = self.reach_with_bias.max((bias + sum).unsigned_abs());
        }
        Ok(())
    }

    /// The filter that just these taps make.
    pub(super) fn phase(self, taps: [PhaseTaps; 2]) -> Self {
        Self { filter: self.filter.phase(taps), ..self }
    }

    /// A weight less its zero point.
    #[inline]
    pub(crate) fn weight(&self, tap: [usize; 2], group: usize, input: usize, output: usize) -> i32 {
        let zero_point = of_channel(self.zero_points, group * self.group_outputs + output);
        self.filter.weight(tap, group, input, output).into() - zero_point
    }

    pub(crate) fn bias(&self, channel: usize) -> i32 {
        self.bias.map_or(0, |bias| bias[channel])
    }

    /// All the weights of an output channel.
    pub(super) fn of_output(
        &self,
        layer: &Conv2dBuilder,
        channel: usize,
    ) -> impl Iterator<Item = i32> {
        let (group, output) = (channel / self.group_outputs, channel % self.group_outputs);
        let inputs = 0..layer.inputs / layer.groups;
        let of_tap =
            move |tap| inputs.clone().map(move |input| self.weight(tap, group, input, output));
        taps(layer.window.kernel).flat_map(of_tap)
    }
}

/// Checks a quantization against its layer, and refuses the options that only a float layer can have.
pub(super) fn check_quantization<In: Element, W: Element, Out: Element>(
    layer: &Conv2dBuilder,
    quantization: &Quantization<'_>,
) -> Result<()> {
    quantization.validate::<In, W, Out>(layer.outputs)?;
    if layer.activation != Activation::None {
        let needed = "None for int8, which has `Quantization::clamp` and `activation`";
        return Err(Error::unsupported(
            "the activation",
            format!("{:?}", layer.activation),
            needed,
        ));
    }
    if layer.pad_value != 0.0 {
        let needed = "0 for int8, which has `Quantization::pad_value`";
        return Err(Error::unsupported("the float padding value", layer.pad_value, needed));
    }
    if layer.transposed && quantization.padding() != quantization.input_zero_point {
        let needed = "the input's zero point in a transposed layer";
        return Err(Error::unsupported("the padding value", quantization.padding(), needed));
    }
    Ok(())
}
