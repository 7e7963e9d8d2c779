//! A convolution whose padding depends on its input's size, which is not certain.

use super::{Conv, Host, Layer, Outline, Place, Primitive};
use crate::array::{Operand, Target};
use crate::{Result, Type};

/// A [`Conv`] that is packed for the usual size. Only a size that needs other padding packs it anew.
#[derive(Clone, Debug)]
pub(crate) struct UsualLayer {
    pub(crate) conv: Conv,
    pub(crate) size: [usize; 3],
    pub(crate) layer: Layer,
}

impl Primitive for UsualLayer {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        self.conv.result_type(inputs)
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
        let (Self { conv, .. }, (kernel, _)) = (self, self.conv.filter(inputs[1].shape())?);
        let padding = |size| conv.window.padding(kernel, conv.transposed, size);
        if padding(conv.size_of(inputs[0].shape()))? != padding(Some(self.size))? {
            return conv.run(inputs, output, host);
        }
        self.layer.run(&[inputs[0], inputs[inputs.len() - 1]][..inputs.len() - 2], output, host)
    }

    fn detail(&self) -> String {
        self.layer.detail()
    }
}
