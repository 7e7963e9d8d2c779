//! An int8 layer whose input's scale and zero point come with each run.
//!
//! It is planned for a zero point of 0. What another changes in a sum depends only on which taps lie
//! inside the image, so a run takes it off while the sums are in the cache.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast, cast_slice};
use isolane_kernels::convert::SumScaling;
use isolane_kernels::curve::Curve;
use isolane_kernels::{AnyMatrixMut, ElementType, MatrixMut};

use super::AnyConv2d;
use crate::base::element::levels;
use crate::base::error::{has_length, in_range, per_channel, scales_multiply};
use crate::base::exec::{self, Scratch};
use crate::base::memory::{filled, from_fn};
use crate::ops::conv::layer::{Conv2dBuilder, Placement};
use crate::ops::conv::route::Job;
use crate::tensor::geometry::{Axis, Geometry, taps};
use crate::tensor::{AnyInput, AnyOutput, OutputTile};
use crate::weights::{AnyWeights, Filter, of_channel};
use crate::{Activation, Context, Error, PadMode, Quantization, Result};

/// A [`DynamicConv2d`](crate::DynamicConv2d) of either input type. Its methods are those of that.
#[derive(Clone, Debug)]
pub struct AnyDynamicConv2d {
    /// The layer with `i32` outputs, and no bias or activation.
    pub sums: AnyConv2d,
    channels: Arc<Channels>,
    activation: (Option<Curve>, [f32; 2]),
}

#[derive(Debug)]
struct Channels {
    weight_sums: WeightSums,
    weight_scales: Vec<f32>,
    biases: Vec<f32>,
}

#[allow(missing_docs, reason = "the typed plan describes each")]
impl AnyDynamicConv2d {
    pub fn new(
        layer: &Conv2dBuilder,
        input: ElementType,
        weights: AnyWeights<'_>,
        (scales, zero_points): (&[f32], &[i32]),
        bias: Option<&[f32]>,
    ) -> Result<Self> {
        if layer.transposed {
            let needed = "not transposed with dynamic quantization";
            return Err(Error::unsupported("the layer", "transposed", needed));
        }
        let (activation, outputs) = (layer.activation.steps()?, layer.outputs);
        let (layer, types) = (layer.activation(Activation::None), [input, ElementType::I32]);
        let quantization = Quantization::unscaled().weight_zero_points(zero_points);
        let sums = AnyConv2d::int8(&layer, types, weights, None, &quantization)?;
        has_length("the bias", bias.map_or(outputs, <[f32]>::len), outputs)?;
        per_channel("the weight scales", scales.len(), outputs)?;
        scales_multiply("weight scales", scales)?;
        // A sum is linear in the zero point, so it fits in i32 for all if it does for the extremes.
        let [lowest, highest] = levels(input).map(|zero_point| {
            layer.integer_filter(types, (weights, None), &quantization.input_zero_point(zero_point))
        });
        let (filter, _) = lowest.and(highest)?;
        let channels = Channels {
            weight_sums: WeightSums::new(&filter)?,
            weight_scales: from_fn("the scales", outputs, |each| of_channel(scales, each))?,
            biases: from_fn("the bias", outputs, |each| bias.map_or(0.0, |bias| bias[each]))?,
        };
        Ok(Self { sums, channels: channels.into(), activation })
    }

    pub fn workspace_size(&self, threads: usize) -> usize {
        exec::workspace_size(self.sums.scratch_bytes().saturating_add(self.own_bytes()), threads)
    }

    /// For a scale and an offset of each channel.
    fn own_bytes(&self) -> usize {
        2 * Scratch::bytes::<f32>(self.sums.layer().outputs)
    }

    pub fn run(
        &self,
        input: AnyInput<'_>,
        (scale, zero_point): (f32, i32),
        output: AnyOutput<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let AnyConv2d { setup, route, .. } = &self.sums;
        let placement @ Placement::Forward(geometry) = Placement::new(&setup.layer, input.shape)?
        else {
            unreachable!("planning refuses transposed layers");
        };
        let operands = &self.sums.operands(placement, (input, None), false)?;
        output.check((ElementType::F32, placement.output_shape(setup.layer.outputs)))?;
        if output.is_planar {
            return Err(Error::unsupported("the output", "NCHW", "NHWC with dynamic quantization"));
        }
        scales_multiply("input scale", &[scale])?;
        in_range("the input's zero point", zero_point, levels(setup.input))?;

        let split = route.split(operands.placement.output_shape(setup.layer.outputs));
        let bytes = route.scratch_bytes(setup, Some(&Job::new(setup, operands)));
        let bytes = bytes.saturating_add(self.own_bytes());
        output.for_each_tile(context, split, bytes, &|mut tile, mut scratch| {
            let channels = tile.channels.clone();
            let (scales, offsets) = (scratch.take(channels.len()), scratch.take(channels.len()));
            for (product, weight) in scales.iter_mut().zip(&self.channels.weight_scales[channels]) {
                *product = scale * weight;
            }
            let Range { mut start, end } = tile.pixels;
            while start < end {
                let pixels = start..start + self.sums.piece_len(end - start, split.granules[0]);
                start = pixels.end;
                let OutputTile { pixels, channels, matrix, is_planar } = tile.of_pixels(pixels);
                let mut sums = matrix.cast::<f32>();
                let matrix = AnyMatrixMut::new(sums.reborrow(), ElementType::I32);
                let piece = OutputTile {
                    pixels: pixels.clone(),
                    channels: channels.clone(),
                    is_planar,
                    matrix,
                };
                route.compute(&Job::new(setup, operands), piece, scratch.reborrow());
                let place = (&geometry, pixels, channels.clone());
                self.channels.weight_sums.take_off(zero_point, place, &mut sums, offsets);
                self.finish(sums, scales, &self.channels.biases[channels]);
            }
        })
    }

    fn finish(&self, mut sums: MatrixMut<'_, f32>, scales: &[f32], biases: &[f32]) {
        let (kernels, (curve, clamp)) = (&self.sums.backend().kernels().convert, self.activation);
        kernels.scale_sums(sums.reborrow(), SumScaling { scales, biases, clamp });
        if let Some(curve) = curve {
            kernels.apply_curve(curve, sums);
        }
    }
}

/// For each corner between taps and each channel, the sum of the weights above it and to its left.
#[derive(Debug)]
struct WeightSums {
    corners: Vec<i32>,
    corners_across: usize,
    channels: usize,
}

impl WeightSums {
    fn new(filter: &Filter<'_>) -> Result<Self> {
        let (shape, name) = (filter.shape, "the sums of weights");
        let ([down, across], channels) = (shape.kernel.map(|taps| taps + 1), shape.channels());
        let mut corners = filled(name, 0_i32, (down * across).saturating_mul(channels))?;
        let mut words = filled(name, 0, shape.taps() * shape.widest_fan())?;
        let after = |[row, column]: [usize; 2]| ((row + 1) * across + column + 1) * channels;
        let mut reader = filter.reader();
        for fan in shape.fans() {
            reader.read(&fan, &mut words);
            for (tap, weights) in taps(shape.kernel).zip(words.chunks_exact(fan.outputs.len())) {
                let sums = &mut corners[after(tap)..][shape.channels_of(&fan)];
                for (sum, weight) in sums.iter_mut().zip(cast_slice::<_, i32>(weights)) {
                    *sum += weight;
                }
            }
        }
        for step in [channels, across * channels] {
            for index in taps(shape.kernel).flat_map(|tap| after(tap)..after(tap) + channels) {
                corners[index] += corners[index - step];
            }
        }
        Ok(Self { corners, corners_across: across, channels })
    }

    /// Turns the sums of some pixels and channels for a zero point of 0 into those for `zero_point`.
    fn take_off(
        &self,
        zero_point: i32,
        (Geometry { y, x, .. }, pixels, channels): (&Geometry, Range<usize>, Range<usize>),
        sums: &mut MatrixMut<'_, f32>,
        offsets: &mut [i32],
    ) {
        let corner = |row: usize, column: usize| {
            &self.corners[(row * self.corners_across + column) * self.channels..][channels.clone()]
        };
        let (mut row, mut column) = (pixels.start / x.output % y.output, pixels.start % x.output);
        let mut known = None;
        for pixel in 0..pixels.len() {
            let inside = [taps_on_input(y, row), taps_on_input(x, column)];
            if known.as_ref() != Some(&inside) {
                let [down, across] = &inside;
                let [[a, b], [c, d]] = [down.start, down.end]
                    .map(|row| [across.start, across.end].map(|column| corner(row, column)));
                for (each, offset) in offsets.iter_mut().enumerate() {
                    *offset = zero_point * ((d[each] - c[each]) - (b[each] - a[each]));
                }
                known = Some(inside);
            }
            for (sum, &offset) in sums.row(pixel).iter_mut().zip(&*offsets) {
                *sum = cast(cast::<_, i32>(*sum).wrapping_sub(offset));
            }
            column += 1;
            if column == x.output {
                (row, column) = ((row + 1) % y.output, 0);
            }
        }
    }
}

/// The taps of one output that do not read constant padding.
fn taps_on_input(axis: &Axis, output: usize) -> Range<usize> {
    match axis.mode {
        PadMode::Constant => {
            axis.walk(axis.position(output, 0), axis.dilation.unsigned_abs(), axis.taps).inside
        }
        _ => 0..axis.taps,
    }
}
