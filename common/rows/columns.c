#include "common/rows/columns.h"

#include "common/base/buffer.h"
#include "common/base/lexicon.h"

/* A lower rank wins, and a tie is an ambiguity. */
enum rank { CANONICAL, USUAL, LAST_RESORT, UNRELATED };

enum { LISTED_COLUMNS = 12, LISTED_NAME_SIZE = 32 };

static const struct field {
    const char *name;
    const char *meaning;
    const char *flag;
} fields[RY_FIELD_COUNT] = {
    [RY_FIELD_RESPONSE] = {"response", "response", "--response-column"},
    [RY_FIELD_GOLD] = {"ground_truth", "gold answer", "--gold-column"},
    [RY_FIELD_ID] = {"id", "id", "--id-column"},
    [RY_FIELD_GROUP] = {"group", "group", "--group-column"},
    [RY_FIELD_SCORER] = {"scorer", "scorer", "--scorer-column"},
    [RY_FIELD_PROMPT] = {"prompt", "prompt", "--prompt-column"},
    [RY_FIELD_DATA_SOURCE] = {"data_source", "data source", "--data-source-column"},
    [RY_FIELD_EXTRA_INFO] = {"extra_info", "extra information", "--extra-info-column"},
    [RY_FIELD_EARLIER_REWARD] = {"earlier_reward", "earlier reward", "--against-column"},
    [RY_FIELD_OPTIONS] = {"options", "options", "--options-column"},
    [RY_FIELD_TOOLS] = {"tools", "tools", "a column called tools"},
    [RY_FIELD_TOOL_CALLS] = {"tool_calls", "tool calls", "a column called tool_calls"},
    [RY_FIELD_PROMPT_ENDING] = {"prompt_ending", "prompt's ending",
                                "a column called prompt_ending"},
    [RY_FIELD_FINISH_REASON] = {"finish_reason", "finish reason", "a column called finish_reason"},
};

/* A row's kind is the field, and its detail the rank. */
static const struct ry_lexicon_row known_names[] = {
    {RY_FIELD_RESPONSE, CANONICAL, "response"},
    {RY_FIELD_RESPONSE, USUAL,
     "completion output solution_str generation generated_text model_output prediction pred "
     "responses"},
    {RY_FIELD_RESPONSE, LAST_RESORT, "messages"},
    {RY_FIELD_GOLD, CANONICAL, "ground_truth"},
    {RY_FIELD_GOLD, USUAL,
     "gold label answer reward_model.ground_truth groundtruth gold_answer final_answer "
     "expected_answer gt gts target"},
    {RY_FIELD_GOLD, LAST_RESORT, "reference solution"},
    {RY_FIELD_ID, CANONICAL, "id"},
    {RY_FIELD_GROUP, CANONICAL, "group"},
    {RY_FIELD_SCORER, CANONICAL, "scorer"},
    {RY_FIELD_PROMPT, CANONICAL, "prompt"},
    {RY_FIELD_DATA_SOURCE, CANONICAL, "data_source"},
    {RY_FIELD_EXTRA_INFO, CANONICAL, "extra_info"},
    {RY_FIELD_EARLIER_REWARD, CANONICAL, "earlier_reward"},
    {RY_FIELD_OPTIONS, CANONICAL, "options"},
    {RY_FIELD_TOOLS, CANONICAL, "tools"},
    {RY_FIELD_TOOL_CALLS, CANONICAL, "tool_calls"},
    {RY_FIELD_PROMPT_ENDING, CANONICAL, "prompt_ending"},
    {RY_FIELD_FINISH_REASON, CANONICAL, "finish_reason"},
};

static const struct ry_lexicon_row known_prompt_names[] = {
    {RY_FIELD_PROMPT, USUAL, "messages question problem query"},
    {RY_FIELD_PROMPT, LAST_RESORT, "input instruction text"},
};

struct candidate {
    enum rank rank;
    size_t index;
    size_t rival;
};

const char *ry_field_name(enum ry_field field)
{
    return fields[field].name;
}

bool ry_field_is_needed(enum ry_field field, enum ry_needs needs)
{
    if (field == RY_FIELD_PROMPT)
        return needs == RY_NEEDS_PROMPTS || needs == RY_NEEDS_ONLY_PROMPTS;
    return field == RY_FIELD_GOLD ? needs != RY_NEEDS_ONLY_PROMPTS
                                  : field == RY_FIELD_RESPONSE && needs == RY_NEEDS_RESPONSES;
}

static bool same_name(struct ry_str a, struct ry_str b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (ry_to_name_character(a.data[i]) != ry_to_name_character(b.data[i]))
            return false;
    return true;
}

static const struct ry_lexicon_row *find_known(struct ry_str name, enum ry_needs needs)
{
    static struct ry_lexicon prompt_lexicon = {.rows = known_prompt_names,
                                               .count = RY_COUNT(known_prompt_names)};
    static struct ry_lexicon lexicon = {.rows = known_names, .count = RY_COUNT(known_names)};
    const struct ry_lexicon_row *known = ry_lexicon_find_name(&lexicon, name);

    if (needs == RY_NEEDS_RESPONSES || (known && known->kind != RY_FIELD_RESPONSE))
        return known;
    return ry_field_is_needed(RY_FIELD_PROMPT, needs) ? ry_lexicon_find_name(&prompt_lexicon, name)
                                                      : NULL;
}

bool ry_columns_look_inside(const struct ry_column_names *names, struct ry_str name)
{
    for (size_t field = 0; field < RY_FIELD_COUNT; field++) {
        struct ry_str wanted = ry_str_of(names->of[field] ? names->of[field] : "");

        if (ry_str_at(wanted, name.size) == '.' &&
            same_name(ry_str_slice(wanted, 0, name.size), name))
            return true;
    }
    return same_name(name, RY_STR("reward_model"));
}

static void offer(struct candidate *best, enum rank rank, const struct ry_column *columns,
                  size_t index)
{
    const struct ry_column *column = &columns[index];

    if (rank > best->rank)
        return;
    if (rank < best->rank || columns[best->index].is_null)
        *best = (struct candidate){rank, index, RY_NOT_FOUND};
    else if (!column->is_null &&
             !(column->value.data && ry_str_equal(column->value, columns[best->index].value)))
        best->rival = index;
}

static bool is_named_by_user(const struct ry_column_names *names, size_t field)
{
    return names->of[field] &&
           (field != RY_FIELD_OPTIONS || strcmp(names->of[field], RY_NO_COLUMN) != 0);
}

/* False if the user has not named this column. */
static bool offer_as_named(const struct ry_column_names *names, const struct ry_column *columns,
                           size_t index, struct candidate *best)
{
    struct ry_str name = ry_str_trim(columns[index].name);
    bool is_named = false;

    for (size_t field = 0; field < RY_FIELD_COUNT; field++) {
        if (is_named_by_user(names, field) && same_name(name, ry_str_of(names->of[field]))) {
            offer(&best[field], ry_str_is(name, names->of[field]) ? CANONICAL : USUAL, columns,
                  index);
            is_named = true;
        }
    }
    return is_named;
}

static void rank_columns(const struct ry_column_names *names, const struct ry_column *columns,
                         size_t count, struct candidate *best)
{
    bool has_names = false;

    for (size_t field = 0; field < RY_FIELD_COUNT; field++) {
        best[field] = (struct candidate){UNRELATED, RY_NOT_FOUND, RY_NOT_FOUND};
        has_names |= names->of[field] != NULL;
    }
    for (size_t index = 0; index < count; index++) {
        if (has_names && offer_as_named(names, columns, index, best))
            continue;
        const struct ry_lexicon_row *known =
            find_known(ry_str_trim(columns[index].name), names->needs);

        if (known && !names->of[known->kind])
            offer(&best[known->kind], (enum rank)known->detail, columns, index);
    }
}

/* Beside `gold`, as in Math-Verify's files, `answer` is the response. Anywhere else it is a
 * reference, which must never be graded in place of a response that was not found. */
static void try_answer_as_response(const struct ry_column_names *names,
                                   const struct ry_column *columns, size_t count,
                                   struct candidate *best)
{
    struct ry_column_names renamed = *names;
    struct candidate other[RY_FIELD_COUNT];

    renamed.of[RY_FIELD_RESPONSE] = "answer";
    rank_columns(&renamed, columns, count, other);
    if (other[RY_FIELD_RESPONSE].rank != UNRELATED && other[RY_FIELD_GOLD].rank != UNRELATED &&
        same_name(ry_str_trim(columns[other[RY_FIELD_GOLD].index].name), RY_STR("gold")))
        memcpy(best, other, sizeof other);
}

static bool fail_missing(const struct field *field, const char *wanted,
                         const struct ry_column *columns, size_t count, struct ry_error *error)
{
    struct ry_buffer list = {0};

    for (size_t i = 0; i < ry_min(count, LISTED_COLUMNS); i++) {
        ry_buffer_append(&list, i ? RY_STR(", ") : RY_STR(""));
        ry_buffer_append_printable(&list, ry_str_clip(columns[i].name, LISTED_NAME_SIZE));
    }
    ry_fail(error, "no column \"%s\" among [%.*s%s]; choose the %s with %s",
            wanted ? wanted : field->name, RY_STR_ARG(ry_buffer_text(&list)),
            count > LISTED_COLUMNS ? ", ..." : "", field->meaning, field->flag);
    ry_buffer_free(&list);
    return false;
}

bool ry_columns_choose(const struct ry_column_names *names, const struct ry_column *columns,
                       size_t count, size_t chosen[RY_FIELD_COUNT], struct ry_error *error)
{
    struct candidate best[RY_FIELD_COUNT];

    rank_columns(names, columns, count, best);
    if (best[RY_FIELD_RESPONSE].rank == UNRELATED && !names->of[RY_FIELD_RESPONSE] &&
        names->needs == RY_NEEDS_RESPONSES)
        try_answer_as_response(names, columns, count, best);
    for (size_t field = 0; field < RY_FIELD_COUNT; field++)
        chosen[field] = best[field].index;
    for (enum ry_field field = 0; field < RY_FIELD_COUNT; field++) {
        bool is_required =
            ry_field_is_needed(field, names->needs) || is_named_by_user(names, field);
        const struct field *wanted = &fields[field];

        if (is_required && best[field].rank == UNRELATED)
            return fail_missing(wanted, names->of[field], columns, count, error);
        if (best[field].rival != RY_NOT_FOUND &&
            ry_str_equal(columns[best[field].index].name, columns[best[field].rival].name))
            return ry_fail(error, "there are two columns called \"%.*s\"; rename one",
                           RY_STR_ARG(columns[best[field].index].name));
        if (best[field].rival != RY_NOT_FOUND)
            return ry_fail(error, "both \"%.*s\" and \"%.*s\" could be the %s; choose one with %s",
                           RY_STR_ARG(columns[best[field].index].name),
                           RY_STR_ARG(columns[best[field].rival].name), wanted->meaning,
                           wanted->flag);
    }
    return true;
}
