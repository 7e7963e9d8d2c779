/* What the tests share. They form one program, which stops at the first failure. */
#ifndef TEST_H
#define TEST_H

#include <isolane.h>
#include <stdlib.h>

#define LEN(array) (sizeof(array) / sizeof *(array))

/* Nothing is compared in the run for memory errors, since valgrind's arithmetic is inexact. */
#define CHECK(condition) \
    ((condition) || getenv("MEMORY_ONLY") ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) ((call) == ISOLANE_OK ? (void)0 : fail(__FILE__, __LINE__, #call))
/* The call must fail with that status, with `words` and no Rust name in its message. */
#define REFUSED(call, status, words) \
    CHECK((call) == ISOLANE_ERROR_##status && strstr(isolane_last_error(), words) && \
          !names_rust(isolane_last_error()))
#define SAME(got, needed) CHECK(memcmp(got, needed, sizeof(needed)) == 0)

void fail(const char *file, int line, const char *condition);

int names_rust(const char *message);

/* A seeded number from `low` to `high`. */
int32_t between(int32_t low, int32_t high);

size_t type_size(isolane_type type);
size_t volume(isolane_shape shape);

/* A dense NHWC tensor on the heap, of exactly its length so that valgrind sees a stray access. */
isolane_tensor new_tensor(isolane_type type, isolane_shape shape);
/* The same with seeded values: any byte, or floats between -1 and 1. */
isolane_tensor random_tensor(isolane_type type, isolane_shape shape);
int same_data(isolane_tensor a, isolane_tensor b);

/* A value as a double, which holds those of every type. */
double element(isolane_tensor tensor, size_t index);

/* A layer with seeded weights of its input's type. In int8 it takes a residual. */
isolane_conv2d *random_layer(isolane_conv2d_params params, isolane_type type);

/* A row-major array of a C array's elements, and the lengths of its axes. */
#define SHAPE(...) LEN(((const size_t[]){__VA_ARGS__})), ((const size_t[]){__VA_ARGS__})
#define ARRAY(type, values, ...) \
    isolane_make_array(ISOLANE_TYPE_##type, values, LEN(values), SHAPE(__VA_ARGS__))

isolane_node add_input(isolane_graph *graph, isolane_port port);
isolane_node add_constant(isolane_graph *graph, isolane_array array);
isolane_array held_output(const isolane_runner *runner, size_t index);

void test_around_layers(void);
void test_backends(void);
void test_blocks(void);
void test_compressed(void);
void test_errors(void);
void test_formats(void);
void test_graphs(void);
void test_int16(void);
void test_layers(void);
void test_local(void);
void test_models(void);
void test_onnx(void);
void test_operators(void);
void test_saved(void);
void test_streams(void);
void test_threads(void);
void test_volumes(void);
void test_weight_files(void);

#endif
