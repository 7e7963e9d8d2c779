//! Each of ONNX's operators in terms of primitives. These sequences are the bits of literal numerics, so
//! they must not change.

mod attention;
mod einsum;
mod elementwise;
mod flow;
mod generate;
mod microsoft;
mod movement;
mod normalize;
mod quantize;
mod recurrent;
mod reduce;
mod resize;
mod signal;
mod trigonometry;
mod windows;

use isolane::{Activation, Binary, Reduction, Unary};

use super::call::{Call, Expression};
use super::proto;
use crate::ops::{self, Pooling};
use crate::{Graph, Node, Result};

pub(super) struct Operator {
    pub(super) name: &'static str,
    /// The first opset that has it.
    pub(super) since: i64,
    /// For the manual.
    pub(super) lacks: &'static str,
    pub(super) lowering: Lowering,
}

pub(super) enum Lowering {
    One(fn(&Call) -> Expression<'_>),
    Several(fn(&Call) -> Vec<Expression<'_>>),
    WithBodies(for<'a> fn(&'a Call, &mut dyn Bodies) -> Vec<Expression<'a>>),
}

/// What branches and loops need of the importer.
pub(super) trait Bodies {
    /// Adds a body's nodes, with these values as its inputs, and returns its outputs. `trip` is the
    /// counter of its loop, if it has one.
    fn add(
        &mut self,
        graph: &mut Graph,
        body: &proto::Graph,
        inputs: Vec<(String, Node)>,
        trip: Option<Node>,
    ) -> Result<Vec<Node>>;
}

/// An operator of another domain than ONNX's own has that and a dot before its name.
pub(super) fn find(name: &str) -> Option<&'static Operator> {
    OPERATORS
        .binary_search_by_key(&name, |operator| operator.name)
        .ok()
        .map(|index| &OPERATORS[index])
}

const fn one(name: &'static str, since: i64, lower: fn(&Call) -> Expression<'_>) -> Operator {
    Operator { name, since, lacks: "", lowering: Lowering::One(lower) }
}

const fn several(
    name: &'static str,
    since: i64,
    lower: fn(&Call) -> Vec<Expression<'_>>,
) -> Operator {
    Operator { name, since, lacks: "", lowering: Lowering::Several(lower) }
}

impl Operator {
    const fn lacks(self, lacks: &'static str) -> Self {
        Self { lacks, ..self }
    }
}

fn unary(call: &Call, unary: Unary) -> Expression<'_> {
    call.input(0).map(unary)
}

fn activation(call: &Call, activation: Activation) -> Expression<'_> {
    call.input(0).activate(activation)
}

fn binary(call: &Call, binary: Binary) -> Expression<'_> {
    call.input(0).combine(binary, call.input(1))
}

const UP_TO_3D: &str = "4 or more spatial axes";
const FLOATS_UP_TO_3D: &str = "4 or more spatial axes; f64";
const LOW_BITS: &str = "types of under 8 bits; 8-bit floats";

/// In the order of their names' bytes.
#[rustfmt::skip]
pub(super) static OPERATORS: &[Operator] = &[
    one("Abs", 1, |call| unary(call, Unary::Abs)),
    one("Acos", 7, |call| call.input(0).widened(trigonometry::acos)),
    one("Acosh", 9, |call| call.input(0).widened(trigonometry::acosh)),
    one("Add", 1, |call| binary(call, Binary::Add)),
    one("And", 1, |call| binary(call, Binary::And)),
    one("ArgMax", 1, |call| reduce::position(call, Reduction::ArgMax)),
    one("ArgMin", 1, |call| reduce::position(call, Reduction::ArgMin)),
    one("Asin", 7, |call| call.input(0).widened(trigonometry::asin)),
    one("Asinh", 9, |call| call.input(0).widened(trigonometry::asinh)),
    one("Atan", 7, |call| unary(call, Unary::Atan)),
    one("Atanh", 9, |call| call.input(0).widened(trigonometry::atanh)),
    several("Attention", 23, attention::attention).lacks("windows; with a mask, `softcap` and output mode 1; `is_causal` with `nonpad_kv_seqlen`"),
    one("AveragePool", 1, |call| windows::pool(call.input(0), Pooling::Average)).lacks(FLOATS_UP_TO_3D),
    one("BatchNormalization", 1, normalize::batch).lacks("training"),
    one("BitwiseAnd", 18, |call| binary(call, Binary::And)),
    one("BitwiseNot", 18, |call| call.input(0).combine(Binary::Xor, -1)),
    one("BitwiseOr", 18, |call| binary(call, Binary::Or)),
    one("BitwiseXor", 18, |call| binary(call, Binary::Xor)),
    one("BlackmanWindow", 17, |call| signal::window(call, [0.42, -0.5, 0.08])),
    one("Cast", 1, elementwise::cast),
    one("CastLike", 15, elementwise::cast_like),
    one("Ceil", 1, |call| elementwise::rounded(call, Unary::Ceil)),
    one("Celu", 12, elementwise::celu),
    one("Clip", 1, elementwise::clip),
    one("Compress", 9, movement::compress),
    one("Concat", 1, |call| call.apply(ops::Concat(call.needs("axis", call.integer("axis"))), &call.all())),
    one("Constant", 1, generate::constant).lacks("sparse values"),
    one("ConstantOfShape", 9, generate::constant_of_shape),
    one("Conv", 1, windows::conv).lacks(FLOATS_UP_TO_3D),
    one("ConvInteger", 10, quantize::conv_integer).lacks(UP_TO_3D),
    one("ConvTranspose", 1, windows::conv_transpose).lacks(FLOATS_UP_TO_3D),
    one("Cos", 7, |call| unary(call, Unary::Cos)),
    one("Cosh", 9, |call| call.input(0).widened(trigonometry::cosh)),
    one("CumSum", 11, reduce::cumulative_sum),
    one("DepthToSpace", 1, movement::depth_to_space),
    one("DequantizeLinear", 10, quantize::dequantize).lacks("types of under 8 bits, but for initializers of int4 and uint4; 8-bit floats"),
    one("Div", 1, |call| binary(call, Binary::Divide)),
    several("Dropout", 1, elementwise::dropout).lacks("training"),
    several("DynamicQuantizeLinear", 11, |call| quantize::dynamic(call.input(0)).into()),
    one("Einsum", 12, einsum::einsum),
    one("Elu", 1, |call| elementwise::selu(call, call.float("alpha", 1.0), 1.0)),
    one("Equal", 1, |call| binary(call, Binary::Equal)),
    one("Erf", 9, |call| unary(call, Unary::Erf)),
    one("Exp", 1, |call| unary(call, Unary::Exp)),
    one("Expand", 8, |call| call.input(0).broadcast(call.input(1))),
    one("EyeLike", 9, generate::eye_like),
    one("Flatten", 1, |call| movement::as_matrix(call.input(0), call.integer("axis").unwrap_or(1))),
    one("Floor", 1, |call| elementwise::rounded(call, Unary::Floor)),
    several("GRU", 1, recurrent::gru),
    one("Gather", 1, |call| call.input(0).gather(call.integer("axis").unwrap_or(0), call.input(1))),
    one("GatherElements", 11, |call| call.apply(ops::GatherElements(call.integer("axis").unwrap_or(0)), &call.first::<2>())),
    one("GatherND", 11, movement::gather_nd),
    one("Gelu", 20, |call| activation(call, call.choice("approximate", &[("none", Activation::Gelu), ("tanh", Activation::GeluTanh)]))),
    one("Gemm", 1, einsum::gemm),
    one("GlobalAveragePool", 1, |call| windows::global_pool(call.input(0), Reduction::Mean)),
    one("GlobalMaxPool", 1, |call| windows::global_pool(call.input(0), Reduction::Max)),
    one("Greater", 1, |call| binary(call, Binary::Greater)),
    one("GreaterOrEqual", 12, |call| binary(call, Binary::GreaterOrEqual)),
    one("GridSample", 16, windows::grid_sample),
    one("GroupNormalization", 18, normalize::group),
    one("HannWindow", 17, |call| signal::window(call, [0.5, -0.5, 0.0])),
    one("HardSigmoid", 1, |call| activation(call, Activation::HardSigmoid(call.float("alpha", 0.2), call.float("beta", 0.5)))),
    one("HardSwish", 14, |call| activation(call, Activation::HardSwish)),
    one("Hardmax", 1, normalize::hardmax),
    one("Identity", 1, |call| call.input(0)),
    Operator { name: "If", since: 1, lacks: "", lowering: Lowering::WithBodies(flow::branch) },
    one("InstanceNormalization", 1, normalize::instance),
    one("IsInf", 10, elementwise::is_infinite),
    one("IsNaN", 9, |call| call.input(0).combine(Binary::NotEqual, call.input(0))),
    one("LRN", 1, normalize::local_response),
    several("LSTM", 1, |call| recurrent::lstm(call, recurrent::Form::Floats)).lacks("`input_forget`"),
    several("LayerNormalization", 1, normalize::layer),
    one("LeakyRelu", 1, |call| activation(call, Activation::LeakyRelu(call.float("alpha", 0.01)))),
    one("Less", 1, |call| binary(call, Binary::Less)),
    one("LessOrEqual", 12, |call| binary(call, Binary::LessOrEqual)),
    one("Log", 1, |call| unary(call, Unary::Log)),
    one("LogSoftmax", 1, |call| normalize::softmax(call, true)),
    Operator { name: "Loop", since: 1, lacks: "", lowering: Lowering::WithBodies(flow::repeat) },
    one("MatMul", 1, |call| call.input(0).matmul(call.input(1))),
    one("MatMulInteger", 10, quantize::matmul_integer),
    one("Max", 1, |call| elementwise::fold(call, Binary::Max)),
    several("MaxPool", 1, windows::max_pool).lacks(FLOATS_UP_TO_3D),
    one("Mean", 1, |call| elementwise::fold(call, Binary::Add) / call.inputs.len() as f64),
    one("MeanVarianceNormalization", 9, normalize::mean_variance),
    one("Min", 1, |call| elementwise::fold(call, Binary::Min)),
    one("Mish", 18, |call| call.input(0).widened(|x| x * elementwise::softplus(x).tanh())),
    one("Mod", 10, |call| binary(call, if call.flag("fmod", false) { Binary::Remainder } else { Binary::Modulo })).lacks("floats without `fmod`"),
    one("Mul", 1, |call| binary(call, Binary::Multiply)),
    one("Neg", 1, |call| unary(call, Unary::Negate)),
    one("NonMaxSuppression", 10, reduce::suppress),
    one("NonZero", 9, |call| call.apply(ops::NonZero, &call.first::<1>())),
    one("Not", 1, |call| call.input(0).equals(0)),
    one("OneHot", 9, generate::one_hot),
    one("Or", 1, |call| binary(call, Binary::Or)),
    one("PRelu", 1, |call| binary(call, Binary::PRelu)),
    one("Pad", 1, movement::pad),
    one("Pow", 1, elementwise::power),
    one("QLinearConv", 10, quantize::linear_conv).lacks(UP_TO_3D),
    one("QLinearMatMul", 10, quantize::linear_matmul).lacks(LOW_BITS),
    one("QuantizeLinear", 10, quantize::quantize).lacks(LOW_BITS),
    one("RMSNormalization", 23, normalize::root_mean_square),
    several("RNN", 1, recurrent::plain),
    one("RandomNormal", 1, |call| generate::normal(call, false)),
    one("RandomNormalLike", 1, |call| generate::normal(call, true)),
    one("RandomUniform", 1, |call| generate::uniform(call, false)),
    one("RandomUniformLike", 1, |call| generate::uniform(call, true)),
    one("Range", 11, |call| call.apply(ops::Range, &call.first::<3>())),
    one("Reciprocal", 1, |call| unary(call, Unary::Reciprocal)),
    one("ReduceL1", 1, |call| reduce::sum(call, call.input(0).abs())),
    one("ReduceL2", 1, |call| call.input(0).widened(|x| reduce::sum(call, x * x).sqrt())),
    one("ReduceLogSum", 1, |call| call.input(0).widened(|x| reduce::sum(call, x).log())),
    one("ReduceLogSumExp", 1, reduce::log_sum_exp),
    one("ReduceMax", 1, |call| reduce::plain(call, Reduction::Max)),
    one("ReduceMean", 1, |call| reduce::plain(call, Reduction::Mean)),
    one("ReduceMin", 1, |call| reduce::plain(call, Reduction::Min)),
    one("ReduceProd", 1, |call| reduce::plain(call, Reduction::Product)),
    one("ReduceSum", 1, reduce::plain_sum),
    one("ReduceSumSquare", 1, |call| reduce::sum(call, call.input(0) * call.input(0))),
    one("Relu", 1, elementwise::relu),
    one("Reshape", 1, |call| call.apply(ops::Reshape { zero_keeps: !call.flag("allowzero", false) }, &call.first::<2>())),
    one("Resize", 10, resize::resize).lacks("blending integers or f64; `align_corners` with a scale that gives no whole length; `tf_half_pixel_for_nn` without `floor`; antialiasing without half pixels; cropping by scales or by the nearest pixel; either with a kept aspect, or before the last two axes unless `axes` names them"),
    one("ReverseSequence", 10, movement::reverse_sequence),
    one("RotaryEmbedding", 23, attention::rotary_embedding),
    one("Round", 11, |call| elementwise::rounded(call, Unary::Round)),
    one("STFT", 17, signal::short_time_fourier),
    Operator { name: "Scan", since: 8, lacks: "the form of opset 8", lowering: Lowering::WithBodies(flow::scan) },
    one("Scatter", 9, |call| movement::scatter(call, call.integer("axis").or(Some(0)))),
    one("ScatterElements", 11, |call| movement::scatter(call, call.integer("axis").or(Some(0)))).lacks("the reduction `mean`"),
    one("ScatterND", 11, |call| movement::scatter(call, None)).lacks("the reduction `mean`"),
    one("Selu", 1, |call| elementwise::selu(call, call.float("alpha", 1.673_263_2), call.float("gamma", 1.050_701))),
    one("Shape", 1, generate::shape),
    one("Shrink", 9, elementwise::shrink),
    one("Sigmoid", 1, |call| activation(call, Activation::Sigmoid)),
    one("Sign", 9, |call| unary(call, Unary::Sign)),
    one("Sin", 7, |call| unary(call, Unary::Sin)),
    one("Sinh", 9, |call| call.input(0).widened(trigonometry::sinh)),
    one("Size", 1, |call| call.input(0).shape().reduce(Reduction::Product, call.list(&[0])).lone()),
    one("Slice", 1, movement::slice),
    one("Softmax", 1, |call| normalize::softmax(call, false)),
    one("Softplus", 1, |call| call.input(0).widened(elementwise::softplus)),
    one("Softsign", 1, |call| call.input(0).widened(|x| x / (x.abs() + 1.0))),
    one("SpaceToDepth", 1, movement::space_to_depth),
    several("Split", 1, movement::split),
    one("Sqrt", 1, |call| unary(call, Unary::Sqrt)),
    one("Squeeze", 1, movement::squeeze),
    one("Sub", 1, |call| binary(call, Binary::Subtract)),
    one("Sum", 1, |call| elementwise::fold(call, Binary::Add)),
    one("Swish", 24, |call| elementwise::swish(call, call.float("alpha", 1.0))),
    one("Tan", 7, |call| call.input(0).widened(|x| x.sin() / x.cos())),
    one("Tanh", 1, |call| unary(call, Unary::Tanh)),
    one("ThresholdedRelu", 10, |call| call.input(0).above(f64::from(call.float("alpha", 1.0))).select(call.input(0), 0)),
    one("Tile", 1, movement::tile),
    several("TopK", 1, reduce::top),
    one("Transpose", 1, movement::transpose),
    one("Trilu", 14, generate::triangle),
    one("Unsqueeze", 1, movement::unsqueeze),
    one("Upsample", 1, resize::upsample).lacks("blending integers or f64"),
    one("Where", 9, |call| call.input(0).select(call.input(1), call.input(2))),
    one("Xor", 1, |call| binary(call, Binary::Xor)),
    one("com.microsoft.BiasGelu", 1, |call| microsoft::biased_activation(call, Activation::Gelu)),
    several("com.microsoft.DynamicQuantizeLSTM", 1, |call| recurrent::lstm(call, recurrent::Form::Bytes)).lacks("`input_forget`"),
    one("com.microsoft.DynamicQuantizeMatMul", 1, microsoft::dynamic_matmul),
    one("com.microsoft.FastGelu", 1, |call| microsoft::biased_activation(call, Activation::GeluTanh)),
    one("com.microsoft.FusedMatMul", 1, microsoft::fused_matmul).lacks("transposing the batch"),
    one("com.microsoft.Gelu", 1, |call| activation(call, Activation::Gelu)),
    one("com.microsoft.MatMulIntegerToFloat", 1, microsoft::matmul_to_float),
    one("com.microsoft.MatMulNBits", 1, microsoft::matmul_by_blocks).lacks("2 bits; zero points that are floats; `g_idx`"),
    one("com.microsoft.QGemm", 1, microsoft::gemm),
    one("com.microsoft.QLinearAdd", 1, |call| microsoft::binary(call, Binary::Add)),
    one("com.microsoft.QLinearAveragePool", 1, microsoft::pool).lacks("4 or more spatial axes; `channels_last`"),
    one("com.microsoft.QLinearConcat", 1, microsoft::concat),
    one("com.microsoft.QLinearGlobalAveragePool", 1, microsoft::global_pool).lacks("`channels_last`"),
    one("com.microsoft.QLinearLeakyRelu", 1, |call| microsoft::activation(call, Activation::LeakyRelu(call.float("alpha", 0.01)))),
    one("com.microsoft.QLinearMul", 1, |call| microsoft::binary(call, Binary::Multiply)),
    one("com.microsoft.QLinearSigmoid", 1, |call| microsoft::activation(call, Activation::Sigmoid)),
    one("com.microsoft.QLinearSoftmax", 1, microsoft::softmax),
    one("com.microsoft.QuickGelu", 1, |call| elementwise::swish(call, call.float("alpha", 1.702))),
    several("com.microsoft.SkipLayerNormalization", 1, microsoft::skip_norm).lacks("the outputs of statistics"),
];

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_sorted() {
        assert!(super::OPERATORS.is_sorted_by(|a, b| a.name < b.name));
    }
}
