/* state.h: the inside of a run's episodes, for this folder alone. */
#ifndef RY_MANAGER_EPISODES_STATE_H
#define RY_MANAGER_EPISODES_STATE_H

#include "common/base/hash_table.h"
#include "rollout-manager/chat/reply_text.h"
#include "rollout-manager/episodes/episodes.h"
#include "rollout-manager/episodes/special_tokens.h"
#include "rollout-manager/episodes/template.h"
#include "rollout-manager/rollouts/store/query.h"
#include "rollout-manager/rollouts/store/turns.h"

#define RY_EPISODE_IS_OVER "the episode is over: it was finished, timed out, or is no longer needed"

struct ry_episode {
    struct ry_stored_episode stored; /* Its first two members are its key in `by_sample`. */
    enum { RY_EPISODE_DUE, RY_EPISODE_LEASED, RY_EPISODE_FINISHED, RY_EPISODE_STALE } state;
    void *owner;         /* NULL until the run has taken up its group. */
    struct ry_link link; /* In the list of its state, if any. */
    UT_hash_handle hh;   /* While it is leased. */
    UT_hash_handle by_sample;

    struct ry_turn_tree tree;
    struct ry_link requests; /* Of struct ry_turn_request. */
    uint64_t begun_turns;
    size_t reply_tokens;
    struct ry_turn_origin origin; /* Of all its turns' versions, and the last one's engine. */
    char *fault;                  /* NULL unless this run has seen one. */
    uint64_t failed_hash;         /* Of the request that the engine failed; 0 if several. */
    struct ry_buffer ending;
    bool lacks_answer; /* Its agent has got none since its last request. */
    bool was_refused;
    double renewed_at;
};

struct ry_episodes {
    struct ry_episodes_config config;
    const struct ry_rollout_settings *settings;
    struct ry_journal *journal;
    int64_t version;

    struct ry_episode *by_sample; /* All of them. */
    struct ry_episode *by_number;
    struct ry_link due;
    struct ry_link leased;
    struct ry_link ended;
    double expired_at;

    struct ry_link leases;  /* These two have calls. */
    struct ry_link answers; /* They wait for a commit. */
    struct ry_link queue;   /* Of turn requests that are not begun. */
    struct ry_link probes;
    size_t submitted; /* Queries, since the client's view was taken. */

    struct ry_special_tokens special_tokens;
    struct ry_buffer text; /* These two are scratch. */
    struct ry_arena arena;
    struct ry_episodes_view view;
    struct ry_error failure;
};

/* episodes.c */

void ry_episode_save(struct ry_episodes *episodes, const struct ry_episode *episode);

/* `call` is answered after the next commit. */
void ry_episodes_answer(struct ry_episodes *episodes, struct ry_episode_call *call);

/* The episode is stale after this, if the turn has made it so. */
void ry_episode_add_turn(struct ry_episodes *episodes, struct ry_episode *episode,
                         const struct ry_turn *turn, struct ry_turn_origin origin);

/* The URL and the model of the journal's engine with that number, or NULL. */
const char *ry_episodes_engine(const struct ry_episodes *episodes, int64_t number, const char *key);

/* ending.c: the body of a finish. */

struct ry_episode_ending {
    struct ry_json_value response; /* These two borrow, and are null where absent. */
    struct ry_json_value error;
    double reward; /* NaN where absent. */
    bool retries;
};

bool ry_ending_read(struct ry_str body, struct ry_episode_ending *ending, struct ry_error *error);

/* As a sample and a refusal have it. NULL for none, and for a fault. */
const char *ry_limit_name(enum ry_episode_limit limit);

/* query.c: one request to the engines. */

/* Zero is idle. The owner fills `body` or `ids`, and any tools and options in `prompt`. */
struct ry_engine_query {
    struct ry_inference_request request;
    struct ry_shared_prompt prompt;
    struct ry_buffer body; /* JSON: messages, or a text. */
    struct ry_buffer ids;  /* An id list, before it is submitted and after it has ended. */
    bool is_submitted;
    void (*done)(struct ry_episodes *episodes, struct ry_engine_query *query);
    void *owner;
};

void ry_query_submit(struct ry_episodes *episodes, struct ry_engine_query *query,
                     enum ry_prompt_use use);

/* Cancels it, and leaves it zero but for `done` and `owner`. */
void ry_query_clear(struct ry_episodes *episodes, struct ry_engine_query *query);

/* NULL if it has succeeded. */
const char *ry_query_problem(const struct ry_engine_query *query);

/* probe.c: a template, for one shape of request. */

struct ry_probed_template {
    struct ry_link link;
    struct ry_template_shape shape;
    struct ry_buffer templating;
    struct ry_link waiting; /* Turn requests, which go back to the queue when it is done. */

    enum { RY_TEMPLATE_RENDERS, RY_TEMPLATE_READS, RY_TEMPLATE_KNOWN } state;
    struct ry_template template;
    const struct ry_call_format *format;
    struct ry_buffer endings[2]; /* The text of its headers, as JSON. */

    struct ry_engine_query *queries; /* NULL once it is known. */
    size_t unanswered;
};

/* It begins the probe, if need be. NULL on failure. */
struct ry_probed_template *ry_probe_template(struct ry_episodes *episodes,
                                             const struct ry_chat_request *request,
                                             struct ry_error *error);
void ry_probes_free(struct ry_episodes *episodes);

/* turn_request.c: from an agent's request to its stored turn. */

void ry_turn_request_take(struct ry_episodes *episodes, struct ry_episode *episode,
                          struct ry_episode_call *call);

/* Begins the first in the queue. */
void ry_turn_request_begin_next(struct ry_episodes *episodes);

/* For those in a probe's `waiting`, after its first rendering has failed. */
void ry_turn_requests_fail(struct ry_episodes *episodes, struct ry_link *waiting,
                           const struct ry_engine_query *query);

/* All of an episode's. Their calls are appended to `calls`. */
void ry_turn_requests_cancel(struct ry_episodes *episodes, struct ry_episode *episode,
                             struct ry_link *calls);

#endif
