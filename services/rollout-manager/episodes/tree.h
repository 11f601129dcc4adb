/* tree.h: an episode's turns, as far as they stay in memory: what finds a request's place among
 * them. Their ids and messages are in the journal. Pure functions.
 *
 * A turn's messages are its `parent`'s, that one's reply, and some new ones. Its ids are the first
 * `shared` of its `base`'s, some inserted ones, and the sampled ones. So each adds only what is
 * new, and a rewritten history is a branch. */
#ifndef RY_MANAGER_EPISODES_TREE_H
#define RY_MANAGER_EPISODES_TREE_H

#include "rollout-manager/chat/request.h"

enum { RY_NO_TURN = -1 };

/* These numbers are stored. */
enum ry_delivery {
    RY_UNDELIVERED = 0, /* The agent had left. Unless it asks again, this is no turn. */
    RY_DELIVERED = 1,
    RY_PERHAPS_DELIVERED = 2, /* By an earlier run, which may have been killed just before. */
};

/* Of an id list. */
struct ry_id_extent {
    size_t tokens;
    size_t bytes;
};

/* Of a text that begins with so many bytes of another turn's. */
struct ry_text_place {
    int32_t base;
    size_t shared;
    size_t size;
};

struct ry_turn {
    int64_t row; /* In the journal. */
    int32_t parent;
    int32_t base;
    struct ry_id_extent shared;
    struct ry_id_extent whole; /* With the reply. */
    size_t reply_tokens;
    int64_t last_id;

    struct ry_text_place messages; /* With the reply. */
    size_t message_count;          /* Of its request. */
    uint64_t opening_hash;         /* Of its first message. */
    uint64_t request_hash;
    uint64_t reply_hash;
    uint64_t reasoning_hash;
    uint64_t call_hash; /* Of its first call's id; 0 if it has none. */

    enum ry_delivery delivery;
    bool is_cut;
    bool had_stop_texts;
    bool has_thinking; /* In its ids. */
};

/* Zero is empty. Turns are in the order of their ends. */
struct ry_turn_tree {
    struct ry_buffer turns;
};

static inline int32_t ry_turn_count(const struct ry_turn_tree *tree)
{
    return (int32_t)(tree->turns.size / sizeof(struct ry_turn));
}

/* Valid until one is added. */
static inline struct ry_turn *ry_turn_at(const struct ry_turn_tree *tree, int32_t index)
{
    return (struct ry_turn *)(void *)tree->turns.data + index;
}

static inline uint64_t ry_request_hash(const struct ry_chat_request *request)
{
    return request->messages[request->message_count - 1].hash;
}

static inline uint64_t ry_call_hash(const struct ry_chat_message *reply)
{
    return reply->call_count ? ry_hash_text(RY_HASH_SEED, reply->calls->id) | 1 : 0;
}

/* The turn whose reply is furthest into the request's history. Reasoning may have been left out of
 * that, but not changed. */
int32_t ry_tree_find_parent(const struct ry_turn_tree *tree, const struct ry_chat_request *request);

/* The turn that answers a request which is sent again. Unless that `is_marked` as a retry, only one
 * that the agent may not have got. */
int32_t ry_tree_find_repeat(const struct ry_turn_tree *tree, const struct ry_chat_request *request,
                            bool is_marked);

/* The turn with which one that is not yet in the tree may share more than with its parent, as when
 * an agent edits every reply: the latest, unless that is the parent. */
int32_t ry_tree_rival(const struct ry_turn_tree *tree, const struct ry_turn *turn);

/* The latest that the agent got, or may have. */
int32_t ry_tree_last_delivered(const struct ry_turn_tree *tree);

#endif
