/* A manager's lives, with what stands in for its HTTP server and its verifiers. */
#include "rollout-manager/api/manager.h"

#include "common/json/json_read.h"
#include "rollout-manager/api/cluster_scoring.h"
#include "rollout-manager/settings.h"
#include "tests/simulation/training/world.h"

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ROUTES = 64, MOST_ROWS = 256, LARGEST_BODY = 1024 * 1024 };

static const double WATCH_PERIOD = 0.25;
static const double CALL_TIMEOUT = 4;
static const double LONGEST_SCORING = 0.2;

struct connection {
    struct ry_http_call call;
    struct ry_link link;
    const struct ry_http_route *route;
    char step[16];
    struct ry_buffer received;
    bool is_woken;
    bool is_whole;
    bool is_closed;
};

static struct life {
    struct ry_path data;
    struct ry_manager_settings settings;
    struct ry_service service;
    struct ry_score_routes score_routes;
    struct ry_manager manager;
    bool is_serving;

    struct served_route {
        const struct ry_http_route *route;
        void *context;
    } routes[MOST_ROUTES];
    size_t route_count;
    struct ry_link connections;
} * life;

static struct connection *latest_of_trainer;

/* The verifiers. A response is correct if it has an odd number of tokens. */

struct scoring {
    size_t count;
    struct row {
        uint64_t ticket;
        bool is_correct;
        double due;
    } rows[MOST_ROWS];
};

static void *open_scoring(void *context, const struct ry_scoring_order *order,
                          struct ry_error *error)
{
    (void)context, (void)order, (void)error;
    return make(sizeof(struct scoring));
}

static bool add_row(void *state, uint64_t ticket, struct ry_str own, struct ry_blob *shared,
                    struct ry_error *error)
{
    struct scoring *scoring = state;
    json_t *row = json_loadb(own.data, own.size, 0, NULL);

    (void)shared, (void)error;
    if (scoring->count == MOST_ROWS)
        violate("rows to score multiply without bound");
    scoring->rows[scoring->count++] =
        (struct row){ticket, strlen(ry_text_at(row, "response")) % 2,
                     world.now + (one_in(8) ? between(0, LONGEST_SCORING) : 0)};
    json_decref(row);
    return true;
}

static bool collect(void *state, void (*take)(void *, uint64_t, const struct ry_result *),
                    void *owner, struct ry_error *error)
{
    struct scoring *scoring = state;

    (void)error;
    for (size_t i = scoring->count; i--;) {
        struct row row = scoring->rows[i];

        if (row.due > world.now)
            continue;
        scoring->rows[i] = scoring->rows[--scoring->count];
        take(owner, row.ticket,
             &(struct ry_result){.status = row.is_correct ? RY_CORRECT : RY_INCORRECT,
                                 .reward = row.is_correct,
                                 .reason = ""});
    }
    return true;
}

static double unattended_seconds(void *state)
{
    (void)state;
    return 0;
}

struct ry_scoring_source ry_cluster_scoring(struct ry_score_routes *score_routes)
{
    (void)score_routes;
    return (struct ry_scoring_source){open_scoring, add_row, collect, unattended_seconds, free, 0};
}

/* The HTTP server. */

static struct connection *connection_of(const struct ry_http_call *call)
{
    return RY_OWNER(call, struct connection, call);
}

void ry_http_server_add(struct ry_http_server *server, const struct ry_http_route *routes,
                        void *context)
{
    (void)server;
    for (; routes->method; routes++) {
        if (life->route_count == MOST_ROUTES)
            violate("the manager has too many routes");
        life->routes[life->route_count++] = (struct served_route){routes, context};
    }
}

void ry_http_wake(struct ry_http_call *call)
{
    connection_of(call)->is_woken = true;
    signal_all(call);
}

void ry_http_drop(struct ry_http_call *call)
{
    connection_of(call)->is_closed = true;
    signal_all(&connection_of(call)->received);
    ry_http_wake(call);
}

const char *ry_http_header(const struct ry_http_call *call, const char *name)
{
    (void)call, (void)name;
    return NULL;
}

struct ry_str ry_http_parameter(const struct ry_http_call *call, const char *key)
{
    const char *step = connection_of(call)->step;

    return *step && strcmp(key, "step") == 0 ? ry_str_of(step) : (struct ry_str){0};
}

void ry_http_write_error(struct ry_buffer *out, unsigned status, const char *message)
{
    ry_buffer_format(out, "error %u: %s\n", status, message);
}

bool ry_http_reply(struct ry_http_call *call, unsigned status, const char *content_type)
{
    call->status = status;
    call->content_type = content_type;
    return true;
}

bool ry_http_reply_json(struct ry_http_call *call, unsigned status, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);

    ry_buffer_append(&call->reply, ry_str_of(text));
    free(text);
    json_decref(value);
    return ry_http_reply(call, status, "application/json");
}

bool ry_http_refuse(struct ry_http_call *call, unsigned status, const char *format, ...)
{
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ry_http_write_error(&call->reply, status, message);
    return ry_http_reply(call, status, "text/plain");
}

static void *serve(void *opaque)
{
    struct connection *connection = opaque;
    struct ry_http_call *call = &connection->call;

    if (connection->route->begin)
        connection->route->begin(call);
    for (bool is_whole = call->status != 0; !is_whole;) {
        unsigned status = call->status;

        call->is_on_own_thread = call->may_block;
        call->may_block = connection->is_woken = false;
        is_whole = connection->route->respond(call);
        bool has_news = call->reply.size || call->status != status;

        ry_buffer_append(&connection->received, ry_buffer_text(&call->reply));
        ry_buffer_clear(&call->reply);
        if (connection->is_closed)
            break;
        if (!is_whole && !has_news && !call->may_block && !connection->is_woken)
            await(call, fmax(call->sleeps_until, world.now + WATCH_PERIOD));
    }
    connection->is_whole = true;
    signal_all(&connection->received);
    if (call->state && connection->route->end)
        connection->route->end(call);
    ry_link_remove(&connection->link);
    return NULL;
}

static struct connection *connect_to(const char *method, const char *path)
{
    for (size_t i = 0; i < life->route_count; i++) {
        const struct ry_http_route *route = life->routes[i].route;

        if (strcmp(route->method, method) != 0 || fnmatch(route->path, path, FNM_PATHNAME) != 0)
            continue;
        struct connection *connection = make(sizeof *connection);

        connection->route = route;
        connection->call = (struct ry_http_call){.context = life->routes[i].context,
                                                 .method = method,
                                                 .route_name = route->name,
                                                 .path_rest = path + strcspn(route->path, "*"),
                                                 .may_block = route->may_block};
        ry_list_append(&life->connections, &connection->link);
        return connection;
    }
    violate("there is no route %s %s", method, path);
}

struct reply call_manager(const char *method, const char *path, int step, json_t *body)
{
    char *text = body ? json_dumps(body, 0) : strdup("");
    struct connection *connection = life->is_serving ? connect_to(method, path) : NULL;

    if (connection) {
        latest_of_trainer = connection;
        if (step >= 0)
            snprintf(connection->step, sizeof connection->step, "%d", step);
        ry_buffer_append(&connection->call.body, ry_str_of(text));
        spawn(MANAGER, serve, connection);
        trace("%s %s%s%s %s", method, path, step < 0 ? "" : "?step=", connection->step, text);
    }
    free(text);
    json_decref(body);
    if (!connection)
        return (struct reply){0};
    await(&connection->received, world.now + CALL_TIMEOUT);
    if (connection->is_whole)
        return (struct reply){connection->call.status, ry_buffer_text(&connection->received)};
    trace("%s %s got no whole answer", method, path);
    ry_http_drop(&connection->call);
    return (struct reply){0};
}

void close_trainer_connection(void)
{
    if (latest_of_trainer)
        ry_http_drop(&latest_of_trainer->call);
}

/* Lives. */

static void *open_manager(void *unused)
{
    struct ry_error error;

    if (!ry_manager_open(&life->manager, &error))
        violate("the manager does not start: %s", error.message);
    life->is_serving = true;
    trace("the manager serves");
    return unused;
}

static void copy_tree(const char *from, const char *to)
{
    struct dirent **entries;
    int count = scandir(from, &entries, NULL, NULL);
    struct ry_error error = {"it cannot be read"};
    struct ry_str bytes = {0};

    if (count < 0) {
        ry_map_file(from, &bytes, &error); /* It fails for an empty file. */
        if (!ry_write_behind(to, 0, bytes, &error))
            violate("%s", error.message);
        return;
    }
    if (!ry_make_directories(to, &error))
        violate("%s", error.message);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            copy_tree(ry_path_in(from, name).text, ry_path_in(to, name).text);
        free(entries[i]);
    }
    free((void *)entries);
}

/* SQLite still has the files of the last life open and locked, so each life gets a copy. */
void start_manager(void)
{
    const struct life *earlier = life;
    struct ry_error error;
    char name[24];

    snprintf(name, sizeof name, "%llu", (unsigned long long)world.tallies[MANAGER_KILLS]);
    life = make(sizeof *life);
    life->data = ry_path_in(world.directory.text, name);
    if (earlier)
        copy_tree(earlier->data.text, life->data.text);
    else if (!ry_make_directories(life->data.text, &error))
        violate("%s", error.message);
    life->settings.scoring.max_body = LARGEST_BODY;
    life->service.settings.data = life->data.text;
    life->service.settings.own = &life->settings;
    life->service.log =
        (struct ry_log){"manager", world.is_traced ? RY_INFO : RY_LEVEL_COUNT, true};
    life->score_routes.settings = &life->settings.scoring;
    life->score_routes.room = LARGEST_BODY;
    life->manager.service = &life->service;
    life->manager.score_routes = &life->score_routes;
    ry_link_init(&life->connections);
    spawn(MANAGER, open_manager, NULL);
}

void kill_manager(void)
{
    trace("the manager is killed");
    world.tallies[MANAGER_KILLS]++;
    life->is_serving = false;
    kill_threads(MANAGER);
    close_engine_connections();
    RY_EACH (struct connection, connection, &life->connections, link) {
        world.tallies[KILLED_CALLS]++;
        ry_http_drop(&connection->call);
    }
}
