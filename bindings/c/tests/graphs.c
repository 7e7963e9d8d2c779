/* Each kind of node, on the input {{1, -2, 3}, {4, 5, -6}}. */
#include "test.h"

static const float VALUES[] = {1, -2, 3, 4, 5, -6};

static isolane_graph *graph;
static isolane_node x;

static void begin(void) {
    OK(isolane_graph_create(&graph));
    x = add_input(graph, isolane_make_port("x", ISOLANE_TYPE_F32, SHAPE(1, 1, 2, 3)));
}

/* Plans the graph as it is so far, which must give those bytes, and begins another. */
static void expect(int line, isolane_node y, const void *needed, size_t bytes, size_t len) {
    const isolane_array input = ARRAY(F32, VALUES, 1, 1, 2, 3), *inputs[] = {&input};
    isolane_model *model;
    isolane_runner *runner;
    OK(isolane_graph_output(graph, "y", y));
    OK(isolane_model_create(graph, NULL, &model));
    isolane_graph_destroy(graph);
    OK(isolane_runner_create(model, &runner));
    isolane_model_destroy(model);
    OK(isolane_runner_run(runner, inputs, 1, NULL));
    isolane_array got = held_output(runner, 0);
    if (!getenv("MEMORY_ONLY") && (got.len != len || memcmp(got.data, needed, bytes) != 0))
        fail(__FILE__, line, "the output is as needed");
    isolane_runner_destroy(runner);
    begin();
}

#define EXPECT(y, type, ...) \
    do { \
        const type needed[] = {__VA_ARGS__}; \
        expect(__LINE__, y, needed, sizeof needed, LEN(needed)); \
    } while (0)

#define NODES(...) \
    ((const isolane_node[]){__VA_ARGS__}), LEN(((const isolane_node[]){__VA_ARGS__}))

static isolane_node apply(isolane_operator description, const isolane_node *inputs, size_t count) {
    isolane_node node;
    OK(isolane_graph_operator(graph, &description, inputs, count, &node));
    return node;
}

#define OP(name) isolane_make_operator(ISOLANE_OP_##name)

static isolane_node number(float value) {
    return add_constant(graph, isolane_make_array(ISOLANE_TYPE_F32, &value, 1, 0, NULL));
}

static void elementwise(void) {
    isolane_operator clamp = OP(ACTIVATION);
    clamp.activation = ISOLANE_ACTIVATION_CLAMP;
    clamp.activation_args[1] = 4;
    OK(isolane_graph_operator(graph, &clamp, &x, 1, &x));
    EXPECT(x, float, 1, 0, 3, 4, 4, 0);
    EXPECT(apply(OP(ABS), &x, 1), float, 1, 2, 3, 4, 5, 6);
    EXPECT(apply(OP(SUBTRACT), NODES(x, number(1))), float, 0, -3, 2, 3, 4, -7);
    isolane_node y = apply(OP(LESS), NODES(x, number(0)));
    EXPECT(apply(OP(SELECT), NODES(y, number(9), x)), float, 1, 9, 3, 4, 5, 9);
    OK(isolane_graph_cast(graph, x, ISOLANE_TYPE_I16, &y));
    EXPECT(y, int16_t, 1, -2, 3, 4, 5, -6);
}

static void along_axes(void) {
    isolane_operator sum = OP(REDUCE_SUM), gather = OP(GATHER), resize = OP(RESIZE_FLOOR);
    sum.axes[0] = gather.axis = 3;
    sum.axis_count = 1;
    EXPECT(apply(sum, &x, 1), float, 2, 3);

    const int64_t indices[] = {-1, 0}, sizes[] = {1, 1, 1, 6};
    isolane_node list = add_constant(graph, ARRAY(I64, indices, 2));
    EXPECT(apply(gather, NODES(x, list)), float, 3, 1, -6, 4);
    resize.coordinates = ISOLANE_COORDINATES_ASYMMETRIC;
    list = add_constant(graph, ARRAY(I64, sizes, 4));
    EXPECT(apply(resize, NODES(x, list)), float, 1, 1, -2, -2, 3, 3);

    const float column[] = {1, -1, 1};
    isolane_operator product = OP(MATMUL);
    product.activation = ISOLANE_ACTIVATION_RELU;
    EXPECT(apply(product, NODES(x, add_constant(graph, ARRAY(F32, column, 3, 1)))), float, 6, 0);
}

static void like_the_operator(isolane_operator description, size_t count) {
    float needed[6];
    const isolane_array input = ARRAY(F32, VALUES, 1, 1, 2, 3), *inputs[] = {&input, &input, &input};
    const isolane_array output = ARRAY(F32, needed, 1, 1, 2, 3);
    const isolane_node nodes[] = {x, x, x};
    OK(isolane_operator_run(&description, inputs, count, &output, NULL));
    expect(__LINE__, apply(description, nodes, count), needed, sizeof needed, LEN(needed));
}

static void softmax_norm_and_attention(void) {
    isolane_operator softmax = OP(SOFTMAX), norm = OP(LAYER_NORM), attention = OP(ATTENTION);
    softmax.axis = norm.axis = 3;
    norm.epsilon = attention.scale = 0.01f;
    like_the_operator(softmax, 1);
    like_the_operator(norm, 1);
    like_the_operator(norm, 3);
    like_the_operator(attention, 3);
}

static void layers(void) {
    const float filter[] = {1, 10}, bias[] = {1};
    isolane_conv2d_params conv = isolane_make_conv2d_params(0, 0, 0, 0);
    isolane_node y, weights = add_constant(graph, ARRAY(F32, filter, 1, 1, 1, 2));
    conv.activation = ISOLANE_ACTIVATION_RELU;
    conv.pads[1] = 1;
    OK(isolane_graph_conv2d(graph, &conv, x, weights, add_constant(graph, ARRAY(F32, bias, 1)), &y));
    EXPECT(y, float, 11, 0, 29, 41, 55, 0);

    conv = isolane_make_conv2d_params(0, 0, 0, 0);
    conv.transposed = 1;
    weights = add_constant(graph, ARRAY(F32, filter, 1, 1, 1, 2));
    OK(isolane_graph_conv2d(graph, &conv, x, weights, ISOLANE_NO_NODE, &y));
    EXPECT(y, float, 1, 8, -17, 30, 4, 45, 44, -60);

    isolane_pool2d_params pool = isolane_make_pool2d_params(ISOLANE_POOLING_MAX, 2, 1);
    OK(isolane_graph_pool2d(graph, &pool, x, &y));
    EXPECT(y, float, 5, 5);
    pool.pooling = ISOLANE_POOLING_AVERAGE;
    OK(isolane_graph_pool2d(graph, &pool, x, &y));
    EXPECT(y, float, 2, 0);
    pool = isolane_make_pool2d_params(ISOLANE_POOLING_GLOBAL_AVERAGE, 0, 0);
    OK(isolane_graph_pool2d(graph, &pool, apply(OP(ABS), &x, 1), &y));
    EXPECT(y, float, 3.5f);

    const uint8_t ten = 10;
    isolane_node zero = add_constant(graph, isolane_make_array(ISOLANE_TYPE_U8, &ten, 1, 0, NULL));
    OK(isolane_graph_quantize(graph, x, number(2), zero, &y));
    OK(isolane_graph_dequantize(graph, y, number(2), zero, &y));
    EXPECT(y, float, 0, -2, 4, 4, 4, -6);
}

static void movement(void) {
    const int64_t swap[] = {-1, -2}, rows[] = {3, -1}, amounts[] = {0, 0, 0, 0, -1, 0, 1, 0};
    isolane_node y;
    OK(isolane_graph_shape(graph, x, &y));
    EXPECT(y, int64_t, 1, 1, 2, 3);
    OK(isolane_graph_permute(graph, x, swap, 2, &y));
    EXPECT(y, float, 1, 4, -2, 5, 3, -6);
    OK(isolane_graph_reshape(graph, x, add_constant(graph, ARRAY(I64, rows, 2)), &y));
    OK(isolane_graph_slice(graph, y, 0, -1, INT64_MIN, -2, &y));
    EXPECT(y, float, 5, -6, 1, -2);
    OK(isolane_graph_concat(graph, NODES(x, x), -1, &y));
    EXPECT(y, float, 1, -2, 3, 1, -2, 3, 4, 5, -6, 4, 5, -6);
    OK(isolane_graph_pad(graph, x, amounts, 8, ISOLANE_PAD_REFLECT, &y));
    EXPECT(y, float, 5, 4, 5, -6);
}

static void bad_nodes(void) {
    const int64_t amounts[] = {1};
    isolane_operator add = OP(ADD), chain = OP(CHAIN);
    isolane_node y = x;
    REFUSED(isolane_graph_create(NULL), ARGUMENT, "graph is NULL");
    REFUSED(isolane_graph_shape(NULL, x, &y), ARGUMENT, "graph is NULL");
    CHECK(y == ISOLANE_NO_NODE);
    REFUSED(isolane_graph_shape(graph, x, NULL), ARGUMENT, "node is NULL");
    REFUSED(isolane_graph_shape(graph, y, &y), ARGUMENT, "x is 0, but must be a node");
    REFUSED(isolane_graph_concat(graph, NODES(x, 99), 0, &y), ARGUMENT, "parts[1] is 99");
    REFUSED(isolane_graph_concat(graph, NULL, 2, 0, &y), ARGUMENT, "parts is NULL");
    REFUSED(isolane_graph_cast(graph, x, 12, &y), ARGUMENT, "type is 12");
    REFUSED(isolane_graph_pad(graph, x, amounts, 1, 0, &y), ARGUMENT, "amounts_len is 1");
    REFUSED(isolane_graph_output(graph, NULL, x), ARGUMENT, "name is NULL");
    REFUSED(isolane_graph_output(graph, "\xff", x), ARGUMENT, "UTF-8");
    REFUSED(isolane_graph_operator(graph, &add, &x, 1, &y), ARGUMENT, "count is 1, but must be 2");
    REFUSED(isolane_graph_operator(graph, &chain, &x, 1, &y), UNSUPPORTED, "operation is 1");
    OK(isolane_graph_cast(graph, x, ISOLANE_TYPE_I32, &y));
    REFUSED(isolane_graph_operator(graph, &add, NODES(x, y), &y), ARGUMENT, "i32");
    add.axis = 1;
    REFUSED(isolane_graph_operator(graph, &add, NODES(x, x), &y), ARGUMENT, "axis is 1");
    CHECK(isolane_graph_concat(graph, NULL, 0, 0, &y) == ISOLANE_ERROR_ARGUMENT);

    isolane_conv2d_params conv = isolane_make_conv2d_params(3, 3, 0, 0);
    REFUSED(isolane_graph_conv2d(graph, &conv, x, x, 0, &y), ARGUMENT, "params.kernel");
    isolane_pool2d_params pool = isolane_make_pool2d_params(ISOLANE_POOLING_MAX, 2, 1);
    pool.ceil_mode = 1;
    REFUSED(isolane_graph_pool2d(graph, &pool, x, &y), UNSUPPORTED, "params.ceil_mode");

    isolane_port port = isolane_make_port("z", ISOLANE_TYPE_F32, SHAPE(2));
    port.open[1] = "";
    REFUSED(isolane_graph_input(graph, &port, &y), ARGUMENT, "past the last axis");
    port.open[0] = "", port.open[1] = NULL;
    REFUSED(isolane_graph_input(graph, &port, &y), ARGUMENT, "for an open dimension");
    port.any_rank = 1;
    REFUSED(isolane_graph_input(graph, &port, &y), ARGUMENT, "with any_rank");

    /* Refused calls leave the graph usable. */
    EXPECT(x, float, 1, -2, 3, 4, 5, -6);
}

void test_graphs(void) {
    begin();
    elementwise();
    along_axes();
    softmax_norm_and_attention();
    layers();
    movement();
    bad_nodes();
    isolane_graph_destroy(graph);
    isolane_graph_destroy(NULL);
}
