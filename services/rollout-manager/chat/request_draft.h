/* request_draft.h: a request while it is read, and the steps that the readers of both APIs share.
 * Private to this folder. */
#ifndef RY_MANAGER_CHAT_REQUEST_DRAFT_H
#define RY_MANAGER_CHAT_REQUEST_DRAFT_H

#include "rollout-manager/chat/fields.h"
#include "rollout-manager/chat/request.h"

#define RY_NO_CONSTRAINED_OUTPUT "a constrained reply would not be the policy's own"
#define RY_NO_SERVER_TOOLS "the gateway takes only functions that the agent describes and runs"

struct ry_request_draft {
    struct ry_field_reader reader;
    struct ry_chat_request *request;

    struct ry_chat_message *messages;
    size_t message_count;
    const struct ry_tool_call *open_calls; /* Of the last reply, which tools' messages answer. */
    size_t open_call_count;

    struct ry_buffer tools;
    size_t tool_count;
    uint64_t hash; /* Of the tools and the template's options. */
};

/* One for each API. */
bool ry_openai_request_read(struct ry_request_draft *draft, const struct ry_chat_field *body);
bool ry_anthropic_request_read(struct ry_request_draft *draft, const struct ry_chat_field *body);

/* The parts of a text, which are copied only if there are several. Zero is empty. */
struct ry_text_parts {
    struct ry_str first;
    struct ry_buffer joined;
};

void ry_text_parts_add(struct ry_text_parts *parts, struct ry_str part, const char *separator);

/* Frees the parts, so it is due after a failure too. */
struct ry_str ry_text_parts_take(struct ry_text_parts *parts, struct ry_arena *arena);

/* What stands between the parts of a message's text. */
const char *ry_part_separator(enum ry_chat_role role);

/* `arguments` is an object, a string that holds one, or null. */
bool ry_draft_call(struct ry_field_reader *reader, struct ry_chat_message *message,
                   const struct ry_chat_field *id, const struct ry_chat_field *name,
                   const struct ry_chat_field *arguments);

/* Names a tool's message after the call that it answers. `place` is for a refusal. */
bool ry_draft_message(struct ry_request_draft *draft, const struct ry_chat_field *place,
                      struct ry_chat_message message);

bool ry_draft_tool(struct ry_request_draft *draft, const struct ry_chat_field *name,
                   const struct ry_chat_field *description, const struct ry_chat_field *schema);

bool ry_draft_model(struct ry_request_draft *draft, const struct ry_chat_field *model);

/* A text or a list of texts. */
bool ry_draft_stops(struct ry_request_draft *draft, const struct ry_chat_field *stops);

/* `options` is chat_template_kwargs. `effort` may be NULL. */
bool ry_draft_templating(struct ry_request_draft *draft, const struct ry_chat_field *options,
                         const struct ry_chat_field *effort);

#endif
