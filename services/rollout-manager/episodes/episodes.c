/* An episode is DUE until a launcher leases it. It stays LEASED while its agent makes turns, and is
 * FINISHED with the `ending` that the launcher gives. If its agent dies, falls silent or meets a
 * fault, the attempt is lost: it is due again under another number, or after the last attempt is
 * finished with an error. New weights can make it STALE at any time. */

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/json/json_write.h"
#include "rollout-manager/episodes/state.h"

#include <assert.h>
#include <stdlib.h>

enum {
    /* Turns beyond the engines' free slots that are rendered ahead. Each holds all of its ids. */
    TURNS_AHEAD = 256,
    LONGEST_REASON = 400,
    KEY_SIZE = 2 * sizeof(uint64_t),
};

static const double EXPIRY_PERIOD = 0.1;

const char *ry_episodes_engine(const struct ry_episodes *episodes, int64_t number, const char *key)
{
    const json_t *engine =
        json_array_get(ry_journal_engines(episodes->journal), (size_t)number - 1);

    return json_string_value(json_object_get(engine, key));
}

void ry_episode_save(struct ry_episodes *episodes, const struct ry_episode *episode)
{
    ry_journal_put_episode(episodes->journal, &episode->stored, ry_buffer_text(&episode->ending));
}

void ry_episodes_answer(struct ry_episodes *episodes, struct ry_episode_call *call)
{
    ry_link_remove(&call->link);
    ry_list_append(&episodes->answers, &call->link);
}

static void refuse_all(struct ry_link *calls, enum ry_episode_outcome outcome, const char *problem)
{
    RY_EACH (struct ry_episode_call, call, calls, link)
        ry_episode_call_refuse(call, outcome, problem);
}

/* Changes of state. */

/* Takes it out of its lists. Its calls go to `calls`, or for NULL are refused. */
static void leave_state(struct ry_episodes *episodes, struct ry_episode *episode,
                        struct ry_link *calls)
{
    struct ry_link refused;

    ry_link_init(&refused);
    ry_turn_requests_cancel(episodes, episode, calls ? calls : &refused);
    refuse_all(&refused, RY_EPISODE_GONE, RY_EPISODE_IS_OVER);
    if (episode->state == RY_EPISODE_LEASED) {
        assert(episodes->by_number);
        HASH_DEL(episodes->by_number, episode);
    }
    episodes->view.due -= episode->state == RY_EPISODE_DUE && !ry_link_is_alone(&episode->link);
    ry_link_remove(&episode->link);
}

/* One without an owner is neither handed out nor handed back. */
static void enlist(struct ry_episodes *episodes, struct ry_episode *episode)
{
    if (episode->state == RY_EPISODE_LEASED || !episode->owner)
        return;
    episodes->view.due += episode->state == RY_EPISODE_DUE;
    ry_list_append(episode->state == RY_EPISODE_DUE ? &episodes->due : &episodes->ended,
                   &episode->link);
}

static void set_leased(struct ry_episodes *episodes, struct ry_episode *episode)
{
    HASH_ADD(hh, episodes->by_number, stored.number, sizeof(uint64_t), episode);
    if (!RY_HASH_WAS_ADDED(episode)) {
        episodes->view.lacks_memory = true;
        return;
    }
    episode->state = RY_EPISODE_LEASED;
    episode->renewed_at = ry_now();
    ry_list_append(&episodes->leased, &episode->link);
}

static void finish(struct ry_episodes *episodes, struct ry_episode *episode, struct ry_str ending)
{
    leave_state(episodes, episode, NULL);
    episode->state = RY_EPISODE_FINISHED;
    ry_buffer_append(&episode->ending, ry_str_trim(ending).size ? ending : RY_STR("{}"));
    episodes->view.lacks_memory |= episode->ending.failed;
    ry_episode_save(episodes, episode);
    enlist(episodes, episode);
}

static void finish_with_error(struct ry_episodes *episodes, struct ry_episode *episode,
                              const char *reason)
{
    struct ry_buffer ending = {0};

    ry_buffer_append_char(&ending, '{');
    ry_json_put_text(&ending, "error", reason);
    ry_buffer_append_char(&ending, '}');
    episodes->view.lacks_memory |= ending.failed;
    finish(episodes, episode, ry_buffer_text(&ending));
    ry_buffer_free(&ending);
}

static void free_contents(struct ry_episode *episode)
{
    ry_buffer_free(&episode->tree.turns);
    ry_buffer_free(&episode->ending);
    free(episode->fault);
    episode->fault = NULL;
}

static void begin_anew(struct ry_episodes *episodes, struct ry_episode *episode, uint64_t attempt)
{
    struct ry_stored_episode *stored = &episode->stored;

    leave_state(episodes, episode, NULL);
    ry_journal_forget_turns(episodes->journal, &episode->tree);
    free_contents(episode);
    *stored = (struct ry_stored_episode){stored->group, stored->sample, .attempt = attempt};
    episode->begun_turns = episode->reply_tokens = 0;
    episode->lacks_answer = episode->was_refused = false;
    episode->origin = (struct ry_turn_origin){0};
    episode->state = RY_EPISODE_DUE;
    if (attempt)
        ry_episode_save(episodes, episode);
    else
        ry_journal_forget_episode(episodes->journal, stored);
    enlist(episodes, episode);
}

static void lose_attempt(struct ry_episodes *episodes, struct ry_episode *episode,
                         const char *cause)
{
    struct ry_error reason;

    ry_journal_count_lost_attempt(episodes->journal);
    if (episode->stored.attempt < episodes->settings->retries) {
        begin_anew(episodes, episode, episode->stored.attempt + 1);
        return;
    }
    ry_fail(&reason, "the episode was lost in every attempt; in the last, %s", cause);
    finish_with_error(episodes, episode, reason.message);
}

/* With the `ending` that its agent gave, or else the `death` of its agent. An agent may well die of
 * the refusal at a limit, and may well hide a fault behind an answer. */
static void conclude(struct ry_episodes *episodes, struct ry_episode *episode, struct ry_str ending,
                     const char *death)
{
    enum ry_episode_limit limit = episode->stored.limit;
    bool has_turn = ry_tree_last_delivered(&episode->tree) != RY_NO_TURN;
    struct ry_error fault;

    ry_fail(&fault, "a request failed%s%s", episode->fault ? ": " : "",
            episode->fault ? episode->fault : "");
    if (limit == RY_CONTEXT_LIMIT && !has_turn)
        finish_with_error(episodes, episode, "the agent's first request overflows the context");
    else if (ry_is_fault(limit))
        lose_attempt(episodes, episode, fault.message);
    else if (death && !(limit && limit != RY_REPLY_LIMIT && has_turn))
        lose_attempt(episodes, episode, death);
    else if (!limit && episode->lacks_answer)
        lose_attempt(episodes, episode, "the agent did not wait for the reply to its last request");
    else if (has_turn)
        finish(episodes, episode, ending);
    else
        finish_with_error(episodes, episode,
                          "the agent finished without a reply from the model; it must use its "
                          "episode's base URL and key");
}

static void end_if_stale(struct ry_episodes *episodes, struct ry_episode *episode)
{
    if (!ry_turn_count(&episode->tree) || episode->state == RY_EPISODE_STALE ||
        !ry_is_stale(episode->origin.versions, episodes->version,
                     episodes->settings->max_staleness))
        return;
    leave_state(episodes, episode, NULL);
    episode->state = RY_EPISODE_STALE;
    enlist(episodes, episode);
}

static void note_turn(struct ry_episodes *episodes, struct ry_episode *episode,
                      const struct ry_turn *turn, struct ry_turn_origin origin)
{
    const struct ry_version_range *earlier = &episode->origin.versions;

    if (ry_turn_count(&episode->tree) && earlier->oldest < origin.versions.oldest)
        origin.versions.oldest = earlier->oldest;
    if (earlier->newest > origin.versions.newest)
        origin.versions.newest = earlier->newest;
    episode->origin = origin;
    if (turn->delivery != RY_UNDELIVERED)
        episode->reply_tokens += turn->reply_tokens;
    ry_buffer_append(&episode->tree.turns, (struct ry_str){(const char *)turn, sizeof *turn});
    episodes->view.lacks_memory |= episode->tree.turns.failed;
}

void ry_episode_add_turn(struct ry_episodes *episodes, struct ry_episode *episode,
                         const struct ry_turn *turn, struct ry_turn_origin origin)
{
    note_turn(episodes, episode, turn, origin);
    end_if_stale(episodes, episode);
}

void ry_episodes_set_version(struct ry_episodes *episodes, int64_t version)
{
    if (version == episodes->version)
        return;
    episodes->version = version;
    for (struct ry_episode *episode = episodes->by_sample; episode;
         episode = episode->by_sample.next)
        if (!episode->owner || !ry_link_is_alone(&episode->link))
            end_if_stale(episodes, episode);
}

/* The run's side. */

static struct ry_episode *add_episode(struct ry_episodes *episodes,
                                      const struct ry_stored_episode *stored)
{
    struct ry_episode *episode = calloc(1, sizeof *episode);

    if (episode) {
        episode->stored = *stored;
        ry_link_init(&episode->link);
        ry_link_init(&episode->requests);
        HASH_ADD(by_sample, episodes->by_sample, stored, KEY_SIZE, episode);
    }
    if (episode && episode->by_sample.tbl) {
        episodes->view.without_owner++;
        return episode;
    }
    free(episode);
    episodes->view.lacks_memory = true;
    return NULL;
}

static void free_episode(struct ry_episodes *episodes, struct ry_episode *episode,
                         struct ry_link *calls)
{
    leave_state(episodes, episode, calls);
    HASH_DELETE(by_sample, episodes->by_sample, episode);
    free_contents(episode);
    free(episode);
}

static struct ry_episode *find_leased(const struct ry_episodes *episodes, uint64_t number)
{
    struct ry_episode *episode;

    HASH_FIND(hh, episodes->by_number, &number, sizeof number, episode);
    return episode;
}

/* Even a finished one is leased until its turns have been found. */
static void restore_episode(void *opaque, const struct ry_stored_episode *stored,
                            struct ry_str ending)
{
    struct ry_episodes *episodes = opaque;
    struct ry_episode *episode = add_episode(episodes, stored);

    if (!episode || !stored->number)
        return;
    if (episodes->config.is_first_run)
        episode->stored.heard_at = ry_now();
    ry_buffer_append(&episode->ending, ending);
    episodes->view.lacks_memory |= episode->ending.failed;
    set_leased(episodes, episode);
}

/* The agent had got a turn that it has gone on from. */
static void restore_turn(void *episodes, uint64_t number, const struct ry_turn *turn,
                         struct ry_turn_origin origin)
{
    struct ry_episode *episode = find_leased(episodes, number);

    if (!episode || turn->parent >= ry_turn_count(&episode->tree) ||
        turn->base >= ry_turn_count(&episode->tree) ||
        turn->messages.base >= ry_turn_count(&episode->tree))
        return;
    if (turn->parent >= 0)
        ry_turn_at(&episode->tree, turn->parent)->delivery = RY_DELIVERED;
    episode->lacks_answer = turn->delivery == RY_UNDELIVERED;
    episode->begun_turns = (uint64_t)turn->row; /* More than any that it has had. */
    note_turn(episodes, episode, turn, origin);
}

struct ry_episodes *ry_episodes_open(const struct ry_episodes_config *config)
{
    struct ry_episodes *episodes = malloc(sizeof *episodes);

    if (!episodes)
        return NULL;
    *episodes = (struct ry_episodes){*config, config->settings, config->journal, .version = -1};
    struct ry_link *lists[] = {&episodes->due,    &episodes->leased, &episodes->ended,
                               &episodes->leases, &episodes->queue,  &episodes->answers,
                               &episodes->probes};

    for (size_t i = 0; i < RY_COUNT(lists); i++)
        ry_link_init(lists[i]);
    ry_journal_visit_episodes(config->journal,
                              (struct ry_episode_visitor){restore_episode, restore_turn, episodes});
    RY_EACH (struct ry_episode, episode, &episodes->leased, link) {
        if (!episode->ending.size)
            continue;
        leave_state(episodes, episode, NULL);
        episode->state = RY_EPISODE_FINISHED;
    }
    return episodes;
}

struct ry_episode *ry_episodes_begin(struct ry_episodes *episodes, void *owner, uint64_t group,
                                     size_t sample)
{
    struct ry_stored_episode stored = {.group = group, .sample = sample};
    struct ry_episode *episode;

    HASH_FIND(by_sample, episodes->by_sample, &stored, KEY_SIZE, episode);
    if (!episode && !(episode = add_episode(episodes, &stored)))
        return NULL;
    assert(!episode->owner);
    episode->owner = owner;
    episodes->view.without_owner--;
    enlist(episodes, episode);
    return episode;
}

bool ry_episode_has_begun(const struct ry_episode *episode)
{
    return episode->stored.number || episode->stored.attempt;
}

void ry_episodes_drop(struct ry_episodes *episodes, struct ry_episode *episode)
{
    if (ry_episode_has_begun(episode))
        ry_journal_forget_episode(episodes->journal, &episode->stored);
    ry_journal_forget_turns(episodes->journal, &episode->tree);
    free_episode(episodes, episode, NULL);
}

bool ry_episodes_next_end(struct ry_episodes *episodes, struct ry_episode_end *end)
{
    struct ry_link *link = ry_list_take(&episodes->ended);
    struct ry_episode_ending ending;
    struct ry_str reason = RY_STR("");

    if (!link)
        return false;
    const struct ry_episode *episode = RY_OWNER(link, struct ry_episode, link);

    *end = (struct ry_episode_end){.owner = episode->owner, .outcome = RY_REQUEST_STALE};
    if (episode->state == RY_EPISODE_STALE)
        return true;
    bool is_read = ry_ending_read(ry_buffer_text(&episode->ending), &ending, &end->problem);

    end->outcome = is_read && !ending.error.type ? RY_REQUEST_GENERATED : RY_REQUEST_FAILED;
    end->is_refused = episode->stored.limit != RY_CONTEXT_LIMIT;
    end->reward = ending.reward;
    if (is_read && ending.error.type) {
        ry_json_decode(ry_scanner(), ending.error, &episodes->arena, &reason);
        ry_fail(&end->problem, "%.*s", RY_STR_ARG(ry_str_clip(reason, sizeof end->problem - 1)));
        ry_arena_reset(&episodes->arena);
    }
    return true;
}

/* The callers' side. */

/* A request that found no manager has left no trace. But then the finish found none either, and
 * the last call has no result. */
static bool may_have_met_outage(const struct ry_episode *episode,
                                const struct ry_episode_call *call)
{
    int32_t last = ry_tree_last_delivered(&episode->tree);

    return call->is_retry && last != RY_NO_TURN && ry_turn_at(&episode->tree, last)->call_hash;
}

/* A launcher may report any exception as an error, also the one that a limit's refusal raises. */
static bool quotes_limit(const struct ry_episode *episode, struct ry_json_value error)
{
    const char *name = ry_limit_name(episode->stored.limit);

    return error.type && name && episode->was_refused &&
           ry_str_find(error.text, 0, name) != RY_NOT_FOUND;
}

static void take_finish(struct ry_episodes *episodes, struct ry_episode *episode,
                        struct ry_episode_call *call)
{
    struct ry_str body = ry_buffer_text(&call->body), reason;
    struct ry_episode_ending ending;
    struct ry_error death;

    if (!ry_ending_read(body, &ending, &call->problem)) {
        call->outcome = RY_EPISODE_INVALID;
        ry_episode_call_answer(call);
        return;
    }
    if (call->gives_way) {
        ry_journal_count_lost_attempt(episodes->journal);
        begin_anew(episodes, episode, episode->stored.attempt);
    } else if (ending.retries || quotes_limit(episode, ending.error)) {
        ry_json_decode(ry_scanner(), ending.error, &episodes->arena, &reason);
        ry_fail(&death, "%.*s", RY_STR_ARG(ry_str_clip(reason, LONGEST_REASON)));
        ry_arena_reset(&episodes->arena);
        conclude(episodes, episode, RY_STR(""), death.message);
    } else if (ending.error.type) {
        finish(episodes, episode, body);
    } else if (may_have_met_outage(episode, call)) {
        conclude(episodes, episode, body,
                 "the agent ended at a tool call while the manager was away");
    } else {
        conclude(episodes, episode, body, NULL);
    }
    ry_episodes_answer(episodes, call);
}

static bool renew(void *opaque, uint64_t number)
{
    struct ry_episode *episode = find_leased(opaque, number);

    if (episode)
        episode->renewed_at = ry_now();
    return episode != NULL;
}

static void take_call(struct ry_episodes *episodes, struct ry_episode_call *call)
{
    struct ry_episode *episode = find_leased(episodes, call->episode);

    if (call->kind == RY_LEASE) {
        ry_list_append(&episodes->leases, &call->link);
        episodes->view.waiting_leases++;
    } else if (call->kind == RY_RENEW) {
        if (call->fails_job) {
            episodes->failure = call->problem;
            episodes->view.failure = episodes->failure.message;
        }
        ry_episode_call_renew(call, renew, episodes);
    } else if (!episode) {
        ry_episode_call_refuse(call, RY_EPISODE_GONE, RY_EPISODE_IS_OVER);
    } else if (call->kind == RY_FINISH) {
        take_finish(episodes, episode, call);
    } else {
        ry_turn_request_take(episodes, episode, call);
    }
}

/* An agent that waits for a reply is not silent, nor is the built-in loop, whose tools may queue.
 * One that only repeats a refused or answered request is. */
static void expire(struct ry_episodes *episodes, double now)
{
    double timeout = episodes->settings->agent_timeout;
    struct ry_error death;

    RY_EACH (struct ry_episode, episode, &episodes->leased, link) {
        double ttl = episode->stored.ttl;
        bool is_idle = ry_link_is_alone(&episode->requests) && !episodes->settings->tools;

        if (ttl > 0 && now - episode->renewed_at > ttl)
            ry_fail(&death, "its lease was not renewed for %g s", ttl);
        else if (is_idle && now - episode->stored.heard_at > timeout)
            ry_fail(&death, "its agent was silent for %g s (agent_timeout)", timeout);
        else
            continue;
        conclude(episodes, episode, RY_STR(""), death.message);
    }
}

void ry_episodes_take_calls(struct ry_episodes *episodes, struct ry_link *calls)
{
    double now = ry_now();

    for (struct ry_link *link; (link = ry_list_take(calls));)
        take_call(episodes, RY_OWNER(link, struct ry_episode_call, link));
    if (now - episodes->expired_at < EXPIRY_PERIOD)
        return;
    episodes->expired_at = now;
    expire(episodes, now);
}

static void lease(struct ry_episodes *episodes, struct ry_episode_call *call)
{
    struct ry_episode *episode = RY_OWNER(episodes->due.next, struct ry_episode, link);
    struct ry_buffer *out = &call->answer;

    leave_state(episodes, episode, NULL);
    do
        call->episode = ry_random();
    while (!call->episode || find_leased(episodes, call->episode));
    episode->stored.number = call->episode;
    episode->stored.ttl = call->ttl;
    episode->stored.heard_at = ry_now();
    set_leased(episodes, episode);
    ry_episode_save(episodes, episode);
    ry_buffer_append_char(out, '{');
    ry_json_put_text(out, "id", ry_episode_id_of(episodes->config.job, call->episode).text);
    ry_json_put_integer(out, "group", (int64_t)episode->stored.group);
    ry_json_put_integer(out, "sample", (int64_t)episode->stored.sample);
    ry_json_put_integer(out, "attempt", (int64_t)episode->stored.attempt);
    ry_json_put_text(out, "model",
                     episodes->settings->model ? episodes->settings->model : RY_POLICY_MODEL);
    episodes->config.write_lease(episode->owner, out);
    ry_buffer_append_char(out, '}');
    ry_episodes_answer(episodes, call);
}

static void serve_leases(struct ry_episodes *episodes, bool is_held)
{
    double now = ry_now();

    RY_EACH (struct ry_episode_call, call, &episodes->leases, link) {
        bool is_due = !is_held && episodes->view.due;

        if (!is_due && now < call->deadline)
            continue;
        episodes->view.waiting_leases--;
        if (is_due && ry_episode_call_claim(call))
            lease(episodes, call);
        else
            ry_episode_call_refuse(call, RY_EPISODE_NONE_DUE, "");
    }
}

void ry_episodes_advance(struct ry_episodes *episodes, const struct ry_client_view *view,
                         bool is_held)
{
    size_t room = view->free_slots + TURNS_AHEAD + view->in_flight / 2;

    while (!ry_link_is_alone(&episodes->queue) && view->waiting + episodes->submitted < room)
        ry_turn_request_begin_next(episodes);
    episodes->submitted = 0;
    serve_leases(episodes, is_held);
}

struct ry_episodes_view ry_episodes_view(const struct ry_episodes *episodes)
{
    struct ry_episodes_view view = episodes->view;

    view.leased = HASH_COUNT(episodes->by_number);
    view.awaits_commit = !ry_link_is_alone(&episodes->answers);
    return view;
}

void ry_episodes_committed(struct ry_episodes *episodes, bool is_on_disk)
{
    if (!is_on_disk)
        refuse_all(&episodes->answers, RY_EPISODE_TRY_AGAIN, "the job could not be saved");
    RY_EACH (struct ry_episode_call, call, &episodes->answers, link)
        ry_episode_call_answer(call);
}

void ry_episodes_close(struct ry_episodes *episodes, struct ry_link *calls)
{
    if (!episodes)
        return;
    ry_episodes_committed(episodes, false);
    RY_EACH (struct ry_episode, episode, &episodes->leased, link)
        ry_journal_put_silence(episodes->journal, &episode->stored);
    while (episodes->by_sample)
        free_episode(episodes, episodes->by_sample, calls);
    for (struct ry_link *link; (link = ry_list_take(&episodes->leases));)
        ry_list_append(calls, link);
    ry_probes_free(episodes);
    ry_special_tokens_free(&episodes->special_tokens);
    ry_buffer_free(&episodes->text);
    ry_arena_free(&episodes->arena);
    free(episodes);
}
