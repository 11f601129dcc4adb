/* turn_request.h: an agent's request in progress, for turn_request.c and turn_prompt.c alone. */
#ifndef RY_MANAGER_EPISODES_TURN_REQUEST_H
#define RY_MANAGER_EPISODES_TURN_REQUEST_H

#include "rollout-manager/episodes/state.h"

struct ry_turn_request {
    struct ry_link link;  /* In its episode. */
    struct ry_link queue; /* Or in a probe's `waiting`. */
    struct ry_link calls; /* The first has `chat`. */
    const struct ry_chat_request *chat;
    struct ry_episode *episode;
    uint64_t number;

    const struct ry_probed_template *probed;
    struct ry_turn turn; /* As far as it is known. */
    struct ry_engine_query query;
    size_t granted_tokens; /* The most that its reply may have, while that is generated. */
    bool awaits_tokens;    /* The episode's other requests may use up max_episode_tokens. */

    /* turn_prompt.c's. */
    bool renders_stub;
    struct ry_splice splice;
    struct ry_buffer tail; /* A stub's ids from its stop token on, until they are checked. */
    struct ry_token_guard guard;
};

/* Once its template is probed. It ends in one of the next two. */
void ry_turn_prompt_begin(struct ry_episodes *episodes, struct ry_turn_request *request);

/* With the prompt in the query's ids. */
void ry_turn_request_generate(struct ry_episodes *episodes, struct ry_turn_request *request);

/* True if the query has failed. The request is then gone. */
bool ry_turn_request_refuse_for(struct ry_episodes *episodes, struct ry_turn_request *request,
                                const struct ry_engine_query *query);

#endif
