/* Layers in three dimensions. */
#include "test.h"

enum { VOLUMES = 2, DEPTH = 3 };

/* A kernel of ones, two slices deep, with one slice of padding in front. */
static void convolve(isolane_type type, isolane_type sums) {
    const float ones[] = {1, 1};
    const int8_t bytes[] = {1, 1};
    const int is_int8 = type == ISOLANE_TYPE_I8;
    isolane_weights weights =
        isolane_make_weights(type, ISOLANE_WEIGHTS_OIHW, is_int8 ? (const void *)bytes : ones, 2);
    isolane_quantization exact = isolane_make_quantization(ISOLANE_SCALING_NONE, NULL, 0);
    isolane_conv2d_params params = isolane_make_conv2d_params(1, 1, 1, 1);
    isolane_depth_params depth = isolane_make_depth_params(2);
    isolane_shape shape = {VOLUMES * DEPTH, 2, 5, 1}, result;
    isolane_tensor input = random_tensor(type, shape), output = new_tensor(sums, shape);
    isolane_conv3d *planned, *conv;
    size_t slices, len, index;
    void *saved;

    params.input_type = type;
    params.output_type = sums;
    depth.pads[0] = 1;
    OK(is_int8 ? isolane_conv3d_create_int8(&params, &depth, &weights, NULL, 0, &exact, &planned)
               : isolane_conv3d_create(&params, &depth, &weights, NULL, 0, &planned));
    OK(isolane_conv3d_saved_bytes(planned, &len));
    saved = malloc(len);
    OK(isolane_conv3d_save(planned, saved, len));
    OK(isolane_conv3d_load(saved, len, type, sums, NULL, NULL, &conv));
    isolane_conv3d_destroy(planned);
    free(saved);

    OK(isolane_conv3d_workspace_bytes(conv, 1, &len));
    OK(isolane_conv3d_output_shape(conv, DEPTH, &shape, &slices, &result));
    CHECK(len > 0 && slices == DEPTH && memcmp(&result, &shape, sizeof shape) == 0);
    OK(isolane_conv3d_run(conv, DEPTH, &input, NULL, &output, NULL));
    for (index = 0; index < output.len; index++) {
        double before = index / 10 % DEPTH ? element(input, index - 10) : 0;
        CHECK(element(output, index) == (float)(before + element(input, index)));
    }

    REFUSED(isolane_conv3d_run(conv, 4, &input, NULL, &output, NULL), ARGUMENT, "the depth");
    REFUSED(isolane_conv3d_output_shape(conv, 0, &shape, &slices, &result), ARGUMENT,
            "input_depth is 0");
    isolane_conv3d_destroy(conv);
    free(input.data);
    free(output.data);
}

static void pool(void) {
    float values[] = {1, 5, 2, 4, 0, 3}, peaks[2];
    const float needed[] = {5, 4};
    isolane_pool2d_params params = isolane_make_pool2d_params(ISOLANE_POOLING_MAX, 1, 1);
    isolane_depth_params depth = isolane_make_depth_params(2);
    isolane_shape shape = {DEPTH, 1, 2, 1}, result;
    isolane_tensor input = isolane_make_tensor(ISOLANE_TYPE_F32, values, 6, shape), output;
    size_t slices;

    params.kernel[1] = 2;
    OK(isolane_pool3d_output_shape(&params, &depth, DEPTH, &shape, &slices, &result));
    CHECK(slices == 2 && volume(result) == 2);
    output = isolane_make_tensor(ISOLANE_TYPE_F32, peaks, 2, result);
    OK(isolane_pool3d_run(&params, &depth, DEPTH, &input, &output, NULL));
    SAME(peaks, needed);

    depth.stride = 0;
    REFUSED(isolane_pool3d_run(&params, &depth, DEPTH, &input, &output, NULL), ARGUMENT,
            "the stride in depth is 0");
    REFUSED(isolane_pool3d_run(&params, NULL, DEPTH, &input, &output, NULL), ARGUMENT, "depth");
}

void test_volumes(void) {
    convolve(ISOLANE_TYPE_F32, ISOLANE_TYPE_F32);
    convolve(ISOLANE_TYPE_I8, ISOLANE_TYPE_I32);
    pool();
}
