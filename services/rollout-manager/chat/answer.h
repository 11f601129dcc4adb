/* answer.h: a finished turn, or a refusal, as the request's API has it. No sockets here. */
#ifndef RY_MANAGER_CHAT_ANSWER_H
#define RY_MANAGER_CHAT_ANSWER_H

#include "rollout-manager/chat/request.h"

struct ry_chat_answer {
    uint64_t id;
    struct ry_chat_message message;
    bool is_cut;
    size_t prompt_tokens;
    size_t reply_tokens;
};

/* Appends the body: one JSON object, or all the events of a stream. */
void ry_chat_answer_write(struct ry_buffer *out, const struct ry_chat_request *request,
                          const struct ry_chat_answer *answer);

/* Appends what keeps a stream alive before its answer. */
void ry_chat_keep_alive_write(struct ry_buffer *out, enum ry_chat_api api);

/* `code` is for OpenAI's member of that name. Once a stream has begun it is written `as_event`. */
void ry_chat_refusal_write(struct ry_buffer *out, enum ry_chat_api api, unsigned status,
                           const char *code, const char *message, bool as_event);

/* Appends the list of that one model, with the members that either API's clients read. */
void ry_chat_models_write(struct ry_buffer *out, const char *model);

#endif
