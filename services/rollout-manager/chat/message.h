/* message.h: one message of a conversation, in the one form that both of the gateway's APIs are
 * read into. A message borrows all of its texts, which are decoded. */
#ifndef RY_MANAGER_CHAT_MESSAGE_H
#define RY_MANAGER_CHAT_MESSAGE_H

#include "common/base/arena.h"
#include "common/base/buffer.h"

enum ry_chat_role { RY_ROLE_SYSTEM, RY_ROLE_USER, RY_ROLE_ASSISTANT, RY_ROLE_TOOL };

extern const char *const ry_chat_role_names[];

enum { RY_LONGEST_TOOL_NAME = 128, RY_MOST_MESSAGE_CALLS = 128 };

/* Letters, digits and any of _.:/- so that no name can hold a special token. */
bool ry_is_tool_name_character(char c);
bool ry_is_tool_name(struct ry_str name);

struct ry_tool_call {
    struct ry_str id;
    struct ry_str name;
    struct ry_str arguments; /* A JSON object. */
};

struct ry_chat_message {
    enum ry_chat_role role;
    struct ry_str text;

    /* The assistant's. */
    struct ry_str reasoning;
    const struct ry_tool_call *calls;
    size_t call_count;

    /* A tool's: the call that it answers. */
    struct ry_str call_id;
    struct ry_str call_name;

    /* In a request: of this message and all before it, by ry_chat_message_hash. */
    uint64_t hash;
};

/* Unlike zero, its texts have data. */
#define RY_EMPTY_CHAT_MESSAGE(its_role)                                                            \
    ((struct ry_chat_message){.role = (its_role),                                                  \
                              .text = RY_STR(""),                                                  \
                              .reasoning = RY_STR(""),                                             \
                              .call_id = RY_STR(""),                                               \
                              .call_name = RY_STR("")})

/* Chains what survives an agent's echo: the role, the text, and the calls' names and the values of
 * their arguments. Not ids or reasoning, be it between marks at the start of the assistant's text,
 * nor the space around that text. Hashes are
 * stored, so this must not change. */
uint64_t ry_chat_message_hash(uint64_t previous, const struct ry_chat_message *message);

/* Without the space around it. 0 only for none. It is stored too. */
uint64_t ry_chat_reasoning_hash(const struct ry_chat_message *message);

/* Appends it in OpenAI's form, with "reasoning_content", as SFT trainers take it. Only what JSON
 * requires is escaped, so a token's text can be searched for in the result. */
void ry_chat_message_write(struct ry_buffer *out, const struct ry_chat_message *message);

/* The same, and with "reasoning" too, as vLLM's /tokenize reads no other name. */
void ry_chat_message_write_for_engine(struct ry_buffer *out, const struct ry_chat_message *message);

/* Appends a call's members in OpenAI's form, to an object that the caller has opened. */
void ry_tool_call_put(struct ry_buffer *out, const struct ry_tool_call *call);

/* Reads a written message back. It borrows from `json` and `arena`. False if it is no such message.
 */
bool ry_chat_message_read(struct ry_str json, struct ry_arena *arena,
                          struct ry_chat_message *message);

#endif
