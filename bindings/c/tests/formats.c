/* Depthwise packing and the codecs. */
#include <math.h>

#include "test.h"

enum { CHANNELS = 19 };

static isolane_tensor run_depthwise(isolane_weights weights, const void *bias, isolane_tensor x) {
    const int is_int8 = type_size(x.type) == 1;
    isolane_conv2d_params p = isolane_make_conv2d_params(3, 2, CHANNELS, CHANNELS);
    isolane_quantization q = isolane_make_quantization(ISOLANE_SCALING_NONE, NULL, 0);
    p.groups = CHANNELS;
    p.input_type = x.type;
    p.output_type = is_int8 ? ISOLANE_TYPE_I32 : x.type;
    size_t bias_len = bias ? CHANNELS : 0;
    isolane_conv2d *conv;
    OK(is_int8 ? isolane_conv2d_create_int8(&p, &weights, bias, bias_len, &q, &conv)
               : isolane_conv2d_create(&p, &weights, bias, bias_len, &conv));
    isolane_tensor y = new_tensor(p.output_type, (isolane_shape){1, 2, 3, CHANNELS});
    OK(isolane_conv2d_run(conv, &x, NULL, &y, NULL));
    isolane_conv2d_destroy(conv);
    return y;
}

static void packed_parameters_come_back_and_plan(isolane_type type) {
    const int is_int8 = type_size(type) == 1;
    isolane_tensor w = random_tensor(type, (isolane_shape){1, 3, 2, CHANNELS});
    isolane_tensor x = random_tensor(type, (isolane_shape){1, 4, 4, CHANNELS});
    isolane_tensor bias = random_tensor(type, (isolane_shape){1, 1, 1, CHANNELS});
    float float_bias[CHANNELS];
    int32_t integer_bias[CHANNELS], bias_back[CHANNELS];
    for (size_t i = 0; i < CHANNELS; i++) {
        float_bias[i] = (float)element(bias, i);
        integer_bias[i] = (int32_t)element(bias, i) * 1000;
    }
    const void *stored_bias = is_int8 ? integer_bias : bias.data;
    const size_t bias_bytes = CHANNELS * (is_int8 ? 4 : type_size(type));

    isolane_depthwise_params p = isolane_make_depthwise_params(3, 2, CHANNELS);
    size_t bytes;
    OK(isolane_depthwise_packed_bytes(&p, type, &bytes));
    CHECK(bytes == w.len * type_size(type) + bias_bytes);
    void *packed = malloc(bytes);
    OK(isolane_depthwise_pack(&p, type, w.data, w.len, stored_bias, CHANNELS, packed, bytes));
    isolane_tensor back = new_tensor(type, w.shape);
    OK(isolane_depthwise_unpack(&p, type, packed, bytes, back.data, w.len, bias_back, CHANNELS));
    CHECK(same_data(back, w) && memcmp(bias_back, stored_bias, bias_bytes) == 0);

    isolane_tensor plain =
        run_depthwise(isolane_make_weights(type, ISOLANE_WEIGHTS_HWIO, w.data, w.len),
                      is_int8 ? (void *)integer_bias : (void *)float_bias, x);
    isolane_tensor from_packed =
        run_depthwise(isolane_make_weights(type, ISOLANE_WEIGHTS_PACKED, packed, bytes), NULL, x);
    CHECK(same_data(plain, from_packed));
    free(w.data), free(x.data), free(bias.data), free(packed), free(back.data);
    free(plain.data), free(from_packed.data);
}

static void packing_follows_strides(void) {
    const float weights[] = {1, -1, 2, -1, -1, 3, -1, 4}, needed[] = {0, 1, 2, 3, 4};
    float packed[5];
    isolane_depthwise_params p = isolane_make_depthwise_params(2, 2, 1);
    p.strides[0] = 5;
    p.strides[1] = 2;
    OK(isolane_depthwise_pack(&p, ISOLANE_TYPE_F32, weights, 8, NULL, 0, packed, sizeof packed));
    SAME(packed, needed);
    REFUSED(isolane_depthwise_pack(&p, ISOLANE_TYPE_F32, weights, 8, NULL, 0, packed, 19), ARGUMENT,
            "length 19, but must have length 20");
    REFUSED(isolane_depthwise_pack(&p, 9, weights, 8, NULL, 0, packed, 20), ARGUMENT, "type is 9");
}

static void the_range_codec(void) {
    const float values[] = {-1, 0, 1}, with_nan[] = {2, NAN, 3};
    uint8_t codes[3];
    float back[3];
    isolane_range range;
    int32_t has_nan;
    OK(isolane_scan_range(with_nan, 3, &range, &has_nan));
    CHECK(range.min == 2 && range.max == 3 && has_nan == 1);
    OK(isolane_scan_range(NULL, 0, &range, &has_nan));
    CHECK(range.min == INFINITY && range.max == -INFINITY && has_nan == 0);
    REFUSED(isolane_decode_u8(codes, 3, &range, back, 3), ARGUMENT, "finite bounds");

    OK(isolane_compress_u8(values, 3, ISOLANE_ROUNDING_NEAREST, codes, 3, &range));
    SAME(codes, ((uint8_t[]){0, 128, 255}));
    OK(isolane_encode_u8(values, 3, &range, ISOLANE_ROUNDING_FLOOR, codes, 3));
    SAME(codes, ((uint8_t[]){0, 127, 255}));
    OK(isolane_decode_u8(codes, 3, &range, back, 3));
    SAME(back, ((float[]){-1, 127.0f / 255 * 2 - 1, 1}));
    REFUSED(isolane_compress_u8(with_nan, 3, 0, codes, 3, &range), ARGUMENT, "values[1] is NaN");
    REFUSED(isolane_compress_u8(values, 3, 0, codes, 3, NULL), ARGUMENT, "range is NULL");
    REFUSED(isolane_encode_u8(back, 3, &range, 0, (uint8_t *)back, 3), ARGUMENT, "overlaps");
}

static void int8_and_f16(void) {
    const float values[] = {127, 2.5, -254, 7};
    int8_t codes[4];
    uint16_t halves[4];
    float scales[2], back[4];
    OK(isolane_encode_i8(values, 4, ISOLANE_CHANNELS_FIRST, codes, 4, scales, 2));
    SAME(codes, ((int8_t[]){127, 2, -127, 4}));
    OK(isolane_decode_i8(codes, 4, scales, 2, ISOLANE_CHANNELS_LAST, back, 4));
    SAME(back, ((float[]){127, 4, -127, 8}));

    OK(isolane_encode_f16(values, 4, halves, 4));
    SAME(halves, ((uint16_t[]){0x57f0, 0x4100, 0xdbf0, 0x4700}));
    OK(isolane_decode_f16(halves, 4, back, 4));
    SAME(back, values);
    REFUSED(isolane_decode_f16(halves, 4, back, 3), ARGUMENT, "length 3");
}

void test_formats(void) {
    for (isolane_type type = ISOLANE_TYPE_F32; type <= ISOLANE_TYPE_I8; type++) {
        packed_parameters_come_back_and_plan(type);
    }
    packing_follows_strides();
    the_range_codec();
    int8_and_f16();
}
