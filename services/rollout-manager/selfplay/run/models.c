#include "rollout-manager/selfplay/run/models.h"

#include "rollout-manager/selfplay/networks/network.h"
#include "rollout-manager/selfplay/networks/onnx_file.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_QUOTED = 200 };

bool ry_model_locate(const char *model, const char *root, struct ry_path *located,
                     struct ry_error *error)
{
    if (!ry_model_check_name(model, error))
        return false;
    if (root && ry_model_is_piped(model))
        return ry_fail(error, "a manager cannot use a piped model, such as a Python callback");
    /* One message for a file that is absent and one that is outside, so neither can be probed. */
    if (root && ry_model_is_file(model))
        return ry_resolve_under(root, model, located) ||
               ry_fail(error,
                       "the model \"%.*s\" is no file in the manager's data directory; upload it "
                       "with PUT /v1/networks/NAME",
                       RY_STR_ARG(ry_str_clip(ry_str_of(model), LONGEST_QUOTED)));
    snprintf(located->text, sizeof located->text, "%s", model);
    return true;
}

static bool add_weights(void *files, struct ry_str name, struct ry_error *error)
{
    return json_object_setn_new(files, name.data, name.size, json_null()) == 0 ||
           ry_fail(error, "a file of its weights has a name that is not UTF-8");
}

json_t *ry_model_weight_files(const char *path, struct ry_error *error)
{
    if (!ry_onnx_check_file(path, error))
        return NULL;
    json_t *files = json_object();
    struct ry_error cause = {"out of memory"};
    struct ry_str bytes = {0};
    bool is_listed = files && ry_map_file(path, &bytes, &cause) &&
                     ry_onnx_walk(bytes, (struct ry_onnx_visitor){add_weights, files}, &cause);

    ry_unmap_file(bytes);
    if (is_listed)
        return files;
    ry_fail(error, "the model %s: %s", path, cause.message);
    json_decref(files);
    return NULL;
}

struct ry_path ry_model_weights_path(const char *path, const char *name)
{
    struct ry_path weights;
    const char *slash = strrchr(path, '/');

    snprintf(weights.text, sizeof weights.text, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path,
             name);
    return weights;
}

static bool hash_file(const char *path, uint64_t *hash, struct ry_error *error)
{
    struct ry_str bytes;

    if (!ry_map_file(path, &bytes, error))
        return false;
    *hash = ry_hash_text(*hash, bytes);
    ry_unmap_file(bytes);
    return true;
}

static bool hash_model(const char *path, uint64_t *hash, struct ry_error *error)
{
    json_t *files = ry_model_weight_files(path, error);
    bool is_hashed = files && hash_file(path, hash, error);
    const char *name;
    json_t *unused;

    json_object_foreach (files, name, unused)
        is_hashed = is_hashed && hash_file(ry_model_weights_path(path, name).text, hash, error);
    json_decref(files);
    return is_hashed;
}

bool ry_model_fingerprint(const char *located, struct ry_fingerprint *fingerprint,
                          struct ry_error *error)
{
    uint64_t hash = RY_HASH_SEED;

    /* A callback's descriptor, and how long a simulated call takes, change no answer. */
    if (ry_model_is_piped(located))
        snprintf(fingerprint->text, sizeof fingerprint->text, "piped%.16s", strrchr(located, ':'));
    else if (!ry_model_is_file(located))
        snprintf(fingerprint->text, sizeof fingerprint->text, "%.*s", (int)strcspn(located, ":"),
                 located);
    else if (hash_model(located, &hash, error))
        snprintf(fingerprint->text, sizeof fingerprint->text, "%016" PRIx64, hash);
    else
        return false;
    return true;
}
