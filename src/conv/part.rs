//! Runs a layer on a part of a block's image, on the calling worker.

use super::{Conv2d, Placement};
use crate::geometry::Geometry;
use crate::{Context, Element, Tensor, TensorMut};

impl<T: Element> Conv2d<T> {
    pub(crate) fn takes_residual(&self) -> bool {
        self.ending.takes_residual()
    }

    /// Runs with operands that are known to fit, and a workspace for one thread.
    pub(crate) fn run_part(
        &self,
        geometry: Geometry,
        input: Tensor<'_, T>,
        residual: Option<Tensor<'_, T>>,
        output: TensorMut<'_, T>,
        workspace: &mut [u8],
    ) {
        let (placement, residual) = (Placement::Forward(geometry), residual.map(Into::into));
        let context = &mut Context::new().workspace(workspace);
        self.execute(placement, input.into(), residual, output.into(), context)
            .expect("the block checked its operands");
    }
}
