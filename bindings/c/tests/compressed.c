/* Compressed weights, against the layer that has them decoded. */
#include "test.h"

enum { INPUTS = 5, OUTPUTS = 19, DEPTH = 3 * 3 * INPUTS, COUNT = OUTPUTS * DEPTH };

static float decoded[COUNT];

static isolane_conv2d_params layer(void) {
    isolane_conv2d_params params = isolane_make_conv2d_params(3, 3, INPUTS, OUTPUTS);
    params.algorithm = ISOLANE_ALGORITHM_DIRECT;
    return params;
}

static void equals_decoded(isolane_compressed_weights weights) {
    isolane_conv2d_params params = layer();
    isolane_weights plain = isolane_make_weights(ISOLANE_TYPE_F32, weights.layout, decoded, COUNT);
    isolane_tensor x = random_tensor(ISOLANE_TYPE_F32, (isolane_shape){1, 4, 5, INPUTS}), y[2];
    isolane_conv2d *conv[2];
    size_t bytes[2];
    OK(isolane_conv2d_create_compressed(&params, &weights, NULL, 0, &conv[0]));
    OK(isolane_conv2d_create(&params, &plain, NULL, 0, &conv[1]));
    for (size_t i = 0; i < 2; i++) {
        y[i] = new_tensor(ISOLANE_TYPE_F32, (isolane_shape){1, 2, 3, OUTPUTS});
        OK(isolane_conv2d_run(conv[i], &x, NULL, &y[i], NULL));
        OK(isolane_conv2d_saved_bytes(conv[i], &bytes[i]));
        isolane_conv2d_destroy(conv[i]);
    }
    CHECK(same_data(y[0], y[1]) && bytes[0] < bytes[1] * 2 / 3);
    free(x.data), free(y[0].data), free(y[1].data);
}

static isolane_compressed_weights make(isolane_codec codec, const void *codes, size_t len) {
    return isolane_make_compressed_weights(codec, ISOLANE_WEIGHTS_OHWI, codes, len);
}

static void check_blocks(const float *values, size_t bits, int has_zero_points) {
    isolane_code_blocks blocks = {bits, OUTPUTS, DEPTH, 16};
    size_t codes_len, scales_len, zeros_len;
    OK(isolane_code_blocks_lengths(&blocks, &codes_len, &scales_len, &zeros_len));
    CHECK(codes_len == OUTPUTS * 6 * bits && scales_len == OUTPUTS * 3);
    zeros_len *= (size_t)has_zero_points;
    uint8_t *codes = malloc(codes_len), *zeros = has_zero_points ? malloc(zeros_len) : NULL;
    float *scales = malloc(scales_len * sizeof *scales);
    OK(isolane_encode_blocks(values, COUNT, &blocks, codes, codes_len, scales, scales_len, zeros,
                             zeros_len));
    OK(isolane_decode_blocks(codes, codes_len, scales, scales_len, zeros, zeros_len, &blocks,
                             decoded, COUNT));

    isolane_compressed_weights weights =
        make(bits == 4 ? ISOLANE_CODEC_BLOCKS_4 : ISOLANE_CODEC_BLOCKS_8, codes, codes_len);
    weights.scales = scales, weights.scales_len = scales_len;
    weights.zero_points = zeros, weights.zero_points_len = zeros_len;
    weights.block = blocks.block;
    equals_decoded(weights);
    free(codes), free(zeros), free(scales);
}

static void check_refusals(isolane_compressed_weights weights) {
    isolane_conv2d_params params = layer();
    isolane_conv2d *conv;
    weights.block = 8;
    REFUSED(isolane_conv2d_create_compressed(&params, &weights, NULL, 0, &conv), ARGUMENT,
            "weights.block is 8, but must be 0");
    weights.codec = ISOLANE_CODEC_BLOCKS_8, weights.layout = ISOLANE_WEIGHTS_HWIO;
    REFUSED(isolane_conv2d_create_compressed(&params, &weights, NULL, 0, &conv), UNSUPPORTED,
            "ISOLANE_WEIGHTS_OHWI");
    params.output_type = ISOLANE_TYPE_F16;
    REFUSED(isolane_conv2d_create_compressed(&params, &weights, NULL, 0, &conv), UNSUPPORTED,
            "one float type");
}

void test_compressed(void) {
    isolane_tensor values = random_tensor(ISOLANE_TYPE_F32, (isolane_shape){1, 1, 1, COUNT});
    uint16_t halves[COUNT];
    OK(isolane_encode_bf16(values.data, COUNT, halves, COUNT));
    OK(isolane_decode_bf16(halves, COUNT, decoded, COUNT));
    equals_decoded(make(ISOLANE_CODEC_BF16, halves, COUNT));

    uint8_t bytes[COUNT];
    isolane_compressed_weights weights = make(ISOLANE_CODEC_RANGE_U8, bytes, COUNT);
    OK(isolane_compress_u8(values.data, COUNT, 0, bytes, COUNT, &weights.range));
    OK(isolane_decode_u8(bytes, COUNT, &weights.range, decoded, COUNT));
    equals_decoded(weights);

    int8_t codes[COUNT];
    float scales[OUTPUTS];
    OK(isolane_encode_i8(values.data, COUNT, 0, codes, COUNT, scales, OUTPUTS));
    OK(isolane_decode_i8(codes, COUNT, scales, OUTPUTS, 0, decoded, COUNT));
    weights = make(ISOLANE_CODEC_I8, codes, COUNT);
    weights.scales = scales, weights.scales_len = OUTPUTS;
    equals_decoded(weights);
    check_refusals(weights);

    check_blocks(values.data, 4, 0), check_blocks(values.data, 4, 1);
    check_blocks(values.data, 8, 1);
    free(values.data);
}
