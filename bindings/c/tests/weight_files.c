/* PetaVision's weight files. */
#include <stdio.h>

#include "test.h"

/* Not UTF-8, as a file name may be. */
static const char PATH[] = "weights-\xe9.pvp";

enum { COUNT = 2 * 2 * 3 * 1 * 4 };

/* Stride 2 across, from 2 features to 4. */
static const isolane_pvp_layers LAYERS = {{8, 6}, {4, 6}};
static const isolane_pvp_geometry GEOMETRY = {sizeof GEOMETRY, {8, 6, 2}, {4, 6, 4}, {1, 3}, 1, 1};

static float values[COUNT], back[COUNT];

static void append_bytes(const void *bytes, size_t len) {
    FILE *stream = fopen(PATH, "ab");
    CHECK(stream && fwrite(bytes, len, 1, stream) == 1 && fclose(stream) == 0);
}

static void writing(void) {
    isolane_pvp *file, *other;
    size_t count;
    OK(isolane_pvp_value_count(&GEOMETRY, &count));
    CHECK(count == COUNT);
    OK(isolane_pvp_open(PATH, ISOLANE_PVP_CREATE, &file));
    OK(isolane_pvp_append(file, &GEOMETRY, values, COUNT, 0.5, ISOLANE_PVP_F32));
    isolane_pvp_close(file);
    REFUSED(isolane_pvp_open(PATH, ISOLANE_PVP_READ, &other), IO, "weights-");
    CHECK(other == NULL);

    isolane_weights filter =
        isolane_make_weights(ISOLANE_TYPE_F32, ISOLANE_WEIGHTS_HWIO, values, COUNT);
    OK(isolane_pvp_open(PATH, ISOLANE_PVP_CREATE, &file));
    OK(isolane_pvp_append(file, &GEOMETRY, back, COUNT, 0, ISOLANE_PVP_F32));
    OK(isolane_pvp_append_filter(file, &GEOMETRY, &filter, 1.5, ISOLANE_PVP_F32));
    REFUSED(isolane_pvp_append(file, &GEOMETRY, values, 3, 0, 0), ARGUMENT, "length 3");
    OK(isolane_pvp_commit(file));
    REFUSED(isolane_pvp_commit(file), ARGUMENT, "past its commit");
    REFUSED(isolane_pvp_decode(file, 0, 0, back, COUNT), ARGUMENT, "past its commit");
    isolane_pvp_close(file);

    OK(isolane_pvp_open(PATH, ISOLANE_PVP_EDIT_COPY, &file));
    OK(isolane_pvp_rewrite(file, 0, &GEOMETRY, values, COUNT, 0.5, ISOLANE_PVP_F32));
    OK(isolane_pvp_commit(file));
    isolane_pvp_close(file);
}

static void reading(void) {
    isolane_pvp *file;
    OK(isolane_pvp_open(PATH, ISOLANE_PVP_READ, &file));
    REFUSED(isolane_pvp_commit(file), ARGUMENT, "ISOLANE_PVP_CREATE");
    REFUSED(isolane_pvp_append(file, &GEOMETRY, values, COUNT, 0, 0), ARGUMENT, "for reading");
    CHECK(strstr(isolane_last_error(), "ISOLANE_PVP_EDIT"));

    isolane_pvp_frame_info frame = {.size = sizeof frame};
    OK(isolane_pvp_get_frame_info(file, -1, &frame));
    CHECK(frame.timestamp == 1.5 && frame.value_count == COUNT);
    CHECK(frame.shared && !frame.compressed);
    CHECK(frame.range.min == 0 && frame.range.max == COUNT - 1);
    SAME(frame.shape, ((size_t[]){1, 1, 2, 2, 3, 1, 4}));
    REFUSED(isolane_pvp_get_frame_info(file, 2, &frame), ARGUMENT, "must be below 2");

    isolane_pvp_geometry geometry = isolane_make_pvp_geometry();
    OK(isolane_pvp_get_geometry(file, 0, &LAYERS, &geometry));
    CHECK(memcmp(&geometry, &GEOMETRY, sizeof geometry) == 0);
    OK(isolane_pvp_read(file, 0, &geometry, back, COUNT));
    SAME(back, values);
    OK(isolane_pvp_decode(file, 0, 5, back, 2));
    CHECK(back[0] == 5 && back[1] == 6);

    isolane_conv2d_params params = {.size = sizeof params};
    OK(isolane_pvp_read_filter(file, 1, &geometry, 0, back, COUNT, &params));
    SAME(back, values);
    isolane_conv2d *conv = random_layer(params, ISOLANE_TYPE_F32);
    isolane_shape shape = {1, 6, 8, 2};
    OK(isolane_conv2d_output_shape(conv, &shape, &shape));
    CHECK(shape.height == 6 && shape.width == 4 && shape.channels == 4);
    isolane_conv2d_destroy(conv);
    REFUSED(isolane_pvp_read_filter(file, 1, &geometry, 0, back, 1, NULL), ARGUMENT, "must be 48");

    geometry.patch[0] = 3;
    geometry.patch[1] = 1;
    REFUSED(isolane_pvp_read(file, 0, &geometry, back, COUNT), FORMAT, "nxp is 1");
    isolane_pvp_close(file);
}

static void a_compressed_filter(void) {
    isolane_pvp *file;
    isolane_range range;
    uint8_t codes[COUNT];
    float decoded[COUNT], needed[COUNT];
    isolane_conv2d_params params = {.size = sizeof params};
    OK(isolane_pvp_open("bytes.pvp", ISOLANE_PVP_CREATE, &file));
    OK(isolane_pvp_append(file, &GEOMETRY, values, COUNT, 0, ISOLANE_PVP_U8));
    OK(isolane_pvp_read_compressed_filter(file, 0, &GEOMETRY, 0, codes, COUNT, &range, &params));
    OK(isolane_decode_u8(codes, COUNT, &range, decoded, COUNT));
    OK(isolane_pvp_read_filter(file, 0, &GEOMETRY, 0, needed, COUNT, NULL));
    SAME(decoded, needed);
    CHECK(params.kernel[0] == 3 && params.kernel[1] == 2 && params.stride[1] == 2);
    isolane_pvp_close(file);
}

static void a_torn_tail(void) {
    isolane_pvp *file;
    isolane_pvp_info info = {.size = sizeof info};
    append_bytes((int32_t[]){104, 26}, 8);
    OK(isolane_pvp_open(PATH, ISOLANE_PVP_EDIT, &file));
    OK(isolane_pvp_get_info(file, &info));
    CHECK(info.frames == 2 && info.torn_bytes == 8);
    REFUSED(isolane_pvp_append(file, &GEOMETRY, values, COUNT, 0, 0), FORMAT, "torn tail");
    OK(isolane_pvp_trim(file));
    OK(isolane_pvp_append(file, &GEOMETRY, values, COUNT, 2.5, ISOLANE_PVP_F32));
    OK(isolane_pvp_get_info(file, &info));
    CHECK(info.frames == 3 && info.torn_bytes == 0);
    isolane_pvp_close(file);
}

static void check_conversion(isolane_pvp_encoding encoding, isolane_rounding rounding,
                             const isolane_pvp_layers *layers) {
    uint8_t codes[COUNT];
    float needed[COUNT];
    isolane_range range;
    OK(isolane_compress_u8(values, COUNT, rounding, codes, COUNT, &range));
    OK(isolane_decode_u8(codes, COUNT, &range, needed, COUNT));

    isolane_pvp *file;
    OK(isolane_pvp_convert(PATH, "bytes.pvp", encoding, layers));
    OK(isolane_pvp_open("bytes.pvp", ISOLANE_PVP_READ, &file));
    OK(isolane_pvp_decode(file, 0, 0, back, COUNT));
    SAME(back, needed);
    isolane_pvp_close(file);
    CHECK(remove("bytes.pvp") == 0);
}

void test_weight_files(void) {
    for (int i = 0; i < COUNT; i++) values[i] = (float)i;
    writing();
    reading();
    a_compressed_filter();
    a_torn_tail();
    check_conversion(ISOLANE_PVP_U8, ISOLANE_ROUNDING_NEAREST, NULL);
    check_conversion(ISOLANE_PVP_U8_FLOOR, ISOLANE_ROUNDING_FLOOR, &LAYERS);

    isolane_pvp *file;
    append_bytes(values, sizeof values);
    REFUSED(isolane_pvp_open(PATH, ISOLANE_PVP_READ, &file), FORMAT, "damaged");
    REFUSED(isolane_pvp_open(NULL, ISOLANE_PVP_READ, &file), ARGUMENT, "path is NULL");
    REFUSED(isolane_pvp_open(PATH, 4, &file), ARGUMENT, "mode is 4");
    isolane_pvp_close(NULL);
    CHECK(remove(PATH) == 0);
}
