//! Weights that a model stores compressed stay so, and give the bits of decoding them first.

use isolane_graph::{Compression, ErrorKind, Model, Options};

use crate::backends::tested;
use crate::checks::{assert_near, fails, fingerprint, gives, is_refused, literal, work};
use crate::notation::Onnx;

const PRODUCT: &str = "MatMul ?f32[3,40] w";
const TURNED: &str = "Gemm ?f32[1,40] w f32[19] transB=1";
const CONV: &str = "Conv ?f32[1,16,5,5] w f32[19] pads=[1,1,1,1]";

/// The nodes that give `w`, its reader, and the kernels that this should get.
const CASES: [(&str, &str, &str); 20] = [
    ("w = Cast bf16[40,19] to=f32", PRODUCT, "bf16_to"),
    ("t = Transpose bf16[19,40]; w = Cast t to=f32", PRODUCT, "bf16_to"),
    ("w = Cast bf16[19,16,3,3] to=f32", CONV, "bf16_to"),
    ("w = Cast bf16[16,19,2] to=f32", "ConvTranspose ?f32[1,16,5] w strides=[2]", "bf16_to"),
    ("w = DequantizeLinear i8[40,19] f32[19] axis=1", PRODUCT, "scaled8_to"),
    ("w = DequantizeLinear u8[40,19] 0.01 u8[]{117}", PRODUCT, "scaled8_to"),
    ("w = DequantizeLinear i8[19,40] f32[19] i8[19] axis=0", TURNED, "scaled8_to"),
    ("w = DequantizeLinear i8[19,16,3,3] f32[19] axis=0", CONV, "scaled8_to"),
    (
        "w = DequantizeLinear i8[16,19,2] f32[19] axis=1",
        "ConvTranspose ?f32[1,16,5] w",
        "scaled8_to",
    ),
    ("w = DequantizeLinear i4[40,19] f32[19] axis=1", PRODUCT, "scaled4_to"),
    ("w = DequantizeLinear i4[40,19] f32[3,19] axis=0 block_size=16", PRODUCT, "scaled4_to"),
    (
        "w = DequantizeLinear u4[19,40] f32[19,3] u4[19,3] axis=1 block_size=16",
        TURNED,
        "scaled4_to",
    ),
    (
        "w = DequantizeLinear i8[40,19] f32[2,19] i8[2,19] axis=0 block_size=32",
        PRODUCT,
        "scaled8_to",
    ),
    (
        "w = DequantizeLinear i4[19,16,3,3] f32[19,2,3,3] i4[19,2,3,3] block_size=8",
        CONV,
        "scaled4_to",
    ),
    ("w = DequantizeLinear i8[19,4,2,3,3] f32[19] axis=0", "Conv ?f32[1,4,3,4,4] w", "scaled8_to"),
    // These scales do not follow the blocks of a sum.
    ("w = DequantizeLinear i8[40,19] f32[40] axis=0", PRODUCT, "Layer f32_"),
    ("w = DequantizeLinear i4[40,19] f32[40,3] axis=1 block_size=8", PRODUCT, "Layer f32_"),
    ("w = DequantizeLinear i4[40,19] f32[10,19] axis=0 block_size=4", PRODUCT, "Layer f32_"),
    (
        "w = DequantizeLinear i8[19,16,1] f32[19,16,1] axis=2 block_size=8",
        "Conv ?f32[1,16,5] w",
        "Layer f32_",
    ),
    (
        "w = DequantizeLinear i8[19,12,2] f32[19,2,2] block_size=8",
        "Conv ?f32[1,12,5] w",
        "Layer f32_",
    ),
];

#[test]
fn layers_keep_stored_codes() {
    for (weights, reader, kernel) in CASES {
        let onnx = Onnx::new(&format!("{weights}; {reader}"));
        // Arithmetic on weights makes floats of them.
        let decoded =
            Onnx::new(&format!("{}; w = Max v v; {reader}", weights.replace("w =", "v =")));
        assert!(work(&decoded.load(&literal()).unwrap())[0].starts_with("Layer f32_"), "{weights}");
        let needed = fingerprint(&decoded.outputs(&literal(), &[]).unwrap());
        let saved = onnx.load(&literal()).unwrap().save().unwrap();
        for backend in tested() {
            let model = Model::from_bytes(&saved, &Options::new().backend(backend)).unwrap();
            assert!(work(&model)[0].contains(kernel), "{weights}: {:?}", work(&model));
            assert_eq!(
                fingerprint(&onnx.run(&mut model.runner(), &[]).unwrap()),
                needed,
                "{weights}"
            );
        }
    }
}

#[test]
fn a_product_by_blocks_takes_its_bias_and_activation_along() {
    let text = "a = com.microsoft.MatMulNBits ?f32[2,3,40] u8[19,3,8] f32[57] u8[38] K=40 N=19 block_size=16
        b = Add a f32[19]; Relu b";
    let (onnx, steps) = (Onnx::new(text), work(&Onnx::new(text).load(&Options::new()).unwrap()));
    assert!(matches!(&*steps, [only] if only.contains("scaled4_to")), "{steps:?}");
    let [fast, exact] =
        [Options::new(), literal()].map(|options| onnx.outputs(&options, &[]).unwrap());
    assert_near(&fast[0], &exact[0], 1e-5, text);
}

#[test]
fn narrow_initializers_have_their_values() {
    gives("Cast bf16[3]{1.5,-2,0.15625} to=f32", "f32[3]{1.5,-2,0.15625}");
    gives("g = Gather bf16[2,2]{1,2,3,4} ?i64[1]{1}; Cast g to=f16", "f16[1,2]{3,4}");
    gives("DequantizeLinear i4[3]{-8,7,-1} 0.5", "f32[3]{-4,3.5,-0.5}");
    gives(
        "DequantizeLinear u4[1,3]{15,0,9} f32[1,2]{1,2} u4[1,2]{1,10} block_size=2",
        "f32[1,3]{14,-1,-2}",
    );
    gives(
        "com.microsoft.MatMulNBits ?f32[1,3]{1,10,100} u8[1,1,8]{154,7} f32[1]{2} K=3 N=1 block_size=16",
        "f32[1,1]{-176}",
    );
    let infinite = Onnx::new("w = Cast bf16[1,1]{inf} to=f32; MatMul ?f32[1,1]{-1} w")
        .outputs(&Options::new(), &[]);
    assert_eq!(infinite.unwrap()[0].values::<f32>().unwrap(), [f32::NEG_INFINITY]);
}

#[test]
fn nothing_computes_in_a_narrow_type() {
    let unsupported = ErrorKind::Unsupported;
    is_refused("Mul bf16[2] bf16[2]", unsupported, &["(Mul)", "input 0 is bfloat16"]);
    is_refused("Transpose bf16[2,2]", unsupported, &["the output `y` is bfloat16"]);
    is_refused("QuantizeLinear ?f32[2] 0.5 i4[]{0}", unsupported, &["input 2 is int4"]);
    is_refused("DequantizeLinear i8[2] bf16[]{1}", unsupported, &["input 1 is bfloat16"]);
    let product = "com.microsoft.MatMulNBits ?f32[1,16] u8[2,1,8] f32[2]";
    is_refused(&format!("{product} K=16 N=2 block_size=16 bits=2"), unsupported, &["2 bits"]);
    is_refused(&format!("{product} f32[2] K=16 N=2 block_size=16"), unsupported, &["must be u8"]);
    is_refused(&format!("{product} _ i32[16] K=16 N=2 block_size=16"), unsupported, &["input 4"]);
    is_refused(
        &format!("{product} K=32 N=2 block_size=16"),
        ErrorKind::Invalid,
        &["codes have 16 elements"],
    );
}

#[test]
fn a_layer_with_one_input_channel_is_not_depthwise() {
    let onnx = Onnx::new("Conv ?f32[1,1,500] f32[64,1,400]~-0.1,0.1");
    let model = onnx.load(&Options::new().compress(Compression::Int8)).unwrap();
    assert!(work(&model).iter().any(|step| step.contains("scaled8_to")), "{:?}", work(&model));
}

#[test]
fn planning_compresses_large_layers() {
    let text = "a = Conv ?f32[1,16,6,6] f32[32,16,3,3]~-0.1,0.1 f32[32]; b = Conv a f32[32,1,3,3] group=32; Conv b f32[8,32,1,1]~-0.1,0.1";
    let onnx = Onnx::new(text);
    let (exact, size) = (
        onnx.outputs(&literal(), &[]).unwrap(),
        onnx.load(&literal()).unwrap().save().unwrap().len(),
    );
    for (compression, kernel, tolerance, percent) in [
        (Compression::Bf16, "bf16_to", 0.005, 65),
        (Compression::Range8, "range8_to", 0.01, 45),
        (Compression::Int8, "scaled8_to", 0.01, 45),
        (Compression::Int4(32), "scaled4_to", 0.15, 40),
    ] {
        let options = Options::new().compress(compression).without_blocks();
        let (model, got) = (onnx.load(&options).unwrap(), onnx.outputs(&options, &[]).unwrap());
        assert_eq!(
            Vec::from_iter(work(&model).iter().map(|step| step.contains(kernel))),
            [true, false, false]
        );
        assert_near(&got[0], &exact[0], tolerance, kernel);
        assert!(model.save().unwrap().len() * 100 < size * percent, "{kernel}");
    }
    fails(
        onnx.load(&Options::new().compress(Compression::Int4(12))),
        ErrorKind::Invalid,
        &["length is 12"],
    );
}
