/* A tiny ONNX model, from memory and from a file. */
#include <stdio.h>

#include "test.h"

/* The bytes of a protocol buffer: each field is a tag, then a value or a length. */
#define N_BY_2_FLOATS(name) \
    "\x14\x0a\x01" name "\x12\x0f\x0a\x0d\x08\x01\x12\x09\x0a\x03\x12\x01" "n" "\x0a\x02\x08\x02"
#define MODEL(operator_of_three_letters) \
    "\x08\x07" "\x42\x02\x10\x0d" /* IR version 7, opset 13 */ \
    "\x3a\x83\x01" "\x12\x01" "g" /* a graph of 131 bytes */ \
    "\x0a\x0e" "\x0a\x01" "x" "\x0a\x01" "b" "\x12\x01" "y" "\x22\x03" operator_of_three_letters \
    "\x0a\x19" "\x0a\x01" "x" "\x12\x01" "r" "\x22\x11" "RandomUniformLike" \
    "\x2a\x11" "\x08\x02\x10\x01\x42\x01" "b" "\x4a\x08" "\0\0\x80\x3f" "\0\0\0\x40" /* {1, 2} */ \
    "\x5a" N_BY_2_FLOATS("x") "\x62" N_BY_2_FLOATS("y") "\x62" N_BY_2_FLOATS("r")

static const char ADD[] = MODEL("Add"), UNKNOWN[] = MODEL("Odd");

static void check_model(isolane_model *model) {
    isolane_model_info info = {.size = sizeof info};
    isolane_port port = {.size = sizeof port};
    OK(isolane_model_get_info(model, &info));
    CHECK(info.input_count == 1 && info.output_count == 2);
    OK(isolane_model_get_input(model, 0, &port));
    CHECK(!strcmp(port.name, "x") && port.rank == 2 && !strcmp(port.open[0], "n"));
    CHECK(!port.open[1] && port.shape[1] == 2 && port.type == ISOLANE_TYPE_F32);

    const float values[] = {10, 20, 30, 40}, sums[] = {11, 22, 31, 42};
    float noise[4];
    const isolane_array x = ARRAY(F32, values, 2, 2), *inputs[] = {&x};
    isolane_runner *runner;
    OK(isolane_runner_create(model, &runner));
    OK(isolane_runner_run(runner, inputs, 1, NULL));
    SAME(held_output(runner, 0).data, sums);
    memcpy(noise, held_output(runner, 1).data, sizeof noise);

    OK(isolane_runner_set_seed(runner, 1));
    OK(isolane_runner_run(runner, inputs, 1, NULL));
    CHECK(memcmp(held_output(runner, 1).data, noise, sizeof noise) != 0);
    OK(isolane_runner_set_seed(runner, 0));
    OK(isolane_runner_run(runner, inputs, 1, NULL));
    SAME(held_output(runner, 1).data, noise);
    isolane_runner_destroy(runner), isolane_model_destroy(model);
}

void test_onnx(void) {
    const size_t bytes = sizeof ADD - 1;
    isolane_model *model;
    OK(isolane_model_load(ADD, bytes, NULL, &model));
    check_model(model);

    FILE *file = fopen("add.onnx", "wb");
    CHECK(file != NULL);
    fwrite(ADD, 1, bytes, file), fclose(file);
    OK(isolane_model_open("add.onnx", NULL, &model));
    check_model(model);
    remove("add.onnx");

    CHECK(isolane_model_open("add.onnx", NULL, &model) == ISOLANE_ERROR_IO && !model);
    CHECK(isolane_model_load(ADD, bytes - 1, NULL, &model) == ISOLANE_ERROR_FORMAT);
    CHECK(isolane_model_load(UNKNOWN, bytes, NULL, &model) == ISOLANE_ERROR_UNSUPPORTED);
    CHECK(strstr(isolane_last_error(), "Odd"));
}
