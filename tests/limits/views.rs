//! The kernels' safe views, at the sizes where their pointers could go wrong.

use isolane_kernels::{Matrix, MatrixMut};

#[test]
fn a_view_without_rows_never_gains_one() {
    let far = usize::MAX;
    let nowhere = Matrix::<u8>::new(&[], 0, far, 0).pick_columns(far..far);
    let (joined, _) = nowhere.joined_with(MatrixMut::<u8>::new(&mut [], 0, 0, 0));
    assert_eq!(joined.rows(), 0);
}
