/* Runs a 3x3 layer, and checks its bits against the plain loops that define them.
 *
 *     cc conv.c $(pkg-config --cflags --libs isolane) -lm -o conv
 *     ./conv [FILE]
 *
 * FILE gets the output's bytes, which are the same on x86-64 and aarch64.
 */
#include <isolane.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEIGHT = 12, WIDTH = 10, INPUTS = 8, OUTPUTS = 20 };

static float input[HEIGHT][WIDTH][INPUTS], weights[3][3][INPUTS][OUTPUTS], bias[OUTPUTS];
static float output[HEIGHT][WIDTH][OUTPUTS];

#define LEN(array) (sizeof(array) / sizeof(float))

static void check(isolane_status status) {
    if (status != ISOLANE_OK) {
        fprintf(stderr, "error: %s\n", isolane_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Numbers between -1 and 1 that do not depend on the C library. */
static void fill(float *values, size_t len) {
    static uint32_t state = 1;
    for (size_t i = 0; i < len; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = (float)(state >> 8) / (1 << 23) - 1;
    }
}

static float expected(int y, int x, int channel) {
    float sum = bias[channel];
    for (int ky = 0; ky < 3; ky++) {
        for (int kx = 0; kx < 3; kx++) {
            int row = y + ky - 1, column = x + kx - 1;
            if (row < 0 || row >= HEIGHT || column < 0 || column >= WIDTH) continue;
            for (int i = 0; i < INPUTS; i++) {
                sum = fmaf(input[row][column][i], weights[ky][kx][i][channel], sum);
            }
        }
    }
    return sum > 0 ? sum : 0;
}

static void convolve(void) {
    /* Describe the layer, and plan it once. */
    isolane_conv2d_params params = isolane_make_conv2d_params(3, 3, INPUTS, OUTPUTS);
    params.padding = ISOLANE_PADDING_SAME;
    params.activation = ISOLANE_ACTIVATION_RELU;
    params.algorithm = ISOLANE_ALGORITHM_DIRECT;
    isolane_weights filter =
        isolane_make_weights(ISOLANE_TYPE_F32, ISOLANE_WEIGHTS_HWIO, weights, LEN(weights));
    isolane_conv2d *conv;
    check(isolane_conv2d_create(&params, &filter, bias, LEN(bias), &conv));

    /* With a workspace, a run allocates nothing. */
    size_t bytes;
    check(isolane_conv2d_workspace_bytes(conv, 1, &bytes));
    isolane_context context = isolane_make_context(malloc(bytes), bytes);

    isolane_shape shape = {1, HEIGHT, WIDTH, INPUTS};
    isolane_tensor x = isolane_make_tensor(ISOLANE_TYPE_F32, input, LEN(input), shape);
    check(isolane_conv2d_output_shape(conv, &shape, &shape));
    isolane_tensor y = isolane_make_tensor(ISOLANE_TYPE_F32, output, LEN(output), shape);
    check(isolane_conv2d_run(conv, &x, NULL, &y, &context));

    free(context.workspace);
    isolane_conv2d_destroy(conv);
}

int main(int argc, char **argv) {
    fill((float *)input, LEN(input));
    fill((float *)weights, LEN(weights));
    fill(bias, LEN(bias));
    convolve();

    int wrong = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            for (int channel = 0; channel < OUTPUTS; channel++) {
                float value = expected(y, x, channel);
                wrong += memcmp(&value, &output[y][x][channel], sizeof value) != 0;
            }
        }
    }
    const char *backend;
    check(isolane_backend_selected(&backend));
    printf("%s: %d of %zu outputs differ from the plain loops\n", backend, wrong, LEN(output));

    if (argc > 1) {
        FILE *file = fopen(argv[1], "wb");
        if (!file || fwrite(output, sizeof output, 1, file) != 1 || fclose(file) != 0) {
            perror(argv[1]);
            return EXIT_FAILURE;
        }
    }
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
