/* rollyard score --url: each batch of rows becomes one request. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "common/base/clock.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"

#include <math.h>
#include <stdlib.h>

/* Scoring a row twice is harmless, so a manager's restart is waited out. */
static const double PATIENCE = 60;
static const double RETRY_PAUSE = 0.25;

struct grader {
    struct ry_remote *remote;
    struct ry_http_client *client;
    struct ry_buffer body;
    struct ry_arena arena;
    struct ry_arena row_arena;
};

/* Rows are read here too, for these two, and because one that is not JSON cannot be sent. */
struct item {
    struct ry_str id;
    struct ry_str group;
    struct ry_result result;
    bool is_sent;
};

static void close_grader(void *state)
{
    struct grader *grader = state;

    ry_http_client_free(grader->client);
    ry_buffer_free(&grader->body);
    ry_arena_free(&grader->arena);
    ry_arena_free(&grader->row_arena);
    free(grader);
}

static void *open_grader(const void *config, struct ry_error *error)
{
    struct grader *grader = ry_allocate(sizeof *grader, error);

    if (!grader)
        return NULL;
    grader->remote = (struct ry_remote *)config;
    if ((grader->client = ry_connect(grader->remote->url, error)))
        return grader;
    close_grader(grader);
    return NULL;
}

static void write_member(struct ry_buffer *body, struct ry_str key, const char *value)
{
    if (!value)
        return;
    ry_json_name(body, key);
    ry_json_write_string(body, ry_str_of(value));
}

static void write_settings(struct ry_buffer *body, const struct ry_remote *remote,
                           const struct ry_column_names *names)
{
    const struct ry_verifier_config *config = &remote->verifier;

    ry_buffer_append_char(body, '{');
    ry_json_open(body, "options", '{');
    for (size_t i = 0; i < config->options.count; i++) {
        const char *option = config->options.items[i];
        struct ry_str key = ry_option_key(option);

        write_member(body, key, option[key.size] ? option + key.size + 1 : "true");
    }
    write_member(body, RY_STR(RY_ALLOW_UNUSED_OPTIONS), remote->shares_options ? "true" : NULL);
    ry_buffer_append_char(body, '}');
    ry_json_open(body, "columns", '{');
    for (enum ry_field field = 0; field < RY_FIELD_COUNT; field++)
        write_member(body, ry_str_of(ry_field_name(field)), names->of[field]);
    ry_buffer_append_char(body, '}');
    write_member(body, RY_STR("scorer"), config->scorer);
}

/* Returns how many rows it holds. */
static size_t write_body(struct grader *grader, const struct ry_batch *batch,
                         const struct item *items, size_t first, size_t end)
{
    struct ry_buffer *body = &grader->body;
    size_t count = 0;

    body->size = 0;
    write_settings(body, grader->remote, &batch->names);
    ry_json_open(body, "items", '[');
    for (size_t i = first; i < end; i++) {
        if (!items[i].is_sent)
            continue;
        struct ry_str json = {batch->text.data + batch->records[i].start, batch->records[i].size};

        while (!ry_str_ends_with(json, "}")) /* A file's row may have a comma after it. */
            json.size--;
        count++;
        ry_json_item(body);
        ry_buffer_append(body, json);
    }
    ry_buffer_append(body, RY_STR("]}"));
    return count;
}

static bool post(struct grader *grader, struct ry_http_answer *answer, struct ry_error *error)
{
    struct ry_http_request request = {"POST", "/v1/score", ry_buffer_text(&grader->body),
                                      .timeout = 0};
    double deadline = INFINITY;

    while (!ry_http_client_call(grader->client, &request, answer, error)) {
        bool may_pass = answer->status ? answer->retry_after > 0 : grader->remote->has_answered;

        deadline = fmin(deadline, ry_now() + PATIENCE);
        if (!may_pass || (answer->status != 429 && ry_now() > deadline))
            return false;
        ry_sleep(answer->status ? fmin(answer->retry_after, PATIENCE) : RETRY_PAUSE);
    }
    grader->remote->has_answered = true;
    return true;
}

/* Leaves the cursor before the list. */
static bool find_results(struct ry_json_cursor *cursor)
{
    if (ry_json_peek(cursor) != '{')
        return false;
    struct ry_json_items members = ry_json_enter(cursor);

    while (ry_json_advance(cursor, &members)) {
        if (ry_str_is(members.key.text, "\"results\""))
            return ry_json_peek(cursor) == '[';
        if (!ry_json_read_value(cursor, &members.value))
            break;
    }
    return false;
}

static bool read_results(struct ry_str answer, struct item *items, size_t count,
                         struct ry_arena *arena)
{
    struct ry_json_cursor cursor = ry_json_cursor(ry_arena_copy(arena, answer));

    if (!find_results(&cursor))
        return false;
    struct ry_json_items results = ry_json_enter(&cursor);

    for (size_t i = 0; i < count; i++)
        if (items[i].is_sent && !(ry_json_next(&cursor, &results) &&
                                  ry_result_read(results.value.text, arena, &items[i].result)))
            return false;
    return !ry_json_advance(&cursor, &results) && !cursor.problem;
}

static bool score_range(struct grader *grader, const struct ry_batch *batch, struct item *items,
                        size_t first, size_t end, struct ry_error *error)
{
    struct ry_http_answer answer;
    size_t middle = first + (end - first) / 2;

    if (!write_body(grader, batch, items, first, end))
        return true;
    if (grader->body.failed)
        return ry_fail(error, "out of memory");
    if (post(grader, &answer, error))
        return read_results(answer.body, items + first, end - first, &grader->arena) ||
               ry_fail(error, "%s did not answer with one result for each row",
                       grader->remote->url);
    if (answer.status == 400)
        grader->remote->was_misused = true;
    if (answer.status != 413)
        return false;
    if (middle > first)
        return score_range(grader, batch, items, first, middle, error) &&
               score_range(grader, batch, items, middle, end, error);
    items[first].result = ry_result_error(ry_arena_format(&grader->arena, "%s", error->message));
    return true;
}

static struct item read_item(struct grader *grader, const struct ry_batch *batch, size_t index,
                             struct ry_json_layouts *layouts)
{
    struct ry_row row;
    struct ry_error problem;

    ry_arena_reset(&grader->row_arena);
    bool is_valid = ry_batch_row(batch, index, layouts, &grader->row_arena, &row, &problem);
    struct item item = {row.id, ry_arena_copy(&grader->arena, row.group), .is_sent = is_valid};

    if (!is_valid)
        item.result = ry_result_error(ry_arena_format(&grader->arena, "%s", problem.message));
    return item;
}

static bool score_batch(void *state, const struct ry_batch *batch, struct ry_scored_batch *scored,
                        struct ry_error *error)
{
    struct grader *grader = state;
    struct ry_json_layouts layouts = {0};

    ry_arena_reset(&grader->arena);
    struct item *items = ry_arena_alloc(&grader->arena, batch->count * sizeof *items);

    if (!items)
        return ry_fail(error, "out of memory");
    for (size_t i = 0; i < batch->count; i++)
        items[i] = read_item(grader, batch, i, &layouts);
    if (!score_range(grader, batch, items, 0, batch->count, error))
        return false;
    for (size_t i = 0; i < batch->count; i++)
        ry_scored_add(scored, batch, i,
                      &(struct ry_row){.id = items[i].id, .group = items[i].group},
                      items[i].result);
    return grader->arena.failed ? ry_fail(error, "out of memory")
                                : ry_scored_is_whole(scored, error);
}

const struct ry_grader ry_remote_grader = {
    .open = open_grader, .score = score_batch, .close = close_grader};
