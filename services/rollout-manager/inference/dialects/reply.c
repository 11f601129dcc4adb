#include "rollout-manager/inference/dialects/reply.h"

static void refuse(struct ry_reply *reply, const char *problem)
{
    reply->outcome = RY_BROKEN;
    ry_fail(&reply->problem, "its reply is unusable: %s", problem);
}

/* Puts a token-exact piece's ids in order. Returns how many of this reply's earlier ones stay. */
static size_t settle_ids(struct ry_reply *reply, struct ry_reply_piece *piece)
{
    struct ry_generation *news = &piece->generation;
    size_t earlier = reply->generation->token_ids.count - reply->start.id_count;

    if (reply->dialect->mend_piece && reply->dialect->mend_piece(piece, reply->wants_logprobs))
        earlier = 0;
    if (piece->has_count && news->counted_tokens != earlier + news->token_ids.count)
        piece->problem = "it counts other tokens than it gives";
    if (earlier + news->token_ids.count > reply->max_tokens)
        piece->problem = "it has more tokens than were asked for";
    if (!earlier && news->text.size && !news->token_ids.count)
        piece->problem = "it has no token ids; for an old server, set the engine's kind to chat";
    return earlier;
}

static bool has_failed(struct ry_reply *reply, const struct ry_reply_piece *piece)
{
    const char *finish = piece->generation.finish_reason;
    unsigned status = piece->failure_status >= 400 && piece->failure_status < 600
                          ? (unsigned)piece->failure_status
                          : 0;

    if (piece->has_failed || status || strcmp(finish, "error") == 0) {
        status = status ? status : 500;
        ry_refusal_quote(&reply->problem, "it reported error", status, piece->message);
        reply->outcome = ry_refusal_outcome(status, piece->message.text);
    } else if (strcmp(finish, "abort") == 0) {
        ry_fail(&reply->problem, "it aborted the request");
        reply->outcome = RY_ABORTED;
    }
    return reply->outcome != RY_GENERATED;
}

/* Tokens that bring no text may be half a character or the end of the sequence, so a sample is not
 * continued from there. */
static void add_piece(struct ry_reply *reply, const struct ry_generation *news, size_t earlier)
{
    size_t known_text = earlier ? 0 : reply->safe.text_size - reply->start.text_size;
    bool is_safe = news->text.size > known_text && !*news->finish_reason &&
                   earlier + news->token_ids.count < reply->max_tokens;

    if (!earlier && reply->generation->token_ids.count > reply->start.id_count) {
        if (!is_safe && !*news->finish_reason)
            return;
        ry_generation_rewind(reply->generation, reply->safe = reply->start);
    }
    ry_generation_extend(reply->generation, news);
    if (is_safe)
        reply->safe = ry_generation_mark(reply->generation);
}

static void read_piece(struct ry_reply *reply, struct ry_str json)
{
    struct ry_reply_piece *piece = reply->scratch;
    const struct ry_generation *news = &piece->generation;
    bool is_exact = reply->dialect->is_token_exact;

    if (!ry_reply_piece_read(piece, reply->dialect->reply, json, reply->keeps_unknown_fields)) {
        refuse(reply, piece->problem);
        return;
    }
    if (has_failed(reply, piece) || *reply->generation->finish_reason)
        return;
    if (!piece->has_text && !news->reasoning.size) {
        if (!reply->has_events)
            refuse(reply, "it has no text");
        return;
    }
    size_t earlier = is_exact ? settle_ids(reply, piece) : 0;
    bool must_pair =
        is_exact ? reply->wants_logprobs : news->token_ids.count && news->logprobs.count;

    if (must_pair && news->logprobs.count != news->token_ids.count)
        piece->problem = "its token ids and logprobs differ in length";
    if (piece->problem) {
        refuse(reply, piece->problem);
        if (reply->dialect->has_gaps && reply->has_events)
            reply->outcome = RY_GAPPED;
        return;
    }
    if (reply->checks_weights &&
        !reply->checks_weights(reply, piece, earlier + news->token_ids.count)) {
        refuse(reply, "it comes from other weights than the engine was given");
        reply->safe = reply->start;
        return;
    }
    add_piece(reply, news, earlier);
}

size_t ry_reply_read_events(struct ry_reply *reply, struct ry_str bytes)
{
    size_t used = 0;
    size_t end;

    /* A server may ignore the wish for a stream. */
    if (!reply->has_events && ry_str_at(bytes, ry_str_skip(bytes, 0, ry_is_space)) == '{')
        return 0;
    while (!reply->outcome && (end = ry_str_find(bytes, used, "\n")) != RY_NOT_FOUND) {
        struct ry_str line = ry_str_trim(ry_str_slice(bytes, used, end));
        struct ry_str data = ry_str_trim(ry_str_from(line, strlen("data:")));

        used = end + 1;
        if (!ry_str_has_at(line, 0, "data:") || ry_str_is(data, "[DONE]"))
            continue;
        reply->has_events = true;
        read_piece(reply, data);
    }
    return used;
}

void ry_reply_finish(struct ry_reply *reply, struct ry_str rest)
{
    struct ry_generation *generation = reply->generation;

    if (!reply->outcome && !reply->has_events)
        read_piece(reply, rest);
    if (!reply->outcome && !*generation->finish_reason) {
        if (reply->dialect->is_token_exact)
            refuse(reply, "it ends before the sample does");
        else
            strcpy(generation->finish_reason, "unknown");
    }
    if (!reply->outcome && ry_generation_lacks_memory(generation))
        refuse(reply, "there is no memory for it");
}
