#include "common/scoring/facility_settings.h"

#include "common/base/values.h"

static bool read_count(const char *text, unsigned most, unsigned *value, struct ry_error *error)
{
    *value = 0;
    return ry_str_equal_nocase(ry_str_of(text), RY_STR("auto")) ||
           ry_read_whole(text, 1, most, value) ||
           ry_fail(error, "must be auto or a whole number from 1 to %u, not \"%s\"", most, text);
}

static bool read_workers(const char *text, void *value, struct ry_error *error)
{
    return read_count(text, RY_MOST_LANE_WORKERS, value, error);
}

static bool read_sessions(const char *text, void *value, struct ry_error *error)
{
    return read_count(text, RY_MOST_SESSIONS, value, error);
}

#define AT(member) offsetof(struct ry_facility_settings, member)

const struct ry_setting ry_facility_setting_table[RY_FACILITY_SETTING_COUNT + 1] = {
    {"--allow-code", NULL, ry_setting_switch, AT(allows_code), NULL,
     "run responses' programs in a sandbox"},
    {"--code-workers", "N", read_workers, AT(code_workers), "auto",
     "programs that run at once; auto is one per CPU"},
    {"--code-max-time", "TIME", ry_setting_duration, AT(code_max_time), "60s",
     "the largest time_limit that a request may set"},
    {"--code-max-memory", "SIZE", ry_setting_size, AT(code_max_memory), "4GiB",
     "the largest memory_limit that a request may set"},
    {"--max-sessions", "N", read_sessions, AT(max_sessions), "auto",
     "open sessions of the python tool; auto suits memory"},
    {"--session-memory", "SIZE", ry_setting_size, AT(session_memory), "1GiB",
     "memory limit of one session of the python tool"},
    {"--python", "PROGRAM", ry_setting_text, AT(python), "python3",
     "the Python for programs and reward functions"},
    {"--rewards", "NAME=FILE:FUNC,...", ry_setting_text, AT(rewards), NULL,
     "Python reward functions, each a scorer called NAME"},
    {"--reward-workers", "N", read_workers, AT(reward_workers), "auto",
     "reward function calls at once; auto is one per CPU"},
    {"--reward-timeout", "TIME", ry_setting_duration, AT(reward_timeout), "30s",
     "time limit per reward function call, less CPU waits"},
    {"--judge-url", "URL", ry_setting_text, AT(judge_url), NULL,
     "the OpenAI-compatible server of the judge model"},
    {"--judge-model", "NAME", ry_setting_text, AT(judge_model), NULL,
     "the judge model (default: the one its server lists)"},
    {"--judge-key", "KEY", ry_setting_secret, AT(judge_key), NULL,
     "the judge's API key; prefer ROLLYARD_JUDGE_KEY"},
    {"--judge-template", "FILE", ry_setting_text, AT(judge_template), NULL,
     "the judge's prompt, in place of the built-in one"},
    {"--judge-concurrency", "N", read_workers, AT(judge_concurrency), "16",
     "requests to the judge at once"},
    {"--judge-timeout", "TIME", ry_setting_duration, AT(judge_timeout), "60s",
     "time limit per request to the judge"},
    {0},
};
