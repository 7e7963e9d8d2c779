/* Runs every test. Files are written to the current folder. */
#include <stdio.h>

#include "test.h"

void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, condition,
            isolane_last_error());
    exit(EXIT_FAILURE);
}

int32_t between(int32_t low, int32_t high) {
    static uint32_t state = 7;
    state = state * 1664525 + 1013904223;
    return low + (int32_t)(state >> 8) % (high - low + 1);
}

size_t type_size(isolane_type type) {
    if (type == ISOLANE_TYPE_F16) return 2;
    return type == ISOLANE_TYPE_U8 || type == ISOLANE_TYPE_I8 ? 1 : 4;
}

size_t volume(isolane_shape shape) {
    return shape.batch * shape.height * shape.width * shape.channels;
}

isolane_tensor new_tensor(isolane_type type, isolane_shape shape) {
    return isolane_make_tensor(type, malloc(volume(shape) * type_size(type)), volume(shape), shape);
}

isolane_tensor random_tensor(isolane_type type, isolane_shape shape) {
    isolane_tensor tensor = new_tensor(type, shape);
    for (size_t i = 0; i < tensor.len; i++) {
        float value = (float)between(-99999, 99999) / 100000;
        if (type == ISOLANE_TYPE_F32) {
            ((float *)tensor.data)[i] = value;
        } else if (type == ISOLANE_TYPE_F16) {
            OK(isolane_encode_f16(&value, 1, (uint16_t *)tensor.data + i, 1));
        } else {
            ((uint8_t *)tensor.data)[i] = (uint8_t)between(0, 255);
        }
    }
    return tensor;
}

int same_data(isolane_tensor a, isolane_tensor b) {
    return a.len == b.len && memcmp(a.data, b.data, a.len * type_size(a.type)) == 0;
}

double element(isolane_tensor tensor, size_t index) {
    float widened;
    switch (tensor.type) {
    case ISOLANE_TYPE_F32: return ((float *)tensor.data)[index];
    case ISOLANE_TYPE_U8: return ((uint8_t *)tensor.data)[index];
    case ISOLANE_TYPE_I8: return ((int8_t *)tensor.data)[index];
    case ISOLANE_TYPE_I32: return ((int32_t *)tensor.data)[index];
    default: OK(isolane_decode_f16((uint16_t *)tensor.data + index, 1, &widened, 1));
    }
    return widened;
}

isolane_conv2d *random_layer(isolane_conv2d_params params, isolane_type type) {
    isolane_shape shape = {params.kernel[0], params.kernel[1],
                           params.input_channels / params.groups, params.output_channels};
    isolane_tensor values = random_tensor(type, shape);
    isolane_weights weights =
        isolane_make_weights(type, ISOLANE_WEIGHTS_HWIO, values.data, values.len);
    isolane_conv2d *conv;
    params.input_type = params.output_type = type;
    if (type_size(type) == 1) {
        const float scale = 0.003f;
        const int32_t zero_point = type == ISOLANE_TYPE_U8 ? 128 : 0;
        isolane_quantization q = isolane_make_quantization(ISOLANE_SCALING_FLOAT, &scale, 1);
        q.input_zero_point = q.output_zero_point = q.residual_zero_point = zero_point;
        q.weight_zero_points = &zero_point;
        q.weight_zero_points_len = 1;
        q.residual_scale = 0.5f;
        OK(isolane_conv2d_create_int8(&params, &weights, NULL, 0, &q, &conv));
    } else {
        OK(isolane_conv2d_create(&params, &weights, NULL, 0, &conv));
    }
    free(values.data);
    return conv;
}

isolane_node add_input(isolane_graph *graph, isolane_port port) {
    isolane_node node;
    OK(isolane_graph_input(graph, &port, &node));
    return node;
}

isolane_node add_constant(isolane_graph *graph, isolane_array array) {
    isolane_node node;
    OK(isolane_graph_constant(graph, &array, &node));
    return node;
}

isolane_array held_output(const isolane_runner *runner, size_t index) {
    isolane_array output = {.size = sizeof output};
    OK(isolane_runner_get_output(runner, index, &output));
    return output;
}

#define RUN(test) (test(), puts("passed: " #test))

int main(void) {
    RUN(test_backends); /* First, since it expects no earlier error. */
    RUN(test_around_layers);
    RUN(test_blocks);
    RUN(test_compressed);
    RUN(test_errors);
    RUN(test_formats);
    RUN(test_graphs);
    RUN(test_int16);
    RUN(test_layers);
    RUN(test_local);
    RUN(test_models);
    RUN(test_onnx);
    RUN(test_operators);
    RUN(test_saved);
    RUN(test_streams);
    RUN(test_threads);
    RUN(test_volumes);
    RUN(test_weight_files);
    return EXIT_SUCCESS;
}
