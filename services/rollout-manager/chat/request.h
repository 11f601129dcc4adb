/* request.h: what an agent asks of the gateway, through OpenAI's chat completions or Anthropic's
 * Messages. No sockets here. */
#ifndef RY_MANAGER_CHAT_REQUEST_H
#define RY_MANAGER_CHAT_REQUEST_H

#include "common/base/error.h"
#include "rollout-manager/chat/message.h"

enum ry_chat_api { RY_OPENAI_CHAT, RY_ANTHROPIC_MESSAGES };

enum {
    RY_MOST_CHAT_MESSAGES = 16384,
    RY_MOST_CHAT_TOOLS = 1024,
    RY_MOST_CHAT_STOPS = 16,
    RY_LONGEST_CHAT_STOP = 256,
    RY_LONGEST_CHAT_MODEL = 1024,
    RY_LONGEST_TEMPLATE_OPTIONS = 4096,
};

/* Zero is empty. It owns its arena, and borrows from that and from the body that was read. */
struct ry_chat_request {
    struct ry_arena arena;

    /* At least one, and the last is not the assistant's. Their hashes start from the tools and the
     * template's options. */
    const struct ry_chat_message *messages;
    size_t message_count;

    /* Strict JSON on one line, and empty for none. */
    struct ry_str tools;      /* A list, in OpenAI's form. */
    struct ry_str templating; /* Members for the chat template, each after a comma. */
    struct ry_str stop;       /* A list of texts. */

    struct ry_str model;
    enum ry_chat_api api;
    bool forbids_calls; /* The reply is text, whatever it looks like. */
    bool is_streamed;
    bool streams_usage;
};

/* Sampling settings are checked and left out, as the job's win. A key that is not understood is
 * refused. The free is due after a failure too. */
bool ry_chat_request_read(struct ry_chat_request *request, enum ry_chat_api api, struct ry_str body,
                          struct ry_error *error);
void ry_chat_request_free(struct ry_chat_request *request);

#endif
