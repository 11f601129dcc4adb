/* The ids of a request's prompt.
 *
 * First the engine is asked about any texts that may be special tokens. If the request goes on from
 * a turn, it renders a stub, whose end is spliced after that turn's ids. Where the probe does not
 * vouch for that, it also renders the whole request, and the splice is made only if both end alike.
 * Otherwise the whole rendering is the prompt. */

#include "common/json/json_write.h"
#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/episodes/turn_request.h"

#include <inttypes.h>
#include <stdio.h>

/* So that a reply's ids seldom move the prompt's. */
enum { ROOM_FOR_REPLY = 4096 };

static void render(struct ry_episodes *episodes, struct ry_turn_request *request);

static const struct ry_turn *parent_of(const struct ry_turn_request *request)
{
    return ry_turn_at(&request->episode->tree, request->turn.parent);
}

/* Whether a message from `first` on has thinking that no user's message follows. */
static bool shows_thinking(const struct ry_chat_request *chat, size_t first)
{
    for (size_t i = chat->message_count; i-- > first && chat->messages[i].role != RY_ROLE_USER;)
        if (chat->messages[i].reasoning.size)
            return true;
    return false;
}

/* `ids` start with all of that turn's. */
static struct ry_str prompt_of(const struct ry_turn *turn, struct ry_str ids)
{
    ids = ry_str_slice(ids, 0, turn->whole.bytes);
    return ry_str_slice(ids, 0, ids.size - ry_ids_last(ids, turn->reply_tokens).size);
}

/* Some templates choose the assistant's header by what a message says, which no probe can tell. */
static bool has_probed_header(const struct ry_turn_request *request, struct ry_str earlier)
{
    const struct ry_turn *parent = parent_of(request);
    bool is_after_result = request->chat->messages[parent->message_count - 1].role == RY_ROLE_TOOL;
    struct ry_str header = ry_buffer_text(&request->probed->template.headers[is_after_result]);

    /* Its first token may merge with the message's last. */
    header = ry_str_from(header, ry_ids_skip(header, 1));
    return ry_ids_shared_end(prompt_of(parent, earlier), header) == header.size;
}

/* It must also begin as the sequence does, as a template may move a new message to the top. */
static bool confirms_splice(const struct ry_turn_request *request, struct ry_str earlier,
                            struct ry_str whole)
{
    const struct ry_turn_tree *tree = &request->episode->tree;
    const struct ry_turn *first = parent_of(request);
    struct ry_buffer restored = {0};

    while (first->base != RY_NO_TURN &&
           first->shared.tokens == ry_turn_at(tree, first->base)->whole.tokens)
        first = ry_turn_at(tree, first->base);
    ry_token_guard_restore(&request->guard, whole, &restored);
    bool is_confirmed =
        ry_ids_shared_end(whole, ry_buffer_text(&request->tail)) == request->tail.size &&
        ry_prompt_grows(prompt_of(first, earlier), ry_buffer_text(&restored));

    ry_buffer_free(&restored);
    return is_confirmed;
}

/* `ids` has the parent's. */
static void splice(struct ry_turn_request *request, struct ry_str tail, struct ry_buffer *ids)
{
    const struct ry_turn *parent = parent_of(request);
    struct ry_turn *turn = &request->turn;

    turn->base = turn->parent;
    turn->shared = parent->whole;
    turn->has_thinking =
        parent->has_thinking || shows_thinking(request->chat, parent->message_count + 1);
    ry_token_guard_restore(
        &request->guard,
        ry_str_from(tail, request->splice.lacks_stop_token ? 0 : ry_ids_skip(tail, 1)), ids);
}

/* Makes that turn its base, if it shares more with that than with the one that it has. If that is
 * all of the turn's ids, the two are one sequence. */
static void share_with(struct ry_episodes *episodes, struct ry_turn_request *request, int32_t index,
                       struct ry_buffer *ids)
{
    struct ry_turn *turn = &request->turn;
    struct ry_buffer earlier = {0};

    if (index == RY_NO_TURN)
        return;
    ry_journal_read_path(episodes->journal, &request->episode->tree, index, RY_TURN_IDS, 0,
                         &earlier);
    struct ry_str shared = ry_str_slice(
        ry_buffer_text(ids), 0, ry_ids_shared_start(ry_buffer_text(&earlier), ry_buffer_text(ids)));

    if (shared.size > turn->shared.bytes) {
        turn->base = index;
        turn->shared = (struct ry_id_extent){ry_ids_count(shared), shared.size};
    }
    ids->failed |= earlier.failed;
    ry_buffer_free(&earlier);
}

static void merge(struct ry_episodes *episodes, struct ry_turn_request *request,
                  struct ry_str rendering, struct ry_buffer *ids)
{
    request->turn.base = RY_NO_TURN;
    request->turn.has_thinking = shows_thinking(request->chat, 0);
    ry_token_guard_restore(&request->guard, rendering, ids);
    share_with(episodes, request, request->turn.parent, ids);
}

static void conclude(struct ry_episodes *episodes, struct ry_turn_request *request,
                     struct ry_buffer ids)
{
    struct ry_turn *turn = &request->turn;

    share_with(episodes, request, ry_tree_rival(&request->episode->tree, turn), &ids);
    turn->whole.tokens =
        turn->shared.tokens + ry_ids_count(ry_str_from(ry_buffer_text(&ids), turn->shared.bytes));
    ry_buffer_free(&request->query.ids);
    request->query.ids = ids;
    ry_turn_request_generate(episodes, request);
}

static struct ry_buffer read_earlier_ids(struct ry_episodes *episodes,
                                         const struct ry_turn_request *request, size_t extra)
{
    struct ry_buffer ids = {0};

    ry_journal_read_path(episodes->journal, &request->episode->tree, request->turn.parent,
                         RY_TURN_IDS, extra + ROOM_FOR_REPLY, &ids);
    episodes->view.lacks_memory |= ids.failed || request->tail.failed;
    return ids;
}

static void take_whole(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_turn_request *request = query->owner;
    struct ry_str tail = ry_buffer_text(&request->tail);

    if (ry_turn_request_refuse_for(episodes, request, query))
        return;
    struct ry_buffer ids =
        tail.size ? read_earlier_ids(episodes, request, tail.size) : (struct ry_buffer){0};

    if (tail.size && confirms_splice(request, ry_buffer_text(&ids), ry_buffer_text(&query->ids))) {
        splice(request, tail, &ids);
    } else {
        ids.size = 0;
        merge(episodes, request, ry_buffer_text(&query->ids), &ids);
    }
    conclude(episodes, request, ids);
}

/* If the template refuses a stub, the stub may be at fault and not the request. */
static void take_stub(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_turn_request *request = query->owner;
    struct ry_str tail = ry_splice_cut(request->splice, ry_buffer_text(&query->ids));

    if (!query->request.is_rejected && ry_turn_request_refuse_for(episodes, request, query))
        return;
    if (tail.size && request->splice.is_probed) {
        struct ry_buffer ids = read_earlier_ids(episodes, request, tail.size);

        if (has_probed_header(request, ry_buffer_text(&ids))) {
            splice(request, tail, &ids);
            conclude(episodes, request, ids);
            return;
        }
        ry_buffer_free(&ids);
    }
    ry_buffer_append(&request->tail, tail);
    request->renders_stub = false;
    request->guard.has_asked = false; /* About the older messages. */
    render(episodes, request);
}

static bool ask_about_tokens(struct ry_episodes *episodes, struct ry_turn_request *request);

static void take_tokens(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_turn_request *request = query->owner;

    if (ry_turn_request_refuse_for(episodes, request, query))
        return;
    ry_token_guard_learn(&request->guard, &episodes->special_tokens, ry_buffer_text(&query->ids));
    if (!ask_about_tokens(episodes, request))
        render(episodes, request);
}

static bool ask_about_tokens(struct ry_episodes *episodes, struct ry_turn_request *request)
{
    ry_query_clear(episodes, &request->query);
    if (!ry_token_guard_ask(&request->guard, &episodes->special_tokens, &request->query.body))
        return false;
    request->query.done = take_tokens;
    ry_query_submit(episodes, &request->query, RY_FOR_IDS);
    return true;
}

/* How many messages the request shares with the episode's first. Those are the trainer's own words,
 * and may have special tokens. Any other may hold what a tool has said. */
static size_t trusted_messages(const struct ry_turn_request *request)
{
    const struct ry_turn_tree *tree = &request->episode->tree;
    const struct ry_chat_request *chat = request->chat;

    if (!ry_turn_count(tree))
        return chat->message_count;
    const struct ry_turn *first = ry_turn_at(tree, 0);

    return first->message_count <= chat->message_count &&
                   chat->messages[first->message_count - 1].hash == first->request_hash
               ? first->message_count
               : chat->messages->hash == first->opening_hash;
}

static void write_messages(struct ry_episodes *episodes, struct ry_turn_request *request,
                           struct ry_buffer *out)
{
    const struct ry_chat_request *chat = request->chat;
    size_t trusted = trusted_messages(request), first = 0;

    if (request->renders_stub) {
        first = ry_turn_at(&request->episode->tree, request->turn.parent)->message_count + 1;
        ry_stub_write(out, &chat->messages[first - 1]);
    } else {
        ry_buffer_append_char(out, '[');
    }
    for (size_t i = first; i < chat->message_count; i++) {
        const struct ry_chat_message *message = &chat->messages[i];
        bool is_trusted = i < trusted && message->role != RY_ROLE_TOOL;

        episodes->text.size = 0;
        ry_json_item(out);
        ry_chat_message_write_for_engine(is_trusted ? out : &episodes->text, message);
        ry_token_guard_write(&request->guard, &episodes->special_tokens,
                             ry_buffer_text(&episodes->text), message->role, out);
    }
    ry_buffer_append_char(out, ']');
    out->failed |= episodes->text.failed || ry_token_guard_lacks_memory(&request->guard);
}

static void render(struct ry_episodes *episodes, struct ry_turn_request *request)
{
    struct ry_engine_query *query = &request->query;
    struct ry_buffer messages = {0};

    write_messages(episodes, request, &messages);
    if (ask_about_tokens(episodes, request)) {
        ry_buffer_free(&messages);
        return;
    }
    query->body = messages;
    query->done = request->renders_stub ? take_stub : take_whole;
    query->prompt.templating = request->chat->templating;
    if (!request->renders_stub)
        query->prompt.tools = request->chat->tools;
    ry_query_submit(episodes, query, RY_FOR_IDS);
}

static bool plan_splice(const struct ry_episodes *episodes, struct ry_turn_request *request)
{
    const struct ry_chat_request *chat = request->chat;
    const struct ry_turn *parent = parent_of(request);
    char last_id[24];
    struct ry_reply_end end = {
        .last_id = {last_id,
                    (size_t)snprintf(last_id, sizeof last_id, "%" PRId64 ",", parent->last_id)},
        .follows_result = chat->messages[parent->message_count - 1].role == RY_ROLE_TOOL,
        .has_stopped = !parent->is_cut,
        .may_be_text = parent->had_stop_texts,
        .has_thinking = parent->has_thinking,
        .keeps_thinking = episodes->settings->keeps_thinking};

    return ry_splice_plan(&request->probed->template, chat->messages + parent->message_count,
                          chat->message_count - parent->message_count, &end, &request->splice);
}

void ry_turn_prompt_begin(struct ry_episodes *episodes, struct ry_turn_request *request)
{
    request->renders_stub = request->turn.parent != RY_NO_TURN && plan_splice(episodes, request);
    render(episodes, request);
}
