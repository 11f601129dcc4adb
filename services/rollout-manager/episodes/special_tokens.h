/* special_tokens.h: keeps a special token's text, such as <|im_end|> in a tool's output, from
 * becoming that token. Pure functions.
 *
 * Engines have no switch for this, and do not list their special tokens. So each <...> or [...] is
 * put to the engine's tokeniser once. One that is a single token is from then on written three
 * times where it occurs, which no template does; and in the rendering, that run of three ids is
 * replaced by the ids of its text, tokenised in two pieces. */
#ifndef RY_MANAGER_EPISODES_SPECIAL_TOKENS_H
#define RY_MANAGER_EPISODES_SPECIAL_TOKENS_H

#include "rollout-manager/chat/message.h"

/* What a job knows. Zero is empty. */
struct ry_special_tokens {
    struct ry_token_text *texts;
    size_t ordinary_count;
};

void ry_special_tokens_free(struct ry_special_tokens *tokens);

/* What one request has met. Zero is empty. */
struct ry_token_guard {
    struct ry_buffer specials; /* Of pointers to those that it has written three times. */
    struct ry_buffer unknown;  /* Of struct ry_str, in `arena`. */
    struct ry_arena arena;
    bool has_asked; /* What is still unknown is then ordinary, and was forgotten to save memory. */

    /* The inquiry: the unknown texts that are being asked about, and for a special one its ids. */
    size_t first;
    size_t count;
    enum { RY_ASKS_IF_SPECIAL, RY_ASKS_FIRST_PIECE, RY_ASKS_SECOND_PIECE } stage;
    struct ry_buffer run;
    struct ry_buffer pieces;
};

/* Appends a message's `json` to `out`. Any but a tool's may have marks of thinking and calls. */
void ry_token_guard_write(struct ry_token_guard *guard, const struct ry_special_tokens *tokens,
                          struct ry_str json, enum ry_chat_role role, struct ry_buffer *out);

/* Appends the JSON string to tokenise next. False once nothing is unknown: if something was, the
 * messages must be written again. */
bool ry_token_guard_ask(struct ry_token_guard *guard, const struct ry_special_tokens *tokens,
                        struct ry_buffer *out);
void ry_token_guard_learn(struct ry_token_guard *guard, struct ry_special_tokens *tokens,
                          struct ry_str ids);

/* Appends a rendering's `ids`, with the runs replaced. */
void ry_token_guard_restore(const struct ry_token_guard *guard, struct ry_str ids,
                            struct ry_buffer *out);

bool ry_token_guard_lacks_memory(const struct ry_token_guard *guard);
void ry_token_guard_free(struct ry_token_guard *guard);

#endif
