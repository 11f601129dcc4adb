/* client.h: one user of a pool, such as a rollout job. It submits requests and takes them back
 * finished; the pool tokenises, routes, retries, and labels tokens with their weight versions.
 *
 * One thread uses a client at a time. Requests cross to the pool's thread in batches, at a flush
 * and at a poll. In between, a request and its prompt are the pool's, and must not be touched. */
#ifndef RY_MANAGER_INFERENCE_CLIENT_H
#define RY_MANAGER_INFERENCE_CLIENT_H

#include "rollout-manager/inference/pool.h"
#include "rollout-manager/inference/sample.h"
#include "rollout-manager/inference/variety.h"

#include <stdatomic.h>

struct ry_inference_client;
struct ry_engine;
struct ry_engine_call;

/* What may change while a client is open. */
struct ry_client_policy {
    json_t *engines; /* Their URLs, or NULL for all. The client keeps a reference. */
    const char *job; /* Borrowed. If set, it uses no engine whose weights are for another job. */
    size_t retries;
    double timeout;  /* For a silent request; 0 to judge by the engines' speed. */
    double patience; /* For an engine that will take the requests. */
    double patience_if_never_reached;
};

/* All of it is borrowed until the close. */
struct ry_client_config {
    const char *model; /* NULL for the engines' own. */
    const struct ry_sampling *sampling;
    size_t max_tokens;
    uint64_t seed;
    bool keeps_partial;      /* An interrupted sample is continued from its tokens. */
    double max_staleness;    /* As for ry_is_stale. */
    size_t refusals_to_fail; /* If so many come before any sample does. 0 for no limit. */

    /* [{"url", "model"}] of the engines that made earlier samples of the same work. It is copied.
     */
    json_t *earlier_engines;
    bool may_change_model; /* From theirs, as in training, where the name may follow the weights. */

    struct ry_client_policy policy;
    void (*wake)(void *owner); /* When a poll has news. It must not wait. */
    void *owner;
};

/* What requests share: it is tokenised once, and stays on one engine for the prefix cache. The
 * owner zeroes it, and sets the members before `has_begun`. The texts are borrowed JSON. */
struct ry_shared_prompt {
    /* All but the first need a token-exact engine, and have one request, with which they are
     * released. The owner then frees `ending`. */
    enum ry_prompt_use {
        RY_FOR_SAMPLES,
        RY_FOR_TURN, /* Of an episode. It has its `token_ids` and `token_count`. */
        RY_FOR_IDS,  /* Nothing is generated: the request ends once `token_ids` are there. */
        RY_FOR_TEXT, /* Likewise with the text of all `token_ids`, in `ending`. */
    } use;
    struct ry_str content;  /* A text, or a list of messages or of token ids. */
    struct ry_str messages; /* Empty for a prompt that is not a chat. */
    struct ry_str tools;
    struct ry_str templating; /* As in a struct ry_engine_request. */
    const char *home_url;     /* The engine that has a turn's history in its cache, or NULL. */
    bool has_media;
    struct ry_buffer *token_ids; /* The inside of a list. The pool fills it, if it is empty. */

    atomic_bool has_begun; /* An engine has been sent one of its requests. */

    /* The pool's. */
    struct ry_link link;
    struct ry_link queue;
    struct ry_link waiting;
    struct ry_buffer templated;
    struct ry_buffer ending;
    bool lacks_ending;
    size_t token_count;
    struct ry_first_sample first;
    const struct ry_engine *home;
    struct ry_engine_call *call;
    const struct ry_engine *failed_at;
    unsigned failures;
    double rests_until;
    double awaits_home_until;
};

/* The owner sets the first four members, and frees the sample. */
struct ry_inference_request {
    struct ry_shared_prompt *prompt;
    uint64_t ordinal;        /* From which its seed comes. */
    struct ry_sample sample; /* Empty, or to be continued. Its names last until the close. */
    struct ry_turn_sampling {
        uint64_t number;    /* Gives each turn of an episode another seed. */
        size_t max_tokens;  /* 0 for the client's. */
        struct ry_str stop; /* A JSON list; empty for the client's. */
    } turn;

    enum ry_request_outcome {
        RY_REQUEST_GENERATED,
        RY_REQUEST_FAILED, /* For good, and `problem` says why. */
        RY_REQUEST_STALE,  /* The weights have changed too much. The sample is empty again. */
    } outcome;
    char *problem;       /* The owner's to free. NULL if memory ran out. */
    bool is_refused;     /* It has failed, and not because its prompt is too long. */
    bool is_rejected;    /* It has failed, as the engine will never take it. */
    bool has_prompt_ids; /* They will not change again, and may be read. */

    /* The pool's. */
    struct ry_link link;
    struct ry_link queue;
    enum { RY_REQUEST_AWAY, RY_REQUEST_WAITING, RY_REQUEST_CALLED, RY_REQUEST_RESTING } state;
    struct ry_engine_call *call;
    const struct ry_engine *avoid;
    size_t bytes;
    unsigned failures;
    unsigned rests;
    bool avoids_stream;
    size_t room;         /* For all its tokens, as a refusal has told; 0 if none has. */
    bool takes_the_rest; /* Of the context, which is less than `max_tokens`. */
    double rests_until;
};

struct ry_client_report {
    bool is_held;      /* Prompts are tokenised, but no sample is begun. */
    size_t bytes;      /* Of finished samples that the owner will soon let go of. */
    bool lacks_memory; /* The owner is submitting less than it could, for that reason. */
};

struct ry_client_view {
    int64_t version;        /* The newest among its engines. */
    int64_t lowest_version; /* That it has had since the last poll. */
    size_t waiting;
    size_t in_flight;
    size_t free_slots;
    uint64_t tokens; /* Generated since the start, whatever became of them. */

    bool has_failed;          /* Nothing more will be generated. */
    struct ry_error obstacle; /* Why it has failed, or what holds it back; empty for nothing. */
};

/* It starts held. NULL on failure. */
struct ry_inference_client *ry_client_open(struct ry_engine_pool *pool,
                                           const struct ry_client_config *config,
                                           struct ry_error *error);
void ry_client_set_policy(struct ry_inference_client *client, struct ry_client_policy policy);

/* The request is queued for the next flush. */
void ry_client_submit(struct ry_inference_client *client, struct ry_inference_request *request);
void ry_client_flush(struct ry_inference_client *client, struct ry_client_report report);

/* Fetches the requests that have finished, for ry_client_take to give out. None of them is stale
 * under the view's version. */
void ry_client_poll(struct ry_inference_client *client, struct ry_client_view *view);

/* NULL after the last. */
struct ry_inference_request *ry_client_take(struct ry_inference_client *client);

/* Takes back a submitted request, wherever it is, with what can be kept of its sample. The client
 * is held until the next flush, so that the slot does not go to the next one to be cancelled. */
void ry_client_cancel(struct ry_inference_client *client, struct ry_inference_request *request);

/* Once none of its requests is submitted. Harmless for one that was never used. */
void ry_client_release_prompt(struct ry_inference_client *client, struct ry_shared_prompt *prompt);

/* After every prompt is released. No wake follows it. Accepts NULL. */
void ry_client_close(struct ry_inference_client *client);

#endif
