//! The f16 tiles on small integers, whose sums need no rounding. Bochs rounds ties to f16 wrongly,
//! so it runs this in place of `narrow::f16_tiles_of_every_size`.

use isolane::{Tensor, Weights, f16, reference};

use crate::kernels::{depthwise_cases, gemm_cases, tables};

#[test]
#[ignore = "adds nothing on a CPU that rounds correctly"]
fn tiles_of_every_size() {
    let integers = |values: &[f32]| -> Vec<f16> {
        values.iter().map(|value| f16::from_f32((value.to_bits() % 9) as f32 - 4.0)).collect()
    };
    for (backend, kernels) in tables() {
        for case in gemm_cases(&kernels.f16_gemm, 1)
            .into_iter()
            .chain(depthwise_cases(&kernels.f16_depthwise))
        {
            let (data, layer) = (case.data(), case.layer().backend(backend));
            let (input, weights) = (integers(&data.input), integers(&data.weights));
            let (input, weights) =
                (Tensor::nhwc(&input, case.input).unwrap(), Weights::new(&weights, case.layout));
            let expected = reference::conv2d_f16(&layer, weights, None, input, None).unwrap();
            let output = layer.plan_f16::<f16>(weights, None).unwrap().run(input).unwrap();
            assert!(output.data() == expected.data(), "{backend:?} {case:?}");
        }
    }
}
