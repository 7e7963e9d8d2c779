//! Layers over three spatial axes get the rewrites that others do, and are saved.

use isolane_graph::{Model, Options};

use crate::checks::{assert_near, fingerprint, literal, work};
use crate::notation::Onnx;

/// The statements become so many layers and nothing else, which stay right and can be saved.
#[track_caller]
fn becomes_layers(count: usize, tolerance: f64, text: &str) {
    let (onnx, with) = (Onnx::new(text), &[("n", 2)]);
    let model = onnx.load(&Options::new()).unwrap();
    let steps = work(&model);
    assert!(steps.len() == count && steps.iter().all(|it| it.starts_with("Layer")), "{steps:?}");

    let fast = onnx.run(&mut model.runner(), with).unwrap();
    assert_near(&fast[0], &onnx.outputs(&literal(), with).unwrap()[0], tolerance, text);
    let loaded = Model::from_bytes(&model.save().unwrap(), &Options::new()).unwrap();
    for other in [loaded, onnx.load(&Options::new().without_silent_rewrites()).unwrap()] {
        let outputs = onnx.run(&mut other.runner(), with).unwrap();
        assert_eq!(fingerprint(&outputs), fingerprint(&fast), "{text}");
    }
}

#[test]
fn norms_pads_residuals_and_activations_are_fused() {
    let norm = "f32[16] f32[16] f32[16] f32[16]~0.5,2";
    let text = format!(
        "input x f32[n,16,3,8,8]; p = Pad x [0,0,1,1,0,0,0,0,1,2]
        c = Conv p f32[16,16,2,3,3]~-0.1,0.1; b = BatchNormalization c {norm}; r = Relu b
        q = Pad r [0,0,2,0,0,0,0,0,0,0]
        d = Conv q f32[16,1,3,3,3] group=16 pads=[0,1,1,0,1,1]; a = Add d r; t = Sigmoid a
        u = ConvTranspose t f32[16,4,3,2,2] strides=[2,2,2] output_padding=[1,0,0]; Mul u f32[4,1,1,1]"
    );
    becomes_layers(3, 1e-4, &text);
    let shifted = "input x f32[n,3,3,4,4]; s = Add x 0.5; Conv s f32[4,3,2,2,2] pads=[1,0,0,0,0,0]";
    becomes_layers(1, 1e-4, shifted);
}

#[test]
fn quantized_pairs_become_int8_layers() {
    for layer in ["Conv f g f32[4] pads=[1,0,1,1,1,0]", "ConvTranspose f g f32[4] strides=[2,1,2]"]
    {
        let text = format!(
            "input x u8[n,4,3,4,4]; f = DequantizeLinear x 0.05 u8[]{{128}}
            g = DequantizeLinear i8[4,4,3,2,2] 0.01; c = {layer}; r = Relu c; QuantizeLinear r 0.3"
        );
        becomes_layers(1, 1.0, &text);
    }
}

#[test]
fn a_zero_point_that_comes_with_each_run_leaves_the_weights_packed() {
    let onnx = Onnx::new("ConvInteger ?u8[1,3,3,4,4] i8[4,3,2,2,2] ?u8[] i8[4] pads=[1,1,0,0,0,1]");
    let steps = work(&onnx.load(&Options::new()).unwrap());
    assert!(steps.iter().any(|step| step.starts_with("Layer")), "{steps:?}");
    let [packed, plain] = [literal(), literal().without_silent_rewrites()]
        .map(|options| fingerprint(&onnx.outputs(&options, &[]).unwrap()));
    assert_eq!(packed, plain);
}
