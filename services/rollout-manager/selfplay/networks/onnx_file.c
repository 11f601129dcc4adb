#include "rollout-manager/selfplay/networks/onnx_file.h"

#include "common/os/files.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { DEEPEST = 100, MODEL_GRAPH = 7, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5 };
enum message { MODEL, TRAINING, FUNCTION, GRAPH, NODE, ATTRIBUTE, SPARSE, TENSOR, EXTERNAL_ENTRY };

/* Every field of onnx.proto that leads to a tensor's external_data. */
static const struct {
    enum message parent;
    unsigned number;
    enum message child;
} ROUTES[] = {
    {MODEL, MODEL_GRAPH, GRAPH}, {MODEL, 20, TRAINING},
    {MODEL, 25, FUNCTION},       {TRAINING, 1, GRAPH},
    {TRAINING, 2, GRAPH},        {FUNCTION, 7, NODE},
    {FUNCTION, 11, ATTRIBUTE},   {GRAPH, 1, NODE},
    {GRAPH, 5, TENSOR},          {GRAPH, 15, SPARSE},
    {NODE, 5, ATTRIBUTE},        {ATTRIBUTE, 5, TENSOR},
    {ATTRIBUTE, 6, GRAPH},       {ATTRIBUTE, 10, TENSOR},
    {ATTRIBUTE, 11, GRAPH},      {ATTRIBUTE, 22, SPARSE},
    {ATTRIBUTE, 23, SPARSE},     {SPARSE, 1, TENSOR},
    {SPARSE, 2, TENSOR},         {TENSOR, 13, EXTERNAL_ENTRY},
};

struct field {
    uint64_t number;
    bool is_delimited;
    struct ry_str bytes;
};

static bool take_varint(struct ry_str *rest, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < ry_min(rest->size, 10); i++) {
        *value |= (uint64_t)(rest->data[i] & 0x7F) << 7 * i;
        if (!(rest->data[i] & 0x80)) {
            *rest = ry_str_from(*rest, i + 1);
            return true;
        }
    }
    return false;
}

static bool take_field(struct ry_str *rest, struct field *field)
{
    uint64_t tag;
    uint64_t size;

    if (!take_varint(rest, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    *field = (struct field){.number = tag >> 3, .is_delimited = (tag & 7) == DELIMITED};
    if ((tag & 7) == VARINT)
        return take_varint(rest, &size);
    if ((tag & 7) == FIXED_64 || (tag & 7) == FIXED_32)
        size = (tag & 7) == FIXED_64 ? 8 : 4;
    else if (!field->is_delimited || !take_varint(rest, &size))
        return false;
    if (size > rest->size)
        return false;
    field->bytes = ry_str_slice(*rest, 0, size);
    *rest = ry_str_from(*rest, size);
    return true;
}

static bool refuse(struct ry_error *error)
{
    return ry_fail(error,
                   "it is not an ONNX model, or it is cut short. A PyTorch file (.pt) or other "
                   "checkpoint must first be exported to ONNX, as by torch.onnx.export");
}

static bool walk(struct ry_str rest, enum message kind, unsigned depth,
                 struct ry_onnx_visitor visitor, struct ry_error *error)
{
    struct ry_str key = RY_STR("");
    struct ry_str value = RY_STR("");
    bool lacks_graph = kind == MODEL;
    struct field field;

    while (rest.size > 0) {
        if (depth > DEEPEST || !take_field(&rest, &field))
            return refuse(error);
        if (!field.is_delimited)
            continue;
        lacks_graph &= field.number != MODEL_GRAPH;
        key = field.number == ENTRY_KEY ? field.bytes : key;
        value = field.number == ENTRY_VALUE ? field.bytes : value;
        for (size_t i = 0; i < RY_COUNT(ROUTES); i++)
            if (ROUTES[i].parent == kind && ROUTES[i].number == field.number &&
                !walk(field.bytes, ROUTES[i].child, depth + 1, visitor, error))
                return false;
    }
    if (kind == EXTERNAL_ENTRY && ry_str_is(key, "location"))
        return !visitor.visit || visitor.visit(visitor.context, value, error);
    return !lacks_graph || refuse(error);
}

bool ry_onnx_walk(struct ry_str model, struct ry_onnx_visitor visitor, struct ry_error *error)
{
    return walk(model, MODEL, 0, visitor, error);
}

bool ry_onnx_check_bytes(struct ry_str model, struct ry_error *error)
{
    return ry_onnx_walk(model, (struct ry_onnx_visitor){0}, error);
}

/* Without links. They differ if the model is itself a link, as in a Hugging Face cache. */
struct folders {
    char named[PATH_MAX];
    char real[PATH_MAX];
};

static bool check_location(void *context, struct ry_str name, struct ry_error *error)
{
    const struct folders *folders = context;
    struct ry_str shown = ry_str_clip(name, 100);
    char path[2 * PATH_MAX];
    struct ry_path real;
    struct stat status;

    if (name.size >= PATH_MAX || memchr(name.data, '\0', name.size))
        return refuse(error);
    snprintf(path, sizeof path, "%s/%.*s/", folders->named, RY_STR_ARG(name));
    if (ry_str_at(name, 0) != '/' && !strstr(path, "/../")) {
        path[strlen(path) - 1] = '\0';
        if (stat(path, &status) != 0)
            return ry_fail_errno(error, "cannot find its weights, %.*s", RY_STR_ARG(shown));
        if (ry_resolve_under(folders->named, path, &real) ||
            ry_resolve_under(folders->real, path, &real))
            return S_ISREG(status.st_mode) ||
                   ry_fail(error, "its weights, %.*s, are not a file", RY_STR_ARG(shown));
    }
    return ry_fail(error, "its weights, %.*s, are outside its folder", RY_STR_ARG(shown));
}

static bool find_folders(const char *path, struct folders *folders)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    if (!realpath(dirname(copy), folders->named) || !realpath(path, copy))
        return false;
    return realpath(dirname(copy), folders->real) != NULL;
}

bool ry_onnx_check_file(const char *path, struct ry_error *error)
{
    struct folders folders;
    struct ry_error cause;
    struct ry_str bytes;

    if (!find_folders(path, &folders))
        return ry_fail_errno(error, "cannot read the model %s", path);
    if (!ry_map_file(path, &bytes, error))
        return false;
    bool is_sound = ry_onnx_walk(bytes, (struct ry_onnx_visitor){check_location, &folders}, &cause);

    ry_unmap_file(bytes);
    return is_sound || ry_fail(error, "the model %s: %s", path, cause.message);
}
