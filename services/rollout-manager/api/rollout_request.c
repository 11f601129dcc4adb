#include "rollout-manager/api/rollout_request.h"

#include "common/json/json_scan.h"
#include "rollout-manager/rollouts/prompt.h"

enum { LARGEST_SETTING = 1024 * 1024, MOST_MEMBERS = 128, LEAST_PROMPT_BYTES = 16 };

static bool read_prompts(struct ry_batch *batch, struct ry_json_cursor *cursor,
                         struct ry_error *error)
{
    if (ry_str_at(cursor->text, ry_str_skip(cursor->text, cursor->at, ry_is_space)) != '[' ||
        batch->count)
        return ry_fail(error, "there must be one `prompts`, a list of rows such as {\"prompt\": "
                              "..., \"ground_truth\": ...}");
    struct ry_json_items items = ry_json_enter(cursor);

    while (ry_json_next(cursor, &items)) {
        /* Or the records would take many times the body's size. */
        if (batch->count > MOST_MEMBERS + cursor->text.size / LEAST_PROMPT_BYTES)
            return ry_fail(error, "most of `prompts` are too short to be rows");
        ry_batch_add(batch, (struct ry_record){(size_t)(items.value.text.data - cursor->text.data),
                                               items.value.text.size, .line = batch->count + 1});
    }
    return !batch->text.failed || ry_fail(error, "out of memory");
}

static bool read_member(struct ry_rollout_request *request, struct ry_json_cursor *cursor,
                        struct ry_json_value key, struct ry_error *error)
{
    struct ry_str name = ry_json_string_body(key);
    struct ry_json_value value;

    if (ry_str_is(name, "prompts"))
        return read_prompts(&request->prompts, cursor, error);
    if (!ry_json_read_value(cursor, &value))
        return true;
    if (value.text.size > LARGEST_SETTING || json_object_size(request->members) == MOST_MEMBERS)
        return ry_fail(error, "beside the prompts, a job may have %d keys of 1 MiB each",
                       MOST_MEMBERS);
    json_t *parsed = json_loadb(value.text.data, value.text.size,
                                JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);

    return json_object_setn_new(request->members, name.data, name.size, parsed) == 0 ||
           ry_fail(error, "the value of \"%.*s\" is not strict JSON",
                   RY_STR_ARG(ry_str_clip(name, 40)));
}

static bool read_settings(struct ry_rollout_request *request, struct ry_error *error)
{
    json_t *settings = json_copy(request->members);
    json_t *id = json_object_get(request->members, "id");
    const json_t *more = json_object_get(request->members, "has_more");

    request->id = json_string_value(id);
    request->engines = json_object_get(request->members, "engines");
    request->has_more = json_is_true(more);
    json_object_del(settings, "has_more");
    json_object_del(settings, "id");
    bool is_read =
        (!id || request->id || json_is_null(id) || ry_fail(error, "`id` must be a text")) &&
        (!more || json_is_boolean(more) || ry_fail(error, "`has_more` must be true or false")) &&
        (!request->engines || json_is_array(request->engines) ||
         ry_fail(error, "`engines` must be a list of URLs")) &&
        ry_prompt_columns_read(json_object_get(request->members, "columns"),
                               &request->prompts.names, error) &&
        ry_rollout_settings_read(settings, &request->settings, error);

    json_decref(settings);
    return is_read;
}

static bool read_body(struct ry_rollout_request *request, struct ry_error *error)
{
    struct ry_str body = ry_buffer_text(&request->prompts.text);
    struct ry_json_cursor cursor = ry_json_cursor(body);

    cursor.at = ry_str_skip(body, ry_str_has_at(body, 0, "\xEF\xBB\xBF") ? 3 : 0, ry_is_space);
    if (ry_str_at(body, cursor.at) != '{')
        return ry_fail(error, "expected a JSON object, such as {\"prompts\": [...], \"n\": 8}");
    if (!(request->members = json_object()))
        return ry_fail(error, "out of memory");
    struct ry_json_items members = ry_json_enter(&cursor);

    while (!cursor.problem && ry_json_advance(&cursor, &members))
        if (!read_member(request, &cursor, members.key, error))
            return false;
    if (cursor.problem || ry_str_skip(body, cursor.at, ry_is_space) < body.size)
        return ry_fail(error, "invalid JSON at byte %zu: %s", cursor.at + 1,
                       cursor.problem ? cursor.problem : "text after the object");
    return request->prompts.count || ry_fail(error, "`prompts` is missing or empty");
}

bool ry_rollout_request_read(struct ry_rollout_request *request, struct ry_error *error)
{
    return read_body(request, error) && read_settings(request, error);
}

bool ry_append_request_read(struct ry_rollout_request *request, int64_t *offset,
                            struct ry_error *error)
{
    if (!read_body(request, error))
        return false;
    json_t *columns = json_object_get(request->members, "columns");
    const json_t *given = json_object_get(request->members, "offset");

    *offset = json_is_integer(given) ? json_integer_value(given) : -1;
    if (json_object_size(request->members) > (size_t)(columns != NULL) + (given != NULL))
        return ry_fail(error, "the body may have only `prompts`, `columns` and `offset`");
    return (!given || *offset >= 0 || ry_fail(error, "`offset` must be a whole number from 0")) &&
           ry_prompt_columns_read(columns, &request->prompts.names, error);
}

void ry_rollout_request_free(struct ry_rollout_request *request)
{
    ry_batch_free(&request->prompts);
    ry_rollout_settings_free(&request->settings);
    json_decref(request->members);
}
