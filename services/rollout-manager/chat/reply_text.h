/* reply_text.h: the reasoning and the tool calls in what a model has written. Pure functions. */
#ifndef RY_MANAGER_CHAT_REPLY_TEXT_H
#define RY_MANAGER_CHAT_REPLY_TEXT_H

#include "rollout-manager/chat/request.h"

/* How one family of models writes its calls. Static. */
struct ry_call_format;

/* From a template's rendering of a whole conversation that has tools and a call of `name`. NULL if
 * it is none that can be read. */
const struct ry_call_format *ry_call_format_of(struct ry_str rendering, const char *name);

/* NULL for an unknown name. */
const struct ry_call_format *ry_call_format_named(const char *name);

/* For messages: "hermes, qwen-xml, ...". */
extern const char RY_CALL_FORMAT_NAMES[];

/* The tokens that calls are marked with, for an engine that prints only the special tokens that it
 * is asked for. Ends with NULL. */
extern const char *const ry_call_tokens[];

struct ry_reply_reading {
    const struct ry_call_format *format; /* NULL if nothing is a call. */
    bool splits_thinking;                /* Otherwise it stays in the text, but for Harmony's. */
    struct ry_str prompt_ending;         /* Decoded. It may have opened the thinking. */
    bool is_cut;                         /* By a limit, so nothing in it is a call. */
    uint64_t id_seed;                    /* From which the calls' ids come. */
};

/* Fills the assistant's `message` from decoded `text`, and borrows from that and from `arena`,
 * which tells if memory ran out. A malformed call stays text. Returns whether thinking was split
 * off, even if it was empty. */
bool ry_reply_text_read(struct ry_str text, const struct ry_reply_reading *reading,
                        const struct ry_chat_request *request, struct ry_arena *arena,
                        struct ry_chat_message *message);

#endif
