/* Signals in chunks, against one run on the whole. */
#include "test.h"

static isolane_conv2d_params dilated(size_t groups, int transposed) {
    isolane_conv2d_params params = isolane_make_conv2d_params(1, 3, 18, 18);
    params.groups = groups;
    params.stride[1] = 2;
    params.dilation[1] = 5;
    params.pads[1] = 4, params.pads[3] = 3;
    params.transposed = transposed;
    return params;
}

static void check_stream(isolane_conv2d_params params, isolane_type type) {
    const size_t cuts[] = {1, 0, 16, 7, 16}, sample = 18 * type_size(type);
    isolane_conv2d *conv = random_layer(params, type);
    isolane_tensor x = random_tensor(type, (isolane_shape){1, 1, 40, 18});
    isolane_shape shape;
    OK(isolane_conv2d_output_shape(conv, &x.shape, &shape));
    isolane_tensor needed = new_tensor(type, shape), y = new_tensor(type, shape);
    OK(isolane_conv2d_run(conv, &x, NULL, &needed, NULL));

    isolane_stream *stream;
    size_t bytes, due, given, taken = 0, done = 0;
    OK(isolane_stream_create(conv, 1, &stream));
    isolane_conv2d_destroy(conv);
    OK(isolane_stream_workspace_bytes(stream, 1, &bytes));
    isolane_context context = isolane_make_context(memset(malloc(bytes), 0xff, bytes), bytes);
    OK(isolane_stream_push(stream, x.data, 9 * 18, y.data, y.len, &context, &given));
    OK(isolane_stream_reset(stream));
    for (size_t i = 0; i < LEN(cuts); taken += cuts[i++], done += given) {
        OK(isolane_stream_outputs_of_push(stream, cuts[i], &due));
        OK(isolane_stream_push(stream, (char *)x.data + taken * sample, cuts[i] * 18,
                               (char *)y.data + done * sample, due * 18, &context, &given));
        CHECK(given == due);
    }
    OK(isolane_stream_outputs_of_finish(stream, &due));
    OK(isolane_stream_finish(stream, (char *)y.data + done * sample, due * 18, &context, &given));
    CHECK(given == due && done + given == shape.width && same_data(y, needed));

    isolane_stream_destroy(stream);
    free(x.data), free(needed.data), free(y.data), free(context.workspace);
}

static void refusals(void) {
    isolane_conv2d_params params = isolane_make_conv2d_params(1, 3, 2, 1);
    isolane_conv2d *direct = random_layer(params, ISOLANE_TYPE_F32);
    params.algorithm = ISOLANE_ALGORITHM_WINOGRAD_2X2;
    isolane_conv2d *winograd = random_layer(params, ISOLANE_TYPE_F32);
    isolane_stream *stream;
    REFUSED(isolane_stream_create(winograd, 1, &stream), UNSUPPORTED, "ISOLANE_ALGORITHM_DIRECT");
    REFUSED(isolane_stream_create(direct, 0, &stream), ARGUMENT, "batch size is 0");
    CHECK(stream == NULL);

    float x[8] = {0}, y[2];
    size_t given;
    OK(isolane_stream_create(direct, 1, &stream));
    REFUSED(isolane_stream_push(NULL, x, 8, y, 2, NULL, &given), ARGUMENT, "stream is NULL");
    REFUSED(isolane_stream_push(stream, x, 7, y, 2, NULL, &given), ARGUMENT, "chunk's length");
    REFUSED(isolane_stream_push(stream, x, 8, y, 1, NULL, &given), ARGUMENT, "output's length");
    REFUSED(isolane_stream_push(stream, x, 8, x, 2, NULL, &given), ARGUMENT, "overlaps");
    REFUSED(isolane_stream_push(stream, x, SIZE_MAX, y, 2, NULL, &given), ARGUMENT, "memory");
    REFUSED(isolane_stream_push(stream, (char *)x + 1, 2, y, 2, NULL, &given), UNSUPPORTED,
            "misaligned");
    OK(isolane_stream_push(stream, NULL, 0, NULL, 0, NULL, &given));
    OK(isolane_stream_push(stream, x, 2, NULL, 0, NULL, &given));
    REFUSED(isolane_stream_finish(stream, y, 2, NULL, &given), ARGUMENT, "kernel's width");
    isolane_stream_destroy(stream), isolane_stream_destroy(NULL);
    isolane_conv2d_destroy(direct), isolane_conv2d_destroy(winograd);
}

void test_streams(void) {
    for (isolane_type type = ISOLANE_TYPE_F32; type <= ISOLANE_TYPE_I8; type++) {
        check_stream(dilated(1, 0), type);
        check_stream(dilated(18, 0), type);
        check_stream(dilated(1, 1), type);
    }
    refusals();
}
