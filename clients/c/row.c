#include "clients/c/row.h"

#include "common/rows/batch.h"

#include <stdio.h>

#define SAME_STATUS(name) ((int)ROLLYARD_##name == (int)RY_##name)
_Static_assert(SAME_STATUS(CORRECT) && SAME_STATUS(INCORRECT) && SAME_STATUS(PARTIAL) &&
                   SAME_STATUS(NO_ANSWER) && SAME_STATUS(UNDECIDED) && SAME_STATUS(ERROR),
               "statuses are converted by a cast");

locale_t ry_enter_c_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);

    return plain ? uselocale(plain) : (locale_t)0;
}

void ry_leave_c_locale(locale_t earlier)
{
    if (earlier)
        freelocale(uselocale(earlier));
}

void *ry_library_fail(struct rollyard_error *error, const char *message)
{
    if (error)
        snprintf(error->message, sizeof error->message, "%s", message);
    return NULL;
}

static struct ry_str borrowed(struct rollyard_text text)
{
    return text.data ? (struct ry_str){text.data, text.size} : RY_STR("");
}

static bool read_row(const struct rollyard_row *given, struct ry_arena *arena, struct ry_row *row,
                     struct ry_error *error)
{
    *row = (struct ry_row){0};
    if (given->json.size + given->response.size + given->gold.size > RY_MAX_ROW_SIZE)
        return ry_fail(error, "the row is larger than the limit of %d MiB", RY_MAX_ROW_MIB);
    if (given->json.data)
        return ry_row_from_json(borrowed(given->json), &(struct ry_column_names){0}, NULL, arena,
                                row, error);
    if (!given->response.data || !given->gold.data)
        return ry_fail(error, "the row has no %s", given->response.data ? "gold" : "response");
    struct ry_str *gold = ry_arena_alloc(arena, sizeof *gold);

    if (!gold)
        return ry_fail(error, "out of memory");
    *gold = borrowed(given->gold);
    *row = (struct ry_row){.response = borrowed(given->response), .golds = gold, .gold_count = 1};
    return true;
}

enum ry_lane ry_library_score(struct ry_verifier *verifier, const struct rollyard_row *given,
                              unsigned lanes, struct ry_arena *arena, struct ry_result *result)
{
    static const char *const absences[RY_LANE_COUNT] = {
        [RY_LANE_CODE] = "running code is off; turn it on with allow_code or ROLLYARD_ALLOW_CODE",
        [RY_LANE_PYTHON] = "there is no reward function; name one in rewards or ROLLYARD_REWARDS",
        [RY_LANE_JUDGE] = "the judge needs a service that has --judge-url; score there, through a "
                          "Client or an adapter's url=",
    };
    struct ry_row row;
    struct ry_error problem;

    if (!read_row(given, arena, &row, &problem)) {
        *result = ry_verifier_refuse(verifier, &row, ry_arena_format(arena, "%s", problem.message));
        return RY_LANE_QUICK;
    }
    enum ry_lane lane =
        ry_verifier_try(verifier, &row, ~(lanes | ry_lane_bit(RY_LANE_QUICK)), arena, result);

    if (lane != RY_LANE_QUICK)
        *result = ry_verifier_refuse(verifier, &row, absences[lane]);
    return lane;
}

static struct rollyard_text kept(const char *data, size_t size, struct ry_arena *arena)
{
    if (!data || !size)
        return (struct rollyard_text){data ? "" : NULL, 0};
    struct ry_str copy = ry_arena_copy(arena, (struct ry_str){data, size});

    return (struct rollyard_text){copy.data, copy.size};
}

static struct rollyard_text kept_object(struct ry_str json, struct ry_arena *arena)
{
    return kept(json.size ? json.data : NULL, json.size, arena);
}

struct rollyard_row ry_library_row_copy(const struct rollyard_row *row, struct ry_arena *arena)
{
    return (struct rollyard_row){kept(row->response.data, row->response.size, arena),
                                 kept(row->gold.data, row->gold.size, arena),
                                 kept(row->json.data, row->json.size, arena)};
}

struct rollyard_result ry_library_result(const struct ry_result *result, struct ry_arena *arena)
{
    return (struct rollyard_result){
        .status = (enum rollyard_status)result->status,
        .reward = result->reward,
        .extracted = kept(result->extracted.data, result->extracted.size, arena),
        .reason = kept(result->reason, strlen(result->reason), arena),
        .parts = kept_object(result->parts, arena),
        .extras = kept_object(result->extras, arena),
    };
}

struct ry_verifier_config ry_library_config(const char *scorer, struct ry_options options,
                                            struct ry_arena *arena)
{
    const char **copies = ry_arena_array(arena, options.count + 1, sizeof *copies);

    for (size_t i = 0; copies && i < options.count; i++)
        copies[i] = ry_arena_format(arena, "%s", options.items[i]);
    return (struct ry_verifier_config){
        .scorer = scorer ? ry_arena_format(arena, "%s", scorer) : NULL,
        .options = {copies, options.count},
    };
}
