//! Plans a layer from a plain array, which has a filter for each output pixel.

use super::{CellAxis, Layer, LocalConv2d, Plan};
use crate::base::error::{all_finite, has_length};
use crate::base::memory::filled;
use crate::tensor::geometry::taps;
use crate::{Algorithm, Conv2dBuilder, Error, Result, Weights};

impl Conv2dBuilder {
    /// Plans a locally connected layer for inputs of this `[height, width]`.
    ///
    /// `weights` has a whole filter for each output pixel, across and then down, and its layout is
    /// that of each filter. `bias` has a value for each output channel, or for each output of an
    /// image in NHWC order. [`LocalConv2d`] has an example.
    ///
    /// Refuses what [`Self::plan`] does, a size that the window does not fit, groups, a transposed
    /// layer and Winograd's algorithms.
    pub fn plan_local(
        &self,
        input_size: [usize; 2],
        weights: Weights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<LocalConv2d> {
        let layer = self.local_layer(input_size, weights, bias)?;
        let (mut plan, width) = (Plan::new(layer, bias)?, layer.axes[1].pixels);
        let strides = weights.layout.strides(layer.taps(), layer.inputs, layer.outputs);
        let mut gathered = filled("the weights of a tap", 0.0, layer.outputs)?;
        let filters = weights.values.chunks_exact(layer.depth() * layer.outputs);
        for (pixel, filter) in filters.enumerate() {
            let pixel = [pixel / width, pixel % width];
            for (index, tap) in taps(self.window.kernel).enumerate() {
                for input in 0..layer.inputs {
                    let values = &filter[index * strides[0] + input * strides[1]..];
                    for (output, value) in gathered.iter_mut().enumerate() {
                        *value = values[output * strides[2]];
                    }
                    plan.set(pixel, tap, input, &gathered);
                }
            }
        }
        Ok(LocalConv2d::new(plan))
    }

    /// Checks the description and the parameters, for planning and for the reference.
    pub(crate) fn local_layer(
        &self,
        [height, width]: [usize; 2],
        weights: Weights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Layer> {
        if self.groups != 1 {
            let needed = "1 in a locally connected layer";
            return Err(Error::unsupported("the group count", self.groups, needed));
        }
        if self.transposed {
            return Err(Error::unsupported("the locally connected layer", "transposed", "forward"));
        }
        if !matches!(self.algorithm, Algorithm::Auto | Algorithm::Direct) {
            let (got, needed) =
                (format!("{:?}", self.algorithm), "Auto or Direct in a locally connected layer");
            return Err(Error::unsupported("the algorithm", got, needed));
        }
        let filter_len = self.validate()?;
        let windows = self.window.over([1, height, width, self.inputs], self.pad_mode)?;
        let layer = Layer {
            axes: [windows.y, windows.x].map(CellAxis::forward),
            inputs: self.inputs,
            outputs: self.outputs,
            is_reversed: false,
            pad_value: self.pad_value,
            activation: self.activation,
            backend: self.backend,
        };
        layer.check(bias)?;
        has_length("the weight array", weights.values.len(), windows.output_pixels() * filter_len)?;
        all_finite("weights", weights.values)?;
        Ok(layer)
    }
}
