/* A layer of int16 with int8 weights, against sums worked out by hand. */
#include "test.h"

void test_int16(void) {
    const int8_t values[] = {2, 127, -1, 127};
    const int64_t bias[] = {2, (int64_t)1 << 33};
    const float scales[] = {0.25f, 1.0f / (1 << 20)};
    int16_t x[] = {30000, -20000, -32768, -32768}, y[4];
    const int16_t needed[] = {20001, 8193, -8000, 8184};

    isolane_conv2d_params params = isolane_make_conv2d_params(1, 1, 2, 2);
    isolane_weights weights =
        isolane_make_weights(ISOLANE_TYPE_I8, ISOLANE_WEIGHTS_HWIO, values, LEN(values));
    isolane_quantization q = isolane_make_quantization(ISOLANE_SCALING_TFLITE, scales, LEN(scales));
    q.input_scale = q.output_scale = 0.5f;
    q.has_clamp = 1, q.clamp[0] = -8000, q.clamp[1] = 32767;
    isolane_conv2d *conv;
    REFUSED(isolane_conv2d_create_int16(&params, &weights, bias, 2, &q, &conv), UNSUPPORTED,
            "must be ISOLANE_TYPE_I16");
    params.input_type = params.output_type = ISOLANE_TYPE_I16;
    REFUSED(isolane_conv2d_create_int8(&params, &weights, NULL, 0, &q, &conv), UNSUPPORTED,
            "is ISOLANE_TYPE_I16");
    q.input_zero_point = 1;
    REFUSED(isolane_conv2d_create_int16(&params, &weights, bias, 2, &q, &conv), UNSUPPORTED,
            "zero point is 1");
    q.input_zero_point = 0;
    OK(isolane_conv2d_create_int16(&params, &weights, bias, 2, &q, &conv));

    size_t len;
    OK(isolane_conv2d_saved_bytes(conv, &len));
    void *saved = malloc(len);
    OK(isolane_conv2d_save(conv, saved, len));
    isolane_conv2d_destroy(conv);
    OK(isolane_conv2d_load(saved, len, ISOLANE_TYPE_I16, ISOLANE_TYPE_I16, NULL, NULL, &conv));
    free(saved);

    const isolane_shape shape = {1, 1, 2, 2};
    isolane_tensor input = isolane_make_tensor(ISOLANE_TYPE_I16, x, LEN(x), shape);
    isolane_tensor output = isolane_make_tensor(ISOLANE_TYPE_I16, y, LEN(y), shape);
    OK(isolane_conv2d_run(conv, &input, NULL, &output, NULL));
    SAME(y, needed);
    isolane_conv2d_destroy(conv);

    isolane_depth_params depth = isolane_make_depth_params(1);
    isolane_conv3d *deep;
    memset(y, 0, sizeof y);
    OK(isolane_conv3d_create_int16(&params, &depth, &weights, bias, 2, &q, &deep));
    OK(isolane_conv3d_run(deep, 1, &input, NULL, &output, NULL));
    SAME(y, needed);
    isolane_conv3d_destroy(deep);
}
