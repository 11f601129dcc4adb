/* template.h: what a chat template does with a history, as learnt from an engine's renderings of a
 * few made-up conversations, and so whether new messages can be spliced after sampled ids.
 *
 * To splice, the engine renders a stub: a user's message, a stand-in for the last reply, and the
 * new messages. What follows the stand-in's stop token is appended to the sampled ids. Pure
 * functions, on id lists. */
#ifndef RY_MANAGER_EPISODES_TEMPLATE_H
#define RY_MANAGER_EPISODES_TEMPLATE_H

#include "rollout-manager/chat/message.h"

#define RY_PROBE_TOOL "look_up"

/* The renderings of a probe. Only the first is sure to be needed, and the others may be refused. */
enum ry_probe {
    RY_PROBE_FIRST,
    RY_PROBE_WITHOUT_TOOLS,
    RY_PROBE_CALL,
    RY_PROBE_COUNT = 25,
};

struct ry_template_shape {
    bool has_tools;
    bool has_system;
};

/* For one kind of reply: with calls and then their results, or plain and then a user's message. */
struct ry_splice_rule {
    /* From the stand-in's text up to the next message's. Empty if it cannot be spliced. */
    struct ry_buffer bridge;
    size_t text_size; /* Of that text's ids. */

    /* Whether the template leaves earlier prompts and replies as they were, if those have no
     * thinking, and if they have. */
    bool only_grows;
    bool keeps_thinking;

    /* The first, of a reply to a tool's result. Gemma 4's changes only the prompt after a user. */
    bool grows_after_result;
};

/* Zero may be freed. */
struct ry_template {
    bool drops_tools;
    bool knows_thinking;
    struct ry_splice_rule after_calls;
    struct ry_splice_rule after_text;
    bool splices_parallel_calls;
    bool splices_user_after_results;
    struct ry_buffer
        headers[2]; /* The ids that end a prompt, after a user's message and a result. */
};

/* Appends a list of messages, and sets the JSON of its tools, which is static and empty for none.
 * False if the shape has no use for this rendering. */
bool ry_probe_write(struct ry_buffer *out, size_t index, struct ry_template_shape shape,
                    struct ry_str *tools);

/* A rendering is empty if it was refused or not made. False when out of memory. */
bool ry_template_learn(struct ry_template *template, struct ry_template_shape shape,
                       const struct ry_str renderings[RY_PROBE_COUNT]);
void ry_template_free(struct ry_template *template);

/* Whether `later` goes on from `prompt`, but for the last token, which may merge with the next. */
bool ry_prompt_grows(struct ry_str prompt, struct ry_str later);

/* What is known of the reply that new messages follow. */
struct ry_reply_end {
    struct ry_str last_id;
    bool follows_result; /* Its prompt ended with one. */
    bool has_stopped;    /* Not for a limit. */
    bool may_be_text;    /* A stop text may have ended it, and so no stop token. */
    bool has_thinking;   /* It, or an earlier reply in the same ids. */
    bool keeps_thinking; /* The job does, whatever the template would. */
};

struct ry_splice {
    struct ry_str anchor;  /* The stub's ids up to its stop token. They borrow from the template. */
    bool lacks_stop_token; /* The reply does, and gets the template's. */
    bool is_probed;        /* Otherwise the whole rendering must confirm it. */
};

/* `messages` are the reply and then at least one more. False if they must be rendered whole. */
bool ry_splice_plan(const struct ry_template *template, const struct ry_chat_message *messages,
                    size_t count, const struct ry_reply_end *end, struct ry_splice *splice);

/* Appends the open list of a stub's first two messages. */
void ry_stub_write(struct ry_buffer *out, const struct ry_chat_message *reply);

/* A stub's rendering from its stop token on. Empty if it is not as in the probe. */
struct ry_str ry_splice_cut(struct ry_splice splice, struct ry_str rendering);

#endif
