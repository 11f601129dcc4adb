/* flags.h: --agent and the flags that go with it. None of them is a setting of the job, so none is
 * stored or sent to a manager. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_AGENTS_FLAGS_H
#define RY_CLI_CLUSTER_ROLLOUT_AGENTS_FLAGS_H

#include "common/config/arguments.h"

#define RY_AGENT_FLAGS_HELP                                                                        \
    "  --agent COMMAND           run it for each episode, with OPENAI_BASE_URL and\n"              \
    "                            OPENAI_API_KEY set, and the row on its standard input\n"          \
    "  --agents N                the most agents that run at once (8 for each CPU)\n"              \
    "  --agent-env NAME...       let agents have this variable, although it names a secret\n"

enum { RY_AGENT_FLAG_COUNT = 3 };

struct ry_agent_flags {
    const char *command; /* NULL for none. */
    struct ry_argument_list passed_variables;
    const char *given_count;
    unsigned count;
};

/* Appends them to a table that ends with zeroes, and has the room. */
void ry_agent_flags_add(struct ry_agent_flags *given, struct ry_flag *flags);

/* After the flags were read: checks them, and sets `count`. */
bool ry_agent_flags_read(struct ry_agent_flags *given, struct ry_error *error);

#endif
