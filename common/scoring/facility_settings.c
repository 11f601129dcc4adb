#include "common/scoring/facility_settings.h"

#include "common/base/values.h"

static bool read_workers(const char *text, void *value, struct ry_error *error)
{
    *(unsigned *)value = 0;
    return ry_str_equal_nocase(ry_str_of(text), RY_STR("auto")) ||
           ry_read_whole(text, 1, RY_MOST_LANE_WORKERS, value) ||
           ry_fail(error, "must be auto or a whole number from 1 to %d, not \"%s\"",
                   RY_MOST_LANE_WORKERS, text);
}

#define AT(member) offsetof(struct ry_facility_settings, member)

const struct ry_setting ry_facility_setting_table[RY_FACILITY_SETTING_COUNT] = {
    {"--allow-code", NULL, ry_setting_switch, AT(allows_code), NULL,
     "run responses' programs in a sandbox"},
    {"--code-workers", "N", read_workers, AT(code_workers), "auto",
     "programs at once; automatic is one to a CPU"},
    {"--code-max-time", "TIME", ry_setting_duration, AT(code_max_time), "60s",
     "the most CPU time that a request may ask for a run"},
    {"--code-max-memory", "SIZE", ry_setting_size, AT(code_max_memory), "4GiB",
     "likewise its memory"},
    {"--python", "PROGRAM", ry_setting_text, AT(python), "python3",
     "for programs and reward functions"},
    {"--rewards", "NAME=FILE:FUNC,...", ry_setting_text, AT(rewards), NULL,
     "Python reward functions, each a scorer called NAME"},
    {"--reward-workers", "N", read_workers, AT(reward_workers), "auto",
     "their calls at once; automatic is one to a CPU"},
    {"--reward-timeout", "TIME", ry_setting_duration, AT(reward_timeout), "30s",
     "for one call of a reward function, without waits for a CPU"},
    {"--judge-url", "URL", ry_setting_text, AT(judge_url), NULL,
     "an OpenAI-compatible server, for the scorer judge"},
    {"--judge-model", "NAME", ry_setting_text, AT(judge_model), NULL,
     "its model (the one that it lists)"},
    {"--judge-key", "KEY", ry_setting_secret, AT(judge_key), NULL,
     "its API key; prefer the variable to the flag"},
    {"--judge-template", "FILE", ry_setting_text, AT(judge_template), NULL,
     "what to ask it, in place of the usual question"},
    {"--judge-concurrency", "N", read_workers, AT(judge_concurrency), "16", "its calls at once"},
    {"--judge-timeout", "TIME", ry_setting_duration, AT(judge_timeout), "60s", "for one of them"},
};
