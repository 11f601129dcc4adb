/* An ONNX file's search for external data, and a simulated model's times. */
#include "rollout-manager/selfplay/networks/network.h"
#include "rollout-manager/selfplay/networks/onnx_file.h"
#include "tests/fuzz/fuzz.h"

static bool check_name(void *context, struct ry_str name, struct ry_error *error)
{
    const struct ry_str *model = context;

    require(name.size == 0 ||
                (name.data >= model->data && name.data + name.size <= model->data + model->size),
            "a name is a part of the model");
    return name.size != 1 || ry_fail(error, "refused");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str text = {(const char *)data, size};
    struct ry_error error = {""};
    struct ry_network_needs needs = {ry_game_find("connect4", &error), 1, 1, NULL};
    char name[128];

    if (!ry_onnx_walk(text, (struct ry_onnx_visitor){check_name, &text}, &error))
        require(*error.message, "a refusal has a message");
    *error.message = '\0';
    snprintf(name, sizeof name, "simulated:%.*s", RY_STR_ARG(text));
    struct ry_network *network = ry_network_open(name, &needs, &error);

    require(network || *error.message, "a refusal has a message");
    if (network)
        network->close(network);
    return 0;
}
