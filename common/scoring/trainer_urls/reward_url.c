#include "common/scoring/trainer_urls/reward_url.h"

#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "common/scoring/trainer_urls/run_code_url.h"

#include <math.h>

enum { LONGEST_NAME = 256, LONGEST_QUOTE = 64 };

enum field { RESPONSE, GOLD, PROMPT, FIELD_COUNT };

static const struct body_shape {
    const char *keys[FIELD_COUNT];
    const char *sketch;
} shapes[] = {
    [RY_SLIME] = {{"response", "label", "prompt"},
                  "{\"prompt\": ..., \"response\": ..., \"label\": ...}"},
    [RY_OPENRLHF] = {{"query", "labels", "prompts"},
                     "{\"query\": [...], \"prompts\": [...], \"labels\": [...]}"},
};

/* OpenRLHF logs the mean of each, and needs the same ones from every sample. */
static const enum ry_status logged[] = {RY_CORRECT, RY_NO_ANSWER, RY_UNDECIDED, RY_ERROR};

enum {
    REWARDS,
    SCORES,
    FIRST_LOG,
    FIRST_EXTRA = FIRST_LOG + RY_COUNT(logged),
    COLUMN_COUNT = FIRST_EXTRA + RY_MOST_LOGGED_EXTRAS,
};

static bool add_option(struct ry_reward_url *url, const char *option, struct ry_error *error)
{
    return ry_score_request_read_parameter(url->request, "option", ry_str_of(option), error);
}

bool ry_reward_url_init(struct ry_reward_url *url, const char *scorer, struct ry_error *error)
{
    if (url->trainer == RY_SANDBOX_FUSION)
        return true;
    return ry_score_request_read_parameter(url->request, "scorer", ry_str_of(scorer), error) &&
           (url->trainer != RY_OPENRLHF || add_option(url, "strip_prompt=true", error));
}

void ry_reward_url_free(struct ry_reward_url *url)
{
    ry_buffer_free(&url->data_source);
    ry_buffer_free(&url->reward_key);
    for (size_t i = 0; i < url->extra_count; i++)
        ry_buffer_free(&url->extras[i]);
}

static bool set_name(struct ry_buffer *name, const char *key, struct ry_str value,
                     struct ry_error *error)
{
    if (!value.size || value.size > LONGEST_NAME)
        return ry_fail(error, "%s must be a name of 1 to %d bytes", key, LONGEST_NAME);
    ry_buffer_clear(name);
    ry_json_write_string(name, value);
    return !name->failed || ry_fail(error, "out of memory");
}

static bool set_on_error(struct ry_reward_url *url, struct ry_str value, struct ry_error *error)
{
    url->has_on_error = true;
    if (ry_str_is(value, "raise"))
        url->on_error = RY_ERRORS_RAISE;
    else if (ry_str_is(value, "none"))
        url->on_error = RY_ERRORS_ARE_NULL;
    else if (ry_str_is(value, "lowest"))
        url->on_error = RY_ERRORS_ARE_LOWEST;
    else
        return ry_fail(error, "on_error must be raise, none or lowest, not \"%.*s\"",
                       RY_STR_ARG(ry_str_clip(value, LONGEST_QUOTE)));
    return true;
}

static bool add_extra(struct ry_reward_url *url, struct ry_str key, struct ry_error *error)
{
    if (url->extra_count == RY_MOST_LOGGED_EXTRAS)
        return ry_fail(error, "extra is given more than %d times", RY_MOST_LOGGED_EXTRAS);
    for (size_t i = 0; i < RY_COUNT(logged); i++)
        if (ry_str_is(key, ry_status_name(logged[i])))
            return ry_fail(error, "extra cannot be %.*s, which is the log of that status",
                           RY_STR_ARG(key));
    return set_name(&url->extras[url->extra_count++], "extra", key, error);
}

bool ry_reward_url_read_parameter(struct ry_reward_url *url, const char *key, struct ry_str value,
                                  struct ry_error *error)
{
    if (strcmp(key, "option") == 0 || strcmp(key, "timeout") == 0)
        return ry_score_request_read_parameter(url->request, key, value, error);
    if (strcmp(key, "on_error") == 0)
        return set_on_error(url, value, error);
    if (strcmp(key, "data_source") == 0)
        return set_name(&url->data_source, key, value, error);
    if (strcmp(key, "reward_key") == 0)
        return set_name(&url->reward_key, key, value, error);
    if (strcmp(key, "extra") == 0)
        return add_extra(url, value, error);
    return true; /* The token, which the server has checked. */
}

/* A field that is absent keeps NULL data. */
static bool find_fields(struct ry_str body, const struct body_shape *shape,
                        struct ry_json_value fields[FIELD_COUNT], struct ry_error *error)
{
    struct ry_json_cursor cursor = ry_json_cursor(body);

    if (ry_json_peek(&cursor) != '{')
        return ry_fail(error, "the body must be a JSON object: %s", shape->sketch);
    struct ry_json_items members = ry_json_enter(&cursor);

    while (ry_json_next(&cursor, &members)) {
        struct ry_str key = ry_json_string_body(members.key);
        enum field field = 0;

        while (field < FIELD_COUNT && !ry_str_is(key, shape->keys[field]))
            field++;
        if (field == FIELD_COUNT)
            return ry_fail(error, "unknown key \"%.*s\"; the body must be %s",
                           RY_STR_ARG(ry_str_clip(key, LONGEST_QUOTE)), shape->sketch);
        fields[field] = members.value;
    }
    if (!ry_json_finish(&cursor, error))
        return false;
    for (enum field field = 0; field < PROMPT; field++)
        if (!fields[field].text.data)
            return ry_fail(error, "the body has no \"%s\"; it must be %s", shape->keys[field],
                           shape->sketch);
    return true;
}

static void add_row(const struct ry_reward_url *url, const struct ry_json_value fields[FIELD_COUNT],
                    struct ry_batch *batch)
{
    static const char *const keys[FIELD_COUNT] = {"response", "ground_truth", "prompt"};
    struct ry_buffer *text = &batch->text;
    size_t start = text->size;

    ry_buffer_append_char(text, '{');
    for (enum field field = 0; field < FIELD_COUNT && fields[field].text.data; field++)
        ry_json_put_raw(text, keys[field], fields[field].text);
    if (url->data_source.size)
        ry_json_put_raw(text, "data_source", ry_buffer_text(&url->data_source));
    ry_buffer_append_char(text, '}');
    ry_batch_add(batch, (struct ry_record){start, text->size - start, batch->count + 1, NULL});
}

static enum ry_code add_listed_rows(const struct ry_reward_url *url,
                                    const struct ry_json_value lists[FIELD_COUNT],
                                    struct ry_batch *batch, size_t most_rows,
                                    struct ry_error *error)
{
    const struct body_shape *shape = &shapes[url->trainer];
    struct ry_json_cursor cursors[FIELD_COUNT];
    struct ry_json_items items[FIELD_COUNT];

    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (lists[field].type != RY_JSON_ARRAY)
            return ry_refuse(error, RY_INVALID_ARGUMENT, "\"%s\" must be a list; the body is %s",
                             shape->keys[field], shape->sketch);
        cursors[field] = ry_json_cursor(lists[field].text);
        items[field] = ry_json_enter(&cursors[field]);
    }
    while (!batch->text.failed) {
        struct ry_json_value fields[FIELD_COUNT];
        const char *ended = NULL;
        const char *longer = NULL;

        for (enum field field = 0; field < FIELD_COUNT; field++) {
            *(ry_json_next(&cursors[field], &items[field]) ? &longer : &ended) = shape->keys[field];
            fields[field] = items[field].value;
        }
        if (!longer)
            break;
        if (ended)
            return ry_refuse(error, RY_INVALID_ARGUMENT,
                             "the lists must be equally long, but \"%s\" has %zu and \"%s\" more",
                             ended, batch->count, longer);
        if (batch->count == most_rows)
            return ry_refuse(
                error, RY_OUT_OF_RANGE,
                "the request has more than the %zu queries that fit in the queue; split it",
                most_rows);
        add_row(url, fields, batch);
    }
    return RY_OK;
}

static bool apply_on_error(struct ry_reward_url *url, struct ry_error *error)
{
    if (url->has_on_error && ry_score_request_has_option(url->request, RY_STR("on_error")))
        return ry_fail(error, "on_error is given twice, as a parameter and as an option");
    return url->on_error != RY_ERRORS_ARE_LOWEST || add_option(url, "on_error=lowest", error);
}

enum ry_code ry_reward_url_read_body(struct ry_reward_url *url, struct ry_batch *batch,
                                     size_t most_rows, struct ry_error *error)
{
    if (url->trainer == RY_SANDBOX_FUSION)
        return ry_run_code_read_body(url->request, batch, error);
    struct ry_buffer body = batch->text;
    struct ry_json_value fields[FIELD_COUNT] = {0};
    enum ry_code code = RY_OK;

    batch->text = (struct ry_buffer){0};
    if (!find_fields(ry_buffer_text(&body), &shapes[url->trainer], fields, error) ||
        !apply_on_error(url, error))
        code = RY_INVALID_ARGUMENT;
    else if (url->trainer == RY_OPENRLHF)
        code = add_listed_rows(url, fields, batch, most_rows, error);
    else
        add_row(url, fields, batch);
    ry_buffer_free(&body);
    return batch->text.failed ? ry_refuse(error, RY_INTERNAL, "out of memory") : code;
}

/* OpenRLHF filters groups by a score from 0 to 1, whatever the rewards' range. */
static double score_of(const struct ry_result *result)
{
    if (isnan(result->reward))
        return NAN;
    return result->status == RY_CORRECT ? 1 : fmin(1, fmax(0, result->reward));
}

/* A log must be a number, so anything else counts as 0. `key` is a JSON string. */
static struct ry_str logged_extra(struct ry_str extras, struct ry_str key)
{
    if (!extras.size)
        return RY_STR("0.0");
    RY_JSON_FOR_EACH (member, extras) {
        if (ry_str_equal(member.key.text, key) && member.value.type == RY_JSON_NUMBER)
            return member.value.text;
        if (ry_str_equal(member.key.text, key) && ry_str_is(member.value.text, "true"))
            return RY_STR("1.0");
    }
    return RY_STR("0.0");
}

static void add_to_columns(const struct ry_reward_url *url, const struct ry_result *result,
                           struct ry_buffer columns[COLUMN_COUNT])
{
    for (size_t i = 0; i < FIRST_EXTRA + url->extra_count; i++)
        ry_json_item(&columns[i]);
    ry_json_write_real(&columns[REWARDS], result->reward);
    ry_json_write_real(&columns[SCORES], score_of(result));
    for (size_t i = 0; i < RY_COUNT(logged); i++)
        ry_json_write_real(&columns[FIRST_LOG + i], result->status == logged[i]);
    for (size_t i = 0; i < url->extra_count; i++)
        ry_buffer_append(&columns[FIRST_EXTRA + i],
                         logged_extra(result->extras, ry_buffer_text(&url->extras[i])));
}

static void write_for_slime(const struct ry_reward_url *url, struct ry_str reward,
                            struct ry_str extras, struct ry_buffer *out)
{
    struct ry_str key = ry_buffer_text(&url->reward_key);

    if (!key.size) {
        ry_buffer_format(out, "%.*s\n", RY_STR_ARG(reward));
        return;
    }
    ry_buffer_format(out, "{%.*s: %.*s", RY_STR_ARG(key), RY_STR_ARG(reward));
    if (extras.size) {
        RY_JSON_FOR_EACH (member, extras)
            if (!ry_str_equal(member.key.text, key))
                ry_buffer_format(out, ", %.*s: %.*s", RY_STR_ARG(member.key.text),
                                 RY_STR_ARG(member.value.text));
    }
    ry_buffer_append(out, RY_STR("}\n"));
}

/* OpenRLHF sends one query at a time, and puts each value that it gets back in a list. */
static void write_for_openrlhf(const struct ry_reward_url *url,
                               const struct ry_buffer columns[COLUMN_COUNT], size_t count,
                               struct ry_buffer *out)
{
    ry_buffer_append_char(out, '{');
    for (size_t i = 0; i < FIRST_EXTRA + url->extra_count; i++) {
        if (i == FIRST_LOG)
            ry_json_open(out, "extra_logs", '{');
        if (i < FIRST_LOG)
            ry_json_key(out, i == REWARDS ? "rewards" : "scores");
        else if (i < FIRST_EXTRA)
            ry_json_key(out, ry_status_name(logged[i - FIRST_LOG]));
        else
            ry_buffer_format(out,
                             ", %.*s: ", RY_STR_ARG(ry_buffer_text(&url->extras[i - FIRST_EXTRA])));
        ry_buffer_append(out, count == 1 ? RY_STR("") : RY_STR("["));
        ry_buffer_append(out, ry_buffer_text(&columns[i]));
        ry_buffer_append(out, count == 1 ? RY_STR("") : RY_STR("]"));
    }
    ry_buffer_append(out, RY_STR("}}\n"));
}

enum ry_code ry_reward_url_write_reply(const struct ry_reward_url *url, struct ry_buffer *reply,
                                       struct ry_error *error)
{
    if (url->trainer == RY_SANDBOX_FUSION)
        return ry_run_code_write_reply(reply, error);
    struct ry_buffer results = *reply;
    struct ry_json_cursor lines = ry_json_cursor(ry_buffer_text(&results));
    struct ry_buffer columns[COLUMN_COUNT] = {0};
    struct ry_arena arena = {0};
    struct ry_result result = {0};
    bool has_failed = results.failed;
    enum ry_code code = RY_OK;
    size_t count = 0;

    for (struct ry_json_value line; !code && !has_failed && ry_json_read_value(&lines, &line);) {
        count++;
        ry_arena_reset(&arena);
        if (!ry_result_read(line.text, &arena, &result))
            has_failed = true;
        else if (isnan(result.reward) && url->on_error != RY_ERRORS_ARE_NULL)
            code = ry_refuse(error, RY_FAILED_PRECONDITION, "%s has no reward: %s",
                             url->trainer == RY_SLIME ? "the sample"
                                                      : ry_arena_format(&arena, "query %zu", count),
                             result.reason);
        else
            add_to_columns(url, &result, columns);
    }
    *reply = (struct ry_buffer){0};
    if (url->trainer == RY_SLIME)
        write_for_slime(url, ry_buffer_text(&columns[REWARDS]), result.extras, reply);
    else
        write_for_openrlhf(url, columns, count, reply);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        has_failed |= columns[i].failed;
        ry_buffer_free(&columns[i]);
    }
    ry_arena_free(&arena);
    ry_buffer_free(&results);
    return has_failed ? ry_refuse(error, RY_INTERNAL, "out of memory") : code;
}
