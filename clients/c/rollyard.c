#include "clients/c/rollyard.h"

#include "clients/c/costly_rows.h"
#include "clients/c/facilities.h"
#include "common/base/clock.h"
#include "common/base/version.h"
#include "common/rpc/message_json.h"
#include "placement/local_plan.h"

#include <errno.h>
#include <stdlib.h>

enum { ROWS_BETWEEN_LOOKS = 64 };

struct rollyard_scorer {
    struct rollyard_facilities *facilities;
    unsigned lanes;
    struct ry_verifier_config config;

    /* For the calling thread, and without facilities, so quick rows never start those. NULL if the
     * config names a reward function. */
    struct ry_verifier *verifier;
    struct ry_error unused_option; /* Empty if there is none. */
    struct ry_interrupt_check watch;
    struct ry_arena options;
    struct ry_arena row;
    struct ry_arena results;
};

static bool has_functions(const struct rollyard_scorer *scorer)
{
    return scorer->lanes & ry_lane_bit(RY_LANE_PYTHON);
}

static bool opens_with_functions(struct rollyard_scorer *scorer, struct ry_error *error)
{
    struct ry_verifier_config config = scorer->config;

    if (!(config.facilities = ry_library_acquire(scorer->facilities, error)))
        return false;
    struct ry_verifier *trial = ry_verifier_new(&config, error);
    bool opens = trial != NULL;

    if (opens)
        ry_verifier_uses_options(trial, 0, &scorer->unused_option);
    ry_verifier_free(trial);
    ry_library_release(scorer->facilities);
    return opens;
}

struct rollyard_scorer *rollyard_scorer_new_with(struct rollyard_facilities *facilities,
                                                 const char *name, const char *const *options,
                                                 size_t option_count, struct rollyard_error *error)
{
    struct ry_error problem = {"out of memory"};
    struct rollyard_scorer *scorer = calloc(1, sizeof *scorer);

    if (!scorer)
        return ry_library_fail(error, problem.message);
    scorer->facilities = facilities;
    scorer->lanes = ry_library_lanes(facilities);
    scorer->config =
        ry_library_config(name, (struct ry_options){options, option_count}, &scorer->options);
    locale_t locale = ry_enter_c_locale();
    bool is_open = !scorer->options.failed &&
                   ((scorer->verifier = ry_verifier_new(&scorer->config, &problem)) ||
                    (has_functions(scorer) && opens_with_functions(scorer, &problem)));

    ry_leave_c_locale(locale);
    if (scorer->verifier)
        ry_verifier_uses_options(scorer->verifier, 0, &scorer->unused_option);
    if (is_open)
        return scorer;
    rollyard_scorer_free(scorer);
    return ry_library_fail(error, problem.message);
}

struct rollyard_scorer *rollyard_scorer_new(const char *name, const char *const *options,
                                            size_t option_count, struct rollyard_error *error)
{
    return rollyard_scorer_new_with(NULL, name, options, option_count, error);
}

bool rollyard_scorer_check_options(const struct rollyard_scorer *scorer,
                                   struct rollyard_error *error)
{
    const char *problem = scorer->unused_option.message;

    if (*problem)
        ry_library_fail(error, problem);
    return !*problem;
}

void rollyard_scorer_watch(struct rollyard_scorer *scorer, bool (*goes_on)(void *context),
                           void *context)
{
    scorer->watch = (struct ry_interrupt_check){goes_on, .context = context};
}

/* False if the row needs the facilities. An error may only mean that it names a reward function. */
static bool score_quickly(struct rollyard_scorer *scorer, const struct rollyard_row *row,
                          struct rollyard_result *kept)
{
    struct ry_result result;

    if (!scorer->verifier)
        return false;
    ry_arena_reset(&scorer->row);
    enum ry_lane lane = ry_library_score(scorer->verifier, row, 0, &scorer->row, &result);

    if (lane == RY_LANE_QUICK ? result.status == RY_ERROR && has_functions(scorer)
                              : scorer->lanes & ry_lane_bit(lane))
        return false;
    *kept = ry_library_result(&result, &scorer->results);
    return true;
}

static bool score_rows(struct rollyard_scorer *scorer, const struct rollyard_row *rows,
                       size_t count, struct rollyard_result *results, struct ry_error *error)
{
    struct ry_costly_rows costly = {scorer->facilities, &scorer->config, rows, results,
                                    .texts = &scorer->results};
    size_t *indices = NULL;

    scorer->watch.asked_at = count > ROWS_BETWEEN_LOOKS ? ry_now() : 0;
    for (size_t i = 0; i < count; i++) {
        if (i && i % ROWS_BETWEEN_LOOKS == 0 && !ry_watch_goes_on(&scorer->watch, error))
            return false;
        if (score_quickly(scorer, &rows[i], &results[i]))
            continue;
        if (!(indices = ry_arena_grow(&scorer->results, indices, costly.count, sizeof *indices)))
            return ry_fail(error, "out of memory");
        indices[costly.count++] = i;
    }
    costly.indices = indices;
    return !costly.count || ry_costly_rows_score(&costly, &scorer->watch, error);
}

const struct rollyard_result *rollyard_score(struct rollyard_scorer *scorer,
                                             const struct rollyard_row *rows, size_t count,
                                             struct rollyard_error *error)
{
    ry_arena_reset(&scorer->results);
    struct rollyard_result *results =
        ry_arena_array(&scorer->results, count ? count : 1, sizeof *results);
    struct ry_error problem;
    locale_t locale = ry_enter_c_locale();
    bool is_scored = results && score_rows(scorer, rows, count, results, &problem);

    ry_leave_c_locale(locale);
    if (is_scored && !scorer->results.failed)
        return results;
    bool lacks_memory = !results || scorer->results.failed;

    ry_library_fail(error, lacks_memory ? "out of memory" : problem.message);
    errno = lacks_memory ? ENOMEM : ECANCELED;
    return NULL;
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
    locale_t locale = ry_enter_c_locale();
    struct ry_str text = request.data ? (struct ry_str){request.data, request.size} : RY_STR("");
    json_t *json = ry_json_parse(text, &problem);
    bool is_planned = json && ry_plan_locally(json, &plan, &arena, &problem) == RY_OK;

    if (is_planned) {
        ry_message_write_json(&reply, &plan.base);
        ry_buffer_append_char(&reply, '\0');
    }
    ry_leave_c_locale(locale);
    json_decref(json);
    ry_arena_free(&arena);
    if (is_planned && !reply.failed)
        return reply.data;
    ry_buffer_free(&reply);
    return ry_library_fail(error, is_planned ? "out of memory" : problem.message);
}

const char *rollyard_version(void)
{
    return RY_VERSION;
}
