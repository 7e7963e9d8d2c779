//! The description of a 3-D convolution, and the 2-D layers that compute it.
//!
//! The taps along the depth become more rows of the kernel, which keeps the order of a direct sum,
//! or more input channels, which Winograd's algorithms need. A transposed layer falls into phases
//! along each axis that is stacked so, and the 2-D layer sees to the others.

use isolane_kernels::ElementType;

use super::algorithm::FEWEST_CHANNELS;
use super::{Algorithm, Conv2dBuilder, Placement};
use crate::base::error::product;
use crate::base::limits;
use crate::tensor::geometry::{Axis, PhaseTaps, TransposedAxis};
use crate::tensor::slices_shape;
use crate::{Depth, Padding, Result, Window};

/// From so many inputs in a group, integers are stacked as channels. Saved plans depend on it.
const FEWEST_STACKED_INTEGERS: usize = 16;

/// Describes a 3-D convolution. Made by [`Conv2dBuilder::with_depth`], and checked when it is
/// planned.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Conv3dBuilder {
    /// All but the depth.
    pub(crate) plane: Conv2dBuilder,
    pub(crate) depth: Depth,
}

/// The taps along the depth and down that one 2-D layer has.
#[derive(Clone, Copy)]
pub(crate) struct StackedTaps {
    pub(crate) taps: [PhaseTaps; 2],
    /// Whether those along the depth are rows of its kernel, and not channels.
    pub(crate) are_rows: bool,
}

/// A 3-D layer on volumes of known size.
#[derive(Clone, Copy)]
pub(crate) enum VolumePlacement {
    Forward([Axis; 3]),
    Transposed([TransposedAxis; 3]),
}

impl Conv2dBuilder {
    /// Makes it a 3-D convolution. Its padding mode and value, its groups and whether it is
    /// transposed hold for the depth too.
    ///
    /// The weights have the kernel's depth before its height, so
    /// [`Weights::oihw`](crate::Weights::oihw) takes those of PyTorch and ONNX, and
    /// [`Weights::hwio`](crate::Weights::hwio) those of TensorFlow. [`Conv3d`](crate::Conv3d) has
    /// an example.
    pub fn with_depth(self, depth: Depth) -> Conv3dBuilder {
        Conv3dBuilder { plane: self, depth }
    }
}

impl Conv3dBuilder {
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { plane, depth } = self;
        let weights = plane.validate()?;
        depth.validate(plane.window.kernel, plane.transposed)?;
        product("the number of weights", &[depth.taps(), weights])?;
        let taps = depth.taps() * plane.window.taps();
        limits::TAPS.check(("the kernel's depth x height x width", taps))?;
        if plane.transposed {
            let phases = depth.window.phase_taps(0).len() * plane.phases().count();
            limits::PHASES.check(("the number of phases of the transposed stride", phases))?;
        }
        if plane.algorithm.tile().is_some() {
            let name = "the kernel's depth x input channels for Winograd";
            limits::CHANNELS.check((name, depth.taps().saturating_mul(plane.inputs)))?;
        }
        Ok(())
    }

    /// The 2-D layer that has all the weights of this valid one, in the same order. It meets just
    /// one window.
    pub(crate) fn of_one_window(&self) -> Conv2dBuilder {
        let [height, width] = self.plane.window.kernel;
        let kernel @ [rows, _] = [self.depth.taps() * height, width];
        let [above, left] = [rows, width].map(|taps| taps.cast_signed() - 1);
        let crop = if self.plane.transposed { [above, left, above, left] } else { [0; 4] };
        let window = Window::new(kernel).padding(Padding::Explicit(crop));
        Conv2dBuilder { window, output_padding: [0; 2], algorithm: Algorithm::Direct, ..self.plane }
    }

    /// This valid layer with the algorithm that such float tensors and weights get.
    pub(crate) fn resolved(&self, types: [ElementType; 2]) -> Self {
        // At a stride Winograd saves too little for weights that are this many.
        let can_pay = self.can_stack_channels(FEWEST_CHANNELS)
            && (self.depth.taps() == 1 || self.plane.window.stride == [1, 1]);
        let algorithm = match self.plane.algorithm {
            Algorithm::Auto if !can_pay => Algorithm::Direct,
            _ => self.with_channels(self.depth.taps()).resolved(types).algorithm,
        };
        Self { plane: self.plane.algorithm(algorithm), ..*self }
    }

    /// Whether it is the same 2-D layer on each slice.
    pub(crate) fn is_flat(&self) -> bool {
        !self.plane.transposed && self.depth.is_identity()
    }

    /// Each 2-D layer of a valid layer, which is resolved unless it is of integers, and its taps.
    pub(crate) fn phases(
        &self,
        is_integer: bool,
    ) -> impl Iterator<Item = (Conv2dBuilder, StackedTaps)> {
        let are_rows = self.stacks_rows(is_integer);
        let [slices, rows] = self.phase_taps(are_rows);
        slices.flat_map(move |deep| rows.clone().map(move |down| [deep, down])).map(move |taps| {
            let layer = match are_rows {
                true => self.with_rows(taps[0].count * taps[1].count),
                false => self.with_channels(taps[0].count),
            };
            (layer, StackedTaps { taps, are_rows })
        })
    }

    /// The taps of each phase along the depth, and down. At stride 1 there is one, with all taps.
    pub(crate) fn phase_taps(
        &self,
        are_rows: bool,
    ) -> [impl ExactSizeIterator<Item = PhaseTaps> + Clone + use<>; 2] {
        let transposed = self.plane.transposed;
        [(self.depth.window, transposed), (self.plane.window, transposed && are_rows)].map(
            |(window, is_spread)| {
                if is_spread { window } else { window.stride([1, 1]) }.phase_taps(0)
            },
        )
    }

    /// Rows suit every direct layer. Channels are taken where they give the same bits, since the
    /// windows down a slice then share their inputs.
    pub(crate) fn stacks_rows(&self, is_integer: bool) -> bool {
        if self.is_flat() || !is_integer && self.plane.algorithm != Algorithm::Direct {
            return false;
        }
        let [mut slices, _] = self.phase_taps(false);
        let is_in_order = slices.next().is_some_and(|taps| taps.count == 1);
        let is_exact = is_integer && self.can_stack_channels(FEWEST_STACKED_INTEGERS);
        self.plane.is_depthwise() || !(is_in_order || is_exact)
    }

    /// Whether a group has at least so many inputs, and all stacked ones are within their limit.
    fn can_stack_channels(&self, fewest: usize) -> bool {
        let Conv2dBuilder { inputs, groups, .. } = self.plane;
        inputs / groups >= fewest && self.depth.taps() <= limits::CHANNELS.0 / inputs
    }

    /// The layer for the channels of so many slices.
    pub(crate) fn with_channels(&self, slices: usize) -> Conv2dBuilder {
        // The slices of a run share the passes over the weights, as the rows of one image do.
        let size_hint = (self.plane.size_hint)
            .map(|[height, width]| [height.saturating_mul(self.usual_slices()), width]);
        Conv2dBuilder { inputs: slices * self.plane.inputs, size_hint, ..self.plane }
    }

    /// The layer that makes an output row from every so many `rows`.
    fn with_rows(&self, rows: usize) -> Conv2dBuilder {
        let Conv2dBuilder { window: own, transposed, output_padding, .. } = self.plane;
        let (stride, padding, usual_rows) = if transposed {
            // It makes one row at a time: the one that all the rows reach.
            let crop = rows.cast_signed() - 1;
            let [left, right] = own.crops_of(1, output_padding[1]).map(|crop| crop as isize);
            (1, Padding::Explicit([crop, left, crop, right]), 1)
        } else {
            let padding = match own.padding {
                Padding::Explicit([_, left, _, right]) => Padding::Explicit([0, left, 0, right]),
                other => other,
            };
            let down = self.plane.size_hint.map_or(1, |[height, _]| height.div_ceil(own.stride[0]));
            (rows, padding, down.saturating_mul(self.usual_slices()))
        };
        let window = Window::new([rows, own.kernel[1]])
            .stride([stride, own.stride[1]])
            .dilation([1, own.dilation[1]])
            .padding(padding);
        Conv2dBuilder {
            window,
            output_padding: [0, output_padding[1]],
            algorithm: Algorithm::Direct,
            size_hint: (self.plane.size_hint)
                .map(|[_, width]| [usual_rows.saturating_mul(rows), width]),
            ..self.plane
        }
    }

    /// The output slices that one run of a 2-D layer usually has.
    fn usual_slices(&self) -> usize {
        let hint = self.depth.size_hint.filter(|_| !self.plane.transposed);
        hint.map_or(1, |depth| depth.div_ceil(self.depth.window.stride[0]))
    }

    /// Places a valid layer on an NDHWC input, and gives the shape of its output.
    pub(crate) fn place(&self, input: [usize; 5]) -> Result<(VolumePlacement, [usize; 5])> {
        let (Self { plane, depth }, [_, height, width, channels]) = (self, slices_shape(input)?);
        let of_slice = Placement::new(plane, [1, height, width, channels]);
        let (placement, [deep, down, across]) = match of_slice.map_err(Depth::renumber_axis)? {
            Placement::Forward(geometry) => {
                let axes = [depth.over(input[1], plane.pad_mode)?, geometry.y, geometry.x];
                (VolumePlacement::Forward(axes), axes.map(|axis| axis.output))
            }
            Placement::Transposed { axes: [y, x], .. } => {
                let axes = [depth.transposed_over(input[1])?, y, x];
                (VolumePlacement::Transposed(axes), axes.map(|axis| axis.output))
            }
        };
        let output = [input[0], deep, down, across, plane.outputs];
        product("the output's size", &[input[0].max(1), deep, down, across, plane.outputs])?;
        Ok((placement, output))
    }
}
