#include "clients/cli/cluster/rollout/agents/environment.h"

#include "common/base/take.h"
#include "common/config/setting.h"

#include <stdlib.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1,localhost,::1"
#define AT(member) offsetof(struct ry_agent_variables, member)

/* LiteLLM and LangChain read the names that end in API_BASE. */
static const struct {
    const char *name;
    size_t offset;
} episode_variables[] = {
    {"OPENAI_BASE_URL", AT(base_url)},    {"OPENAI_API_BASE", AT(base_url)},
    {"OPENAI_API_KEY", AT(api_key)},      {"ANTHROPIC_BASE_URL", AT(base_url)},
    {"ANTHROPIC_API_BASE", AT(base_url)}, {"ANTHROPIC_API_KEY", AT(api_key)},
    {"ROLLYARD_EPISODE", AT(episode)},    {"ROLLYARD_RESULT", AT(result_path)},
};

/* Programs differ in which of the two they prefer. */
static const char *const proxy_exceptions[] = {"no_proxy", "NO_PROXY"};

/* Such a variable is set for the agent, or else is Rollyard's own business. */
static bool is_reserved(struct ry_str name)
{
    for (size_t i = 0; i < RY_COUNT(episode_variables); i++)
        if (ry_str_is(name, episode_variables[i].name))
            return true;
    return ry_str_has_at(name, 0, "ROLLYARD_") || ry_str_equal_nocase(name, RY_STR("no_proxy"));
}

static bool is_secret(struct ry_str name)
{
    static const char *const words[] = {"KEY", "KEYS", "APIKEY", "TOKEN", "SECRET", "PASSWORD"};

    /* These name settings, and git does not run if one is missing. */
    if (ry_str_has_at(name, 0, "GIT_CONFIG_KEY_"))
        return false;
    while (name.size) {
        struct ry_str word = ry_take_until(&name, "_");

        for (size_t i = 0; i < RY_COUNT(words); i++)
            if (ry_str_equal_nocase(word, ry_str_of(words[i])))
                return true;
    }
    return false;
}

static bool is_inherited(const char *variable, const struct ry_argument_list *passed)
{
    struct ry_str name = {variable, strcspn(variable, "=")};

    for (size_t i = 0; i < passed->count; i++)
        if (ry_str_is(name, passed->items[i]))
            return true;
    return !is_reserved(name) && !is_secret(name);
}

bool ry_agent_environment_check(const struct ry_argument_list *names, struct ry_error *error)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];

        if (strchr(name, '='))
            return ry_fail(error, "--agent-env takes a variable's name, without a value");
        if (is_reserved(ry_str_of(name)))
            return ry_fail(error, "--agent-env cannot pass %s, which Rollyard sets or keeps", name);
        if (!getenv(name))
            return ry_fail(error, "--agent-env names %s, which is not set", name);
    }
    return true;
}

static const char *except_loopback(size_t which, struct ry_arena *arena)
{
    const char *name = proxy_exceptions[which];
    const char *hosts = ry_variable(name, arena);

    if (!hosts && !(hosts = ry_variable(proxy_exceptions[!which], arena)))
        return ry_arena_format(arena, "%s=" LOOPBACK, name);

    /* A star means every host only if it stands alone. */
    return ry_arena_format(arena, "%s=%s%s", name, hosts,
                           strcmp(hosts, "*") == 0 ? "" : "," LOOPBACK);
}

char **ry_agent_environment(const struct ry_agent_variables *own,
                            const struct ry_argument_list *passed, struct ry_arena *arena)
{
    size_t room = RY_COUNT(episode_variables) + RY_COUNT(proxy_exceptions) + 1;

    for (char **variable = environ; *variable; variable++)
        room++;
    const char **variables = ry_arena_array(arena, room, sizeof *variables);
    const char **next = variables;

    if (!variables)
        return NULL;
    for (char **variable = environ; *variable; variable++)
        if (is_inherited(*variable, passed))
            *next++ = *variable;
    for (size_t i = 0; i < RY_COUNT(episode_variables); i++)
        *next++ = ry_arena_format(
            arena, "%s=%s", episode_variables[i].name,
            *(const char *const *)((const char *)own + episode_variables[i].offset));
    for (size_t i = 0; i < RY_COUNT(proxy_exceptions); i++)
        *next++ = except_loopback(i, arena);
    *next = NULL;
    return arena->failed ? NULL : (char **)variables;
}
