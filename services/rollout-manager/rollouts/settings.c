#include "rollout-manager/rollouts/settings.h"

#include "common/rows/columns.h"
#include "rollout-manager/chat/reply_text.h"
#include "rollout-manager/inference/pool.h"

#include <stdlib.h>

enum { MOST_GROUPS = 65536, MOST_EPOCHS = 1000000, MOST_OPTIONS = 64, DAY = 86400 };
enum { MOST_TOOLS = 64, MOST_TURNS = 10000 };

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
    {"no_seed", RY_SETTING_SWITCH, AT(sampling.omits_seed), .fallback = "false",
     .help = "send engines none: faster with top-p, top-k or min-p, but not repeatable"},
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
    {"epochs", RY_SETTING_COUNT, AT(epochs), 1, MOST_EPOCHS, "1", true,
     .help = "use the prompts so many times"},
    {"shuffle", RY_SETTING_SWITCH, AT(shuffles), .fallback = "false",
     .help = "in another order each epoch, which follows from the seed"},
    {"mix", RY_SETTING_OBJECT, AT(mix), .most = RY_MOST_SOURCES,
     .help = "a data_source, and its weight in each step"},
    {"retire_after", RY_SETTING_COUNT, AT(retire_after), 1, MOST_EPOCHS,
     .help = "drop a prompt after so many all-correct groups in a row"},
    {"groups", RY_SETTING_COUNT, AT(groups), 1, MOST_GROUPS,
     .help = "work in steps of exactly so many groups"},
    {"steps", RY_SETTING_COUNT, AT(steps), 0, RY_MOST_STEPS, .may_change = true,
     .help = "how many, counted from step 0 (one after the first step)"},
    {"first_step", RY_SETTING_COUNT, AT(first_step), 0, RY_MOST_STEPS - 1,
     .help = "begin there, and skip the earlier steps' prompts"},
    {"keep_steps", RY_SETTING_COUNT, AT(keep_steps), 1, RY_MOST_STEPS, .may_change = true},
    {"over_sample", RY_SETTING_COUNT, AT(over_sample), 1, MOST_GROUPS,
     .help = "start so many groups a step, and keep the first"},
    {"partial", RY_SETTING_SWITCH, AT(keeps_partial),
     .help = "continue interrupted samples (on with over-sampling or staleness)"},
    {"drop_equal", RY_SETTING_SWITCH, AT(drops_equal), .fallback = "false",
     .help = "drop groups whose scores are all equal"},
    {"max_staleness", RY_SETTING_WHOLE, AT(max_staleness), 0, 1e9,
     .help = "redo samples begun more weight versions ago"},
    {"agent", RY_SETTING_SWITCH, AT(has_agent), .help = NULL},
    {"require_gold", RY_SETTING_SWITCH, AT(requires_gold),
     .help = "for an agent that gives no rewards: every row needs a gold"},
    {"tools", RY_SETTING_LIST, AT(tools), .most = MOST_TOOLS,
     .help = "for the built-in loop: python, or a tool server's name"},
    {"max_turns", RY_SETTING_COUNT, AT(max_turns), 1, MOST_TURNS,
     .help = "the most replies in an episode (100)"},
    {"max_episode_tokens", RY_SETTING_COUNT, AT(max_episode_tokens), 1, 16.0 * RY_MOST_TOKENS,
     .help = "the most tokens in all of an episode's replies"},
    {"keep_thinking", RY_SETTING_SWITCH, AT(keeps_thinking),
     .help = "show the model its earlier thinking, which a template may drop"},
    {"tool_format", RY_SETTING_TEXT, AT(tool_format),
     .help = "how the model writes tool calls (as its chat template does)"},
    {"agent_timeout", RY_SETTING_TIME, AT(agent_timeout), 0.01, DAY, .may_change = true,
     .help = "for an agent that is silent between its requests (10m)"},
    {"tool_timeout", RY_SETTING_TIME, AT(tool_timeout), 0.01, DAY,
     .help = "for one call in the built-in loop (30s)"},
    {"tool_output", RY_SETTING_COUNT, AT(tool_output), 64, 16 * 1024 * 1024,
     .help = "the most bytes of one result in the built-in loop (8192)"},
    {"columns", RY_SETTING_OBJECT, AT(columns), .most = RY_FIELD_COUNT, .may_change = true},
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

static bool check_mix(json_t *mix, struct ry_error *error)
{
    const char *source;
    json_t *weight;
    double sum = 0;

    json_object_foreach (mix, source, weight) {
        double value = json_number_value(weight);

        if (!json_is_number(weight) || (value != 0 && (value < 1e-9 || value > 1e9)))
            return ry_fail(error, "in `mix`, \"%.*s\" must be 0 or from 1e-9 to 1e9, not %s",
                           RY_STR_ARG(ry_str_clip(ry_str_of(source), RY_LONGEST_SHOWN)),
                           ry_show_setting(weight).text);
        sum += value;
    }
    return !mix || sum > 0 || ry_fail(error, "`mix` needs a weight above 0");
}

static bool check_steps(struct ry_rollout_settings *settings, struct ry_error *error)
{
    static const char *const keys[] = {"steps",      "over_sample", "first_step",
                                       "keep_steps", "mix",         "retire_after"};

    for (size_t i = 0; !settings->groups && i < RY_COUNT(keys); i++)
        if (json_object_get(settings->json, keys[i]))
            return ry_fail(error, "`%s` needs `groups`, the size of a step", keys[i]);
    if (settings->groups && !json_object_get(settings->json, "steps")) {
        settings->steps = settings->first_step + 1;
        if (json_object_set_new(settings->json, "steps", json_integer((json_int_t)settings->steps)))
            return ry_fail(error, "out of memory");
    }
    if (settings->steps < settings->first_step)
        return ry_fail(error,
                       "`steps` counts from step 0, so it must be at least `first_step`, %zu",
                       settings->first_step);
    if (settings->retire_after && settings->epochs == 1 && !settings->mix)
        return ry_fail(error, "`retire_after` needs prompts that come again; raise `epochs`");
    if (!settings->over_sample)
        settings->over_sample = settings->groups;
    if (settings->over_sample < settings->groups)
        return ry_fail(error,
                       "`over_sample` counts all the groups that a step starts with, so it must be "
                       "at least `groups`, %zu",
                       settings->groups);
    return true;
}

/* These are not in the table, so that a job without an agent does not show them. */
static void fill_episode_defaults(struct ry_rollout_settings *settings)
{
    settings->max_turns = settings->max_turns ? settings->max_turns : 100;
    settings->agent_timeout = settings->agent_timeout > 0 ? settings->agent_timeout : 600;
    settings->tool_timeout = settings->tool_timeout > 0 ? settings->tool_timeout : 30;
    settings->tool_output = settings->tool_output ? settings->tool_output : 8192;
}

static bool check_episodes(struct ry_rollout_settings *settings, struct ry_error *error)
{
    static const char *const agent_keys[] = {"max_turns",   "max_episode_tokens", "keep_thinking",
                                             "tool_format", "agent_timeout",      "require_gold"};
    static const char *const loop_keys[] = {"tool_timeout", "tool_output"};

    if (settings->has_agent && settings->tools)
        return ry_fail(error, "`tools` are for the built-in loop, and an `agent` brings its own");
    settings->has_agent |= settings->tools != NULL;
    for (size_t i = 0; !settings->has_agent && i < RY_COUNT(agent_keys); i++)
        if (json_object_get(settings->json, agent_keys[i]))
            return ry_fail(error, "`%s` needs `agent` or `tools`", agent_keys[i]);
    for (size_t i = 0; !settings->tools && i < RY_COUNT(loop_keys); i++)
        if (json_object_get(settings->json, loop_keys[i]))
            return ry_fail(error, "`%s` needs `tools`", loop_keys[i]);
    if (!settings->has_agent)
        return true;
    fill_episode_defaults(settings);
    if (settings->tools && json_object_get(settings->json, "agent_timeout"))
        return ry_fail(error, "`agent_timeout` is for an `agent`; `tools` have `tool_timeout`");
    if (settings->tool_format && !ry_call_format_named(settings->tool_format))
        return ry_fail(error, "`tool_format` must be one of %s, not %s", RY_CALL_FORMAT_NAMES,
                       ry_show_setting(json_object_get(settings->json, "tool_format")).text);
    if (settings->is_raw)
        return ry_fail(error, "an episode needs a chat template, which `raw` leaves out");
    if (json_object_get(settings->sampling.extra, "tools"))
        return ry_fail(error, "`extra` cannot set tools in an episode, which has its agent's");
    return !settings->overlong_buffer || settings->max_episode_tokens ||
           ry_fail(error, "in an episode, `overlong_buffer` needs `max_episode_tokens`");
}

static bool check_together(struct ry_rollout_settings *settings, struct ry_error *error)
{
    if (settings->overlong_buffer > ry_longest_sample(settings))
        return ry_fail(error, "`overlong_buffer` must be at most `%s`, %zu",
                       settings->has_agent ? "max_episode_tokens" : "max_tokens",
                       ry_longest_sample(settings));
    if (settings->drops_equal && settings->n == 1)
        return ry_fail(error, "`drop_equal` would drop every group of one sample; raise `n`");
    if (settings->is_raw && settings->system)
        return ry_fail(error, "`system` needs a chat template, which `raw` leaves out");
    if (settings->keeps_partial && settings->sampling.stop)
        return ry_fail(error, "`partial` cannot go with `stop`, as a sample may be cut inside a "
                              "stop text; pass stop_token_ids in `sampling`");
    /* These are the jobs that would otherwise lose their longest samples at every step. */
    if (!json_object_get(settings->json, "partial"))
        settings->keeps_partial = settings->over_sample > settings->groups ||
                                  (settings->groups && settings->max_staleness > 0);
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
        check_mix(settings->mix, error) && check_steps(settings, error) &&
        check_episodes(settings, error) && check_together(settings, error) &&
        name_engines(settings->engines, error))
        return true;
    ry_rollout_settings_free(settings);
    return false;
}

bool ry_rollout_settings_copy(const struct ry_rollout_settings *given,
                              struct ry_rollout_settings *copy, struct ry_error *error)
{
    /* Beside `stop` it may not be given, so there it stays a default. */
    return ry_rollout_settings_read(given->json, copy, error) &&
           ((copy->keeps_partial && copy->sampling.stop) ||
            json_object_set_new(copy->json, "partial", json_boolean(copy->keeps_partial)) == 0 ||
            ry_fail(error, "out of memory"));
}

static void take_over(json_t *json, const json_t *old, const char *key)
{
    json_object_del(json, key);
    json_object_set(json, key, json_object_get(old, key));
}

bool ry_rollout_settings_agree(const struct ry_rollout_settings *old,
                               const struct ry_rollout_settings *new, struct ry_error *error)
{
    /* Without steps, earlier prompts have had their epochs before later ones get any. */
    if (new->epochs < old->epochs || (new->epochs > old->epochs && !old->groups))
        return ry_fail(error, "`epochs` was %zu, and is now %zu", old->epochs, new->epochs);
    json_t *json = json_copy(new->json);

    take_over(json, old->json, "first_step");
    if (!json_object_get(json, "partial"))
        take_over(json, old->json, "partial");
    bool agrees = ry_setting_table_agree(&ry_rollout_setting_table, old->json, json, error);

    json_decref(json);
    return agrees;
}

bool ry_rollout_settings_adjust(struct ry_rollout_settings *settings,
                                const struct ry_rollout_settings *new)
{
    struct ry_error ignored;
    bool is_whole = true;

    settings->engines = settings->columns = NULL;
    settings->timeout = settings->patience = settings->agent_timeout = 0;
    settings->keep_steps = 0;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        const struct ry_job_setting *setting = &rows[i];

        if (!setting->may_change || (setting->offset == AT(steps) && new->steps <= settings->steps))
            continue;
        json_object_del(settings->json, setting->key);
        is_whole &= ry_job_setting_read(setting, new->json, settings->json, settings, &ignored);
    }
    if (settings->has_agent)
        fill_episode_defaults(settings);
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
