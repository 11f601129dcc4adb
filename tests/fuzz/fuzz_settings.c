/* The YAML file with every reader of a value behind it, and the file of quota overrides. */
#include "placement/service.h"
#include "reward-verifier/service.h"
#include "rollout-manager/service.h"
#include "scheduler/overrides.h"
#include "scheduler/service.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct ry_service_type *const types[] = {
        &ry_manager_service, &ry_verifier_service, &ry_placement_service, &ry_scheduler_service};
    static struct ry_overrides overrides;
    struct memory_file file = memory_file_of((struct ry_str){(const char *)data, size});
    char *arguments[] = {(char *)"--config", file.path};
    struct ry_settings settings[RY_COUNT(types)];
    struct ry_arena arena = {0};
    struct ry_error error = {""};

    /* That setting would have the fuzzer read files of its own choosing. */
    if (!memmem(data, size, "file", 4) &&
        !ry_settings_read(types, RY_COUNT(types), 2, arguments, settings, &arena, &error))
        require(*error.message, "a refusal has a message");
    overrides.count = 0;
    ry_overrides_load(&overrides, file.path, &error);
    for (size_t i = 0; i < overrides.count; i++)
        require(ry_is_plain_name(overrides.items[i].service), "only ids and kinds have overrides");
    ry_arena_free(&arena);
    close(file.fd);
    return 0;
}
