//! Validates int8 parameters, and bounds the sums that they can make.

use super::layout::Line;
use super::{Conv2dBuilder, Filter};
use crate::error::has_length;
use crate::geometry::{PhaseTaps, taps};
use crate::quantization::of_channel;
use crate::{
    Activation, ByteElement, Element, Error, IntegerElement, Quantization, Result, Weights,
};

/// The channels that are measured together, so that any layout of weights is read in whole cache
/// lines.
const TOGETHER: usize = 64;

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
        for group in 0..layer.groups {
            for first in (0..checked.group_outputs).step_by(TOGETHER) {
                checked.measure(layer, [group, first], inputs)?;
            }
        }
        Ok(checked)
    }

    /// Takes in the weights of some outputs of a group, for inputs in the given range.
    #[inline(never)]
    fn measure(
        &mut self,
        layer: &Conv2dBuilder,
        [group, first]: [usize; 2],
        inputs: [i64; 2],
    ) -> Result<()> {
        let count = TOGETHER.min(self.group_outputs - first);
        let (mut weights, mut sums) = ([0; TOGETHER], [[0; 2]; TOGETHER]);
        let (weights, sums) = (&mut weights[..count], &mut sums[..count]);
        for input in 0..layer.inputs / layer.groups {
            for tap in taps(layer.window.kernel) {
                self.read(Line { tap, group, input }, first, weights);
                self.extent.fits_bytes &=
                    weights.iter().fold(true, |fits, &weight| fits & i8::try_from(weight).is_ok());
                for ([positive, negative], &weight) in sums.iter_mut().zip(&*weights) {
                    *positive += i64::from(weight.max(0));
                    *negative += i64::from(weight.min(0));
                }
            }
        }
        let mut channels = (group * self.group_outputs + first..).zip(sums);
        channels.try_for_each(|(channel, sums)| self.bound(channel, *sums, inputs))
    }

    /// Takes in a channel whose weights of either sign add up to these.
    fn bound(
        &mut self,
        channel: usize,
        [positive, negative]: [i64; 2],
        [lowest, highest]: [i64; 2],
    ) -> Result<()> {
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

    /// Fills `target` with a line's weights, less their zero points, from output `first` on.
    #[inline]
    pub(super) fn read(&self, Line { tap, group, input }: Line, first: usize, target: &mut [i16]) {
        for (value, output) in target.iter_mut().zip(first..) {
            *value = self.filter.weight(tap, group, input, output).into() as i16;
        }
        match *self.zero_points {
            [zero_point] => target.iter_mut().for_each(|value| *value -= zero_point as i16),
            ref all => {
                let pairs = target.iter_mut().zip(&all[group * self.group_outputs + first..]);
                pairs.for_each(|(value, &zero_point)| *value -= zero_point as i16);
            }
        }
    }
}

/// Checks a quantization against its layer, and refuses the options that only floats can have.
pub(super) fn check_quantization<In: Element, W: Element, Out: Element>(
    layer: &Conv2dBuilder,
    quantization: &Quantization<'_>,
) -> Result<()> {
    quantization.validate::<In, W, Out>(layer.outputs)?;
    check_options(layer, quantization)
}

fn check_options(layer: &Conv2dBuilder, quantization: &Quantization<'_>) -> Result<()> {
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
