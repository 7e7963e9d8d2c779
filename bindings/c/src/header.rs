//! Holds `isolane.h` to the code. The Rust compiler's view of every struct, constant and function
//! is written out as static assertions, which the C compiler then checks against the header.

use std::any::type_name;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use crate::fields::Choices;
use crate::graphs::{builder, layers, movement, operator};
use crate::models::{dense, digest, model, options, port, runner};
use crate::operators::{array, description, operations, run};
use crate::pvp::{file, filter, geometry, non_shared};
use crate::status::{self, Status};
use crate::{
    around, backend, block, codec, compressed, context, conv, dynamic, int16, local, pack, params,
    pool, pooling, quantization, quantize, saved, stream, tensor, volume,
};

const HEADER: &str = include_str!("../include/isolane.h");

/// How C spells a type. `__typeof__` lets the spellings nest without C's declarator rules.
trait CType {
    fn spelling() -> String;
}

macro_rules! spellings {
    ($($type:ty = $name:literal),+) => {$(
        impl CType for $type {
            fn spelling() -> String {
                $name.to_owned()
            }
        }
    )+};
}

spellings! {
    () = "void", c_void = "void", f32 = "float", f64 = "double",
    u8 = "uint8_t", u16 = "uint16_t", u32 = "uint32_t", u64 = "uint64_t", usize = "size_t",
    i8 = "int8_t", isize = "ptrdiff_t", i32 = "int32_t", i64 = "int64_t",
    Status = "isolane_status", conv::Conv = "isolane_conv2d", file::File = "isolane_pvp",
    isolane::untyped::AnyBlock = "isolane_block", pool::Pool = "isolane_pool",
    isolane::untyped::AnyConv3d = "isolane_conv3d",
    isolane::untyped::AnyStream = "isolane_stream",
    isolane::PackedMatrix = "isolane_packed_matrix",
    isolane::LocalConv2d = "isolane_local_conv2d",
    isolane::untyped::AnyDynamicConv2d = "isolane_dynamic_conv2d",
    model::Model = "isolane_model", runner::Runner = "isolane_runner",
    builder::Builder = "isolane_graph"
}

impl<T: CType> CType for *const T {
    fn spelling() -> String {
        format!("__typeof__({}) const *", T::spelling())
    }
}

impl<T: CType> CType for *mut T {
    fn spelling() -> String {
        format!("__typeof__({}) *", T::spelling())
    }
}

impl<T: CType, const N: usize> CType for [T; N] {
    fn spelling() -> String {
        format!("__typeof__({})[{N}]", T::spelling())
    }
}

/// A function pointer that may be null.
impl<F: CType> CType for Option<F> {
    fn spelling() -> String {
        F::spelling()
    }
}

macro_rules! function_pointers {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R: CType $(, $first: CType $(, $rest: CType)*)?> CType
            for unsafe extern "C" fn($($first $(, $rest)*)?) -> R
        {
            fn spelling() -> String {
                let list: &[String] = &[$($first::spelling() $(, $rest::spelling())*)?];
                let list = if list.is_empty() { "void".to_owned() } else { list.join(", ") };
                format!("__typeof__({}) (*)({list})", R::spelling())
            }
        }
        $(function_pointers!($($rest)*);)?
    };
}
function_pointers!(A B C D E F G H I);

/// The assertions, and the names that they cover.
#[derive(Default)]
struct Checks {
    source: String,
    names: BTreeSet<&'static str>,
}

impl Checks {
    fn assert(&mut self, about: &str, condition: String) {
        self.source += &format!("_Static_assert({condition}, \"{about} differs from Rust\");\n");
    }

    fn same_type<T: CType>(&mut self, about: &str, expression: &str) {
        let types = format!("__typeof__({expression}), {}", T::spelling());
        self.assert(about, format!("__builtin_types_compatible_p({types})"));
    }

    fn constant(&mut self, name: &'static str, value: impl Into<i64>) {
        self.names.insert(name);
        self.assert(name, format!("{name} == {}", value.into()));
    }

    fn choices<T>(&mut self, choices: Choices<T>) {
        choices.0.iter().for_each(|&(name, code, _)| self.constant(name, code));
    }

    fn function<F: CType>(&mut self, name: &'static str, _: F) {
        self.names.insert(name);
        self.same_type::<F>(name, &format!("&{name}"));
    }

    /// Returns the field's size.
    fn field<S: CType, T: CType>(&mut self, field: &str, offset: usize, _: fn(S) -> T) -> usize {
        let (owner, field) = (S::spelling(), field.trim_start_matches("r#"));
        let about = format!("{owner}.{field}");
        self.assert(&about, format!("offsetof({owner}, {field}) == {offset}"));
        self.same_type::<T>(&about, &format!("(({owner} *)0)->{field}"));
        size_of::<T>()
    }

    fn layout<S>(&mut self, name: &'static str, fields: &[usize]) {
        let (size, align) = (size_of::<S>(), align_of::<S>());
        let listed: usize = fields.iter().sum();
        assert_eq!(listed, size, "{} has padding, or a field that is not listed", type_name::<S>());
        self.names.insert(name);
        self.assert(name, format!("sizeof({name}) == {size} && _Alignof({name}) == {align}"));
    }
}

macro_rules! structs {
    ($($name:literal = $type:ty { $($field:ident)+ })+) => {
        spellings!($($type = $name),+);

        fn check_structs(checks: &mut Checks) {$(
            let fields = [$(
                checks.field(stringify!($field), offset_of!($type, $field), |it: $type| it.$field)
            ),+];
            checks.layout::<$type>($name, &fields);
        )+}
    };
}

macro_rules! functions {
    ($($module:ident::$name:ident($($argument:ty),*))+) => {
        fn check_functions(checks: &mut Checks) {$(
            let pointer = $module::$name as unsafe extern "C" fn($($argument),*) -> _;
            checks.function(stringify!($name), pointer);
        )+}
    };
}

structs! {
    "isolane_backend_info" = backend::BackendInfo { size name features selected software_fma }
    "isolane_shape" = tensor::Shape { batch height width channels }
    "isolane_tensor" = tensor::RawTensor { size data len shape pixel_stride r#type layout }
    "isolane_weights" = tensor::RawWeights { size data len r#type layout }
    "isolane_context" = context::RawContext {
        size workspace workspace_bytes pool parallel_for user threads overhead_ns
    }
    "isolane_conv2d_params" = params::Params {
        size kernel input_channels output_channels groups stride dilation pads output_padding
        size_hint backend input_type output_type padding pad_mode pad_value transposed activation
        activation_args algorithm
    }
    "isolane_quantization" = quantization::RawQuantization {
        size scales scales_len weight_zero_points weight_zero_points_len scaling input_scale
        output_scale input_zero_point output_zero_point has_pad_value pad_value has_clamp clamp
        residual_scale residual_zero_point
    }
    "isolane_conv2d_info" = conv::ConvInfo {
        size backend kernel_name input_type output_type algorithm reserved
    }
    "isolane_pool2d_params" = pooling::PoolParams {
        size kernel stride dilation pads backend pooling padding ceil_mode zero_point
        tflite_rounding reserved
    }
    "isolane_depth_params" = volume::DepthParams {
        size kernel stride dilation pads output_padding size_hint
    }
    "isolane_array" = array::RawArray {
        size data len rank shape strides r#type has_strides scale zero_point
    }
    "isolane_step" = description::RawStep { operation operands r#type activation activation_args }
    "isolane_operator" = description::RawOperator {
        size backend steps step_count axis axes axis_count sizes groups block_size weights bias
        column_scales column_zero_points columns operation activation activation_args epsilon scale
        scales cubic_coefficient coordinates
    }
    "isolane_usual_shape" = options::UsualShape { input rank shape }
    "isolane_model_options" = options::RawOptions {
        size backend usual_shapes usual_shape_count memory_limit trip_limit numerics no_winograd
    }
    "isolane_model_info" = model::ModelInfo {
        size backend input_count output_count numerics reserved
    }
    "isolane_port" = port::RawPort { size name rank shape open r#type any_rank }
    "isolane_depthwise_params" = pack::PackParams { size kernel channels strides }
    "isolane_range" = codec::Range { min max }
    "isolane_code_blocks" = codec::CodeBlocks { bits rows columns block }
    "isolane_compressed_weights" = compressed::RawCompressed {
        size codes codes_len scales scales_len zero_points zero_points_len block range codec layout
    }
    "isolane_pvp_info" = file::FileInfo { size frames torn_bytes }
    "isolane_pvp_frame_info" = file::FrameInfo {
        size shape value_count timestamp range shared compressed
    }
    "isolane_pvp_layers" = geometry::Layers { pre post }
    "isolane_pvp_geometry" = geometry::RawGeometry { size pre post patch arbors shared }
    "isolane_pvp_local_params" = non_shared::LocalParams {
        size backend bias bias_len activation activation_args with_margin
    }
}

functions! {
    status::isolane_last_error()
    backend::isolane_version()
    backend::isolane_backend_selected(_)
    backend::isolane_backend_count(_)
    backend::isolane_backend_get_info(_, _)
    pool::isolane_pool_create(_, _)
    pool::isolane_pool_destroy(_)
    pool::isolane_pool_keep_warm(_)
    pool::isolane_pool_let_cool(_)
    conv::isolane_conv2d_create(_, _, _, _, _)
    conv::isolane_conv2d_create_int8(_, _, _, _, _, _)
    int16::isolane_conv2d_create_int16(_, _, _, _, _, _)
    conv::isolane_conv2d_destroy(_)
    conv::isolane_conv2d_get_info(_, _)
    conv::isolane_conv2d_output_shape(_, _, _)
    conv::isolane_conv2d_workspace_bytes(_, _, _)
    conv::isolane_conv2d_run(_, _, _, _, _)
    around::isolane_conv2d_run_concatenated(_, _, _, _, _, _)
    around::isolane_conv2d_run_within(_, _, _, _, _)
    around::isolane_conv2d_run_fused(_, _, _, _, _, _)
    around::isolane_conv2d_fused_workspace_bytes(_, _, _)
    stream::isolane_stream_create(_, _, _)
    stream::isolane_stream_destroy(_)
    stream::isolane_stream_reset(_)
    stream::isolane_stream_workspace_bytes(_, _, _)
    stream::isolane_stream_outputs_of_push(_, _, _)
    stream::isolane_stream_outputs_of_finish(_, _)
    stream::isolane_stream_push(_, _, _, _, _, _, _)
    stream::isolane_stream_finish(_, _, _, _, _)
    dynamic::isolane_dynamic_conv2d_create(_, _, _, _, _, _, _, _)
    dynamic::isolane_dynamic_conv2d_destroy(_)
    dynamic::isolane_dynamic_conv2d_output_shape(_, _, _)
    dynamic::isolane_dynamic_conv2d_workspace_bytes(_, _, _)
    dynamic::isolane_dynamic_conv2d_run(_, _, _, _, _, _)
    local::isolane_local_conv2d_create(_, _, _, _, _, _, _)
    local::isolane_local_conv2d_destroy(_)
    local::isolane_local_conv2d_output_shape(_, _, _)
    local::isolane_local_conv2d_workspace_bytes(_, _, _)
    local::isolane_local_conv2d_run(_, _, _, _, _)
    pooling::isolane_pool2d_output_shape(_, _, _)
    pooling::isolane_pool2d_run(_, _, _, _)
    volume::isolane_conv3d_create(_, _, _, _, _, _)
    volume::isolane_conv3d_create_int8(_, _, _, _, _, _, _)
    volume::isolane_conv3d_create_int16(_, _, _, _, _, _, _)
    volume::isolane_conv3d_destroy(_)
    volume::isolane_conv3d_output_shape(_, _, _, _, _)
    volume::isolane_conv3d_workspace_bytes(_, _, _)
    volume::isolane_conv3d_run(_, _, _, _, _, _)
    volume::isolane_conv3d_saved_bytes(_, _)
    volume::isolane_conv3d_save(_, _, _)
    volume::isolane_conv3d_load(_, _, _, _, _, _, _)
    volume::isolane_pool3d_output_shape(_, _, _, _, _, _)
    volume::isolane_pool3d_run(_, _, _, _, _, _)
    quantize::isolane_quantize(_, _, _, _, _, _, _)
    quantize::isolane_dequantize(_, _, _, _, _, _, _)
    run::isolane_packed_matrix_create(_, _, _)
    run::isolane_packed_matrix_destroy(_)
    run::isolane_operator_output_shape(_, _, _, _, _)
    run::isolane_operator_workspace_bytes(_, _, _, _, _, _)
    run::isolane_operator_run(_, _, _, _, _)
    block::isolane_block_create(_, _, _, _)
    block::isolane_block_destroy(_)
    block::isolane_block_output_shape(_, _, _)
    block::isolane_block_workspace_bytes(_, _, _)
    block::isolane_block_run(_, _, _, _, _)
    saved::isolane_conv2d_saved_bytes(_, _)
    saved::isolane_conv2d_save(_, _, _)
    saved::isolane_conv2d_load(_, _, _, _, _, _, _)
    saved::isolane_block_saved_bytes(_, _)
    saved::isolane_block_save(_, _, _)
    saved::isolane_block_load(_, _, _, _, _, _)
    model::isolane_model_open(_, _, _)
    model::isolane_model_load(_, _, _, _)
    model::isolane_model_destroy(_)
    model::isolane_model_get_info(_, _)
    model::isolane_model_get_input(_, _, _)
    model::isolane_model_get_output(_, _, _)
    model::isolane_model_saved_bytes(_, _)
    model::isolane_model_save(_, _, _)
    runner::isolane_runner_create(_, _)
    runner::isolane_runner_destroy(_)
    runner::isolane_runner_set_seed(_, _)
    runner::isolane_runner_run(_, _, _, _)
    runner::isolane_runner_get_output(_, _, _)
    runner::isolane_runner_run_into(_, _, _, _, _, _)
    digest::isolane_digest(_, _, _)
    builder::isolane_graph_create(_)
    builder::isolane_graph_destroy(_)
    builder::isolane_graph_input(_, _, _)
    builder::isolane_graph_constant(_, _, _)
    builder::isolane_graph_output(_, _, _)
    builder::isolane_model_create(_, _, _)
    operator::isolane_graph_operator(_, _, _, _, _)
    operator::isolane_graph_cast(_, _, _, _)
    layers::isolane_graph_conv2d(_, _, _, _, _, _)
    layers::isolane_graph_pool2d(_, _, _, _)
    layers::isolane_graph_quantize(_, _, _, _, _)
    layers::isolane_graph_dequantize(_, _, _, _, _)
    movement::isolane_graph_shape(_, _, _)
    movement::isolane_graph_reshape(_, _, _, _)
    movement::isolane_graph_permute(_, _, _, _, _)
    movement::isolane_graph_slice(_, _, _, _, _, _, _)
    movement::isolane_graph_concat(_, _, _, _, _)
    movement::isolane_graph_pad(_, _, _, _, _, _)
    pack::isolane_depthwise_packed_bytes(_, _, _)
    pack::isolane_depthwise_pack(_, _, _, _, _, _, _, _)
    pack::isolane_depthwise_unpack(_, _, _, _, _, _, _, _)
    codec::isolane_scan_range(_, _, _, _)
    codec::isolane_compress_u8(_, _, _, _, _, _)
    codec::isolane_encode_u8(_, _, _, _, _, _)
    codec::isolane_decode_u8(_, _, _, _, _)
    codec::isolane_encode_i8(_, _, _, _, _, _, _)
    codec::isolane_decode_i8(_, _, _, _, _, _, _)
    codec::isolane_encode_f16(_, _, _, _)
    codec::isolane_decode_f16(_, _, _, _)
    codec::isolane_encode_bf16(_, _, _, _)
    codec::isolane_decode_bf16(_, _, _, _)
    codec::isolane_code_blocks_lengths(_, _, _, _)
    codec::isolane_encode_blocks(_, _, _, _, _, _, _, _, _)
    codec::isolane_decode_blocks(_, _, _, _, _, _, _, _, _)
    compressed::isolane_conv2d_create_compressed(_, _, _, _, _)
    file::isolane_pvp_open(_, _, _)
    file::isolane_pvp_commit(_)
    file::isolane_pvp_close(_)
    file::isolane_pvp_get_info(_, _)
    file::isolane_pvp_get_frame_info(_, _, _)
    file::isolane_pvp_get_geometry(_, _, _, _)
    file::isolane_pvp_decode(_, _, _, _, _)
    file::isolane_pvp_read(_, _, _, _, _)
    file::isolane_pvp_append(_, _, _, _, _, _)
    file::isolane_pvp_rewrite(_, _, _, _, _, _, _)
    file::isolane_pvp_trim(_)
    file::isolane_pvp_convert(_, _, _, _)
    geometry::isolane_pvp_value_count(_, _)
    filter::isolane_pvp_read_filter(_, _, _, _, _, _, _)
    filter::isolane_pvp_read_compressed_filter(_, _, _, _, _, _, _, _)
    filter::isolane_pvp_append_filter(_, _, _, _, _)
    non_shared::isolane_pvp_read_local(_, _, _, _, _, _)
}

fn check_constants(checks: &mut Checks) {
    checks.constant("ISOLANE_VERSION", backend::VERSION);
    checks.constant("ISOLANE_OK", Status::Ok as i32);
    checks.constant("ISOLANE_ERROR_ARGUMENT", Status::Argument as i32);
    checks.constant("ISOLANE_ERROR_UNSUPPORTED", Status::Unsupported as i32);
    checks.constant("ISOLANE_ERROR_RESOURCES", Status::Resources as i32);
    checks.constant("ISOLANE_ERROR_IO", Status::Io as i32);
    checks.constant("ISOLANE_ERROR_FORMAT", Status::Format as i32);
    checks.constant("ISOLANE_ERROR_INTERNAL", Status::Internal as i32);
    checks.constant("ISOLANE_ERROR_LIMIT", Status::Limit as i32);
    checks.constant("ISOLANE_DIGEST_BYTES", digest::DIGEST_BYTES as i64);
    checks.constant("ISOLANE_NO_NODE", builder::NO_NODE);
    checks.constant("ISOLANE_MAX_RANK", array::MOST_AXES as i64);
    checks.constant("ISOLANE_OPERAND_OUTPUT", operations::OUTPUT_OPERAND);
    checks.constant("ISOLANE_OPERAND_STEP", operations::STEP_OPERAND);
    checks.choices(array::DATA_TYPES);
    checks.choices(operations::OPERATIONS);
    checks.choices(operations::COORDINATES);
    checks.choices(dense::MODEL_TYPES);
    checks.choices(options::NUMERICS);
    checks.choices(around::FUSIONS);
    checks.choices(pooling::POOLINGS);
    checks.choices(tensor::TYPES);
    checks.choices(tensor::LAYOUTS);
    checks.choices(tensor::WEIGHT_LAYOUTS);
    checks.choices(params::PADDINGS);
    checks.choices(params::PAD_MODES);
    checks.choices(params::ACTIVATIONS);
    checks.choices(params::ALGORITHMS);
    checks.choices(quantization::SCALINGS);
    checks.choices(codec::ROUNDINGS);
    checks.choices(codec::CHANNEL_AXES);
    checks.choices(compressed::CODECS);
    checks.choices(file::MODES);
    checks.choices(file::ENCODINGS);
}

fn checks() -> Checks {
    let mut checks = Checks::default();
    check_structs(&mut checks);
    check_functions(&mut checks);
    check_constants(&mut checks);
    checks
}

/// What the C compiler has against `header`, if anything.
fn complaints(header: &str) -> Option<String> {
    let mut compiler = Command::new("cc");
    compiler.args(["-std=c11", "-fsyntax-only", "-xc", "-"]);
    let mut child = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("cc runs");
    // Rust's `c_char` is only another name for `i8` or `u8`.
    let char = std::ffi::c_char::spelling();
    let includes = "#include <stddef.h>\n#include <stdint.h>\n#include <string.h>";
    let source = format!("{includes}\n#define char {char}\n{header}{}", checks().source);
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn layouts_constants_and_signatures_agree() {
    if let Some(complaints) = complaints(HEADER) {
        panic!("isolane.h is out of step with the code:\n{complaints}");
    }
}

#[test]
fn a_wrong_header_is_noticed() {
    for (right, wrong) in [
        ("ISOLANE_PAD_EDGE = 1", "ISOLANE_PAD_EDGE = 7"),
        ("float pad_value;", "int32_t pad_value;"),
        ("size_t groups;", "size_t groups, more;"),
        ("isolane_backend_count(size_t *", "isolane_backend_count(uint32_t *"),
    ] {
        let complaints = complaints(&HEADER.replace(right, wrong));
        assert!(complaints.is_some_and(|text| text.contains("differs from Rust")), "{wrong}");
    }
}

#[test]
fn all_that_the_header_declares_is_checked() {
    let declared = HEADER.lines().filter_map(|line| {
        match line.split([' ', '(', '*']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            ["typedef", "struct", name, "{", ..] | ["#define", name, _, ..] => Some(name),
            [name, "=", ..] if name.starts_with("ISOLANE_") => Some(name),
            _ if line.starts_with([' ', '/']) || line.starts_with("static") => None,
            _ => line
                .split_once('(')
                .and_then(|(start, _)| start.rsplit([' ', '*']).next())
                .filter(|name| name.starts_with("isolane_")),
        }
    });
    let (declared, checked) = (declared.collect::<BTreeSet<_>>(), checks().names);
    assert_eq!(declared.symmetric_difference(&checked).collect::<Vec<_>>(), [&""; 0]);
}
