/* call.h: what an agent or its launcher asks of a job's episodes, and the answer.
 *
 * The caller makes a call, fills it, and posts it with ry_rollouts_post. From then on it touches
 * nothing but `chat`, which it may read, until the call is answered. Safe from any thread. */
#ifndef RY_MANAGER_EPISODES_CALL_H
#define RY_MANAGER_EPISODES_CALL_H

#include "common/base/list.h"
#include "common/service/settings.h"
#include "rollout-manager/chat/request.h"

#include <pthread.h>

/* What agents are told to ask for, in a job that names no model. Any name does. */
#define RY_POLICY_MODEL "policy"

enum ry_episode_call_kind {
    RY_LEASE,  /* The answer is the lease's members, as JSON. */
    RY_TURN,   /* The answer is the reply, as ry_chat_message_write has it. */
    RY_FINISH, /* `body` is {}, or has "response" and "reward", or "error" and "retry". */
    RY_RENEW,  /* `body` is {"episodes": [ID...]}, and the answer {"ended": [ID...]}. */
};

enum ry_episode_outcome {
    RY_EPISODE_ANSWERED,
    RY_EPISODE_NONE_DUE,     /* For a lease, by its deadline. */
    RY_EPISODE_JOB_OVER,     /* For a lease: none will be due unless the job is resumed. */
    RY_EPISODE_NO_JOB,       /* These and all that follow have a `problem`. */
    RY_EPISODE_NO_AGENT,     /* The job has no episodes for this caller. */
    RY_EPISODE_GONE,         /* It is finished, void or no longer needed. */
    RY_EPISODE_INVALID,      /* The request's fault. */
    RY_EPISODE_OUT_OF_TURNS, /* These three are the policy's doing: finish it, to be scored. */
    RY_EPISODE_OUT_OF_TOKENS,
    RY_EPISODE_OUT_OF_CONTEXT,
    RY_EPISODE_ENGINE_FAILED,
    RY_EPISODE_TRY_AGAIN, /* With a new call. */
};

/* JOB.NUMBER, with 16 hexadecimal digits. */
struct ry_episode_id {
    char text[RY_LONGEST_NAME + 18];
};

struct ry_episode_call {
    enum ry_episode_call_kind kind;
    char job[RY_LONGEST_NAME + 1];
    uint64_t episode; /* Its number. A lease's answer sets it. */

    /* For a lease. */
    double deadline; /* By ry_now. */
    double ttl;      /* It is lost unless it is renewed so often; 0 for no need. */
    bool is_built_in;

    /* A turn without messages only tells the episode of a request that has failed with `problem`.
     * The job may make an abandoned one so. */
    struct ry_buffer body;
    struct ry_chat_request chat; /* A turn's, read from `body`. */
    bool is_retry;               /* The caller says that it has sent this turn or finish before. */

    /* Only the built-in loop uses these. */
    bool gives_way;        /* A finish: the episode begins anew, at no cost to its retries. */
    bool lacks_sessions;   /* A renewal: some of the episodes wait for a python session. */
    bool fails_job;        /* A renewal: the job cannot go on, for the `problem` that it brings. */
    bool is_between_steps; /* A renewal's answer. */

    enum ry_episode_outcome outcome;
    struct ry_error problem;
    struct ry_buffer answer;
    struct ry_turn_answer {
        uint64_t id;
        bool is_cut;
        size_t prompt_tokens;
        size_t reply_tokens;
    } turn;

    /* Optional, before the post. Whether the owner's client has gone. It must not wait. */
    bool (*has_left)(void *owner);

    /* The job's. */
    struct ry_link link;

    /* Private. */
    pthread_mutex_t lock;
    unsigned references;
    enum { RY_CALL_OPEN, RY_CALL_CLAIMED, RY_CALL_ANSWERED } state;
    bool is_abandoned;
    void (*wake)(void *owner);
    void *owner;
};

struct ry_episode_id ry_episode_id_of(const char *job, uint64_t number);

/* Sets the job and the number. False if `id` is not one. */
bool ry_episode_id_read(struct ry_str id, char job[RY_LONGEST_NAME + 1], uint64_t *number);

/* `wake` is called from any thread when it is answered, and must not wait. NULL when out of memory.
 */
struct ry_episode_call *ry_episode_call_new(enum ry_episode_call_kind kind,
                                            void (*wake)(void *owner), void *owner);

bool ry_episode_call_is_answered(struct ry_episode_call *call);

/* For a lease past its deadline, as a job between its steps answers none. False if an answer is on
 * its way. */
bool ry_episode_call_withdraw(struct ry_episode_call *call);

/* The caller's last use, answered or not. No wake follows it. Accepts NULL. */
void ry_episode_call_release(struct ry_episode_call *call);

/* The rest is for the job, which has a reference of its own from the post until it answers. */
void ry_episode_call_retain(struct ry_episode_call *call);
bool ry_episode_call_is_abandoned(struct ry_episode_call *call);

/* Neither abandoned nor left by its client, which takes a system call to tell. */
bool ry_episode_call_is_awaited(struct ry_episode_call *call);

/* The same; and if it is, the caller can no longer withdraw. */
bool ry_episode_call_claim(struct ry_episode_call *call);

/* Takes it out of its list, and gives it back with the `outcome` that it has. */
void ry_episode_call_answer(struct ry_episode_call *call);

/* Answers a renewal. `renew` says whether that episode of the call's job goes on. */
void ry_episode_call_renew(struct ry_episode_call *call,
                           bool (*renew)(void *owner, uint64_t number), void *owner);

/* ry_episode_call_answer, after setting the outcome and the problem. */
void ry_episode_call_refuse(struct ry_episode_call *call, enum ry_episode_outcome outcome,
                            const char *problem);

#endif
