#include "clients/c/rollyard.h"

#include "common/rows/batch.h"
#include "common/rpc/message_json.h"
#include "common/version.h"
#include "placement/local_plan.h"
#include "reward-verifier/verifier.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define SAME_STATUS(name) ((int)ROLLYARD_##name == (int)RY_##name)
_Static_assert(SAME_STATUS(CORRECT) && SAME_STATUS(INCORRECT) && SAME_STATUS(PARTIAL) &&
                   SAME_STATUS(NO_ANSWER) && SAME_STATUS(UNDECIDED) && SAME_STATUS(ERROR),
               "statuses are converted by a cast");

struct rollyard_scorer {
    struct ry_verifier *verifier;
    struct ry_arena options;
    struct ry_arena row;
    struct ry_arena results;
};

static void *fail(struct rollyard_error *error, const char *message)
{
    if (error)
        snprintf(error->message, sizeof error->message, "%s", message);
    return NULL;
}

/* The host program may have chosen a locale with a decimal comma. Returns what to go back to. */
static locale_t enter_c_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);

    return plain ? uselocale(plain) : (locale_t)0;
}

static void leave_c_locale(locale_t earlier)
{
    if (earlier)
        freelocale(uselocale(earlier));
}

struct rollyard_scorer *rollyard_scorer_new(const char *name, const char *const *options,
                                            size_t option_count, struct rollyard_error *error)
{
    struct ry_error problem = {"out of memory"};
    struct rollyard_scorer *scorer = calloc(1, sizeof *scorer);

    if (!scorer)
        return fail(error, problem.message);
    const char **copies = ry_arena_array(&scorer->options, option_count + 1, sizeof *copies);

    for (size_t i = 0; copies && i < option_count; i++)
        copies[i] = ry_arena_format(&scorer->options, "%s", options[i]);
    struct ry_verifier_config config = {
        .scorer = name ? ry_arena_format(&scorer->options, "%s", name) : NULL,
        .options = {copies, option_count},
    };
    locale_t locale = enter_c_locale();

    if (!scorer->options.failed)
        scorer->verifier = ry_verifier_new(&config, &problem);
    leave_c_locale(locale);
    if (scorer->verifier)
        return scorer;
    rollyard_scorer_free(scorer);
    return fail(error, problem.message);
}

static struct ry_str borrowed(struct rollyard_text text)
{
    return text.data ? (struct ry_str){text.data, text.size} : RY_STR("");
}

static bool read_row(const struct rollyard_row *given, struct ry_arena *arena, struct ry_str *gold,
                     struct ry_row *row, struct ry_error *error)
{
    *row = (struct ry_row){0};
    if (given->json.size + given->response.size + given->gold.size > RY_MAX_ROW_SIZE)
        return ry_fail(error, "the row is larger than the limit of %d MiB", RY_MAX_ROW_MIB);
    if (given->json.data)
        return ry_row_from_json(borrowed(given->json), &(struct ry_column_names){0}, arena, row,
                                error);
    if (!given->response.data || !given->gold.data)
        return ry_fail(error, "the row has no %s", given->response.data ? "gold" : "response");
    *gold = borrowed(given->gold);
    *row = (struct ry_row){.response = borrowed(given->response), .golds = gold, .gold_count = 1};
    return true;
}

static struct rollyard_text kept(struct rollyard_scorer *scorer, struct ry_str text)
{
    if (!text.data || !text.size)
        return (struct rollyard_text){text.data ? "" : NULL, 0};
    text = ry_arena_copy(&scorer->results, text);
    return (struct rollyard_text){text.data, text.size};
}

static struct rollyard_result score_row(struct rollyard_scorer *scorer,
                                        const struct rollyard_row *given)
{
    struct ry_str gold;
    struct ry_row row;
    struct ry_error problem;

    ry_arena_reset(&scorer->row);
    struct ry_result result = read_row(given, &scorer->row, &gold, &row, &problem)
                                  ? ry_verifier_score(scorer->verifier, &row, &scorer->row, NULL)
                                  : ry_verifier_refuse(scorer->verifier, &row, problem.message);

    return (struct rollyard_result){
        .status = (enum rollyard_status)result.status,
        .reward = result.reward,
        .extracted = kept(scorer, result.extracted),
        .reason = kept(scorer, ry_str_of(result.reason)),
        .parts = result.parts.size ? kept(scorer, result.parts) : (struct rollyard_text){0},
    };
}

const struct rollyard_result *rollyard_score(struct rollyard_scorer *scorer,
                                             const struct rollyard_row *rows, size_t count,
                                             struct rollyard_error *error)
{
    ry_arena_reset(&scorer->results);
    struct rollyard_result *results =
        ry_arena_array(&scorer->results, count ? count : 1, sizeof *results);
    locale_t locale = enter_c_locale();

    for (size_t i = 0; results && i < count; i++)
        results[i] = score_row(scorer, &rows[i]);
    leave_c_locale(locale);
    return results && !scorer->results.failed ? results : fail(error, "out of memory");
}

void rollyard_scorer_free(struct rollyard_scorer *scorer)
{
    if (!scorer)
        return;
    ry_verifier_free(scorer->verifier);
    ry_arena_free(&scorer->options);
    ry_arena_free(&scorer->row);
    ry_arena_free(&scorer->results);
    free(scorer);
}

const char *rollyard_status_name(enum rollyard_status status)
{
    return status <= ROLLYARD_ERROR ? ry_status_name((enum ry_status)status) : "unknown";
}

char *rollyard_plan(struct rollyard_text request, struct rollyard_error *error)
{
    struct ry_error problem = {"out of memory"};
    struct ry_arena arena = {0};
    struct ry_buffer reply = {0};
    Ry__Plan plan;
    locale_t locale = enter_c_locale();
    json_t *json = ry_json_parse(borrowed(request), &problem);
    bool is_planned = json && ry_plan_locally(json, &plan, &arena, &problem) == RY_OK;

    if (is_planned) {
        ry_message_write_json(&reply, &plan.base);
        ry_buffer_append_char(&reply, '\0');
    }
    leave_c_locale(locale);
    json_decref(json);
    ry_arena_free(&arena);
    if (is_planned && !reply.failed)
        return reply.data;
    ry_buffer_free(&reply);
    return fail(error, is_planned ? "out of memory" : problem.message);
}

const char *rollyard_version(void)
{
    return RY_VERSION;
}
