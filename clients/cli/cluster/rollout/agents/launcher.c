/* An episode is leased, and RUNNING. When its agent exits it is FINISHING, until the manager has
 * taken the result. If the manager ends it first, it is STOPPING, until the agent has obeyed
 * SIGTERM or been killed. In all three it counts towards --agents.
 *
 * The manager is reached through a fixed set of calls. Whatever gets no answer or a 5xx is sent
 * again, which is all that a manager's restart needs. */
#include "clients/cli/cluster/rollout/agents/launcher.h"

#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/rollout/agents/environment.h"
#include "clients/cli/cluster/rollout/agents/process.h"
#include "clients/cli/cluster/rollout/agents/result.h"
#include "common/base/clock.h"
#include "common/base/hash_table.h"
#include "common/base/list.h"
#include "common/base/thread.h"
#include "common/json/json_read.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "common/os/files.h"
#include "rollout-manager/episodes/call.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define LEASE_QUERY "?wait=10&ttl=15"

enum {
    /* Each waits for a commit, so one at a time would start only a hundred agents a second. */
    LEASE_CALLS = 32,
    FINISH_CALLS = 32,
    CALLS = 1 + LEASE_CALLS + FINISH_CALLS,

    EVENTS_A_TURN = 256,
    TICK_MILLISECONDS = 100,
    SHELL_CANNOT_EXECUTE = 126,
    SHELL_CANNOT_FIND = 127,
};

static const double RENEWAL_PERIOD = 2;
static const double RENEWAL_TIMEOUT = 10;
static const double CALL_TIMEOUT = 60;
static const double RETRY_PERIOD = 0.25;
static const double GRACE = 3; /* From SIGTERM to SIGKILL. */

enum state { RUNNING, STOPPING, FINISHING, STATE_COUNT };

struct episode {
    struct ry_episode_id id;
    enum state state;
    struct ry_link link; /* In its state's list, unless a call has it. */
    UT_hash_handle hh;
    struct ry_agent_process process;
    double kill_at;
    struct ry_buffer result; /* Empty while there is nothing to tell the manager. */
    bool has_missed_manager;
    bool has_own_result;
};

struct call {
    enum { RENEW, LEASE, FINISH } kind;
    struct ry_http_client *client; /* NULL before its first use. */
    CURL *curl;                    /* NULL unless it is in progress. */
    double due;
    char path[sizeof(struct ry_episode_id) + 64];
    struct ry_http_request request;
    struct episode *episode; /* The one that it finishes. */
};

struct ry_launcher {
    struct ry_launcher_config config;
    struct ry_buffer root; /* The gateway's URL, for agents. */
    struct ry_path results;
    CURLM *multi;
    int epoll;
    pthread_t thread;
    bool has_thread;

    struct call calls[CALLS];
    size_t open_leases;
    struct ry_buffer renewal;
    struct episode *by_id;
    struct ry_link in_state[STATE_COUNT];
    bool has_run; /* Some agent has got further than the shell. */
    bool has_warned;

    atomic_bool should_stop;
    atomic_bool has_failed;
    struct ry_error failure; /* Fixed once it `has_failed`. */
};

/* Episodes. */

static void give_up(struct ry_launcher *launcher, const char *what, struct ry_str cause)
{
    if (launcher->has_failed)
        return;
    ry_fail(&launcher->failure, "%s%.*s", what, RY_STR_ARG(cause));
    launcher->has_failed = true;
}

static struct ry_path result_path(const struct ry_launcher *launcher, const struct episode *episode)
{
    return ry_path_in(launcher->results.text, episode->id.text);
}

static void enter(struct ry_launcher *launcher, struct episode *episode, enum state state)
{
    episode->state = state;
    ry_link_remove(&episode->link);
    ry_list_append(&launcher->in_state[state], &episode->link);
}

static void forget(struct ry_launcher *launcher, struct episode *episode)
{
    ry_agent_process_close(&episode->process);
    unlink(result_path(launcher, episode).text);
    HASH_DEL(launcher->by_id, episode);
    ry_link_remove(&episode->link);
    ry_buffer_free(&episode->result);
    free(episode);
}

static void stop_agent(struct ry_launcher *launcher, struct episode *episode)
{
    ry_agent_process_terminate(&episode->process);
    episode->kill_at = ry_now() + GRACE;
    enter(launcher, episode, STOPPING);
}

static void end_stopping(struct ry_launcher *launcher, struct episode *episode)
{
    ry_agent_process_close(&episode->process);
    if (episode->result.size)
        enter(launcher, episode, FINISHING);
    else
        forget(launcher, episode);
}

/* A failure would otherwise be seen only after all of a sample's attempts. */
static void warn_once(struct ry_launcher *launcher, struct ry_str reason)
{
    struct ry_buffer shown = {0};

    if (launcher->has_warned)
        return;
    launcher->has_warned = true;
    ry_buffer_append_printable(&shown, reason);
    fprintf(stderr, "%srollyard: warning: %.*s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "",
            RY_STR_ARG(ry_buffer_text(&shown)));
    ry_buffer_free(&shown);
}

/* Another attempt would most likely write the same, so the sample is an error. */
static void refuse_result(struct ry_launcher *launcher, struct episode *episode, const char *cause)
{
    struct ry_error reason;

    ry_fail(&reason, "the agent's file ROLLYARD_RESULT cannot be used: %s", cause);
    ry_agent_result_fail(&episode->result, ry_str_of(reason.message), false);
    episode->has_own_result = false;
    warn_once(launcher, ry_str_of(reason.message));
}

static void take_failure(struct ry_launcher *launcher, struct episode *episode)
{
    int status = episode->process.exit_status;
    struct ry_buffer reason = {0};

    ry_agent_process_explain(&episode->process, &reason);
    ry_agent_result_fail(&episode->result, ry_buffer_text(&reason), true);
    if (!launcher->has_run && (status == SHELL_CANNOT_EXECUTE || status == SHELL_CANNOT_FIND))
        give_up(launcher, "the command of --agent cannot be run; ", ry_buffer_text(&reason));
    else if (!launcher->has_failed)
        warn_once(launcher, ry_buffer_text(&reason));
    ry_buffer_free(&reason);
}

static void take_exit(struct ry_launcher *launcher, struct episode *episode)
{
    struct ry_error cause;

    ry_agent_process_close(&episode->process);
    if (episode->process.exit_status != 0)
        take_failure(launcher, episode);
    else if (ry_agent_result_read(result_path(launcher, episode).text, &episode->result, &cause))
        episode->has_own_result = true;
    else
        refuse_result(launcher, episode, cause.message);
    launcher->has_run = true;

    /* Then the fault is the command's, and should cost the sample no attempt. */
    if (launcher->has_failed && episode->process.exit_status != 0)
        forget(launcher, episode);
    else
        enter(launcher, episode, FINISHING);
}

static void watch_agents(struct ry_launcher *launcher)
{
    struct epoll_event event;

    /* One at a time, as an event may free the episode that the next one is for. */
    for (int i = 0; i < EVENTS_A_TURN && epoll_wait(launcher->epoll, &event, 1, 0) > 0; i++) {
        struct episode *episode = RY_OWNER(event.data.ptr, struct episode, process);

        ry_agent_process_update(&episode->process);
        if (episode->state == RUNNING && episode->process.has_exited)
            take_exit(launcher, episode);
        else if (episode->state == STOPPING && ry_agent_process_is_gone(&episode->process))
            end_stopping(launcher, episode);
    }
    double now = ry_now();

    RY_EACH (struct episode, episode, &launcher->in_state[STOPPING], link)
        if (episode->kill_at <= now)
            end_stopping(launcher, episode);
}

/* Leases. */

/* Empty for anything but a string. Ids and keys have no escapes. */
static struct ry_str word_of(struct ry_json_value value)
{
    return value.type == RY_JSON_STRING ? ry_json_string_body(value) : RY_STR("");
}

/* A null if it is not JSON. */
static struct ry_json_value parse(struct ry_str text)
{
    struct ry_json_cursor cursor = ry_json_cursor(text);
    struct ry_json_value value;

    return ry_json_read_value(&cursor, &value) ? value : (struct ry_json_value){RY_JSON_NULL};
}

/* Agents log their input, so the key is only in the environment. */
static void write_row(struct ry_buffer *out, struct ry_json_value lease)
{
    ry_buffer_append_char(out, '{');
    RY_JSON_FOR_EACH (member, lease.text) {
        struct ry_str name = word_of(member.key);

        if (ry_str_is(name, "base_url") || ry_str_is(name, "api_key"))
            continue;
        ry_json_name(out, name);
        ry_json_write_value(out, member.value.text);
    }
    ry_buffer_append(out, RY_STR("}\n"));
}

/* The lease's own base_url would lack a reverse proxy's prefix, and with TLS would have the
 * cluster's name for a host. */
static bool start_agent(struct ry_launcher *launcher, struct episode *episode,
                        struct ry_json_value lease, struct ry_error *error)
{
    const struct ry_agent_flags *agent = launcher->config.agent;
    struct ry_path result = result_path(launcher, episode);
    struct ry_arena arena = {0};
    struct ry_buffer row = {0};
    struct ry_agent_variables own = {
        .base_url = ry_arena_format(&arena, "%.*s/v1/episodes/%s",
                                    RY_STR_ARG(ry_buffer_text(&launcher->root)), episode->id.text),
        .api_key =
            ry_arena_format(&arena, "%.*s", RY_STR_ARG(word_of(ry_json_member(lease, "api_key")))),
        .episode = episode->id.text,
        .result_path = result.text};
    char **environment =
        arena.failed ? NULL : ry_agent_environment(&own, &agent->passed_variables, &arena);

    write_row(&row, lease);
    bool is_started = environment && !row.failed
                          ? ry_agent_process_start(&episode->process, agent->command, environment,
                                                   ry_buffer_text(&row), launcher->epoll, error)
                          : ry_fail(error, "out of memory");

    ry_buffer_free(&row);
    ry_arena_free(&arena);
    return is_started;
}

static bool take_lease(struct ry_launcher *launcher, struct ry_json_value lease,
                       struct ry_error *error)
{
    char job[RY_LONGEST_NAME + 1];
    uint64_t number;

    if (lease.type != RY_JSON_OBJECT ||
        !ry_episode_id_read(word_of(ry_json_member(lease, "id")), job, &number))
        return ry_fail(error, "the manager's answer is not a lease");
    struct episode *episode = ry_allocate(sizeof *episode, error);

    if (!episode)
        return false;
    episode->id = ry_episode_id_of(job, number);
    ry_link_init(&episode->link);
    if (start_agent(launcher, episode, lease, error)) {
        HASH_ADD_STR(launcher->by_id, id.text, episode);
        if (RY_HASH_WAS_ADDED(episode)) {
            enter(launcher, episode, RUNNING);
            return true;
        }
        ry_agent_process_close(&episode->process);
        ry_fail(error, "out of memory");
    }
    free(episode);
    return false;
}

static void write_renewal(struct ry_launcher *launcher)
{
    struct ry_buffer *out = &launcher->renewal;

    ry_buffer_clear(out);
    ry_buffer_append(out, RY_STR("{\"episodes\": ["));
    for (const struct episode *episode = launcher->by_id; episode; episode = episode->hh.next) {
        ry_json_item(out);
        ry_json_write_string(out, ry_str_of(episode->id.text));
    }
    ry_buffer_append(out, RY_STR("]}"));
}

static void take_renewal(struct ry_launcher *launcher, struct ry_json_value answer)
{
    struct ry_json_value ended =
        answer.type == RY_JSON_OBJECT ? ry_json_member(answer, "ended") : answer;

    if (ended.type != RY_JSON_ARRAY)
        return;
    RY_JSON_FOR_EACH (item, ended.text) {
        struct ry_str id = word_of(item.value);
        struct episode *episode;

        HASH_FIND(hh, launcher->by_id, id.data, (unsigned)id.size, episode);
        if (episode && episode->state == RUNNING)
            stop_agent(launcher, episode);
    }
}

/* Calls. */

static struct ry_http_client *connect_to(const struct ry_launcher_config *config,
                                         struct ry_error *error)
{
    return config->local_token ? ry_http_client_new(config->url, config->local_token,
                                                    &(struct ry_tls_settings){0}, false, error)
                               : ry_connect(config->url, error);
}

/* False if it has nothing to ask. */
static bool compose(struct ry_launcher *launcher, struct call *call, bool takes_leases)
{
    const char *job = launcher->config.job;
    const struct ry_buffer *body = &(struct ry_buffer){0};
    size_t held = HASH_COUNT(launcher->by_id);
    struct ry_link *next;

    if (call->kind == RENEW && held) {
        snprintf(call->path, sizeof call->path, "/v1/rollouts/%s/renew", job);
        write_renewal(launcher);
        body = &launcher->renewal;
    } else if (call->kind == LEASE && takes_leases &&
               held + launcher->open_leases < launcher->config.agent->count) {
        snprintf(call->path, sizeof call->path, "/v1/rollouts/%s/episodes" LEASE_QUERY, job);
        launcher->open_leases++;
    } else if (call->kind == FINISH && (next = ry_list_take(&launcher->in_state[FINISHING]))) {
        call->episode = RY_OWNER(next, struct episode, link);
        snprintf(call->path, sizeof call->path, "/v1/episodes/%s/finish%s", call->episode->id.text,
                 call->episode->has_missed_manager ? "?again=true" : "");
        body = &call->episode->result;
    } else {
        return false;
    }
    call->request =
        (struct ry_http_request){"POST", call->path, ry_buffer_text(body),
                                 .timeout = call->kind == RENEW ? RENEWAL_TIMEOUT : CALL_TIMEOUT};
    if (body->failed)
        give_up(launcher, "out of memory", RY_STR(""));
    return !body->failed;
}

static bool begin_call(struct ry_launcher *launcher, struct call *call, struct ry_error *error)
{
    if (!call->client && !(call->client = connect_to(&launcher->config, error)))
        return false;
    CURL *curl = ry_http_client_begin(call->client, &call->request);

    if (curl && launcher->config.local_token)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (!curl || curl_easy_setopt(curl, CURLOPT_PRIVATE, call) ||
        curl_multi_add_handle(launcher->multi, curl))
        return ry_fail(error, "out of memory");
    call->curl = curl;
    return true;
}

static void cancel_call(struct ry_launcher *launcher, struct call *call)
{
    if (call->curl)
        curl_multi_remove_handle(launcher->multi, call->curl);
    call->curl = NULL;
}

static void end_finish(struct ry_launcher *launcher, struct episode *episode, unsigned status,
                       const char *refusal)
{
    if ((status == 400 || status == 413) && episode->has_own_result) {
        refuse_result(launcher, episode, refusal);
        enter(launcher, episode, FINISHING);
        return;
    }
    if (status != 200 && status != 410)
        give_up(launcher, "cannot finish an episode: ", ry_str_of(refusal));
    forget(launcher, episode);
}

static void end_call(struct ry_launcher *launcher, struct call *call, CURLcode result)
{
    struct ry_http_answer answer;
    struct ry_error error = {""};

    cancel_call(launcher, call);
    bool is_good = ry_http_client_end(call->client, result, &answer, &error);
    bool is_repeated = !answer.status || answer.status == 204 || answer.status == 408 ||
                       answer.status == 429 || answer.status >= 500;

    launcher->open_leases -= call->kind == LEASE;
    call->due = ry_now() + (is_repeated ? RETRY_PERIOD : call->kind == RENEW ? RENEWAL_PERIOD : 0);
    if (is_repeated) {
        if (call->kind == FINISH) {
            call->episode->has_missed_manager = true;
            enter(launcher, call->episode, FINISHING);
        }
    } else if (call->kind == FINISH) {
        end_finish(launcher, call->episode, answer.status, error.message);
    } else if (is_good && call->kind == RENEW) {
        take_renewal(launcher, parse(answer.body));
    } else if (!is_good || !take_lease(launcher, parse(answer.body), &error)) {
        give_up(launcher, "", ry_str_of(error.message));
    }
}

/* The loop. */

static void turn(struct ry_launcher *launcher, bool takes_leases)
{
    struct curl_waitfd agents = {launcher->epoll, CURL_WAIT_POLLIN, 0};
    double now = ry_now();
    const CURLMsg *message;
    struct ry_error error;
    int count;

    for (struct call *call = launcher->calls; call < launcher->calls + CALLS; call++)
        if (!call->curl && call->due <= now && compose(launcher, call, takes_leases) &&
            !begin_call(launcher, call, &error))
            give_up(launcher, "", ry_str_of(error.message));
    curl_multi_poll(launcher->multi, &agents, 1, TICK_MILLISECONDS, NULL);
    watch_agents(launcher);
    curl_multi_perform(launcher->multi, &count);
    while ((message = curl_multi_info_read(launcher->multi, &count))) {
        struct call *call = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        end_call(launcher, call, message->data.result);
    }
}

/* A manager is told of the stopped agents, so that it need not wait for their leases to lapse. */
static void wind_up(struct ry_launcher *launcher)
{
    bool tells = !launcher->config.local_token;

    for (struct call *call = launcher->calls; call < launcher->calls + CALLS; call++)
        if (call->kind == LEASE)
            cancel_call(launcher, call);
    RY_EACH (struct episode, episode, &launcher->in_state[RUNNING], link) {
        if (tells)
            ry_agent_result_fail(&episode->result, RY_STR("the agent's launcher was stopped"),
                                 true);
        stop_agent(launcher, episode);
    }
    for (double end = ry_now() + GRACE + 1; launcher->by_id && ry_now() < end;)
        turn(launcher, false);
    for (struct call *call = launcher->calls; call < launcher->calls + CALLS; call++)
        cancel_call(launcher, call);
    while (launcher->by_id)
        forget(launcher, launcher->by_id);
}

static void *run(void *opaque)
{
    struct ry_launcher *launcher = opaque;

    while (!launcher->should_stop && !launcher->has_failed)
        turn(launcher, true);
    wind_up(launcher);
    return NULL;
}

static bool set_up(struct ry_launcher *launcher, struct ry_error *error)
{
    for (size_t i = 0; i < STATE_COUNT; i++)
        ry_link_init(&launcher->in_state[i]);
    for (size_t i = 0; i < CALLS; i++)
        launcher->calls[i].kind = i == 0 ? RENEW : i <= LEASE_CALLS ? LEASE : FINISH;
    if ((launcher->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return ry_fail_errno(error, "cannot watch agents");
    if (!(launcher->calls[0].client = connect_to(&launcher->config, error)))
        return false;
    ry_http_client_write_url(launcher->calls[0].client, &launcher->root);
    if (launcher->root.failed || !(launcher->multi = curl_multi_init()))
        return ry_fail(error, "out of memory");
    curl_multi_setopt(launcher->multi, CURLMOPT_MAXCONNECTS, (long)CALLS);

    /* If our parent ignored it, so would we, and the kernel would discard every exit status. */
    signal(SIGCHLD, SIG_DFL);
    return ry_make_temporary_directory(&launcher->results, error) &&
           (launcher->has_thread = ry_thread_start(&launcher->thread, run, launcher, error));
}

struct ry_launcher *ry_launcher_start(const struct ry_launcher_config *config,
                                      struct ry_error *error)
{
    struct ry_launcher *launcher = ry_allocate(sizeof *launcher, error);

    if (!launcher)
        return NULL;
    launcher->config = *config;
    if (set_up(launcher, error))
        return launcher;
    ry_launcher_stop(launcher);
    return NULL;
}

json_t *ry_launcher_check(struct ry_launcher *launcher, json_t *status, struct ry_error *error)
{
    if (!launcher || !launcher->has_failed || strcmp(ry_text_at(status, "state"), "running") != 0)
        return status;
    *error = launcher->failure;
    json_decref(status);
    return NULL;
}

void ry_launcher_stop(struct ry_launcher *launcher)
{
    struct ry_error ignored;

    if (!launcher)
        return;
    launcher->should_stop = true;
    if (launcher->has_thread) {
        curl_multi_wakeup(launcher->multi);
        pthread_join(launcher->thread, NULL);
    }
    for (size_t i = 0; i < CALLS; i++)
        ry_http_client_free(launcher->calls[i].client);
    curl_multi_cleanup(launcher->multi);
    if (launcher->epoll >= 0)
        close(launcher->epoll);
    if (*launcher->results.text)
        ry_remove_tree(launcher->results.text, &ignored);
    ry_buffer_free(&launcher->root);
    ry_buffer_free(&launcher->renewal);
    free(launcher);
}
