/* An agent's request, until it is a stored turn.
 *
 * It waits in the queue, and perhaps for the probe of its template. Then turn_prompt.c makes its
 * prompt, and the engine generates. The prompt is the very ids that are stored, so what precedes a
 * sampled token is what the engine held. Retries of the request join it, and get the same answer.
 */

#include "rollout-manager/episodes/turn_request.h"

#include "common/base/clock.h"
#include "common/json/json_write.h"
#include "common/scoring/chat_marks.h"
#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/rollouts/store/record.h"

#include <stdlib.h>

/* Beyond twice `max_turns`, for replies that the agent does not wait for. */
enum { SPARE_TURNS = 16 };
static const char LEFT_TOO_MANY[] =
    "the agent has left too many requests before their replies; raise its timeout";

static void free_request(struct ry_episodes *episodes, struct ry_turn_request *request,
                         struct ry_link *calls)
{
    ry_query_clear(episodes, &request->query);
    for (struct ry_link *link; (link = ry_list_take(&request->calls));)
        ry_list_append(calls, link);
    episodes->view.open_turns--;
    ry_link_remove(&request->link);
    ry_link_remove(&request->queue);
    ry_buffer_free(&request->tail);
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

static void save_limit(struct ry_episodes *episodes, struct ry_episode *episode,
                       enum ry_episode_limit limit)
{
    if (limit == episode->stored.limit)
        return;
    episode->stored.limit = limit;
    ry_episode_save(episodes, episode);
}

/* An agent may get past any other with a new request, as by a shorter history. */
static bool is_final(enum ry_episode_limit limit)
{
    return limit == RY_TURN_LIMIT || limit == RY_TOKEN_LIMIT;
}

/* For a request that has ended. A fault is not hidden by others that were running beside it. */
static void set_limit(struct ry_episodes *episodes, struct ry_episode *episode,
                      enum ry_episode_limit limit)
{
    enum ry_episode_limit earlier = episode->stored.limit;

    if (earlier != RY_ENGINE_FAULT &&
        (ry_is_fault(limit) || (!ry_is_fault(earlier) && !is_final(earlier))))
        save_limit(episodes, episode, limit);
}

/* A run of refusals gives an agent no more time than the first. */
static void note_answer(struct ry_episode *episode, bool is_refusal)
{
    if (!is_refusal || !episode->was_refused)
        episode->stored.heard_at = ry_now();
    episode->was_refused = is_refusal;
    episode->lacks_answer = false;
}

static void note_fault(struct ry_episodes *episodes, struct ry_episode *episode,
                       enum ry_episode_limit kind, const char *problem)
{
    set_limit(episodes, episode, kind);
    free(episode->fault);
    episode->fault = strdup(problem);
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

    if (outcome == RY_EPISODE_OUT_OF_CONTEXT || outcome == RY_EPISODE_OUT_OF_TOKENS) {
        set_limit(episodes, episode,
                  outcome == RY_EPISODE_OUT_OF_CONTEXT ? RY_CONTEXT_LIMIT : RY_TOKEN_LIMIT);
    } else {
        bool is_another = episode->stored.limit == RY_ENGINE_FAULT &&
                          episode->failed_hash != request->turn.request_hash;

        episode->failed_hash = is_another ? 0 : request->turn.request_hash;
        note_fault(episodes, episode,
                   outcome == RY_EPISODE_ENGINE_FAILED ? RY_ENGINE_FAULT : RY_EPISODE_FAULT,
                   problem);
    }
    note_answer(episode, true);
    RY_EACH (struct ry_episode_call, call, &request->calls, link)
        refuse_call(episodes, call, outcome, problem);
    free_request(episodes, request, &episodes->answers);
}

bool ry_turn_request_refuse_for(struct ry_episodes *episodes, struct ry_turn_request *request,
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
        ry_turn_request_refuse_for(episodes, request, query);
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

/* Engines leave it out of the text, unless the job's `sampling` tells them not to. */
static struct ry_str without_stop_token(struct ry_str text)
{
    size_t start = ry_str_find_last(text, "<");
    struct ry_mark mark = start == RY_NOT_FOUND ? (struct ry_mark){0} : ry_mark_at(text, start);
    bool is_end = mark.kind == RY_MARK_TURN_END || mark.kind == RY_MARK_TEXT_END;

    return is_end && start + mark.size == text.size ? ry_str_slice(text, 0, start) : text;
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
    request->turn.has_thinking |= ry_reply_text_read(
        without_stop_token(decode(&episodes->arena, ry_arena_take(&episodes->arena, &quoted))),
        &reading, chat, &episodes->arena, &reply);
    return reply;
}

/* Appends what its conversation adds to its parent's. `reply` is JSON. */
static void write_messages(struct ry_turn_request *request, struct ry_str reply,
                           struct ry_buffer *out)
{
    const struct ry_chat_request *chat = request->chat;
    struct ry_turn *turn = &request->turn;
    const struct ry_turn *parent =
        turn->parent == RY_NO_TURN ? NULL : ry_turn_at(&request->episode->tree, turn->parent);

    turn->messages.base = turn->parent;
    turn->messages.shared = parent ? parent->messages.size : 0;
    for (size_t i = parent ? parent->message_count + 1 : 0; i < chat->message_count; i++) {
        ry_buffer_append(out, i ? RY_STR(", ") : RY_STR(""));
        ry_chat_message_write(out, &chat->messages[i]);
    }
    ry_buffer_append(out, RY_STR(", "));
    ry_buffer_append(out, reply);
}

/* Returns what the turn must store of its conversation. */
static struct ry_str place_messages(struct ry_episodes *episodes, struct ry_turn_request *request,
                                    struct ry_str reply, struct ry_buffer *whole)
{
    const struct ry_turn_tree *tree = &request->episode->tree;
    struct ry_turn *turn = &request->turn;
    int32_t rival = ry_tree_rival(tree, turn);
    struct ry_buffer other = {0};

    if (rival != RY_NO_TURN)
        ry_journal_read_path(episodes->journal, tree, turn->parent, RY_TURN_MESSAGES, 0, whole);
    size_t known = whole->size;

    write_messages(request, reply, whole);
    turn->messages.size = turn->messages.shared + whole->size - known;
    if (rival == RY_NO_TURN)
        return ry_buffer_text(whole);
    ry_journal_read_path(episodes->journal, tree, rival, RY_TURN_MESSAGES, 0, &other);
    size_t shared = ry_str_shared_start(ry_buffer_text(&other), ry_buffer_text(whole));

    if (shared > known)
        turn->messages = (struct ry_text_place){rival, shared, whole->size};
    whole->failed |= other.failed;
    ry_buffer_free(&other);
    return ry_str_from(ry_buffer_text(whole), turn->messages.shared);
}

/* The texts borrow from the request, the scratch text and `messages`. */
static void write_texts(struct ry_episodes *episodes, struct ry_turn_request *request,
                        const struct ry_chat_message *reply, struct ry_buffer *messages,
                        struct ry_str texts[RY_TURN_TEXTS])
{
    struct ry_sample *sample = &request->query.request.sample;
    struct ry_buffer *text = &episodes->text;

    text->size = 0;
    ry_chat_message_write(text, reply);
    size_t reply_size = text->size;

    if (reply->call_count && !text->failed)
        ry_buffer_append(
            &sample->generation.tool_calls,
            ry_json_string_body(ry_json_member(
                (struct ry_json_value){RY_JSON_OBJECT, ry_buffer_text(text)}, "tool_calls")));
    ry_record_write(text, &(struct ry_record_fields){RY_STR("0"), .seed = -1, .sample = sample});
    texts[RY_TURN_REPLY] = ry_str_slice(ry_buffer_text(text), 0, reply_size);
    texts[RY_TURN_RECORD] = ry_str_from(ry_buffer_text(text), reply_size);
    texts[RY_TURN_MESSAGES] = place_messages(episodes, request, texts[RY_TURN_REPLY], messages);
    texts[RY_TURN_IDS] =
        ry_str_from(ry_buffer_text(&request->query.ids), request->turn.shared.bytes);
    texts[RY_TURN_TOOLS] = request->turn.parent == RY_NO_TURN && request->chat->tools.size
                               ? request->chat->tools
                               : RY_STR("");
}

static enum ry_episode_limit limit_of(const struct ry_episodes *episodes,
                                      const struct ry_turn *turn, size_t asked)
{
    if (!turn->is_cut)
        return RY_NO_LIMIT;
    if (turn->reply_tokens < asked)
        return RY_CONTEXT_LIMIT;
    return asked < episodes->settings->max_tokens ? RY_TOKEN_LIMIT : RY_REPLY_LIMIT;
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
    struct ry_buffer messages = {0};

    ry_buffer_append(ids, ry_buffer_text(&sampled->json));
    ry_ids_from_json(ids);
    turn->reply_tokens = sampled->count;
    turn->whole = (struct ry_id_extent){turn->whole.tokens + sampled->count, ids->size};
    turn->last_id = ids->failed ? 0 : strtoll(ry_ids_last(ry_buffer_text(ids), 1).data, NULL, 10);
    turn->is_cut = strcmp(sample->generation.finish_reason, "length") == 0;
    struct ry_chat_message reply = read_reply(episodes, request, sample);

    turn->reply_hash = ry_chat_message_hash(turn->request_hash, &reply);
    turn->reasoning_hash = ry_chat_reasoning_hash(&reply);
    turn->call_hash = ry_call_hash(&reply);
    write_texts(episodes, request, &reply, &messages, texts);
    RY_EACH (struct ry_episode_call, call, &request->calls, link)
        if (turn->delivery == RY_UNDELIVERED && ry_episode_call_claim(call))
            turn->delivery = RY_DELIVERED;
    ry_journal_put_turn(episodes->journal, episode->stored.number, turn, origin, texts);
    RY_EACH (struct ry_episode_call, call, &request->calls, link) {
        ry_buffer_append(&call->answer, texts[RY_TURN_REPLY]);
        answer(episodes, call, turn);
    }
    episodes->view.lacks_memory |=
        ids->failed || messages.failed || episodes->text.failed || episodes->arena.failed;
    ry_buffer_free(&messages);
    ry_arena_reset(&episodes->arena);
    struct ry_turn stored = *turn;
    size_t asked = request->query.request.turn.max_tokens;

    free_request(episodes, request, &episodes->answers);
    if (stored.delivery == RY_DELIVERED) {
        set_limit(episodes, episode, limit_of(episodes, &stored, asked));
        note_answer(episode, false);
    } else {
        episode->stored.heard_at = ry_now();
    }
    ry_episode_add_turn(episodes, episode, &stored, origin);
}

static void end_generation(struct ry_episodes *episodes, struct ry_turn_request *request)
{
    const struct ry_engine_query *query = &request->query;

    request->granted_tokens = 0;
    if (ry_turn_request_refuse_for(episodes, request, query))
        return;
    if (query->request.outcome == RY_REQUEST_STALE)
        ry_turn_request_generate(episodes, request);
    else if (!query->request.sample.generation.token_ids.count)
        refuse(episodes, request, RY_EPISODE_ENGINE_FAILED, "the engine's reply has no token");
    else
        store_turn(episodes, request);
}

static void take_reply(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_turn_request *request = query->owner;
    struct ry_episode *episode = request->episode;

    end_generation(episodes, request);
    RY_EACH (struct ry_turn_request, other, &episode->requests, link)
        if (other->awaits_tokens)
            ry_turn_request_generate(episodes, other);
}

static size_t granted_tokens(const struct ry_episode *episode)
{
    size_t sum = 0;

    RY_EACH (struct ry_turn_request, request, &episode->requests, link)
        sum += request->granted_tokens;
    return sum;
}

void ry_turn_request_generate(struct ry_episodes *episodes, struct ry_turn_request *request)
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
    size_t left = most - episode->reply_tokens, granted = granted_tokens(episode);

    request->awaits_tokens = granted && granted + settings->max_tokens > left;
    if (request->awaits_tokens)
        return;
    request->granted_tokens = ry_min(settings->max_tokens, left);
    query->ids = (struct ry_buffer){0};
    ry_query_clear(episodes, query);
    query->ids = ids;
    query->done = take_reply;
    query->prompt.token_count = request->turn.whole.tokens;
    query->prompt.home_url = ry_episodes_engine(episodes, episode->origin.engine, "url");
    query->request.ordinal = episode->stored.group * settings->n + episode->stored.sample;
    query->request.turn = (struct ry_turn_sampling){
        .number = episode->stored.attempt << 40 | request->number,
        .max_tokens = request->granted_tokens,
        .stop = settings->sampling.stop ? RY_STR("") : request->chat->stop};
    ry_query_submit(episodes, query, RY_FOR_TURN);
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
        ry_turn_prompt_begin(episodes, request);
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

static void replay(struct ry_episodes *episodes, struct ry_episode *episode, struct ry_turn *turn,
                   struct ry_episode_call *call)
{
    if (turn->delivery != RY_DELIVERED && ry_episode_call_claim(call)) {
        note_answer(episode, false);
        if (turn->delivery == RY_UNDELIVERED) {
            size_t most = episodes->settings->max_episode_tokens;
            size_t left = most ? most - ry_min(most, episode->reply_tokens) : SIZE_MAX;

            ry_journal_deliver_turn(episodes->journal, turn);
            set_limit(episodes, episode,
                      limit_of(episodes, turn, ry_min(episodes->settings->max_tokens, left)));
            episode->reply_tokens += turn->reply_tokens;
        }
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
    /* A framework may hand an engine's failure to the model as a tool's, and go on. */
    if (episode->stored.limit == RY_ENGINE_FAULT
            ? episode->failed_hash == ry_request_hash(&call->chat)
            : !is_final(episode->stored.limit))
        save_limit(episodes, episode, RY_NO_LIMIT);
    episode->lacks_answer = true;
    *request = (struct ry_turn_request){
        .chat = &call->chat,
        .episode = episode,
        .number = ++episode->begun_turns,
        .turn = {.parent = parent,
                 .message_count = call->chat.message_count,
                 .opening_hash = call->chat.messages->hash,
                 .request_hash = ry_request_hash(&call->chat),
                 .had_stop_texts = call->chat.stop.size || episodes->settings->sampling.stop},
        .query.owner = request};
    ry_link_init(&request->calls);
    ry_list_append(&request->calls, &call->link);
    ry_list_append(&episode->requests, &request->link);
    episodes->view.open_turns++;
    ry_list_append(&episodes->queue, &request->queue);
}

/* Those that the agent has got or still awaits. */
static size_t count_turns(const struct ry_episode *episode)
{
    size_t count = 0;

    for (int32_t i = 0; i < ry_turn_count(&episode->tree); i++)
        count += ry_turn_at(&episode->tree, i)->delivery != RY_UNDELIVERED;
    RY_EACH (struct ry_turn_request, request, &episode->requests, link)
        count += !ry_episode_call_is_abandoned(
            RY_OWNER(request->calls.previous, struct ry_episode_call, link));
    return count;
}

void ry_turn_request_take(struct ry_episodes *episodes, struct ry_episode *episode,
                          struct ry_episode_call *call)
{
    if (!call->chat.message_count) {
        note_fault(episodes, episode, RY_EPISODE_FAULT, call->problem.message);
        call->outcome = RY_EPISODE_INVALID;
        ry_episodes_answer(episodes, call);
        return;
    }
    struct ry_turn_request *running = find_repeat(episode, call);
    int32_t stored = ry_tree_find_repeat(&episode->tree, &call->chat, call->is_retry);
    size_t running_count = ry_list_length(&episode->requests);
    size_t most = episodes->settings->max_turns;

    /* Its retry may have overtaken it, and it would pass for a request for another reply. */
    if (!ry_episode_call_is_awaited(call)) {
        episode->lacks_answer |=
            ry_tree_find_repeat(&episode->tree, &call->chat, true) == RY_NO_TURN;
        ry_episode_call_refuse(call, RY_EPISODE_TRY_AGAIN, "the agent has closed its connection");
    } else if (running) {
        ry_list_append(&running->calls, &call->link);
    } else if (stored != RY_NO_TURN) {
        replay(episodes, episode, ry_turn_at(&episode->tree, stored), call);
    } else if ((size_t)ry_turn_count(&episode->tree) + running_count >= 2 * most + SPARE_TURNS) {
        note_fault(episodes, episode, RY_EPISODE_FAULT, LEFT_TOO_MANY);
        refuse_call(episodes, call, RY_EPISODE_INVALID, LEFT_TOO_MANY);
    } else if (count_turns(episode) >= most) {
        set_limit(episodes, episode, RY_TURN_LIMIT);
        note_answer(episode, true);
        refuse_call(episodes, call, RY_EPISODE_OUT_OF_TURNS, "the episode has used up max_turns");
    } else {
        enqueue(episodes, episode, call);
    }
}
