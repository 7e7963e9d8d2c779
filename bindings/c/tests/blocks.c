/* Fused blocks, against their layers one by one. */
#include "test.h"

static isolane_conv2d *pointwise(size_t inputs, size_t outputs, isolane_type type) {
    return random_layer(isolane_make_conv2d_params(1, 1, inputs, outputs), type);
}

static isolane_conv2d *depthwise(size_t channels, isolane_type type) {
    isolane_conv2d_params params = isolane_make_conv2d_params(3, 3, channels, channels);
    params.groups = channels;
    params.padding = ISOLANE_PADDING_SAME;
    return random_layer(params, type);
}

static isolane_tensor run(isolane_conv2d *conv, isolane_tensor x, const isolane_tensor *residual) {
    isolane_shape shape;
    OK(isolane_conv2d_output_shape(conv, &x.shape, &shape));
    isolane_tensor y = new_tensor(x.type, shape);
    OK(isolane_conv2d_run(conv, &x, residual, &y, NULL));
    return y;
}

/* An inverted block adds its input, and a separable one adds nothing. */
static void check_block(isolane_type type, int inverted) {
    size_t wide = inverted ? 20 : 5;
    isolane_conv2d *first = inverted ? pointwise(5, wide, type) : NULL;
    isolane_conv2d *second = depthwise(wide, type), *third = pointwise(wide, 5, type);
    isolane_tensor x = random_tensor(type, (isolane_shape){2, 6, 7, 5});
    const isolane_tensor *residual = inverted ? &x : NULL;
    isolane_tensor expanded = inverted ? run(first, x, NULL) : x;
    isolane_tensor filtered = run(second, expanded, NULL), needed = run(third, filtered, residual);

    isolane_block *block;
    OK(isolane_block_create(first, second, third, &block));
    isolane_conv2d_destroy(first), isolane_conv2d_destroy(second), isolane_conv2d_destroy(third);

    isolane_shape shape;
    size_t bytes;
    OK(isolane_block_output_shape(block, &x.shape, &shape));
    OK(isolane_block_workspace_bytes(block, 1, &bytes));
    /* What the workspace held must not matter. In int8 some of it is multiplied by zero weights,
     * which valgrind cannot follow, so it is set to something. */
    isolane_context context = isolane_make_context(memset(malloc(bytes), 0xff, bytes), bytes);
    isolane_tensor y = new_tensor(type, shape);
    OK(isolane_block_run(block, &x, residual, &y, &context));
    CHECK(same_data(y, needed));
    REFUSED(isolane_block_run(block, &x, NULL, &x, &context), ARGUMENT, "overlaps");

    isolane_block_destroy(block);
    if (inverted) free(expanded.data);
    free(x.data), free(filtered.data), free(needed.data), free(y.data), free(context.workspace);
}

static void layers_that_make_no_block(void) {
    isolane_conv2d *wide = depthwise(4, ISOLANE_TYPE_F32);
    isolane_conv2d *half = pointwise(4, 4, ISOLANE_TYPE_F16);
    isolane_block *block;
    REFUSED(isolane_block_create(NULL, wide, NULL, &block), ARGUMENT, "project is NULL");
    REFUSED(isolane_block_create(NULL, wide, half, &block), UNSUPPORTED, "ISOLANE_TYPE_F16");
    REFUSED(isolane_block_create(NULL, wide, wide, &block), UNSUPPORTED, "1x1");
    CHECK(block == NULL);
    isolane_conv2d_destroy(wide), isolane_conv2d_destroy(half);
}

void test_blocks(void) {
    for (isolane_type type = ISOLANE_TYPE_F32; type <= ISOLANE_TYPE_I8; type++) {
        check_block(type, 0);
        check_block(type, 1);
    }
    layers_that_make_no_block();
}
