/* The version, and the list of back ends. */
#include "test.h"

static void check_plans_on(const char *backend) {
    isolane_conv2d_params params = isolane_make_conv2d_params(3, 3, 2, 2);
    params.backend = backend;
    isolane_conv2d *conv = random_layer(params, ISOLANE_TYPE_F32);
    isolane_conv2d_info info = {.size = sizeof info};
    OK(isolane_conv2d_get_info(conv, &info));
    CHECK(strcmp(info.backend, backend) == 0);
    isolane_conv2d_destroy(conv);
}

void test_backends(void) {
    CHECK(isolane_version() == ISOLANE_VERSION);
    CHECK(strcmp(isolane_last_error(), "") == 0);

    size_t count;
    const char *selected;
    int32_t marked = 0;
    isolane_backend_info info = {.size = sizeof info};
    OK(isolane_backend_count(&count));
    OK(isolane_backend_selected(&selected));
    for (size_t i = 0; i < count; i++) {
        OK(isolane_backend_get_info(i, &info));
        CHECK(info.selected == (strcmp(info.name, selected) == 0));
        CHECK((i + 1 == count) == (strcmp(info.name, "portable") == 0));
        CHECK(i + 1 == count || (*info.features && !info.software_fma));
        check_plans_on(info.name);
        marked += info.selected;
    }
    CHECK(marked == 1);
    REFUSED(isolane_backend_get_info(count, &info), ARGUMENT, "less than");
    REFUSED(isolane_backend_get_info(0, NULL), ARGUMENT, "info is NULL");
}
