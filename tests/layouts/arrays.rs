use isolane::pad::View;
use isolane::{Error, Nchw, NchwMut, PadMode, Result, Tensor, TensorMut};
use ndarray::{Array4, ArrayView4, ArrayViewMut4, array, s};

use crate::refused;

#[test]
fn conversions_agree_with_permuted_axes() -> Result<()> {
    let planes = Array4::from_shape_fn([2, 3, 4, 5], |(n, c, y, x)| [n, c, y, x]);
    let mut pixels = Array4::default([2, 4, 5, 3]);
    let nchw = Nchw::try_from(planes.view())?;
    nchw.copy_to_nhwc(TensorMut::try_from(pixels.view_mut())?)?;
    assert_eq!(pixels, planes.view().permuted_axes([0, 2, 3, 1]));
    assert_eq!(ArrayView4::from(nchw), planes);
    assert_eq!(ArrayViewMut4::from(&mut nchw.to_nhwc()?), pixels);

    let mut back = Array4::default(planes.dim());
    Tensor::try_from(pixels.view())?.copy_to_nchw(NchwMut::try_from(back.view_mut())?)?;
    assert_eq!(ArrayViewMut4::from(NchwMut::try_from(back.view_mut())?), planes);

    let lone = Tensor::nhwc_strided(&[1, 2], [1, 1, 1, 2], usize::MAX)?;
    assert_eq!(ArrayView4::from(lone), array![[[[1, 2]]]]);
    Ok(())
}

#[test]
fn permuted_arrays_can_be_padded() -> Result<()> {
    let matrix = array![[1, 2], [3, 4]];
    let padded = View::try_from(matrix.t())?.pad_axis(PadMode::Edge, 1, [0, 1])?;
    assert_eq!(padded.to_vec()?, [1, 3, 3, 2, 4, 4]);
    Ok(())
}

#[test]
fn gaps_and_reversed_axes_are_refused() {
    let mut array = Array4::<f32>::zeros([2, 2, 2, 4]);
    refused(
        View::try_from(array.slice(s![.., ..;-1, .., ..])),
        "the array has strides [16, -8, 4, 1], but must be contiguous, with no axis reversed",
    );
    let half = s![.., .., .., ..2];
    assert!(matches!(View::try_from(array.slice(half)), Err(Error::Strides { .. })));
    assert!(matches!(Tensor::try_from(array.slice(half)), Err(Error::Strides { .. })));
    assert!(matches!(TensorMut::try_from(array.slice_mut(half)), Err(Error::Strides { .. })));
}
