#include "clients/cli/cluster/rollout/agents/flags.h"

#include "clients/cli/cluster/rollout/agents/environment.h"
#include "clients/cli/cluster/rollout/agents/process.h"
#include "common/os/files.h"
#include "common/os/host.h"

enum {
    AGENTS_A_CPU = 8,
    MOST_AGENTS = 16000,                         /* Within the connections that a gateway takes. */
    FILES_AN_AGENT = RY_AGENT_PROCESS_FILES + 2, /* With its connection, and one to an engine. */
    OTHER_FILES = 256,
};

void ry_agent_flags_add(struct ry_agent_flags *given, struct ry_flag *flags)
{
    const struct ry_flag own[RY_AGENT_FLAG_COUNT] = {
        {"--agent", .value = &given->command},
        {"--agents", .value = &given->given_count},
        {"--agent-env", .list = &given->passed_variables},
    };

    while (flags->name)
        flags++;
    memcpy(flags, own, sizeof own);
}

static bool read_count(struct ry_agent_flags *given, struct ry_error *error)
{
    size_t files = ry_raise_file_limit();
    size_t room = ry_max(1, (files - ry_min(files, OTHER_FILES)) / FILES_AN_AGENT);

    given->count = (unsigned)ry_min(room, (size_t)AGENTS_A_CPU * ry_host_usable_cpus());
    return ry_read_count("--agents", given->given_count, 1, MOST_AGENTS, &given->count, error) &&
           (given->count <= room ||
            ry_fail(error, "--agents %u needs %u open files, and the limit is %zu; see ulimit -Hn",
                    given->count, given->count * FILES_AN_AGENT + OTHER_FILES, files));
}

bool ry_agent_flags_read(struct ry_agent_flags *given, struct ry_error *error)
{
    if (!given->command)
        return (!given->given_count && !given->passed_variables.count) ||
               ry_fail(error, "%s needs --agent COMMAND",
                       given->given_count ? "--agents" : "--agent-env");
    struct ry_str command = ry_str_trim(ry_str_of(given->command));

    if (!command.size || command.data[0] == '-')
        return ry_fail(error, "--agent takes a command, as in --agent 'python agent.py'");
    return read_count(given, error) && ry_agent_environment_check(&given->passed_variables, error);
}
