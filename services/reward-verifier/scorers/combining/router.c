/* The scorers routed and verl, which pick another by the row's data_source. */
#include "common/base/take.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/profiles/profiles.h"
#include "reward-verifier/scorers/scorers.h"

enum { LONGEST_QUOTE = 80 };

/* Sources are separated by spaces. verl grades those without a scorer by rules that have no
 * profile. */
static const struct {
    const char *sources;
    const char *scorer;
    const char *old_scorer;
} verl_routes[] = {
    {"openai/gsm8k", "verl-gsm8k", NULL},
    {"lighteval/MATH DigitalLearningGmbH/MATH-lighteval HuggingFaceH4/MATH-500", "verl-math", NULL},
    {"math_dapo math math_dapo_reasoning aime*", "verl-dapo", "verl-dapo@" RY_OLD_VERL_VERSION},
    {"searchR1_nq searchR1_triviaqa searchR1_popqa searchR1_hotpotqa searchR1_2wikimultihopqa "
     "searchR1_musique searchR1_bamboogle",
     "verl-search", NULL},
    {"codecontests apps codeforces taco", "verl-code", NULL},
    {"numina_aops_forum numina_synthetic_math numina_amc_aime numina_synthetic_amc numina_cn_k12 "
     "numina_olympiads hiyouga/geometry3k",
     NULL, NULL},
};

struct route {
    struct ry_str source;           /* With a star at its end, any that starts so. */
    struct ry_listed_scorer listed; /* Without a name where verl's rule has no profile. */
    size_t list;                    /* Which list has it. verl's is 0. */
    const struct ry_open_scorer *scorer;
};

struct router {
    struct ry_arena arena;
    struct route *routes; /* In the order of their lists. */
    size_t count;
};

static bool add_route(struct router *router, struct route route, struct ry_error *error)
{
    struct route *routes =
        ry_arena_grow(&router->arena, router->routes, router->count, sizeof *routes);

    if (!routes)
        return ry_fail(error, "out of memory");
    routes[router->count++] = route;
    router->routes = routes;
    return true;
}

static bool add_verl_routes(struct router *router, bool is_old, struct ry_error *error)
{
    for (size_t i = 0; i < RY_COUNT(verl_routes); i++) {
        const char *name =
            is_old && verl_routes[i].old_scorer ? verl_routes[i].old_scorer : verl_routes[i].scorer;
        struct ry_listed_scorer listed = {.name = name ? ry_str_of(name) : (struct ry_str){0}};

        for (struct ry_str sources = ry_str_of(verl_routes[i].sources); sources.size;)
            if (!add_route(router, (struct route){ry_take_until(&sources, " "), listed, 0, NULL},
                           error))
                return false;
    }
    return true;
}

static bool add_list(struct router *router, const char *text, size_t number, struct ry_error *error)
{
    struct ry_scorer_list list;

    if (!ry_routes_read(ry_str_of(text), &router->arena, &list, error))
        return false;
    for (size_t i = 0; i < list.count; i++)
        if (!add_route(router, (struct route){list.items[i].label, list.items[i], number, NULL},
                       error))
            return false;
    return true;
}

/* Unlike other options, each `routes` adds to those before it. */
static bool add_user_routes(struct router *router, struct ry_scorer_set *set,
                            struct ry_error *error)
{
    for (size_t i = 0; i < set->options.count; i++) {
        const char *text = ry_option_value(set->options.items[i], "routes");

        if (text && !add_list(router, text, i + 1, error))
            return false;
    }
    return true;
}

/* 0 for no match. A whole name is closer than any prefix, and a long prefix than a short one. */
static size_t closeness(struct ry_str wanted, struct ry_str source)
{
    if (!ry_str_ends_with(wanted, "*"))
        return ry_str_equal(source, wanted) ? SIZE_MAX : 0;
    struct ry_str prefix = ry_str_slice(wanted, 0, wanted.size - 1);

    return ry_str_equal(ry_str_slice(source, 0, prefix.size), prefix) ? wanted.size : 0;
}

/* The closest route of the last list that has any. */
static const struct route *find_route(const struct router *router, struct ry_str source)
{
    const struct route *best = NULL;
    size_t closest = 0;

    for (size_t i = router->count; i-- > 0 && (!best || router->routes[i].list == best->list);) {
        size_t match = closeness(router->routes[i].source, source);

        if (match > closest) {
            closest = match;
            best = &router->routes[i];
        }
    }
    return best;
}

/* A row's options must be read by its own route, so no other route is opened. */
static bool open_routes(struct router *router, struct ry_scorer_set *set, struct ry_error *error)
{
    const struct ry_str *source = ry_scorer_set_only_source(set);
    const struct route *only = source ? find_route(router, *source) : NULL;

    for (size_t i = 0; i < router->count; i++) {
        struct route *route = &router->routes[i];
        bool is_needed = !only || !only->listed.name.data || route == only;

        if (is_needed && route->listed.name.data &&
            !(route->scorer = ry_scorer_set_open_listed(set, &route->listed, error)))
            return false;
    }
    return true;
}

static void close_router(void *state)
{
    struct router *router = state;

    ry_arena_free(&router->arena);
}

static bool open_router(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                        struct ry_error *error)
{
    struct router *router = state;

    return (scorer == &ry_routed_scorer ||
            add_verl_routes(router, scorer == &ry_old_verl_scorer, error)) &&
           add_user_routes(router, set, error) &&
           (router->count || ry_fail(error, "the scorer routed needs an option such as "
                                            "routes=aime*=math,quiz=exact")) &&
           open_routes(router, set, error);
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const struct route *route = find_route(state, row->data_source);

    if (route && route->scorer) {
        if (explanation)
            ry_explain(explanation, "routed to", ry_str_of(route->scorer->type->name));
        return ry_scorer_score(route->scorer, row, arena, explanation);
    }
    if (!row->data_source.size)
        return ry_result_error("the row has no data_source, by which its scorer is chosen");
    return ry_result_error(ry_arena_format(
        arena, "%s data_source \"%.*s\"; choose its scorer with the option routes=SOURCE=SCORER",
        route ? "no profile has verl's rule for the" : "unknown",
        RY_STR_ARG(ry_str_clip(row->data_source, LONGEST_QUOTE))));
}

static double lowest_for(void *state, const struct ry_row *row)
{
    const struct router *router = state;
    const struct route *route = find_route(router, row->data_source);
    double lowest = 0;

    if (route && route->scorer)
        return ry_scorer_lowest(route->scorer, row);
    for (size_t i = 0; i < router->count && !isnan(lowest); i++) {
        double own = router->routes[i].scorer ? ry_scorer_lowest(router->routes[i].scorer, row) : 0;

        lowest = isnan(own) ? own : fmin(lowest, own);
    }
    return lowest;
}

static const struct ry_option options[] = {
    {"routes", "LIST", RY_OPTION_REPEATED,
     .help = "each source's scorer, such as physics=math(rel_tol=0.01),aime*=math"},
    {0},
};

const struct ry_scorer ry_routed_scorer = {
    .name = "routed",
    .summary = "the scorer that the option routes names for the row's data_source",
    .state_size = sizeof(struct router),
    .options = options,
    .open = open_router,
    .score = score,
    .lowest_for = lowest_for,
    .close = close_router,
};

const struct ry_scorer ry_verl_scorer = {
    .name = "verl",
    .version = RY_VERL_VERSION,
    .summary = "what verl does by default: a profile chosen by data_source",
    .state_size = sizeof(struct router),
    .options = options,
    .open = open_router,
    .score = score,
    .lowest_for = lowest_for,
    .close = close_router,
};

const struct ry_scorer ry_old_verl_scorer = {
    .name = "verl",
    .version = RY_OLD_VERL_VERSION,
    .summary = "what verl 0.6 to 0.9.0 does by default",
    .state_size = sizeof(struct router),
    .options = options,
    .open = open_router,
    .score = score,
    .lowest_for = lowest_for,
    .close = close_router,
};
