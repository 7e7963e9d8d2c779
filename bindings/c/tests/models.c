/* Planning, running and saving a model, on several threads and with bad arguments. */
#include <pthread.h>

#include "test.h"

enum { CHANNELS = 16, SIDE = 32, VALUES = CHANNELS * SIDE * SIDE, THREADS = 3, TYPES = 12 };

static float filter[CHANNELS * CHANNELS * 3 * 3], image[VALUES];

static isolane_status plan(const isolane_model_options *options, isolane_model **model) {
    isolane_graph *graph;
    isolane_port port = isolane_make_port("x", ISOLANE_TYPE_F32, SHAPE(1, CHANNELS, 0, 0));
    isolane_conv2d_params conv = isolane_make_conv2d_params(0, 0, 0, 0);
    port.open[2] = "height", port.open[3] = "";
    conv.padding = ISOLANE_PADDING_SAME;
    OK(isolane_graph_create(&graph));
    isolane_node y = add_input(graph, port);
    isolane_node weights = add_constant(graph, ARRAY(F32, filter, CHANNELS, CHANNELS, 3, 3));
    OK(isolane_graph_conv2d(graph, &conv, y, weights, ISOLANE_NO_NODE, &y));
    OK(isolane_graph_output(graph, "y", y));
    isolane_status status = isolane_model_create(graph, options, model);
    isolane_graph_destroy(graph);
    return status;
}

#define IMAGE(values) ARRAY(F32, values, 1, CHANNELS, SIDE, SIDE)

typedef struct {
    const isolane_model *model;
    const isolane_context *context;
    char digest[ISOLANE_DIGEST_BYTES];
} Job;

/* Applies the model three times, each time to the output before. */
static void *run_job(void *argument) {
    Job *job = argument;
    float last[VALUES];
    isolane_array x = IMAGE(image), y = IMAGE(last);
    const isolane_array *inputs[] = {&x}, *outputs[] = {&y};
    isolane_runner *runner;
    OK(isolane_runner_create(job->model, &runner));
    for (int i = 0; i < 2; i++) {
        OK(isolane_runner_run(runner, inputs, 1, i ? NULL : job->context));
        x = held_output(runner, 0);
    }
    OK(isolane_runner_run_into(runner, inputs, 1, outputs, 1, job->context));
    REFUSED(isolane_runner_get_output(runner, 0, &x), ARGUMENT, "without outputs");
    OK(isolane_digest(outputs, 1, job->digest));
    isolane_runner_destroy(runner);
    return NULL;
}

static void backwards(void *calls, size_t count, isolane_task task, void *job) {
    while (count > 0) task(job, --count);
    ++*(int *)calls;
}

static void shared_between_threads(const Job *needed) {
    isolane_context ours = isolane_make_context(NULL, 0), engine = ours;
    int calls = 0;
    OK(isolane_pool_create(2, &ours.pool));
    engine.parallel_for = backwards, engine.user = &calls;
    engine.threads = 4, engine.overhead_ns = 1;
    const isolane_context *contexts[THREADS] = {&ours, &ours, &engine};
    pthread_t threads[THREADS];
    Job jobs[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        jobs[i] = (Job){needed->model, contexts[i], ""};
        if (pthread_create(&threads[i], NULL, run_job, &jobs[i]))
            fail(__FILE__, __LINE__, "a thread");
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        SAME(jobs[i].digest, needed->digest);
    }
    CHECK(calls > 0);
    isolane_pool_destroy(ours.pool);
}

static void saved_and_loaded(const Job *needed) {
    isolane_model_options options = isolane_make_model_options();
    isolane_model_info info = {.size = sizeof info};
    isolane_model *model;
    size_t bytes;
    OK(isolane_model_saved_bytes(needed->model, &bytes));
    unsigned char *room = malloc(bytes + 1), *data = room + 1;
    REFUSED(isolane_model_save(needed->model, data, bytes - 1), ARGUMENT, "bytes is");
    OK(isolane_model_save(needed->model, data, bytes));
    options.backend = "portable";
    OK(isolane_model_load(data, bytes, &options, &model));
    OK(isolane_model_get_info(model, &info));
    CHECK(!strcmp(info.backend, "portable"));
    Job job = {model, NULL, ""};
    run_job(&job);
    SAME(job.digest, needed->digest);
    isolane_model_destroy(model);

    data[bytes / 2] ^= 1;
    REFUSED(isolane_model_load(data, bytes, NULL, &model), FORMAT, "checksum");
    CHECK(model == NULL);
    REFUSED(isolane_model_load(NULL, bytes, NULL, &model), ARGUMENT, "data is NULL");
    REFUSED(isolane_model_open(NULL, NULL, &model), ARGUMENT, "path is NULL");
    free(room);
}

static void ports(const isolane_model *model) {
    isolane_port port = {.size = sizeof port};
    OK(isolane_model_get_input(model, 0, &port));
    CHECK(!strcmp(port.name, "x") && port.rank == 4 && !port.any_rank);
    CHECK(port.shape[1] == CHANNELS && !port.open[1] && port.shape[2] == 0);
    CHECK(!strcmp(port.open[2], "height") && !strcmp(port.open[3], ""));
    OK(isolane_model_get_output(model, 0, &port));
    CHECK(!strcmp(port.name, "y") && port.rank == 4 && port.type == ISOLANE_TYPE_F32);
    REFUSED(isolane_model_get_output(model, 1, &port), ARGUMENT, "less than 1");
    port.size = 0;
    REFUSED(isolane_model_get_input(model, 0, &port), ARGUMENT, "port.size");
}

static void planning_options(void) {
    isolane_model_options options = isolane_make_model_options();
    isolane_usual_shape usual = {"x", 4, {1, CHANNELS, SIDE, SIDE}};
    isolane_model_info info = {.size = sizeof info};
    isolane_model *model;
    isolane_runner *runner;
    options.usual_shapes = &usual, options.usual_shape_count = 1;
    options.numerics = ISOLANE_NUMERICS_LITERAL, options.no_winograd = 1;
    options.memory_limit = 100;
    OK(plan(&options, &model));
    OK(isolane_model_get_info(model, &info));
    CHECK(info.numerics == ISOLANE_NUMERICS_LITERAL);
    const isolane_array x = IMAGE(image), *inputs[] = {&x};
    OK(isolane_runner_create(model, &runner));
    REFUSED(isolane_runner_run(runner, inputs, 1, NULL), LIMIT, "100");
    isolane_runner_destroy(runner), isolane_model_destroy(model);

    usual.input = "z";
    REFUSED(plan(&options, &model), ARGUMENT, "`z`");
    usual.rank = 9;
    REFUSED(plan(&options, &model), ARGUMENT, "options.usual_shapes[0]: rank is 9");
    options.numerics = 2;
    REFUSED(plan(&options, &model), ARGUMENT, "options.numerics is 2");
    options.backend = "abacus";
    REFUSED(plan(&options, &model), UNSUPPORTED, "abacus");
}

#define BAD_RUN(change, words) \
    do { \
        isolane_array x = IMAGE(image), y = IMAGE(result); \
        const isolane_array *inputs[] = {&x}, *outputs[] = {&y}; \
        isolane_context context = isolane_make_context(NULL, 0); \
        size_t count = 1; \
        change; \
        REFUSED(isolane_runner_run_into(runner, inputs, count, outputs, 1, &context), ARGUMENT, \
                words); \
    } while (0)

static void bad_runs(const isolane_model *model) {
    float result[VALUES];
    char workspace[8];
    isolane_runner *runner;
    REFUSED(isolane_runner_create(NULL, &runner), ARGUMENT, "model is NULL");
    REFUSED(isolane_runner_run(NULL, NULL, 0, NULL), ARGUMENT, "runner is NULL");
    OK(isolane_runner_create(model, &runner));
    BAD_RUN(count = 0, "input_count is 0, but must be 1");
    BAD_RUN(inputs[0] = NULL, "inputs[0]: array is NULL");
    BAD_RUN(x.data = NULL, "inputs[0]: data is NULL");
    BAD_RUN(x.data = (char *)image + 1, "aligned");
    BAD_RUN(x.len--, "inputs[0]: f32 of shape");
    BAD_RUN(x.len = SIZE_MAX, "fits in memory");
    BAD_RUN(x.has_strides = 1, "has_strides");
    BAD_RUN(x.type = ISOLANE_TYPE_I32, "input `x` holds i32");
    BAD_RUN((x.shape[0] = CHANNELS, x.shape[1] = 1), "input `x` has shape");
    BAD_RUN((y.shape[0] = CHANNELS, y.shape[1] = 1), "output `y`");
    BAD_RUN(y.data = image, "overlaps");
    BAD_RUN((context.workspace = workspace, context.workspace_bytes = 8), "context.workspace");
    isolane_runner_destroy(runner);
}

/* An input of each type and of any rank, which is also an output. */
static void every_type(void) {
    const uint64_t values[] = {1, 0x0101010101010101};
    const size_t sizes[TYPES] = {4, 2, 1, 1, 4, 8, 1, 2, 2, 4, 8, 8};
    uint64_t results[TYPES][2] = {{0}};
    isolane_array x[TYPES], y[TYPES];
    const isolane_array *inputs[TYPES], *outputs[TYPES];
    isolane_graph *graph;
    isolane_model *model;
    isolane_runner *runner;
    OK(isolane_graph_create(&graph));
    for (isolane_type type = 0; type < TYPES; type++) {
        const char name[] = {(char)('a' + type), 0};
        isolane_port port = isolane_make_port(name, type, 0, NULL);
        const size_t len = sizeof values / sizes[type];
        port.any_rank = 1;
        OK(isolane_graph_output(graph, name, add_input(graph, port)));
        x[type] = isolane_make_array(type, values, len, 1, &len);
        y[type] = isolane_make_array(type, results[type], len, 1, &len);
        inputs[type] = &x[type], outputs[type] = &y[type];
    }
    OK(isolane_model_create(graph, NULL, &model));
    OK(isolane_runner_create(model, &runner));
    OK(isolane_runner_run_into(runner, inputs, TYPES, outputs, TYPES, NULL));
    OK(isolane_runner_run(runner, inputs, TYPES, NULL));
    for (size_t i = 0; i < TYPES; i++) {
        isolane_port port = {.size = sizeof port};
        isolane_array held = held_output(runner, i);
        OK(isolane_model_get_output(model, i, &port));
        CHECK(port.any_rank && port.rank == 0 && port.type == x[i].type);
        CHECK(held.type == port.type && held.len == x[i].len && held.shape[0] == held.len);
        SAME(held.data, values);
        SAME(results[i], values);
    }
    y[11].data = y[10].data;
    REFUSED(isolane_runner_run_into(runner, inputs, TYPES, outputs, TYPES, NULL), ARGUMENT,
            "outputs[11]");
    x[ISOLANE_TYPE_BOOL].data = image;
    REFUSED(isolane_runner_run(runner, inputs, TYPES, NULL), ARGUMENT, "0 or 1");
    SAME(held_output(runner, 0).data, values);

    for (isolane_type type = 0; type < TYPES; type++)
        x[type] = y[type] = isolane_make_array(type, NULL, 0, SHAPE(2, 0));
    OK(isolane_runner_run_into(runner, inputs, TYPES, outputs, TYPES, NULL));
    OK(isolane_runner_run(runner, inputs, TYPES, NULL));
    CHECK(held_output(runner, 0).len == 0 && held_output(runner, 0).rank == 2);
    isolane_runner_destroy(runner), isolane_model_destroy(model), isolane_graph_destroy(graph);
}

static void known_digest(void) {
    const char first[] = {'a'}, rest[] = {'b', 'c'};
    const isolane_array a = ARRAY(U8, first, 1), bc = ARRAY(U8, rest, 2), *arrays[] = {&a, &bc};
    char digest[ISOLANE_DIGEST_BYTES];
    OK(isolane_digest(arrays, 2, digest));
    SAME(digest, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    REFUSED(isolane_digest(arrays, 2, NULL), ARGUMENT, "digest is NULL");
}

void test_models(void) {
    isolane_model *model;
    for (size_t i = 0; i < LEN(filter); i++) filter[i] = (float)between(-999, 999) / 1000;
    for (size_t i = 0; i < LEN(image); i++) image[i] = (float)between(-999, 999) / 1000;
    OK(plan(NULL, &model));
    Job alone = {model, NULL, ""};
    run_job(&alone);
    shared_between_threads(&alone);
    saved_and_loaded(&alone);
    ports(model);
    bad_runs(model);
    isolane_model_destroy(model);
    planning_options();
    every_type();
    known_digest();
}
