/* Locally connected layers. */
#include "test.h"

static void one_filter_everywhere_is_the_convolution(void) {
    enum { PIXELS = 5 * 9, FILTER = 3 * 3 * 2 * 3 };
    static float filters[PIXELS * FILTER];
    const float bias[] = {0.5f, -0.25f, 0};
    isolane_shape shape = {2, 5, 9, 2};
    isolane_tensor filter = random_tensor(ISOLANE_TYPE_F32, (isolane_shape){3, 3, 2, 3});
    isolane_tensor input = random_tensor(ISOLANE_TYPE_F32, shape);
    for (size_t i = 0; i < LEN(filters); i++) filters[i] = ((float *)filter.data)[i % FILTER];

    isolane_conv2d_params params = isolane_make_conv2d_params(3, 3, 2, 3);
    params.padding = ISOLANE_PADDING_SAME;
    params.activation = ISOLANE_ACTIVATION_RELU;
    params.algorithm = ISOLANE_ALGORITHM_DIRECT;
    isolane_weights weights =
        isolane_make_weights(ISOLANE_TYPE_F32, ISOLANE_WEIGHTS_HWIO, filters, FILTER);
    isolane_conv2d *conv;
    isolane_local_conv2d *local;
    OK(isolane_conv2d_create(&params, &weights, bias, 3, &conv));
    REFUSED(isolane_local_conv2d_create(&params, 5, 9, &weights, bias, 3, &local), ARGUMENT,
            "must have length 2430");
    weights.len = LEN(filters);
    weights.type = ISOLANE_TYPE_F16;
    REFUSED(isolane_local_conv2d_create(&params, 5, 9, &weights, bias, 3, &local), UNSUPPORTED,
            "weights.type");
    weights.type = ISOLANE_TYPE_F32;
    OK(isolane_local_conv2d_create(&params, 5, 9, &weights, bias, 3, &local));

    size_t bytes;
    OK(isolane_local_conv2d_output_shape(local, &shape, &shape));
    OK(isolane_local_conv2d_workspace_bytes(local, 1, &bytes));
    void *workspace = malloc(bytes);
    isolane_context context = isolane_make_context(workspace, bytes);
    isolane_tensor residual = random_tensor(ISOLANE_TYPE_F32, shape);
    isolane_tensor got = new_tensor(ISOLANE_TYPE_F32, shape);
    isolane_tensor needed = new_tensor(ISOLANE_TYPE_F32, shape);
    OK(isolane_conv2d_run(conv, &input, &residual, &needed, NULL));
    OK(isolane_local_conv2d_run(local, &input, &residual, &got, &context));
    CHECK(same_data(got, needed));
    REFUSED(isolane_local_conv2d_run(local, &residual, NULL, &got, NULL), ARGUMENT,
            "the input has shape");

    isolane_local_conv2d_destroy(local);
    isolane_conv2d_destroy(conv);
    void *arrays[] = {filter.data, input.data, residual.data, got.data, needed.data, workspace};
    for (size_t i = 0; i < LEN(arrays); i++) free(arrays[i]);
}

static void check_delivery(const isolane_local_conv2d *conv, float *pre, size_t width, float first,
                           float second) {
    float post[2];
    isolane_tensor input =
        isolane_make_tensor(ISOLANE_TYPE_F32, pre, width, (isolane_shape){1, 1, width, 1});
    isolane_tensor output =
        isolane_make_tensor(ISOLANE_TYPE_F32, post, 2, (isolane_shape){1, 1, 2, 1});
    OK(isolane_local_conv2d_run(conv, &input, NULL, &output, NULL));
    CHECK(post[0] == first && post[1] == second);
}

static void a_non_shared_frame_delivers(void) {
    /* Two neurons with one in the margin on each side, each with a patch of three. */
    isolane_pvp_geometry geometry = {sizeof geometry, {2, 1, 1}, {2, 1, 1}, {3, 1}, 1, 0};
    const float values[] = {0, 0, 1, 0, 2, 3, 4, 5, 0, 6, 0, 0}, bias[] = {0.5f, -9000};
    float pre[] = {1, 10, 100, 1000};
    isolane_pvp *file;
    isolane_local_conv2d *conv;
    OK(isolane_pvp_open("local.pvp", ISOLANE_PVP_CREATE, &file));
    OK(isolane_pvp_append(file, &geometry, values, LEN(values), 0, ISOLANE_PVP_F32));

    OK(isolane_pvp_read_local(file, 0, &geometry, 0, NULL, &conv));
    check_delivery(conv, pre + 1, 2, 420, 530);
    isolane_local_conv2d_destroy(conv);

    isolane_pvp_local_params params = {.size = sizeof params, .bias = bias, .bias_len = 2};
    params.activation = ISOLANE_ACTIVATION_LEAKY_RELU;
    params.activation_args[0] = 0.5f;
    params.with_margin = 1;
    OK(isolane_pvp_read_local(file, -1, &geometry, 0, &params, &conv));
    check_delivery(conv, pre, 4, 421.5f, -1235);
    isolane_local_conv2d_destroy(conv);

    REFUSED(isolane_pvp_read_local(file, 0, &geometry, 1, NULL, &conv), ARGUMENT, "the arbor is 1");
    geometry.shared = 1;
    REFUSED(isolane_pvp_read_local(file, 0, &geometry, 0, NULL, &conv), ARGUMENT, "non-shared");
    CHECK(conv == NULL);
    isolane_pvp_close(file);
}

void test_local(void) {
    one_filter_everywhere_is_the_convolution();
    a_non_shared_frame_delivers();
    isolane_local_conv2d_destroy(NULL);
}
