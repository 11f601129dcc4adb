#include "scheduler/overrides.h"

#include "common/json/json_dump.h"
#include "common/json/json_read.h"
#include "common/os/input.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, LARGEST_FILE = 1024 * 1024 };

static size_t find(const struct ry_overrides *overrides, const char *service)
{
    size_t index = 0;

    while (index < overrides->count && strcmp(overrides->items[index].service, service) != 0)
        index++;
    return index;
}

struct ry_resource_request ry_overrides_get(const struct ry_overrides *overrides,
                                            const char *service)
{
    size_t index = find(overrides, service);

    return index < overrides->count ? overrides->items[index].ask : ry_resource_request_nothing();
}

bool ry_overrides_put(struct ry_overrides *overrides, const char *service,
                      struct ry_resource_request ask, struct ry_error *error)
{
    size_t index = find(overrides, service);

    if (ry_resource_request_is_empty(ask)) {
        if (index < overrides->count)
            overrides->items[index] = overrides->items[--overrides->count];
        return true;
    }
    if (!ry_is_plain_name(service))
        return ry_fail(error, "\"%.100s\" is neither an id nor a kind", service);
    if (index == RY_MAX_OVERRIDES)
        return ry_fail(error, "there are already %d overrides; remove some", RY_MAX_OVERRIDES);
    overrides->count += index == overrides->count;
    snprintf(overrides->items[index].service, sizeof overrides->items[index].service, "%s",
             service);
    overrides->items[index].ask = ask;
    return true;
}

static bool read_document(struct ry_overrides *overrides, json_t *document, struct ry_error *error)
{
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    json_t *items = json_object_get(document, "overrides");

    if (version > FORMAT_VERSION)
        return ry_fail(error, "it has format version %lld, from a newer Rollyard", version);
    if (version != FORMAT_VERSION || !json_is_object(items))
        return ry_fail(error, "expected {\"version\": %d, \"overrides\": {...}}", FORMAT_VERSION);
    for (void *at = json_object_iter(items); at; at = json_object_iter_next(items, at)) {
        struct ry_error problem;
        struct ry_resource_request ask;

        if (!ry_resource_request_from_json(json_object_iter_value(at), &ask, &problem))
            return ry_fail(error, "%.128s: %s", json_object_iter_key(at), problem.message);
        if (!ry_overrides_put(overrides, json_object_iter_key(at), ask, error))
            return false;
    }
    return true;
}

bool ry_overrides_load(struct ry_overrides *overrides, const char *path, struct ry_error *error)
{
    struct ry_buffer text = {0};
    struct ry_error problem;

    if (access(path, F_OK) != 0 && errno == ENOENT)
        return true;
    if (!ry_input_read_file(path, LARGEST_FILE, &text, error)) {
        ry_buffer_free(&text);
        return false;
    }
    json_t *document = ry_json_parse(ry_buffer_text(&text), &problem);
    bool is_read = document && read_document(overrides, document, &problem);

    json_decref(document);
    ry_buffer_free(&text);
    return is_read || ry_fail(error, "%s: %s. Mend it, or remove it to start without overrides",
                              path, problem.message);
}

bool ry_overrides_save(const struct ry_overrides *overrides, const char *path,
                       struct ry_error *error)
{
    json_t *document = json_pack("{si s{}}", "version", FORMAT_VERSION, "overrides");
    json_t *items = json_object_get(document, "overrides");

    for (size_t i = 0; i < overrides->count; i++)
        json_object_set_new(items, overrides->items[i].service,
                            ry_resource_request_json(overrides->items[i].ask));
    bool is_whole = json_object_size(items) == overrides->count;
    bool is_saved = ry_json_save(path, is_whole ? document : NULL, error);

    json_decref(document);
    return is_saved;
}
