#include "rollout-manager/rollouts/settings.h"

#include "rollout-manager/inference/pool.h"

#include <stdlib.h>

enum { MOST_GROUPS = 65536, MOST_OPTIONS = 64, DAY = 86400 };

#define AT(member) offsetof(struct ry_rollout_settings, member)

static const struct ry_job_setting rows[] = {
    {"n", RY_SETTING_COUNT, AT(n), 1, RY_MOST_SAMPLES_A_GROUP, "1",
     .help = "samples for each prompt"},
    {"model", RY_SETTING_TEXT, AT(model), .help = "the model to ask for (the engine's first)"},
    {"system", RY_SETTING_TEXT, AT(system), .help = "a system message, for prompts that have none"},
    {"raw", RY_SETTING_SWITCH, AT(is_raw), .fallback = "false",
     .help = "continue a text prompt as it is, with no chat template"},
    {"max_tokens", RY_SETTING_COUNT, AT(max_tokens), 1, RY_MOST_TOKENS, "1024",
     .help = "the longest response"},
    {"temperature", RY_SETTING_NUMBER, AT(sampling.temperature), 0, 100, "1",
     .help = "0 is greedy"},
    {"top_p", RY_SETTING_NUMBER, AT(sampling.top_p), 1e-9, 1, "1",
     .help = "keep the likeliest tokens up to this mass"},
    {"top_k", RY_SETTING_WHOLE, AT(sampling.top_k), -1, 1e9, "0",
     .help = "keep so many tokens; 0 for all"},
    {"min_p", RY_SETTING_NUMBER, AT(sampling.min_p), 0, 1, "0",
     .help = "drop tokens under this share of the likeliest"},
    {"repetition_penalty", RY_SETTING_NUMBER, AT(sampling.repetition_penalty), 1e-9, 2, "1",
     .help = "1 for none"},
    {"frequency_penalty", RY_SETTING_NUMBER, AT(sampling.frequency_penalty), -2, 2, "0",
     .help = "as OpenAI's"},
    {"presence_penalty", RY_SETTING_NUMBER, AT(sampling.presence_penalty), -2, 2, "0",
     .help = "as OpenAI's"},
    {"stop", RY_SETTING_LIST, AT(sampling.stop), .most = 64, .help = "a text that ends a response"},
    {"seed", RY_SETTING_COUNT, AT(seed), 0, 0x1p53, "0",
     .help = "from which each sample's own seed comes"},
    {"logprobs", RY_SETTING_SWITCH, AT(sampling.wants_logprobs), .fallback = "true",
     .help = "ask for them, unless =false"},
    {"sampling", RY_SETTING_OBJECT, AT(sampling.sampling), .most = 256,
     .help = "another sampling parameter, passed on"},
    {"extra", RY_SETTING_OBJECT, AT(sampling.extra), .most = 256,
     .help = "another field of the request, passed on"},
    {"scorer", RY_SETTING_TEXT, AT(scorer), .fallback = "\"math\"",
     .help = "for prompts without their own"},
    {"options", RY_SETTING_OBJECT, AT(options), .most = MOST_OPTIONS, .help = "a scorer option"},
    {"advantage", RY_SETTING_TEXT, AT(advantage), .fallback = "\"grpo\"",
     .help = "grpo, dr_grpo or rloo"},
    {"overlong_buffer", RY_SETTING_COUNT, AT(overlong_buffer), 0, RY_MOST_TOKENS, "0",
     .help = "DAPO's penalty grows over so many last tokens"},
    {"overlong_penalty", RY_SETTING_NUMBER, AT(overlong_penalty), 0, 1e6, "1",
     .help = "to this, at the longest response"},
    {"groups", RY_SETTING_COUNT, AT(groups), 1, MOST_GROUPS,
     .help = "work in steps of exactly so many groups"},
    {"steps", RY_SETTING_COUNT, AT(steps), 1, RY_MOST_STEPS, .may_change = true,
     .help = "how many (1)"},
    {"over_sample", RY_SETTING_COUNT, AT(over_sample), 1, MOST_GROUPS,
     .help = "start so many groups a step, and keep the first"},
    {"partial", RY_SETTING_SWITCH, AT(keeps_partial), .fallback = "false",
     .help = "continue interrupted samples from their tokens"},
    {"drop_equal", RY_SETTING_SWITCH, AT(drops_equal), .fallback = "false",
     .help = "drop groups whose scores are all equal"},
    {"max_staleness", RY_SETTING_WHOLE, AT(max_staleness), 0, 1e9,
     .help = "redo samples begun more weight versions ago"},
    {"engines", RY_SETTING_LIST, AT(engines), .most = RY_MOST_ENGINES, .may_change = true},
    {"retries", RY_SETTING_COUNT, AT(retries), 0, 1000, "8", true,
     "failures before a sample is an error"},
    {"timeout", RY_SETTING_TIME, AT(timeout), 0.01, DAY, .may_change = true,
     .help = "for a silent request (judged by the engines' speed)"},
    {"patience", RY_SETTING_TIME, AT(patience), 0.01, 365.0 * DAY, .may_change = true,
     .help = "how long to wait for an engine (1m; 10m on a manager)"},
};

const struct ry_setting_table ry_rollout_setting_table = {rows, RY_COUNT(rows)};

_Static_assert(RY_COUNT(rows) <= RY_MOST_JOB_SETTINGS, "the command has room for every flag");

static bool is_setting(const char *key)
{
    return ry_setting_table_has(&ry_rollout_setting_table, ry_str_of(key));
}

static bool check_keys(json_t *given, const struct ry_sampling *sampling, struct ry_error *error)
{
    json_t *passed[] = {sampling->sampling, sampling->extra};
    const char *key;
    json_t *value;

    json_object_foreach (given, key, value)
        if (!is_setting(key))
            return ry_fail(error,
                           "\"%.*s\" is not a setting of a rollout; an engine's own go in "
                           "`sampling` or `extra`",
                           RY_STR_ARG(ry_str_clip(ry_str_of(key), RY_LONGEST_SHOWN)));
    for (size_t i = 0; i < RY_COUNT(passed); i++) {
        json_object_foreach (passed[i], key, value)
            if (ry_request_owns_key(key))
                return ry_fail(error,
                               is_setting(key)
                                   ? "`%s` cannot set %s; use `%s`"
                                   : "`%s` cannot set %s, which Rollyard depends on%.0s",
                               i ? "extra" : "sampling", key, key);
    }
    return true;
}

static bool read_estimator(struct ry_rollout_settings *settings, struct ry_error *error)
{
    static const struct {
        const char *name;
        enum ry_estimator estimator;
    } names[] = {{"grpo", RY_GRPO},
                 {"dr_grpo", RY_DR_GRPO},
                 {"dr-grpo", RY_DR_GRPO},
                 {"dr.grpo", RY_DR_GRPO},
                 {"rloo", RY_RLOO}};

    for (size_t i = 0; i < RY_COUNT(names); i++) {
        if (ry_str_equal_nocase(ry_str_of(settings->advantage), ry_str_of(names[i].name))) {
            settings->estimator = names[i].estimator;
            return true;
        }
    }
    return ry_fail(error, "`advantage` must be grpo, dr_grpo or rloo, not %s",
                   ry_show_setting(json_object_get(settings->json, "advantage")).text);
}

static bool check_together(struct ry_rollout_settings *settings, struct ry_error *error)
{
    if (!settings->groups && (settings->steps || settings->over_sample))
        return ry_fail(error, "`steps` and `over_sample` need `groups`, the size of a step");
    settings->steps += settings->groups && !settings->steps;
    if (!settings->over_sample)
        settings->over_sample = settings->groups;
    if (settings->over_sample < settings->groups)
        return ry_fail(error,
                       "`over_sample` counts all the groups that a step starts with, so it must be "
                       "at least `groups`, %zu",
                       settings->groups);
    if (settings->overlong_buffer > settings->max_tokens)
        return ry_fail(error, "`overlong_buffer` must be at most `max_tokens`, %zu",
                       settings->max_tokens);
    if (settings->drops_equal && settings->n == 1)
        return ry_fail(error, "`drop_equal` would drop every group of one sample; raise `n`");
    if (settings->is_raw && settings->system)
        return ry_fail(error, "`system` needs a chat template, which `raw` leaves out");
    if (settings->keeps_partial && settings->sampling.stop)
        return ry_fail(error, "`partial` cannot go with `stop`, as a sample may be cut inside a "
                              "stop text; pass stop_token_ids in `sampling`");
    return true;
}

/* Each becomes the name that the pool knows it by. */
static bool name_engines(json_t *engines, struct ry_error *error)
{
    struct ry_engine_spec spec;

    for (size_t i = 0; i < json_array_size(engines); i++)
        if (!ry_engine_spec_read(json_array_get(engines, i), &spec, error) ||
            json_array_set_new(engines, i, json_string(spec.url)) != 0)
            return false;
    return true;
}

bool ry_rollout_settings_read(json_t *given, struct ry_rollout_settings *settings,
                              struct ry_error *error)
{
    *settings = (struct ry_rollout_settings){json_object(), .max_staleness = -1};
    if (ry_setting_table_read(&ry_rollout_setting_table, given, settings->json, settings, error) &&
        check_keys(given, &settings->sampling, error) && read_estimator(settings, error) &&
        check_together(settings, error) && name_engines(settings->engines, error))
        return true;
    ry_rollout_settings_free(settings);
    return false;
}

bool ry_rollout_settings_agree(const struct ry_rollout_settings *old,
                               const struct ry_rollout_settings *new, struct ry_error *error)
{
    return ry_setting_table_agree(&ry_rollout_setting_table, old->json, new->json, error);
}

bool ry_rollout_settings_adjust(struct ry_rollout_settings *settings,
                                const struct ry_rollout_settings *new)
{
    struct ry_error ignored;
    bool is_whole = true;

    settings->engines = NULL;
    settings->timeout = settings->patience = 0;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        const struct ry_job_setting *setting = &rows[i];

        if (!setting->may_change || (setting->offset == AT(steps) && new->steps <= settings->steps))
            continue;
        json_object_del(settings->json, setting->key);
        is_whole &= ry_job_setting_read(setting, new->json, settings->json, settings, &ignored);
    }
    return is_whole;
}

const char **ry_rollout_settings_options(const struct ry_rollout_settings *settings,
                                         struct ry_arena *arena)
{
    const char **texts =
        ry_arena_array(arena, json_object_size(settings->options) + 1, sizeof *texts);
    size_t count = 0;
    const char *key;
    json_t *value;

    json_object_foreach (texts ? settings->options : NULL, key, value) {
        char *json = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        const char *text = json ? json : json_string_value(value);

        arena->failed |= !text;
        texts[count++] = ry_arena_format(arena, "%s=%s", key, text ? text : "");
        free(json);
    }
    return arena->failed ? NULL : texts;
}

void ry_rollout_settings_free(struct ry_rollout_settings *settings)
{
    json_decref(settings->json);
    *settings = (struct ry_rollout_settings){0};
}
