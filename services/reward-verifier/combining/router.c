/* The scorer verl, which picks another by the row's data_source. */
#include "common/take.h"
#include "reward-verifier/combining/combining.h"
#include "reward-verifier/profiles/profiles.h"
#include "reward-verifier/scorer_set.h"

#include <stdlib.h>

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
    struct ry_str source; /* With a star at its end, any that starts so. */
    const struct ry_open_scorer *scorer;
};

struct router {
    struct ry_arena arena;
    struct route *routes; /* A later one wins. */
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

static bool add_verl_routes(struct router *router, struct ry_scorer_set *set, bool is_old,
                            struct ry_error *error)
{
    for (size_t i = 0; i < RY_COUNT(verl_routes); i++) {
        const char *name =
            is_old && verl_routes[i].old_scorer ? verl_routes[i].old_scorer : verl_routes[i].scorer;
        const struct ry_open_scorer *scorer = NULL;

        if (name && !(scorer = ry_scorer_set_open(set, ry_str_of(name), error)))
            return false;
        for (struct ry_str sources = ry_str_of(verl_routes[i].sources); sources.size;)
            if (!add_route(router, (struct route){ry_take_until(&sources, " "), scorer}, error))
                return false;
    }
    return true;
}

static bool add_user_routes(struct router *router, struct ry_scorer_set *set, struct ry_str list,
                            struct ry_error *error)
{
    while (list.size) {
        struct ry_str item = ry_take_item(&list);
        size_t equals = ry_str_find_last(item, "=");
        struct route route = {ry_str_trim(ry_str_slice(item, 0, equals)), NULL};

        if (!item.size)
            continue;
        if (equals == RY_NOT_FOUND || !route.source.size)
            return ry_fail(error, "a route must be SOURCE=SCORER, not \"%.*s\"",
                           RY_STR_ARG(ry_str_clip(item, LONGEST_QUOTE)));
        if (!(route.scorer = ry_scorer_set_open(set, ry_str_from(item, equals + 1), error)) ||
            !add_route(router, route, error))
            return false;
    }
    return true;
}

static void close_router(void *state)
{
    struct router *router = state;

    ry_arena_free(&router->arena);
    free(router);
}

static void *open_router(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                         struct ry_error *error)
{
    struct router *router = ry_allocate(sizeof *router, error);

    if (!router)
        return NULL;
    bool is_open = add_verl_routes(router, set, scorer == &ry_old_verl_scorer, error);

    for (size_t i = 0; is_open && i < set->options.count; i++) {
        const char *list =
            ry_option_text(&(struct ry_options){&set->options.items[i], 1}, "routes");

        is_open = !list || add_user_routes(router, set, ry_str_of(list), error);
    }
    if (is_open)
        return router;
    close_router(router);
    return NULL;
}

static const struct route *find_route(const struct router *router, struct ry_str source)
{
    for (size_t i = router->count; i-- > 0;) {
        struct ry_str wanted = router->routes[i].source;
        size_t compared = ry_str_ends_with(wanted, "*") ? wanted.size - 1 : SIZE_MAX;

        if (ry_str_equal(ry_str_slice(source, 0, compared), ry_str_slice(wanted, 0, compared)))
            return &router->routes[i];
    }
    return NULL;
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
        return ry_result_error("the row has no data_source, which the scorer verl routes by");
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
    for (size_t i = 0; i < router->count; i++)
        if (router->routes[i].scorer)
            lowest = fmin(lowest, ry_scorer_lowest(router->routes[i].scorer, row));
    return lowest;
}

static const struct ry_option_help options[] = {
    {"routes=LIST", "other routes, such as my/set=math,numina_*=math"},
    {NULL, NULL},
};

const struct ry_scorer ry_verl_scorer = {
    .name = "verl",
    .version = RY_VERL_VERSION,
    .summary = "what verl does by default: a profile chosen by data_source",
    .options = options,
    .open = open_router,
    .score = score,
    .lowest_for = lowest_for,
    .close = close_router,
};

const struct ry_scorer ry_old_verl_scorer = {
    .name = "verl",
    .version = RY_OLD_VERL_VERSION,
    .summary = "the same for verl 0.6 to 0.9.0",
    .options = options,
    .open = open_router,
    .score = score,
    .lowest_for = lowest_for,
    .close = close_router,
};
