//! The third axis of a window.

use super::{Axis, Padding, TransposedAxis, Window};
use crate::base::error::{nonzero, product};
use crate::{Error, PadMode, Result};

/// What makes a layer three-dimensional: its window along the depth, which is the axis before the
/// height.
///
/// [`Conv2dBuilder::with_depth`](crate::Conv2dBuilder::with_depth) and
/// [`Pool2d::with_depth`](crate::Pool2d::with_depth) take it. Each option means what that of a
/// [`Conv2dBuilder`](crate::Conv2dBuilder) does.
///
/// ```
/// use isolane::Depth;
///
/// assert_eq!(Depth::new(3).stride(2).padding(1, 1).output_size(16)?, 8);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Depth {
    /// Has the depth as its height, and a width of 1.
    pub(crate) window: Window,
    pub(crate) output_padding: usize,
    pub(crate) size_hint: Option<usize>,
}

impl Depth {
    /// A kernel of so many slices, with stride 1, no dilation and no padding.
    pub fn new(kernel: usize) -> Self {
        Self { window: Window::new([kernel, 1]), output_padding: 0, size_hint: None }
    }

    /// Sets the distance between neighbouring windows.
    pub fn stride(self, stride: usize) -> Self {
        Self { window: self.window.stride([stride, 1]), ..self }
    }

    /// Sets the distance between neighbouring taps.
    pub fn dilation(self, dilation: usize) -> Self {
        Self { window: self.window.dilation([dilation, 1]), ..self }
    }

    /// Sets the slices of padding at each end. A negative amount crops.
    pub fn padding(self, front: isize, back: isize) -> Self {
        Self { window: self.window.padding(Padding::Explicit([front, 0, back, 0])), ..self }
    }

    /// Sets [`Padding::Same`].
    pub fn same_padding(self) -> Self {
        Self { window: self.window.padding(Padding::Same), ..self }
    }

    /// Gives a transposed layer so many more slices at the back. Any other layer refuses them.
    pub fn output_padding(self, output_padding: usize) -> Self {
        Self { output_padding, ..self }
    }

    /// Tells [`Algorithm::Auto`](crate::Algorithm::Auto) the usual depth of the input. It counts
    /// only beside a hint for the height and width.
    pub fn size_hint(self, depth: usize) -> Self {
        Self { size_hint: Some(depth), ..self }
    }

    /// The depth of the output of a layer that is not transposed, for an input of this depth.
    ///
    /// Refuses what [`Window::output_size`] does.
    pub fn output_size(&self, input: usize) -> Result<usize> {
        self.validate([1, 1], false)?;
        nonzero(&[("the depth", input)])?;
        Ok(self.over(input, PadMode::Constant)?.output)
    }

    pub(crate) fn taps(&self) -> usize {
        self.window.kernel[0]
    }

    /// Checks it beside a kernel of this height and width.
    pub(crate) fn validate(&self, [height, width]: [usize; 2], transposed: bool) -> Result<()> {
        let Window { kernel, stride, dilation, .. } = self.window;
        nonzero(&[
            ("the kernel depth", kernel[0]),
            ("the stride in depth", stride[0]),
            ("the dilation in depth", dilation[0]),
        ])?;
        if self.output_padding > 0 && !transposed {
            let (name, needed) =
                ("the output padding in depth", "0 unless the layer is transposed");
            return Err(Error::unsupported(name, self.output_padding, needed));
        }
        product("the kernel's size", &[kernel[0], height, width])?;
        self.window.validate()
    }

    /// Whether a layer that is not transposed makes each slice from just the one of the same index.
    pub(crate) fn is_identity(&self) -> bool {
        self.taps() == 1 && self.window.stride[0] == 1 && self.window.pads_of(0, 1) == [0, 0]
    }

    /// Places a valid depth on an input.
    pub(crate) fn over(&self, input: usize, mode: PadMode) -> Result<Axis> {
        Ok(self.window.over([1, input, 1, 1], mode).map_err(Self::rename_height)?.y)
    }

    /// The same, transposed.
    pub(crate) fn transposed_over(&self, input: usize) -> Result<TransposedAxis> {
        self.window.transposed_axis(0, input, self.output_padding).map_err(Self::rename_height)
    }

    /// An error about the height of its window, as one about the depth.
    pub(crate) fn rename_height(mut error: Error) -> Error {
        if let Error::KernelTooLarge { axis, .. } | Error::NoOutput { axis, .. } = &mut error {
            *axis = "depth";
        }
        error
    }

    /// An error about an axis of a slice, with the number that the axis has in a volume.
    pub(crate) fn renumber_axis(mut error: Error) -> Error {
        if let Error::CropTooLarge { axis, .. }
        | Error::EdgeOfEmpty { axis, .. }
        | Error::ReflectTooLarge { axis, .. } = &mut error
        {
            *axis += 1;
        }
        error
    }
}
