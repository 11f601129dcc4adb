#include "common/scoring/score_settings.h"

#include "common/scoring/scorer_list.h"
#include "common/service/name.h"

/* Only a verifier knows the scorers, so their names are checked when they are used. */
static bool read_routes(const char *text, void *value, struct ry_error *error)
{
    struct ry_arena arena = {0};
    struct ry_scorer_list routes;
    struct ry_error cause;
    bool is_read = ry_routes_read(ry_str_of(text), &arena, &routes, &cause);

    for (size_t i = 0; is_read && i < routes.count; i++) {
        struct ry_str name = routes.items[i].name;

        is_read = ry_str_skip(name, 0, ry_is_name_character) == name.size ||
                  ry_fail(&cause, "no scorer can be called \"%.*s\"", RY_STR_ARG(name));
    }
    ry_arena_free(&arena);
    *(const char **)value = text;
    return is_read || ry_fail(error, "is wrong: %s", cause.message);
}

#define AT(member) offsetof(struct ry_score_settings, member)

const struct ry_setting ry_score_setting_table[] = {
    {"--routes", "SOURCE=SCORER,...", read_routes, AT(routes), NULL,
     "the scorer of each data source, for the scorers routed and verl"},
    {"--max-body", "SIZE", ry_setting_size, AT(max_body), "256MiB",
     "the largest JSON request or uploaded file"},
    {"--max-queue", "SIZE", ry_setting_size, AT(max_queue), "1GiB",
     "the most memory for requests in progress"},
    {"--max-wait", "TIME", ry_setting_duration, AT(max_wait), "30s",
     "how long a request may go with no row scored"},
    {"--lease", "TIME", ry_setting_duration, AT(lease), "10s",
     "how long a silent verifier keeps its rows"},
    {0},
};
