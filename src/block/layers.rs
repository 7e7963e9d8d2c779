//! Which layers make a block.

use crate::error::equal;
use crate::{Algorithm, Conv2d, Element, Error, Padding, Result};

#[derive(Clone, Debug)]
pub(super) struct Layers<T> {
    pub(super) expand: Option<Conv2d<T>>,
    pub(super) depthwise: Conv2d<T>,
    pub(super) project: Conv2d<T>,
}

impl<T: Element> Layers<T> {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Conv2d<T>> {
        self.hidden().chain([&self.project])
    }

    /// Those whose output stays inside the block.
    pub(super) fn hidden(&self) -> impl Iterator<Item = &Conv2d<T>> {
        self.expand.iter().chain([&self.depthwise])
    }

    pub(super) fn validate(&self) -> Result<()> {
        let depthwise = &self.depthwise.layer;
        if let Some(expand) = &self.expand {
            is_pointwise("the expanding layer", expand)?;
            let name = "the depthwise layer's input channel count";
            equal(name, depthwise.inputs, expand.layer.outputs)?;
        }
        is_ordinary("the depthwise layer", &self.depthwise)?;
        equal("the depthwise layer's group count", depthwise.groups, depthwise.inputs)?;
        is_pointwise("the projecting layer", &self.project)?;
        let name = "the projecting layer's input channel count";
        equal(name, self.project.layer.inputs, depthwise.outputs)
    }
}

/// Only then does each output depend on its own window alone, wherever a band ends.
fn is_ordinary<T: Element>(name: &'static str, conv: &Conv2d<T>) -> Result<()> {
    if conv.layer.transposed {
        return Err(Error::unsupported(name, "transposed", "an ordinary convolution in a block"));
    }
    if conv.algorithm() != Algorithm::Direct {
        return Err(Error::unsupported(name, format!("{:?}", conv.algorithm()), "Direct"));
    }
    Ok(())
}

fn is_pointwise<T: Element>(name: &'static str, conv: &Conv2d<T>) -> Result<()> {
    is_ordinary(name, conv)?;
    let window = conv.layer.window;
    let ([height, width], stride, padding) = (window.kernel, window.stride, window.padding);
    let is_padded = matches!(padding, Padding::Explicit(pads) if pads != [0; 4]);
    if window.taps() > 1 || stride != [1, 1] || is_padded {
        let got = format!("{height}x{width} at stride {stride:?} with padding {padding:?}");
        return Err(Error::unsupported(name, got, "1x1 at stride 1 without padding"));
    }
    Ok(())
}
