/* isolane: inference kernels with the same output bits on every CPU and thread count.
 * For C99 and C++. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Describe a layer in an isolane_conv2d_params, plan it once with isolane_conv2d_create, and run it
 * on any number of tensors with isolane_conv2d_run. For a whole network, start from
 * isolane_model_open or isolane_graph_create. These rules hold for every function:
 *
 * Errors.   A call that can fail returns an isolane_status, and isolane_last_error tells more. A
 *           refused call writes no output, except that a handle to be created is set to NULL.
 * Pointers. A `len` counts elements, and `bytes` counts bytes. A pointer may be NULL only where
 *           that is said, or if its length is 0. NULL, an address that is not aligned for its type,
 *           a wrong length, and an array to be written that overlaps another array of the call are
 *           errors. No pointer is kept after a call returns. What no library can check is yours to
 *           ensure: that memory is as long as you say, that strings end, that handles are live, and
 *           that no other thread changes any of them during the call.
 * Structs.  One that begins with `size` may get more fields in later releases. Set `size` to its
 *           sizeof and zero the rest, as the isolane_make_ functions do, and then set what you
 *           need. A newer library gives the fields that you lack their defaults, and an older one
 *           refuses a field that it does not know unless that is 0. Flags are 0 or 1.
 * Floats.   On x86-64 and aarch64, a thread's flush-to-zero, rounding mode and unmasked exceptions
 *           do not affect a call, and the thread gets its controls and status flags back.
 * Threads.  Any number of threads may use a layer, a block, a model or a pool at once. A runner, a
 *           graph and a weight file each serve one call at a time. No thread is started except by
 *           isolane_pool_create.
 */
#ifndef ISOLANE_H
#define ISOLANE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Versions and errors --------------------------------------------------------------------- */

/** This header's release, as major * 1000000 + minor * 1000 + patch. */
#define ISOLANE_VERSION 1000

/** The ISOLANE_VERSION of the library that is running. */
uint32_t isolane_version(void);

/** Anything but ISOLANE_OK is a failure. Later releases may add codes. */
typedef int32_t isolane_status;
enum {
    ISOLANE_OK = 0,
    ISOLANE_ERROR_ARGUMENT = 1,    /**< An argument is invalid, or does not fit the others. */
    ISOLANE_ERROR_UNSUPPORTED = 2, /**< This release or CPU lacks that mix of options. */
    ISOLANE_ERROR_RESOURCES = 3,   /**< The system refused memory or a thread. */
    ISOLANE_ERROR_IO = 4,          /**< The system refused an operation on a file. */
    ISOLANE_ERROR_FORMAT = 5,      /**< Stored data is damaged, or is not what the call asks for. */
    ISOLANE_ERROR_INTERNAL = 6,    /**< A bug in isolane. Outputs may be partly written. */
    ISOLANE_ERROR_LIMIT = 7        /**< A model or its run passed a limit on size or on trips. */
};

/** The message of this thread's latest failure, in UTF-8, or "". It names the argument, its value
 *  and the value needed. It lasts until the thread fails again or ends. */
const char *isolane_last_error(void);

/* ---- Back ends ------------------------------------------------------------------------------- */

/** A set of kernels that this CPU can run. All give the same bits. The strings are never freed. */
typedef struct isolane_backend_info {
    size_t size;
    const char *name;     /**< Such as "portable", "avx2" or "neon". */
    const char *features; /**< The CPU features that it uses, with commas between them. */
    int32_t selected;     /**< Whether it is the one that isolane_backend_selected names. */
    int32_t software_fma; /**< Whether it fuses multiply-adds in software, which is slow. */
} isolane_backend_info;

/** The default back end: the one that the environment variable ISOLANE_BACKEND names, or else the
 *  fastest. The variable is read once. Packing, codecs and weight files always use it. */
isolane_status isolane_backend_selected(const char **name);

/** How many back ends this CPU can run. */
isolane_status isolane_backend_count(size_t *count);

/** Describes one of them. The fastest is 0, and "portable" is the last. Set `info->size` first. */
isolane_status isolane_backend_get_info(size_t index, isolane_backend_info *info);

/* ---- Tensors --------------------------------------------------------------------------------- */

typedef int32_t isolane_type;
enum {
    ISOLANE_TYPE_F32 = 0,
    ISOLANE_TYPE_F16 = 1, /**< IEEE 754 binary16, held in uint16_t or _Float16. */
    ISOLANE_TYPE_U8 = 2,
    ISOLANE_TYPE_I8 = 3,
    ISOLANE_TYPE_I32 = 4,
    ISOLANE_TYPE_I64 = 5, /**< Only for an isolane_array. */

    /* Only for models and graphs. */
    ISOLANE_TYPE_BOOL = 6, /**< A uint8_t that is 0 or 1. */
    ISOLANE_TYPE_U16 = 7,
    ISOLANE_TYPE_I16 = 8, /**< Also for an int16 layer. */
    ISOLANE_TYPE_U32 = 9,
    ISOLANE_TYPE_U64 = 10,
    ISOLANE_TYPE_F64 = 11
};

/** The layout never changes a result, and the tensors of one run may differ in it. */
typedef int32_t isolane_layout;
enum {
    ISOLANE_LAYOUT_NHWC = 0, /**< The fastest, since it is read and written where it lies. */
    ISOLANE_LAYOUT_NCHW = 1  /**< Transposed through the workspace, a piece at a time. */
};

/** A tensor's sizes, whatever its layout. None is 0. */
typedef struct isolane_shape {
    size_t batch, height, width, channels;
} isolane_shape;

/** A view of your memory. Data that starts on a 64-byte boundary runs fastest. */
typedef struct isolane_tensor {
    size_t size;
    void *data; /**< Written only if the tensor is an output. */
    size_t len; /**< Exactly the shape's product or, with a pixel stride, enough to reach the last
                     pixel's last channel. */
    isolane_shape shape;
    size_t pixel_stride; /**< 0 if dense. In NHWC, the elements from one pixel to the next, for a
                              channel slice of a wider tensor. The rest is not read or written. */
    isolane_type type;
    isolane_layout layout;
} isolane_tensor;

/** A dense NHWC tensor. */
static inline isolane_tensor isolane_make_tensor(isolane_type type, const void *data, size_t len,
                                                 isolane_shape shape) {
    isolane_tensor tensor;
    memset(&tensor, 0, sizeof tensor);
    tensor.size = sizeof tensor;
    memcpy(&tensor.data, &data, sizeof data); /* A cast would warn in strict builds. */
    tensor.len = len;
    tensor.shape = shape;
    tensor.type = type;
    return tensor;
}

/* ---- Threads and workspace ------------------------------------------------------------------- */

/** isolane's own threads, which are quick enough to share a layer of a few microseconds. A pool
 *  serves one run at a time: a run that finds it busy stays on its own thread. Idle threads spin
 *  briefly and then sleep. The child of a fork may run on its parent's pool, which then uses only
 *  the calling thread, and may destroy it. */
typedef struct isolane_pool isolane_pool;

/** Starts a pool. The thread that runs a layer counts as one of `threads`. */
isolane_status isolane_pool_create(size_t threads, isolane_pool **pool);

/** Ends its threads and frees it. NULL is ignored. */
void isolane_pool_destroy(isolane_pool *pool);

/** Wakes its threads, and keeps them awake through gaps of some milliseconds. Call it a little
 *  before a network's first layer. Calls nest. */
isolane_status isolane_pool_keep_warm(isolane_pool *pool);

/** Undoes one isolane_pool_keep_warm. */
isolane_status isolane_pool_let_cool(isolane_pool *pool);

/** One share of a run. Any thread may call it, whatever its floating-point controls. */
typedef void (*isolane_task)(void *job, size_t index);

/** Your thread pool. It calls `task(job, index)` for each index below `count`, in any order, at
 *  once or in turn, and must not return while one of those calls is running or could still start.
 *  It must not throw or longjmp. Dropping or repeating an index loses only time.
 *
 *  It is called on the thread that runs the layer, with the default floating-point controls.
 *  `count` is at most the context's `threads`. A small layer does not call it at all. */
typedef void (*isolane_parallel_for)(void *user, size_t count, isolane_task task, void *job);

/** What a run borrows. It never changes a result. One serves a whole network, one run at a time. */
typedef struct isolane_context {
    size_t size;
    void *workspace; /**< Any contents and alignment. With it a run allocates nothing. If it is
                          NULL, each run allocates and frees what it needs. */
    size_t workspace_bytes;
    isolane_pool *pool;                /**< isolane's threads, or NULL. */
    isolane_parallel_for parallel_for; /**< Or else your threads, or NULL. */
    void *user;                        /**< Its first argument. */
    size_t threads;                    /**< How many tasks it can run at once, or 0 without it. */
    size_t overhead_ns; /**< About how long it takes for empty tasks, or 0 for 2000. A layer gets
                             only the threads that it can keep busy for a few times that long. */
} isolane_context;

/** A context for the calling thread alone. */
static inline isolane_context isolane_make_context(void *workspace, size_t workspace_bytes) {
    isolane_context context;
    memset(&context, 0, sizeof context);
    context.size = sizeof context;
    context.workspace = workspace;
    context.workspace_bytes = workspace_bytes;
    return context;
}

/* ---- Describing a layer ---------------------------------------------------------------------- */

typedef int32_t isolane_padding;
enum {
    ISOLANE_PADDING_EXPLICIT = 0, /**< As `pads` says. */
    ISOLANE_PADDING_SAME = 1      /**< Enough for ceil(input / stride) outputs, with an odd one at
                                       the bottom or right. If transposed, input * stride
                                       outputs. */
};

typedef int32_t isolane_pad_mode;
enum {
    ISOLANE_PAD_CONSTANT = 0, /**< v v | 1 2 3 */
    ISOLANE_PAD_EDGE = 1,     /**< 1 1 | 1 2 3 */
    ISOLANE_PAD_REFLECT = 2   /**< 3 2 | 1 2 3 */
};

/** Applied after the bias, the sum and the residual. A NaN stays a NaN. */
typedef int32_t isolane_activation;
enum {
    ISOLANE_ACTIVATION_NONE = 0,
    ISOLANE_ACTIVATION_RELU = 1,
    ISOLANE_ACTIVATION_RELU6 = 2,
    ISOLANE_ACTIVATION_CLAMP = 3,      /**< `activation_args` is {low, high}, infinite or not. */
    ISOLANE_ACTIVATION_LEAKY_RELU = 4, /**< `activation_args` is {slope, 0}. */
    ISOLANE_ACTIVATION_HARD_SWISH = 5, /**< x * clamp(x / 6 + 1 / 2, 0, 1) */
    ISOLANE_ACTIVATION_SIGMOID = 6,    /**< 1 / (1 + exp(-x)) */
    ISOLANE_ACTIVATION_SILU = 7,       /**< x / (1 + exp(-x)) */
    /** clamp(alpha * x + beta, 0, 1), where `activation_args` is {alpha, beta}. */
    ISOLANE_ACTIVATION_HARD_SIGMOID = 8,
    ISOLANE_ACTIVATION_TANH = 9,
    ISOLANE_ACTIVATION_GELU = 10,     /**< x * (1 + erf(x / sqrt(2))) / 2 */
    ISOLANE_ACTIVATION_GELU_TANH = 11 /**< Its approximation by a tanh. */
};

/** A named algorithm keeps its output bits in every later release. The Winograd ones take layers
 *  that are neither 1x1 nor transposed, and their figures are for 3x3 at stride 1. In int8 all give
 *  the same exact sums, and one that could not is passed over for ISOLANE_ALGORITHM_DIRECT. */
typedef int32_t isolane_algorithm;
enum {
    ISOLANE_ALGORITHM_AUTO = 0,   /**< Chosen from the params, so with the same bits on every
                                       machine. A later release may choose differently. */
    ISOLANE_ALGORITHM_DIRECT = 1, /**< One fused multiply-add for each tap and input channel. */
    ISOLANE_ALGORITHM_WINOGRAD_2X2 = 2, /**< 4/9 of the multiplications, 16/9 of the weights. */
    ISOLANE_ALGORITHM_WINOGRAD_4X4 = 3  /**< 1/4 of the multiplications, 4 times the weights. */
};

/** A convolution. Pairs are {height, width}. A 1-D layer has height 1, and a fully connected one is
 *  1x1 over a tensor of one pixel. A field that does not apply must be 0. */
typedef struct isolane_conv2d_params {
    size_t size;
    size_t kernel[2];
    size_t input_channels;
    size_t output_channels;
    size_t groups; /**< One for each input channel is depthwise, with any depth multiplier. */
    size_t stride[2];
    size_t dilation[2];
    ptrdiff_t pads[4];        /**< {top, left, bottom, right}. A negative amount crops. */
    size_t output_padding[2]; /**< If transposed, extra outputs at the bottom and right. */
    size_t size_hint[2];      /**< The input's usual size, for ISOLANE_ALGORITHM_AUTO, or {0, 0}.
                                   The layer still runs on any size. */
    const char *backend;      /**< A back end's name, or NULL for the selected one. */
    isolane_type input_type;
    isolane_type output_type; /**< Also that of a residual. */
    isolane_padding padding;
    isolane_pad_mode pad_mode; /**< ISOLANE_PAD_CONSTANT if transposed. */
    float pad_value;           /**< An int8 layer has it in its quantization instead. */
    int32_t transposed; /**< As in ONNX: out[i * stride + k * dilation - pad] += in[i] * w[k]. */
    isolane_activation activation; /**< An int8 layer clamps by its quantization instead. It takes
                                        the other kinds with ISOLANE_SCALING_FLOAT. */
    float activation_args[2];
    isolane_algorithm algorithm;
} isolane_conv2d_params;

/** An f32 layer with one group, stride and dilation 1, and no padding or activation. */
static inline isolane_conv2d_params isolane_make_conv2d_params(size_t kernel_height,
                                                               size_t kernel_width,
                                                               size_t input_channels,
                                                               size_t output_channels) {
    isolane_conv2d_params params;
    memset(&params, 0, sizeof params);
    params.size = sizeof params;
    params.kernel[0] = kernel_height;
    params.kernel[1] = kernel_width;
    params.input_channels = input_channels;
    params.output_channels = output_channels;
    params.groups = 1;
    params.stride[0] = params.stride[1] = 1;
    params.dilation[0] = params.dilation[1] = 1;
    return params;
}

/** The order of a filter, slowest first. O is all output channels and I one group's input channels.
 *  In a transposed layer, I is all input channels and O one group's output channels.
 *  docs/convolution.md gives the order of each framework's kinds of layer. */
typedef int32_t isolane_weight_layout;
enum {
    ISOLANE_WEIGHTS_HWIO = 0,   /**< TensorFlow, JAX, and depthwise in TensorFlow Lite, XNNPACK. */
    ISOLANE_WEIGHTS_OIHW = 1,   /**< PyTorch and ONNX. */
    ISOLANE_WEIGHTS_OHWI = 2,   /**< TensorFlow Lite and XNNPACK, except depthwise layers. */
    ISOLANE_WEIGHTS_IOHW = 3,   /**< Transposed layers of PyTorch and ONNX. */
    ISOLANE_WEIGHTS_PACKED = 4, /**< The bytes of isolane_depthwise_pack, with the bias in them. */
    ISOLANE_WEIGHTS_HWOI = 5    /**< Transposed layers of TensorFlow and Keras. */
};

/** A filter's values. Its sizes come from the params. */
typedef struct isolane_weights {
    size_t size;
    const void *data;
    size_t len; /**< In elements or, if packed, in bytes. */
    isolane_type type;
    isolane_weight_layout layout;
} isolane_weights;

static inline isolane_weights isolane_make_weights(isolane_type type, isolane_weight_layout layout,
                                                   const void *data, size_t len) {
    isolane_weights weights;
    memset(&weights, 0, sizeof weights);
    weights.size = sizeof weights;
    weights.data = data;
    weights.len = len;
    weights.type = type;
    weights.layout = layout;
    return weights;
}

/** How an int8 layer's sum, bias + sum((x - its zero point) * (w - its zero point)), which is
 *  exact, becomes an output. */
typedef int32_t isolane_scaling;
enum {
    ISOLANE_SCALING_NONE = 0,  /**< The output is the sum, in I32. */
    ISOLANE_SCALING_FLOAT = 1, /**< Rounds once, as ONNX Runtime and XNNPACK do. `scales` holds the
                                    input's scale times the weights', over the output's. */
    ISOLANE_SCALING_TFLITE = 2, /**< Rounds twice in fixed point, as TensorFlow Lite's convolutions
                                     do. `scales` holds the weights' scales. It takes no residual. */
    /** The same scales, but one rounding from double with ties away from zero, as in LiteRT's fully
     *  connected layers. */
    ISOLANE_SCALING_TFLITE_FULLY_CONNECTED = 3
};

/** Each array has one value, or one for each output channel. A field that does not apply is 0. */
typedef struct isolane_quantization {
    size_t size;
    const float *scales;
    size_t scales_len;
    const int32_t *weight_zero_points; /**< NULL for 0. */
    size_t weight_zero_points_len;
    isolane_scaling scaling;
    float input_scale;  /**< For both kinds of ISOLANE_SCALING_TFLITE. */
    float output_scale; /**< Likewise, and for an activation, which sees real values. */
    int32_t input_zero_point;
    int32_t output_zero_point;
    int32_t has_pad_value; /**< Without it, constant padding holds the input's zero point. */
    int32_t pad_value;
    int32_t has_clamp;    /**< Without it, the output saturates at the ends of its type. */
    int32_t clamp[2];     /**< {low, high}, quantized. */
    float residual_scale; /**< The residual's scale over the output's, or 0 for no residual. */
    int32_t residual_zero_point;
} isolane_quantization;

/** A quantization whose zero points are all 0. */
static inline isolane_quantization isolane_make_quantization(isolane_scaling scaling,
                                                             const float *scales,
                                                             size_t scales_len) {
    isolane_quantization quantization;
    memset(&quantization, 0, sizeof quantization);
    quantization.size = sizeof quantization;
    quantization.scales = scales;
    quantization.scales_len = scales_len;
    quantization.scaling = scaling;
    return quantization;
}

/* ---- Planning and running a layer ------------------------------------------------------------ */

/** A planned layer. It owns a packed copy of its weights, and runs on any batch and image size. */
typedef struct isolane_conv2d isolane_conv2d;

/** Plans a float layer. F32 weights go with F32 tensors. F16 weights, which stay F16 in memory, go
 *  with F32 or F16 tensors. Sums are f32, and the weights must be finite.
 *  `bias` has a value for each output channel, or is NULL. */
isolane_status isolane_conv2d_create(const isolane_conv2d_params *params,
                                     const isolane_weights *weights, const float *bias,
                                     size_t bias_len, isolane_conv2d **conv);

/** Plans an int8 layer. The input and the weights are each U8 or I8, and the output U8, I8 or I32.
 *  Weights whose sum some input could take out of I32 are refused. `bias` is as above. */
isolane_status isolane_conv2d_create_int8(const isolane_conv2d_params *params,
                                          const isolane_weights *weights, const int32_t *bias,
                                          size_t bias_len, const isolane_quantization *quantization,
                                          isolane_conv2d **conv);

/** Plans a layer from I16 to I16 with I8 weights and 64-bit sums, as TensorFlow Lite's 16x8 has them.
 *  `quantization` has ISOLANE_SCALING_TFLITE, its scales, and nothing else but perhaps a clamp. */
isolane_status isolane_conv2d_create_int16(const isolane_conv2d_params *params,
                                           const isolane_weights *weights, const int64_t *bias,
                                           size_t bias_len,
                                           const isolane_quantization *quantization,
                                           isolane_conv2d **conv);

/** Frees a layer. NULL is ignored. */
void isolane_conv2d_destroy(isolane_conv2d *conv);

/** What planning chose. The strings last as long as the layer. */
typedef struct isolane_conv2d_info {
    size_t size;
    const char *backend;
    const char *kernel_name; /**< For people to read. It may change in any release. */
    isolane_type input_type;
    isolane_type output_type;
    isolane_algorithm algorithm; /**< Never ISOLANE_ALGORITHM_AUTO. */
    int32_t reserved;
} isolane_conv2d_info;

/** Set `info->size` first. */
isolane_status isolane_conv2d_get_info(const isolane_conv2d *conv, isolane_conv2d_info *info);

/** The output's shape for an input of that shape. Both may be the same struct. */
isolane_status isolane_conv2d_output_shape(const isolane_conv2d *conv, const isolane_shape *input,
                                           isolane_shape *output);

/** The workspace that is enough for that many threads, any input and any layout. For a network,
 *  take the largest over its layers. */
isolane_status isolane_conv2d_workspace_bytes(const isolane_conv2d *conv, size_t threads,
                                              size_t *bytes);

/** Runs a layer. `residual` is added before the activation, and has the output's shape and type or
 *  is NULL. The output's `len` elements must not overlap those of the input or the residual: the
 *  functions below are for that. A NULL `context` is the calling thread and no workspace. */
isolane_status isolane_conv2d_run(const isolane_conv2d *conv, const isolane_tensor *input,
                                  const isolane_tensor *residual, const isolane_tensor *output,
                                  const isolane_context *context);

/** The same for an input whose channels are those of up to 64 NHWC `parts`, which are not copied. */
isolane_status isolane_conv2d_run_concatenated(const isolane_conv2d *conv,
                                               const isolane_tensor *const *parts, size_t count,
                                               const isolane_tensor *residual,
                                               const isolane_tensor *output,
                                               const isolane_context *context);

/** Reads the channels of an NHWC tensor from `first_input` on, and writes others of the same pixels
 *  from `first_output` on. The layer must keep the type and the image's size. */
isolane_status isolane_conv2d_run_within(const isolane_conv2d *conv, const isolane_tensor *tensor,
                                         size_t first_input, size_t first_output,
                                         const isolane_context *context);

typedef int32_t isolane_fusion;
enum {
    ISOLANE_FUSE_ACCUMULATE = 0, /**< The residual is what the output holds. `operand` is NULL. */
    ISOLANE_FUSE_BROADCAST = 1,  /**< `operand` is an NHWC residual whose batch may be 1, and whose
                                      height and width may both be 1. */
    ISOLANE_FUSE_PRELU = 2 /**< `operand` is one F32 pixel of slopes, for an F32 layer's outputs. */
};

/** Runs a layer and one more step, into an NHWC output. */
isolane_status isolane_conv2d_run_fused(const isolane_conv2d *conv, const isolane_tensor *input,
                                        isolane_fusion fusion, const isolane_tensor *operand,
                                        const isolane_tensor *output,
                                        const isolane_context *context);

/** As isolane_conv2d_workspace_bytes, and enough for that function too. */
isolane_status isolane_conv2d_fused_workspace_bytes(const isolane_conv2d *conv, size_t threads,
                                                    size_t *bytes);

/* ---- Streams --------------------------------------------------------------------------------- */

/** A one-dimensional layer that takes its signals in chunks, and keeps what it needs of them. However
 *  they are cut, the outputs have the bits of one run on all of them. A sample is the channels of one
 *  instant. A stream may be in only one call at a time, and a refused call does not change it. */
typedef struct isolane_stream isolane_stream;

/** Starts `batch` signals that advance together. The stream shares the layer's weights, and may
 *  outlive it. The kernel's height must be 1, and a float layer's algorithm ISOLANE_ALGORITHM_DIRECT.
 *  ISOLANE_PADDING_SAME is refused where the padding before a signal would depend on its length. */
isolane_status isolane_stream_create(const isolane_conv2d *conv, size_t batch,
                                     isolane_stream **stream);

/** Frees a stream. NULL is ignored. */
void isolane_stream_destroy(isolane_stream *stream);

/** Forgets the signals so far. The next push starts new ones. */
isolane_status isolane_stream_reset(isolane_stream *stream);

/** The workspace that is enough for that many threads and any chunk. */
isolane_status isolane_stream_workspace_bytes(const isolane_stream *stream, size_t threads,
                                              size_t *bytes);

/** The output samples that each signal would get now, from a push of so many samples. */
isolane_status isolane_stream_outputs_of_push(const isolane_stream *stream, size_t samples,
                                              size_t *outputs);

/** The same for its end. A signal that is too short for the layer is refused, unless it is empty. */
isolane_status isolane_stream_outputs_of_finish(const isolane_stream *stream, size_t *outputs);

/** Takes a chunk of any number of samples, and sets `outputs` to the samples that each signal gets.
 *  They fill the start of `output`. Both arrays are [batch][samples][channels] in the layer's types,
 *  their lengths count elements, and an empty one may be NULL. */
isolane_status isolane_stream_push(isolane_stream *stream, const void *chunk, size_t chunk_len,
                                   void *output, size_t output_len, const isolane_context *context,
                                   size_t *outputs);

/** Ends the signals, gives their last outputs in the same way, and resets the stream. */
isolane_status isolane_stream_finish(isolane_stream *stream, void *output, size_t output_len,
                                     const isolane_context *context, size_t *outputs);

/* ---- Dynamic quantization -------------------------------------------------------------------- */

/** An int8 layer with F32 outputs, whose input's scale and zero point come with each run. */
typedef struct isolane_dynamic_conv2d isolane_dynamic_conv2d;

/** Plans a layer that is not transposed. The input and the weights are each U8 or I8. The weights
 *  have one scale, or one for each output channel, and as many `zero_points`, or NULL for 0.
 *  `bias` has a value for each output channel, or is NULL. */
isolane_status isolane_dynamic_conv2d_create(const isolane_conv2d_params *params,
                                             const isolane_weights *weights, const float *scales,
                                             const int32_t *zero_points, size_t scales_len,
                                             const float *bias, size_t bias_len,
                                             isolane_dynamic_conv2d **conv);

/** Frees a layer. NULL is ignored. */
void isolane_dynamic_conv2d_destroy(isolane_dynamic_conv2d *conv);

/** As isolane_conv2d_output_shape. */
isolane_status isolane_dynamic_conv2d_output_shape(const isolane_dynamic_conv2d *conv,
                                                   const isolane_shape *input,
                                                   isolane_shape *output);

/** As isolane_conv2d_workspace_bytes. */
isolane_status isolane_dynamic_conv2d_workspace_bytes(const isolane_dynamic_conv2d *conv,
                                                      size_t threads, size_t *bytes);

/** Runs a layer on an input with this scale and zero point, into an NHWC output. */
isolane_status isolane_dynamic_conv2d_run(const isolane_dynamic_conv2d *conv,
                                          const isolane_tensor *input, float scale,
                                          int32_t zero_point, const isolane_tensor *output,
                                          const isolane_context *context);

/* ---- Locally connected layers ----------------------------------------------------------------- */

/** An F32 layer in which every output pixel has a filter of its own. It runs on images of one size,
 *  in any batch. isolane_pvp_read_local plans one from a weight file. */
typedef struct isolane_local_conv2d isolane_local_conv2d;

/** Plans a layer for inputs of this height and width. It has one group and is not transposed.
 *  `weights` has a whole F32 filter for each output pixel, across and then down, each in its layout.
 *  `bias` has a value for each output channel, or for each output of an NHWC image, or is NULL. */
isolane_status isolane_local_conv2d_create(const isolane_conv2d_params *params, size_t height,
                                           size_t width, const isolane_weights *weights,
                                           const float *bias, size_t bias_len,
                                           isolane_local_conv2d **conv);

/** Frees a layer. NULL is ignored. */
void isolane_local_conv2d_destroy(isolane_local_conv2d *conv);

/** As isolane_conv2d_output_shape. */
isolane_status isolane_local_conv2d_output_shape(const isolane_local_conv2d *conv,
                                                 const isolane_shape *input, isolane_shape *output);

/** As isolane_conv2d_workspace_bytes. */
isolane_status isolane_local_conv2d_workspace_bytes(const isolane_local_conv2d *conv,
                                                    size_t threads, size_t *bytes);

/** As isolane_conv2d_run. */
isolane_status isolane_local_conv2d_run(const isolane_local_conv2d *conv,
                                        const isolane_tensor *input, const isolane_tensor *residual,
                                        const isolane_tensor *output,
                                        const isolane_context *context);

/* ---- Pooling --------------------------------------------------------------------------------- */

typedef int32_t isolane_pooling;
enum {
    ISOLANE_POOLING_MAX = 0,     /**< A NaN wins. Padding is left out. */
    ISOLANE_POOLING_AVERAGE = 1, /**< Padding is left out. */
    ISOLANE_POOLING_AVERAGE_WITH_PADDING = 2, /**< Padding counts as zeros. */
    ISOLANE_POOLING_GLOBAL_AVERAGE = 3        /**< Of each whole image. The window is all 0. */
};

/** A pooling layer. The window's fields are as in isolane_conv2d_params. */
typedef struct isolane_pool2d_params {
    size_t size;
    size_t kernel[2];
    size_t stride[2];
    size_t dilation[2];
    ptrdiff_t pads[4];
    const char *backend;
    isolane_pooling pooling;
    isolane_padding padding;
    int32_t ceil_mode;       /**< Rounds the number of windows up, as in PyTorch and ONNX. */
    int32_t zero_point;      /**< Of U8 and I8 tensors. */
    int32_t tflite_rounding; /**< A tie in an average of bytes goes away from the integer 0. */
    int32_t reserved;
} isolane_pool2d_params;

/** A window of that size and stride with no padding, or none for a global average. */
static inline isolane_pool2d_params isolane_make_pool2d_params(isolane_pooling pooling,
                                                               size_t kernel, size_t stride) {
    isolane_pool2d_params params;
    memset(&params, 0, sizeof params);
    params.size = sizeof params;
    params.pooling = pooling;
    if (pooling != ISOLANE_POOLING_GLOBAL_AVERAGE) {
        params.kernel[0] = params.kernel[1] = kernel;
        params.stride[0] = params.stride[1] = stride;
        params.dilation[0] = params.dilation[1] = 1;
    }
    return params;
}

/** The output's shape for an input of that shape. Both may be the same struct. */
isolane_status isolane_pool2d_output_shape(const isolane_pool2d_params *params,
                                           const isolane_shape *input, isolane_shape *output);

/** Pools NHWC tensors of one type: F32, F16, U8 or I8. It needs no workspace. */
isolane_status isolane_pool2d_run(const isolane_pool2d_params *params, const isolane_tensor *input,
                                  const isolane_tensor *output, const isolane_context *context);

/* ---- Three dimensions ------------------------------------------------------------------------ */

/* A 3-D layer is a 2-D one with a depth. NDHWC volumes are given as the NHWC tensor of all their
 * slices: its batch is the number of volumes times their depth, which is an argument of its own. */

/** A window along the depth. Its fields are as in isolane_conv2d_params. The layer's `padding`,
 *  `pad_mode`, `transposed` and `ceil_mode` hold for the depth too. */
typedef struct isolane_depth_params {
    size_t size;
    size_t kernel;
    size_t stride;
    size_t dilation;
    ptrdiff_t pads[2]; /**< {front, back} */
    size_t output_padding;
    size_t size_hint;
} isolane_depth_params;

/** A kernel of so many slices, with stride and dilation 1 and no padding. */
static inline isolane_depth_params isolane_make_depth_params(size_t kernel) {
    isolane_depth_params depth;
    memset(&depth, 0, sizeof depth);
    depth.size = sizeof depth;
    depth.kernel = kernel;
    depth.stride = depth.dilation = 1;
    return depth;
}

/** A planned 3-D layer. It is immutable, so many threads may run it at once. */
typedef struct isolane_conv3d isolane_conv3d;

/** As isolane_conv2d_create. The weights have the kernel's depth before its height, and are not
 *  ISOLANE_WEIGHTS_PACKED. */
isolane_status isolane_conv3d_create(const isolane_conv2d_params *params,
                                     const isolane_depth_params *depth,
                                     const isolane_weights *weights, const float *bias,
                                     size_t bias_len, isolane_conv3d **conv);

/** Likewise, as isolane_conv2d_create_int8. */
isolane_status isolane_conv3d_create_int8(const isolane_conv2d_params *params,
                                          const isolane_depth_params *depth,
                                          const isolane_weights *weights, const int32_t *bias,
                                          size_t bias_len, const isolane_quantization *quantization,
                                          isolane_conv3d **conv);

/** Likewise, as isolane_conv2d_create_int16. */
isolane_status isolane_conv3d_create_int16(const isolane_conv2d_params *params,
                                           const isolane_depth_params *depth,
                                           const isolane_weights *weights, const int64_t *bias,
                                           size_t bias_len,
                                           const isolane_quantization *quantization,
                                           isolane_conv3d **conv);

/** Frees a layer. NULL is ignored. */
void isolane_conv3d_destroy(isolane_conv3d *conv);

/** The output's depth and the shape of its slices, for an input with those. */
isolane_status isolane_conv3d_output_shape(const isolane_conv3d *conv, size_t input_depth,
                                           const isolane_shape *input, size_t *output_depth,
                                           isolane_shape *output);

/** As isolane_conv2d_workspace_bytes. */
isolane_status isolane_conv3d_workspace_bytes(const isolane_conv3d *conv, size_t threads,
                                              size_t *bytes);

/** As isolane_conv2d_run, on NHWC tensors of slices. */
isolane_status isolane_conv3d_run(const isolane_conv3d *conv, size_t input_depth,
                                  const isolane_tensor *input, const isolane_tensor *residual,
                                  const isolane_tensor *output, const isolane_context *context);

/** As isolane_conv2d_saved_bytes. */
isolane_status isolane_conv3d_saved_bytes(const isolane_conv3d *conv, size_t *bytes);

/** As isolane_conv2d_save. */
isolane_status isolane_conv3d_save(const isolane_conv3d *conv, void *data, size_t bytes);

/** As isolane_conv2d_load. */
isolane_status isolane_conv3d_load(const void *data, size_t bytes, isolane_type input_type,
                                   isolane_type output_type, const char *backend, int32_t *repacked,
                                   isolane_conv3d **conv);

/** As isolane_conv3d_output_shape. The window of a global average has whole slices. */
isolane_status isolane_pool3d_output_shape(const isolane_pool2d_params *params,
                                           const isolane_depth_params *depth, size_t input_depth,
                                           const isolane_shape *input, size_t *output_depth,
                                           isolane_shape *output);

/** As isolane_pool2d_run, on tensors of slices. */
isolane_status isolane_pool3d_run(const isolane_pool2d_params *params,
                                  const isolane_depth_params *depth, size_t input_depth,
                                  const isolane_tensor *input, const isolane_tensor *output,
                                  const isolane_context *context);

/* ---- Quantizing: `type` is that of the codes, U8 or I8, and there is one for each value ------- */

/** Writes round_half_even(value / scale) + zero_point, saturated. A NaN gives the zero point. */
isolane_status isolane_quantize(const float *values, size_t values_len, float scale,
                                int32_t zero_point, isolane_type type, void *codes,
                                size_t codes_len);

/** Writes (code - zero_point) * scale. */
isolane_status isolane_dequantize(const void *codes, size_t codes_len, float scale,
                                  int32_t zero_point, isolane_type type, float *values,
                                  size_t values_len);

/* ---- Operators on arrays: docs/operators.md describes each ------------------------------------ */

#define ISOLANE_MAX_RANK 8

/** A view of your memory with any strides, in which an axis may be empty. An output's elements may
 *  not coincide, and what lies between them is not touched. */
typedef struct isolane_array {
    size_t size;
    void *data; /**< Written only if the array is an output. */
    size_t len; /**< Exactly the shape's product or, with strides, enough to reach the last element. */
    size_t rank;
    size_t shape[ISOLANE_MAX_RANK];
    size_t strides[ISOLANE_MAX_RANK]; /**< In elements. Without `has_strides` it is row-major. */
    isolane_type type;
    int32_t has_strides;
    float scale; /**< If not 0, each U8 or I8 stands for the float (byte - zero_point) * scale. */
    int32_t zero_point;
} isolane_array;

/** A row-major array. */
static inline isolane_array isolane_make_array(isolane_type type, const void *data, size_t len,
                                               size_t rank, const size_t *shape) {
    isolane_array array;
    size_t axis;
    memset(&array, 0, sizeof array);
    array.size = sizeof array;
    memcpy(&array.data, &data, sizeof data);
    array.len = len;
    array.rank = rank;
    for (axis = 0; axis < rank && axis < ISOLANE_MAX_RANK; axis++) array.shape[axis] = shape[axis];
    array.type = type;
    return array;
}

/** Those below 300 work on each element, and their inputs broadcast to the output as in NumPy. */
typedef int32_t isolane_operation;
enum {
    ISOLANE_OP_COPY = 0, /**< Input 0, cast to the output's type. Between views: a transpose, a slice. */
    ISOLANE_OP_CHAIN = 1, /**< `steps`, in one pass over memory. The last gives the output. */
    ISOLANE_OP_SELECT = 2, /**< Operand 1 where operand 0, an integer, is not 0. Else operand 2. */
    ISOLANE_OP_CAST = 3, /**< Only as a step: its operand as `type`. */
    ISOLANE_OP_ACTIVATION = 4, /**< `activation`, with the bits that it has in a layer. */

    /* Functions of one operand. The first three take integers too. */
    ISOLANE_OP_NEGATE = 100,
    ISOLANE_OP_ABS = 101,
    ISOLANE_OP_SIGN = 102,
    ISOLANE_OP_ROUND = 103,
    ISOLANE_OP_FLOOR = 104,
    ISOLANE_OP_CEIL = 105,
    ISOLANE_OP_RECIPROCAL = 106,
    ISOLANE_OP_SQRT = 107,
    ISOLANE_OP_EXP = 108,
    ISOLANE_OP_LOG = 109,
    ISOLANE_OP_TANH = 110,
    ISOLANE_OP_ERF = 111,
    ISOLANE_OP_SIN = 112,
    ISOLANE_OP_COS = 113,
    ISOLANE_OP_ATAN = 114,

    /* Operations on two operands of one type. Comparisons give the U8 0 or 1. */
    ISOLANE_OP_ADD = 200,
    ISOLANE_OP_SUBTRACT = 201,
    ISOLANE_OP_MULTIPLY = 202,
    ISOLANE_OP_DIVIDE = 203,
    ISOLANE_OP_MIN = 204,
    ISOLANE_OP_MAX = 205,
    ISOLANE_OP_POW = 206,
    ISOLANE_OP_PRELU = 207,
    ISOLANE_OP_REMAINDER = 208,
    ISOLANE_OP_MODULO = 209,
    ISOLANE_OP_AND = 210,
    ISOLANE_OP_OR = 211,
    ISOLANE_OP_XOR = 212,
    ISOLANE_OP_EQUAL = 213,
    ISOLANE_OP_NOT_EQUAL = 214,
    ISOLANE_OP_LESS = 215,
    ISOLANE_OP_LESS_OR_EQUAL = 216,
    ISOLANE_OP_GREATER = 217,
    ISOLANE_OP_GREATER_OR_EQUAL = 218,

    /* Reductions along `axes`, which have length 1 in the output. Positions are I64. */
    ISOLANE_OP_REDUCE_SUM = 300,
    ISOLANE_OP_REDUCE_MEAN = 301,
    ISOLANE_OP_REDUCE_PRODUCT = 302,
    ISOLANE_OP_REDUCE_MIN = 303,
    ISOLANE_OP_REDUCE_MAX = 304,
    ISOLANE_OP_REDUCE_ARG_MIN = 305,
    ISOLANE_OP_REDUCE_ARG_MAX = 306,

    /* A norm takes `epsilon`, and as inputs x, perhaps a scale, and then perhaps a bias. */
    ISOLANE_OP_SOFTMAX = 400, /**< Along `axis`. */
    ISOLANE_OP_LOG_SOFTMAX = 401, /**< Likewise. */
    ISOLANE_OP_LAYER_NORM = 402, /**< Along `axis` and all later ones. */
    ISOLANE_OP_RMS_NORM = 403, /**< Likewise. */
    ISOLANE_OP_INSTANCE_NORM = 404, /**< The axes are batch, channels, and any others. */
    ISOLANE_OP_GROUP_NORM = 405, /**< Likewise, with `groups`. */

    /* Products of the matrices in the last two axes. The other axes broadcast. */
    ISOLANE_OP_MATMUL = 500, /**< Input 0 times input 1, or times `weights`. */
    ISOLANE_OP_ATTENTION = 501, /**< Of queries, keys, values and perhaps a mask, with `scale`. */

    /* Resizing of one or two `axes` to `sizes`, by `coordinates` and perhaps `scales`. */
    ISOLANE_OP_RESIZE_NEAREST_TIES_DOWN = 600,
    ISOLANE_OP_RESIZE_NEAREST_TIES_UP = 601,
    ISOLANE_OP_RESIZE_FLOOR = 602,
    ISOLANE_OP_RESIZE_CEIL = 603,
    ISOLANE_OP_RESIZE_LINEAR = 604,
    ISOLANE_OP_RESIZE_CUBIC = 605, /**< With `cubic_coefficient`. The edge repeats. */
    ISOLANE_OP_RESIZE_CUBIC_INSIDE = 606, /**< Inputs past the edge are left out. */

    /* Movement. */
    ISOLANE_OP_GATHER = 700, /**< Slices of input 0 along `axis`, at the indices in input 1. */
    ISOLANE_OP_DEPTH_TO_SPACE_DCR = 701, /**< Of NCHW axes, in squares of `block_size`. */
    ISOLANE_OP_DEPTH_TO_SPACE_CRD = 702 /**< PyTorch's pixel shuffle. */
};

/** The rules of ONNX's Resize. */
typedef int32_t isolane_coordinates;
enum {
    ISOLANE_COORDINATES_HALF_PIXEL = 0,
    ISOLANE_COORDINATES_HALF_PIXEL_SYMMETRIC = 1,
    ISOLANE_COORDINATES_PYTORCH_HALF_PIXEL = 2,
    ISOLANE_COORDINATES_ALIGN_CORNERS = 3,
    ISOLANE_COORDINATES_ASYMMETRIC = 4
};

/** An operand of a step is the index of an input, or one of these. */
enum {
    ISOLANE_OPERAND_OUTPUT = 255, /**< What the output holds before the call, for work in place. */
    ISOLANE_OPERAND_STEP = 256    /**< Plus its index, the result of an earlier step. */
};

/** A link of a chain, which may have 32 and take 16 inputs. A field that does not apply is 0. */
typedef struct isolane_step {
    isolane_operation operation; /**< From ISOLANE_OP_SELECT to ISOLANE_OP_GREATER_OR_EQUAL. */
    uint32_t operands[3];
    isolane_type type;
    isolane_activation activation;
    float activation_args[2];
} isolane_step;

/** The weights of a matrix product, packed once. */
typedef struct isolane_packed_matrix isolane_packed_matrix;

/** Packs a copy of an array of rank 2, for that back end or, with NULL, the selected one. */
isolane_status isolane_packed_matrix_create(const isolane_array *matrix, const char *backend,
                                            isolane_packed_matrix **packed);

/** Frees it. NULL is ignored. */
void isolane_packed_matrix_destroy(isolane_packed_matrix *packed);

/** An operation and the options that its constant names. A field that does not apply must be 0. */
typedef struct isolane_operator {
    size_t size;
    const char *backend; /**< A back end's name, or NULL for the selected one. */
    const isolane_step *steps;
    size_t step_count;
    size_t axis;
    size_t axes[ISOLANE_MAX_RANK];
    size_t axis_count;
    size_t sizes[2];
    size_t groups;
    size_t block_size;
    const isolane_packed_matrix *weights;
    const float *bias;                 /**< Of a product. Like the next two, it may be NULL. */
    const float *column_scales;        /**< Of a right operand of bytes, instead of its own. */
    const int32_t *column_zero_points; /**< Likewise. */
    size_t columns;                    /**< The length of those of the three that are given. */
    isolane_operation operation;
    isolane_activation activation; /**< Also the last step of a product. */
    float activation_args[2];
    float epsilon;
    float scale;
    float scales[2]; /**< Of resizing, or 0 for exactly the new sizes over the old. */
    float cubic_coefficient;
    isolane_coordinates coordinates;
} isolane_operator;

static inline isolane_operator isolane_make_operator(isolane_operation operation) {
    isolane_operator description;
    memset(&description, 0, sizeof description);
    description.size = sizeof description;
    description.operation = operation;
    return description;
}

/** Writes the rank of the output, and ISOLANE_MAX_RANK lengths, which are 0 past that. */
isolane_status isolane_operator_output_shape(const isolane_operator *description,
                                             const isolane_array *const *inputs, size_t count,
                                             size_t *rank, size_t *shape);

/** The workspace that is enough for these shapes, strides and types on that many threads. */
isolane_status isolane_operator_workspace_bytes(const isolane_operator *description,
                                                const isolane_array *const *inputs, size_t count,
                                                const isolane_array *output, size_t threads,
                                                size_t *bytes);

/** Runs an operator. A NULL `context` is the calling thread and no workspace. */
isolane_status isolane_operator_run(const isolane_operator *description,
                                    const isolane_array *const *inputs, size_t count,
                                    const isolane_array *output, const isolane_context *context);

/* ---- Fused blocks ---------------------------------------------------------------------------- */

/** A depthwise layer and the pointwise layers around it, run a few rows at a time so that the wide
 *  tensors between them stay in the cache. It gives the same bits as its layers one by one. */
typedef struct isolane_block isolane_block;

/** Fuses copies of the layers, which stay yours to destroy. `expand` is NULL for a depthwise
 *  separable convolution. It and `project` are 1x1 at stride 1 without padding, and `depthwise` has
 *  a group for each input channel. None is transposed, and all read and write one type. */
isolane_status isolane_block_create(const isolane_conv2d *expand, const isolane_conv2d *depthwise,
                                    const isolane_conv2d *project, isolane_block **block);

/** Frees a block. NULL is ignored. */
void isolane_block_destroy(isolane_block *block);

/** As isolane_conv2d_output_shape. */
isolane_status isolane_block_output_shape(const isolane_block *block, const isolane_shape *input,
                                          isolane_shape *output);

/** As isolane_conv2d_workspace_bytes. */
isolane_status isolane_block_workspace_bytes(const isolane_block *block, size_t threads,
                                             size_t *bytes);

/** As isolane_conv2d_run. The residual goes to `project`, and may be the input. */
isolane_status isolane_block_run(const isolane_block *block, const isolane_tensor *input,
                                 const isolane_tensor *residual, const isolane_tensor *output,
                                 const isolane_context *context);

/* ---- Saved plans ----------------------------------------------------------------------------- */

/** The length of what isolane_conv2d_save writes: little more than the packed weights. */
isolane_status isolane_conv2d_saved_bytes(const isolane_conv2d *conv, size_t *bytes);

/** Writes the layer as exactly that many versioned, checksummed bytes. They load on any machine and
 *  in any later release, with the same algorithm and the same results. */
isolane_status isolane_conv2d_save(const isolane_conv2d *conv, void *data, size_t bytes);

/** Makes a layer from saved bytes, which need no alignment. Bytes that are damaged, of a newer
 *  format or of other types give ISOLANE_ERROR_FORMAT. A NULL `backend` means the default one.
 *  Unless it is NULL, `repacked` tells whether the weights had to be rearranged for this back end.
 *  If so, saving the layer again gives bytes that load faster here. */
isolane_status isolane_conv2d_load(const void *data, size_t bytes, isolane_type input_type,
                                   isolane_type output_type, const char *backend, int32_t *repacked,
                                   isolane_conv2d **conv);

/** As isolane_conv2d_saved_bytes. */
isolane_status isolane_block_saved_bytes(const isolane_block *block, size_t *bytes);

/** As isolane_conv2d_save, with all the block's layers. */
isolane_status isolane_block_save(const isolane_block *block, void *data, size_t bytes);

/** As isolane_conv2d_load. */
isolane_status isolane_block_load(const void *data, size_t bytes, isolane_type type,
                                  const char *backend, int32_t *repacked, isolane_block **block);

/* ---- Whole models: their arrays are row-major, without `has_strides` or `scale` --------------- */

/** Whether planning may change a model's arithmetic. Either way, every CPU gives the same bits. */
typedef int32_t isolane_numerics;
enum {
    ISOLANE_NUMERICS_FAST = 0,   /**< It may fold constants into weights, recognise patterns and
                                      choose Winograd. A later release may do so differently,
                                      unless the model was saved. */
    ISOLANE_NUMERICS_LITERAL = 1 /**< Each node is computed as it is written, and a file has one
                                      result in every later release. */
};

/** The shape that an input with open dimensions usually has, from which fast numerics choose
 *  algorithms. The model still takes other shapes. */
typedef struct isolane_usual_shape {
    const char *input; /**< Its name. */
    size_t rank;
    size_t shape[ISOLANE_MAX_RANK];
} isolane_usual_shape;

/** How a model is planned. Its bits may depend on `usual_shapes`, `numerics` and `no_winograd`. A
 *  saved model has had those applied, and takes only the others. */
typedef struct isolane_model_options {
    size_t size;
    const char *backend; /**< A back end's name, or NULL for the selected one. */
    const isolane_usual_shape *usual_shapes;
    size_t usual_shape_count;
    uint64_t memory_limit; /**< A runner's bytes for the values between nodes, or 0 for 16 GiB. */
    uint64_t trip_limit;   /**< The trips of all loops in one run, or 0 for 4,194,304. */
    isolane_numerics numerics;
    int32_t no_winograd; /**< Forgoes Winograd, whose weights take up to four times the memory. */
} isolane_model_options;

/** The defaults, which a NULL pointer to options also stands for. */
static inline isolane_model_options isolane_make_model_options(void) {
    isolane_model_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

/** A planned model. It never changes, and takes any shapes that its inputs allow. */
typedef struct isolane_model isolane_model;

/** Loads an ONNX file or a saved model. An ONNX file's external data must lie within its folder. */
isolane_status isolane_model_open(const char *path, const isolane_model_options *options,
                                  isolane_model **model);

/** The same from bytes, which need no alignment and can have no external data. */
isolane_status isolane_model_load(const void *data, size_t bytes,
                                  const isolane_model_options *options, isolane_model **model);

/** Frees a model. Its runners keep working. NULL is ignored. */
void isolane_model_destroy(isolane_model *model);

typedef struct isolane_model_info {
    size_t size;
    const char *backend;
    size_t input_count; /**< Initializers of an ONNX file are not among them. */
    size_t output_count;
    isolane_numerics numerics;
    int32_t reserved;
} isolane_model_info;

/** Set `info->size` first. */
isolane_status isolane_model_get_info(const isolane_model *model, isolane_model_info *info);

/** An input or an output, as the model declares it. Its strings are UTF-8. */
typedef struct isolane_port {
    size_t size;
    const char *name;
    size_t rank;
    size_t shape[ISOLANE_MAX_RANK];     /**< 0 for an open dimension. */
    const char *open[ISOLANE_MAX_RANK]; /**< An open dimension's name, which may be "". Else NULL. */
    isolane_type type;
    int32_t any_rank; /**< Whether even the number of axes is open. `rank` is then 0. */
} isolane_port;

/** A port whose dimensions are all fixed. */
static inline isolane_port isolane_make_port(const char *name, isolane_type type, size_t rank,
                                             const size_t *shape) {
    isolane_port port;
    size_t axis;
    memset(&port, 0, sizeof port);
    port.size = sizeof port;
    port.name = name;
    port.rank = rank;
    for (axis = 0; axis < rank && axis < ISOLANE_MAX_RANK; axis++) port.shape[axis] = shape[axis];
    port.type = type;
    return port;
}

/** Describes an input. The strings last as long as the model. Set `port->size` first. */
isolane_status isolane_model_get_input(const isolane_model *model, size_t index,
                                       isolane_port *port);

/** The same for an output. */
isolane_status isolane_model_get_output(const isolane_model *model, size_t index,
                                        isolane_port *port);

/** The length of what isolane_model_save writes. Finding it takes as long as saving. */
isolane_status isolane_model_saved_bytes(const isolane_model *model, size_t *bytes);

/** Writes the model as exactly that many versioned, checksummed bytes. They load on any machine and
 *  in any later release, and give the same bits there. */
isolane_status isolane_model_save(const isolane_model *model, void *data, size_t bytes);

/** A model with the memory of one caller's runs, its workspace included. Keep it: a run is fastest
 *  when the inputs' shapes repeat. No run's bits depend on an earlier one. */
typedef struct isolane_runner isolane_runner;

isolane_status isolane_runner_create(const isolane_model *model, isolane_runner **runner);

/** Frees a runner and the outputs that it holds. NULL is ignored. */
void isolane_runner_destroy(isolane_runner *runner);

/** Sets the seed of the model's random values, which are the same in each run until it changes.
 *  It starts as 0. */
isolane_status isolane_runner_set_seed(isolane_runner *runner, uint64_t seed);

/** Runs on all the inputs, in the model's order. The runner holds the outputs until its next run
 *  has succeeded, so they may be inputs of that run. `context` lends only threads, and must have no
 *  workspace. If it is NULL, the calling thread does all the work. */
isolane_status isolane_runner_run(isolane_runner *runner, const isolane_array *const *inputs,
                                  size_t input_count, const isolane_context *context);

/** Views an output that the runner holds, for reading. Set `output->size` first. */
isolane_status isolane_runner_get_output(const isolane_runner *runner, size_t index,
                                         isolane_array *output);

/** As isolane_runner_run, but into your arrays, and the runner then holds no outputs. The arrays
 *  must have the outputs' types and shapes. If one has not, those before it may have been written. */
isolane_status isolane_runner_run_into(isolane_runner *runner, const isolane_array *const *inputs,
                                       size_t input_count, const isolane_array *const *outputs,
                                       size_t output_count, const isolane_context *context);

#define ISOLANE_DIGEST_BYTES 65

/** Writes ISOLANE_DIGEST_BYTES: the SHA-256 of the arrays' elements, as a string in hexadecimal.
 *  They are taken as little-endian bytes, with every NaN made the same. */
isolane_status isolane_digest(const isolane_array *const *arrays, size_t count, char *digest);

/* ---- Building a model ------------------------------------------------------------------------ */

/** A model that is being built, a node at a time. Axes are numbered as in ONNX, with channels
 *  before height and width, and a negative axis counts from the end. That says nothing of memory:
 *  planning keeps channels last where that is faster, so permute an NHWC input by {0, 3, 1, 2}.
 *  Wrong types are refused at once. Wrong shapes are when they are known, which may be in a run. */
typedef struct isolane_graph isolane_graph;

/** A value in one graph. Messages call it by this number. */
typedef uint32_t isolane_node;
enum {
    ISOLANE_NO_NODE = 0 /**< Also what a refused call gives as its `node`. */
};

isolane_status isolane_graph_create(isolane_graph **graph);

/** Frees a graph. NULL is ignored. */
void isolane_graph_destroy(isolane_graph *graph);

/** Plans a copy of the graph, which stays yours to destroy. */
isolane_status isolane_model_create(const isolane_graph *graph,
                                    const isolane_model_options *options, isolane_model **model);

/** Adds the next input. */
isolane_status isolane_graph_input(isolane_graph *graph, const isolane_port *port,
                                   isolane_node *node);

/** Adds a copy of an array. */
isolane_status isolane_graph_constant(isolane_graph *graph, const isolane_array *array,
                                      isolane_node *node);

/** Makes `x` the next output. */
isolane_status isolane_graph_output(isolane_graph *graph, const char *name, isolane_node x);

/** Adds an operator, with these differences from isolane_operator_run:
 *  - A comparison gives BOOL, and that is the type of ISOLANE_OP_SELECT's first input.
 *  - A product takes two inputs and perhaps `activation`. A constant right one is packed once.
 *  - Resizing has no `axes`, `sizes` or `scales`. Its second input is a list with an entry for each
 *    axis: of scales if they are floats, and else of sizes.
 *  - Copies, chains, log softmax and depth to space are not supported, and `backend` is NULL.
 *  `node` may be one of `inputs`. */
isolane_status isolane_graph_operator(isolane_graph *graph, const isolane_operator *description,
                                      const isolane_node *inputs, size_t count, isolane_node *node);

/** Each element as another type, by the rules of ISOLANE_OP_CAST. */
isolane_status isolane_graph_cast(isolane_graph *graph, isolane_node x, isolane_type type,
                                  isolane_node *node);

/** A convolution of F32 or F16. The weights are OIHW, or IOHW if it is transposed, and `bias` may
 *  be ISOLANE_NO_NODE. The nodes tell the sizes and types, so start from
 *  isolane_make_conv2d_params(0, 0, 0, 0). Set only `groups`, `stride`, `dilation`, `padding`,
 *  `pads`, `transposed`, `output_padding`, `activation` and `activation_args`. */
isolane_status isolane_graph_conv2d(isolane_graph *graph, const isolane_conv2d_params *params,
                                    isolane_node x, isolane_node weights, isolane_node bias,
                                    isolane_node *node);

/** Pools F32, F16, U8 or I8. Dilation, `ceil_mode`, `tflite_rounding` and
 *  ISOLANE_POOLING_AVERAGE_WITH_PADDING are not supported, and `backend` is NULL. */
isolane_status isolane_graph_pool2d(isolane_graph *graph, const isolane_pool2d_params *params,
                                    isolane_node x, isolane_node *node);

/** As isolane_quantize, to the zero point's type. The scale and the zero point broadcast to `x`. */
isolane_status isolane_graph_quantize(isolane_graph *graph, isolane_node x, isolane_node scale,
                                      isolane_node zero_point, isolane_node *node);

/** As isolane_dequantize, for I32 too. With fast numerics, a convolution or a product of
 *  dequantized bytes and dequantized constant weights runs in int8. */
isolane_status isolane_graph_dequantize(isolane_graph *graph, isolane_node x, isolane_node scale,
                                        isolane_node zero_point, isolane_node *node);

/** The lengths of its axes, as a list of I64. */
isolane_status isolane_graph_shape(isolane_graph *graph, isolane_node x, isolane_node *node);

/** The same elements in the shape that a list of integers gives. One may be -1, for the rest. */
isolane_status isolane_graph_reshape(isolane_graph *graph, isolane_node x, isolane_node shape,
                                     isolane_node *node);

/** Puts these axes last, in this order. If all are listed, `axes[i]` becomes axis i. */
isolane_status isolane_graph_permute(isolane_graph *graph, isolane_node x, const int64_t *axes,
                                     size_t axes_len, isolane_node *node);

/** Python's start:end:step along an axis. */
isolane_status isolane_graph_slice(isolane_graph *graph, isolane_node x, int64_t axis,
                                   int64_t start, int64_t end, int64_t step, isolane_node *node);

/** Joins arrays along an axis. */
isolane_status isolane_graph_concat(isolane_graph *graph, const isolane_node *parts, size_t count,
                                    int64_t axis, isolane_node *node);

/** Adds elements around each axis. `amounts` has a pair {before, after} for each in turn. A negative
 *  amount crops, and the constant is 0. */
isolane_status isolane_graph_pad(isolane_graph *graph, isolane_node x, const int64_t *amounts,
                                 size_t amounts_len, isolane_pad_mode mode, isolane_node *node);

/* ---- Depthwise packing ----------------------------------------------------------------------- */

/** Depthwise weights of [height][width][channels], to be packed with their biases into 16-byte
 *  lanes as for Arm Compute Library's kernels of 2019. The bytes are the same on every machine.
 *
 *  With V = 16 / the size of a weight, each full group of V channels has its V biases and then V
 *  weights for each tap. Each channel left over has its bias and then its weights.
 *  A bias has the weights' `type`, except that U8 and I8 weights have I32 biases. */
typedef struct isolane_depthwise_params {
    size_t size;
    size_t kernel[2];
    size_t channels;
    size_t strides[2]; /**< The elements between rows and between columns, or {0, 0} if dense. */
} isolane_depthwise_params;

/** For dense weights. */
static inline isolane_depthwise_params isolane_make_depthwise_params(size_t kernel_height,
                                                                     size_t kernel_width,
                                                                     size_t channels) {
    isolane_depthwise_params params;
    memset(&params, 0, sizeof params);
    params.size = sizeof params;
    params.kernel[0] = kernel_height;
    params.kernel[1] = kernel_width;
    params.channels = channels;
    return params;
}

/** The exact length of the packed parameters. */
isolane_status isolane_depthwise_packed_bytes(const isolane_depthwise_params *params,
                                              isolane_type type, size_t *bytes);

/** Packs into bytes of any alignment. A NULL `bias` is stored as zeros. */
isolane_status isolane_depthwise_pack(const isolane_depthwise_params *params, isolane_type type,
                                      const void *weights, size_t weights_len, const void *bias,
                                      size_t bias_len, void *packed, size_t packed_bytes);

/** The inverse. Elements that the strides skip are left as they are. */
isolane_status isolane_depthwise_unpack(const isolane_depthwise_params *params, isolane_type type,
                                        const void *packed, size_t packed_bytes, void *weights,
                                        size_t weights_len, void *bias, size_t bias_len);

/* ---- Weight codecs: outside blocks, there is one code for each value ------------------------- */

typedef struct isolane_range {
    float min, max;
} isolane_range;

/** How v = 255 * ((value - min) / (max - min)) becomes a code. Both decode alike. */
typedef int32_t isolane_rounding;
enum {
    ISOLANE_ROUNDING_NEAREST = 0, /**< floor(v + 0.5) */
    ISOLANE_ROUNDING_FLOOR = 1    /**< floor(v), PetaVision's original rule. */
};

/** Which axis of an array counts its channels. */
typedef int32_t isolane_channel_axis;
enum {
    ISOLANE_CHANNELS_FIRST = 0, /**< The slowest, as O in OIHW and OHWI. */
    ISOLANE_CHANNELS_LAST = 1   /**< The fastest, as O in HWIO. */
};

/** The extremes of the values that are not NaN, or {inf, -inf} if there are none. A zero is +0. */
isolane_status isolane_scan_range(const float *values, size_t values_len, isolane_range *range,
                                  int32_t *has_nan);

/** Encodes finite values over their own range, and tells that range. */
isolane_status isolane_compress_u8(const float *values, size_t values_len,
                                   isolane_rounding rounding, uint8_t *codes, size_t codes_len,
                                   isolane_range *range);

/** Encodes over a given range. A value outside it gets the nearer end's code. A NaN is an error
 *  that is found only as the codes are written. */
isolane_status isolane_encode_u8(const float *values, size_t values_len, const isolane_range *range,
                                 isolane_rounding rounding, uint8_t *codes, size_t codes_len);

/** Decodes to code / 255 * (max - min) + min. */
isolane_status isolane_decode_u8(const uint8_t *codes, size_t codes_len, const isolane_range *range,
                                 float *values, size_t values_len);

/** Quantizes finite values to -127..127, in `scales_len` channels. A channel's scale is its
 *  greatest magnitude over 127, or 1 if it has only zeros. */
isolane_status isolane_encode_i8(const float *values, size_t values_len, isolane_channel_axis axis,
                                 int8_t *codes, size_t codes_len, float *scales, size_t scales_len);

/** Decodes to code * scale. */
isolane_status isolane_decode_i8(const int8_t *codes, size_t codes_len, const float *scales,
                                 size_t scales_len, isolane_channel_axis axis, float *values,
                                 size_t values_len);

/** Rounds to F16, to nearest even. A magnitude of 65520 or more becomes infinite. */
isolane_status isolane_encode_f16(const float *values, size_t values_len, uint16_t *codes,
                                  size_t codes_len);

/** Widens F16 exactly. */
isolane_status isolane_decode_f16(const uint16_t *codes, size_t codes_len, float *values,
                                  size_t values_len);

/** Rounds to bf16, the high half of an f32, to nearest even. */
isolane_status isolane_encode_bf16(const float *values, size_t values_len, uint16_t *codes,
                                   size_t codes_len);

/** Widens bf16 exactly. */
isolane_status isolane_decode_bf16(const uint16_t *codes, size_t codes_len, float *values,
                                   size_t values_len);

/** A matrix whose rows are cut into blocks, each with a scale and perhaps a zero point. A code
 *  stands for (code - zero point) * scale. The arrays are those of ONNX Runtime's MatMulNBits. */
typedef struct isolane_code_blocks {
    size_t bits; /**< 4 or 8. */
    size_t rows, columns;
    size_t block; /**< The columns in a block, a multiple of 8. */
} isolane_code_blocks;

/** The elements in each of the three arrays. */
isolane_status isolane_code_blocks_lengths(const isolane_code_blocks *blocks, size_t *codes_len,
                                           size_t *scales_len, size_t *zero_points_len);

/** Quantizes finite values. If `zero_points` is NULL, they are 8 for 4 bits and 128 for 8. */
isolane_status isolane_encode_blocks(const float *values, size_t values_len,
                                     const isolane_code_blocks *blocks, uint8_t *codes,
                                     size_t codes_len, float *scales, size_t scales_len,
                                     uint8_t *zero_points, size_t zero_points_len);

/** The inverse, with one rounding. */
isolane_status isolane_decode_blocks(const uint8_t *codes, size_t codes_len, const float *scales,
                                     size_t scales_len, const uint8_t *zero_points,
                                     size_t zero_points_len, const isolane_code_blocks *blocks,
                                     float *values, size_t values_len);

/* ---- Layers whose weights stay compressed ---------------------------------------------------- */

/** Which codec's codes a filter has, and the fields that it needs besides. Others must be 0. */
typedef int32_t isolane_codec;
enum {
    ISOLANE_CODEC_BF16 = 0,     /**< uint16_t. */
    ISOLANE_CODEC_RANGE_U8 = 1, /**< uint8_t, and `range`. */
    ISOLANE_CODEC_I8 = 2,       /**< int8_t, and one scale or one for each output channel. */
    ISOLANE_CODEC_BLOCKS_4 = 3, /**< Bytes, `block`, `scales` and perhaps `zero_points`. */
    ISOLANE_CODEC_BLOCKS_8 = 4  /**< Likewise. */
};

/** Blocks have a row for each output channel, in a transposed layer too, and their layout must be
 *  ISOLANE_WEIGHTS_OHWI. */
typedef struct isolane_compressed_weights {
    size_t size;
    const void *codes;
    size_t codes_len;
    const float *scales;
    size_t scales_len;
    const uint8_t *zero_points;
    size_t zero_points_len;
    size_t block;
    isolane_range range;
    isolane_codec codec;
    isolane_weight_layout layout;
} isolane_compressed_weights;

static inline isolane_compressed_weights isolane_make_compressed_weights(
    isolane_codec codec, isolane_weight_layout layout, const void *codes, size_t codes_len) {
    isolane_compressed_weights weights;
    memset(&weights, 0, sizeof weights);
    weights.size = sizeof weights;
    weights.codes = codes;
    weights.codes_len = codes_len;
    weights.codec = codec;
    weights.layout = layout;
    return weights;
}

/** Plans a layer of F32 or F16 tensors whose weights stay compressed, in memory and when it is
 *  saved. It has the bits of decoding them first and running ISOLANE_ALGORITHM_DIRECT. */
isolane_status isolane_conv2d_create_compressed(const isolane_conv2d_params *params,
                                                const isolane_compressed_weights *weights,
                                                const float *bias, size_t bias_len,
                                                isolane_conv2d **conv);

/* ---- PetaVision weight files ----------------------------------------------------------------- */

/** An open .pvp file: a series of frames, each with all the weights of one connection.
 *  A `frame` counts from 0, and a negative one is taken modulo the count, so -1 is the last.
 *  As in PetaVision, sizes are given x first. A read that fails with ISOLANE_ERROR_IO may have
 *  written some values. */
typedef struct isolane_pvp isolane_pvp;

typedef int32_t isolane_pvp_mode;
enum {
    ISOLANE_PVP_READ = 0,
    ISOLANE_PVP_EDIT = 1,     /**< Changes a file in place. */
    ISOLANE_PVP_CREATE = 2,   /**< A new file, which appears only at isolane_pvp_commit. */
    ISOLANE_PVP_EDIT_COPY = 3 /**< A copy, which replaces the file at isolane_pvp_commit. */
};

typedef int32_t isolane_pvp_encoding;
enum {
    ISOLANE_PVP_F32 = 0,
    ISOLANE_PVP_U8 = 1,      /**< Over the frame's range, with ISOLANE_ROUNDING_NEAREST. */
    ISOLANE_PVP_U8_FLOOR = 2 /**< Likewise, with ISOLANE_ROUNDING_FLOOR. */
};

typedef struct isolane_pvp_info {
    size_t size;
    size_t frames;
    uint64_t torn_bytes; /**< What an interrupted append left. It bars appending until trimmed. */
} isolane_pvp_info;

typedef struct isolane_pvp_frame_info {
    size_t size;
    size_t shape[7]; /**< Of its values: {arbors, NY, NX, nf, nyp, nxp, nfp}. */
    uint64_t value_count;
    double timestamp;
    isolane_range range;
    int32_t shared;     /**< Whether all neurons share its kernels. */
    int32_t compressed; /**< Whether its values have 8 bits. */
} isolane_pvp_frame_info;

/** The {nx, ny} of a connection's layers, which a file does not record. */
typedef struct isolane_pvp_layers {
    size_t pre[2], post[2];
} isolane_pvp_layers;

/** A connection from a pre layer to a post layer. Along each axis one of them is larger by a power
 *  of two, or they have the same size and the patch is odd. The ratio is free if one has
 *  size 1 and the patch spans the post layer, as with a broadcast layer. */
typedef struct isolane_pvp_geometry {
    size_t size;
    size_t pre[3];   /**< {nx, ny, nf} */
    size_t post[3];  /**< {nx, ny, nf} */
    size_t patch[2]; /**< {nxp, nyp} */
    uint32_t arbors;
    int32_t shared;
} isolane_pvp_geometry;

/** Shared weights with one arbor. The sizes are left for you to set. */
static inline isolane_pvp_geometry isolane_make_pvp_geometry(void) {
    isolane_pvp_geometry geometry;
    memset(&geometry, 0, sizeof geometry);
    geometry.size = sizeof geometry;
    geometry.arbors = 1;
    geometry.shared = 1;
    return geometry;
}

/** Opens a file, and checks all its headers. */
isolane_status isolane_pvp_open(const char *path, isolane_pvp_mode mode, isolane_pvp **file);

/** Puts a new file or a copy on the disk and in its place. It must have a frame. Whether that
 *  succeeds or not, the handle can then only be closed. */
isolane_status isolane_pvp_commit(isolane_pvp *file);

/** Frees the handle, and discards a new file or a copy that was not committed. NULL is ignored. */
void isolane_pvp_close(isolane_pvp *file);

/** Set `info->size` first. */
isolane_status isolane_pvp_get_info(const isolane_pvp *file, isolane_pvp_info *info);

/** Set `info->size` first. */
isolane_status isolane_pvp_get_frame_info(const isolane_pvp *file, ptrdiff_t frame,
                                          isolane_pvp_frame_info *info);

/** The geometry that a frame has between those layers. Set `geometry->size` first. */
isolane_status isolane_pvp_get_geometry(const isolane_pvp *file, ptrdiff_t frame,
                                        const isolane_pvp_layers *layers,
                                        isolane_pvp_geometry *geometry);

/** The number of values in a frame of that geometry. */
isolane_status isolane_pvp_value_count(const isolane_pvp_geometry *geometry, size_t *count);

/** Decodes a frame's values in file order, from number `start` on. It needs no geometry. */
isolane_status isolane_pvp_decode(const isolane_pvp *file, ptrdiff_t frame, uint64_t start,
                                  float *values, size_t values_len);

/** Reads a whole frame, which must fit the geometry but may have more arbors. A shared frame also
 *  fits non-shared weights, and gives each neuron its kernel. */
isolane_status isolane_pvp_read(const isolane_pvp *file, ptrdiff_t frame,
                                const isolane_pvp_geometry *geometry, float *values,
                                size_t values_len);

/** Adds a frame with the geometry and data size of the others. A failure changes nothing. */
isolane_status isolane_pvp_append(isolane_pvp *file, const isolane_pvp_geometry *geometry,
                                  const float *values, size_t values_len, double timestamp,
                                  isolane_pvp_encoding encoding);

/** Replaces a frame. An interruption ruins that frame unless the mode is ISOLANE_PVP_EDIT_COPY. */
isolane_status isolane_pvp_rewrite(isolane_pvp *file, ptrdiff_t frame,
                                   const isolane_pvp_geometry *geometry, const float *values,
                                   size_t values_len, double timestamp,
                                   isolane_pvp_encoding encoding);

/** Cuts off what an interrupted append left, if anything. */
isolane_status isolane_pvp_trim(isolane_pvp *file);

/** Reads one arbor of a shared frame as an F32 filter in HWIO order. `hwio_len` is the geometry's
 *  value count over its arbors. Unless `params` is NULL, set its `size` first, and it becomes the
 *  layer that delivers as PetaVision does with zeros in the halo. */
isolane_status isolane_pvp_read_filter(const isolane_pvp *file, ptrdiff_t frame,
                                       const isolane_pvp_geometry *geometry, size_t arbor,
                                       float *hwio, size_t hwio_len, isolane_conv2d_params *params);

/** The same for an 8-bit frame, without decoding it. See isolane_conv2d_create_compressed. */
isolane_status isolane_pvp_read_compressed_filter(const isolane_pvp *file, ptrdiff_t frame,
                                                  const isolane_pvp_geometry *geometry,
                                                  size_t arbor, uint8_t *hwio, size_t hwio_len,
                                                  isolane_range *range,
                                                  isolane_conv2d_params *params);

/** Adds an F32 filter as a frame of a shared geometry with one arbor. */
isolane_status isolane_pvp_append_filter(isolane_pvp *file, const isolane_pvp_geometry *geometry,
                                         const isolane_weights *weights, double timestamp,
                                         isolane_pvp_encoding encoding);

/** The rest of a layer that delivers through non-shared weights. Set `size`; 0 suits the others. */
typedef struct isolane_pvp_local_params {
    size_t size;
    const char *backend; /**< A back end's name, or NULL for the selected one. */
    const float *bias;   /**< For each post feature, or each post neuron as [y][x][f], or NULL. */
    size_t bias_len;
    isolane_activation activation;
    float activation_args[2];
    int32_t with_margin; /**< Whether the input has the margin on each side. Otherwise that is 0. */
} isolane_pvp_local_params;

/** Plans one arbor of a frame as the layer that delivers as PetaVision does, for a non-shared
 *  geometry. `params` may be NULL. The layer does not need the file afterwards. */
isolane_status isolane_pvp_read_local(const isolane_pvp *file, ptrdiff_t frame,
                                      const isolane_pvp_geometry *geometry, size_t arbor,
                                      const isolane_pvp_local_params *params,
                                      isolane_local_conv2d **conv);

/** Encodes every frame of a file anew, in little memory. `output` appears whole or not at all, and
 *  may be `input`. `layers` may be NULL if the weights are shared. */
isolane_status isolane_pvp_convert(const char *input, const char *output,
                                   isolane_pvp_encoding encoding, const isolane_pvp_layers *layers);

#ifdef __cplusplus
}
#endif

#endif /* ISOLANE_H */
