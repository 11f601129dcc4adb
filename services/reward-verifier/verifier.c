#include "reward-verifier/verifier.h"

#include "common/json/json_texts.h"
#include "common/rows/batch.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/core/strip_prompt.h"

#include <stdlib.h>

enum { KEPT_VARIANTS = 16 };

/* A verifier for the rows that have this scorer and these options, and if it has routes, this
 * data_source. The arena holds their texts. */
struct variant {
    struct ry_arena arena;
    struct ry_str scorer;
    struct ry_str options;
    struct ry_str source;
    struct ry_verifier *verifier;
    bool has_routes;
};

struct ry_verifier {
    struct ry_scorer_set *set;
    const struct ry_open_scorer *usual;

    struct variant *variants[KEPT_VARIANTS];
    size_t next_to_drop;
};

bool ry_verifier_uses_options(const struct ry_verifier *verifier, size_t first,
                              struct ry_error *error)
{
    const struct ry_options *options = &verifier->set->options;

    return verifier->set->general.allows_unused_options || first >= options->count ||
           ry_scorer_set_reads(verifier->set, ry_str_of(verifier->usual->type->name),
                               options->items + first, options->count - first, error);
}

bool ry_verifier_expect(struct ry_verifier *verifier, struct ry_str scorer)
{
    struct ry_error ignored;

    return ry_scorer_set_open(verifier->set, scorer, &ignored) != NULL;
}

bool ry_verifier_has_routes(const struct ry_verifier *verifier)
{
    return ry_scorer_set_has_option(verifier->set, RY_STR("routes"));
}

static struct ry_verifier *open_verifier(struct ry_str name, struct ry_options options,
                                         struct ry_option_list of_row,
                                         const struct ry_str *only_source,
                                         struct ry_facilities *facilities, struct ry_error *error)
{
    struct ry_verifier *verifier = ry_allocate(sizeof *verifier, error);

    if (verifier && (verifier->set = ry_scorer_set_new(options, of_row, facilities, error)))
        verifier->set->only_source = only_source;
    if (verifier && verifier->set &&
        (verifier->usual = ry_scorer_set_open(verifier->set, name, error)) &&
        ry_scorer_set_reads(verifier->set, name, of_row.items, of_row.count, error))
        return verifier;
    ry_verifier_free(verifier);
    return NULL;
}

struct ry_verifier *ry_verifier_new(const struct ry_verifier_config *config, struct ry_error *error)
{
    return open_verifier(ry_str_of(config->scorer ? config->scorer : ry_scorers[0]->name),
                         config->options, (struct ry_option_list){0}, NULL, config->facilities,
                         error);
}

static void free_variant(struct variant *variant)
{
    if (!variant)
        return;
    ry_verifier_free(variant->verifier);
    ry_arena_free(&variant->arena);
    free(variant);
}

/* Tells versions of a profile apart. */
static struct ry_str full_name(const struct ry_scorer *scorer, struct ry_arena *arena)
{
    return ry_str_of(scorer->version
                         ? ry_arena_format(arena, "%s@%s", scorer->name, scorer->version)
                         : scorer->name);
}

/* A list, unless it is an attempt at options, such as ["rel_tol=0.01"]. It need not be JSON, since
 * pandas writes a list into a CSV cell as Python prints it. */
static bool are_choices(struct ry_str text)
{
    if (ry_str_at(text, 0) != '[' || !ry_str_ends_with(text, "]"))
        return false;
    size_t start = ry_str_skip_any(text, 0, "[{\"' \t\r\n");
    size_t end = start;

    while (end < text.size && !ry_is_one_of(text.data[end], "=\"']"))
        end++;
    return !ry_scorers_have_option(ry_str_slice(text, start, end));
}

/* The list is empty where the column holds the choices of a question, as it does in many data sets.
 */
static bool read_row_options(struct ry_str text, struct ry_arena *arena,
                             struct ry_option_list *list, struct ry_error *error)
{
    struct ry_error cause;

    text = ry_str_trim(text);
    *list = (struct ry_option_list){0};
    if (!text.size || are_choices(text))
        return true;
    if (!ry_option_list_read(ry_json_whole_object(text), arena, list, &cause))
        return ry_fail(error, "%s; --options-column none is for a column that is something else",
                       cause.message);
    for (size_t i = 0; i < list->count; i++) {
        struct ry_str key = ry_option_key(list->items[i]);

        if (!ry_scorers_have_option(key))
            return ry_fail(error,
                           "unknown option \"%.*s\" in the row's options; --options-column none is "
                           "for a column that is something else",
                           RY_STR_ARG(ry_str_clip(key, 64)));
    }
    return true;
}

static bool open_variant(const struct ry_verifier *verifier, const struct ry_row *row,
                         struct variant *variant, struct ry_error *error)
{
    struct ry_arena *arena = &variant->arena;
    struct ry_str name = row->scorer.size ? row->scorer : full_name(verifier->usual->type, arena);
    struct ry_option_list list;

    if (!read_row_options(row->options, arena, &list, error))
        return false;
    if (!list.count)
        return true;
    variant->scorer = ry_arena_copy(arena, row->scorer);
    variant->options = ry_arena_copy(arena, row->options);
    variant->source = ry_arena_copy(arena, row->data_source);
    variant->verifier = open_verifier(name, verifier->set->options, list, &variant->source,
                                      verifier->set->facilities, error);
    variant->has_routes = variant->verifier && ry_verifier_has_routes(variant->verifier);
    return arena->failed ? ry_fail(error, "out of memory") : variant->verifier != NULL;
}

static bool suits(const struct variant *variant, const struct ry_row *row)
{
    return ry_str_equal(variant->options, row->options) &&
           ry_str_equal(variant->scorer, row->scorer) &&
           (ry_str_equal(variant->source, row->data_source) || !variant->has_routes);
}

static bool find_variant(struct ry_verifier *verifier, const struct ry_row *row,
                         struct ry_verifier **own, struct ry_error *error)
{
    for (size_t i = 0; i < KEPT_VARIANTS && verifier->variants[i]; i++) {
        if (suits(verifier->variants[i], row)) {
            *own = verifier->variants[i]->verifier;
            return true;
        }
    }
    struct variant *variant = ry_allocate(sizeof *variant, error);
    bool is_open = variant && open_variant(verifier, row, variant, error);

    if (!is_open || !variant->verifier) {
        free_variant(variant);
        return is_open;
    }
    struct variant **place = &verifier->variants[verifier->next_to_drop++ % KEPT_VARIANTS];

    free_variant(*place);
    *place = variant;
    *own = variant->verifier;
    return true;
}

/* Replaces the verifier with one that has the row's options too, unless those are wrong. */
static bool apply_row_options(struct ry_verifier **verifier, const struct ry_row *row,
                              struct ry_error *error)
{
    return !row->options.size || find_variant(*verifier, row, verifier, error);
}

static double lowest_reward(struct ry_verifier *verifier, const struct ry_row *row)
{
    struct ry_error unknown;
    const struct ry_open_scorer *own = ry_scorer_set_open(verifier->set, row->scorer, &unknown);

    return ry_scorer_lowest(own ? own : verifier->usual, row);
}

static struct ry_result refuse(struct ry_verifier *verifier, const struct ry_row *row,
                               const char *reason)
{
    struct ry_result result = ry_result_error(reason);

    if (verifier->set->general.on_error == RY_ON_ERROR_LOWEST &&
        !verifier->set->general.covers_only_failed_calls)
        result.reward = lowest_reward(verifier, row);
    return result;
}

struct ry_result ry_verifier_refuse(struct ry_verifier *verifier, const struct ry_row *row,
                                    const char *reason)
{
    struct ry_error ignored;

    apply_row_options(&verifier, row, &ignored);
    return refuse(verifier, row, reason);
}

static struct ry_result settle_failed_call(struct ry_verifier *verifier, const struct ry_row *row,
                                           struct ry_result result, struct ry_arena *arena)
{
    if (verifier->set->general.on_error != RY_ON_ERROR_LOWEST)
        return result;
    result.reward = lowest_reward(verifier, row);
    if (isnan(result.reward))
        result.reason = ry_arena_format(
            arena, "%s; on_error=lowest needs the function's lowest reward as the option lowest",
            result.reason);
    return result;
}

/* Of a long response only the end, which has the answer: the rest would take a tenth of its time.
 */
static struct ry_str text_to_check(const struct ry_row *row)
{
    enum { CHECKED_BYTES = 4096, MOST_CONTINUATION_BYTES = 3 };
    size_t start = row->response.size - CHECKED_BYTES;

    if (!row->record.size || row->response.size <= CHECKED_BYTES + MOST_CONTINUATION_BYTES)
        return row->record;
    for (size_t i = 0; i < MOST_CONTINUATION_BYTES && (row->response.data[start] & 0xC0) == 0x80;
         i++)
        start--;
    return ry_str_from(row->response, start);
}

/* A model may emit half a character, which takes nothing from a right answer elsewhere in its
 * response. Any other verdict on such a row may be due to the file's encoding. */
static bool rests_on_broken_text(const struct ry_row *row, const struct ry_result *result)
{
    return (result->status != RY_CORRECT || !ry_is_utf8(result->extracted)) &&
           !ry_is_utf8(text_to_check(row));
}

static struct ry_result score(struct ry_verifier *verifier, const struct ry_row *row,
                              struct ry_arena *arena, struct ry_buffer *explanation)
{
    struct ry_error error;
    const struct ry_open_scorer *scorer = verifier->usual;
    struct ry_row graded = *row;

    if ((row->scorer.size && !(scorer = ry_scorer_set_open(verifier->set, row->scorer, &error))) ||
        (verifier->set->general.strips_prompt && !ry_strip_prompt(&graded, arena, &error)))
        return refuse(verifier, row, ry_arena_format(arena, "%s", error.message));
    struct ry_result result = ry_scorer_score(scorer, &graded, arena, explanation);

    if (result.is_failed_call && !arena->failed)
        return settle_failed_call(verifier, row, result, arena);
    if (rests_on_broken_text(row, &result))
        return refuse(verifier, row, RY_NOT_UTF8);

    /* A verdict that was reached without the memory it needed is no verdict. */
    if (arena->failed)
        return refuse(verifier, row, "out of memory");
    if (result.status == RY_ERROR) {
        struct ry_result refusal = refuse(verifier, row, result.reason);

        refusal.code = result.code;
        refusal.is_outage = result.is_outage;
        return refusal;
    }
    if (result.extracted.data)
        result.extracted = ry_str_clip(result.extracted, RY_LONGEST_REPORTED_ANSWER);
    return result;
}

struct ry_result ry_verifier_score(struct ry_verifier *verifier, const struct ry_row *row,
                                   struct ry_arena *arena, struct ry_buffer *explanation)
{
    struct ry_error error;

    return apply_row_options(&verifier, row, &error)
               ? score(verifier, row, arena, explanation)
               : refuse(verifier, row, ry_arena_format(arena, "%s", error.message));
}

enum ry_lane ry_verifier_try(struct ry_verifier *verifier, const struct ry_row *row,
                             unsigned deferred_lanes, struct ry_arena *arena,
                             struct ry_result *result)
{
    struct ry_error error;

    if (!apply_row_options(&verifier, row, &error)) {
        *result = refuse(verifier, row, ry_arena_format(arena, "%s", error.message));
        return RY_LANE_QUICK;
    }
    verifier->set->deferred_lanes = deferred_lanes;
    verifier->set->wanted_lane = RY_LANE_QUICK;
    *result = score(verifier, row, arena, NULL);
    verifier->set->deferred_lanes = 0;
    return verifier->set->wanted_lane;
}

void ry_verifier_free(struct ry_verifier *verifier)
{
    if (!verifier)
        return;
    for (size_t i = 0; i < KEPT_VARIANTS; i++)
        free_variant(verifier->variants[i]);
    ry_scorer_set_free(verifier->set);
    free(verifier);
}
