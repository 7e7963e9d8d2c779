/* The operators on arrays. The Rust tests hold them to the reference, so these follow each field. */
#include <math.h>

#include "test.h"

#define INPUTS(...) \
    ((const isolane_array *const[]){__VA_ARGS__}), LEN(((const isolane_array *const[]){__VA_ARGS__}))
#define GIVES(description, inputs, ...) \
    gives(description, inputs, (const float[]){__VA_ARGS__}, LEN(((const float[]){__VA_ARGS__})))

static const float MATRIX[] = {1, 2, 3, 4, 5, 6};

/* Runs in the shape and the workspace that the library asks for. */
static void gives(isolane_operator description, const isolane_array *const *inputs, size_t count,
                  const float *expected, size_t len) {
    size_t rank, shape[ISOLANE_MAX_RANK], bytes;
    OK(isolane_operator_output_shape(&description, inputs, count, &rank, shape));
    float *values = malloc(len * sizeof *values);
    isolane_array output = isolane_make_array(ISOLANE_TYPE_F32, values, len, rank, shape);
    OK(isolane_operator_workspace_bytes(&description, inputs, count, &output, 1, &bytes));
    isolane_context context = isolane_make_context(calloc(bytes, 1), bytes);
    OK(isolane_operator_run(&description, inputs, count, &output, &context));
    for (size_t i = 0; i < len; i++) CHECK(fabsf(values[i] - expected[i]) < 1e-5f);
    free(context.workspace);
    free(values);
}

static void elementwise(void) {
    const float row[] = {10, 20, 30};
    isolane_array x = ARRAY(F32, MATRIX, 2, 3), y = ARRAY(F32, row, 3), transposed = x;
    GIVES(isolane_make_operator(ISOLANE_OP_SUBTRACT), INPUTS(&y, &x), 9, 18, 27, 6, 15, 24);
    GIVES(isolane_make_operator(ISOLANE_OP_RECIPROCAL), INPUTS(&y), 0.1f, 0.05f, 1 / 30.0f);
    transposed.shape[0] = transposed.strides[1] = 3;
    transposed.shape[1] = 2;
    transposed.strides[0] = 1;
    transposed.has_strides = 1;
    GIVES(isolane_make_operator(ISOLANE_OP_COPY), INPUTS(&transposed), 1, 4, 2, 5, 3, 6);

    isolane_operator clamp = isolane_make_operator(ISOLANE_OP_ACTIVATION);
    clamp.activation = ISOLANE_ACTIVATION_CLAMP;
    clamp.activation_args[1] = 25;
    GIVES(clamp, INPUTS(&y), 10, 20, 25);

    /* kept = kept < 7.9 ? kept : (int64_t)7.9 */
    const float bound[] = {7.9f};
    int64_t kept[] = {3, 8, -9};
    const isolane_step steps[] = {
        {.operation = ISOLANE_OP_CAST, .operands = {0}, .type = ISOLANE_TYPE_I64},
        {.operation = ISOLANE_OP_LESS, .operands = {ISOLANE_OPERAND_OUTPUT, ISOLANE_OPERAND_STEP}},
        {.operation = ISOLANE_OP_SELECT,
         .operands = {ISOLANE_OPERAND_STEP + 1, ISOLANE_OPERAND_OUTPUT, ISOLANE_OPERAND_STEP}},
    };
    isolane_operator chain = isolane_make_operator(ISOLANE_OP_CHAIN);
    chain.steps = steps;
    chain.step_count = LEN(steps);
    isolane_array input = ARRAY(F32, bound, 1), output = ARRAY(I64, kept, 3);
    OK(isolane_operator_run(&chain, INPUTS(&input), &output, NULL));
    SAME(kept, ((int64_t[]){3, 7, -9}));
}

static void lines(void) {
    isolane_array x = ARRAY(F32, MATRIX, 2, 3), image = ARRAY(F32, MATRIX, 1, 6, 1);
    isolane_operator it = isolane_make_operator(ISOLANE_OP_REDUCE_MEAN);
    it.axes[0] = it.axis_count = 1;
    GIVES(it, INPUTS(&x), 2, 5);
    it = isolane_make_operator(ISOLANE_OP_SOFTMAX);
    it.axis = 1;
    GIVES(it, INPUTS(&x), 0.090031f, 0.244728f, 0.665241f, 0.090031f, 0.244728f, 0.665241f);
    it.operation = ISOLANE_OP_LAYER_NORM;
    it.epsilon = 1 / 3.0f;
    GIVES(it, INPUTS(&x, &x), -1, 0, 3, -4, 0, 6);
    it = isolane_make_operator(ISOLANE_OP_GROUP_NORM);
    it.groups = 3;
    GIVES(it, INPUTS(&image), -1, 1, -1, 1, -1, 1);
}

static void products(void) {
    isolane_array x = ARRAY(F32, MATRIX, 2, 3), y = ARRAY(F32, MATRIX, 3, 2);
    isolane_operator it = isolane_make_operator(ISOLANE_OP_MATMUL);
    GIVES(it, INPUTS(&x, &y), 22, 28, 49, 64);

    const uint8_t levels[] = {11, 12};
    const int8_t weights[] = {1, 2, 3, 4};
    isolane_array input = ARRAY(U8, levels, 1, 2), matrix = ARRAY(I8, weights, 2, 2);
    isolane_packed_matrix *packed;
    OK(isolane_packed_matrix_create(&matrix, NULL, &packed));
    input.scale = 4;
    input.zero_point = 10;
    it.weights = packed;
    it.bias = (const float[]){100, -200};
    it.column_scales = (const float[]){0.5f, 1};
    it.column_zero_points = (const int32_t[]){1, 0};
    it.columns = 2;
    it.activation = ISOLANE_ACTIVATION_RELU;
    GIVES(it, INPUTS(&input), 108, 0);
    isolane_packed_matrix_destroy(packed);

    it = isolane_make_operator(ISOLANE_OP_ATTENTION);
    GIVES(it, INPUTS(&x, &x, &x), 2.5f, 3.5f, 4.5f, 2.5f, 3.5f, 4.5f);
    it.scale = -100;
    GIVES(it, INPUTS(&x, &x, &x), 1, 2, 3, 1, 2, 3);
}

static void movement(void) {
    const int32_t places[] = {-1, 0};
    const float channels[] = {0, 1, 2, 3, 4, 5, 6, 7};
    isolane_array x = ARRAY(F32, MATRIX, 2, 3), indices = ARRAY(I32, places, 2);
    isolane_array pixel = ARRAY(F32, channels, 1, 8, 1, 1);
    isolane_operator it = isolane_make_operator(ISOLANE_OP_GATHER);
    it.axis = 1;
    GIVES(it, INPUTS(&x, &indices), 3, 1, 6, 4);
    it = isolane_make_operator(ISOLANE_OP_DEPTH_TO_SPACE_DCR);
    it.block_size = 2;
    GIVES(it, INPUTS(&pixel), 0, 2, 4, 6, 1, 3, 5, 7);
    it = isolane_make_operator(ISOLANE_OP_RESIZE_LINEAR);
    it.axes[0] = it.axis_count = 1;
    it.sizes[0] = 2;
    it.coordinates = ISOLANE_COORDINATES_ASYMMETRIC;
    GIVES(it, INPUTS(&x), 1, 2.5f, 4, 5.5f);
    it.scales[0] = 0.8f;
    GIVES(it, INPUTS(&x), 1, 2.25f, 4, 5.25f);
    it.operation = ISOLANE_OP_RESIZE_CUBIC;
    it.cubic_coefficient = -0.5f;
    GIVES(it, INPUTS(&x), 1, 2.273438f, 4, 5.273438f);
}

#define BAD(change, status, words) \
    do { \
        isolane_operator it = isolane_make_operator(ISOLANE_OP_NEGATE); \
        isolane_array x = ARRAY(F32, MATRIX, 2, 3), y = ARRAY(F32, results, 2, 3); \
        change; \
        REFUSED(isolane_operator_run(&it, INPUTS(&x), &y, NULL), status, words); \
    } while (0)

static void errors(void) {
    float results[6] = {0};
    const isolane_step step = {.operation = ISOLANE_OP_SOFTMAX};
    BAD(it.operation = 99, ARGUMENT, "operation is 99");
    BAD(it.axis = 1, ARGUMENT, "axis is 1, but must be 0 for this operation");
    BAD(it.bias = MATRIX, ARGUMENT, "bias is");
    BAD((it.operation = ISOLANE_OP_REDUCE_SUM, it.axis_count = 9), ARGUMENT, "axis_count is 9");
    BAD((it.operation = ISOLANE_OP_CHAIN, it.step_count = 33), ARGUMENT, "at most 32");
    BAD((it.operation = ISOLANE_OP_CHAIN, it.step_count = 1), ARGUMENT, "steps is NULL");
    BAD((it.operation = ISOLANE_OP_CHAIN, it.step_count = 1, it.steps = &step), ARGUMENT,
        "steps[0]: operation is 400");
    BAD(x.rank = 9, ARGUMENT, "inputs[0]: rank is 9");
    BAD(x.len = 5, ARGUMENT, "has length 5, but must have length 6");
    BAD(x.strides[0] = 3, ARGUMENT, "without has_strides");
    BAD(x.data = results, ARGUMENT, "overlaps");
    BAD(x.type = ISOLANE_TYPE_I32, UNSUPPORTED, "the output is of f32 for a result of i32");
    BAD(y.has_strides = 1, ARGUMENT, "output: the array has strides [0, 0]");
    SAME(results, ((float[6]){0}));
}

void test_operators(void) {
    elementwise();
    lines();
    products();
    movement();
    errors();
}
