/* turns.h: the episodes that are in progress, in a job's journal. An episode's rows go in the
 * commit that stores its sample. As with every write, a failure shows at the next commit; so does
 * one to read. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_TURNS_H
#define RY_MANAGER_ROLLOUTS_STORE_TURNS_H

#include "rollout-manager/episodes/tree.h"
#include "rollout-manager/rollouts/store/journal.h"

/* Why the last request had no reply, or not a whole one. These numbers are stored. */
enum ry_episode_limit {
    RY_NO_LIMIT = 0,
    RY_TURN_LIMIT = 1,
    RY_TOKEN_LIMIT = 2,
    RY_CONTEXT_LIMIT = 3,
    RY_REPLY_LIMIT = 4,
    RY_EPISODE_FAULT = 5, /* Not the policy's doing. */
    RY_ENGINE_FAULT = 6,  /* Likewise, and it lasts until the same request is sent again. */
    RY_EPISODE_LIMITS,
};

static inline bool ry_is_fault(enum ry_episode_limit limit)
{
    return limit == RY_EPISODE_FAULT || limit == RY_ENGINE_FAULT;
}

struct ry_stored_episode {
    uint64_t group;
    uint64_t sample;
    uint64_t number; /* 0 while it is not leased. */
    uint64_t attempt;
    double ttl;
    enum ry_episode_limit limit;
    double heard_at; /* By ry_now: when its agent last got news. Only this process can use it. */
};

/* Each is JSON or an id list. */
enum ry_turn_text {
    RY_TURN_IDS,      /* The inserted and the sampled ones. */
    RY_TURN_REPLY,    /* A message. */
    RY_TURN_RECORD,   /* The engine's sample, as record.h has it. */
    RY_TURN_MESSAGES, /* What it adds to the inside of a list. */
    RY_TURN_TOOLS,    /* Only in a turn without a parent. */
    RY_TURN_TEXTS,
};

struct ry_turn_origin {
    struct ry_version_range versions;
    int64_t engine;
};

/* `ending` is the JSON with which it was finished, or empty. */
void ry_journal_put_episode(struct ry_journal *journal, const struct ry_stored_episode *episode,
                            struct ry_str ending);
void ry_journal_count_lost_attempt(struct ry_journal *journal);
void ry_journal_put_silence(struct ry_journal *journal, const struct ry_stored_episode *episode);
void ry_journal_forget_episode(struct ry_journal *journal, const struct ry_stored_episode *episode);

/* Sets the turn's `row`. */
void ry_journal_put_turn(struct ry_journal *journal, uint64_t episode, struct ry_turn *turn,
                         struct ry_turn_origin origin, const struct ry_str texts[RY_TURN_TEXTS]);
void ry_journal_deliver_turn(struct ry_journal *journal, const struct ry_turn *turn);
void ry_journal_forget_turns(struct ry_journal *journal, const struct ry_turn_tree *tree);

/* Appends that text. */
void ry_journal_read_turn(struct ry_journal *journal, const struct ry_turn *turn,
                          enum ry_turn_text text, struct ry_buffer *out);

/* Fills an empty `out` with all of a turn's RY_TURN_IDS or RY_TURN_MESSAGES, also those that it
 * shares. It leaves room for `extra` bytes more. */
void ry_journal_read_path(struct ry_journal *journal, const struct ry_turn_tree *tree,
                          int32_t index, enum ry_turn_text text, size_t extra,
                          struct ry_buffer *out);

/* What is given to these is borrowed for the call. */
struct ry_episode_visitor {
    void (*episode)(void *owner, const struct ry_stored_episode *episode, struct ry_str ending);
    void (*turn)(void *owner, uint64_t episode, const struct ry_turn *turn,
                 struct ry_turn_origin origin);
    void *owner;
};

/* Every episode, and then every turn, oldest first. */
void ry_journal_visit_episodes(struct ry_journal *journal, struct ry_episode_visitor visitor);

/* No run may be open for these two. The first is for episodes whose agents are gone through no
 * fault of their own. */
void ry_journal_forget_unfinished_episodes(struct ry_journal *journal);
void ry_journal_forget_episodes_after(struct ry_journal *journal, int64_t version);

#endif
