#include "rollout-manager/selfplay/networks/onnx_shapes.h"

#ifdef ORT_API_VERSION

#include "common/base/buffer.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_DIMENSIONS = 8, LARGEST_FIXED_BATCH = 65536, OPEN = -1 };

const char *const ry_onnx_input_name = "data";
const char *const ry_onnx_output_names[RY_ONNX_OUTPUTS] = {"value_out", "policy_out"};

struct shape {
    ONNXTensorElementDataType type;
    size_t rank;
    int64_t sizes[MOST_DIMENSIONS];
};

struct shape_words {
    char text[32 + 24 * MOST_DIMENSIONS];
};

/* Such as "float32 [n, 3, 6, 7]". */
static struct shape_words shape_words(const struct shape *shape)
{
    static const char *const types[] = {"no tensor",  "float32", "uint8",  "int8",   "uint16",
                                        "int16",      "int32",   "int64",  "string", "bool",
                                        "float16",    "float64", "uint32", "uint64", "complex64",
                                        "complex128", "bfloat16"};
    struct shape_words words;
    char *end = words.text;

    end += sprintf(end, "%s [", shape->type < RY_COUNT(types) ? types[shape->type] : "a rare type");
    for (size_t i = 0; i < shape->rank; i++) {
        end = stpcpy(end, i ? ", " : "");
        end = shape->sizes[i] < 0 ? stpcpy(end, i ? "?" : "n")
                                  : end + sprintf(end, "%" PRId64, shape->sizes[i]);
    }
    stpcpy(end, "]");
    return words;
}

static bool fits(const struct shape *found, const struct shape *wanted)
{
    for (size_t i = 0; i < wanted->rank; i++)
        if (found->sizes[i] >= 0 && wanted->sizes[i] >= 0 && found->sizes[i] != wanted->sizes[i])
            return false;
    return found->type == wanted->type && found->rank == wanted->rank;
}

/* Releases `info`. */
static bool read_shape(const OrtApi *api, OrtTypeInfo *info, struct shape *shape,
                       struct ry_error *error)
{
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    bool is_read = ry_onnx_succeeded(api->CastTypeInfoToTensorInfo(info, &tensor), error);

    *shape = (struct shape){0};
    if (is_read && tensor)
        is_read = ry_onnx_succeeded(api->GetTensorElementType(tensor, &shape->type), error) &&
                  ry_onnx_succeeded(api->GetDimensionsCount(tensor, &shape->rank), error) &&
                  ry_onnx_succeeded(api->GetDimensions(tensor, shape->sizes,
                                                       ry_min(shape->rank, MOST_DIMENSIONS)),
                                    error);
    shape->rank = ry_min(shape->rank, MOST_DIMENSIONS);
    api->ReleaseTypeInfo(info);
    return is_read;
}

/* Appends them, each in quotes. */
static bool list_names(const OrtApi *api, const OrtSession *session, bool of_inputs,
                       struct ry_buffer *names, struct ry_error *error)
{
    OrtAllocator *allocator;
    size_t count;

    if (!ry_onnx_succeeded(api->GetAllocatorWithDefaultOptions(&allocator), error) ||
        !ry_onnx_succeeded(
            (of_inputs ? api->SessionGetInputCount : api->SessionGetOutputCount)(session, &count),
            error))
        return false;
    for (size_t i = 0; i < count; i++) {
        char *name;

        if (!ry_onnx_succeeded((of_inputs ? api->SessionGetInputName : api->SessionGetOutputName)(
                                   session, i, allocator, &name),
                               error))
            return false;
        ry_buffer_format(names, "%s\"", i ? ", " : "");
        ry_buffer_append_printable(names, ry_str_of(name));
        ry_buffer_append_char(names, '"');
        allocator->Free(allocator, name);
    }
    if (count == 0)
        ry_buffer_append(names, RY_STR("none"));
    return !names->failed || ry_fail(error, "out of memory");
}

static bool check_names(const OrtApi *api, const OrtSession *session, struct ry_error *error)
{
    struct ry_buffer inputs = {0};
    struct ry_buffer outputs = {0};
    bool is_right = list_names(api, session, true, &inputs, error) &&
                    list_names(api, session, false, &outputs, error);
    struct ry_str taken = ry_buffer_text(&inputs);
    struct ry_str given = ry_buffer_text(&outputs);

    if (is_right && !ry_str_is(taken, "\"data\""))
        is_right =
            ry_fail(error, "it needs one input, named \"data\", but has %.*s", RY_STR_ARG(taken));
    if (is_right && (ry_str_find(given, 0, "\"value_out\"") == RY_NOT_FOUND ||
                     ry_str_find(given, 0, "\"policy_out\"") == RY_NOT_FOUND))
        is_right =
            ry_fail(error, "it needs the outputs \"value_out\" and \"policy_out\", but has %.*s",
                    RY_STR_ARG(given));
    ry_buffer_free(&inputs);
    ry_buffer_free(&outputs);
    return is_right;
}

bool ry_onnx_check_declared(const OrtApi *api, const OrtSession *session,
                            const struct ry_game *game, size_t *fixed_batch, struct ry_error *error)
{
    struct shape wanted = {
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, 4, {OPEN, game->planes, game->height, game->width}};
    struct shape found;
    OrtTypeInfo *info;

    if (!check_names(api, session, error) ||
        !ry_onnx_succeeded(api->SessionGetInputTypeInfo(session, 0, &info), error) ||
        !read_shape(api, info, &found, error))
        return false;
    if (!fits(&found, &wanted))
        return ry_fail(error, "its input data is %s, but %s needs %s", shape_words(&found).text,
                       game->name, shape_words(&wanted).text);
    if (found.sizes[0] == 0 || found.sizes[0] > LARGEST_FIXED_BATCH)
        return ry_fail(error, "its batch is fixed at %" PRId64 ", which is not from 1 to %d",
                       found.sizes[0], LARGEST_FIXED_BATCH);
    *fixed_batch = found.sizes[0] < 0 ? 0 : (size_t)found.sizes[0];
    return true;
}

bool ry_onnx_check_results(const OrtApi *api, OrtValue *const results[RY_ONNX_OUTPUTS],
                           const struct ry_game *game, size_t count, bool *has_flat_values,
                           struct ry_error *error)
{
    for (size_t i = 0; i < RY_ONNX_OUTPUTS; i++) {
        struct shape wanted = {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                               2,
                               {(int64_t)count, i == RY_ONNX_POLICY ? game->policy_size : 1}};
        struct shape found;
        OrtTypeInfo *info;

        if (!ry_onnx_succeeded(api->GetTypeInfo(results[i], &info), error) ||
            !read_shape(api, info, &found, error))
            return false;
        if (i == RY_ONNX_VALUE && (*has_flat_values = found.rank == 1))
            wanted.rank = 1;
        if (!fits(&found, &wanted))
            return ry_fail(error, "for a batch of %zu its output %s is %s, but %s needs %s", count,
                           ry_onnx_output_names[i], shape_words(&found).text, game->name,
                           shape_words(&wanted).text);
    }
    return true;
}

#endif
