//! Shows that AddressSanitizer sees the kernels' own vector loads.

use isolane::{Conv2d, Tensor, Weights};

#[test]
#[ignore = "ci/sanitize.sh runs it, and needs it to be caught"]
fn a_kernel_reads_past_its_input() {
    let layer = Conv2d::builder([3, 3], 16, 16).groups(16);
    let conv = layer.plan(Weights::hwio(&[1.0; 144]), None).unwrap();
    let short = vec![0.0; 128];
    // SAFETY: none. The last pixel lies outside the allocation.
    let input = unsafe { std::slice::from_raw_parts(short.as_ptr(), 144) };
    conv.run(Tensor::nhwc(input, [1, 3, 3, 16]).unwrap()).unwrap();
}
