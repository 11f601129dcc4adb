/* scorer_list.h: how users write a row's options, and the lists of scorers in the options `routes`
 * and `parts`. Only the syntax is checked. All results borrow from the text and the arena. */
#ifndef RY_SCORING_SCORER_LIST_H
#define RY_SCORING_SCORER_LIST_H

#include "common/base/error.h"
#include "common/json/json_scan.h"

enum { RY_MAX_OPTIONS = 64, RY_MAX_SETTING_SIZE = 4096 };

/* Each is KEY=VALUE, or KEY alone. */
struct ry_option_list {
    const char **items;
    size_t count;
};

static inline struct ry_str ry_option_key(const char *option)
{
    return (struct ry_str){option, strcspn(option, "=")};
}

struct ry_listed_scorer {
    struct ry_str label; /* A route's data source, or a part's name. */
    struct ry_str name;
    struct ry_option_list options;
    double weight; /* Of a part. */
};

struct ry_scorer_list {
    struct ry_listed_scorer *items;
    size_t count;
};

/* From a valid JSON value, which must be an object. A member that is null or NaN is left out. */
bool ry_option_list_read(struct ry_json_value object, struct ry_arena *arena,
                         struct ry_option_list *list, struct ry_error *error);

/* physics=math(rel_tol=0.01),aime*=math
 * {"physics": {"scorer": "math", "options": {"rel_tol": 0.01}}, "aime*": "math"} */
bool ry_routes_read(struct ry_str text, struct ry_arena *arena, struct ry_scorer_list *list,
                    struct ry_error *error);

/* math(rel_tol=0.01):0.9,format:0.1
 * {"math": {"weight": 0.9, "options": {"rel_tol": 0.01}}, "format": 0.1} */
bool ry_parts_read(struct ry_str text, struct ry_arena *arena, struct ry_scorer_list *list,
                   struct ry_error *error);

#endif
