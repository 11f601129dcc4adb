/* An agent's request, until it is a stored turn.
 *
 * It waits in the queue, and perhaps for the probe of its template. Then the engine is asked about
 * any texts that may be special tokens, renders the new messages or all of them, and generates. The
 * prompt is the very ids that are stored, so what precedes a sampled token is what the engine held.
 * Retries of the request join it, and get the same answer. */

#include "common/base/clock.h"
#include "common/json/json_write.h"
#include "common/scoring/chat_marks.h"
#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/episodes/state.h"
#include "rollout-manager/rollouts/store/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct ry_turn_request {
    struct ry_link link;  /* In its episode. */
    struct ry_link queue; /* Or in a probe's `waiting`. */
    struct ry_link calls; /* The first has `chat`. */
    const struct ry_chat_request *chat;
    struct ry_episode *episode;
    uint64_t number;

    const struct ry_probed_template *probed;
    struct ry_turn turn; /* As far as it is known. */
    bool is_spliced;
    struct ry_splice splice;
    struct ry_token_guard guard;
    struct ry_engine_query query;
};

static void render(struct ry_episodes *episodes, struct ry_turn_request *request);

static void free_request(struct ry_episodes *episodes, struct ry_turn_request *request,
                         struct ry_link *calls)
{
    ry_query_clear(episodes, &request->query);
    for (struct ry_link *link; (link = ry_list_take(&request->calls));)
        ry_list_append(calls, link);
    request->episode->heard_at = ry_now();
    ry_link_remove(&request->link);
    ry_link_remove(&request->queue);
    ry_token_guard_free(&request->guard);
    free(request);
}

void ry_turn_requests_cancel(struct ry_episodes *episodes, struct ry_episode *episode,
                             struct ry_link *calls)
{
    RY_EACH (struct ry_turn_request, request, &episode->requests, link)
        free_request(episodes, request, calls);
}

/* Refusals. */

/* An agent may get past the context or a fault, as by a shorter history, but not past the others.
 */
static void set_limit(struct ry_episodes *episodes, struct ry_episode *episode,
                      enum ry_episode_limit limit)
{
    enum ry_episode_limit earlier = episode->stored.limit;

    if (limit == earlier ||
        (limit != RY_EPISODE_FAULT && (earlier == RY_TURN_LIMIT || earlier == RY_TOKEN_LIMIT)))
        return;
    episode->stored.limit = limit;
    ry_episode_save(episodes, episode);
}

static void refuse_call(struct ry_episodes *episodes, struct ry_episode_call *call,
                        enum ry_episode_outcome outcome, const char *problem)
{
    call->outcome = outcome;
    ry_fail(&call->problem, "%s", problem);
    ry_episodes_answer(episodes, call);
}

static void refuse(struct ry_episodes *episodes, struct ry_turn_request *request,
                   enum ry_episode_outcome outcome, const char *problem)
{
    struct ry_episode *episode = request->episode;

    set_limit(episodes, episode,
              outcome == RY_EPISODE_OUT_OF_CONTEXT  ? RY_CONTEXT_LIMIT
              : outcome == RY_EPISODE_OUT_OF_TOKENS ? RY_TOKEN_LIMIT
                                                    : RY_EPISODE_FAULT);
    free(episode->fault);
    episode->fault = strdup(problem);
    RY_EACH (struct ry_episode_call, call, &request->calls, link)
        refuse_call(episodes, call, outcome, problem);
    free_request(episodes, request, &episodes->answers);
}

/* True if the query has failed, and with it the request. */
static bool refuse_for(struct ry_episodes *episodes, struct ry_turn_request *request,
                       const struct ry_engine_query *query)
{
    const char *problem = ry_query_problem(query);

    if (problem)
        refuse(episodes, request,
               !query->request.is_refused   ? RY_EPISODE_OUT_OF_CONTEXT
               : query->request.is_rejected ? RY_EPISODE_INVALID
                                            : RY_EPISODE_ENGINE_FAILED,
               problem);
    return problem != NULL;
}

void ry_turn_requests_fail(struct ry_episodes *episodes, struct ry_link *waiting,
                           const struct ry_engine_query *query)
{
    RY_EACH (struct ry_turn_request, request, waiting, queue)
        refuse_for(episodes, request, query);
}

/* The reply. */

static void answer(struct ry_episodes *episodes, struct ry_episode_call *call,
                   const struct ry_turn *turn)
{
    call->turn =
        (struct ry_turn_answer){ry_hash_mix(call->episode, (uint64_t)turn->row), turn->is_cut,
                                turn->whole.tokens - turn->reply_tokens, turn->reply_tokens};
    ry_episodes_answer(episodes, call);
}

static struct ry_str decode(struct ry_arena *arena, struct ry_str json)
{
    struct ry_str text = RY_STR("");

    if (json.size)
        ry_json_decode(ry_scanner(), (struct ry_json_value){RY_JSON_STRING, json}, arena, &text);
    return text;
}

static struct ry_chat_message read_reply(struct ry_episodes *episodes,
                                         struct ry_turn_request *request, struct ry_sample *sample)
{
    const struct ry_chat_request *chat = request->chat;
    const struct ry_probed_template *probed = request->probed;
    struct ry_str ending = ry_buffer_text(
        &probed->endings[chat->messages[chat->message_count - 1].role == RY_ROLE_TOOL]);
    struct ry_buffer quoted = {0};
    struct ry_chat_message reply;
    struct ry_reply_reading reading = {
        .format = probed->format,
        .prompt_ending = decode(&episodes->arena, ending),
        .is_cut = request->turn.is_cut,
        .id_seed = ry_hash_mix(request->episode->stored.number, request->number)};

    reading.splits_thinking =
        probed->template.knows_thinking || ry_thinking_opened_by(reading.prompt_ending);
    ry_buffer_append(&sample->prompt_ending, ending);
    ry_buffer_append_char(&quoted, '"');
    ry_buffer_append(&quoted, ry_buffer_text(&sample->generation.text));
    ry_buffer_append_char(&quoted, '"');
    request->turn.has_thinking |=
        ry_reply_text_read(decode(&episodes->arena, ry_arena_take(&episodes->arena, &quoted)),
                           &reading, chat, &episodes->arena, &reply);
    return reply;
}

/* The texts borrow from the request and from the scratch text. */
static void write_texts(struct ry_episodes *episodes, const struct ry_turn_request *request,
                        const struct ry_chat_message *reply, struct ry_sample *sample,
                        struct ry_str texts[RY_TURN_TEXTS])
{
    const struct ry_chat_request *chat = request->chat;
    int32_t parent = request->turn.parent;
    size_t first =
        parent == RY_NO_TURN ? 0 : ry_turn_at(&request->episode->tree, parent)->message_count + 1;
    struct ry_buffer *text = &episodes->text;
    size_t ends[RY_TURN_TEXTS];

    text->size = 0;
    ry_chat_message_write(text, reply);
    ends[RY_TURN_REPLY] = text->size;
    if (reply->call_count && !text->failed)
        ry_buffer_append(
            &sample->generation.tool_calls,
            ry_json_string_body(ry_json_member(
                (struct ry_json_value){RY_JSON_OBJECT, ry_buffer_text(text)}, "tool_calls")));
    ry_record_write(text, &(struct ry_record_fields){RY_STR("0"), .seed = -1, .sample = sample});
    ends[RY_TURN_RECORD] = text->size;
    for (size_t i = first; i < chat->message_count; i++) {
        ry_buffer_append(text, i > first ? RY_STR(", ") : RY_STR(""));
        ry_chat_message_write(text, &chat->messages[i]);
    }
    ends[RY_TURN_MESSAGES] = text->size;
    for (size_t i = RY_TURN_REPLY, start = 0; i <= RY_TURN_MESSAGES; start = ends[i++])
        texts[i] = ry_str_slice(ry_buffer_text(text), start, ends[i]);
    texts[RY_TURN_IDS] =
        ry_str_from(ry_buffer_text(&request->query.ids), request->turn.shared.bytes);
    texts[RY_TURN_TOOLS] = parent == RY_NO_TURN && chat->tools.size ? chat->tools : RY_STR("");
}

static void store_turn(struct ry_episodes *episodes, struct ry_turn_request *request)
{
    struct ry_episode *episode = request->episode;
    struct ry_sample *sample = &request->query.request.sample;
    const struct ry_number_list *sampled = &sample->generation.token_ids;
    struct ry_buffer *ids = &request->query.ids;
    struct ry_turn *turn = &request->turn;
    struct ry_turn_origin origin = {
        ry_sample_versions(sample),
        ry_journal_engine_number(episodes->journal, sample->engine, sample->model)};
    struct ry_str texts[RY_TURN_TEXTS];

    ry_buffer_append(ids, ry_buffer_text(&sampled->json));
    ry_ids_from_json(ids);
    turn->reply_tokens = sampled->count;
    turn->whole = (struct ry_id_extent){turn->whole.tokens + sampled->count, ids->size};
    turn->last_id = ids->failed ? 0 : strtoll(ry_ids_last(ry_buffer_text(ids), 1).data, NULL, 10);
    turn->is_cut = strcmp(sample->generation.finish_reason, "length") == 0;
    struct ry_chat_message reply = read_reply(episodes, request, sample);

    turn->reply_hash = ry_chat_message_hash(turn->request_hash, &reply);
    turn->reasoning_hash = ry_chat_reasoning_hash(&reply);
    write_texts(episodes, request, &reply, sample, texts);
    RY_EACH (struct ry_episode_call, call, &request->calls, link)
        if (turn->delivery == RY_UNDELIVERED && ry_episode_call_claim(call))
            turn->delivery = RY_DELIVERED;
    ry_journal_put_turn(episodes->journal, episode->stored.number, turn, origin, texts);
    RY_EACH (struct ry_episode_call, call, &request->calls, link) {
        ry_buffer_append(&call->answer, texts[RY_TURN_REPLY]);
        answer(episodes, call, turn);
    }
    episodes->view.lacks_memory |= ids->failed || episodes->text.failed || episodes->arena.failed;
    ry_arena_reset(&episodes->arena);
    struct ry_turn stored = *turn;
    size_t most_tokens = episodes->settings->max_episode_tokens;
    bool is_spent = most_tokens && episode->reply_tokens + stored.reply_tokens >= most_tokens;

    free_request(episodes, request, &episodes->answers);
    set_limit(episodes, episode, stored.is_cut && is_spent ? RY_TOKEN_LIMIT : RY_NO_LIMIT);
    ry_episode_add_turn(episodes, episode, &stored, origin);
}

/* With the prompt in the query's ids. */
static void generate(struct ry_episodes *episodes, struct ry_turn_request *request);

static void take_reply(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_turn_request *request = query->owner;

    if (refuse_for(episodes, request, query))
        return;
    if (query->request.outcome == RY_REQUEST_STALE)
        generate(episodes, request);
    else if (!query->request.sample.generation.token_ids.count)
        refuse(episodes, request, RY_EPISODE_ENGINE_FAILED, "the engine's reply has no token");
    else
        store_turn(episodes, request);
}

static void generate(struct ry_episodes *episodes, struct ry_turn_request *request)
{
    const struct ry_rollout_settings *settings = episodes->settings;
    const struct ry_episode *episode = request->episode;
    struct ry_engine_query *query = &request->query;
    struct ry_buffer ids = query->ids;
    size_t most = settings->max_episode_tokens ? settings->max_episode_tokens : SIZE_MAX;

    if (episode->reply_tokens >= most) {
        refuse(episodes, request, RY_EPISODE_OUT_OF_TOKENS,
               "the episode's replies have used up max_episode_tokens");
        return;
    }
    query->ids = (struct ry_buffer){0};
    ry_query_clear(episodes, query);
    query->ids = ids;
    query->done = take_reply;
    query->prompt.token_count = request->turn.whole.tokens;
    query->prompt.home_url = ry_episodes_engine(episodes, episode->origin.engine, "url");
    query->request.ordinal = episode->stored.group * settings->n + episode->stored.sample;
    query->request.turn = (struct ry_turn_sampling){
        .number = episode->stored.attempt << 40 | request->number,
        .max_tokens = ry_min(settings->max_tokens, most - episode->reply_tokens),
        .stop = settings->sampling.stop ? RY_STR("") : request->chat->stop};
    ry_query_submit(episodes, query, RY_FOR_TURN);
}

/* The prompt. */

static void splice(struct ry_episodes *episodes, struct ry_turn_request *request,
                   struct ry_str suffix, struct ry_buffer *ids)
{
    const struct ry_turn_tree *tree = &request->episode->tree;
    struct ry_turn *turn = &request->turn;

    turn->base = turn->parent;
    turn->shared = ry_turn_at(tree, turn->base)->whole;
    turn->has_thinking = ry_turn_at(tree, turn->base)->has_thinking;
    ry_journal_read_ids(episodes->journal, tree, turn->base, suffix.size + 4096, ids);
    ry_token_guard_restore(&request->guard, suffix, ids);
}

/* Whatever the rendering shares with an earlier turn is stored once. If that is all of the turn's
 * ids, the two are one sequence. */
static void merge(struct ry_episodes *episodes, struct ry_turn_request *request,
                  struct ry_str rendering, struct ry_buffer *ids)
{
    const struct ry_turn_tree *tree = &request->episode->tree;
    const struct ry_chat_request *chat = request->chat;
    struct ry_turn *turn = &request->turn;
    struct ry_buffer earlier = {0};

    turn->base = turn->parent == RY_NO_TURN ? ry_tree_last_delivered(tree) : turn->parent;
    ry_token_guard_restore(&request->guard, rendering, ids);
    ry_journal_read_ids(episodes->journal, tree, turn->base, 0, &earlier);
    turn->shared.bytes = ry_ids_shared_start(ry_buffer_text(&earlier), ry_buffer_text(ids));
    turn->shared.tokens = ry_ids_count(ry_str_slice(ry_buffer_text(ids), 0, turn->shared.bytes));
    for (size_t i = chat->message_count; i-- > 0 && chat->messages[i].role != RY_ROLE_USER;)
        turn->has_thinking |= chat->messages[i].reasoning.size > 0;
    ids->failed |= earlier.failed;
    ry_buffer_free(&earlier);
}

static void take_rendering(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_turn_request *request = query->owner;
    struct ry_str rendering = ry_buffer_text(&query->ids);
    struct ry_str suffix =
        request->is_spliced ? ry_splice_cut(request->splice, rendering) : RY_STR("");
    struct ry_buffer ids = {0};

    /* The stub may be at fault, and not the request. */
    if (request->is_spliced && !suffix.size &&
        (!ry_query_problem(query) || query->request.is_rejected)) {
        request->is_spliced = false;
        render(episodes, request);
        return;
    }
    if (refuse_for(episodes, request, query))
        return;
    if (request->is_spliced)
        splice(episodes, request, suffix, &ids);
    else
        merge(episodes, request, rendering, &ids);
    request->turn.whole.tokens =
        request->turn.shared.tokens +
        ry_ids_count(ry_str_from(ry_buffer_text(&ids), request->turn.shared.bytes));
    ry_buffer_free(&query->ids);
    query->ids = ids;
    generate(episodes, request);
}

static bool ask_about_tokens(struct ry_episodes *episodes, struct ry_turn_request *request);

static void take_tokens(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_turn_request *request = query->owner;

    if (refuse_for(episodes, request, query))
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

/* How many messages the request shares with the episode's first. Those and a system message are the
 * trainer's own words, and may have special tokens. Any other may hold what a tool has said. */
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
               : chat->messages->role == RY_ROLE_SYSTEM;
}

static void write_messages(struct ry_episodes *episodes, struct ry_turn_request *request,
                           struct ry_buffer *out)
{
    const struct ry_chat_request *chat = request->chat;
    size_t trusted = trusted_messages(request), first = 0;

    if (request->is_spliced) {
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
        ry_chat_message_write(is_trusted ? out : &episodes->text, message);
        ry_token_guard_write(&request->guard, &episodes->special_tokens,
                             ry_buffer_text(&episodes->text), message->role == RY_ROLE_ASSISTANT,
                             out);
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
    query->done = take_rendering;
    query->prompt.templating = request->chat->templating;
    if (!request->is_spliced)
        query->prompt.tools = request->chat->tools;
    ry_query_submit(episodes, query, RY_FOR_IDS);
}

static void plan(const struct ry_episodes *episodes, struct ry_turn_request *request)
{
    const struct ry_chat_request *chat = request->chat;
    char last_id[24];

    if (request->turn.parent == RY_NO_TURN)
        return;
    const struct ry_turn *parent = ry_turn_at(&request->episode->tree, request->turn.parent);
    struct ry_reply_end end = {
        .last_id = {last_id,
                    (size_t)snprintf(last_id, sizeof last_id, "%" PRId64 ",", parent->last_id)},
        .has_stopped = !parent->is_cut,
        .may_be_text = parent->had_stop_texts,
        .has_thinking = parent->has_thinking,
        .keeps_thinking = episodes->settings->keeps_thinking};

    request->is_spliced =
        ry_splice_plan(&request->probed->template, chat->messages + parent->message_count,
                       chat->message_count - parent->message_count, &end, &request->splice);
}

static bool check_tools(const struct ry_probed_template *probed, struct ry_error *error)
{
    if (probed->template.drops_tools)
        return ry_fail(error, "the model's chat template leaves `tools` out, so the model would "
                              "never see them; give the engine a template that has them");
    return !probed->shape.has_tools || probed->format ||
           ry_fail(error,
                   "the model's chat template writes tool calls in a format that is not known; if "
                   "the model writes one of %s, name it in the job's `tool_format`",
                   RY_CALL_FORMAT_NAMES);
}

void ry_turn_request_begin_next(struct ry_episodes *episodes)
{
    struct ry_turn_request *request =
        RY_OWNER(ry_list_take(&episodes->queue), struct ry_turn_request, queue);
    struct ry_error problem;
    struct ry_probed_template *probed = ry_probe_template(episodes, request->chat, &problem);

    if (probed && probed->state != RY_TEMPLATE_KNOWN) {
        ry_list_append(&probed->waiting, &request->queue);
    } else if (!probed || !check_tools(probed, &problem)) {
        refuse(episodes, request, RY_EPISODE_INVALID, problem.message);
    } else {
        request->probed = probed;
        plan(episodes, request);
        render(episodes, request);
    }
}

/* A new call. */

/* One that is the same as the call. Unless that says it is a retry, only one that nobody awaits. */
static struct ry_turn_request *find_repeat(const struct ry_episode *episode,
                                           const struct ry_episode_call *call)
{
    struct ry_turn_request *awaited = NULL;

    RY_EACH (struct ry_turn_request, request, &episode->requests, link) {
        bool is_awaited = false;

        if (request->turn.request_hash != ry_request_hash(&call->chat))
            continue;
        RY_EACH (struct ry_episode_call, earlier, &request->calls, link) {
            if (ry_episode_call_is_awaited(earlier))
                is_awaited = true;
            else if (&earlier->chat != request->chat)
                ry_episode_call_refuse(earlier, RY_EPISODE_TRY_AGAIN, "a retry has replaced it");
        }
        if (!is_awaited)
            return request;
        awaited = request;
    }
    return call->is_retry ? awaited : NULL;
}

static void replay(struct ry_episodes *episodes, struct ry_turn *turn, struct ry_episode_call *call)
{
    if (ry_episode_call_claim(call)) {
        if (turn->delivery == RY_UNDELIVERED)
            ry_journal_deliver_turn(episodes->journal, turn);
        turn->delivery = RY_DELIVERED;
    }
    ry_journal_read_turn(episodes->journal, turn, RY_TURN_REPLY, &call->answer);
    answer(episodes, call, turn);
}

static void enqueue(struct ry_episodes *episodes, struct ry_episode *episode,
                    struct ry_episode_call *call)
{
    struct ry_turn_request *request = malloc(sizeof *request);
    int32_t parent = ry_tree_find_parent(&episode->tree, &call->chat);

    if (!request) {
        ry_episode_call_refuse(call, RY_EPISODE_TRY_AGAIN, "out of memory");
        return;
    }
    if (parent != RY_NO_TURN)
        ry_turn_at(&episode->tree, parent)->delivery = RY_DELIVERED;
    *request = (struct ry_turn_request){
        .chat = &call->chat,
        .episode = episode,
        .number = ++episode->begun_turns,
        .turn = {.parent = parent,
                 .message_count = call->chat.message_count,
                 .request_hash = ry_request_hash(&call->chat),
                 .had_stop_texts = call->chat.stop.size || episodes->settings->sampling.stop},
        .query.owner = request};
    ry_link_init(&request->calls);
    ry_list_append(&request->calls, &call->link);
    ry_list_append(&episode->requests, &request->link);
    ry_list_append(&episodes->queue, &request->queue);
}

void ry_turn_request_take(struct ry_episodes *episodes, struct ry_episode *episode,
                          struct ry_episode_call *call)
{
    struct ry_turn_request *running = find_repeat(episode, call);
    int32_t stored = ry_tree_find_repeat(&episode->tree, &call->chat, call->is_retry);
    size_t turns = (size_t)ry_turn_count(&episode->tree) + ry_list_length(&episode->requests);

    if (running) {
        ry_list_append(&running->calls, &call->link);
    } else if (stored != RY_NO_TURN) {
        replay(episodes, ry_turn_at(&episode->tree, stored), call);
    } else if (turns >= episodes->settings->max_turns) {
        set_limit(episodes, episode, RY_TURN_LIMIT);
        refuse_call(episodes, call, RY_EPISODE_OUT_OF_TURNS, "the episode has used up max_turns");
    } else {
        enqueue(episodes, episode, call);
    }
}
